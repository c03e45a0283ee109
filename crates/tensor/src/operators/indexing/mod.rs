//! Reading and writing the elements that indices or masks pick.

mod accumulating;
pub(super) mod advanced;
pub(super) mod embedding;
pub(super) mod gathering;
pub(super) mod masks;
mod picking;
pub(super) mod reducing;
pub(super) mod slices;
pub(super) mod subscripts;

pub use subscripts::Index;

use crate::kernels::check_writable;
use crate::layout::Layout;
use crate::prelude::*;
use std::task::{Context, Poll, Waker};

/// On the CPU a bad index fails the call that uses it. On the device it fails the next read.
pub(super) async fn checked(result: Result) -> Result {
    let result = result?;
    if !result.is_cuda() {
        result.context().simulation().compute().await?;
        result.context().check_assertions()?;
    }
    Ok(result)
}

/// Runs steps that have nothing to read, because the forward pass has counted their masks.
fn at_once(steps: impl Future<Output = Result>) -> Result {
    match std::pin::pin!(steps).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("only counting a mask can wait"),
    }
}

/// The tensor that an operator goes on to change in part, which starts with the input's values.
/// `others` are what the operator reads meanwhile.
fn starting_from(input: &Tensor, to: &Destination, others: &[&Tensor]) -> Result {
    let out = to.prepare_exactly(&input.options(), Layout::row_major(&input.shape()))?;
    check_writable(&out, &[])?;
    others.iter().try_for_each(|other| check_apart(&out, other))?;
    if !out.is_same(input) {
        out.data().copy_(input)?;
    }
    Ok(out)
}

/// Unlike an elementwise kernel, one that indexes may not even read exactly what it writes.
fn check_apart(written: &Tensor, read: &Tensor) -> Result<()> {
    if !(written.shares_storage(read) && written.is_dense() && read.is_dense()) {
        return Ok(());
    }
    let [first, second] = [written.elements()?.span(), read.elements()?.span()];
    if first.start.max(second.start) < first.end.min(second.end) {
        fail!(
            Runtime,
            "unsupported operation: some elements of the input tensor and the written-to tensor \
             refer to a single memory location. Please clone() the tensor before performing the \
             operation."
        );
    }
    Ok(())
}

fn holds_indices(tensor: &Tensor) -> bool {
    matches!(tensor.dtype(), DType::I64 | DType::I32)
}

/// Its layout, in which a single number counts as a vector of one.
fn at_least_vector(tensor: &Tensor) -> Layout {
    let layout = tensor.layout();
    match tensor.rank() {
        0 => Layout { offset: layout.offset, ..Layout::row_major(&[1]) },
        _ => layout,
    }
}

/// Another window that starts at the same element. Autograd knows nothing of it.
fn restrided(tensor: &Tensor, shape: &[u64], strides: &[u64]) -> Tensor {
    let offset = tensor.layout().offset;
    tensor.alias(tensor.dtype(), Layout { offset, shape: shape.into(), strides: strides.into() })
}
