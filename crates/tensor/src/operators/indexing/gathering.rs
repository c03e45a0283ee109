//! Operators in which each index picks one element: `gather`, `scatter` and their kin.

use super::picking::{Axis, Bounds, Combine, Picking, Stray};
use super::subscripts::known_or_zero;
use super::{at_least_vector, check_apart, checked, holds_indices, restrided, starting_from};
use crate::ErrorKind;
use crate::layout::Layout;
use crate::operators::reductions::check_same_device;
use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("gather", BOTH, "For each index, the element that it names along a dimension.",
    (input: Tensor, dim: i64, index: Tensor; sparse_grad: bool = false, out: Destination) => async {
        if sparse_grad {
            return Err(Error::not_modelled("A sparse gradient", "Leave `sparse_grad` out."));
        }
        checked(gather(&input, dim, &index, &out)).await
    }),
    operator!("take_along_dim", BOTH, "As `gather`, but the input and the indices broadcast.",
        (input: Tensor, indices: Tensor, dim: Option<i64> = None) =>
        async checked(take_along_dim(&input, &indices, dim)).await),
    operator!("take", BOTH, "The elements at these places, counted in row-major order.",
        (input: Tensor, index: Tensor) => async checked(take(&input, &index)).await),
    operator!("scatter", BOTH, "A copy with `src` written where `gather` would read.",
        (input: Tensor, dim: i64, index: Tensor, src: Operand; out: Destination) =>
        async checked(scatter(&input, dim, &index, &src, &out)).await)
    .and_in_place(),
    operator!("scatter", BOTH, "",
        (input: Tensor, dim: i64, index: Tensor, value: Number; out: Destination) =>
        async checked(scatter(&input, dim, &index, &Operand::Number(value), &out)).await)
    .and_in_place(),
    operator!("scatter_add", BOTH, "As `scatter`, but it adds.",
        (input: Tensor, dim: i64, index: Tensor, src: Tensor; out: Destination) =>
        async checked(scatter_add(&input, dim, &index, &src, &out)).await)
    .autocast_on_cuda(Cast::Widest)
    .and_in_place(),
    operator!("one_hot", NN, "For each class, a row of zeros with a 1 at that place.",
        (input: Tensor, num_classes: i64 = -1) =>
        async checked(one_hot(&input, num_classes).await).await),
];

/// Whether the index reaches past the tensor in a dimension other than `apart`.
fn first_excess(index: &Tensor, tensor: &Tensor, apart: Option<usize>) -> Option<usize> {
    let pairs = at_least_vector(index).shape.into_iter().zip(at_least_vector(tensor).shape);
    pairs.enumerate().position(|(dim, (own, most))| Some(dim) != apart && own > most)
}

fn check_rank(index: &Tensor, other: &Tensor, name: &str) -> Result<()> {
    if index.rank().max(1) != other.rank().max(1) {
        fail!(Runtime, "Index tensor must have the same number of dimensions as {name} tensor");
    }
    Ok(())
}

fn gather(input: &Tensor, dim: i64, index: &Tensor, to: &Destination) -> Result {
    check_same_device("gather", input, &[("index", Some(index))])?;
    let own_dim = input.dimension(dim)?;
    let mut op = Op::new("GatherBackward0", &[input])?.to(to)?;
    let saved_index = op.save(index)?;
    let saved = op.save(input)?;
    let forward = || {
        let out = to.prepare_exactly(&input.options(), Layout::row_major(&index.shape()))?;
        check_apart(&out, input)?;
        if index.numel() == 0 {
            return Ok(out);
        }
        if !holds_indices(index) {
            fail!(Runtime, "gather(): Expected dtype int32/int64 for index");
        }
        check_rank(index, input, "input")?;
        if let Some(excess) = first_excess(index, input, Some(own_dim)) {
            fail!(
                Runtime,
                "Size does not match at dimension {excess} expected index {:?} to be no larger \
                 than self {:?} apart from dimension {own_dim}",
                index.shape(),
                input.shape()
            );
        }
        Picking::along(input, own_dim, index, Bounds::STRICT)?.take("gather", out)
    };
    op.finish(forward, move |back| {
        let zeros = back.grad().options().zeros(&back.tensor(saved)?.shape())?;
        zeros.scatter_add_(dim, &back.tensor(saved_index)?, back.grad())
    })
}

fn take_along_dim(input: &Tensor, indices: &Tensor, dim: Option<i64>) -> Result {
    if indices.dtype() != DType::I64 {
        let given = types::scalar_name(indices.dtype());
        fail!(Runtime, "torch.take_along_dim(): dtype of indices should be Long but got {given}");
    }
    let Some(dim) = dim else { return input.view(&[-1])?.gather(0, &indices.view(&[-1])?) };
    if input.rank() != indices.rank() {
        fail!(
            Runtime,
            "torch.take_along_dim(): input and indices should have the same number of dimensions, \
             but got {} dimensions for input, and {} dimensions for indices",
            input.rank(),
            indices.rank()
        );
    }
    let size = input.size(dim)?;
    let own_dim = input.dimension(dim)?;
    let against = |tensor: &Tensor, other: &Tensor| {
        let mut shape = other.shape();
        shape[own_dim] = tensor.shape()[own_dim];
        tensor.expand(&layout::signed(&layout::broadcast(&shape, &tensor.shape())?))
    };
    let spread = against(indices, input)?;
    against(input, indices)?.gather(dim, &spread.remainder(size as i64)?)
}

/// The elements of a row-major tensor at these places.
fn at_places(table: &Tensor, index: &Tensor) -> Result<Picking> {
    let message = |Stray { index, size, .. }| {
        format!("out of range: tried to access index {index} on a tensor of {size} elements.")
    };
    let bounds = Bounds { message, ..Bounds::WRAPPING };
    Picking::new(table, &index.shape(), &vec![0; index.rank()], bounds)
        .by(index, Axis { dim: 0, size: table.numel(), stride: 1 })
}

fn take(input: &Tensor, index: &Tensor) -> Result {
    check_same_device("_take", input, &[("index", Some(index))])?;
    if index.dtype() != DType::I64 {
        let given = types::scalar_name(index.dtype());
        fail!(Runtime, "take(): Expected a long tensor for index, but got {given}");
    }
    if input.numel() == 0 && index.numel() > 0 {
        fail!(Index, "take(): tried to take from an empty tensor");
    }
    if input.is_cuda() && !input.is_contiguous() {
        let what = "`take` from a device tensor that is not contiguous";
        return Err(Error::not_modelled(what, "Call `contiguous()` first."));
    }
    let mut op = Op::new("TakeBackward0", &[input])?;
    let saved_index = op.save(index)?;
    let saved = op.save(input)?;
    op.finish(
        || {
            let out = input.options().empty(&index.shape())?;
            at_places(&input.contiguous()?, index)?.take("take", out)
        },
        move |back| {
            let zeros = back.grad().options().zeros(&back.tensor(saved)?.shape())?;
            at_places(&zeros, &back.tensor(saved_index)?)?.put("put", back.grad(), Combine::Add)?;
            Ok(zeros)
        },
    )
}

/// The arguments of any kind of `scatter`, once they have been checked.
pub(super) struct Scatter<'a> {
    dim: usize,
    index: &'a Tensor,
    source: Operand,
}

impl<'a> Scatter<'a> {
    /// `method` is what PyTorch's message about devices calls the operator.
    pub fn new(
        method: &str,
        input: &Tensor,
        dim: i64,
        index: &'a Tensor,
        source: impl Source,
    ) -> Result<Self> {
        let tensor = source.tensor();
        check_same_device(method, input, &[("index", Some(index)), ("src", tensor.as_ref())])?;
        let dim = input.dimension(dim)?;
        if index.numel() > 0 && !holds_indices(index) {
            fail!(Runtime, "scatter(): Expected dtype int32/int64 for index");
        }
        if tensor.as_ref().is_some_and(|tensor| tensor.dtype() != input.dtype()) {
            fail!(Runtime, "scatter(): Expected self.dtype to be equal to src.dtype");
        }
        if index.numel() > 0 {
            check_scatter_shapes(input, dim, index, tensor.as_ref())?;
        }
        let source = source.operand().expect("what is scattered is a tensor or a number");
        Ok(Self { dim, index, source })
    }

    /// The tensor to be changed.
    pub fn target(&self, input: &Tensor, to: &Destination) -> Result {
        let source = self.source.tensor();
        starting_from(input, to, &[self.index].into_iter().chain(&source).collect::<Vec<_>>())
    }

    pub fn launch(&self, name: &'static str, target: Tensor, combine: Combine) -> Result {
        self.launch_with(name, target, &self.source, combine)
    }

    /// Scatters other values to the same places.
    pub fn launch_with(
        &self,
        name: &'static str,
        target: Tensor,
        values: &Operand,
        combine: Combine,
    ) -> Result {
        if self.index.numel() > 0 {
            let picking = Picking::along(&target, self.dim, self.index, Bounds::STRICT)?;
            match values {
                Operand::Tensor(values) => {
                    let used = restrided(values, picking.shape(), &at_least_vector(values).strides);
                    picking.put(name, used, combine)?;
                }
                number => picking.put(name, number, combine)?,
            }
        }
        Ok(target)
    }
}

fn check_scatter_shapes(
    input: &Tensor,
    dim: usize,
    index: &Tensor,
    source: Option<&Tensor>,
) -> Result<()> {
    check_rank(index, input, "self")?;
    source.map_or(Ok(()), |source| check_rank(index, source, "src"))?;
    let in_source = source.and_then(|source| first_excess(index, source, None));
    if first_excess(index, input, Some(dim)).or(in_source).is_some() {
        let of_source = source.map_or(String::new(), |source| {
            format!(" and to be no larger size than src {:?}", source.shape())
        });
        fail!(
            Runtime,
            "Expected index {:?} to be no larger than self {:?} apart from dimension \
             {dim}{of_source}",
            index.shape(),
            input.shape()
        );
    }
    Ok(())
}

pub(super) fn scatter(
    input: &Tensor,
    dim: i64,
    index: &Tensor,
    source: &Operand,
    to: &Destination,
) -> Result {
    let is_tensor = source.tensor().is_some();
    let method = if is_tensor { "scatter_src" } else { "scatter_value" };
    let arguments = Scatter::new(method, input, dim, index, source)?;
    let node = if is_tensor { "ScatterBackward0" } else { "ScatterBackward1" };
    let mut op = Op::new(node, &[input, source])?.to(to)?;
    let saved = op.save(index)?;
    op.finish(
        || arguments.launch("scatter", arguments.target(input, to)?, Combine::Replace),
        move |back| {
            let index = back.tensor(saved)?;
            let zero = Operand::Number(Number::Int(0));
            let own =
                back.when(0, || scatter(back.grad(), dim, &index, &zero, &Destination::New))?;
            Ok([own, back.when(1, || back.grad().gather(dim, &index))?])
        },
    )
}

pub(super) fn scatter_add(
    input: &Tensor,
    dim: i64,
    index: &Tensor,
    source: &Tensor,
    to: &Destination,
) -> Result {
    let arguments = Scatter::new("scatter_add", input, dim, index, source)?;
    let mut op = Op::new("ScatterAddBackward0", &[input, source])?.to(to)?;
    let saved = op.save(index)?;
    op.finish(
        || arguments.launch("scatter_add", arguments.target(input, to)?, Combine::Add),
        move |back| {
            let of_source = back.when(1, || back.grad().gather(dim, &back.tensor(saved)?))?;
            Ok([Some(back.grad().clone()), of_source])
        },
    )
}

async fn one_hot(classes: &Tensor, count: i64) -> Result {
    if classes.dtype() != DType::I64 {
        fail!(Runtime, "one_hot is only applicable to index tensor of type LongTensor.");
    }
    let count = match count {
        ..=0 if classes.numel() == 0 => {
            fail!(Runtime, "Can not infer total number of classes from empty tensor.")
        }
        -1 => known_or_zero(&classes.max()?).await?.max(0).saturating_add(1),
        ..=0 => fail!(Runtime, "Class values must be smaller than num_classes."),
        count => count,
    };
    let mut shape = classes.shape();
    shape.push(count as u64);
    let rows = classes.options().zeros(&shape)?;
    let message = |Stray { index, .. }| match index {
        ..0 => "Class values must be non-negative.".to_owned(),
        _ => "Class values must be smaller than num_classes.".to_owned(),
    };
    let bounds = Bounds { counts_from_the_end: false, kind: ErrorKind::Runtime, message };
    Picking::along(&rows, classes.rank(), &classes.unsqueeze(-1)?, bounds)?.put(
        "scatter",
        1,
        Combine::Replace,
    )?;
    Ok(rows)
}

impl Tensor {
    pub fn gather(&self, dim: i64, index: &Self) -> Result {
        gather(self, dim, index, &Destination::New)
    }

    pub fn scatter_(&self, dim: i64, index: &Self, source: &Self) -> Result {
        scatter(self, dim, index, &Operand::Tensor(source.clone()), &self.itself())
    }

    pub fn scatter_add_(&self, dim: i64, index: &Self, source: &Self) -> Result {
        scatter_add(self, dim, index, source, &self.itself())
    }
}
