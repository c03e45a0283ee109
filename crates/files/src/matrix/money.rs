//! Sums of money that a table's commas would cut in two, as `$1,200` is where it has no quotes.

use super::number::CURRENCIES;
use crate::FileError;
use std::ops::RangeInclusive;

fn is_digits(text: &str, count: RangeInclusive<usize>) -> bool {
    count.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the two, with a comma between them, are one sum.
fn is_one_sum(before: &str, after: &str) -> bool {
    let is_sign = |c: char| "(+-− ".contains(c);
    let before = before.trim_start_matches(is_sign);
    let after = after.trim_end().trim_end_matches(')');
    let whole = |text| str::split_once(text, '.').map_or(text, |(whole, _)| whole);
    if let Some(amount) = before.strip_prefix(CURRENCIES) {
        let amount = amount.trim_start_matches(is_sign);
        let has_cents =
            before.starts_with('€') && is_digits(after, 2..=2) && is_digits(whole(amount), 1..=9);
        return has_cents || (is_digits(amount, 1..=3) && is_digits(whole(after), 3..=3));
    }
    let rest = after.strip_suffix(CURRENCIES).map(str::trim_end);
    is_digits(whole(before), 1..=9) && rest.is_some_and(|rest| is_digits(whole(rest), 2..=3))
}

/// For a table whose delimiter is the comma.
pub fn check_uncut(text: &str) -> Result<(), FileError> {
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| line.contains(CURRENCIES)) {
        let unquoted = line.split('"').step_by(2);
        let mut neighbours = unquoted.flat_map(|part| part.split(',').zip(part.split(',').skip(1)));
        if let Some((before, after)) = neighbours.find(|(before, after)| is_one_sum(before, after))
        {
            let sum = format!("{},{}", before.trim(), after.trim());
            let advice = "Put quotes around each sum, or a space after each comma that ends a cell";
            return Err(FileError::at(
                number,
                format!("`{sum}` can be one sum of money or two cells. {advice}"),
            ));
        }
    }
    Ok(())
}
