//! What a kernel computes, apart from when and where.

use crate::{DType, Number, SolverCall, View};
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;

#[derive(Debug, Clone)]
pub enum Operand {
    /// Already broadcast to the output's shape.
    Tensor(View),
    Number(Number),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum MapOp {
    /// A fill, a copy or a cast.
    Copy,
    Neg,
    /// The complex conjugate.
    Conj,
    Abs,
    Relu,
    Sqrt,
    Exp,
    Log,
    Tanh,
    Sigmoid,
    Sin,
    Cos,
    Floor,
    Round,
    IsNan,
    IsFinite,
    Not,
    /// `a + c·b`, with the factor `c` as a third operand.
    Add,
    Mul,
    Div,
    FloorDiv,
    Remainder,
    Pow,
    Maximum,
    Minimum,
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    /// `a` kept between `b` and `c`.
    Clamp,
    /// `b` where `a` is true, and `c` elsewhere.
    Select,
    /// Whether `|a − b| ≤ d + c·|b|`.
    IsClose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    Sum,
    Mean,
    Prod,
    Max,
    Min,
    ArgMax,
    ArgMin,
    All,
    Any,
}

/// Values that depend on nothing but an element's place in row-major order.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Sequence {
    Range {
        start: Number,
        step: Number,
    },
    /// Ones on the diagonal of each matrix.
    Identity {
        rows: u64,
        columns: u64,
    },
    /// Uniform in [0, 1).
    Uniform {
        key: u32,
    },
    Normal {
        key: u32,
    },
    Integers {
        key: u32,
        low: i64,
        count: u64,
    },
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Kernel {
    /// Computes each element from the same element of up to four inputs, after converting them to `compute`.
    Map {
        op: MapOp,
        compute: DType,
        inputs: Vec<Operand>,
        out: View,
    },
    Generate {
        sequence: Sequence,
        out: View,
    },
    /// Writes literal numbers in row-major order.
    Write {
        numbers: Rc<[Number]>,
        out: View,
    },
    /// Each element of `out` reduces the next run of `input`, both in row-major order.
    Reduce {
        op: Reduction,
        input: View,
        out: View,
    },
    /// `[.., m, k] × [.., k, n]`, with equal leading dimensions, into a contiguous `out`.
    Matmul {
        left: View,
        right: View,
        out: View,
    },
    Solver(Box<SolverCall>),
    /// It takes time and touches memory, but computes nothing. It must write something.
    Modelled {
        reads: Vec<View>,
        writes: Vec<View>,
        multiply_adds: u64,
    },
}

impl Kernel {
    pub fn fill(out: View, value: Number) -> Self {
        Self::Map { op: MapOp::Copy, compute: out.dtype, inputs: vec![Operand::Number(value)], out }
    }

    /// `source` must have the shape of `out`.
    pub fn copy(source: View, out: View) -> Self {
        Self::Map { op: MapOp::Copy, compute: source.dtype, inputs: vec![Operand::Tensor(source)], out }
    }

    pub(crate) fn reads(&self) -> SmallVec<[&View; 4]> {
        match self {
            Self::Map { inputs, .. } => inputs.iter().filter_map(Operand::view).collect(),
            Self::Generate { .. } | Self::Write { .. } => smallvec![],
            Self::Reduce { input, .. } => smallvec![input],
            Self::Matmul { left, right, .. } => smallvec![left, right],
            Self::Solver(call) => call.reads(),
            Self::Modelled { reads, .. } => reads.iter().collect(),
        }
    }

    pub(crate) fn writes(&self) -> SmallVec<[&View; 4]> {
        match self {
            Self::Solver(call) => call.writes(),
            Self::Modelled { writes, .. } => writes.iter().collect(),
            Self::Map { out, .. }
            | Self::Generate { out, .. }
            | Self::Write { out, .. }
            | Self::Reduce { out, .. }
            | Self::Matmul { out, .. } => smallvec![out],
        }
    }

    /// Each view, and whether it is written.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = (&View, bool)> {
        self.reads().into_iter().map(|view| (view, false)).chain(self.writes().into_iter().map(|view| (view, true)))
    }

    /// The bytes that it must move, counting a broadcast input once.
    pub(crate) fn traffic(&self) -> u64 {
        let bytes = |view: &View| view.bytes().min(view.span().end - view.span().start);
        self.accesses().fold(0, |total: u64, (view, _)| total.saturating_add(bytes(view)))
    }

    /// Its multiply-adds, where those rather than its traffic can set its cost.
    pub(crate) fn multiply_adds(&self) -> u64 {
        match self {
            Self::Matmul { left, out, .. } => out.numel().saturating_mul(*left.shape.last().unwrap_or(&1)),
            Self::Solver(call) => call.multiply_adds(),
            Self::Modelled { multiply_adds, .. } => *multiply_adds,
            _ => 0,
        }
    }
}

impl Operand {
    pub(crate) fn view(&self) -> Option<&View> {
        if let Self::Tensor(view) = self { Some(view) } else { None }
    }
}
