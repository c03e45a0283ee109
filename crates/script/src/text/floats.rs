//! Floating-point numbers as Python prints them.

fn special(value: f64) -> Option<String> {
    (!value.is_finite()).then(|| {
        if value.is_nan() {
            "nan"
        } else if value > 0.0 {
            "inf"
        } else {
            "-inf"
        }
        .to_owned()
    })
}

/// Splits Rust's `1.5e3`.
fn parts(text: &str) -> (&str, i32) {
    text.split_once('e')
        .map_or((text, 0), |(digits, exponent)| (digits, exponent.parse().unwrap_or(0)))
}

fn with_exponent(digits: &str, exponent: i32) -> String {
    format!("{digits}e{}{:02}", if exponent < 0 { '-' } else { '+' }, exponent.abs())
}

/// The shortest text that reads back as the same number.
pub(crate) fn float_repr(value: f64) -> String {
    special(value).unwrap_or_else(|| match parts(&format!("{value:e}")) {
        (_, -4..16) if value.fract() == 0.0 => format!("{value}.0"),
        (_, -4..16) => value.to_string(),
        (digits, exponent) => with_exponent(digits, exponent),
    })
}

pub(crate) fn fixed(value: f64, precision: usize) -> String {
    special(value).unwrap_or_else(|| format!("{value:.precision$}"))
}

pub(crate) fn scientific(value: f64, precision: usize) -> String {
    special(value).unwrap_or_else(|| {
        let text = format!("{value:.precision$e}");
        let (digits, exponent) = parts(&text);
        with_exponent(digits, exponent)
    })
}

/// The `g` format. With `keep_point`, the form for a precision without a type, which always shows a fraction.
pub(super) fn general(value: f64, precision: usize, keep_point: bool) -> String {
    let trimmed = |digits: &str| {
        if digits.contains('.') {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
        .to_owned()
    };
    special(value).unwrap_or_else(|| {
        let significant = precision.max(1);
        let text = format!("{value:.*e}", significant - 1);
        let (digits, exponent) = parts(&text);
        if exponent < -4 || exponent >= significant as i32 - i32::from(keep_point) {
            return with_exponent(&trimmed(digits), exponent);
        }
        let plain = trimmed(&fixed(value, (significant as i32 - 1 - exponent) as usize));
        if keep_point && !plain.contains('.') { plain + ".0" } else { plain }
    })
}
