//! Element types, and single numbers of any of them.

use num_complex::Complex64;

/// The type of a tensor's elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `bool`, in one byte.
    Bool,
    /// `uint8`.
    U8,
    /// `int8`.
    I8,
    /// `int16`.
    I16,
    /// `int32`.
    I32,
    /// `int64`.
    I64,
    /// `float16`: IEEE half precision.
    F16,
    /// `bfloat16`: the range of `float32` in 16 bits.
    BF16,
    /// `float32`.
    F32,
    /// `float64`.
    F64,
    /// `complex64`: two `float32`.
    C64,
    /// `complex128`: two `float64`.
    C128,
}

/// Kinds of number, in the order that mixing them promotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// True or false.
    Bool,
    /// Whole, with or without a sign.
    Integer,
    /// Real, in any precision.
    Float,
    /// A pair of reals.
    Complex,
}

impl DType {
    /// The bytes in one element.
    pub fn size(self) -> u64 {
        [1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16][self as usize]
    }

    /// PyTorch's name for it.
    pub fn name(self) -> &'static str {
        const NAMES: &str = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 \
                             float64 complex64 complex128";
        NAMES.split(' ').nth(self as usize).expect("every type is named")
    }

    /// The kind of number that it holds.
    pub fn category(self) -> Category {
        match self {
            Self::Bool => Category::Bool,
            Self::U8 | Self::I8 | Self::I16 | Self::I32 | Self::I64 => Category::Integer,
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => Category::Float,
            Self::C64 | Self::C128 => Category::Complex,
        }
    }

    /// The type that holds both, by PyTorch's table.
    pub fn promote(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::U8, Self::I8) => Self::I16,
            (Self::F16, Self::BF16) => Self::F32,
            (Self::F64, Self::C64) => Self::C128,
            (_, wider) => wider,
        }
    }

    /// The type of a complex type's parts; any other type itself.
    pub fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }
}

/// One value, in the widest type of its [`Category`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    /// As a number it is 0 or 1.
    Bool(bool),
    /// Of any integer type.
    Int(i64),
    /// Of any real floating-point type.
    Float(f64),
    /// Of either complex type.
    Complex(Complex64),
}

impl Number {
    /// The kind of number that it is.
    pub fn category(self) -> Category {
        match self {
            Self::Bool(_) => Category::Bool,
            Self::Int(_) => Category::Integer,
            Self::Float(_) => Category::Float,
            Self::Complex(_) => Category::Complex,
        }
    }

    /// An integer beyond 2⁵³ is rounded.
    pub fn to_complex(self) -> Complex64 {
        match self {
            Self::Bool(flag) => f64::from(u8::from(flag)).into(),
            Self::Int(whole) => (whole as f64).into(),
            Self::Float(real) => real.into(),
            Self::Complex(complex) => complex,
        }
    }

    /// The real part.
    pub fn to_f64(self) -> f64 {
        self.to_complex().re
    }

    /// The real part, truncated.
    pub fn to_i64(self) -> i64 {
        if let Self::Int(whole) = self { whole } else { self.to_f64() as i64 }
    }

    /// What an element of this type holds once the number is stored in it.
    pub fn cast(self, dtype: DType) -> Self {
        use crate::cpu::elements::{decode, encode};
        decode(&encode(self, dtype), dtype)
    }

    /// Its truth, as in Python: NaN is true.
    pub fn is_nonzero(self) -> bool {
        self.to_complex() != Complex64::ZERO
    }
}

impl From<f64> for Number {
    fn from(real: f64) -> Self {
        Self::Float(real)
    }
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Self::Int(whole)
    }
}
