//! What Python's syntax and built-in functions do to values. Any of these may run the program's own
//! code, so no `RefCell` may stay borrowed across one.

pub(crate) mod attributes;
mod calls;
mod collections;
mod compare;
mod convert;
mod finalizers;
mod generators;
mod instances;
mod items;
mod iterate;
pub(crate) mod naming;
mod operators;

pub use crate::import::import;
pub use crate::objects::traceback::frame;
pub use attributes::*;
pub use calls::*;
pub use collections::*;
pub use compare::*;
pub use convert::*;
pub use finalizers::*;
pub use generators::*;
pub use instances::*;
pub use items::*;
pub use iterate::*;
pub use operators::*;

use crate::value::Value;

/// Whether its class may be the program's or the embedder's, so that special methods decide.
#[inline]
fn is_dynamic(value: &Value) -> bool {
    matches!(value, Value::Object(_) | Value::Class(_))
}
