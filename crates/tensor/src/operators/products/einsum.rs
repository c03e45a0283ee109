//! `einsum`: every operand is given the same dimensions, and they are multiplied from the left.

use super::contractions::sum_of_products;
use super::equation::{Equation, Subscript};
use crate::prelude::*;

/// One of the dimensions that all operands come to share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// Its place within the longest ellipsis.
    Hidden(usize),
    Letter(char),
}

struct Axis {
    label: Label,
    size: u64,
    /// The operands, still to be multiplied, in which its size is not 1.
    holders: usize,
}

/// The labels of some subscripts, whose ellipsis stands for these places.
fn labels(subscripts: &[Subscript], hidden: std::ops::Range<usize>) -> Vec<Label> {
    let spell = |subscript: &Subscript| match *subscript {
        Subscript::Letter(letter) => vec![Label::Letter(letter)],
        Subscript::Ellipsis => hidden.clone().map(Label::Hidden).collect(),
    };
    subscripts.iter().flat_map(spell).collect()
}

/// How many dimensions an operand's ellipsis stands for.
fn hidden_rank(number: usize, subscripts: &[Subscript], operand: &Tensor) -> Result<usize> {
    let has_ellipsis = subscripts.contains(&Subscript::Ellipsis);
    let letters = subscripts.len() - usize::from(has_ellipsis);
    let rank = operand.rank();
    match rank.checked_sub(letters) {
        Some(hidden) if has_ellipsis || hidden == 0 => Ok(hidden),
        _ => {
            let (relation, ending) = match has_ellipsis {
                true => ("is more than", ""),
                false => ("does not match", " and no ellipsis was given"),
            };
            fail!(
                Runtime,
                "einsum(): the number of subscripts in the equation ({letters}) {relation} the \
                 number of dimensions ({rank}) for operand {number}{ending}"
            )
        }
    }
}

pub(super) fn einsum(text: &str, operands: &[Tensor]) -> Result {
    if operands.is_empty() {
        fail!(
            Value,
            "einsum(): must specify the equation string and at least one operand, or at least one \
             operand and its subscripts list"
        );
    }
    let equation = Equation::parse(text, operands.len())?;
    let hidden: Vec<usize> = (0..operands.len())
        .map(|number| hidden_rank(number, &equation.inputs[number], &operands[number]))
        .collect::<Result<_>>()?;
    let longest = hidden.iter().copied().max().unwrap_or(0);
    let inputs: Vec<Vec<Label>> = (equation.inputs.iter().zip(hidden))
        .map(|(subscripts, own)| labels(subscripts, longest - own..longest))
        .collect();
    let output = labels(&equation.output, 0..longest);

    // The result's dimensions come first, and then those that are summed.
    let mut summed = inputs.concat();
    summed.retain(|label| !output.contains(label));
    summed.sort_unstable();
    summed.dedup();
    let axis = |&label: &Label| Axis { label, size: 1, holders: 0 };
    let mut axes: Vec<Axis> = output.iter().chain(&summed).map(axis).collect();
    let aligned: Vec<Tensor> = (0..operands.len())
        .map(|number| align(number, &operands[number], &inputs[number], &mut axes))
        .collect::<Result<_>>()?;

    let mut aligned = aligned.into_iter();
    let first = aligned.next().expect("there is an operand");
    let result = aligned.try_fold(first, |a, b| contract([a, b], &mut axes, output.len()))?;
    match operands.len() {
        _ if summed.is_empty() => Ok(result),
        1 => result.sum_over(&(output.len() as i64..axes.len() as i64).collect::<Ints>(), false),
        _ => result.view(&result.sizes()[..output.len()]),
    }
}

/// A view of an operand with one dimension for each axis, in their order.
fn align(number: usize, operand: &Tensor, labels: &[Label], axes: &mut [Axis]) -> Result {
    let mut view = operand.clone();
    let mut placed: Vec<Label> = Vec::new();
    for &label in labels {
        let dim = placed.len();
        let size = view.shape()[dim];
        if let (Some(earlier), Label::Letter(letter)) =
            (placed.iter().position(|&other| other == label), label)
        {
            let other = view.shape()[earlier];
            if size != other {
                fail!(
                    Runtime,
                    "einsum(): subscript {letter} is repeated for operand {number} but the sizes \
                     don't match, {size} != {other}"
                );
            }
            view =
                view.diagonal(0, earlier as i64, dim as i64)?.movedim(&[-1], &[earlier as i64])?;
            continue;
        }
        let axis = axes.iter_mut().find(|axis| axis.label == label).expect("each label has one");
        axis.meet(size, dim, number)?;
        placed.push(label);
    }
    let mut order = Ints::new();
    for axis in axes {
        match placed.iter().position(|&label| label == axis.label) {
            Some(dim) => order.push(dim as i64),
            None => {
                order.push(view.rank() as i64);
                view = view.unsqueeze(-1)?;
            }
        }
    }
    view.permute(&order)
}

impl Axis {
    /// Notes its size in dimension `dim` of an operand.
    fn meet(&mut self, size: u64, dim: usize, operand: usize) -> Result<()> {
        let earlier = self.size;
        match self.label {
            _ if size == 1 => return Ok(()),
            _ if earlier == 1 || earlier == size => {}
            Label::Hidden(_) => fail!(
                Runtime,
                "einsum(): dimension {dim} covered by ellipsis in operand {operand}has size {size} \
                 which does not broadcast with previously seen ellipsis with size {earlier} for \
                 the respective dimension"
            ),
            Label::Letter(letter) => fail!(
                Runtime,
                "einsum(): subscript {letter} has size {size} for operand {operand} which does not \
                 broadcast with previously seen size {earlier}"
            ),
        }
        self.size = size;
        self.holders += 1;
        Ok(())
    }
}

/// Multiplies two operands, and sums over each axis after the first `kept` that no other has.
fn contract(mut pair: [Tensor; 2], axes: &mut [Axis], kept: usize) -> Result {
    let mut together = Ints::new();
    let mut alone = [Ints::new(), Ints::new()];
    for (dim, axis) in axes.iter_mut().enumerate().skip(kept) {
        let dims = match pair.each_ref().map(|side| side.shape()[dim] != 1) {
            [false, false] => continue,
            [true, true] => {
                axis.holders -= 1;
                &mut together
            }
            [_, is_right] => &mut alone[usize::from(is_right)],
        };
        if axis.holders == 1 {
            dims.push(dim as i64);
        }
    }
    for (side, dims) in pair.iter_mut().zip(&alone).filter(|(_, dims)| !dims.is_empty()) {
        *side = side.sum_over(dims, true)?;
    }
    sum_of_products(&pair[0], &pair[1], &together)
}
