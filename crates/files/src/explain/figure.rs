//! Sizes as error messages print them, in lower case and with no space before the unit.

/// Each with its power of 1024. MPS writes `GB` and TensorFlow `G` for what is a GiB.
const UNITS: [(&str, i32); 15] = [
    ("bytes", 0),
    ("kib", 1),
    ("mib", 2),
    ("gib", 3),
    ("tib", 4),
    ("pib", 5),
    ("kb", 1),
    ("mb", 2),
    ("gb", 3),
    ("tb", 4),
    ("b", 0),
    ("k", 1),
    ("m", 2),
    ("g", 3),
    ("t", 4),
];
/// No allocator takes a larger request.
pub(super) const LARGEST: u64 = 1 << 60;

fn is_in_number(c: char) -> bool {
    c.is_ascii_digit() || c == '.' || c == ','
}

/// The last mark is the decimal one, be it a point or a comma. But bytes have no fraction, and no
/// message prints three decimals, so those commas group thousands.
fn in_bytes(number: &str, power: i32) -> Option<u64> {
    let number = number.trim_start_matches(['.', ',']);
    let has_fraction =
        |&mark: &usize| power > 0 && !(number[mark..].starts_with(',') && number.len() - mark == 4);
    let (whole, fraction) =
        number.split_at(number.rfind(['.', ',']).filter(has_fraction).unwrap_or(number.len()));
    let value: f64 = (whole.replace(['.', ','], "") + &fraction.replace(',', ".")).parse().ok()?;
    Some(((value * 1024f64.powi(power)) as u64).min(LARGEST))
}

/// The size that a text begins with.
pub(super) fn leading_size(text: &str) -> Option<u64> {
    let rest = text.trim_start_matches(is_in_number);
    let (unit, power) = UNITS.into_iter().find(|(unit, _)| rest.starts_with(unit))?;
    let is_start_of_word =
        unit.len() == 1 && rest[1..].starts_with(|c: char| c.is_ascii_alphabetic());
    in_bytes(&text[..text.len() - rest.len()], power).filter(|_| !is_start_of_word)
}

/// The size that a text ends with.
pub(super) fn trailing_size(text: &str) -> Option<u64> {
    let (rest, power) =
        UNITS.into_iter().find_map(|(unit, power)| Some((text.strip_suffix(unit)?, power)))?;
    in_bytes(&rest[rest.trim_end_matches(is_in_number).len()..], power)
}

#[test]
fn a_comma_marks_decimals_or_thousands() {
    let sizes = [
        "2,50gib",
        "2.50gb.",
        "2,560mib",
        "2.560,00mib",
        "2,560.00mib",
        "2,684,354,560bytes",
        "2.5g(",
    ];
    assert_eq!(sizes.map(leading_size), [Some(5 << 29); 7]);
    assert_eq!(trailing_size("isfree.2,50gib"), Some(5 << 29));
    assert_eq!(["5buffers", "gib", "12"].map(leading_size), [None; 3]);
}
