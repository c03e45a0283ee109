//! Matrices, and the verdicts on their inverses, in words.

use millpond_core::linalg::{Matrices, Precision, Status, Verdict};
use millpond_core::units::count;
use num_complex::Complex64;

/// A number to so many significant digits, without trailing zeros.
pub fn figure(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits.saturating_sub(1));
    let rounded: f64 = scientific.parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-3..1e5 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

pub(crate) fn complex_figure(value: Complex64, digits: usize) -> String {
    match (value.re, value.im) {
        (re, 0.0) => figure(re, digits),
        (0.0, im) => format!("{}i", figure(im, digits)),
        (re, im) => format!(
            "{}{}{}i",
            figure(re, digits),
            if im < 0.0 { "-" } else { "+" },
            figure(im.abs(), digits)
        ),
    }
}

/// Such as `3 matrices of 2 × 2, float64`.
pub fn batch_sentence(matrices: &Matrices) -> String {
    let batch = matrices.count() as u64;
    let n = count(matrices.order() as u64);
    format!(
        "{} {} of {n} × {n}, {}",
        count(batch),
        if batch == 1 { "matrix" } else { "matrices" },
        matrices.type_name()
    )
}

/// A matrix's index in its batch, such as `7` or `[1, 70]`.
pub fn matrix_label(matrices: &Matrices, index: usize) -> String {
    let mut places = Vec::new();
    let mut rest = index as u64;
    for &size in matrices.shape().iter().rev().skip(2) {
        places.insert(0, rest % size);
        rest /= size;
    }
    if places.len() > 1 { format!("{places:?}") } else { index.to_string() }
}

/// The top left corner of one matrix, in aligned columns.
pub fn matrix_text(matrices: &Matrices, index: usize, corner: usize) -> String {
    let n = matrices.order();
    let shown = corner.min(matrices.order());
    let cell =
        |row: usize, column: usize| complex_figure(matrices.at((index * n + row) * n + column), 6);
    let widths: Vec<usize> = (0..shown)
        .map(|column| (0..shown).map(|row| cell(row, column).len()).max().unwrap_or(0))
        .collect();
    let line = |row| {
        let cells = widths
            .iter()
            .enumerate()
            .map(|(column, &width)| format!("{:>width$}", cell(row, column)));
        cells.chain((shown < n).then(|| "…".to_owned())).collect::<Vec<_>>().join("  ")
    };
    (0..shown).map(line).chain((shown < n).then(|| "…".to_owned())).collect::<Vec<_>>().join("\n")
}

/// Whether one inverse can be trusted, and why. `precision` is the one that it was computed in.
pub fn verdict_sentence(verdict: &Verdict, precision: Precision) -> String {
    let [condition, residual] =
        [(verdict.condition, 4), (verdict.residual, 2)].map(|(value, digits)| {
            value.map_or("too large to hold".to_owned(), |value| figure(value, digits))
        });
    let figures = format!("Its condition number is {condition}, and the residual is {residual}.");
    let limit = 1.0 / precision.epsilon();
    let is_single = precision == Precision::Single;
    let no_trust = format!(
        "It has no inverse that can be trusted in {}.",
        if is_single { "f32" } else { "f64" }
    );
    let advice = match (verdict.invertible_as_typed, is_single) {
        (Some(true), true) => "As typed it is not singular; try f64.",
        (Some(true), false) => "As typed it is not singular.",
        (_, true) => "It may be singular; try f64.",
        (_, false) => "It may be singular.",
    };
    let pivot = verdict.info;
    match (verdict.status, verdict.invertible_as_typed) {
        (Status::Ok, _) => figures,
        (Status::Singular, Some(false)) => {
            format!(
                "It has no inverse. In exact arithmetic on the numbers as typed, pivot {pivot} is \
                 zero."
            )
        }
        (Status::Singular, Some(true)) => {
            format!("{no_trust} Rounding makes pivot {pivot} exactly zero. {advice}")
        }
        (Status::Singular, None) => {
            format!("It has no inverse, since pivot {pivot} is exactly zero.")
        }
        (Status::IllConditioned, _)
            if verdict.condition.is_some_and(|condition| condition <= limit) =>
        {
            format!(
                "{no_trust} {figures} With a residual that large, X·A is nothing like the \
                 identity. {advice}"
            )
        }
        (Status::IllConditioned, _) => {
            let limit = figure(limit, 2);
            format!(
                "{no_trust} {figures} Above 1/ε = {limit}, a rounding error in A may change every \
                 digit of X. {advice}"
            )
        }
        _ => format!(
            "{no_trust} It has a NaN or an infinity, or its inverse is too large for this type."
        ),
    }
}

/// What a report on a batch leads with, if some of its matrices have no trustworthy inverse.
pub fn shortfall_sentence(verdicts: &[Verdict]) -> Option<String> {
    let lacking = verdicts.iter().filter(|verdict| !verdict.is_trustworthy()).count() as u64;
    let verb = if lacking == 1 { "has" } else { "have" };
    (lacking > 0 && verdicts.len() > 1).then(|| {
        format!(
            "{} of {} matrices {verb} no trustworthy inverse.",
            count(lacking),
            count(verdicts.len() as u64)
        )
    })
}

/// How many matrices have each status, and the worst figures among the sound ones.
pub fn tally_sentence(verdicts: &[Verdict]) -> String {
    let with = |status: Status| verdicts.iter().filter(move |verdict| verdict.status == status);
    let tallies = [Status::Ok, Status::IllConditioned, Status::Singular, Status::NonFinite]
        .map(|status| (with(status).count() as u64, status.name()));
    let listed: Vec<String> = tallies
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, name)| format!("{} {name}", count(*n)))
        .collect();
    let worst = with(Status::Ok).filter_map(|verdict| verdict.condition).reduce(f64::max);
    listed.join(", ")
        + &worst.map_or(".".to_owned(), |worst| {
            format!(". The worst condition number among the ok is {}.", figure(worst, 3))
        })
}

#[cfg(test)]
mod tests {
    use super::figure;

    #[test]
    fn figures_are_short() {
        let texts = [0.0, -0.0, 1.5, -2.0 / 3.0, 99_999.0, 2.067e8, 1.2e-7, f64::NAN]
            .map(|value| figure(value, 3));
        assert_eq!(texts, ["0", "0", "1.5", "-0.667", "1e5", "2.07e8", "1.2e-7", "NaN"]);
    }
}
