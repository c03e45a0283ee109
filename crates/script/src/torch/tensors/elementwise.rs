//! Elementwise operations: broadcasting, type promotion, and their operator, method and in-place forms.

use super::matmul::matmul;
use super::prelude::*;
use super::tensor::{Tensor, default_dtype, scalar_type};
use super::transfer::duplicate;
use millpond_gpu_sim::{Category, DType, Dims, Kernel, MapOp, Number, Operand, Place, View};
use millpond_python::Binary;

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "torch Tensor: neg abs relu sqrt exp log tanh sigmoid sin cos floor round square isnan isfinite logical_not bitwise_not; \
         Tensor: neg_ abs_ relu_ sqrt_ exp_ log_ tanh_ sigmoid_ sin_ cos_ floor_ round_ square_",
        "input, *, out=None",
        "Applies a function to each element. A name that ends in `_` works in place.",
        |vm, a| named(vm, a, &[&a[0]]),
    ),
    function(
        "torch Tensor: add sub; Tensor: add_ sub_",
        "input, other, *, alpha=1, out=None",
        "`input ± alpha × other`, with broadcasting.",
        |vm, a| named(vm, a, &[&a[0], &a[1], a["alpha"].given().unwrap_or(&Value::Bool(true))]),
    ),
    function(
        "torch Tensor: mul div true_divide floor_divide remainder pow maximum minimum eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor; \
         Tensor: mul_ div_ true_divide_ floor_divide_ remainder_ pow_ eq_ ne_ lt_ le_ gt_ ge_",
        "input, other, *, out=None",
        "Combines two operands, with broadcasting. The operators and their augmented forms do the same.",
        |vm, a| named(vm, a, &[&a[0], &a[1]]),
    ),
    function(
        "torch Tensor: clamp; Tensor: clamp_",
        "input, min=None, max=None, *, out=None",
        "Keeps each element within bounds.",
        |vm, a| match (a["min"].given(), a["max"].given()) {
            (None, None) => {
                raise!(RuntimeError, "torch.clamp: At least one of 'min' or 'max' must not be None")
            }
            (Some(low), Some(high)) => named(vm, a, &[&a[0], low, high]),
            (Some(bound), None) => apply(vm, "maximum", &[&a[0], bound], target(a)),
            (None, Some(bound)) => apply(vm, "minimum", &[&a[0], bound], target(a)),
        },
    ),
    function(
        "torch: where",
        "condition, input, other",
        "Chooses each element from one of two operands.",
        |vm, a| match a[0].tensor()?.view.dtype {
            DType::Bool => named(vm, a, &[&a[0], &a[1], &a[2]]),
            other => raise!(
                RuntimeError,
                "where expected condition to be a boolean tensor, but got a tensor with dtype {}",
                scalar_type(other)
            ),
        },
    ),
    function(
        "torch Tensor: isclose",
        "input, other, rtol=1e-05, atol=1e-08",
        "Whether each pair of elements is close.",
        is_close,
    ),
];

/// How an operation's result type follows from its operands' common type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gives {
    Same,
    /// As `Same`, for what complex numbers lack.
    SameReal,
    Bits,
    Float,
    Bool,
    /// As `Bool`, for what complex numbers lack.
    Order,
}

fn operation(name: &str) -> (MapOp, Gives) {
    use {Gives::*, MapOp::*};
    match name {
        "neg" => (Neg, Same),
        "abs" => (Abs, Same),
        "add" | "sub" => (Add, Same),
        "mul" => (Mul, Same),
        "pow" | "square" => (Pow, Same),
        "where" => (Select, Same),
        "relu" => (Relu, SameReal),
        "floor" => (Floor, SameReal),
        "round" => (Round, SameReal),
        "floor_divide" => (FloorDiv, SameReal),
        "remainder" => (Remainder, SameReal),
        "maximum" => (Maximum, SameReal),
        "minimum" => (Minimum, SameReal),
        "clamp" => (Clamp, SameReal),
        "bitwise_not" => (Not, Bits),
        "bitwise_and" => (And, Bits),
        "bitwise_or" => (Or, Bits),
        "bitwise_xor" => (Xor, Bits),
        "div" | "true_divide" => (Div, Float),
        "sqrt" => (Sqrt, Float),
        "exp" => (Exp, Float),
        "log" => (Log, Float),
        "tanh" => (Tanh, Float),
        "sigmoid" => (Sigmoid, Float),
        "sin" => (Sin, Float),
        "cos" => (Cos, Float),
        "isnan" => (IsNan, Bool),
        "isfinite" => (IsFinite, Bool),
        "isclose" => (IsClose, Bool),
        "eq" | "logical_not" => (Equal, Bool),
        "ne" => (NotEqual, Bool),
        "lt" => (Less, Order),
        "le" => (LessEqual, Order),
        "gt" => (Greater, Order),
        "ge" => (GreaterEqual, Order),
        _ => unreachable!("`{name}` is listed but has no operation"),
    }
}

fn target(a: &Args) -> Option<&Value> {
    if a.name().ends_with('_') { Some(&a[0]) } else { a["out"].given() }
}

fn named(vm: &Vm, a: &Args, operands: &[&Value]) -> Outcome {
    apply(vm, a.name(), operands, target(a))
}

pub(super) fn is_close(vm: &Vm, a: &Args) -> Outcome {
    let (left, right) = (a[0].tensor()?.view.dtype, a[1].tensor()?.view.dtype);
    if left != right {
        return raise!(RuntimeError, "{} did not match {}", scalar_type(left), scalar_type(right));
    }
    apply(
        vm,
        "isclose",
        &[&a[0], &a[1], &a["rtol"].float_or(1e-5)?.into(), &a["atol"].float_or(1e-8)?.into()],
        None,
    )
}

pub(super) fn unary(vm: &Vm, name: &str, operand: &Value) -> Outcome {
    apply(vm, name, &[operand], None)
}

fn is_operand(value: &Value) -> bool {
    value.payload::<Tensor>().is_some()
        || matches!(
            value,
            Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) | Value::Complex(_)
        )
}

/// `None` if the other side is nothing that a tensor combines with.
pub(super) fn operator(
    vm: &Vm,
    op: Binary,
    left: &Value,
    right: &Value,
    in_place: bool,
) -> Outcome<Option<Value>> {
    let names = match op {
        _ if !is_operand(left) || !is_operand(right) => return Ok(None),
        Binary::MatMul => return matmul(vm, left.tensor()?, right.tensor()?, None).map(Some),
        Binary::LShift | Binary::RShift => {
            return Err(Fault::not_modelled(
                "Shifting a tensor",
                "Multiply or divide by a power of two.",
            ));
        }
        Binary::Add => ["add", "add_"],
        Binary::Sub => ["sub", "sub_"],
        Binary::Mul => ["mul", "mul_"],
        Binary::Div => ["div", "div_"],
        Binary::FloorDiv => ["floor_divide", "floor_divide_"],
        Binary::Mod => ["remainder", "remainder_"],
        Binary::Pow => ["pow", "pow_"],
        Binary::And => ["bitwise_and", "bitwise_and_"],
        Binary::Or => ["bitwise_or", "bitwise_or_"],
        Binary::Xor => ["bitwise_xor", "bitwise_xor_"],
    };
    let target = Some(left).filter(|left| in_place && left.tensor().is_ok());
    let operands = [left, right, &Value::Bool(true)];
    let count = if matches!(op, Binary::Add | Binary::Sub) { 3 } else { 2 };
    apply(vm, names[usize::from(target.is_some())], &operands[..count], target).map(Some)
}

pub(super) fn comparison(
    vm: &Vm,
    name: &str,
    left: &Value,
    right: &Value,
) -> Outcome<Option<Value>> {
    let applies = is_operand(left)
        && is_operand(right)
        && [left, right].iter().any(|side| side.tensor().is_ok());
    applies.then(|| apply(vm, name, &[left, right], None)).transpose()
}

pub(super) fn broadcast_shape(a: &[u64], b: &[u64]) -> Outcome<Dims> {
    let rank = a.len().max(b.len());
    let size = |shape: &[u64], dim: usize| {
        (dim + shape.len()).checked_sub(rank).map_or(1, |own| shape[own])
    };
    let mut shape = Dims::from_elem(1, rank);
    for dim in (0..rank).rev() {
        shape[dim] = match (size(a, dim), size(b, dim)) {
            (1, size) | (size, 1) => size,
            (a, b) if a == b => a,
            (a, b) => {
                return raise!(
                    RuntimeError,
                    "The size of tensor a ({a}) must match the size of tensor b ({b}) at non-singleton dimension {dim}"
                );
            }
        };
    }
    Ok(shape)
}

pub(super) fn expanded(view: &View, shape: &[u64]) -> Outcome<View> {
    view.broadcast_to(shape).map_or_else(
        || {
            let wanted = broadcast_shape(shape, &view.shape)?;
            raise!(
                RuntimeError,
                "output with shape {shape:?} doesn't match the broadcast shape {wanted:?}"
            )
        },
        Ok,
    )
}

/// PyTorch refuses the overlaps that it can see cheaply.
pub(super) fn check_writable<'a>(
    out: &View,
    inputs: impl IntoIterator<Item = &'a View>,
) -> Outcome<()> {
    let advice = "Please clone() the tensor before performing the operation.";
    if out.dims().any(|(size, stride)| size > 1 && stride == 0) && out.numel() > 0 {
        return raise!(
            RuntimeError,
            "unsupported operation: more than one element of the written-to tensor refers to a single memory location. {advice}"
        );
    }
    let overlaps_partly = |input: &View| {
        let (a, b) = (input.span(), out.span());
        let is_same = a == b && input.dims().zip(out.dims()).all(|(a, b)| a.0 <= 1 || a == b);
        // The input as it was before it was broadcast.
        let input = input.with_layout(
            input.offset,
            input.dims().map(|(size, stride)| if stride == 0 { 1 } else { size }).collect(),
            input.strides.clone(),
        );
        std::rc::Rc::ptr_eq(&input.buffer, &out.buffer)
            && a.start < b.end
            && b.start < a.end
            && !is_same
            && input.is_dense()
            && out.is_dense()
    };
    if inputs.into_iter().any(overlaps_partly) {
        return raise!(
            RuntimeError,
            "unsupported operation: some elements of the input tensor and the written-to tensor refer to a single memory location. {advice}"
        );
    }
    Ok(())
}

pub(super) fn mixed_devices<T>() -> Outcome<T> {
    raise!(
        RuntimeError,
        "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"
    )
}

/// Tensors with dimensions decide; 0-d tensors, and then numbers, count only if they are of a higher category.
fn common_dtype(operands: &[&Value]) -> Outcome<DType> {
    let mut tiers: [Option<DType>; 3] = [None; 3];
    for operand in operands {
        let (tier, dtype) = match operand {
            own if let Ok(tensor) = own.tensor() => {
                (usize::from(tensor.rank() == 0), tensor.view.dtype)
            }
            number => (2, default_dtype(number.number()?.category())),
        };
        tiers[tier] = Some(tiers[tier].map_or(dtype, |so_far| so_far.promote(dtype)));
    }
    let combine = |decider: DType, other: DType| match (decider.category(), other.category()) {
        (Category::Float, Category::Complex) => decider.promote(DType::C64),
        (own, others) if others > own => other,
        _ => decider,
    };
    Ok(tiers.into_iter().flatten().reduce(combine).unwrap_or(DType::F32))
}

/// The type to compute in, and that of the result.
fn dtypes(name: &str, operands: &[&Value]) -> Outcome<(DType, DType)> {
    let (op, gives) = operation(name);
    let common = common_dtype(match op {
        MapOp::Select => &operands[1..],
        MapOp::Add | MapOp::IsClose => &operands[..2],
        _ => operands,
    })?;
    let is_unsupported = match gives {
        Gives::SameReal | Gives::Order if common.category() == Category::Complex => true,
        Gives::Bits => common.category() > Category::Integer,
        _ => common == DType::Bool && matches!(name, "sub" | "neg" | "relu"),
    };
    if is_unsupported {
        return raise!(RuntimeError, "\"{name}\" not implemented for '{}'", scalar_type(common));
    }
    let is_whole = common.category() < Category::Float;
    Ok(match (gives, op, operands) {
        (_, MapOp::Add, [_, _, Value::Float(_)]) if is_whole => {
            return raise!(
                RuntimeError,
                "For integral input tensors, argument alpha must not be a floating point number."
            );
        }
        (_, MapOp::Pow, [_, Value::Int(..0)]) if is_whole => {
            return raise!(RuntimeError, "Integers to negative integer powers are not allowed.");
        }
        (_, MapOp::FloorDiv | MapOp::Remainder, [tensor, Value::Int(0)])
            if is_whole && tensor.tensor().is_ok_and(|it| !it.is_cuda()) =>
        {
            return raise!(RuntimeError, "ZeroDivisionError");
        }
        (_, MapOp::IsClose, _) if is_whole => (DType::F64, DType::Bool),
        (_, MapOp::Abs, _) => (common, common.real()),
        (Gives::Float, ..) if is_whole => (DType::F32, DType::F32),
        (Gives::Bool | Gives::Order, ..) => (common, DType::Bool),
        _ => (common, common),
    })
}

/// Runs one elementwise kernel, into `target` or a new tensor.
pub(super) fn apply(vm: &Vm, called: &str, operands: &[&Value], target: Option<&Value>) -> Outcome {
    let name = called.trim_end_matches('_');
    let (compute, result) = dtypes(name, operands)?;
    let tensors = || operands.iter().filter_map(|operand| operand.payload::<Tensor>());
    let Some(first) = tensors().max_by_key(|tensor| tensor.is_cuda()) else {
        return operands[0].tensor().map(|_| Value::None);
    };
    let shape = tensors()
        .try_fold(Dims::new(), |shape, tensor| broadcast_shape(&shape, &tensor.view.shape))?;
    if tensors().any(|tensor| tensor.is_cuda() != first.is_cuda() && tensor.rank() > 0) {
        return mixed_devices();
    }
    let mut inputs = Vec::with_capacity(operands.len() + 1);
    for operand in operands {
        inputs.push(match operand {
            // A 0-d CPU tensor is passed to a kernel by value, so a later change to it must not show.
            own if let Ok(tensor) = own.tensor()
                && tensor.is_cuda() != first.is_cuda() =>
            {
                Operand::Tensor(expanded(
                    &duplicate(vm, called, tensor, Place::Pageable, false)?.view,
                    &shape,
                )?)
            }
            own if let Ok(tensor) = own.tensor() => {
                Operand::Tensor(expanded(&tensor.view, &shape)?)
            }
            number => Operand::Number(number.number()?),
        });
    }
    match (name, &mut inputs[..]) {
        ("square", _) => inputs.push(Operand::Number(Number::Int(2))),
        ("logical_not", _) => inputs.push(Operand::Number(Number::Int(0))),
        ("sub", [_, _, Operand::Number(alpha)]) if alpha.category() < Category::Float => {
            *alpha = Number::Int(alpha.to_i64().wrapping_neg())
        }
        ("sub", [_, _, Operand::Number(alpha)]) => *alpha = Number::Complex(-alpha.to_complex()),
        _ => {}
    }
    let out = match target {
        Some(target) => {
            check_target(target, first, &shape, result, &inputs).map(|()| target.clone())?
        }
        None => {
            let model = tensors().find(|tensor| tensor.view.shape == shape).unwrap_or(first);
            vm.new_tensor(&shape, result, first.home(), name)?.laid_out_like(&model.view).into()
        }
    };
    let view = &out.tensor()?.view;
    vm.dispatch(
        called,
        view,
        Kernel::Map { op: operation(name).0, compute, inputs, out: view.clone() },
    );
    Ok(out)
}

fn check_target(
    target: &Value,
    input: &Tensor,
    shape: &[u64],
    result: DType,
    inputs: &[Operand],
) -> Outcome<()> {
    let (is_cuda, out) = (target.tensor()?.is_cuda(), &target.tensor()?.view);
    if is_cuda != input.is_cuda() {
        return mixed_devices();
    }
    if &out.shape[..] != shape {
        return raise!(
            RuntimeError,
            "output with shape {:?} doesn't match the broadcast shape {shape:?}",
            out.shape
        );
    }
    if result.category() > out.dtype.category() {
        return raise!(
            RuntimeError,
            "result type {} can't be cast to the desired output type {}",
            scalar_type(result),
            scalar_type(out.dtype)
        );
    }
    check_writable(
        out,
        inputs
            .iter()
            .filter_map(|input| if let Operand::Tensor(view) = input { Some(view) } else { None }),
    )
}
