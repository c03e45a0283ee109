//! Finding out whether a table's `1,234` is a thousand and more, or one and a bit.

use super::DecimalMark::{self, Comma, Point};
use super::number::{self, CURRENCIES};
use super::{Choice, MatrixError};

/// The only mark under which the cell is a number.
fn needed_mark(cell: &str) -> Option<DecimalMark> {
    match [Point, Comma].map(|mark| number::parse::<f64>(cell, mark).is_some()) {
        [true, false] => Some(Point),
        [false, true] => Some(Comma),
        _ => None,
    }
}

/// Money seldom has three decimals, and `$1,200` and `1.200 €` are how each convention groups it.
fn mark_of_money(cell: &str) -> Option<DecimalMark> {
    let (before, after) = cell.split_once(CURRENCIES)?;
    let is_leading = after.starts_with(|c: char| c.is_ascii_digit() || "(-−".contains(c));
    let mark = if is_leading { Point } else { Comma };
    (if is_leading { after } else { before }).contains(mark.other().character()).then_some(mark)
}

/// The mark that the cells, each with its line, must be using.
pub fn mark<'a>(
    cells: impl Iterator<Item = (u32, &'a str)> + Clone,
    delimiter: Option<u8>,
) -> Result<DecimalMark, MatrixError> {
    let mut marked = cells.clone().filter(|(_, cell)| cell.contains(['.', ',']));
    let by = |evidence: fn(&str) -> Option<DecimalMark>| {
        marked.clone().find_map(|(_, cell)| evidence(cell))
    };
    if let Some(mark) = by(needed_mark).or_else(|| by(mark_of_money)) {
        return Ok(mark);
    }
    // Programs write a point, so that is in doubt only in a spreadsheet's cells: between
    // semicolons, as money, or as `1.200` beside `300`, where the zeros would hardly have been
    // written as decimals.
    let is_mixed = delimiter == Some(b'\t') && cells.clone().any(|(_, cell)| !cell.contains('.'));
    let may_group_by_points = |cell: &str| {
        delimiter == Some(b';') || cell.contains(CURRENCIES) || (is_mixed && cell.ends_with('0'))
    };
    let is_in_doubt = |(_, cell): &(u32, &str)| {
        (cell.contains(',') || may_group_by_points(cell)) && number::is_number(cell)
    };
    let Some((line, cell)) = marked.find(is_in_doubt) else { return Ok(Point) };
    let [grouped, fractional] = [cell.replace(['.', ','], ""), cell.replace(',', ".")];
    let cause = format!(
        "`{cell}` can be read in two ways, as the whole number {grouped} or as the decimal \
         {fractional}, and no other cell shows which"
    );
    Err(Choice::Decimal.needed(line, cause))
}
