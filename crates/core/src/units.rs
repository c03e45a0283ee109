//! Reading and writing sizes and durations.

/// 2¹⁰ bytes.
pub const KIB: u64 = 1 << 10;
/// 2²⁰ bytes.
pub const MIB: u64 = 1 << 20;
/// 2³⁰ bytes.
pub const GIB: u64 = 1 << 30;
/// 2⁴⁰ bytes.
pub const TIB: u64 = 1 << 40;

/// Text that is not a size.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a size: give a number and a unit, such as 512MiB or 1.5GiB")]
pub struct BadSize(String);

/// Reads `1048576`, `20GiB`, `1.5 MB` or `8g`. A bare letter is a binary unit.
pub fn parse_bytes(text: &str) -> Result<u64, BadSize> {
    let bad = || BadSize(text.to_owned());
    let compact = text.trim().replace('_', "").to_ascii_lowercase();
    let (number, unit) =
        compact.split_at(compact.find(|c: char| c.is_alphabetic()).unwrap_or(compact.len()));
    let scale = match unit {
        "" | "b" | "bytes" => 1,
        "k" | "kib" => KIB,
        "m" | "mib" => MIB,
        "g" | "gib" => GIB,
        "t" | "tib" => TIB,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        _ => return Err(bad()),
    };
    if let Ok(whole) = number.trim().parse::<u64>() {
        return whole.checked_mul(scale).ok_or_else(bad);
    }
    let bytes = number.trim().parse::<f64>().map_err(|_| bad())? * scale as f64;
    if scale > 1 && (0.0..u64::MAX as f64).contains(&bytes) { Ok(bytes as u64) } else { Err(bad()) }
}

/// Reads the size of a card. `24`, `24GB`, `24G` and `24 GiB` are all 24 GiB, since memory is sold
/// in binary units whatever the box says. A bare number from 1024 up counts bytes.
pub fn parse_capacity(text: &str) -> Result<u64, BadSize> {
    let typed = text.trim().to_ascii_lowercase();
    let is_gibibytes = typed.replace('_', "").parse::<f64>().is_ok_and(|number| number < 1024.0);
    let binary = match typed.strip_suffix('b') {
        Some(letter_unit) if letter_unit.ends_with(['k', 'm', 'g', 't']) => letter_unit.to_owned(),
        _ if is_gibibytes => typed + "g",
        _ => typed,
    };
    parse_bytes(&binary).map_err(|_| BadSize(text.to_owned()))
}

/// A size in at most four digits, such as `512 B`, `4 KiB` or `1.25 GiB`.
pub fn bytes(size: u64) -> String {
    let units = [(TIB, "TiB"), (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")];
    match units.into_iter().find(|&(scale, _)| size >= scale) {
        Some((scale, unit)) => {
            // Just under 10 GiB must not read as 10 GiB, or a failure makes no sense.
            let value = size as f64 / scale as f64;
            let ticks = if size / scale >= 100 { 10.0 } else { 100.0 };
            let shown = ((value * ticks).round() / ticks).min(if size.is_multiple_of(scale) {
                value
            } else {
                value.ceil() - 1.0 / ticks
            });
            format!("{} {unit}", short(shown))
        }
        None => format!("{size} B"),
    }
}

/// A duration such as `750 ns`, `12.5 µs` or `2 s`.
pub fn duration(nanoseconds: u64) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "µs")];
    match units.into_iter().find(|&(scale, _)| nanoseconds >= scale) {
        Some((scale, unit)) => format!("{} {unit}", short(nanoseconds as f64 / scale as f64)),
        None => format!("{nanoseconds} ns"),
    }
}

fn short(value: f64) -> String {
    let text = if value >= 100.0 { format!("{value:.1}") } else { format!("{value:.2}") };
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// A count with thousands separators.
pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// A size as PyTorch's messages print it: a unit lasts up to and including 1024 of it.
pub(crate) fn pytorch_bytes(size: u64) -> String {
    match [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")].into_iter().find(|&(scale, _)| size > scale) {
        Some((scale, unit)) => format!("{:.2} {unit}", size as f64 / scale as f64),
        None => format!("{size} bytes"),
    }
}

/// A size as TensorFlow's logs print it: any fraction of the unit below is dropped first.
pub(crate) fn tensorflow_bytes(size: u64) -> String {
    match [(TIB, "TiB"), (GIB, "GiB"), (MIB, "MiB")].into_iter().find(|&(scale, _)| size >= scale) {
        Some((scale, unit)) => format!("{:.2}{unit}", (size / (scale / KIB)) as f64 / 1024.0),
        None if size >= KIB => format!("{:.1}KiB", size as f64 / 1024.0),
        None => format!("{size}B"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (text, size) in [
            ("20GiB", 20 * GIB),
            (" 1.5 mib ", 3 * MIB / 2),
            ("2GB", 2_000_000_000),
            ("1_024", KIB),
        ] {
            assert_eq!(parse_bytes(text), Ok(size));
        }
        for text in ["", "-1", "1.5", "GiB", "3 parsecs", "99999999999TiB", "nan", "-2GiB"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_card_is_read_as_its_box_names_it() {
        for text in [
            "24",
            " 24.0 ",
            "24GB",
            "24 gb",
            "24G",
            "24 GiB",
            "24576MB",
            "24576 MiB",
            "25769803776",
        ] {
            assert_eq!(parse_capacity(text), Ok(24 * GIB), "{text}");
        }
        assert_eq!(["0.5", "4096", "512 B"].map(parse_capacity), [Ok(GIB / 2), Ok(4096), Ok(512)]);
        for text in ["", "-24", "1,5 GiB", "GB", "24 cards", "nan", "4096.5"] {
            assert_eq!(parse_capacity(text), Err(BadSize(text.to_owned())));
        }
    }

    #[test]
    fn each_framework_prints_sizes_its_own_way() {
        assert_eq!(
            [bytes(GIB), pytorch_bytes(GIB), tensorflow_bytes(GIB)],
            ["1 GiB", "1024.00 MiB", "1.00GiB"]
        );
        assert_eq!(
            [bytes(100 * KIB), pytorch_bytes(KIB), tensorflow_bytes(KIB)],
            ["100 KiB", "1024 bytes", "1.0KiB"]
        );
        assert_eq!(
            [bytes(10 * GIB - 2 * MIB), bytes(3 * MIB / 2), bytes(GIB - 1)],
            ["9.99 GiB", "1.5 MiB", "1023.9 MiB"]
        );
        assert_eq!([duration(12_500), count(1_234_567)], ["12.5 µs", "1,234,567"]);
    }
}
