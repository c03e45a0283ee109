//! The batched inverse: the operator's plan, the solver that owns its temporaries, and a reference
//! LU.
//!
//! ```
//! use millpond_core::linalg::{Job, Path, Problem, lu};
//!
//! let many_small = Problem::new(Job::Inverse, &[33, 32, 32], 4)?;
//! assert_eq!(many_small.path(), Path::Batched);
//!
//! let mut factors = [0.0, 2.0, 4.0, 0.0];
//! let mut pivots = [0; 2];
//! assert_eq!(lu::getrf::<f64>(&mut factors, &mut pivots), 0);
//! let mut inverse = [0.0; 4];
//! lu::getri(&factors, &pivots, &mut inverse);
//! assert_eq!(inverse, [0.0, 0.25, 0.5, 0.0]);
//! # Ok::<(), millpond_core::linalg::InverseError>(())
//! ```

pub mod lu;
mod matrices;
mod operator;
mod solver;
mod stages;
mod verdict;

pub use matrices::{Elements, Matrices, Precision, Scalar};
pub use operator::{Action, InverseError, Job, Path, Problem, Role, Routine, Slot};
pub use solver::{Solver, check_infos};
pub use stages::{Phase, Stage, Stages};
pub use verdict::{Status, Verdict};
