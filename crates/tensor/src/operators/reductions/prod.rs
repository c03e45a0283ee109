//! The product of many elements.

use super::checks::check_followable;
use super::sums::{converted, running_total, total_type};
use super::{Axes, Partial, Reducer, check_real};
use crate::prelude::*;
use millpond_gpu_sim::Reduction;

pub(crate) const OPERATORS: &[Operator] = &[operator!("prod", BOTH,
    "The product over all dimensions, or over those named.",
    (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false;
     dtype: Option<DType> = None, out: Destination) => prod(&input, dim, keepdim, dtype, &out))
.autocast_on_cuda(Cast::FloatResult)
.autocast_on_cpu(Cast::Float)];

fn prod(
    input: &Tensor,
    dims: Option<Ints>,
    keepdim: bool,
    dtype: Option<DType>,
    to: &Destination,
) -> Result {
    let has_dims = dims.is_some();
    let axes = Axes::new(input, &dims.unwrap_or_default(), keepdim)?;
    let dtype = total_type(input, dtype, to);
    let way_back = axes.clone();
    let node = if has_dims { "ProdBackward1" } else { "ProdBackward0" };
    let mut op = Op::new(node, &[input])?.to(to)?;
    let saved = op.save(input)?;
    op.save_output(0);
    let forward = || {
        let result = axes.result(input, dtype, to)?;
        let input = converted(input, dtype)?;
        let partial = Partial { fits_in_result: true, ..running_total(dtype) };
        let op = if dtype == DType::Bool { Reduction::All } else { Reduction::Prod };
        Reducer { name: "prod", input: &input, axes: &axes, partial }.reduce(&[(op, &result)])?;
        Ok(result)
    };
    let result = op.finish(forward, move |back| {
        let input = back.tensor(saved)?.to_dtype(dtype)?;
        check_real("prod's derivative", &input)?;
        if input.rank() == 0 {
            return Ok(back.grad().clone());
        }
        let _search = look_for_zeros(&input, has_dims.then_some(&way_back))?;
        let others = input.empty_like()?;
        way_back.map_runs("prod_backward", [&input], [&others], 2, products_of_the_others)?;
        way_back.restore(back.grad())?.mul(&others)
    })?;
    check_followable(input, result)
}

/// PyTorch divides the product by each element, once it has made sure that none is zero. This
/// takes the memory and the wait of that search, and gives what PyTorch holds on to afterwards.
fn look_for_zeros(input: &Tensor, axes: Option<&Axes>) -> Result<Vec<Tensor>> {
    let is_zero = input.eq(0)?;
    let Some(axes) = axes else {
        wait_for(is_zero.any()?);
        return Ok(Vec::new());
    };
    let counts = is_zero.sum_along(&axes.keeping_dims())?;
    wait_for(counts.sum()?);
    Ok(vec![is_zero, counts])
}

pub(super) fn wait_for(answer: Tensor) {
    if answer.is_cuda() {
        let simulation = answer.context().simulation();
        simulation.wait_for_stream(simulation.current_stream(), " to look for zeros");
    }
}

/// With no division, so that it is right at zeros too.
fn products_of_the_others([factors]: [&[f64]; 1], [others]: [&mut [f64]; 1]) {
    let mut before = 1.0;
    for (other, factor) in others.iter_mut().zip(factors) {
        *other = before;
        before *= factor;
    }
    let mut after = 1.0;
    for (other, factor) in others.iter_mut().zip(factors).rev() {
        *other *= after;
        after *= factor;
    }
}
