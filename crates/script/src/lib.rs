//! Runs Python programs written against PyTorch on a simulated GPU, and records what they do.
//!
//! ```
//! let source = "import torch\nx = torch.ones(3, device='cuda')\nprint(x.sum().item(), torch.cuda.memory_allocated())";
//! let run = pollster::block_on(millpond_script::run(source, &Default::default()));
//! assert_eq!(run.recording.output(), "3.0 512\n");
//! ```

#![warn(missing_docs)]

mod compile;
mod explore;
mod fault;
mod library;
mod problem;
mod run;
mod text;
mod torch;
mod value;
mod vm;

pub use compile::MAX_SOURCE_BYTES;
pub use compile::changes::{Change, Outline};
pub use explore::{DEFAULT_MAX_SCHEDULES, Ending, Exploration, Witness, explore, hazard_key};
pub use fault::Refusal;
pub use library::reference::{Completion, completions, reference};
pub use problem::{Problem, ProblemKind};
pub use run::{DEFAULT_MAX_STEPS, GraphOpener, Host, Options, Report, Run, run};
pub use torch::{GraphSettings, InjectedFault};
