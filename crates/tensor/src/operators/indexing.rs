//! Subscripts.

use crate::prelude::*;

pub(super) const OPERATORS: &[Operator] = &[
    operator!("__getitem__", METHOD, "", (input: Tensor, subscript: Vec<Index>) =>
        input.subscript(&subscript)),
    operator!("__setitem__", METHOD, "", (input: Tensor, subscript: Vec<Index>, value: Operand) => {
        let part = input.subscript(&subscript)?;
        match value {
            Operand::Tensor(value) => part.copy_(&value).map(drop),
            Operand::Number(value) => part.fill_(value).map(drop),
        }
    }),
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

impl Tensor {
    fn subscript(&self, parts: &[Index]) -> Result {
        let used = parts.iter().filter(|part| !matches!(part, Index::NewAxis | Index::Ellipsis));
        let Some(skipped) = self.rank().checked_sub(used.count()) else {
            fail!(Index, "too many indices for tensor of dimension {}", self.rank());
        };
        let mut view = self.clone();
        let mut dim = 0;
        for part in parts {
            match *part {
                Index::Ellipsis => dim += skipped as i64,
                Index::Int(index) => view = view.select(dim, index)?,
                Index::NewAxis => {
                    view = view.unsqueeze(dim)?;
                    dim += 1;
                }
                Index::Slice { start, end, step } => {
                    view = view.slice(
                        dim,
                        start.unwrap_or(0),
                        end.unwrap_or(i64::MAX),
                        step.unwrap_or(1),
                    )?;
                    dim += 1;
                }
                _ => return Err(Error::not_modelled("Indexing by a tensor", "")),
            }
        }
        if view.is_same(self) { self.whole() } else { Ok(view) }
    }
}
