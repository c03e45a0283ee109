//! The batched inverse: the operator's plan, the solver that owns its temporaries, and a reference
//! LU.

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
