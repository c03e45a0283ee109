//! Python's values. They are reference-counted as CPython's are, so they die at the same moments.

mod containers;
pub(crate) mod heap;
pub(crate) mod numbers;
mod objects;

pub(crate) use containers::{
    Dict, DictPart, Key, Label, List, Range, Tuple, TupleKind, slice_bounds,
};
pub(crate) use objects::{Class, Function, Generator, Instance, Iterator, IteratorKind, Wrapper};

use crate::fault::{Fault, Outcome, raise};
use crate::library::Native;
use crate::torch::{Handle, Tensor};
use millpond_gpu_sim::DType;
use num_bigint::BigInt;
use num_complex::Complex64;
use std::cell::RefCell;
use std::rc::Rc;

#[derive(Clone, Default)]
pub(crate) enum Value {
    /// What an unassigned variable or an omitted argument holds. Programs never see it.
    #[default]
    Unbound,
    None,
    Ellipsis,
    NotImplemented,
    Bool(bool),
    Int(i64),
    Float(f64),
    Complex(Complex64),
    Native(&'static Native),
    Module(&'static str),
    DType(DType),
    /// Only for integers that do not fit `Int`.
    BigInt(Rc<BigInt>),
    Str(Rc<str>),
    Tuple(Rc<Tuple>),
    List(Rc<List>),
    Dict(Rc<Dict>),
    /// A dict whose values are unused.
    Set(Rc<Dict>),
    DictView(DictPart, Rc<Dict>),
    Range(Rc<Range>),
    /// A tuple of start, stop and step.
    Slice(Rc<Tuple>),
    Function(Rc<Function>),
    /// A tuple that means something else: see [`Wrapper`].
    Wrapped(Wrapper, Rc<Tuple>),
    Class(Rc<Class>),
    Instance(Rc<Instance>),
    Iterator(Rc<Iterator>),
    Generator(Rc<Generator>),
    /// A variable shared with a closure. Programs never see it.
    Cell(Rc<RefCell<Value>>),
    Tensor(Rc<Tensor>),
    /// A stream, an event or another object of the simulated runtime.
    Handle(Rc<Handle>),
}

macro_rules! conversions {
    ($($type:ty => |$value:ident| $body:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $body
            }
        }
    )*};
}

conversions! {
    () => |_unit| Self::None,
    bool => |flag| Self::Bool(flag),
    i64 => |whole| Self::Int(whole),
    u64 => |whole| i64::try_from(whole).map_or_else(|_| Self::BigInt(Rc::new(whole.into())), Self::Int),
    usize => |count| (count as u64).into(),
    BigInt => |whole| i64::try_from(&whole).map_or_else(|_| Self::BigInt(Rc::new(whole)), Self::Int),
    f64 => |real| Self::Float(real),
    &str => |text| Self::Str(text.into()),
    String => |text| Self::Str(text.into()),
    Tensor => |tensor| Self::Tensor(Rc::new(tensor)),
    Handle => |handle| Self::Handle(Rc::new(handle)),
}

impl Value {
    pub fn tuple(items: Vec<Self>) -> Self {
        Self::Tuple(Tuple::new(items, None))
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::List(List::new(items))
    }

    pub fn wrapped(wrapper: Wrapper, parts: Vec<Self>) -> Self {
        Self::Wrapped(wrapper, Tuple::new(parts, None))
    }

    /// A dict with string keys.
    pub fn record<K: Into<Self>>(fields: impl IntoIterator<Item = (K, Self)>) -> Self {
        let dict = Dict::new();
        dict.entries
            .borrow_mut()
            .extend(fields.into_iter().map(|(key, value)| (Key::trusted(key.into()), value)));
        Self::Dict(dict)
    }

    pub fn is_unbound(&self) -> bool {
        matches!(self, Self::Unbound)
    }

    /// The value of an argument, unless it was omitted or is `None`.
    pub fn given(&self) -> Option<&Self> {
        (!matches!(self, Self::Unbound | Self::None)).then_some(self)
    }

    /// The name under which the library lists its methods. An instance has its class's name in messages instead.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unbound | Self::None | Self::Cell(_) => "NoneType",
            Self::Ellipsis => "ellipsis",
            Self::NotImplemented => "NotImplementedType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Float(_) => "float",
            Self::Complex(_) => "complex",
            Self::Native(native) if native.is_type() => "type",
            Self::Native(_) => "builtin_function_or_method",
            Self::Module(_) => "module",
            Self::DType(_) => "dtype",
            Self::Str(_) => "str",
            Self::Tuple(tuple) if tuple.is_size() => "Size",
            Self::Tuple(_) => "tuple",
            Self::List(_) => "list",
            Self::Dict(_) => "dict",
            Self::Set(_) => "set",
            Self::DictView(part, _) => ["dict_keys", "dict_values", "dict_items"][*part as usize],
            Self::Range(_) => "range",
            Self::Slice(_) => "slice",
            Self::Function(_) => "function",
            Self::Wrapped(wrapper, _) => {
                ["method", "property", "staticmethod", "classmethod", "super"][*wrapper as usize]
            }
            Self::Class(_) => "type",
            Self::Instance(_) => "object",
            Self::Iterator(_) => "iterator",
            Self::Generator(_) => "generator",
            Self::Tensor(_) => "Tensor",
            Self::Handle(handle) => handle.kind(),
        }
    }

    pub fn type_name(&self) -> &str {
        if let Self::Instance(instance) = self { &instance.class.name } else { self.kind() }
    }

    /// Where a counted object lives, which is its identity.
    pub fn address(&self) -> Option<usize> {
        Some(match self {
            Self::Native(native) => std::ptr::from_ref(*native).addr(),
            Self::Tensor(tensor) => Rc::as_ptr(tensor).addr(),
            Self::Handle(handle) => Rc::as_ptr(handle).addr(),
            _ => heap::counted(self)?.0,
        })
    }

    /// Python's `is`. Numbers and strings have no identity here beyond their value.
    pub fn is(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
            && match (self, other) {
                (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
                _ if self.address().is_some() => self.address() == other.address(),
                _ => Key::same(self, other),
            }
    }

    /// The truth of anything that needs neither the program nor the device to decide it.
    pub fn plain_truth(&self) -> Option<bool> {
        Some(match self {
            Self::Bool(flag) => *flag,
            Self::Unbound | Self::None => false,
            Self::Int(whole) => *whole != 0,
            Self::Float(real) => *real != 0.0,
            Self::Complex(complex) => *complex != Complex64::ZERO,
            Self::Str(text) => !text.is_empty(),
            Self::Instance(_) | Self::Tensor(_) => return None,
            _ => self.plain_length().is_none_or(|length| length > 0),
        })
    }

    pub fn plain_length(&self) -> Option<u64> {
        Some(match self {
            Self::Str(text) => text.chars().count() as u64,
            Self::Tuple(tuple) => tuple.items.len() as u64,
            Self::List(list) => list.items.borrow().len() as u64,
            Self::Dict(dict) | Self::Set(dict) | Self::DictView(_, dict) => {
                dict.entries.borrow().len() as u64
            }
            Self::Range(range) => range.len(),
            _ => return None,
        })
    }

    /// The items of a list or a tuple.
    pub fn sequence(&self) -> Option<Vec<Self>> {
        match self {
            Self::Tuple(tuple) => Some(tuple.items.clone()),
            Self::List(list) => Some(list.items.borrow().clone()),
            _ => None,
        }
    }

    pub fn int(&self) -> Outcome<i64> {
        match self {
            Self::Int(whole) => Ok(*whole),
            Self::Bool(flag) => Ok((*flag).into()),
            Self::BigInt(_) => raise!(OverflowError, "Python int too large to convert to C long"),
            Self::Tensor(tensor) if tensor.is_index() => Err(Fault::not_modelled(
                "A tensor in place of an integer here",
                "Call `item()` on it.",
            )),
            _ => raise!(
                TypeError,
                "'{}' object cannot be interpreted as an integer",
                self.type_name()
            ),
        }
    }

    pub fn int_or(&self, default: i64) -> Outcome<i64> {
        self.given().map_or(Ok(default), Self::int)
    }

    pub fn float(&self) -> Outcome<f64> {
        match self {
            Self::Float(real) => Ok(*real),
            Self::BigInt(whole) => numbers::big_to_float(whole),
            Self::Int(_) | Self::Bool(_) => Ok(self.int()? as f64),
            _ => raise!(TypeError, "must be real number, not {}", self.type_name()),
        }
    }

    pub fn float_or(&self, default: f64) -> Outcome<f64> {
        self.given().map_or(Ok(default), Self::float)
    }

    /// An argument that switches something on.
    pub fn flag(&self) -> bool {
        self.plain_truth().unwrap_or(true)
    }

    pub fn str(&self) -> Outcome<&str> {
        if let Self::Str(text) = self {
            Ok(text)
        } else {
            raise!(TypeError, "must be str, not {}", self.type_name())
        }
    }
}
