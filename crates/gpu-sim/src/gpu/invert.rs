//! Inverting a batch from host memory.

use super::solver::Call;
use super::{Gpu, GpuBlock, GpuError};
use crate::DType;
use millpond_core::linalg::{Problem, Routine};
use millpond_core::units::MIB;

/// A batch is cut into pieces of this size, well inside the limit on a binding.
const PIECE_BYTES: usize = 16 * MIB as usize;
/// About the multiply-adds between reports of progress. It also keeps a submission short of a
/// driver's time limit.
const WORK_PER_REPORT: u64 = 1 << 30;

impl Gpu {
    async fn allocate_or_fail(&self, bytes: usize) -> Result<GpuBlock, GpuError> {
        self.allocate(bytes as u64).await?.ok_or(GpuError::OutOfMemory(bytes as u64))
    }

    /// WGSL has no pointers and needs no workspace, so each stage of the path takes a whole piece
    /// at once.
    pub(crate) async fn invert_bytes(
        &self,
        (problem, dtype): (Problem, DType),
        matrices: &[u8],
        (inverses, infos): (&mut [u8], &mut [i32]),
        on_progress: &dyn Fn(f64),
    ) -> Result<(), GpuError> {
        let n = problem.n as usize;
        let matrix_bytes = (problem.n * problem.n * dtype.size()) as usize;
        let (share, pieces) = {
            let share = (PIECE_BYTES / matrix_bytes).max(1);
            (share, infos.len().div_ceil(share))
        };
        let outputs = inverses.chunks_mut(share * matrix_bytes).zip(infos.chunks_mut(share));
        for (piece, (matrices, (inverses, infos))) in
            matrices.chunks(share * matrix_bytes).zip(outputs).enumerate()
        {
            let batch = infos.len();
            let copy = self.allocate_or_fail(matrices.len()).await?;
            let out = self.allocate_or_fail(matrices.len()).await?;
            let pivots = self.allocate_or_fail(4 * batch * n).await?;
            self.upload(&copy, matrices);
            let mut info_arrays = Vec::new();
            let mut commands = Vec::new();
            for &(routine, _) in problem.routines() {
                let info = self.allocate_or_fail(4 * batch).await?;
                let call = Call {
                    routine,
                    dtype,
                    n: n as u32,
                    batch: batch as u32,
                    columns: n as u32,
                    source: copy.address(),
                    out: if routine == Routine::Getrf { copy.address() } else { out.address() },
                    pivots: Some(pivots.address()),
                    info: info.address(),
                    against_identity: true,
                };
                commands.extend(self.solver_commands(call).expect("separate blocks can be bound"));
                info_arrays.push(info);
            }
            let total = commands.len();
            let reports = (batch as u64 * problem.n.pow(3)).div_ceil(WORK_PER_REPORT);
            for (index, command) in commands.into_iter().enumerate() {
                if index > 0 && index.is_multiple_of(total.div_ceil(reports as usize)) {
                    self.finish().await?;
                    on_progress((piece as f64 + index as f64 / total as f64) / pieces as f64);
                }
                self.enqueue(command).await?;
            }
            let infos = bytemuck::cast_slice_mut(infos);
            self.download(&mut [(out.address(), inverses), (info_arrays[0].address(), infos)])
                .await?;
            on_progress((piece + 1) as f64 / pieces as f64);
        }
        Ok(())
    }
}
