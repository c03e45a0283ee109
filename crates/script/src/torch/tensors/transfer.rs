//! Copies within and between devices, and reading values into Python.

use super::elementwise::{check_writable, expanded};
use super::prelude::*;
use super::tensor::{Tensor, dtype_named};
use millpond_gpu_sim::{DType, Number, Place};

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "Tensor: to",
        "self, *target, device=None, dtype=None, non_blocking=False, copy=False",
        "The tensor on another device or in another type; itself if nothing changes. A non-blocking move to the CPU gives pinned memory.",
        to,
    ),
    function(
        "Tensor: cuda",
        "self, device=None, non_blocking=False",
        "As `to('cuda')`.",
        |vm, a| {
            a["device"].given().map(Value::device).transpose()?;
            convert(vm, &a[0], Some(true), None, a["non_blocking"].flag(), false)
        },
    ),
    function("Tensor: cpu", "self", "As `to('cpu')`.", |vm, a| {
        convert(vm, &a[0], Some(false), None, false, false)
    }),
    function(
        "Tensor: bool byte char short int long half bfloat16 float double cfloat cdouble",
        "self",
        "As `to` with that type.",
        |vm, a| convert(vm, &a[0], None, dtype_named(a.name()), false, false),
    ),
    function(
        "Tensor: pin_memory",
        "self",
        "A copy in page-locked host memory; itself if it is pinned.",
        |vm, a| match a[0].tensor()?.view.buffer.place {
            Place::Device => raise!(
                RuntimeError,
                "cannot pin a CUDA tensor: only dense CPU tensors can be pinned"
            ),
            Place::Pinned => Ok(a[0].clone()),
            _ => duplicate(vm, "pin_memory", a[0].tensor()?, Place::Pinned, true).map(Value::from),
        },
    ),
    function("torch Tensor: clone", "input", "A copy.", |vm, a| {
        duplicate(vm, "clone", a[0].tensor()?, a[0].tensor()?.home(), true).map(Value::from)
    }),
    function(
        "Tensor: contiguous",
        "self",
        "A row-major copy; itself if it is one.",
        |vm, a| match a[0].tensor()? {
            tensor if tensor.view.is_contiguous() => Ok(a[0].clone()),
            tensor => duplicate(vm, "contiguous", tensor, tensor.home(), false).map(Value::from),
        },
    ),
    function(
        "Tensor: copy_",
        "self, src, non_blocking=False",
        "Copies another tensor into this one, across devices if need be.",
        |vm, a| copy_into(vm, a[0].tensor()?, a[1].tensor()?, a[2].flag()).map(|()| a[0].clone()),
    ),
    waiting(
        "Tensor: item",
        "self",
        "Its one element. This waits for the current stream.",
        |vm, a| Box::pin(async { item(vm, a[0].tensor()?).await }),
    ),
    waiting(
        "Tensor: tolist",
        "self",
        "Its elements as nested lists. This waits for the current stream.",
        |vm, a| {
            Box::pin(async {
                let tensor = a[0].tensor()?;
                nest(vm, &tensor.view.shape, &read_values(vm, tensor).await?)
            })
        },
    ),
    function(
        "Tensor: record_stream",
        "self, stream",
        "Keeps its block from being reused, once freed, until the stream has passed the free.",
        |vm, a| {
            let buffer = &a[0].tensor()?.view.buffer;
            let Some(stream) = a[1].payload::<crate::torch::Stream>() else {
                return raise!(TypeError, "expected a torch.cuda.Stream, not {}", a[1].type_name());
            };
            if buffer.place != Place::Device {
                return raise!(
                    NotImplementedError,
                    "Could not run 'aten::record_stream' with arguments from the 'CPU' backend."
                );
            }
            vm.machine().record_stream(buffer, stream.0);
            Ok(Value::None)
        },
    ),
];

/// Broadcasts and converts `source` into `target`.
pub(super) fn copy_into(
    vm: &Vm,
    target: &Tensor,
    source: &Tensor,
    non_blocking: bool,
) -> Outcome<()> {
    let view = expanded(&source.view, &target.view.shape)?;
    check_writable(&target.view, [&view])?;
    vm.simulation().copy(view, target.view.clone(), non_blocking);
    Ok(())
}

pub(super) fn duplicate(
    vm: &Vm,
    name: &str,
    source: &Tensor,
    place: Place,
    keep_layout: bool,
) -> Outcome<Tensor> {
    let copy = vm.new_tensor(&source.view.shape, source.view.dtype, place, name)?;
    let copy = if keep_layout { copy.laid_out_like(&source.view) } else { copy };
    copy_into(vm, &copy, source, false).map(|()| copy)
}

fn to(vm: &Vm, a: &Args) -> Outcome {
    let (mut on_device, mut dtype, mut flags) = (None, None, Vec::new());
    for value in
        a.rest.positional.iter().chain([&a["device"], &a["dtype"]]).filter_map(Value::given)
    {
        match value {
            Value::Bool(flag) => flags.push(*flag),
            _ if matches!(value, Value::Class(_)) || value.payload::<Element>().is_some() => {
                dtype = Some(value.dtype_or(DType::F32)?)
            }
            own if let Ok(other) = own.tensor() => {
                (on_device, dtype) = (Some(other.is_cuda()), Some(other.view.dtype))
            }
            _ => on_device = Some(value.device()? != Device::Cpu),
        }
    }
    let flag = |index: usize, name: &str| flags.get(index).copied().unwrap_or(a[name].flag());
    convert(vm, &a[0], on_device, dtype, flag(0, "non_blocking"), flag(1, "copy"))
}

fn convert(
    vm: &Vm,
    value: &Value,
    on_device: Option<bool>,
    dtype: Option<DType>,
    non_blocking: bool,
    always_copy: bool,
) -> Outcome {
    let source = value.tensor()?;
    let (on_device, dtype) =
        (on_device.unwrap_or(source.is_cuda()), dtype.unwrap_or(source.view.dtype));
    if (on_device, dtype) == (source.is_cuda(), source.view.dtype) && !always_copy {
        return Ok(value.clone());
    }
    let place = match on_device {
        true => Place::Device,
        false if non_blocking && source.is_cuda() => Place::Pinned,
        false => Place::Pageable,
    };
    let target = vm.new_tensor(&source.view.shape, dtype, place, "to")?.laid_out_like(&source.view);
    copy_into(vm, &target, source, non_blocking).map(|()| target.into())
}

/// Brings a tensor's elements to the host as a program would, waiting for the current stream if it must.
pub(super) async fn read_numbers(vm: &Vm, tensor: &Tensor) -> Outcome<Option<Vec<Number>>> {
    vm.simulation().read(&tensor.view).await.or_raise()
}

async fn read_values(vm: &Vm, tensor: &Tensor) -> Outcome<Vec<Value>> {
    use millpond_gpu_sim::Category;
    use millpond_python::Unknown;
    let unknown = Value::Unknown(match tensor.view.dtype.category() {
        Category::Bool => Unknown::Bool,
        Category::Integer => Unknown::Int,
        _ => Unknown::Float,
    });
    Ok(match read_numbers(vm, tensor).await? {
        Some(numbers) => numbers.into_iter().map(number_value).collect(),
        None => vec![unknown; tensor.view.numel() as usize],
    })
}

pub(super) async fn item(vm: &Vm, tensor: &Tensor) -> Outcome {
    match tensor.view.numel() {
        1 => Ok(read_values(vm, tensor).await?.remove(0)),
        count => {
            raise!(RuntimeError, "a Tensor with {count} elements cannot be converted to Scalar")
        }
    }
}

pub(super) async fn truth(vm: &Vm, tensor: &Tensor) -> Outcome<bool> {
    match tensor.view.numel() {
        0 => raise!(RuntimeError, "Boolean value of Tensor with no values is ambiguous"),
        1 => ops::truth(vm, &item(vm, tensor).await?).await,
        _ => raise!(RuntimeError, "Boolean value of Tensor with more than one value is ambiguous"),
    }
}

fn nest(vm: &Vm, shape: &[u64], numbers: &[Value]) -> Outcome {
    let Some((&rows, inner)) = shape.split_first() else { return Ok(numbers[0].clone()) };
    vm.charge(cost::OBJECT + if inner.is_empty() { 0 } else { rows.min(1 << 40) })?;
    let width = numbers.len().checked_div(rows as usize).unwrap_or(0);
    Ok(Value::list(
        (0..rows as usize)
            .map(|row| nest(vm, inner, &numbers[row * width..][..width]))
            .collect::<Outcome<_>>()?,
    ))
}
