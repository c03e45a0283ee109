//! The built-in classes, other than the exceptions.

use crate::native::{Members, NativeClass, Natives};
use crate::objects::protocols::{
    ARITHMETIC, BITWISE, COMPARABLE, CONTAINER, DICT_OPERATORS, GENERIC, HASHABLE, LIST_OPERATORS,
    MUTABLE, PRINTABLE, REAL, REVERSIBLE, SEQUENCE_OPERATORS, SET_IN_PLACE, SET_OPERATORS,
    SUBSCRIPTABLE, TEMPLATE, TRUTH, UNHASHABLE,
};
use crate::objects::{descriptors, function, generator, iteration, module, object, r#type, views};
use crate::types;
use crate::value::{Class, Layout, Str};
use crate::vm::Vm;
use std::rc::Rc;

const fn builtin(name: &'static str, members: &'static [Natives]) -> NativeClass {
    NativeClass::new("builtins", name, members)
}

pub static OBJECT: NativeClass = builtin("object", &[object::MEMBERS]);
pub static TYPE: NativeClass = builtin("type", &[r#type::MEMBERS]);
pub static NONE: NativeClass = builtin("NoneType", &[PRINTABLE, TRUTH, object::NONE]).sealed();
pub static ELLIPSIS: NativeClass = builtin("ellipsis", &[PRINTABLE]).sealed();
pub static NOT_IMPLEMENTED: NativeClass = builtin("NotImplementedType", &[PRINTABLE]).sealed();

const VALUE: Natives =
    |members| [PRINTABLE, COMPARABLE, HASHABLE].iter().for_each(|it| it(members));
const NUMBER: Natives = |members| [VALUE, TRUTH, ARITHMETIC].iter().for_each(|it| it(members));
const SEQUENCE: Natives =
    |members| [VALUE, CONTAINER, SUBSCRIPTABLE].iter().for_each(|it| it(members));

pub static INT: NativeClass = builtin("int", &[NUMBER, REAL, BITWISE, types::INT]);
pub static BOOL: NativeClass = builtin("bool", &[types::BOOL]).base(&INT).sealed();
pub static FLOAT: NativeClass = builtin("float", &[NUMBER, REAL, types::FLOAT]);
pub static COMPLEX: NativeClass = builtin("complex", &[NUMBER, types::COMPLEX]);
pub static STR: NativeClass = builtin("str", &[SEQUENCE, SEQUENCE_OPERATORS, TEMPLATE, types::STR]);
pub static BYTES: NativeClass =
    builtin("bytes", &[SEQUENCE, SEQUENCE_OPERATORS, TEMPLATE, types::BYTES]);
pub static TUPLE: NativeClass =
    builtin("tuple", &[SEQUENCE, SEQUENCE_OPERATORS, GENERIC, types::TUPLE]);
pub static LIST: NativeClass = builtin(
    "list",
    &[SEQUENCE, SEQUENCE_OPERATORS, LIST_OPERATORS, MUTABLE, REVERSIBLE, GENERIC, types::LIST],
);
pub static DICT: NativeClass = builtin(
    "dict",
    &[SEQUENCE, DICT_OPERATORS, MUTABLE, REVERSIBLE, GENERIC, views::OF_DICT, types::DICT],
);
pub static SET: NativeClass = builtin(
    "set",
    &[VALUE, CONTAINER, SET_OPERATORS, SET_IN_PLACE, UNHASHABLE, GENERIC, types::SET],
);
pub static FROZENSET: NativeClass =
    builtin("frozenset", &[VALUE, CONTAINER, SET_OPERATORS, GENERIC, types::FROZENSET]);
pub static RANGE: NativeClass =
    builtin("range", &[SEQUENCE, TRUTH, REVERSIBLE, types::RANGE]).sealed();
pub static SLICE: NativeClass = builtin("slice", &[VALUE, UNHASHABLE, types::SLICE]).sealed();

pub static FUNCTION: NativeClass = builtin("function", &[function::FUNCTION]).sealed();
pub static METHOD: NativeClass = builtin("method", &[function::METHOD]).sealed();
pub static NATIVE: NativeClass =
    builtin("builtin_function_or_method", &[function::NATIVE]).sealed();
pub static GENERATOR: NativeClass = builtin("generator", &[generator::MEMBERS]).sealed();
pub static MODULE: NativeClass = builtin("module", &[module::MEMBERS]).with_dict();
pub static PROPERTY: NativeClass = builtin("property", &[descriptors::PROPERTY]);
pub static STATIC_METHOD: NativeClass =
    builtin("staticmethod", &[descriptors::WRAPPER, descriptors::STATIC_METHOD]).with_dict();
pub static CLASS_METHOD: NativeClass =
    builtin("classmethod", &[descriptors::WRAPPER, descriptors::CLASS_METHOD]).with_dict();
pub static SUPER: NativeClass = builtin("super", &[descriptors::SUPER]);

pub(crate) mod iterators {
    use super::{NativeClass, builtin, iteration};

    const fn iterator(name: &'static str) -> NativeClass {
        builtin(name, &[iteration::ITERATOR]).sealed()
    }

    pub static RANGE: NativeClass = iterator("range_iterator");
    pub static LIST: NativeClass = iterator("list_iterator");
    pub static TUPLE: NativeClass = iterator("tuple_iterator");
    pub static BYTES: NativeClass = iterator("bytes_iterator");
    pub static STR: NativeClass = iterator("str_ascii_iterator");
    pub static SET: NativeClass = iterator("set_iterator");
    pub static INDEXED: NativeClass = iterator("iterator");
    pub static CALLS: NativeClass = iterator("callable_iterator");
    pub static LIST_BACKWARDS: NativeClass = iterator("list_reverseiterator");
    pub static DICT_BACKWARDS: NativeClass = iterator("dict_reversekeyiterator");
    /// By [`crate::DictPart`].
    pub static DICT: [NativeClass; 3] = [
        iterator("dict_keyiterator"),
        iterator("dict_valueiterator"),
        iterator("dict_itemiterator"),
    ];

    pub static ENUMERATE: NativeClass =
        builtin("enumerate", &[iteration::ITERATOR, iteration::ENUMERATE]).sealed();
    pub static ZIP: NativeClass = builtin("zip", &[iteration::ITERATOR, iteration::ZIP]).sealed();
    pub static MAP: NativeClass = builtin("map", &[iteration::ITERATOR, iteration::MAP]).sealed();
    pub static FILTER: NativeClass =
        builtin("filter", &[iteration::ITERATOR, iteration::FILTER]).sealed();
    pub static REVERSED: NativeClass =
        builtin("reversed", &[iteration::ITERATOR, iteration::REVERSED]).sealed();
}

/// Those that have a name in `builtins`.
pub(crate) static NAMED: &[&NativeClass] = &[
    &OBJECT,
    &TYPE,
    &INT,
    &BOOL,
    &FLOAT,
    &COMPLEX,
    &STR,
    &BYTES,
    &TUPLE,
    &LIST,
    &DICT,
    &SET,
    &FROZENSET,
    &RANGE,
    &SLICE,
    &PROPERTY,
    &STATIC_METHOD,
    &CLASS_METHOD,
    &SUPER,
    &iterators::ENUMERATE,
    &iterators::ZIP,
    &iterators::MAP,
    &iterators::FILTER,
    &iterators::REVERSED,
];

/// A run's class for a description.
pub(crate) fn make(vm: &Vm, native: &'static NativeClass) -> Rc<Class> {
    let base = (!native.is(&OBJECT)).then(|| vm.class(native.base.unwrap_or(&OBJECT)));
    let layout = Layout {
        native,
        slots: 0,
        has_dict: native.has_dict || base.as_ref().is_some_and(|base| base.layout.has_dict),
        is_partial: native.is_partial || base.as_ref().is_some_and(|base| base.layout.is_partial),
    };
    let ancestors =
        base.iter().chain(base.iter().flat_map(|base| &base.ancestors)).cloned().collect();
    let mut class = Class::new(Str::interned(native.name), Vec::from_iter(base), ancestors, layout);
    class.native = Some(native);
    class.dict.merge(Members::of_class(native).entries());
    class.finish()
}
