//! Numbers as locales and languages write them.

/// The real part, and the imaginary one if it was written.
pub type Parts = (f64, Option<f64>);

const GROUP_SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The decimal mark that a cell must be using. `1,234` could be either.
pub fn decimal_mark(cell: &str) -> Option<char> {
    let cell = cell.trim_end_matches(['$', '€', '£', '¥', ' ', '\u{a0}']);
    let last = cell.rfind(['.', ','])?;
    let (mark, before, after) = (char::from(cell.as_bytes()[last]), &cell[..last], &cell[last + 1..]);
    let digits = before.trim_start_matches(|c: char| !c.is_ascii_digit());
    let could_group =
        after.trim_end_matches([')', '%']).len() == 3 && (1..=3).contains(&digits.len()) && !digits.starts_with('0');
    match before.rfind(['.', ',']) {
        Some(_) if before.contains(mark) && !cell.contains(['i', 'j']) => Some(if mark == '.' { ',' } else { '.' }),
        None if could_group => None,
        _ => Some(mark),
    }
}

fn real(text: &str, mark: char) -> Option<f64> {
    if let (Ok(number), '.') = (text.parse(), mark) {
        return Some(number);
    }
    let (whole, fraction) = text.split_at(text.find([mark, 'e', 'E', 'd', 'D']).unwrap_or(text.len()));
    let mut groups = whole.split(|c| matches!(c, '.' | ',') || GROUP_SPACES.contains(&c));
    let first = groups.next()?;
    let groups: Vec<&str> = groups.collect();
    let leading = first.trim_start_matches(['+', '-']);
    groups
        .iter()
        .all(|group| group.len() == 3 && (1..=3).contains(&leading.len()) && !leading.starts_with('0'))
        .then_some(())?;
    // Fortran writes its exponents with a D.
    format!("{first}{}{}", groups.concat(), fraction.replace(mark, ".").replace(['d', 'D'], "e")).parse().ok()
}

/// Takes signs, exponents, grouped digits, fractions, percentages, currency, accountants' brackets, and `1+2i` or `(1+2j)`.
pub fn parse(cell: &str, mark: char) -> Option<Parts> {
    if let Some(number) = cell.parse().ok().filter(|_| mark == '.') {
        return Some((number, None));
    }
    let cell = cell.trim().replace(['−', '–'], "-").replace('∞', "inf").replace(['$', '€', '£', '¥'], "");
    let cell = cell.trim();
    let inner = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let Some(sum) = inner.unwrap_or(cell).strip_suffix(['i', 'j']) else {
        let (text, sign) =
            inner.map_or((cell, 1.0), |inner| (inner, if inner.starts_with(['-', '+']) { 1.0 } else { -1.0 }));
        let (text, divisor) = match text.split_once('/') {
            Some((above, below)) => (above, real(below, mark)?),
            None => text.strip_suffix('%').map_or((text, 1.0), |rest| (rest.trim_end(), 100.0)),
        };
        return Some((sign * real(text, mark)? / divisor, None));
    };
    let sum = sum.replace(' ', "").replace("+-", "-");
    let is_sign = |&(at, _): &(usize, &str)| !sum[..at].ends_with(['e', 'E']);
    let (re, im) = sum.split_at(sum.rmatch_indices(['+', '-']).find(is_sign).map_or(0, |(at, _)| at));
    let im = if matches!(im, "" | "+" | "-") { real(&format!("{im}1"), mark) } else { real(im, mark) };
    Some((if re.is_empty() { 0.0 } else { real(re, mark)? }, Some(im?)))
}
