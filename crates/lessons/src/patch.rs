//! Solutions and cheats that are written as changes to the starting program.

use crate::LessonError;
use crate::sections::Fence;

/// Each takes a search of the whole program.
const MAX_PLACES: usize = 20;

/// With a line end before and after each, so that one such text is found in another only as whole
/// lines.
fn framed<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.fold("\n".to_owned(), |text, line| text + line + "\n")
}

/// Lines that begin with `-` go, those with `+` come, and the rest say where. `@@` separates the
/// places.
pub(crate) fn apply(program: &str, diff: &Fence) -> Result<String, LessonError> {
    let mut text = framed(program.lines().map(str::trim_end));
    let numbered: Vec<(u32, &str)> =
        (diff.line + 1..).zip(diff.text.lines().map(str::trim_end)).collect();
    let hunks = numbered.split(|(_, line)| line.starts_with("@@")).filter(|hunk| !hunk.is_empty());
    for (index, hunk) in hunks.enumerate() {
        let fail = |cause: &str| LessonError::at(hunk[0].0, cause);
        if index == MAX_PLACES {
            return Err(fail(&format!(
                "the diff passes the limit of {MAX_PLACES} places: give the whole program"
            )));
        }
        if let Some(&(number, _)) =
            hunk.iter().find(|(_, line)| !line.is_empty() && !line.starts_with(['+', '-', ' ']))
        {
            return Err(LessonError::at(
                number,
                "each line of a diff begins with `+`, `-`, a space or `@@`",
            ));
        }
        let side = |other: char| {
            framed(
                hunk.iter()
                    .filter(|(_, line)| !line.starts_with(other))
                    .map(|(_, line)| line.get(1..).unwrap_or("")),
            )
        };
        let (old, new) = (side('+'), side('-'));
        let at = text
            .find(&old)
            .ok_or_else(|| fail("the starting program does not have these lines"))?;
        if text[at + 1..].contains(&old) {
            return Err(fail(
                "this fits several places in the starting program: add a line that says which",
            ));
        }
        text.replace_range(at..at + old.len(), &new);
    }
    Ok(text.split_off(1))
}
