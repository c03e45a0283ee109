//! Floating-point numbers as Python prints them.

fn not_finite(value: f64) -> Option<String> {
    match value {
        f64::INFINITY => Some("inf".to_owned()),
        f64::NEG_INFINITY => Some("-inf".to_owned()),
        _ => value.is_nan().then(|| "nan".to_owned()),
    }
}

/// Splits Rust's `1.5e3`.
fn parts(text: &str) -> (&str, i32) {
    text.split_once('e')
        .map_or((text, 0), |(digits, exponent)| (digits, exponent.parse().unwrap_or(0)))
}

fn with_exponent(digits: &str, exponent: i32) -> String {
    format!("{digits}e{exponent:+03}")
}

/// The shortest text that reads back as the same number.
pub fn float_repr(value: f64) -> String {
    not_finite(value).unwrap_or_else(|| match parts(&format!("{value:e}")) {
        (_, -4..16) if value.fract() == 0.0 => format!("{value}.0"),
        (_, -4..16) => value.to_string(),
        (digits, exponent) => with_exponent(digits, exponent),
    })
}

/// The `f` format.
pub fn fixed(value: f64, precision: usize) -> String {
    not_finite(value).unwrap_or_else(|| format!("{value:.precision$}"))
}

/// The `e` format.
pub fn scientific(value: f64, precision: usize) -> String {
    not_finite(value).unwrap_or_else(|| {
        let text = format!("{value:.precision$e}");
        let (digits, exponent) = parts(&text);
        with_exponent(digits, exponent)
    })
}

/// The variants of the `g` format.
#[derive(Clone, Copy)]
pub(super) struct General {
    pub keeps_zeros: bool,
    /// Whether a whole number ends in `.0`, as it does under a precision with no type.
    pub shows_fraction: bool,
}

impl General {
    pub fn format(self, value: f64, precision: usize) -> String {
        if let Some(text) = not_finite(value) {
            return text;
        }
        let significant = precision.max(1);
        let text = format!("{value:.*e}", significant - 1);
        let (digits, exponent) = parts(&text);
        if exponent < -4 || exponent >= significant as i32 - i32::from(self.shows_fraction) {
            return with_exponent(self.trimmed(digits), exponent);
        }
        let plain = fixed(value, (significant as i32 - 1 - exponent) as usize);
        let plain = self.trimmed(&plain);
        let needs_fraction = self.shows_fraction && !plain.contains('.');
        format!("{plain}{}", if needs_fraction { ".0" } else { "" })
    }

    fn trimmed(self, digits: &str) -> &str {
        if self.keeps_zeros || !digits.contains('.') {
            return digits;
        }
        digits.trim_end_matches('0').trim_end_matches('.')
    }
}

/// Adds the decimal point that the `#` flag asks for.
pub(super) fn with_point(mut text: String) -> String {
    if !text.contains(['.', 'n']) {
        text.insert(text.find('e').unwrap_or(text.len()), '.');
    }
    text
}
