//! Element types: their names in messages, and how they combine.

use crate::error::fail;
use crate::{Context, Operand, Result};
use millpond_gpu_sim::{Category, DType, Number};

/// Such as `Float`.
pub fn scalar_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "Bool",
        DType::U8 => "Byte",
        DType::I8 => "Char",
        DType::I16 => "Short",
        DType::I32 => "Int",
        DType::I64 => "Long",
        DType::F16 => "Half",
        DType::BF16 => "BFloat16",
        DType::F64 => "Double",
        DType::C64 => "ComplexFloat",
        DType::C128 => "ComplexDouble",
        _ => "Float",
    }
}

/// Such as `float` or `c10::Half`.
pub fn cpp_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::U8 => "unsigned char",
        DType::I8 => "signed char",
        DType::I16 => "short int",
        DType::I32 => "int",
        DType::I64 => "long int",
        DType::F16 => "c10::Half",
        DType::BF16 => "c10::BFloat16",
        DType::F64 => "double",
        DType::C64 => "c10::complex<float>",
        DType::C128 => "c10::complex<double>",
        _ => "float",
    }
}

/// Whether autograd follows tensors of this type.
pub fn is_differentiable(dtype: DType) -> bool {
    dtype.category() >= Category::Float
}

/// The type in which a GPU's kernels sum.
pub fn accumulator(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        _ if dtype.category() < Category::Float => DType::I64,
        _ => dtype,
    }
}

/// The type that a number of this kind has in a tensor.
pub fn default_for(category: Category, context: &Context) -> DType {
    match category {
        Category::Bool => DType::Bool,
        Category::Integer => DType::I64,
        Category::Float => context.default_dtype(),
        Category::Complex => context.default_dtype().promote(DType::C64),
    }
}

/// Tensors with dimensions decide. 0-d tensors, and then numbers, count only if they are of a
/// higher category.
pub fn common(operands: &[Operand], context: &Context) -> DType {
    let mut tiers: [Option<DType>; 3] = [None; 3];
    for operand in operands {
        let (tier, dtype) = match operand {
            Operand::Tensor(tensor) => (usize::from(tensor.rank() == 0), tensor.dtype()),
            Operand::Number(number) => (2, default_for(number.category(), context)),
        };
        tiers[tier] = Some(tiers[tier].map_or(dtype, |so_far| so_far.promote(dtype)));
    }
    let combine = |lesser: DType, decider: DType| match (decider.category(), lesser.category()) {
        (Category::Float, Category::Complex) => decider.promote(DType::C64),
        (own, other) if other > own => lesser,
        _ => decider,
    };
    tiers.into_iter().rev().flatten().reduce(combine).unwrap_or(context.default_dtype())
}

/// The largest finite number of a floating-point type.
pub fn largest_float(dtype: DType) -> f64 {
    match dtype.real() {
        DType::F16 => 65504.0,
        DType::BF16 => 3.389_531_389_251_535_5e38,
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

/// The number as an element of this type, unless that overflows.
pub fn checked(number: Number, dtype: DType) -> Result<Number> {
    let real = number.to_f64();
    let bound = libm::exp2(8.0 * dtype.size() as f64 - 1.0);
    let (fits, name) = match dtype {
        DType::Bool | DType::F64 | DType::C64 | DType::C128 => (true, cpp_name(dtype)),
        DType::F16 | DType::BF16 | DType::F32 => {
            (!real.is_finite() || real.abs() <= largest_float(dtype), cpp_name(dtype))
        }
        DType::U8 if number.category() == Category::Float => {
            (real > -1.0 && real < 256.0, "uint8_t")
        }
        DType::U8 => (real.abs() < 256.0, "uint8_t"),
        DType::I8 => ((-bound..bound).contains(&real), "int8_t"),
        DType::I16 => ((-bound..bound).contains(&real), "int16_t"),
        DType::I32 => ((-bound..bound).contains(&real), "int"),
        _ => (number.category() < Category::Float || (-bound..bound).contains(&real), "int64_t"),
    };
    let is_real = matches!(dtype.category(), Category::Integer | Category::Float);
    if !fits || (is_real && number.to_complex().im != 0.0) {
        fail!(Runtime, "value cannot be converted to type {name} without overflow");
    }
    Ok(number.cast(dtype))
}

/// PyTorch's error for a kernel that has no code for a type.
pub fn not_implemented<T>(kernel: &str, dtype: DType) -> Result<T> {
    fail!(NotImplemented, "\"{kernel}\" not implemented for '{}'", scalar_name(dtype))
}
