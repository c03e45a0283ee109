//! Python's values. They are reference-counted as CPython's are, so they die at the same moments.

mod class;
pub(crate) mod collector;
mod dict;
mod function;
pub(crate) mod heap;
mod iterator;
mod key;
pub(crate) mod numbers;
mod object;
mod sequences;
mod set;
mod string;

pub use class::Class;
pub(crate) use class::Layout;
pub use dict::{Dict, DictPart};
pub(crate) use function::Variable;
pub use function::{Function, Generator, Method};
pub use iterator::Iter;
pub(crate) use iterator::{IterKind, Step};
pub use key::Key;
pub(crate) use key::{combine_hashes, is_long_text, plain_equal, plain_hash};
pub use object::{Finder, Handle, Identity, Object, Payload, WeakValue};
pub use sequences::{List, Range, Slice, Tuple};
pub use set::Set;
pub use string::Str;
pub(crate) use string::hash_bytes;

use crate::fault::Outcome;
use crate::native::{Native, NativeClass};
use crate::{classes, raise};
use num_bigint::BigInt;
use num_complex::Complex64;
use std::rc::Rc;

/// The type of a number that nobody computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    Bool,
    Int,
    Float,
}

/// Anything that a variable can hold. An instance of a subclass of a built-in type is an `Object`;
/// [`Value::base`] gives the built-in value inside it.
#[derive(Clone, Default)]
// Every variant's data is in the second word, which lets the compiler treat them alike.
#[repr(C, u64)]
pub enum Value {
    /// What an unassigned variable or an omitted argument holds. Programs never see it.
    #[default]
    Unbound,
    None,
    Ellipsis,
    NotImplemented,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// It prints as `?`, stays unknown through arithmetic, and counts as zero where it decides.
    Unknown(Unknown),
    /// Only for integers that do not fit `Int`.
    BigInt(Rc<BigInt>),
    Complex(Rc<Complex64>),
    Str(Str),
    Bytes(Rc<Vec<u8>>),
    Range(Rc<Range>),
    Native(Rc<Native>),
    Slice(Rc<Slice>),
    Set(Rc<Set>),
    FrozenSet(Rc<Set>),
    Function(Rc<Function>),
    Method(Rc<Method>),
    Class(Rc<Class>),
    Iterator(Rc<Iter>),
    Generator(Rc<Generator>),
    /// A variable shared with a closure. Programs never see it.
    #[doc(hidden)]
    Cell(Rc<Variable>),
    Tuple(Rc<Tuple>),
    List(Rc<List>),
    Dict(Rc<Dict>),
    /// An instance of any other class, with or without a [`Payload`].
    Object(Rc<Object>),
}

macro_rules! conversions {
    ($($type:ty => |$value:ident| $body:expr,)*) => {$(
        impl From<$type> for Value {
            #[inline]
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
    u32 => |whole| Self::Int(whole.into()),
    u64 => |whole| i64::try_from(whole).map_or_else(|_| BigInt::from(whole).into(), Self::Int),
    usize => |count| (count as u64).into(),
    BigInt => |big| i64::try_from(&big).map_or_else(|_| Self::BigInt(Rc::new(big)), Self::Int),
    f64 => |real| Self::Float(real),
    Complex64 => |complex| Self::Complex(Rc::new(complex)),
    &str => |text| Self::Str(text.into()),
    String => |text| Self::Str(text.into()),
    Str => |text| Self::Str(text),
    Native => |native| Self::Native(Rc::new(native)),
    Rc<Tuple> => |tuple| Self::Tuple(tuple),
    Rc<List> => |list| Self::List(list),
    Rc<Dict> => |dict| Self::Dict(dict),
    Rc<Class> => |class| Self::Class(class),
    Rc<Object> => |object| Self::Object(object),
}

impl Value {
    pub fn tuple(items: Vec<Self>) -> Self {
        Self::Tuple(Tuple::new(items))
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::List(List::new(items))
    }

    /// A function bound to its first argument.
    pub fn method(function: Self, receiver: Self) -> Self {
        Self::Method(Rc::new(Method { function, receiver }))
    }

    /// A dict with string keys.
    pub fn record<K: Into<Str>>(fields: impl IntoIterator<Item = (K, Self)>) -> Self {
        let dict = Dict::new();
        fields.into_iter().for_each(|(key, value)| dict.set_name(key.into(), value));
        Self::Dict(dict)
    }

    #[inline]
    pub fn is_unbound(&self) -> bool {
        matches!(self, Self::Unbound)
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// The value, unless it was omitted or is `None`.
    #[inline]
    pub fn given(&self) -> Option<&Self> {
        (!matches!(self, Self::Unbound | Self::None)).then_some(self)
    }

    /// For an instance of a subclass of a built-in type, the built-in value. Otherwise itself.
    #[inline]
    pub fn base(&self) -> &Self {
        match self {
            Self::Object(object) => object.base().unwrap_or(self),
            _ => self,
        }
    }

    /// Its payload, if it has one of this type.
    #[inline]
    pub fn payload<T: Payload>(&self) -> Option<&T> {
        if let Self::Object(object) = self { object.payload() } else { None }
    }

    /// As [`Self::payload`], keeping the object alive.
    pub fn handle<T: Payload>(&self) -> Option<Handle<T>> {
        if let Self::Object(object) = self { Handle::new(object.clone()) } else { None }
    }

    /// Its class, unless it is an `Object`. For a class, this ignores any metaclass.
    pub(crate) fn builtin_class(&self) -> &'static NativeClass {
        match self {
            Self::Unbound | Self::None | Self::Cell(_) => &classes::NONE,
            Self::Ellipsis => &classes::ELLIPSIS,
            Self::NotImplemented => &classes::NOT_IMPLEMENTED,
            Self::Bool(_) | Self::Unknown(Unknown::Bool) => &classes::BOOL,
            Self::Int(_) | Self::BigInt(_) | Self::Unknown(Unknown::Int) => &classes::INT,
            Self::Float(_) | Self::Unknown(Unknown::Float) => &classes::FLOAT,
            Self::Complex(_) => &classes::COMPLEX,
            Self::Str(_) => &classes::STR,
            Self::Bytes(_) => &classes::BYTES,
            Self::Range(_) => &classes::RANGE,
            Self::Native(_) => &classes::NATIVE,
            Self::Slice(_) => &classes::SLICE,
            Self::Set(_) => &classes::SET,
            Self::FrozenSet(_) => &classes::FROZENSET,
            Self::Function(_) => &classes::FUNCTION,
            Self::Method(_) => &classes::METHOD,
            Self::Class(_) => &classes::TYPE,
            Self::Iterator(iterator) => iterator.class,
            Self::Generator(_) => &classes::GENERATOR,
            Self::Tuple(_) => &classes::TUPLE,
            Self::List(_) => &classes::LIST,
            Self::Dict(_) => &classes::DICT,
            Self::Object(_) => &classes::OBJECT,
        }
    }

    /// The name of its class.
    pub fn type_name(&self) -> Str {
        match self {
            Self::Object(object) => object.class().name(),
            Self::Class(class) if let Some(metaclass) = &class.metaclass => metaclass.name(),
            _ => self.builtin_class().name.into(),
        }
    }

    /// Where it lives, unless it is a number, a string or a constant. This differs from run to
    /// run, so programs must only see [`Self::id`].
    #[inline]
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::Native(native) => Some(Rc::as_ptr(native).addr()),
            Self::Range(range) => Some(Rc::as_ptr(range).addr()),
            _ => heap::counted(self).map(|counted| counted.address),
        }
    }

    /// Python's `id`: the same in every run of a program.
    pub fn id(&self) -> i64 {
        heap::identity(self)
    }

    /// Python's `is`. Numbers and short strings have no identity here beyond their value.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object(a), Self::Object(b)) => Rc::ptr_eq(a, b),
            _ if std::mem::discriminant(self) != std::mem::discriminant(other) => false,
            (Self::None | Self::Unbound, _) => true,
            (Self::Str(a), Self::Str(b)) if a.is(b) => true,
            (Self::Bytes(a), Self::Bytes(b)) if Rc::ptr_eq(a, b) => true,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Tuple(a), Self::Tuple(b)) if a.items.is_empty() => b.items.is_empty(),
            _ if self.address().is_some() => self.address() == other.address(),
            _ => plain_equal(self, other) == Some(true),
        }
    }

    /// The truth of anything that needs no call, and no assumption, to decide it.
    #[inline]
    pub fn plain_truth(&self) -> Option<bool> {
        Some(match self {
            Self::Bool(flag) => *flag,
            Self::Unbound | Self::None => false,
            Self::Int(whole) => *whole != 0,
            Self::Float(real) => *real != 0.0,
            Self::Complex(complex) => **complex != Complex64::ZERO,
            Self::Str(text) => !text.is_empty(),
            Self::Object(_) | Self::Unknown(_) => return None,
            Self::Class(class) if class.metaclass.is_some() => return None,
            _ => self.plain_length().is_none_or(|length| length > 0),
        })
    }

    /// The length of a built-in container.
    pub fn plain_length(&self) -> Option<u64> {
        Some(match self {
            Self::Str(text) => text.length() as u64,
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Tuple(tuple) => tuple.items.len() as u64,
            Self::List(list) => list.items.borrow().len() as u64,
            Self::Dict(dict) => dict.len() as u64,
            Self::Set(set) | Self::FrozenSet(set) => set.len() as u64,
            Self::Range(range) => range.len(),
            _ => return None,
        })
    }

    /// The items of a list or a tuple, or of an instance of a subclass of one.
    pub fn sequence(&self) -> Option<Vec<Self>> {
        match self.base() {
            Self::Tuple(tuple) => Some(tuple.items.clone()),
            Self::List(list) => Some(list.items.borrow().clone()),
            _ => None,
        }
    }

    /// The value of an `int`. [`crate::ops::index`] takes more.
    #[inline]
    pub fn int(&self) -> Outcome<i64> {
        match self.base() {
            Self::Int(whole) => Ok(*whole),
            Self::Bool(flag) => Ok((*flag).into()),
            Self::BigInt(_) => raise!(OverflowError, "Python int too large to convert to C long"),
            _ => {
                let kind = self.type_name();
                raise!(TypeError, "'{kind}' object cannot be interpreted as an integer")
            }
        }
    }

    /// The value of a `float` or an `int`. [`crate::ops::real`] takes more.
    pub fn float(&self) -> Outcome<f64> {
        match self.base() {
            Self::Float(real) => Ok(*real),
            Self::BigInt(whole) => numbers::big_to_float(whole),
            Self::Int(_) | Self::Bool(_) => Ok(self.int()? as f64),
            _ => raise!(TypeError, "must be real number, not {}", self.type_name()),
        }
    }

    /// The text of a `str`.
    pub fn str(&self) -> Outcome<&str> {
        match self.base() {
            Self::Str(text) => Ok(text),
            _ => raise!(TypeError, "must be str, not {}", self.type_name()),
        }
    }

    /// Drops it, without a call if it owns nothing.
    #[inline(always)]
    pub(crate) fn discard(self) {
        if self.is_immediate() {
            std::mem::forget(self);
        }
    }

    #[inline(always)]
    pub(crate) fn is_immediate(&self) -> bool {
        use Value::*;
        matches!(
            self,
            Unbound | None | Ellipsis | NotImplemented | Bool(_) | Int(_) | Float(_) | Unknown(_)
        )
    }
}
