//! Between Python's values and the types of native functions' parameters and results.

use crate::fault::Outcome;
use crate::raise;
use crate::value::{
    Class, Dict, Function, Generator, Handle, List, Method, Object, Payload, Range, Set, Slice,
    Str, Tuple, Value,
};
use crate::vm::Vm;
use num_bigint::BigInt;
use num_complex::Complex64;
use std::rc::Rc;

/// How an argument gets to its parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coercion {
    /// As it is.
    None,
    /// An object is first asked for its `__index__`.
    Index,
    /// An object is first asked for its `__float__` or `__index__`.
    Real,
    /// An object is first asked for its truth.
    Truth,
    /// The surplus positional arguments come as a tuple.
    Rest,
    /// The surplus keywords come as a dict.
    Keywords,
}

/// The type of a parameter. Where a built-in type is taken, so is an instance of a subclass. An
/// unknown number counts as zero for `i64`, `f64` and `bool`, and the embedder is told.
pub trait FromArgument<'a>: Sized {
    const COERCION: Coercion = Coercion::None;
    /// Whether it may be omitted, in which case the slot holds [`Value::Unbound`].
    const IS_OPTIONAL: bool = false;

    /// It may take the value out of the slot, or borrow it for the length of the call.
    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self>;
}

/// `*args`.
#[derive(Default)]
pub struct Rest(pub Vec<Value>);

/// `**kwargs`.
#[derive(Default)]
pub struct Keywords(pub Vec<(Str, Value)>);

/// An optional parameter for which `None` is a value like any other. For an `Option`, passing
/// `None` is the same as omitting it.
pub struct Omittable<T = Value>(pub Option<T>);

fn expected<T>(wanted: &str, found: &Value) -> Outcome<T> {
    raise!(TypeError, "expected {wanted}, not {}", found.type_name())
}

impl<'a> FromArgument<'a> for Value {
    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        Ok(std::mem::take(slot))
    }
}

impl<'a> FromArgument<'a> for &'a Value {
    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        Ok(slot)
    }
}

impl<'a, T: FromArgument<'a>> FromArgument<'a> for Option<T> {
    const COERCION: Coercion = T::COERCION;
    const IS_OPTIONAL: bool = true;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        if slot.given().is_some() { T::from_argument(vm, slot).map(Some) } else { Ok(None) }
    }
}

impl<'a, T: FromArgument<'a>> FromArgument<'a> for Omittable<T> {
    const COERCION: Coercion = T::COERCION;
    const IS_OPTIONAL: bool = true;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        Ok(Self(if slot.is_unbound() { None } else { Some(T::from_argument(vm, slot)?) }))
    }
}

impl<'a> FromArgument<'a> for Rest {
    const COERCION: Coercion = Coercion::Rest;
    const IS_OPTIONAL: bool = true;

    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        Ok(Self(std::mem::take(slot).sequence().unwrap_or_default()))
    }
}

impl<'a> FromArgument<'a> for Keywords {
    const COERCION: Coercion = Coercion::Keywords;
    const IS_OPTIONAL: bool = true;

    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        match std::mem::take(slot) {
            Value::Dict(dict) => Ok(Self(dict.named_entries())),
            _ => Ok(Self::default()),
        }
    }
}

impl<'a> FromArgument<'a> for i64 {
    const COERCION: Coercion = Coercion::Index;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        vm.known(slot).int()
    }
}

impl<'a> FromArgument<'a> for BigInt {
    const COERCION: Coercion = Coercion::Index;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        match slot.base() {
            Value::BigInt(whole) => Ok((**whole).clone()),
            _ => vm.known(slot).int().map(BigInt::from),
        }
    }
}

impl<'a> FromArgument<'a> for f64 {
    const COERCION: Coercion = Coercion::Real;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        vm.known(slot).float()
    }
}

impl<'a> FromArgument<'a> for bool {
    const COERCION: Coercion = Coercion::Truth;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        Ok(vm.known(slot).plain_truth().unwrap_or(true))
    }
}

impl<'a> FromArgument<'a> for &'a str {
    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        slot.str()
    }
}

impl<'a, T: Payload> FromArgument<'a> for &'a T {
    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        slot.payload().map_or_else(|| expected(T::class().name, slot), Ok)
    }
}

impl<'a, T: Payload> FromArgument<'a> for Handle<T> {
    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        slot.handle().map_or_else(|| expected(T::class().name, slot), Ok)
    }
}

impl<'a> FromArgument<'a> for &'a Rc<Object> {
    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        if let Value::Object(object) = &*slot { Ok(object) } else { expected("an object", slot) }
    }
}

/// Each type can be taken borrowed or owned.
macro_rules! variants {
    ($($type:ty, $name:literal, $pattern:pat => $inner:ident;)*) => {$(
        impl<'a> FromArgument<'a> for &'a $type {
            fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
                if let $pattern = slot.base() { Ok($inner) } else { expected($name, slot) }
            }
        }

        impl<'a> FromArgument<'a> for $type {
            fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
                <&Self>::from_argument(vm, slot).cloned()
            }
        }
    )*};
}

variants! {
    Str, "str", Value::Str(inner) => inner;
    Rc<Vec<u8>>, "bytes", Value::Bytes(inner) => inner;
    Rc<Tuple>, "tuple", Value::Tuple(inner) => inner;
    Rc<List>, "list", Value::List(inner) => inner;
    Rc<Dict>, "dict", Value::Dict(inner) => inner;
    Rc<Set>, "set", Value::Set(inner) | Value::FrozenSet(inner) => inner;
    Rc<Range>, "range", Value::Range(inner) => inner;
    Rc<Slice>, "slice", Value::Slice(inner) => inner;
    Rc<Class>, "a type", Value::Class(inner) => inner;
    Rc<Function>, "a function", Value::Function(inner) => inner;
    Rc<super::Native>, "a built-in function", Value::Native(inner) => inner;
    Rc<Method>, "a method", Value::Method(inner) => inner;
    Rc<Generator>, "a generator", Value::Generator(inner) => inner;
}

/// The type of a result. A [`Payload`] becomes a new instance of its class, a `Vec` a list, a pair
/// or a triple a tuple, and `None` and `()` Python's `None`.
pub trait IntoValue {
    fn into_value(self, vm: &Vm) -> Outcome;
}

macro_rules! plain_results {
    ($($type:ty),*) => {$(
        impl IntoValue for $type {
            #[inline]
            fn into_value(self, _: &Vm) -> Outcome {
                Ok(self.into())
            }
        }
    )*};
}

plain_results!(Value, (), bool, i64, u32, u64, usize, f64, BigInt, Complex64, &str, String, Str);
plain_results!(Rc<Tuple>, Rc<List>, Rc<Dict>, Rc<Class>, Rc<Object>);

impl<T: Payload> IntoValue for T {
    fn into_value(self, vm: &Vm) -> Outcome {
        Ok(vm.object(self))
    }
}

impl<T> IntoValue for Handle<T> {
    fn into_value(self, _: &Vm) -> Outcome {
        Ok(self.into())
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self, vm: &Vm) -> Outcome {
        self.map_or(Ok(Value::None), |value| value.into_value(vm))
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self, vm: &Vm) -> Outcome {
        vm.charge_items(self.len() as u64)?;
        self.into_iter().map(|item| item.into_value(vm)).collect::<Outcome<_>>().map(Value::list)
    }
}

impl<A: IntoValue, B: IntoValue> IntoValue for (A, B) {
    fn into_value(self, vm: &Vm) -> Outcome {
        Ok(Value::tuple(vec![self.0.into_value(vm)?, self.1.into_value(vm)?]))
    }
}

impl<A: IntoValue, B: IntoValue, C: IntoValue> IntoValue for (A, B, C) {
    fn into_value(self, vm: &Vm) -> Outcome {
        let items = vec![self.0.into_value(vm)?, self.1.into_value(vm)?, self.2.into_value(vm)?];
        Ok(Value::tuple(items))
    }
}
