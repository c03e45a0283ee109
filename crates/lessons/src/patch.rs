//! Solutions and cheats that are written as changes to the starting program.

use crate::LessonError;
use crate::sections::Fence;

/// Lines that begin with `-` go, those with `+` come, and the rest say where. `@@` separates the places.
pub(crate) fn apply(program: &str, diff: &Fence) -> Result<String, LessonError> {
    let mut lines: Vec<&str> = program.lines().map(str::trim_end).collect();
    let numbered: Vec<(u32, &str)> = (diff.line + 1..).zip(diff.text.lines().map(str::trim_end)).collect();
    for hunk in numbered.split(|(_, line)| line.starts_with("@@")).filter(|hunk| !hunk.is_empty()) {
        if let Some(&(number, _)) = hunk.iter().find(|(_, line)| !line.is_empty() && !line.starts_with(['+', '-', ' ']))
        {
            return Err(LessonError::at(number, "each line of a diff begins with `+`, `-`, a space or `@@`"));
        }
        let side = |other: char| -> Vec<&str> {
            hunk.iter()
                .filter(|(_, line)| !line.starts_with(other))
                .map(|(_, line)| line.get(1..).unwrap_or(""))
                .collect()
        };
        let (old, new) = (side('+'), side('-'));
        let places: Vec<usize> = (0..=lines.len()).filter(|&at| lines[at..].starts_with(&old)).take(2).collect();
        let cause = match places[..] {
            [at] => {
                lines.splice(at..at + old.len(), new);
                continue;
            }
            [] => "the starting program does not have these lines",
            _ => "this fits several places in the starting program: add a line that says which",
        };
        return Err(LessonError::at(hunk[0].0, cause));
    }
    Ok(lines.join("\n") + "\n")
}
