//! Sums.

use crate::prelude::*;
use millpond_gpu_sim::Reduction;

pub(super) const OPERATORS: &[Operator] =
    &[operator!("sum", BOTH, "Sums over all dimensions, or over those named.",
        (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false) =>
        input.sum_over(&dim.unwrap_or_default(), keepdim))];

impl Tensor {
    pub fn sum(&self) -> Result {
        self.sum_over(&[], false)
    }

    /// No dimensions stand for all.
    pub fn sum_over(&self, dims: &[i64], keepdim: bool) -> Result {
        let named = layout::dimensions(dims, self.rank())?;
        let (summed, kept): (Vec<usize>, Vec<usize>) =
            (0..self.rank()).partition(|dim| named.is_empty() || named.contains(dim));
        let sizes = self.sizes();
        let mut with_ones = sizes.clone();
        summed.iter().for_each(|&dim| with_ones[dim] = 1);
        let shape: Dims = match keepdim {
            true => layout::shape_of(&with_ones)?,
            false => kept.iter().map(|&dim| sizes[dim] as u64).collect(),
        };
        let node = if dims.is_empty() { "SumBackward0" } else { "SumBackward1" };
        Op::new(node, &[self])?.finish(
            || {
                let dtype =
                    if types::is_differentiable(self.dtype()) { self.dtype() } else { DType::I64 };
                let out = self.options().of(dtype).empty(&shape)?;
                let input = self.elements()?.permuted(&[kept, summed].concat());
                let kernel = Kernel::Reduce { op: Reduction::Sum, input, out: out.elements()? };
                self.context().launch("sum", kernel);
                Ok(out)
            },
            move |back| back.grad().reshape(&with_ones)?.expand(&sizes),
        )
    }

    /// Undoes the broadcasting of a tensor of this shape.
    pub fn sum_to_size(&self, shape: &[u64]) -> Result {
        if shape.is_empty() {
            return self.sum();
        }
        let own = self.shape();
        let added = own.len() - shape.len();
        let is_summed = |&dim: &usize| dim < added || (shape[dim - added] == 1 && own[dim] != 1);
        let dims: Ints = (0..own.len()).filter(is_summed).map(|dim| dim as i64).collect();
        let summed = if dims.is_empty() { self.clone() } else { self.sum_over(&dims, true)? };
        if added > 0 { summed.view(&layout::signed(shape)) } else { Ok(summed) }
    }
}
