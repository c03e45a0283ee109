//! The two ways in which an operator launches a kernel of its own.

mod elementwise;
mod launch;

pub use elementwise::Destination;
pub(crate) use elementwise::{Elementwise, check_writable, expanded};
pub(crate) use launch::Launch;
