//! Views that pick, reorder or repeat elements. They take no memory, but their derivatives may.

use crate::layout::Layout;
use crate::prelude::*;

pub(super) const OPERATORS: &[Operator] = &[
    operator!("detach", BOTH, "A view of all of it, which autograd does not follow.",
        (input: Tensor) => Ok(input.detach())),
    operator!("T", PROPERTY, "A view with the dimensions reversed.",
        (input: Tensor) => input.permute(&(0..input.rank() as i64).rev().collect::<Ints>())),
    operator!("mT", PROPERTY, "A view with the last two dimensions exchanged.",
        (input: Tensor) => input.matrix_transpose()),
    operator!("t", BOTH, "A view of a matrix, transposed.", (input: Tensor) => input.t()),
    operator!("transpose" | "swapaxes" | "swapdims", BOTH, "A view with two dimensions exchanged.",
        (input: Tensor, dim0: i64, dim1: i64) => input.transpose(dim0, dim1)),
    operator!("permute", BOTH, "A view with the dimensions reordered.",
        (input: Tensor, dims: Ints) => input.permute(&dims)),
    operator!("unsqueeze", BOTH, "A view with a dimension of size 1 added.",
        (input: Tensor, dim: i64) => input.unsqueeze(dim)),
    operator!("squeeze", BOTH, "A view without dimensions of size 1: all, or those named.",
        (input: Tensor, dim: Option<Ints> = None) => input.squeeze_dims(dim.as_deref())),
    operator!("expand", METHOD, "A view that repeats dimensions of size 1.",
        (input: Tensor, size: Ints) => input.expand(&size)),
    operator!("broadcast_to", BOTH, "As `expand`.",
        (input: Tensor, size: Ints) => input.expand(&size)),
    operator!("expand_as", METHOD, "As `expand`, to another tensor's shape.",
        (input: Tensor, other: Tensor) => input.expand(&other.sizes())),
    operator!("select", BOTH, "A view of one entry of one dimension.",
        (input: Tensor, dim: i64, index: i64) => input.select(dim, index)),
    operator!("narrow", BOTH, "A view of part of one dimension.",
        (input: Tensor, dim: i64, start: i64, length: i64) => input.narrow(dim, start, length)),
    operator!("as_strided", BOTH, "A view of its storage with any strides.",
    (input: Tensor, size: Ints, stride: Ints, storage_offset: Option<i64> = None) => {
        let offset = storage_offset.unwrap_or(input.layout().offset as i64);
        input.as_strided(Layout::given(&size, &stride, offset)?)
    }),
];

impl Layout {
    /// One that a program spells out.
    pub(crate) fn given(sizes: &[i64], strides: &[i64], offset: i64) -> Result<Self> {
        if sizes.len() != strides.len() {
            fail!(Runtime, "mismatch in length of strides and shape");
        }
        if offset < 0 || strides.iter().any(|&stride| stride < 0) {
            fail!(
                Runtime,
                "Negative strides and offsets are not supported, got strides: {strides:?}"
            );
        }
        let strides = layout::shape_of(strides)?;
        Ok(Self { offset: offset as u64, shape: layout::shape_of(sizes)?, strides })
    }

    pub(crate) fn narrowed(mut self, dim: usize, start: u64, length: u64) -> Self {
        self.offset += start * self.strides[dim];
        self.shape[dim] = length;
        self
    }

    pub(crate) fn selected(mut self, dim: usize, index: u64) -> Self {
        self.offset += index * self.strides.remove(dim);
        self.shape.remove(dim);
        self
    }

    fn permuted(&self, order: &[usize]) -> Self {
        let pick = |dims: &Dims| order.iter().map(|&dim| dims[dim]).collect();
        Self { offset: self.offset, shape: pick(&self.shape), strides: pick(&self.strides) }
    }
}

impl Tensor {
    /// A view with this layout. `derivative` is given the view's gradient.
    pub(crate) fn viewed(
        &self,
        node: &'static str,
        layout: Layout,
        derivative: impl Fn(&Tensor) -> Result + 'static,
    ) -> Result {
        layout::check_size(&layout.shape, self.dtype())?;
        let op = Op::new(node, &[self])?.viewing(self);
        op.finish(|| Ok(self.alias(self.dtype(), layout)), move |back| derivative(back.grad()))
    }

    /// Zeros of this shape, but for the part that a view picks. It is the derivative of that view.
    pub(crate) fn among_zeros(
        &self,
        node: &'static str,
        shape: &[u64],
        part: impl Fn(&Tensor) -> Result + Copy + 'static,
    ) -> Result {
        let forward = || {
            let whole = self.options().zeros(shape)?;
            part(&whole)?.copy_(self)?;
            Ok(whole)
        };
        Op::new(node, &[self])?.finish(forward, move |back| part(back.grad()))
    }

    /// A view of all of it, which autograd follows.
    pub fn whole(&self) -> Result {
        self.viewed("AliasBackward0", self.layout(), |grad| Ok(grad.clone()))
    }

    fn exchanged(&self, dims: [usize; 2]) -> Layout {
        let mut layout = self.layout();
        if self.rank() > 0 {
            layout.shape.swap(dims[0], dims[1]);
            layout.strides.swap(dims[0], dims[1]);
        }
        layout
    }

    pub fn transpose(&self, first: i64, second: i64) -> Result {
        let layout = self.exchanged([self.dimension(first)?, self.dimension(second)?]);
        self.viewed("TransposeBackward0", layout, move |grad| grad.transpose(first, second))
    }

    pub fn t(&self) -> Result {
        match self.rank() {
            rank @ 3.. => {
                fail!(Runtime, "t() expects a tensor with <= 2 dimensions, but self is {rank}D")
            }
            rank => self.viewed("TBackward0", self.exchanged([0, rank / 2]), Self::t),
        }
    }

    /// PyTorch's `mT`.
    pub fn matrix_transpose(&self) -> Result {
        match self.rank() {
            0 => Ok(self.clone()),
            1 => fail!(
                Runtime,
                "tensor.mT is only supported on matrices or batches of matrices. Got 1-D tensor."
            ),
            _ => self.transpose(-2, -1),
        }
    }

    pub fn permute(&self, dims: &[i64]) -> Result {
        if dims.len() != self.rank() {
            fail!(
                Runtime,
                "permute(sparse_coo): number of dimensions in the tensor input does not match the \
                 length of the desired ordering of dimensions i.e. input.dim() = {} is not equal \
                 to len(dims) = {}",
                self.rank(),
                dims.len()
            );
        }
        let order: Vec<usize> =
            dims.iter().map(|&dim| self.dimension(dim)).collect::<Result<_>>()?;
        let place_of = |dim| order.iter().position(|&other| other == dim).map(|place| place as i64);
        let Some(inverse) = (0..order.len()).map(place_of).collect::<Option<Ints>>() else {
            fail!(Runtime, "permute(): duplicate dims are not allowed.");
        };
        let layout = self.layout().permuted(&order);
        self.viewed("PermuteBackward0", layout, move |grad| grad.permute(&inverse))
    }

    pub fn unsqueeze(&self, dim: i64) -> Result {
        let dim = layout::dimension(dim, self.rank() + 1)?;
        let mut layout = self.layout();
        let stride = layout.dims().nth(dim).map_or(1, |(size, stride)| size.saturating_mul(stride));
        layout.strides.insert(dim, stride);
        layout.shape.insert(dim, 1);
        self.viewed("UnsqueezeBackward0", layout, move |grad| grad.squeeze(dim as i64))
    }

    pub fn squeeze(&self, dim: i64) -> Result {
        self.squeeze_dims(Some(&[dim]))
    }

    /// `None` stands for every dimension.
    pub fn squeeze_dims(&self, dims: Option<&[i64]>) -> Result {
        let node = match dims {
            None => "SqueezeBackward0",
            Some([_]) => "SqueezeBackward1",
            Some(_) => "SqueezeBackward2",
        };
        let named = dims.map(|dims| layout::dimensions(dims, self.rank())).transpose()?;
        let shape = self.shape();
        let is_dropped = |dim: &usize| {
            shape[*dim] == 1 && named.as_ref().is_none_or(|named| named.contains(dim))
        };
        let dropped: Vec<usize> = (0..self.rank()).filter(is_dropped).collect();
        let layout =
            dropped.iter().rev().fold(self.layout(), |layout, &dim| layout.selected(dim, 0));
        self.viewed(node, layout, move |grad| {
            dropped.iter().try_fold(grad.clone(), |grad, &dim| grad.unsqueeze(dim as i64))
        })
    }

    pub fn expand(&self, sizes: &[i64]) -> Result {
        let own = self.layout();
        let Some(added) = sizes.len().checked_sub(self.rank()) else {
            fail!(
                Runtime,
                "expand({}Tensor{{{:?}}}, size={sizes:?}): the number of sizes provided ({}) must \
                 be greater or equal to the number of dimensions in the tensor ({})",
                format!("torch.{}", types::scalar_name(self.dtype())),
                own.shape,
                sizes.len(),
                self.rank()
            );
        };
        let mut layout = Layout { offset: own.offset, ..Layout::row_major(&vec![1; sizes.len()]) };
        let mut outer_stride = u64::from(self.rank() > 0);
        for (dim, &wanted) in sizes.iter().enumerate().rev() {
            let existing = dim.checked_sub(added).map(|dim| (own.shape[dim], own.strides[dim]));
            let (size, stride) = existing.unwrap_or((1, outer_stride));
            (layout.shape[dim], layout.strides[dim]) = match wanted {
                ..0 if existing.is_none() => fail!(
                    Runtime,
                    "The expanded size of the tensor ({wanted}) isn't allowed in a leading, \
                     non-existing dimension {dim}"
                ),
                _ if wanted == -1 || wanted == size as i64 => (size, stride),
                0.. if size == 1 => (wanted as u64, 0),
                _ => fail!(
                    Runtime,
                    "The expanded size of the tensor ({wanted}) must match the existing size \
                     ({size}) at non-singleton dimension {dim}.  Target sizes: {sizes:?}.  Tensor \
                     sizes: {:?}",
                    own.shape
                ),
            };
            outer_stride = layout.shape[dim].saturating_mul(layout.strides[dim]);
        }
        self.viewed("ExpandBackward0", layout, move |grad| grad.sum_to_size(&own.shape))
    }

    pub fn select(&self, dim: i64, index: i64) -> Result {
        if self.rank() == 0 {
            fail!(Index, "select() cannot be applied to a 0-dim tensor.");
        }
        let shape = self.shape();
        let own_dim = self.dimension(dim)?;
        let size = shape[own_dim] as i64;
        if !(-size..size).contains(&index) {
            fail!(
                Index,
                "select(): index {index} out of range for tensor of size {shape:?} at dimension \
                 {own_dim}"
            );
        }
        let layout = self.layout().selected(own_dim, index.rem_euclid(size) as u64);
        self.viewed("SelectBackward0", layout, move |grad| {
            grad.among_zeros("SelectBackwardBackward0", &shape, move |whole| {
                whole.select(dim, index)
            })
        })
    }

    /// The bounds are taken as Python takes those of a slice.
    pub fn slice(&self, dim: i64, start: i64, end: i64, step: i64) -> Result {
        if self.rank() == 0 {
            fail!(Index, "slice() cannot be applied to a 0-dim tensor.");
        }
        if step <= 0 {
            fail!(Runtime, "slice step must be positive");
        }
        let shape = self.shape();
        let own_dim = self.dimension(dim)?;
        let size = shape[own_dim] as i64;
        let clamped =
            |bound: i64| (if bound < 0 { bound + size } else { bound }).clamp(0, size) as u64;
        let length = clamped(end).saturating_sub(clamped(start)).div_ceil(step as u64);
        let mut layout = self.layout().narrowed(own_dim, clamped(start), length);
        layout.strides[own_dim] = layout.strides[own_dim].saturating_mul(step as u64).min(1 << 56);
        self.viewed("SliceBackward0", layout, move |grad| {
            let part = move |whole: &Self| whole.slice(dim, start, end, step);
            grad.among_zeros("SliceBackwardBackward0", &shape, part)
        })
    }

    pub fn narrow(&self, dim: i64, start: i64, length: i64) -> Result {
        if self.rank() == 0 {
            fail!(Runtime, "narrow() cannot be applied to a 0-dim tensor.");
        }
        if length < 0 {
            fail!(Runtime, "narrow(): length must be non-negative.");
        }
        let size = self.size(dim)? as i64;
        if !(-size..=size).contains(&start) {
            fail!(
                Index,
                "start out of range (expected to be in range of [{}, {size}], but got {start})",
                -size
            );
        }
        let start = if start < 0 { start + size } else { start };
        if length > size - start {
            fail!(Runtime, "start ({start}) + length ({length}) exceeds dimension size ({size}).");
        }
        self.slice(dim, start, start + length, 1)
    }

    pub fn as_strided(&self, layout: Layout) -> Result {
        let needed = layout.extent().saturating_mul(self.dtype().size());
        if needed > self.storage().bytes() {
            fail!(
                Runtime,
                "setStorage: sizes {:?}, strides {:?}, storage offset {}, and itemsize {} \
                 requiring a storage size of {needed} are out of bounds for storage of size {}",
                layout.shape,
                layout.strides,
                layout.offset,
                self.dtype().size(),
                self.storage().bytes()
            );
        }
        let own = self.layout();
        self.viewed("AsStridedBackward0", layout.clone(), move |grad| {
            grad.as_strided_backward(&own, &layout)
        })
    }

    /// Takes this gradient of a window to that of another window on the same storage.
    pub(crate) fn as_strided_backward(&self, base: &Layout, view: &Layout) -> Result {
        if view.numel() == 0 {
            return self.options().zeros(&base.shape);
        }
        let mut view = view.clone();
        let mut grad = self.clone();
        for dim in (0..view.shape.len()).rev() {
            if view.strides[dim] == 0 && view.shape[dim] > 1 {
                view.shape[dim] = 1;
                grad = grad.sum_to_size(&view.shape)?;
            }
        }
        let first = base.offset.min(view.offset);
        let [base, view] =
            [base, &view].map(|layout| Layout { offset: layout.offset - first, ..layout.clone() });
        let storage = self.options().zeros(&[base.extent().max(view.extent())])?;
        let has_overlap = may_overlap(&base) || may_overlap(&view);
        let listed = if has_overlap { storage.numel() } else { 0 };
        let places = self.options().of(DType::I64).arange(listed)?;
        let places_in = |layout: &Layout| places.as_strided(layout.clone())?.reshape(&[-1]);
        if may_overlap(&view) {
            let terms = grad.reshape(&[-1])?;
            storage.index_add_(0, &places_in(&view)?, &terms)?;
        } else {
            storage.as_strided(view)?.copy_(&grad)?;
        }
        // Elements of the base that are one in memory share that one's gradient.
        if may_overlap(&base) {
            let counts = storage.zeros_like()?;
            let own = places_in(&base)?;
            counts.index_add_(0, &own, &self.options().ones(&[1])?.expand(&own.sizes())?)?;
            storage.div_(&counts)?;
        }
        storage.as_strided(base)
    }
}

fn may_overlap(layout: &Layout) -> bool {
    let mut dims: Vec<(u64, u64)> = layout.dims().filter(|&(size, _)| size > 1).collect();
    dims.sort_unstable_by_key(|&(_, stride)| stride);
    let step = |reach: u64, (size, stride): (u64, u64)| {
        (stride > reach).then(|| reach + stride * (size - 1))
    };
    dims.into_iter().try_fold(0, step).is_none()
}
