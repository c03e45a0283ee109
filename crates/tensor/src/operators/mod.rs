//! The operators, in a file or folder for each family.

mod arithmetic;
mod copies;
pub mod creation;
pub mod indexing;
pub mod random;
mod reductions;
mod reshaping;
mod views;

pub use copies::Conversion;

use crate::table::Operator;

pub(crate) const FAMILIES: &[&[Operator]] = &[
    creation::OPERATORS,
    copies::OPERATORS,
    views::OPERATORS,
    reshaping::OPERATORS,
    // Elementwise.
    arithmetic::OPERATORS,
    random::OPERATORS,
    // Reductions, normalisation and losses.
    reductions::SUMS,
    // Products, and joining and splitting.

    // Indexing and sorting.
    indexing::OPERATORS,
];
