//! Views that are built from plainer ones, and changes to a tensor's own shape.

use crate::prelude::*;
use std::borrow::Cow;

pub(in crate::operators) const AXES: &[Operator] = &[
    operator!("movedim" | "moveaxis", BOTH, "A view with some dimensions moved to new places.",
        (input: Tensor, source: Ints, destination: Ints) => input.movedim(&source, &destination)),
    operator!("broadcast_tensors", TORCH, "Views of all of them, expanded to one shape.",
        (tensors: Vec<Tensor>) => broadcast_all(&tensors)),
    operator!("meshgrid", TORCH, "Views of vectors, each expanded along all the others.",
        (tensors: Vec<Tensor>; indexing: Option<Cow<'static, str>> = None) =>
        meshgrid(tensors, indexing.as_deref().unwrap_or("ij"))),
    operator!("sum_to_size", METHOD, "Sums over whatever expanding from this shape would repeat.",
    (input: Tensor, size: Ints) => {
        let own = input.shape();
        match layout::shape_of(&size) {
            Ok(shape) if layout::can_expand(&shape, &own) => input.sum_to_size(&shape),
            _ => fail!(Runtime, "size {{{size:?}}} is not expandable to size {{{own:?}}}."),
        }
    }),
    operator!("unsqueeze_", METHOD, "As `unsqueeze`, to this tensor itself.",
        (input: Tensor, dim: i64) => input.unsqueeze_(dim)),
    operator!("squeeze_", METHOD, "As `squeeze`, to this tensor itself.",
        (input: Tensor, dim: Option<Ints> = None) => input.squeeze_(dim.as_deref())),
    operator!("t_", METHOD, "As `t`, to this tensor itself.", (input: Tensor) => {
        if input.rank() > 2 {
            let rank = input.rank();
            fail!(Runtime, "t_() expects a tensor with <= 2 dimensions, but self is {rank}D");
        }
        input.become_view("TBackward1", Tensor::t, Tensor::t)
    }),
    operator!("transpose_", METHOD, "As `transpose`, to this tensor itself.",
    (input: Tensor, dim0: i64, dim1: i64) => {
        let exchange = move |tensor: &Tensor| tensor.transpose(dim0, dim1);
        input.become_view("TransposeBackward1", exchange, exchange)
    }),
];

fn broadcast_all(tensors: &[Tensor]) -> Result<Vec<Tensor>> {
    let widen = |shape: Dims, tensor: &Tensor| layout::broadcast(&shape, &tensor.shape());
    let sizes = layout::signed(&tensors.iter().try_fold(Dims::new(), widen)?);
    let spread = |tensor: &Tensor| match tensor.sizes() == sizes {
        true => Ok(tensor.clone()),
        false => tensor.expand(&sizes),
    };
    tensors.iter().map(spread).collect()
}

fn meshgrid(mut vectors: Vec<Tensor>, indexing: &str) -> Result<Vec<Tensor>> {
    let Some(first) = vectors.first() else {
        fail!(Runtime, "meshgrid expects a non-empty TensorList");
    };
    for vector in &vectors {
        if vector.dtype() != first.dtype() {
            fail!(Runtime, "meshgrid expects all tensors to have the same dtype");
        }
        if vector.device() != first.device() {
            fail!(Runtime, "meshgrid expects all tensors to have the same device");
        }
        if vector.rank() > 1 {
            fail!(Runtime, "torch.meshgrid: Expected 0D or 1D tensor in the tensor list");
        }
    }
    let exchanged = match indexing {
        "xy" => vectors.len().min(2),
        "ij" => 0,
        _ => fail!(
            Runtime,
            "torch.meshgrid: indexing must be one of \"xy\" or \"ij\", but received: {indexing}"
        ),
    };
    vectors[..exchanged].reverse();
    let sizes: Ints = vectors.iter().map(|vector| vector.numel() as i64).collect();
    let grid = |(dim, vector): (usize, &Tensor)| {
        let mut line = vec![1; sizes.len()];
        line[dim] = -1;
        vector.view(&line)?.expand(&sizes)
    };
    let mut grids = vectors.iter().enumerate().map(grid).collect::<Result<Vec<_>>>()?;
    grids[..exchanged].reverse();
    Ok(grids)
}

impl Tensor {
    pub fn movedim(&self, sources: &[i64], destinations: &[i64]) -> Result {
        if sources.len() != destinations.len() {
            fail!(
                Runtime,
                "movedim: Invalid source or destination dims: source ({sources:?} dims) should \
                 contain the same number of dims as destination ({destinations:?} dims)"
            );
        }
        let distinct = |name: &str, dims: &[i64]| {
            dims.iter().try_for_each(|&dim| self.dimension(dim).map(drop))?;
            match layout::dimensions(dims, self.rank()) {
                Err(_) => fail!(Runtime, "movedim: repeated dim in `{name}` ({dims:?})"),
                found => found,
            }
        };
        let sources = distinct("source", sources)?;
        let destinations = distinct("destination", destinations)?;
        if self.rank() == 0 {
            return self.whole();
        }
        let mut staying = (0..self.rank()).filter(|dim| !sources.contains(dim));
        let source_of = |place: usize| match destinations.iter().position(|&dim| dim == place) {
            Some(moved) => Some(sources[moved] as i64),
            None => staying.next().map(|dim| dim as i64),
        };
        self.permute(&(0..self.rank()).filter_map(source_of).collect::<Ints>())
    }

    /// Takes the layout of a view of itself.
    fn become_view(
        &self,
        node: &'static str,
        view: impl FnOnce(&Self) -> Result,
        derivative: impl Fn(&Self) -> Result + 'static,
    ) -> Result {
        Op::new(node, &[self])?.in_place(self)?.finish(
            || self.set_layout(view(self)?.layout()).map(|()| self.clone()),
            move |back| derivative(back.grad()),
        )
    }

    pub fn unsqueeze_(&self, dim: i64) -> Result {
        self.become_view(
            "UnsqueezeBackward1",
            |own| own.unsqueeze(dim),
            move |grad| grad.squeeze(dim),
        )
    }

    /// `None` stands for every dimension.
    pub fn squeeze_(&self, dims: Option<&[i64]>) -> Result {
        let node = match dims {
            None => "SqueezeBackward3",
            Some([_]) => "SqueezeBackward4",
            Some(_) => "SqueezeBackward5",
        };
        let named = dims.map(|dims| layout::dimensions(dims, self.rank())).transpose()?;
        let shape = self.shape();
        self.become_view(
            node,
            |own| own.squeeze_dims(dims),
            move |grad| {
                let is_named = |dim: &usize| named.as_ref().is_none_or(|named| named.contains(dim));
                let mut dropped = (0..shape.len()).filter(|&dim| shape[dim] == 1).filter(is_named);
                dropped.try_fold(grad.clone(), |grad, dim| grad.unsqueeze(dim as i64))
            },
        )
    }
}
