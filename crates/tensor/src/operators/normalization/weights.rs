//! Rescaling and orthogonalising a layer's weight.

use crate::operators::reductions::{check_same_device, check_same_type};
use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("norm_except_dim", TORCH, "The norm of each slice, or with -1 of the whole.",
        (v: Tensor, pow: i64 = 2, dim: i64 = 0) => norm_of_slices(&v, pow as f64, dim)),
    operator!("_weight_norm", TORCH, "", (v: Tensor, g: Tensor, dim: i64 = 0) =>
        weight_norm(&v.contiguous()?, &g.contiguous()?, dim)),
    operator!("_orthonormal_columns", NN, "", (input: Tensor) => orthonormal_columns(&input)),
];

fn norm_of_slices(input: &Tensor, order: f64, dim: i64) -> Result {
    if dim == -1 {
        return input.vector_norm(order, &[], false);
    }
    let size = input.size(dim)? as i64;
    let mut sizes = Ints::from_elem(1, input.rank());
    sizes[input.dimension(dim)?] = size;
    match dim {
        0 => input.contiguous()?.view(&[size, -1])?.norm_along(order, 1, false)?.view(&sizes),
        _ if dim + 1 == input.rank() as i64 => {
            input.contiguous()?.view(&[-1, size])?.norm_along(order, 0, false)?.view(&sizes)
        }
        _ => norm_of_slices(&input.transpose(0, dim)?, order, 0)?.transpose(0, dim),
    }
}

/// Which slice each element of a row-major weight is in.
#[derive(Clone, Copy)]
struct Slices {
    count: usize,
    stride: usize,
}

impl Slices {
    fn of(self, element: usize) -> usize {
        element / self.stride % self.count
    }

    fn dots(self, left: &[f64], right: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        (0..left.len()).for_each(|at| sums[self.of(at)] += left[at] * right[at]);
        sums
    }
}

/// Gives each slice of `directions` the norm that `lengths` says.
fn weight_norm(directions: &Tensor, lengths: &Tensor, dim: i64) -> Result {
    check_same_device("__weight_norm", directions, &[("g", Some(lengths))])?;
    let is_fused = (dim == 0 || dim + 1 == directions.rank() as i64)
        && directions.is_floating_point()
        && directions.numel() > 0
        && lengths.numel() == directions.size(dim)?;
    if !is_fused {
        let norms = norm_of_slices(directions, 2.0, dim)?;
        return directions.mul(lengths.div(&norms)?);
    }
    check_same_type(directions.dtype(), Some(lengths))?;
    let count = lengths.numel() as usize;
    let slices =
        Slices { count, stride: if dim == 0 { directions.numel() as usize / count } else { 1 } };
    let op = Op::new("WeightNormInterfaceBackward0", &[directions, lengths])?;
    let mut op = op.with_one_differentiable_output();
    let saved = [op.save(lengths)?, op.save(directions)?, op.save_output(1)];
    let forward = || {
        let weight = directions.empty_like()?;
        let norms =
            lengths.options().of(types::accumulator(lengths.dtype())).empty(&lengths.shape())?;
        Launch::new("weight_norm", &[lengths, directions], &[&weight, &norms]).run(
            move |operands| {
                let [lengths, mut values] = [0, 1].map(|input| operands.read::<f64>(input));
                let norms: Vec<f64> =
                    slices.dots(&values, &values).into_iter().map(f64::sqrt).collect();
                for (at, value) in values.iter_mut().enumerate() {
                    *value *= lengths[slices.of(at)] / norms[slices.of(at)];
                }
                operands.write(0, &values);
                operands.write(1, &norms);
            },
        )?;
        Ok([weight, norms])
    };
    let [weight, _] = op.finish(forward, move |back| {
        let [lengths, directions, norms] = saved.map(|ticket| back.tensor(ticket));
        gradients(slices, [&back.grad().contiguous()?, &lengths?, &directions?, &norms?])
    })?;
    Ok(weight)
}

/// Takes the weight's gradient, the lengths, the directions and their norms.
fn gradients(slices: Slices, given: [&Tensor; 4]) -> Result<[Option<Tensor>; 2]> {
    let slopes = [given[2].empty_like()?, given[1].empty_like()?];
    Launch::new("weight_norm_backward", &given, &slopes.each_ref()).run(move |operands| {
        let [mut grads, lengths, values, norms] = [0, 1, 2, 3].map(|at| operands.read::<f64>(at));
        let along: Vec<f64> =
            slices.dots(&grads, &values).iter().zip(&norms).map(|(a, b)| a / b).collect();
        for (at, grad) in grads.iter_mut().enumerate() {
            let own = slices.of(at);
            *grad = (*grad - values[at] * along[own] / norms[own]) * lengths[own] / norms[own];
        }
        operands.write(0, &grads);
        operands.write(1, &along);
    })?;
    Ok(slopes.map(Some))
}

/// Gram and Schmidt's process, which is a QR factorisation whose R has a positive diagonal.
fn orthonormal_columns(matrix: &Tensor) -> Result {
    if matrix.is_cuda() {
        let instead = "Initialise the weight on the CPU, and then move it.";
        return Err(Error::not_modelled("A QR factorisation on the device", instead));
    }
    let columns = matrix.t()?;
    let result = columns.options().empty(&columns.shape())?;
    let length = matrix.size(0)? as usize;
    let work = matrix.numel().saturating_mul(matrix.size(1)?);
    Launch::new("qr", &[&columns], &[&result]).costing(work).run(move |operands| {
        let dot =
            |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
        let mut values = operands.read::<f64>(0);
        let mut rest = &mut values[..];
        while let Some((own, later)) = rest.split_at_mut_checked(length) {
            let norm = dot(own, own).sqrt();
            own.iter_mut().for_each(|value| *value /= norm);
            for other in later.chunks_mut(length) {
                let along = dot(own, other);
                other.iter_mut().zip(&*own).for_each(|(value, unit)| *value -= along * unit);
            }
            rest = later;
        }
        operands.write(0, &values);
    })?;
    result.t()
}
