//! `x[...]` and `x[...] = value`. Integers and slices make views; tensors are left to `advanced`.

use super::advanced::{self, Key, Keys, Put, is_mask};
use super::{checked, holds_indices};
use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("__getitem__", METHOD, "", (input: Tensor, subscript: Vec<Index>) =>
        async input.subscript(&subscript).await),
    operator!("__setitem__", METHOD, "", (input: Tensor, subscript: Vec<Index>, value: Operand) =>
        async input.assign(&subscript, &value).await),
];

/// One part of a subscript.
#[derive(Debug, Clone)]
pub enum Index {
    Int(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        step: Option<i64>,
    },
    Ellipsis,
    NewAxis,
    Bool(bool),
    Tensor(Tensor),
    /// A list of integers or of truth values, which is still on the host.
    List(Tensor),
}

impl Index {
    /// How many of the input's dimensions it stands for.
    fn width(&self) -> usize {
        match self {
            Self::Ellipsis | Self::NewAxis | Self::Bool(_) => 0,
            Self::Tensor(mask) | Self::List(mask) if is_mask(mask) => mask.rank(),
            _ => 1,
        }
    }
}

/// A subscript as it is applied, from left to right.
struct Walk {
    view: Tensor,
    /// The dimension of the view that the next part is about.
    dim: usize,
    keys: Vec<Option<Key>>,
    /// How many dimensions of the view the keys cover.
    covered: usize,
}

impl Walk {
    /// `stays` says which 0-d index tensors are left to a kernel; the others are read at once.
    async fn through(
        input: &Tensor,
        parts: &[Index],
        stays: impl Fn(&Tensor) -> bool,
    ) -> Result<Self> {
        let mut walk = Self { view: input.clone(), dim: 0, keys: Vec::new(), covered: 0 };
        let named = parts.iter().map(Index::width).sum();
        let Some(skipped) = input.rank().checked_sub(named) else {
            return Err(too_many(input, parts));
        };
        for (position, part) in parts.iter().enumerate() {
            match part {
                Index::Ellipsis => walk.dim += skipped,
                Index::Int(index) => walk.select(*index, position)?,
                Index::Slice { start, end, step } => walk.slice(*start, *end, *step)?,
                Index::NewAxis => {
                    walk.view = walk.view.unsqueeze(walk.dim as i64)?;
                    walk.dim += 1;
                }
                Index::Bool(flag) => walk.choose(*flag)?,
                Index::List(list) => walk.add_key(list.to_device(input.device())?),
                Index::Tensor(index) if is_whole_number(index) && !stays(index) => {
                    let number = known_or_zero(index).await?;
                    match is_mask(index) {
                        true => walk.choose(number != 0)?,
                        false => walk.select(number, position)?,
                    }
                }
                Index::Tensor(index) => walk.add_key(index.clone()),
            }
        }
        Ok(walk)
    }

    fn select(&mut self, index: i64, position: usize) -> Result<()> {
        let size = self.view.size(self.dim as i64)? as i64;
        if !(-size..size).contains(&index) {
            fail!(
                Index,
                "index {index} is out of bounds for dimension {position} with size {size}"
            );
        }
        self.view = self.view.select(self.dim as i64, index)?;
        Ok(())
    }

    /// A slice that takes everything makes no view.
    fn slice(&mut self, start: Option<i64>, end: Option<i64>, step: Option<i64>) -> Result<()> {
        let [start, end, step] = slice_bounds(start, end, step)?;
        if start != 0 || step != 1 || end < self.view.size(self.dim as i64)? as i64 {
            self.view = self.view.slice(self.dim as i64, start, end, step)?;
        }
        self.dim += 1;
        Ok(())
    }

    /// A truth value adds a dimension, and takes its one entry or none.
    fn choose(&mut self, flag: bool) -> Result<()> {
        self.view = self.view.unsqueeze(self.dim as i64)?;
        self.add_key(self.view.options().of(DType::I64).zeros(&[flag.into()])?);
        Ok(())
    }

    fn add_key(&mut self, tensor: Tensor) {
        self.keys.resize(self.keys.len() + self.dim - self.covered, None);
        self.dim += if is_mask(&tensor) { tensor.rank() } else { 1 };
        self.covered = self.dim;
        self.keys.push(Some(Key::new(tensor)));
    }
}

fn too_many(input: &Tensor, parts: &[Index]) -> Error {
    let message = match parts {
        [Index::Int(_)] => "invalid index of a 0-dim tensor. Use `tensor.item()` in Python or \
                            `tensor.item<T>()` in C++ to convert a 0-dim tensor to a number"
            .to_owned(),
        [Index::Slice { .. }] => "slice() cannot be applied to a 0-dim tensor.".to_owned(),
        _ => format!("too many indices for tensor of dimension {}", input.rank()),
    };
    Error::Operator(crate::ErrorKind::Index, message)
}

fn slice_bounds(start: Option<i64>, end: Option<i64>, step: Option<i64>) -> Result<[i64; 3]> {
    match step.unwrap_or(1) {
        0 => fail!(Value, "slice step cannot be zero"),
        ..0 => fail!(Value, "step must be greater than zero"),
        step => Ok([start.unwrap_or(0), end.unwrap_or(i64::MAX), step]),
    }
}

fn is_whole_number(tensor: &Tensor) -> bool {
    tensor.rank() == 0 && tensor.dtype().category() <= Category::Integer
}

pub(super) async fn known_or_zero(number: &Tensor) -> Result<i64> {
    let known = number.item().await?;
    if known.is_none() {
        number.context().simulation().assume();
    }
    Ok(known.map_or(0, Number::to_i64))
}

/// A value may have more dimensions than its target, if those have size 1.
fn without_leading_ones(value: &Tensor) -> Result {
    let sizes = value.sizes();
    match sizes.iter().take_while(|&&size| size == 1).count() {
        0 => Ok(value.clone()),
        ones => value.view(&sizes[ones..]),
    }
}

fn copy_to(target: &Tensor, value: &Operand) -> Result {
    match value {
        Operand::Tensor(value) if value.shape() == target.shape() => target.copy_(value),
        Operand::Tensor(value) if value.rank() > 0 || value.is_cuda() => {
            let sizes = value.sizes();
            let ones = sizes.iter().take_while(|&&size| size == 1).count();
            let value = value.view(&sizes[ones..])?;
            match value.shape() == target.shape() {
                true => target.copy_(&value),
                false => target.copy_(&value.expand(&target.sizes())?),
            }
        }
        number => target.fill_(number),
    }
}

/// One mask, or one index tensor, has a kernel that takes the number as it is.
async fn put_number(target: &Tensor, keys: &Keys, number: Number) -> Result {
    if let Some(mask) = advanced::sole_mask(target, keys)? {
        return target.masked_fill_(&mask, number);
    }
    if let Some((Some(Key { tensor: index, .. }), before)) = keys.split_last()
        && before.iter().all(Option::is_none)
        && (index.dtype(), index.device()) == (DType::I64, target.device())
        && (index.rank() <= 1 || index.is_contiguous())
    {
        let index = if index.rank() > 1 { &index.view(&[-1])? } else { index };
        return target.index_fill_(before.len() as i64, index, number);
    }
    let value = target.options().full(&[], number)?;
    advanced::index_put(target, keys, &value, Put::Assign, &target.itself()).await
}

impl Tensor {
    /// `self[parts]`.
    pub async fn subscript(&self, parts: &[Index]) -> Result {
        if let [Index::Slice { start, end, step }] = *parts {
            let [start, end, step] = slice_bounds(start, end, step)?;
            return self.slice(0, start, end, step);
        }
        let Walk { view, keys, .. } = Walk::through(self, parts, |_| false).await?;
        if !keys.is_empty() {
            return checked(advanced::index(&view, &keys).await).await;
        }
        if view.is_same(self) { self.whole() } else { Ok(view) }
    }

    /// `self[parts] = value`.
    pub async fn assign(&self, parts: &[Index], value: &Operand) -> Result<()> {
        match parts {
            [Index::Bool(false)] => return Ok(()),
            [Index::Bool(true)] => return copy_to(&self.unsqueeze(0)?, value).map(drop),
            _ => {}
        }
        let is_beside = |other: &Self| other.is_cuda() && !other.shares_storage(self);
        let is_one_number = value.tensor().is_none_or(|value| {
            value.rank() == 0 && value.dtype() == self.dtype() && is_beside(&value)
        });
        let stays = |index: &Self| {
            self.is_cuda() && is_one_number && holds_indices(index) && is_beside(index)
        };
        let Walk { view, keys, .. } = Walk::through(self, parts, stays).await?;
        let result = match value {
            _ if keys.is_empty() => return copy_to(&view, value).map(drop),
            Operand::Number(number) => put_number(&view, &keys, *number).await,
            Operand::Tensor(value) => {
                let value = without_leading_ones(value)?;
                advanced::index_put(&view, &keys, &value, Put::Assign, &view.itself()).await
            }
        };
        checked(result).await.map(drop)
    }
}
