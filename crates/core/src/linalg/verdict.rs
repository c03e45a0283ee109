//! Whether an inverse can be trusted.

use super::Precision;
use serde::{Deserialize, Serialize};

/// A singular matrix leaves a residual of at least 1, whatever is offered as its inverse. Half of
/// that leaves room for rounding in the residual itself.
const MAX_RESIDUAL: f64 = 0.5;

/// Whether a matrix has an inverse that can be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// None of the others holds.
    Ok,
    /// A pivot is exactly zero: as it was computed, or in exact arithmetic on the numbers as they
    /// were typed.
    Singular,
    /// The matrix has a NaN or an infinity, or its inverse overflows.
    NonFinite,
    /// The condition number exceeds 1/ε, or the residual is too large to show that an inverse
    /// exists.
    IllConditioned,
}

impl Status {
    /// As reports write it, such as `ill-conditioned`.
    pub fn name(self) -> &'static str {
        ["ok", "singular", "non-finite", "ill-conditioned"][self as usize]
    }
}

/// The status of one inverse, with the figures behind it. A figure that is not finite is `None`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What the figures come to.
    pub status: Status,
    /// The pivot, from 1, that was zero; otherwise 0.
    pub info: i32,
    /// ‖A‖·‖X‖ in the 1-norm, where X is the computed inverse. `None` if there is no X.
    pub condition: Option<f64>,
    /// ‖I − X·A‖, or where that is too large and ‖I − A·X‖ is smaller, that.
    pub residual: Option<f64>,
    /// Whether the matrix has an inverse as it was typed. `None` unless exact arithmetic had to
    /// decide that, and could.
    pub invertible_as_typed: Option<bool>,
}

impl Verdict {
    /// For a matrix or an inverse with a NaN or an infinity.
    pub const NON_FINITE: Self = Self {
        status: Status::NonFinite,
        info: 0,
        condition: None,
        residual: None,
        invertible_as_typed: None,
    };

    /// For a matrix whose pivot of this number, from 1, is exactly zero.
    pub fn singular(pivot: i32) -> Self {
        Self { status: Status::Singular, info: pivot, ..Self::NON_FINITE }
    }

    /// Ok or ill-conditioned, by what `precision` can bear.
    pub fn measured(condition: f64, residual: f64, precision: Precision) -> Self {
        let is_sound = condition <= 1.0 / precision.epsilon() && residual < MAX_RESIDUAL;
        let [condition, residual] =
            [condition, residual].map(|figure| figure.is_finite().then_some(figure));
        let status = if is_sound { Status::Ok } else { Status::IllConditioned };
        Self { status, info: 0, condition, residual, invertible_as_typed: None }
    }

    /// With what exact arithmetic found: the number of the first zero pivot, if there is one.
    #[must_use]
    pub fn decided(self, zero_pivot: Option<i32>) -> Self {
        Self {
            invertible_as_typed: Some(zero_pivot.is_none()),
            ..zero_pivot.map_or(self, Self::singular)
        }
    }

    /// Whether the computed numbers may be offered as the inverse.
    pub fn is_trustworthy(&self) -> bool {
        self.status == Status::Ok
    }
}
