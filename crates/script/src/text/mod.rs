//! Values as text: `repr`, `str`, and Python's three kinds of formatting.

mod floats;
mod repr;
mod spec;
mod templates;

pub(crate) use floats::{fixed, float_repr, scientific};
pub(crate) use repr::quoted;
