//! The equation that `einsum` is given, such as `bij,bjk->bik`.

use crate::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subscript {
    Ellipsis,
    Letter(char),
}

pub(super) struct Equation {
    pub inputs: Vec<Vec<Subscript>>,
    pub output: Vec<Subscript>,
}

impl Equation {
    pub fn parse(text: &str, operands: usize) -> Result<Self> {
        let (left, right) = text.split_once("->").map_or((text, None), |(a, b)| (a, Some(b)));
        let inputs = parse_inputs(left, operands)?;
        let output = match right {
            Some(right) => parse_output(right, left.len() + 2, &inputs)?,
            None => implied_output(&inputs),
        };
        Ok(Self { inputs, output })
    }
}

fn parse_inputs(text: &str, operands: usize) -> Result<Vec<Vec<Subscript>>> {
    let mut inputs = vec![Vec::new()];
    let mut characters = text.char_indices();
    while let Some((index, character)) = characters.next() {
        let operand = inputs.len() - 1;
        match character {
            ' ' => {}
            ',' if inputs.len() == operands => fail!(
                Runtime,
                "einsum(): fewer operands were provided than specified in the equation"
            ),
            ',' => inputs.push(Vec::new()),
            '.' if inputs[operand].contains(&Subscript::Ellipsis) => fail!(
                Runtime,
                "einsum(): found '.' for operand {operand} for which an ellipsis was already found"
            ),
            '.' if text[index..].starts_with("...") => {
                characters.nth(1);
                inputs[operand].push(Subscript::Ellipsis);
            }
            '.' => fail!(
                Runtime,
                "einsum(): found '.' for operand {operand} that is not part of any ellipsis"
            ),
            'a'..='z' | 'A'..='Z' => inputs[operand].push(Subscript::Letter(character)),
            _ => return invalid_subscript(index),
        }
    }
    if inputs.len() != operands {
        fail!(Runtime, "einsum(): more operands were provided than specified in the equation");
    }
    Ok(inputs)
}

/// `start` is the text's place in the whole equation.
fn parse_output(text: &str, start: usize, inputs: &[Vec<Subscript>]) -> Result<Vec<Subscript>> {
    let mut output = Vec::new();
    let mut characters = text.char_indices();
    while let Some((index, character)) = characters.next() {
        let letter = Subscript::Letter(character);
        match character {
            ' ' => {}
            '.' if output.contains(&Subscript::Ellipsis) => fail!(
                Runtime,
                "einsum(): found '.' for output but an ellipsis (...) was already found"
            ),
            '.' if text[index..].starts_with("...") => {
                characters.nth(1);
                output.push(Subscript::Ellipsis);
            }
            '.' => fail!(
                Runtime,
                "einsum(): found '.' for output that is not part of any ellipsis (...)"
            ),
            _ if !character.is_ascii_alphabetic() => return invalid_subscript(start + index),
            _ if output.contains(&letter) => fail!(
                Runtime,
                "einsum(): output subscript {character} appears more than once in the output"
            ),
            _ if !inputs.iter().any(|input| input.contains(&letter)) => fail!(
                Runtime,
                "einsum(): output subscript {character} does not appear in the equation for any \
                 input operand"
            ),
            _ => output.push(letter),
        }
    }
    Ok(output)
}

fn invalid_subscript<T>(index: usize) -> Result<T> {
    fail!(
        Runtime,
        "einsum(): invalid subscript given at index {index} in the equation string, subscripts \
         must be in [a-zA-Z]"
    )
}

/// The ellipsis, and then each letter that appears once, in order.
fn implied_output(inputs: &[Vec<Subscript>]) -> Vec<Subscript> {
    let mut letters = inputs.concat();
    letters.retain(|&subscript| subscript != Subscript::Ellipsis);
    letters.sort_unstable();
    let single = letters.chunk_by(Subscript::eq).filter(|run| run.len() == 1).map(|run| run[0]);
    [Subscript::Ellipsis].into_iter().chain(single).collect()
}
