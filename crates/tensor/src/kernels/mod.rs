//! The two ways in which an operator launches a kernel of its own.

mod destination;
pub(crate) mod domain;
mod elementwise;
mod launch;

pub use destination::Destination;
pub(crate) use destination::{check_writable, expanded};
pub(crate) use elementwise::Elementwise;
pub(crate) use launch::Launch;
