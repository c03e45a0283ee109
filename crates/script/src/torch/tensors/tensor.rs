//! Tensors, their storage, and what can be asked of one without touching its values.

use super::classes::{SIZE, TENSOR};
use super::prelude::*;
use millpond_gpu_sim::{Block, Category, DType, Dims, OwnedView, Place, View};
use millpond_python::{Class, Object};
use std::rc::Rc;

/// As in PyTorch's kernels.
const MAX_RANK: usize = 25;
pub(super) const DTYPES: [DType; 12] = {
    use DType::*;
    [Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64, C64, C128]
};

#[derive(Clone)]
pub(crate) struct Tensor {
    pub view: View,
    pub storage: Rc<Block>,
    class: Rc<Class>,
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Object::with_payload(tensor.class.clone(), tensor).into()
    }
}

impl Tensor {
    pub fn new(vm: &Vm, OwnedView { block, view }: OwnedView) -> Self {
        Self { view, storage: block, class: vm.class(&TENSOR) }
    }

    pub(super) fn viewed(&self, view: View) -> Self {
        Self { view, storage: self.storage.clone(), class: self.class.clone() }
    }

    pub(super) fn is_cuda(&self) -> bool {
        self.view.buffer.place == Place::Device
    }

    /// Where results computed from it go. Pinning is not inherited.
    pub(super) fn home(&self) -> Place {
        if self.is_cuda() { Place::Device } else { Place::Pageable }
    }

    pub fn is_index(&self) -> bool {
        self.rank() == 0 && self.view.dtype.category() == Category::Integer
    }

    pub(super) fn rank(&self) -> usize {
        self.view.shape.len()
    }

    /// Gives a new tensor the element order of `model`, as PyTorch does for a dense one.
    pub(super) fn laid_out_like(mut self, model: &View) -> Self {
        if model.shape == self.view.shape && model.is_dense() {
            self.view.strides.clone_from(&model.strides);
        }
        self
    }
}

pub(super) fn check_rank(rank: usize) -> Outcome<()> {
    if rank > MAX_RANK {
        Err(Fault::limit(format!("this tensor passes the limit of {MAX_RANK} dimensions")))
    } else {
        Ok(())
    }
}

pub(super) fn checked_bytes(shape: &[u64], dtype: DType) -> Outcome<u64> {
    check_rank(shape.len())?;
    let bytes = shape
        .iter()
        .try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size.max(1)))
        .filter(|&bytes| bytes < 1 << 63);
    let Some(bytes) = bytes else {
        return raise!(RuntimeError, "Storage size calculation overflowed with sizes={shape:?}");
    };
    Ok(if shape.contains(&0) { 0 } else { bytes })
}

/// A dimension, counted from the end if negative. A 0-d tensor answers to 0 and -1.
pub(super) fn dimension(value: i64, rank: usize) -> Outcome<usize> {
    let count = rank.max(1) as i64;
    if !(-count..count).contains(&value) {
        return raise!(
            IndexError,
            "Dimension out of range (expected to be in range of [{}, {}], but got {value})",
            -count,
            count - 1
        );
    }
    Ok(value.rem_euclid(count) as usize)
}

/// Integers given one by one, or as one list or tuple.
pub(super) fn integers(values: &[Value]) -> Outcome<Vec<i64>> {
    let listed = if let [only] = values { only.sequence() } else { None };
    let values = listed.as_deref().unwrap_or(values);
    check_rank(values.len())?;
    let integer = |value: &Value| match value {
        Value::Int(_) | Value::BigInt(_) => value.int(),
        _ => raise!(TypeError, "a size or a dimension must be an int, not {}", value.type_name()),
    };
    values.iter().map(integer).collect()
}

pub(super) fn sizes(values: &[Value]) -> Outcome<Dims> {
    let sizes = integers(values)?;
    let size = |&size: &i64| {
        u64::try_from(size).map_err(|_| {
            exception!(
                RuntimeError,
                "Trying to create tensor with negative dimension {size}: {sizes:?}"
            )
        })
    };
    sizes.iter().map(size).collect()
}

pub(super) fn size_value(vm: &Vm, shape: &[u64]) -> Value {
    vm.named_tuple(&SIZE, shape.iter().map(|&size| size.into()).collect())
}

/// The names that PyTorch's messages use.
pub(super) fn scalar_type(dtype: DType) -> &'static str {
    const NAMES: [&str; 12] = [
        "Bool",
        "Byte",
        "Char",
        "Short",
        "Int",
        "Long",
        "Half",
        "BFloat16",
        "Float",
        "Double",
        "ComplexFloat",
        "ComplexDouble",
    ];
    NAMES[dtype as usize]
}

pub(super) fn default_dtype(category: Category) -> DType {
    [DType::Bool, DType::I64, DType::F32, DType::C64][category as usize]
}

pub(super) fn dtype_named(name: &str) -> Option<DType> {
    use DType::*;
    let aliases = [
        ("byte", U8),
        ("char", I8),
        ("short", I16),
        ("int", I32),
        ("long", I64),
        ("half", F16),
        ("float", F32),
        ("double", F64),
        ("cfloat", C64),
        ("cdouble", C128),
    ];
    let named = DTYPES.map(|dtype| (dtype.name(), dtype));
    named.into_iter().chain(aliases).find(|&(other, _)| other == name).map(|(_, dtype)| dtype)
}

fn view(a: &Args) -> Outcome<&View> {
    a[0].tensor().map(|tensor| &tensor.view)
}

fn dtype_of(value: &Value) -> Outcome<DType> {
    if let Some(Element(dtype)) = value.payload() {
        Ok(*dtype)
    } else {
        value.tensor().map(|tensor| tensor.view.dtype)
    }
}

/// All of a shape or of the strides, or one of them.
fn measure(vm: &Vm, a: &Args) -> Outcome {
    let dims = if a.name() == "stride" { &view(a)?.strides } else { &view(a)?.shape };
    match a["dim"].given() {
        Some(_) if dims.is_empty() => {
            raise!(
                IndexError,
                "Dimension specified as {} but tensor has no dimensions",
                a["dim"].int()?
            )
        }
        Some(dim) => Ok(dims[dimension(dim.int()?, dims.len())?].into()),
        None if a.name() == "stride" => {
            Ok(Value::tuple(dims.iter().map(|&stride| stride.into()).collect()))
        }
        None => Ok(size_value(vm, dims)),
    }
}

pub(super) const ENTRIES: &[Entry] = &[
    property("device: type", "`'cpu'` or `'cuda'`.", |_, a| {
        Ok(if a[0].device()? == Device::Cpu { "cpu" } else { "cuda" }.into())
    }),
    property("device: index", "0 or `None`.", |_, a| {
        Ok(if a[0].device()? == (Device::Cuda { has_index: true }) {
            Value::Int(0)
        } else {
            Value::None
        })
    }),
    function("torch: is_tensor", "obj", "Whether it is a tensor.", |_, a| {
        Ok(a[0].tensor().is_ok().into())
    }),
    property("Tensor: shape", "The sizes.", measure),
    function(
        "Tensor: size stride",
        "self, dim=None",
        "The sizes or the strides, or one of them.",
        measure,
    ),
    property("Tensor: ndim", "The number of dimensions.", |_, a| Ok(view(a)?.shape.len().into())),
    function("Tensor: dim", "self", "The number of dimensions.", |_, a| {
        Ok(view(a)?.shape.len().into())
    }),
    function(
        "torch Tensor: numel; Tensor: nelement",
        "input",
        "The number of elements.",
        |_, a| Ok(view(a)?.numel().into()),
    ),
    function("Tensor: element_size", "self", "The bytes in one element.", |_, a| {
        Ok(dtype_of(&a[0])?.size().into())
    }),
    property("Tensor dtype: itemsize", "The bytes in one element.", |_, a| {
        Ok(dtype_of(&a[0])?.size().into())
    }),
    property("Tensor: nbytes", "The bytes in all elements.", |_, a| Ok(view(a)?.bytes().into())),
    property("Tensor: dtype", "The element type.", |vm, a| Ok(vm.dtype(dtype_of(&a[0])?))),
    property("Tensor: device", "Where it lives.", |vm, a| {
        Ok(vm.object(if a[0].tensor()?.is_cuda() {
            Device::Cuda { has_index: true }
        } else {
            Device::Cpu
        }))
    }),
    property("Tensor: is_cuda is_cpu", "Whether it lives there.", |_, a| {
        Ok((a[0].tensor()?.is_cuda() == (a.name() == "is_cuda")).into())
    }),
    property("Tensor: requires_grad", "Always `False`: there is no autograd.", |_, _| {
        Ok(false.into())
    }),
    function("Tensor: is_pinned", "self", "Whether it is in page-locked host memory.", |_, a| {
        Ok((view(a)?.buffer.place == Place::Pinned).into())
    }),
    function(
        "Tensor: is_contiguous",
        "self",
        "Whether its elements lie in row-major order with no gaps.",
        |_, a| Ok(view(a)?.is_contiguous().into()),
    ),
    function(
        "Tensor: is_floating_point",
        "self",
        "Whether its elements are real floats.",
        |_, a| Ok((dtype_of(&a[0])?.category() == Category::Float).into()),
    ),
    function(
        "Tensor: storage_offset",
        "self",
        "The elements before its first, in its storage.",
        |_, a| Ok(view(a)?.offset.into()),
    ),
    function(
        "Tensor: data_ptr",
        "self",
        "The address of its first element, as the allocator gave it.",
        |_, a| Ok(if view(a)?.numel() == 0 { 0 } else { view(a)?.address() }.into()),
    ),
];
