//! What a kernel takes from the budget of arithmetic.

use crate::{Kernel, MapOp, Sequence, View};

const WORK_PER_PICK: u64 = 8;

/// Roughly proportional to the time that the CPU takes, and the same on every back end.
pub(super) fn work(kernel: &Kernel) -> u64 {
    use MapOp::{Cos, Exp, FloorDiv, Log, Pow, Remainder, Sigmoid, Sin, Tanh};
    let per_element = match kernel {
        Kernel::Generate { sequence: Sequence::Normal { .. }, .. } => 40,
        Kernel::Map {
            op: Exp | Log | Tanh | Sigmoid | Sin | Cos | Pow | FloorDiv | Remainder,
            ..
        } => 10,
        Kernel::Generate { .. } | Kernel::Formula { .. } => 6,
        Kernel::Reduce { .. } | Kernel::Procedure(_) => 2,
        _ => 1,
    };
    let tables = kernel.tables();
    let cost = |view: &View| {
        if let Some(count) = tables.picks_in(view) {
            return count.saturating_mul(WORK_PER_PICK);
        }
        let strided = view
            .dims()
            .rfind(|&(size, _)| size > 1)
            .is_some_and(|(size, stride)| size < 8 || stride != 1);
        let converted = view.dtype.size() == 2 || view.dtype.real() != view.dtype;
        view.numel().saturating_mul(
            per_element
                * if strided {
                    8
                } else if converted {
                    4
                } else {
                    1
                },
        )
    };
    let elements =
        kernel.accesses().fold(0, |total: u64, (view, _)| total.saturating_add(cost(view)));
    if let Kernel::Procedure(procedure) = kernel {
        return elements.saturating_add(procedure.work);
    }
    // Each row of a matrix, and each run of a reduction, has a cost however short it is.
    let out = kernel.writes()[0];
    let rows = match kernel {
        Kernel::Reduce { .. } => out.numel(),
        _ if kernel.multiply_adds() > 0 || matches!(kernel, Kernel::Solver(_)) => {
            out.numel() / out.shape[out.shape.len() - 1]
        }
        _ => 0,
    };
    let elements = elements.saturating_add(rows.saturating_mul(60));
    let width = kernel.writes()[0].dtype.size().max(4);
    elements.saturating_add(kernel.multiply_adds().saturating_mul(width) / 16)
}
