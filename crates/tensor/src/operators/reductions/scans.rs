//! Running sums, products and extremes.

use super::checks::check_followable;
use super::extremes::Extreme;
use super::prod::wait_for;
use super::sums::total_type;
use super::{Axes, check_real, kernel_for};
use crate::Context;
use crate::layout::Layout;
use crate::prelude::*;
use crate::table::Fields;
use millpond_gpu_sim::{Block, Compute};
use num_complex::Complex64;
use std::rc::Rc;

static CUMMAX: Fields = Fields("cummax", &["values", "indices"]);
static CUMMIN: Fields = Fields("cummin", &["values", "indices"]);

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("cumsum", BOTH, "The running sum along a dimension.",
        (input: Tensor, dim: i64; dtype: Option<DType> = None, out: Destination) =>
        cumsum(&input, dim, dtype, &out))
    .autocast_on_cuda(Cast::FloatResult)
    .and_in_place(),
    operator!("cumprod", BOTH, "The running product along a dimension.",
        (input: Tensor, dim: i64; dtype: Option<DType> = None, out: Destination) =>
        cumprod(&input, dim, dtype, &out))
    .autocast_on_cuda(Cast::FloatResult)
    .and_in_place(),
    operator!("cummax", BOTH, "The running maximum along a dimension, and its indices.",
        (input: Tensor, dim: i64) =>
        running_extreme(Extreme::Largest, &input, dim).map(|pair| Output::named(&CUMMAX, pair))),
    operator!("cummin", BOTH, "The running minimum along a dimension, and its indices.",
        (input: Tensor, dim: i64) =>
        running_extreme(Extreme::Smallest, &input, dim).map(|pair| Output::named(&CUMMIN, pair))),
];

/// CUB scans no more than this many elements in one call.
const LONGEST_SCAN: u64 = 1 << 30;

/// What CUB takes to scan a vector: for each tile of it, a status and the total so far.
fn tile_states(count: u64, dtype: DType) -> u64 {
    const THREADS: u64 = 128;
    const SPARE_TILES: u64 = 32;
    let size = dtype.size();
    let tiles = count.div_ceil(THREADS * (60 / size).min(30)) + SPARE_TILES;
    let array = |bytes_each: u64| (tiles * bytes_each).next_multiple_of(256);
    let arrays = match dtype {
        // These are no plain C numbers, so they cannot share a word with their status.
        DType::F16 | DType::BF16 | DType::C64 | DType::C128 => array(4) + 2 * array(size),
        _ => array((2 * size).max(4)),
    };
    // Twice, room is left to align the start.
    arrays + 511
}

/// Takes the buffers of each call in turn, and gives those of the last.
pub(crate) fn scan_buffers(context: &Context, count: u64, dtype: DType) -> Result<Vec<Rc<Block>>> {
    let mut held = Vec::new();
    let calls = count.div_ceil(LONGEST_SCAN);
    for call in 0..calls {
        held.clear();
        if call > 0 {
            held.push(context.workspace("running total", dtype.size())?);
        }
        let length = (count - call * LONGEST_SCAN).min(LONGEST_SCAN);
        held.push(context.workspace("scan's tile states", tile_states(length, dtype))?);
    }
    Ok(held)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scan {
    Sum,
    Product,
}

impl Scan {
    fn name(self) -> &'static str {
        if self == Self::Sum { "cumsum" } else { "cumprod" }
    }

    fn result(self, input: &Tensor, dtype: Option<DType>, to: &Destination) -> Result {
        let dtype = total_type(input, dtype, to);
        match to {
            Destination::InPlace(target) if target.dtype() != dtype => {
                let [own, wanted] = [target.dtype(), dtype].map(types::cpp_name);
                fail!(
                    Runtime,
                    "Bad in-place call: input tensor dtype {own} and output tensor dtype {wanted} \
                     should match"
                );
            }
            _ => to.prepare(&input.options().of(dtype), Layout::row_major(&input.shape())),
        }
    }

    fn run(self, input: &Tensor, axes: &Axes, result: Tensor) -> Result {
        if input.rank() == 0 {
            return result.fill_(input);
        }
        if input.numel() == 0 {
            return Ok(result);
        }
        let dtype = result.dtype();
        let converted = input.to_dtype(dtype)?;
        if dtype == DType::Bool {
            let kernel = format!("{}_{}", self.name(), kernel_for(input, ["out_cpu", "cuda"]));
            return types::not_implemented(&kernel, dtype);
        }
        let landing = result.contiguous()?;
        self.launch(&converted.contiguous()?, axes, &landing)?;
        result.copy_(&landing)
    }

    fn launch(self, input: &Tensor, axes: &Axes, result: &Tensor) -> Result<()> {
        let _buffers = match input.is_cuda() && axes.run() == input.numel() {
            true => scan_buffers(input.context(), input.numel(), input.dtype())?,
            false => Vec::new(),
        };
        match (input.dtype().category(), self) {
            (Category::Float, Self::Sum) => self.combine(input, axes, result, |a: f64, b| a + b),
            (Category::Float, _) => self.combine(input, axes, result, |a: f64, b| a * b),
            (Category::Complex, Self::Sum) => {
                self.combine(input, axes, result, |a: Complex64, b| a + b)
            }
            (Category::Complex, _) => self.combine(input, axes, result, |a: Complex64, b| a * b),
            (_, Self::Sum) => self.combine(input, axes, result, i64::wrapping_add),
            _ => self.combine(input, axes, result, i64::wrapping_mul),
        }
    }

    fn combine<T: Compute>(
        self,
        input: &Tensor,
        axes: &Axes,
        result: &Tensor,
        step: impl Fn(T, T) -> T + 'static,
    ) -> Result<()> {
        axes.map_runs(self.name(), [input], [result], 1, move |[given], [totals]| {
            totals[0] = given[0];
            for index in 1..given.len() {
                totals[index] = step(totals[index - 1], given[index]);
            }
        })
    }
}

/// Each element's sum with all those after it.
fn sums_from_the_end(terms: &Tensor, dim: i64) -> Result {
    terms.flip(&[dim])?.cumsum(dim)?.flip(&[dim])
}

fn cumsum(input: &Tensor, dim: i64, dtype: Option<DType>, to: &Destination) -> Result {
    let axes = Axes::new(input, &[dim], true)?;
    let own = input.dtype();
    let is_trivial = input.numel() <= 1 || axes.run() == 1;
    let sums = Op::new("CumsumBackward0", &[input])?.to(to)?.finish(
        || Scan::Sum.run(input, &axes, Scan::Sum.result(input, dtype, to)?),
        move |back| {
            let grad = back.grad().to_dtype(own)?;
            if is_trivial { Ok(grad) } else { sums_from_the_end(&grad, dim) }
        },
    )?;
    check_followable(input, sums)
}

fn cumprod(input: &Tensor, dim: i64, dtype: Option<DType>, to: &Destination) -> Result {
    let axes = Axes::new(input, &[dim], true)?;
    let way_back = axes.clone();
    let mut op = Op::new("CumprodBackward0", &[input])?.to(to)?;
    let saved = op.save(input)?;
    let result = op.save_output(0);
    let forward = || Scan::Product.run(input, &axes, Scan::Product.result(input, dtype, to)?);
    let products = op.finish(forward, move |back| {
        let input = back.tensor(saved)?;
        check_real("cumprod's derivative", &input)?;
        let grad = back.grad().to_dtype(input.dtype())?;
        if input.numel() <= 1 || way_back.run() == 1 {
            return Ok(grad);
        }
        // These are PyTorch's steps once it has found no zero. Its last divides by the input, for
        // which a kernel that is right at zeros too stands in.
        let weighted = back.tensor(result)?.mul(&grad)?;
        let is_zero = input.eq(0)?;
        wait_for(is_zero.any()?);
        let sums = sums_from_the_end(&weighted, dim)?;
        let slopes = sums.empty_like()?;
        way_back.map_runs("cumprod_backward", [&input, &grad], [&slopes], 2, through_products)?;
        Ok(slopes)
    })?;
    check_followable(input, products)
}

fn through_products([factors, grads]: [&[f64]; 2], [slopes]: [&mut [f64]; 1]) {
    let mut from_later = 0.0;
    for index in (0..factors.len()).rev() {
        slopes[index] = grads[index] + from_later;
        from_later = slopes[index] * factors[index];
    }
    let mut before = 1.0;
    for (slope, factor) in slopes.iter_mut().zip(factors) {
        *slope *= before;
        before *= factor;
    }
}

/// Of equal elements it takes the last, and NaN beats all.
fn track_extreme<T: Compute + PartialOrd>(
    extreme: Extreme,
) -> impl Fn([&[T]; 1], [&mut [T]; 2]) + 'static {
    move |[given], [values, places]| {
        let mut best = 0;
        for (index, &value) in given.iter().enumerate() {
            let is_nan = value.partial_cmp(&value).is_none();
            if is_nan || extreme.pick(value >= given[best], value <= given[best]) {
                best = index;
            }
            values[index] = given[best];
            places[index] = T::from_number(Number::Int(best as i64));
        }
    }
}

fn running_extreme(extreme: Extreme, input: &Tensor, dim: i64) -> Result<[Tensor; 2]> {
    let name = extreme.pick("cummax", "cummin");
    let axes = Axes::new(input, &[dim], true)?;
    if input.is_complex() {
        let kernel = format!("{name}_{}", kernel_for(input, ["cpu", "cuda"]));
        return types::not_implemented(&kernel, input.dtype());
    }
    let mut op = Op::new(extreme.pick("CummaxBackward0", "CumminBackward0"), &[input])?;
    let saved = op.save(input)?;
    let places = op.save_output(1);
    let forward = || {
        let values = input.options().empty(&input.shape())?;
        let places = input.options().of(DType::I64).empty(&input.shape())?;
        let input = input.contiguous()?;
        if input.is_floating_point() {
            axes.map_runs(name, [&input], [&values, &places], 1, track_extreme::<f64>(extreme))?;
        } else {
            axes.map_runs(name, [&input], [&values, &places], 1, track_extreme::<i64>(extreme))?;
        }
        Ok([values, places])
    };
    op.finish(forward, move |back| {
        let input = back.tensor(saved)?;
        input.options().zeros(&input.shape())?.scatter_add_(dim, &back.tensor(places)?, back.grad())
    })
}

impl Tensor {
    pub fn cumsum(&self, dim: i64) -> Result {
        cumsum(self, dim, table::autocast_result("cumsum", self), &Destination::New)
    }
}
