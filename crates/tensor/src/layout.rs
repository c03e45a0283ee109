//! Shapes and strides.

use crate::Result;
use crate::error::fail;
use millpond_gpu_sim::{DType, Dims};
use smallvec::SmallVec;

/// As in PyTorch's kernels.
pub const MAX_RANK: usize = 25;

/// Sizes or dimensions as a caller gives them, which may be negative.
pub type Ints = SmallVec<[i64; 4]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemoryFormat {
    Contiguous,
    /// Like the input, as far as that can be without gaps.
    Preserve,
    ChannelsLast,
    /// The same for volumes.
    ChannelsLast3d,
}

impl MemoryFormat {
    pub fn channels_last_for(rank: usize) -> Option<Self> {
        match rank {
            4 => Some(Self::ChannelsLast),
            5 => Some(Self::ChannelsLast3d),
            _ => None,
        }
    }

    /// Channels last if any of these suggests so, and otherwise row-major.
    pub fn suggested_by(layouts: &[Layout]) -> Self {
        let mut formats = layouts.iter().map(Layout::suggested_format);
        formats.find(|&format| format != Self::Contiguous).unwrap_or(Self::Contiguous)
    }
}

/// Where a tensor's elements lie in its storage. All figures count elements.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub offset: u64,
    pub shape: Dims,
    pub strides: Dims,
}

impl Layout {
    pub fn row_major(shape: &[u64]) -> Self {
        Self::in_order(shape, (0..shape.len()).rev())
    }

    /// With no gaps, given the dimensions from the innermost outwards.
    pub fn in_order(shape: &[u64], order: impl IntoIterator<Item = usize>) -> Self {
        let mut strides = Dims::from_elem(1, shape.len());
        let mut stride = 1u64;
        for dim in order {
            strides[dim] = stride;
            stride = stride.saturating_mul(shape[dim].max(1));
        }
        Self { offset: 0, shape: shape.into(), strides }
    }

    pub fn channels_last(shape: &[u64]) -> Result<Self> {
        if shape.len() != 4 {
            fail!(Runtime, "required rank 4 tensor to use channels_last format");
        }
        let row = shape[1].saturating_mul(shape[3]);
        let strides = [row.saturating_mul(shape[2]), 1, row, shape[1]];
        Ok(Self { offset: 0, shape: shape.into(), strides: strides[..].into() })
    }

    /// That of a new tensor of the same shape.
    pub fn like(&self, format: MemoryFormat) -> Result<Self> {
        match format {
            MemoryFormat::Contiguous => Ok(Self::row_major(&self.shape)),
            MemoryFormat::ChannelsLast => Self::channels_last(&self.shape),
            MemoryFormat::ChannelsLast3d if self.shape.len() == 5 => {
                Ok(Self::in_order(&self.shape, channels_last_order(5)))
            }
            MemoryFormat::ChannelsLast3d => {
                fail!(Runtime, "required rank 5 tensor to use channels_last_3d format")
            }
            MemoryFormat::Preserve if self.is_dense() => Ok(Self { offset: 0, ..self.clone() }),
            MemoryFormat::Preserve => {
                Ok(Self::in_order(&self.shape, stride_order(&self.shape, &[&self.strides])))
            }
        }
    }

    pub fn numel(&self) -> u64 {
        numel(&self.shape)
    }

    /// The size and stride of each dimension.
    pub fn dims(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The elements that its storage must hold.
    pub fn extent(&self) -> u64 {
        if self.numel() == 0 {
            return 0;
        }
        let reaches = self.dims().map(|(size, stride)| (size - 1).saturating_mul(stride));
        reaches.fold(self.offset.saturating_add(1), u64::saturating_add)
    }

    pub fn is_contiguous(&self) -> bool {
        self.numel() == 0 || is_packed(self.dims().rev())
    }

    pub fn is_channels_last(&self) -> bool {
        let dim = |dim: usize| (self.shape[dim], self.strides[dim]);
        self.shape.len() == 4 && is_packed([1, 3, 2, 0].map(dim))
    }

    pub fn is_channels_last_3d(&self) -> bool {
        let dim = |dim: usize| (self.shape[dim], self.strides[dim]);
        self.shape.len() == 5 && is_packed(channels_last_order(5).map(dim))
    }

    pub fn suggested_format(&self) -> MemoryFormat {
        let format = MemoryFormat::channels_last_for(self.shape.len());
        format.filter(|_| self.suggests_channels_last()).unwrap_or(MemoryFormat::Contiguous)
    }

    /// Whether its strides are in the order of images or volumes with channels last, gaps or not.
    pub fn suggests_channels_last(&self) -> bool {
        if !(4..=5).contains(&self.shape.len()) || self.strides[1] == 0 || self.numel() == 0 {
            return false;
        }
        let step = |least: u64, dim: usize| {
            // A batch of single numbers could be either, and counts as row-major.
            let is_ambiguous = dim == 0 && least == self.strides[1];
            let stride = self.strides[dim];
            (stride >= least && !is_ambiguous).then(|| stride.saturating_mul(self.shape[dim]))
        };
        channels_last_order(self.shape.len()).try_fold(0, step).is_some()
    }

    /// That of a new tensor of its rank: with channels last if it suggests so, or else row-major.
    pub fn suggested_for(&self, shape: &[u64]) -> Self {
        match self.suggests_channels_last() {
            true => Self::in_order(shape, channels_last_order(shape.len())),
            false => Self::row_major(shape),
        }
    }

    /// Whether it covers its span exactly once, in whatever order.
    pub fn is_dense(&self) -> bool {
        let mut dims: SmallVec<[(u64, u64); 4]> = self.dims().collect();
        dims.sort_unstable_by_key(|&(_, stride)| stride);
        self.numel() == 0 || is_packed(dims)
    }

    /// Whether a stride of 0 makes several elements one.
    pub fn repeats_elements(&self) -> bool {
        self.numel() > 0 && self.dims().any(|(size, stride)| size > 1 && stride == 0)
    }
}

fn channels_last_order(rank: usize) -> impl Iterator<Item = usize> {
    [1].into_iter().chain((2..rank).rev()).chain([0])
}

/// Whether each dimension, innermost first, steps over exactly those before it.
fn is_packed(dims: impl IntoIterator<Item = (u64, u64)>) -> bool {
    let mut real = dims.into_iter().filter(|&(size, _)| size != 1);
    real.try_fold(1, |next, (size, stride)| (stride == next).then(|| next * size)).is_some()
}

/// The dimensions from the innermost outwards, as PyTorch orders them for several operands: the
/// first operand that has an opinion decides, and a stride of 0 has none.
pub fn stride_order(shape: &[u64], operands: &[&[u64]]) -> SmallVec<[usize; 4]> {
    let is_outside = |first: usize, second: usize| {
        operands.iter().find_map(|strides| match (strides[first], strides[second]) {
            (0, _) | (_, 0) => None,
            (a, b) if a == b => (shape[first] > shape[second]).then_some(true),
            (a, b) => Some(a > b),
        })
    };
    let mut order: SmallVec<[usize; 4]> = (0..shape.len()).rev().collect();
    sort_by_insertion(&mut order, is_outside);
    order
}

/// Sorts dimensions from the innermost outwards. A comparison that may have no opinion is no total
/// order, so the sort must be the one that PyTorch uses.
pub(crate) fn sort_by_insertion<T: Copy>(
    dims: &mut [T],
    is_outside: impl Fn(T, T) -> Option<bool>,
) {
    for start in 1..dims.len() {
        let mut moving = start;
        for other in (0..start).rev() {
            match is_outside(dims[other], dims[moving]) {
                Some(true) => dims.swap(other, std::mem::replace(&mut moving, other)),
                Some(false) => break,
                None => {}
            }
        }
    }
}

pub fn numel(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |product, &size| product.saturating_mul(size))
}

pub fn signed(shape: &[u64]) -> Ints {
    shape.iter().map(|&size| size as i64).collect()
}

/// The sizes of a new tensor.
pub fn shape_of(sizes: &[i64]) -> Result<Dims> {
    if let Some(size) = sizes.iter().find(|&&size| size < 0) {
        fail!(Runtime, "Trying to create tensor with negative dimension {size}: {sizes:?}");
    }
    Ok(sizes.iter().map(|&size| size as u64).collect())
}

/// Keeps every later product of sizes and strides within 63 bits.
pub fn check_size(shape: &[u64], dtype: DType) -> Result<()> {
    if shape.len() > MAX_RANK {
        fail!(Limit, "this tensor passes the limit of {MAX_RANK} dimensions");
    }
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size.max(1)));
    if bytes.is_none_or(|bytes| bytes >= 1 << 63) {
        fail!(Runtime, "Storage size calculation overflowed with sizes={shape:?}");
    }
    Ok(())
}

/// A dimension, counted from the end if negative. A 0-d tensor answers to 0 and -1.
pub fn dimension(dim: i64, rank: usize) -> Result<usize> {
    let count = rank.max(1) as i64;
    if !(-count..count).contains(&dim) {
        let first = -count;
        let last = count - 1;
        fail!(
            Index,
            "Dimension out of range (expected to be in range of [{first}, {last}], but got {dim})"
        );
    }
    Ok(dim.rem_euclid(count) as usize)
}

/// Several different dimensions.
pub fn dimensions(dims: &[i64], rank: usize) -> Result<SmallVec<[usize; 4]>> {
    let mut found = SmallVec::new();
    for &dim in dims {
        let dim = dimension(dim, rank)?;
        if found.contains(&dim) {
            fail!(Runtime, "dim {dim} appears multiple times in the list of dims");
        }
        found.push(dim);
    }
    Ok(found)
}

pub fn broadcast(a: &[u64], b: &[u64]) -> Result<Dims> {
    let rank = a.len().max(b.len());
    let size = |shape: &[u64], dim: usize| {
        (dim + shape.len()).checked_sub(rank).map_or(1, |own| shape[own])
    };
    let mut shape = Dims::from_elem(1, rank);
    for dim in (0..rank).rev() {
        shape[dim] = match (size(a, dim), size(b, dim)) {
            (1, size) | (size, 1) => size,
            (a, b) if a == b => a,
            (a, b) => fail!(
                Runtime,
                "The size of tensor a ({a}) must match the size of tensor b ({b}) at \
                 non-singleton dimension {dim}"
            ),
        };
    }
    Ok(shape)
}

pub fn can_expand(shape: &[u64], target: &[u64]) -> bool {
    let mut pairs = shape.iter().rev().zip(target.iter().rev());
    shape.len() <= target.len() && pairs.all(|(&own, &wanted)| own == wanted || own == 1)
}
