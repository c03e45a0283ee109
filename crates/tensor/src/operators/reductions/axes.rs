//! Which dimensions a reduction runs over.

use crate::prelude::*;
use millpond_gpu_sim::View;
use smallvec::SmallVec;

/// It holds no tensor, so a derivative may keep it.
#[derive(Debug, Clone)]
pub(crate) struct Axes {
    /// That of the input.
    shape: Dims,
    is_reduced: SmallVec<[bool; 8]>,
    keepdim: bool,
}

impl Axes {
    /// No dimensions stand for all.
    pub fn new(input: &Tensor, dims: &[i64], keepdim: bool) -> Result<Self> {
        let named = layout::dimensions(dims, input.rank())?;
        let is_reduced = (0..input.rank()).map(|dim| named.is_empty() || named.contains(&dim));
        Ok(Self { shape: input.shape(), is_reduced: is_reduced.collect(), keepdim })
    }

    pub fn all(input: &Tensor) -> Self {
        let is_reduced = SmallVec::from_elem(true, input.rank());
        Self { shape: input.shape(), is_reduced, keepdim: false }
    }

    /// Each element is a run of its own.
    pub fn none(input: &Tensor) -> Self {
        Self { is_reduced: SmallVec::from_elem(false, input.rank()), ..Self::all(input) }
    }

    pub fn keeping_dims(&self) -> Self {
        Self { keepdim: true, ..self.clone() }
    }

    fn picked(&self, is_reduced: bool) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).filter(move |&dim| self.is_reduced[dim] == is_reduced)
    }

    /// Those that are reduced, in order.
    pub fn dims(&self) -> Ints {
        self.picked(true).map(|dim| dim as i64).collect()
    }

    /// How many elements go into each result.
    pub fn run(&self) -> u64 {
        self.picked(true).map(|dim| self.shape[dim]).product()
    }

    pub fn input_shape(&self) -> &[u64] {
        &self.shape
    }

    pub fn result_shape(&self) -> Dims {
        let dims = self.shape.iter().zip(&self.is_reduced);
        dims.filter(|&(_, &is_reduced)| self.keepdim || !is_reduced)
            .map(|(&size, &is_reduced)| if is_reduced { 1 } else { size })
            .collect()
    }

    /// A result's strides, with one for each of the input's dimensions.
    pub fn spread_strides(&self, strides: &[u64]) -> Dims {
        let mut given = strides.iter().copied();
        let spread = |(&size, &is_reduced): (&u64, &bool)| {
            let stride = if is_reduced && !self.keepdim { None } else { given.next() };
            stride.filter(|_| !is_reduced || size == 1).unwrap_or(0)
        };
        self.shape.iter().zip(&self.is_reduced).map(spread).collect()
    }

    /// A view of the input in which each run's elements follow one another.
    pub fn in_runs(&self, view: &View) -> View {
        view.permuted(&self.picked(false).chain(self.picked(true)).collect::<Vec<_>>())
    }

    /// The same of a tensor, outside autograd.
    pub fn runs_of(&self, tensor: &Tensor) -> Result {
        let View { offset, shape, strides, .. } = self.in_runs(&tensor.elements()?);
        Ok(tensor.alias(tensor.dtype(), layout::Layout { offset, shape, strides }))
    }

    /// A result or its gradient, in a shape that broadcasts against the input.
    pub fn restore(&self, result: &Tensor) -> Result {
        // A single number broadcasts as it is.
        let is_short = !self.keepdim && result.rank() > 0;
        let mut missing = self.dims().into_iter().filter(|_| is_short);
        missing.try_fold(result.clone(), |so_far, dim| so_far.unsqueeze(dim))
    }

    /// The same, repeated to the input's shape.
    pub fn spread(&self, result: &Tensor) -> Result {
        self.restore(result)?.expand(&layout::signed(&self.shape))
    }
}
