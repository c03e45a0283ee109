//! Turning a kernel into dispatches of the shaders in `kernels.wgsl`.

use super::{Command, Program};
use crate::cpu::elements::encode;
use crate::{DType, Kernel, MapOp, Number, Operand, Reduction, Sequence, View};
use bytemuck::{Pod, Zeroable};

const THREADS_PER_GROUP: u32 = 64;
const MAX_RANK: usize = 8;
/// The elements that one thread reduces.
const FAN_IN: u64 = 64;
/// The terms of a product that one dispatch adds.
const DEPTH_PER_DISPATCH: u32 = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Shader {
    Map,
    Generate,
    Reduce,
    Matmul,
}

impl Shader {
    pub fn entry_point(self) -> &'static str {
        ["map", "generate", "reduce", "matmul"][self as usize]
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ShaderOperand {
    address: u32,
    is_number: u32,
    padding: [u32; 2],
    strides: [u32; MAX_RANK],
}

/// `Parameters` in the shader.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Parameters {
    count: u32,
    op: u32,
    rank: u32,
    arguments: [u32; 5],
    shape: [u32; MAX_RANK],
    operands: [ShaderOperand; 4],
}

#[derive(Clone, Copy)]
enum Source {
    Bits(u32),
    /// The kernel's access of this index.
    Access(usize),
    /// This many words into the scratch block.
    Scratch(u32),
}

#[derive(Clone, Copy)]
struct Dispatch {
    shader: Shader,
    parameters: Parameters,
    sources: [Source; 4],
}

/// The dispatches of one kernel, before its operands have addresses.
pub(crate) struct Plan {
    dispatches: Vec<Dispatch>,
    pub(super) scratch_bytes: u64,
}

impl Dispatch {
    fn new(shader: Shader, op: u32, count: u64, sources: &[Source]) -> Self {
        let parameters = Parameters { count: count as u32, op, ..Parameters::zeroed() };
        Self {
            shader,
            parameters,
            sources: std::array::from_fn(|i| sources.get(i).copied().unwrap_or(Source::Bits(0))),
        }
    }

    fn arguments(mut self, arguments: &[u32]) -> Self {
        self.parameters.arguments[..arguments.len()].copy_from_slice(arguments);
        self
    }

    /// Sets the shape that threads walk, and the strides of each operand that walks it.
    fn walking<'a>(
        mut self,
        shape: &[u64],
        operands: impl IntoIterator<Item = (usize, &'a [u64])>,
    ) -> Option<Self> {
        let dims: Vec<usize> = (0..shape.len()).rev().filter(|&dim| shape[dim] > 1).collect();
        (dims.len() <= MAX_RANK).then_some(())?;
        let pick =
            |from: &[u64]| std::array::from_fn(|i| dims.get(i).map_or(0, |&dim| from[dim] as u32));
        self.parameters.rank = dims.len() as u32;
        self.parameters.shape = pick(shape);
        operands
            .into_iter()
            .for_each(|(slot, strides)| self.parameters.operands[slot].strides = pick(strides));
        Some(self)
    }
}

fn bits(number: Number, dtype: DType) -> u32 {
    bytemuck::pod_read_unaligned(&encode(number, dtype)[..4])
}

impl Plan {
    /// `None` for what runs on the CPU: types that WGSL lacks, and functions whose accuracy it does
    /// not promise.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let all_are = |dtype| kernel.accesses().all(|(view, _)| view.dtype == dtype);
        kernel.accesses().all(|(view, _)| (1..1 << 31).contains(&view.numel())).then_some(())?;
        let mut scratch_words = 0;
        let dispatches = match kernel {
            Kernel::Map { op, compute, inputs, out } => {
                (all_are(*compute)
                    && (*compute == DType::F32 || (*compute, *op) == (DType::I32, MapOp::Copy)))
                    .then_some(())?;
                vec![map(*op, inputs, out)?]
            }
            Kernel::Generate { sequence, out } if all_are(DType::F32) => {
                vec![generate(*sequence, out)?]
            }
            Kernel::Reduce { op, input, out } if all_are(DType::F32) => {
                reduce(*op, input, out, &mut scratch_words)?
            }
            Kernel::Matmul { left, right, out } if all_are(DType::F32) && out.is_contiguous() => {
                matmul(left, right, out)?
            }
            _ => return None,
        };
        Some(Self { dispatches, scratch_bytes: 4 * scratch_words })
    }

    pub fn dispatch_count(&self) -> u64 {
        self.dispatches.len() as u64
    }

    /// `addresses` holds the first byte of each of the kernel's accesses.
    pub(super) fn resolve(self, addresses: &[u64], scratch: u64) -> impl Iterator<Item = Command> {
        self.dispatches.into_iter().map(move |Dispatch { shader, mut parameters, sources }| {
            for (operand, source) in parameters.operands.iter_mut().zip(sources) {
                (operand.address, operand.is_number) = match source {
                    Source::Bits(bits) => (bits, 1),
                    Source::Access(index) => ((addresses[index] / 4) as u32, 0),
                    Source::Scratch(word) => ((scratch / 4) as u32 + word, 0),
                };
            }
            Command::new(
                Program::General(shader),
                &parameters,
                parameters.count.div_ceil(THREADS_PER_GROUP),
                None,
            )
        })
    }
}

fn map(op: MapOp, inputs: &[Operand], out: &View) -> Option<Dispatch> {
    use MapOp::*;
    let code = [Copy, Neg, Abs, Relu, Sqrt, Add, Mul, Div, Maximum, Minimum, Clamp, Pow]
        .iter()
        .position(|&o| o == op)?;
    let small_whole = |n: &Number| (0.0..=8.0).contains(&n.to_f64()) && n.to_f64().fract() == 0.0;
    (op != Pow || matches!(&inputs[1], Operand::Number(exponent) if small_whole(exponent)))
        .then_some(())?;
    let mut sources = vec![Source::Access(inputs.iter().filter_map(Operand::view).count())];
    let mut strides = vec![(0, &out.strides[..])];
    for (slot, input) in (1..).zip(inputs) {
        sources.push(match input {
            Operand::Number(number) => Source::Bits(bits(*number, out.dtype)),
            Operand::Tensor(view) => {
                strides.push((slot, &view.strides));
                Source::Access(strides.len() - 2)
            }
        });
    }
    Dispatch::new(Shader::Map, code as u32, out.numel(), &sources).walking(&out.shape, strides)
}

fn generate(sequence: Sequence, out: &View) -> Option<Dispatch> {
    let (op, arguments) = match sequence {
        Sequence::Range { start, step } => (0, [bits(start, DType::F32), bits(step, DType::F32)]),
        Sequence::Identity { rows, columns } => (1, [columns as u32, rows as u32]),
        Sequence::Uniform { key } => (2, [key, 0]),
        Sequence::Normal { key } => (3, [key, 0]),
        Sequence::Bernoulli { .. } | Sequence::Integers { .. } => return None,
    };
    let dispatch = Dispatch::new(Shader::Generate, op, out.numel(), &[Source::Access(0)])
        .arguments(&arguments);
    dispatch.walking(&out.shape, [(0, &out.strides[..])])
}

fn reduce(
    op: Reduction,
    input: &View,
    out: &View,
    scratch_words: &mut u64,
) -> Option<Vec<Dispatch>> {
    let code = match op {
        Reduction::Sum | Reduction::Mean => 0,
        Reduction::Prod => 1,
        Reduction::Max => 2,
        Reduction::Min => 3,
        _ => return None,
    };
    out.is_contiguous().then_some(())?;
    let runs = out.numel();
    let mut dispatches = Vec::new();
    let mut length = input.numel() / runs;
    let divisor = if op == Reduction::Mean { (length as f32).to_bits() } else { 0 };
    let mut source = Source::Access(0);
    let mut shape = input.shape.to_vec();
    let mut strides = input.strides.to_vec();
    loop {
        let partials = length.div_ceil(FAN_IN);
        let target =
            if partials == 1 { Source::Access(1) } else { Source::Scratch(*scratch_words as u32) };
        let arguments = [length as u32, partials as u32, if partials == 1 { divisor } else { 0 }];
        let dispatch = Dispatch::new(Shader::Reduce, code, runs * partials, &[target, source])
            .arguments(&arguments);
        dispatches.push(dispatch.walking(&shape, [(1, &strides[..])])?);
        if partials == 1 {
            return Some(dispatches);
        }
        *scratch_words += runs * partials;
        source = target;
        shape = vec![runs * partials];
        strides = vec![1];
        length = partials;
    }
}

fn matmul(left: &View, right: &View, out: &View) -> Option<Vec<Dispatch>> {
    let last = left.shape.len() - 1;
    let mut rows = left.strides.clone();
    let mut columns = right.strides.clone();
    let steps =
        [&mut rows[last], &mut columns[last - 1]].map(|stride| std::mem::take(stride) as u32);
    let dispatch = Dispatch::new(Shader::Matmul, 0, out.numel(), &[2, 0, 1].map(Source::Access));
    let dispatch = dispatch.walking(&out.shape, [(1, &rows[..]), (2, &columns[..])])?;
    let depth = left.shape[last] as u32;
    let part = |first: u32| {
        dispatch.arguments(&[first, depth.min(first + DEPTH_PER_DISPATCH), steps[0], steps[1]])
    };
    Some((0..depth).step_by(DEPTH_PER_DISPATCH as usize).map(part).collect())
}
