//! What a solve is to do, and the kernels and views that follow from that.

use crate::{Block, DType, Kernel, MapOp, Operand, SolverCall, View};
use millpond_core::linalg::{Job, Problem, Routine, Slot, Solver};
use std::rc::Rc;

/// An inverse, a solve or a factorisation. Each output begins its block, and has no gaps.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SolveTask<'a> {
    /// What the recording calls it.
    pub name: &'a str,
    /// The job, and the sizes of the input.
    pub problem: Problem,
    /// The matrices, with any strides.
    pub input: View,
    /// Whether to work on their conjugate transposes.
    pub adjoint: bool,
    /// The inverses or the factors, each row-major or column-major. For a solve, it holds the
    /// right-hand sides beforehand.
    pub out: View,
    /// Where to leave the pivots, as `int32`.
    pub pivots: Option<View>,
    /// Where to leave the first routine's infos, as `int32`.
    pub info: Option<View>,
}

/// The temporaries that every routine works on.
#[derive(Clone, Copy)]
pub(super) struct Workspace<'a> {
    pub matrices: &'a Block,
    pub pivots: &'a Block,
    pub info: &'a Block,
}

impl<'a> SolveTask<'a> {
    /// With no adjoint, and neither pivots nor infos wanted.
    pub fn new(name: &'a str, problem: Problem, input: View, out: View) -> Self {
        Self { name, problem, input, adjoint: false, out, pivots: None, info: None }
    }

    pub(super) fn copy_input(&self, target: &Block) -> Kernel {
        let out = target.view(self.input.dtype, &self.input.shape);
        if !self.adjoint {
            return Kernel::copy(self.input.clone(), out);
        }
        let rank = self.input.shape.len();
        let order: Vec<usize> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
        let inputs = vec![Operand::Tensor(self.input.permuted(&order))];
        let op = if out.dtype.real() == out.dtype { MapOp::Copy } else { MapOp::Conj };
        Kernel::Map { op, compute: out.dtype, inputs, out }
    }

    fn matrices(&self, block: &Block) -> View {
        let Problem { n, batch, .. } = self.problem;
        block.view(self.input.dtype, &[batch, n, n])
    }

    /// The output with one dimension for the batch.
    pub(super) fn flat_output(&self) -> View {
        let Problem { n, batch, .. } = self.problem;
        let columns = self.out.numel() / (batch * n);
        View::row_major(self.out.buffer.clone(), self.input.dtype, &[batch, n, columns])
    }

    /// The same, with the output's own order within each matrix.
    fn strided_output(&self) -> View {
        let mut flat = self.flat_output();
        if !self.out.is_contiguous() {
            flat.strides[1..].copy_from_slice(&[1, self.problem.n]);
        }
        flat
    }

    /// A routine on the whole batch. LU is in place.
    pub(super) fn call(&self, routine: Routine, workspace: Workspace<'_>) -> SolverCall {
        let Problem { n, batch, .. } = self.problem;
        let matrices = self.matrices(workspace.matrices);
        let out = if routine == Routine::Getrf { matrices.clone() } else { self.strided_output() };
        let pivots = workspace.pivots.view(DType::I32, &[batch, n]);
        SolverCall::new(
            routine,
            matrices,
            pivots,
            out,
            workspace.info.view(DType::I32, &[batch, 1]),
        )
    }

    /// For the input's copy and for the output: the first matrix's address, and the step to the
    /// next.
    pub(super) fn addresses(&self, solver: &Solver<Rc<Block>>) -> [(u64, u64); 2] {
        [self.matrices(&solver[Slot::INPUT_COPY]), self.flat_output()]
            .map(|view| (view.address(), view.bytes() / self.problem.batch))
    }

    /// The source and target of each copy that gives the caller factors, pivots or infos.
    pub(super) fn results(&self, workspace: Workspace<'_>) -> Vec<(View, View)> {
        let wanted = [
            (workspace.matrices, (self.problem.job == Job::Factor).then_some(&self.out)),
            (workspace.pivots, self.pivots.as_ref()),
            (workspace.info, self.info.as_ref()),
        ];
        let copy = |(source, target): (&Block, Option<&View>)| {
            let target = target?.clone();
            Some((source.view(target.dtype, &target.shape), target))
        };
        wanted.into_iter().filter_map(copy).collect()
    }
}
