//! Kernels on the CPU, in a fixed order and without fused multiply-add.

mod arithmetic;
pub(crate) mod elements;
mod given;
mod sequence;
mod solver;

pub use given::Operands;

use crate::values::Located;
use crate::{Category, DType, Kernel, MapOp, Number, Operand, Reduction, View};
use arithmetic::Arithmetic;
use elements::{Compute, Cursor, with_compute_type};
use num_complex::{Complex32, Complex64};

/// Elements are converted this many at a time, so that no tensor is ever copied whole.
const CHUNK: usize = 1024;

/// A view's elements, in row-major order.
struct Elements<'a>(&'a Located, Cursor);

impl<'a> Elements<'a> {
    fn new(view: &View, located: &'a Located) -> Self {
        Self(located, Cursor::new(view, located.start))
    }

    fn load<T: Compute>(&mut self, values: &mut [T]) {
        self.1.load(&self.0.slab.host_bytes(), values);
    }

    fn store<T: Compute>(&mut self, values: &[T]) {
        self.1.store(&mut self.0.slab.host_bytes_mut(), values);
    }

    /// Stores `count` elements, which `produce` makes a chunk at a time, given the index of the
    /// chunk's first.
    fn produce<T: Arithmetic>(mut self, count: u64, mut produce: impl FnMut(usize, &mut [T])) {
        let mut chunk = vec![T::default(); CHUNK.min(count as usize)];
        for first in (0..count as usize).step_by(CHUNK) {
            let chunk = &mut chunk[..CHUNK.min(count as usize - first)];
            produce(first, chunk);
            self.store(chunk);
        }
    }
}

/// Runs a kernel whose views lie at `reads` and `writes`, in the order of [`Kernel::reads`] and
/// [`Kernel::writes`].
pub(crate) fn run(kernel: &Kernel, reads: &[Located], writes: &[Located]) {
    let out = kernel.writes()[0];
    let target = Elements::new(out, &writes[0]);
    match kernel {
        Kernel::Map { op, compute, inputs, .. } => {
            let count = out.numel();
            with_compute_type!(*compute, T => {
                map::<T>(*op, *compute, inputs, reads, count, target)
            });
        }
        Kernel::Generate { sequence, .. } => {
            write_each(out, target, |index| sequence::element(*sequence, index as u32, out.dtype));
        }
        Kernel::Write { numbers, .. } => write_each(out, target, |index| numbers[index]),
        Kernel::Reduce { op, input, .. } => {
            let source = Elements::new(input, &reads[0]);
            let length = (input.numel() / out.numel()) as usize;
            match input.dtype.category() {
                Category::Bool | Category::Integer if *op != Reduction::Mean => {
                    reduce::<i64>(*op, source, length, out, target)
                }
                Category::Complex => reduce::<Complex64>(*op, source, length, out, target),
                _ => reduce::<f64>(*op, source, length, out, target),
            }
        }
        Kernel::Matmul { left, right, .. } => {
            with_compute_type!(out.dtype, T => matmul::<T>(left, right, reads, target))
        }
        Kernel::Formula { formula, inputs, .. } => {
            given::apply_formula(formula, inputs, reads, out, target);
        }
        Kernel::Procedure(procedure) => {
            procedure.body.iter().for_each(|body| body(&Operands { procedure, reads, writes }));
        }
        Kernel::Modelled { .. } => {}
        Kernel::Fused(_) => unreachable!("its parts are run one by one"),
        Kernel::Solver(call) => match out.dtype {
            DType::F64 => solver::run::<f64, f64>(call, reads, writes),
            DType::C64 => solver::run::<Complex32, Complex64>(call, reads, writes),
            DType::C128 => solver::run::<Complex64, Complex64>(call, reads, writes),
            _ => solver::run::<f32, f32>(call, reads, writes),
        },
    }
}

/// One element of an elementwise operation.
pub(crate) fn map_numbers(op: MapOp, compute: DType, inputs: &[Number]) -> Number {
    with_compute_type!(compute, T => {
        let operand = |i: usize| [inputs.get(i).map_or(T::default(), |&n| T::from_number(n))];
        let [mut a, b, c, d] = [0, 1, 2, 3].map(operand);
        T::apply(op, compute == DType::Bool, &mut a, [&b, &c, &d]);
        a[0].number()
    })
}

fn write_each(out: &View, target: Elements<'_>, element: impl Fn(usize) -> Number) {
    let convert = |number: Number| {
        if out.dtype == DType::Bool { Number::Bool(number.is_nonzero()) } else { number }
    };
    with_compute_type!(out.dtype, T => target.produce::<T>(out.numel(), |first, chunk| {
        for (index, value) in (first..).zip(chunk) {
            *value = T::from_number(convert(element(index)));
        }
    }));
}

fn map<T: Arithmetic>(
    op: MapOp,
    compute: DType,
    inputs: &[Operand],
    reads: &[Located],
    count: u64,
    out: Elements<'_>,
) {
    let width = CHUNK.min(count as usize);
    let mut chunks = vec![T::default(); 4 * width];
    let mut sources = Vec::new();
    let mut located = reads.iter();
    for (slot, input) in inputs.iter().enumerate() {
        match input {
            Operand::Number(number) => {
                chunks[slot * width..][..width].fill(T::from_number(*number))
            }
            Operand::Tensor(view) => {
                let source = Elements::new(view, located.next().expect("one for each view"));
                // Halves are computed in `f32`, but another type must first round to a half.
                // Likewise integers, which are computed in `i64`.
                let is_narrow = matches!(compute, DType::F16 | DType::BF16)
                    || (compute.category() == Category::Integer && compute < DType::I64);
                let is_narrowed = is_narrow && view.dtype != compute && op != MapOp::Select;
                sources.push((slot, source, is_narrowed));
            }
        }
    }
    out.produce(count, |_, results: &mut [T]| {
        let length = results.len();
        for (slot, source, is_narrowed) in &mut sources {
            let chunk = &mut chunks[*slot * width..][..length];
            source.load(chunk);
            if *is_narrowed {
                chunk.iter_mut().for_each(|x| *x = T::from_number(x.number().cast(compute)));
            }
        }
        results.copy_from_slice(&chunks[..length]);
        T::apply(
            op,
            compute == DType::Bool,
            results,
            [1, 2, 3].map(|slot| &chunks[slot * width..][..length]),
        );
    });
}

/// Sums of floats are kept in `f64`, which stands in for the accuracy of a GPU's tree of partial
/// sums.
fn reduce<T: Arithmetic>(
    op: Reduction,
    mut source: Elements<'_>,
    length: usize,
    out: &View,
    target: Elements<'_>,
) {
    let beats =
        |value: T, best: T, wanted: std::cmp::Ordering| match (value.number(), best.number()) {
            (Number::Int(value), Number::Int(best)) => value.cmp(&best) == wanted,
            (value, best) => {
                !best.to_f64().is_nan()
                    && value.to_f64().partial_cmp(&best.to_f64()).is_none_or(|o| o == wanted)
            }
        };
    let mut chunk = vec![T::default(); CHUNK.min(length)];
    let mut reduce_next = || {
        let mut total =
            if matches!(op, Reduction::Prod | Reduction::All) { T::one() } else { T::zero() };
        let mut place = 0;
        for first in (0..length).step_by(CHUNK) {
            let chunk = &mut chunk[..CHUNK.min(length - first)];
            source.load(chunk);
            let mut keep_best = |wanted| {
                for (index, &value) in (first..).zip(&*chunk) {
                    if index == 0 || beats(value, total, wanted) {
                        (total, place) = (value, index);
                    }
                }
            };
            match op {
                Reduction::Max | Reduction::ArgMax => keep_best(std::cmp::Ordering::Greater),
                Reduction::Min | Reduction::ArgMin => keep_best(std::cmp::Ordering::Less),
                Reduction::Sum | Reduction::Mean => {
                    total = chunk.iter().copied().fold(total, T::plus)
                }
                Reduction::Prod => total = chunk.iter().copied().fold(total, T::times),
                Reduction::All if chunk.iter().any(T::is_zero) => total = T::zero(),
                Reduction::Any if !chunk.iter().all(T::is_zero) => total = T::one(),
                Reduction::All | Reduction::Any => {}
            }
        }
        match op {
            Reduction::Mean => total / T::from_number(Number::Int(length as i64)),
            Reduction::ArgMax | Reduction::ArgMin => T::from_number(Number::Int(place as i64)),
            _ => total,
        }
    };
    target.produce(out.numel(), |_, results: &mut [T]| results.fill_with(&mut reduce_next));
}

/// Adds each of `rows`, times its factor, in order. A browser optimises a function only between
/// calls, so this is one.
#[inline(never)]
fn add_multiples<T: Arithmetic>(sums: &mut [T], factors: &[T], rows: &[T]) {
    let length = sums.len();
    let row = |index: usize| &rows[index * length..][..length];
    if let &[p, q, r, s] = factors {
        let [a, b, c, d] = [row(0), row(1), row(2), row(3)];
        for i in 0..length {
            sums[i] = sums[i]
                .plus(p.times(a[i]))
                .plus(q.times(b[i]))
                .plus(r.times(c[i]))
                .plus(s.times(d[i]));
        }
        return;
    }
    for (index, factor) in factors.iter().enumerate() {
        sums.iter_mut()
            .zip(row(index))
            .for_each(|(sum, &value)| *sum = sum.plus(factor.times(value)));
    }
}

fn matmul<T: Arithmetic>(left: &View, right: &View, reads: &[Located], mut target: Elements<'_>) {
    let (batch, &[rows, depth]) =
        left.shape.split_last_chunk().expect("a matrix has two dimensions");
    let depth = depth as usize;
    let columns = right.shape[right.shape.len() - 1] as usize;
    let mut lefts = Elements::new(left, &reads[0]);
    let mut rights = Elements::new(right, &reads[1]);
    // Several rows share each pass over the right matrix, which may not fit the cache.
    const BAND: usize = 8;
    let band = BAND.min(rows as usize);
    let [mut a, mut b, mut c] =
        [band * depth, depth * columns, band * columns].map(|length| vec![T::default(); length]);
    for _ in 0..batch.iter().product() {
        rights.load(&mut b);
        for first in (0..rows as usize).step_by(BAND) {
            let height = BAND.min(rows as usize - first);
            lefts.load(&mut a[..height * depth]);
            c.fill(T::zero());
            for (k, b_rows) in (0..).step_by(4).zip(b.chunks(4 * columns)) {
                for (sums, a_row) in
                    c.chunks_exact_mut(columns).zip(a.chunks_exact(depth)).take(height)
                {
                    add_multiples(sums, &a_row[k..depth.min(k + 4)], b_rows);
                }
            }
            target.store(&c[..height * columns]);
        }
    }
}
