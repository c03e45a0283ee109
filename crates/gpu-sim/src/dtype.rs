//! Element types, and single numbers of any of them.

use num_complex::Complex64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DType {
    Bool,
    U8,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
}

/// Kinds of number, in the order that mixing them promotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    Bool,
    Integer,
    Float,
    Complex,
}

impl DType {
    /// The bytes in one element.
    pub fn size(self) -> u64 {
        [1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16][self as usize]
    }

    /// PyTorch's name for it.
    pub fn name(self) -> &'static str {
        const NAMES: &str = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128";
        NAMES.split(' ').nth(self as usize).expect("every type is named")
    }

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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
    Complex(Complex64),
}

impl Number {
    pub fn category(self) -> Category {
        match self {
            Self::Bool(_) => Category::Bool,
            Self::Int(_) => Category::Integer,
            Self::Float(_) => Category::Float,
            Self::Complex(_) => Category::Complex,
        }
    }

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

    pub fn is_nonzero(self) -> bool {
        self.to_complex() != Complex64::ZERO
    }
}
