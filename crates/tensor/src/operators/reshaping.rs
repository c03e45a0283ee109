//! The same elements in the same order, in another shape or type.

use crate::layout::Layout;
use crate::prelude::*;

pub(super) const OPERATORS: &[Operator] = &[
    operator!("view", METHOD, "The same elements in another shape.",
        (input: Tensor, size: Ints) => input.view(&size)),
    operator!("view", METHOD, "The same bytes as another type.",
        (input: Tensor, dtype: DType) => input.reinterpret(dtype)),
    operator!("reshape", BOTH, "As `view`, but it copies if no view can do it.",
        (input: Tensor, shape: Ints) => input.reshape(&shape)),
    operator!("view_as", METHOD, "As `view`, in another tensor's shape.",
        (input: Tensor, other: Tensor) => input.view(&other.sizes())),
    operator!("reshape_as", METHOD, "As `reshape`, in another tensor's shape.",
        (input: Tensor, other: Tensor) => input.reshape(&other.sizes())),
    operator!("flatten", BOTH, "Joins neighbouring dimensions.",
        (input: Tensor, start_dim: i64 = 0, end_dim: i64 = -1) =>
        input.flatten(start_dim, end_dim)),
    operator!("unflatten", BOTH, "Splits one dimension into several.",
        (input: Tensor, dim: i64, sizes: Ints) => input.unflatten(dim, &sizes)),
    operator!("ravel", BOTH, "A contiguous vector of its elements.",
        (input: Tensor) => input.contiguous()?.view(&[-1])),
];

/// Works out a size given as -1.
fn resolve(sizes: &[i64], count: u64) -> Result<Dims> {
    if sizes.iter().filter(|&&size| size == -1).count() > 1 {
        fail!(Runtime, "only one dimension can be inferred");
    }
    if let Some(index) = sizes.iter().position(|&size| size < -1) {
        let size = sizes[index];
        fail!(Runtime, "invalid shape dimension {size} at index {index} of shape {sizes:?}");
    }
    let known = layout::numel(&sizes.iter().map(|size| size.unsigned_abs()).collect::<Dims>());
    let unknown = match count.checked_div(known) {
        _ if !sizes.contains(&-1) => 1,
        None if count == 0 => fail!(
            Runtime,
            "cannot reshape tensor of 0 elements into shape {sizes:?} because the unspecified \
             dimension size -1 can be any value and is ambiguous"
        ),
        quotient => quotient.unwrap_or(0),
    };
    if known * unknown != count {
        fail!(Runtime, "shape '{sizes:?}' is invalid for input of size {count}");
    }
    Ok(sizes.iter().map(|&size| u64::try_from(size).unwrap_or(unknown)).collect())
}

impl Layout {
    /// The same elements in a new shape, if each new dimension lies within a run of old ones that
    /// follow on from each other.
    pub(crate) fn reshaped(&self, shape: &[u64]) -> Option<Self> {
        let mut layout = Self { offset: self.offset, ..Self::row_major(shape) };
        if self.numel() == 0 || self.shape.is_empty() {
            return Some(if self.shape[..] == *shape { self.clone() } else { layout });
        }
        let mut old = self.dims().rev().peekable();
        let mut new = (0..shape.len()).rev().peekable();
        while let Some((mut length, stride)) = old.next() {
            while let Some((size, _)) =
                old.next_if(|&(size, outer)| size == 1 || outer == length.saturating_mul(stride))
            {
                length *= size;
            }
            let mut covered = 1;
            while let Some(dim) = new.next_if(|&dim| covered < length || shape[dim] == 1) {
                layout.strides[dim] = covered * stride;
                covered *= shape[dim];
            }
            (covered == length).then_some(())?;
        }
        Some(layout)
    }
}

impl Tensor {
    fn reshaped_view(&self, node: &'static str, layout: Layout) -> Result {
        let sizes = self.sizes();
        self.viewed(node, layout, move |grad| grad.reshape(&sizes))
    }

    pub fn view(&self, sizes: &[i64]) -> Result {
        match self.layout().reshaped(&resolve(sizes, self.numel())?) {
            Some(layout) => self.reshaped_view("ViewBackward0", layout),
            None => fail!(
                Runtime,
                "view size is not compatible with input tensor's size and stride (at least one \
                 dimension spans across two contiguous subspaces). Use .reshape(...) instead."
            ),
        }
    }

    /// As `view`, for a temporary that nothing else holds: the result counts as no view.
    pub(crate) fn unsafe_view(&self, sizes: &[i64]) -> Result {
        let own = self.sizes();
        Op::new("UnsafeViewBackward0", &[self])?
            .finish(|| Ok(self.view(sizes)?.data()), move |back| back.grad().reshape(&own))
    }

    pub fn reshape(&self, sizes: &[i64]) -> Result {
        let shape = resolve(sizes, self.numel())?;
        match self.layout().reshaped(&shape) {
            Some(layout) if self.is_contiguous() => self.reshaped_view("ViewBackward0", layout),
            Some(layout) => self.reshaped_view("ReshapeAliasBackward0", layout),
            None => self.copy_in(MemoryFormat::Contiguous)?.unsafe_view(&layout::signed(&shape)),
        }
    }

    pub fn flatten(&self, start: i64, end: i64) -> Result {
        let joined = self.dimension(start)?..=self.dimension(end)?;
        if joined.is_empty() {
            fail!(Runtime, "flatten() has invalid args: start_dim cannot come after end_dim");
        }
        if self.rank() == 0 {
            return self.reshape(&[1]);
        }
        if joined.start() == joined.end() {
            return Ok(self.clone());
        }
        let mut sizes = self.sizes().into_vec();
        let product = sizes[joined.clone()].iter().product();
        sizes.splice(joined, [product]);
        self.reshape(&sizes)
    }

    pub fn unflatten(&self, dim: i64, sizes: &[i64]) -> Result {
        let size = self.size(dim)?;
        let dim = self.dimension(dim)?;
        let Some(parts) = resolve(sizes, size).ok().filter(|parts| !parts.is_empty()) else {
            fail!(
                Runtime,
                "unflatten: Provided sizes {sizes:?} don't multiply up to the size of dim {dim} \
                 ({size}) in the input tensor"
            );
        };
        let mut all = self.sizes().into_vec();
        all.splice(dim..=dim, layout::signed(&parts));
        self.view(&all)
    }

    fn reinterpret(&self, dtype: DType) -> Result {
        let mut layout = self.layout();
        let [old, new] = [self.dtype(), dtype].map(DType::size);
        if old != new {
            let [from, to] = [self.dtype(), dtype].map(types::scalar_name);
            let aim = format!("to view {from} as {to} (different element sizes)");
            let (Some(width), Some((1, outer_strides))) =
                (layout.shape.last_mut(), layout.strides.split_last_mut())
            else {
                fail!(Runtime, "self.stride(-1) must be 1 {aim}");
            };
            for measure in outer_strides.iter_mut().chain([width, &mut layout.offset]) {
                if !(*measure * old).is_multiple_of(new) {
                    let ratio = new / old;
                    fail!(
                        Runtime,
                        "self.size(-1) and the strides must be divisible by {ratio} {aim}"
                    );
                }
                *measure = *measure * old / new;
            }
        }
        Ok(self.alias(dtype, layout))
    }
}
