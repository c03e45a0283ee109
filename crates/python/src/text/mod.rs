//! Values as text: `repr`, `format`, `str.format` and `%`.

mod braces;
mod floats;
mod percent;
mod repr;
mod spec;

pub(crate) use braces::{Fields, fill_template};
pub use floats::{fixed, float_repr, scientific};
pub(crate) use percent::{interpolate, interpolate_bytes};
pub use repr::quoted;
pub(crate) use repr::{builtin_repr, escape_non_ascii, is_printable, quoted_bytes};
pub(crate) use spec::builtin_format;

/// How a number that nobody computed is shown, under any format.
pub(crate) const UNKNOWN: &str = "?";
