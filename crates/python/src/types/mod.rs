//! The constructors and named methods of the built-in types. Their operators are in `ops`.

mod bytearray;
mod bytes;
mod characters;
mod codecs;
mod complex;
mod dict;
mod float;
mod int;
mod range;
mod searching;
mod sequences;
mod set;
mod splitting;
mod string;
mod subject;

pub(crate) use bytearray::BYTEARRAY;
pub(crate) use bytes::bytes_of;
pub(crate) use characters::character;
pub(crate) use int::{integer_literal, whole_number};
pub(crate) use subject::{narrowed, widened};

use crate::native::{Members, Natives};
use crate::value::Value;
use crate::vm::Vm;

pub(crate) const INT: Natives = int::INT;
pub(crate) const BOOL: Natives = int::BOOL;
pub(crate) const FLOAT: Natives = float::FLOAT;
pub(crate) const COMPLEX: Natives = complex::COMPLEX;
pub(crate) const STR: Natives = |members| with_text_methods(members, string::STR);
pub(crate) const BYTES: Natives = |members| {
    bytes::BYTES(members);
    with_text_methods(members, bytes::BINARY);
};
pub(crate) const TUPLE: Natives = sequences::TUPLE;
pub(crate) const LIST: Natives = sequences::LIST;
pub(crate) const DICT: Natives = dict::DICT;
pub(crate) const SET: Natives = |members| {
    set::QUERIES(members);
    set::SET(members);
};
pub(crate) const FROZENSET: Natives = |members| {
    set::QUERIES(members);
    set::FROZENSET(members);
};
pub(crate) const RANGE: Natives = range::RANGE;
pub(crate) const SLICE: Natives = range::SLICE;

/// Adds the methods that `str`, `bytes` and `bytearray` share, and then `own`.
fn with_text_methods(members: &mut Members, own: Natives) {
    for part in [searching::METHODS, splitting::METHODS, characters::METHODS, own] {
        part(members);
    }
}

/// Whether the value's class has this special method.
pub(crate) fn defines(vm: &Vm, value: &Value, name: &str) -> bool {
    vm.type_of(value).find(&crate::Str::interned(name)).is_some()
}
