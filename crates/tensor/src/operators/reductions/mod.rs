//! Operators that make one number of many.

mod axes;
mod buffers;
mod extremes;
mod reducer;
mod sums;
mod truth;

pub(crate) use axes::Axes;
use buffers::Partial;
use reducer::Reducer;

pub(super) use sums::OPERATORS as SUMS;
