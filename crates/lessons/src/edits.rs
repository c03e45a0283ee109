//! Goals that limit what a student may change in the program's text.

use crate::error::quoted;
use crate::lesson::normalised;
use crate::seeds::is_word;

/// The characters of a line that are outside its strings, up to any comment, and that part of the line itself.
/// The first is `None` if a string runs on past the line.
fn code(line: &str) -> (Option<String>, &str) {
    let (mut outside, mut quote, mut is_escaped) = (String::new(), None, false);
    for (at, character) in line.char_indices() {
        match (quote, character) {
            (None, '#') => return (Some(outside), line[..at].trim_end()),
            (None, '"' | '\'') => quote = Some(character),
            (None, _) => outside.push(character),
            (Some(open), _) if open == character && !is_escaped => quote = None,
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    (quote.is_none().then_some(outside), line.trim_end())
}

fn statements(program: &str) -> Vec<(u32, &str)> {
    (1..)
        .zip(program.lines())
        .map(|(number, line)| (number, code(line).1))
        .filter(|(_, line)| !line.is_empty())
        .collect()
}

/// The value in `name = value`.
fn value_of<'a>(name: &str, line: &'a str) -> Option<&'a str> {
    line.strip_prefix(name)?.trim_start().strip_prefix('=')
}

/// The first of `names` to which no line gives a plain value.
pub(crate) fn first_unassigned<'a>(program: &str, names: &'a [String]) -> Option<&'a String> {
    let lines = statements(program);
    names.iter().find(|name| !lines.iter().any(|(_, line)| value_of(name, line).is_some_and(is_plain)))
}

/// Whether it can only name a value: it calls nothing, formats nothing and ends with its line.
fn is_plain(value: &str) -> bool {
    let Some(outside) = code(value).0 else { return false };
    outside.chars().all(|c| is_word(c) || " \t.,+-*/<[]".contains(c))
        && outside.matches('[').count() == outside.matches(']').count()
        && !["{", "\"\"\"", "'''"].iter().any(|opener| value.contains(opener))
}

/// The first change other than to comments, blank lines and the values of `names`.
pub(crate) fn first_forbidden(start: &str, program: &str, names: &[String]) -> Option<String> {
    let program = normalised(program);
    let (ours, theirs) = (statements(start), statements(&program));
    for (index, &(number, line)) in theirs.iter().enumerate() {
        let Some(&(_, expected)) = ours.get(index) else { return Some(format!("Line {number} is new.")) };
        match names.iter().find(|name| value_of(name, expected).is_some()).and_then(|name| value_of(name, line)) {
            _ if line == expected => {}
            Some(value) if is_plain(value) => {}
            Some(_) => {
                return Some(format!("Line {number} must give a plain value, with no call or brackets left open."));
            }
            None => return Some(format!("Line {number} should be {}.", quoted(expected))),
        }
    }
    ours.get(theirs.len()).map(|(_, line)| format!("The line {} is missing.", quoted(line)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_values_may_change() {
        let start = "A = 1  # try 2\nB = 2\nprint('#', A)\n";
        let allows = |program: &str| first_forbidden(start, program, &["A".to_owned()]).is_none();
        for value in ["2 * MiB", "[2, 0, 1]", "'a(b):#'", "torch.float64 # (why not)", "1 << 20"] {
            assert!(allows(&format!("\u{feff}# mine\r\n\r\nA={value}\r\nB = 2 \r\nprint('#', A)")), "{value}");
        }
        for value in ["exit()", "1; B = 3", "B = 3", "'''", "''''", "[1,", "1 \\", "f'{exit()}'", "'\\'", "1\nC = 1"] {
            assert!(!allows(&format!("A = {value}\nB = 2\nprint('#', A)")), "{value}");
        }
        for program in ["", "A = 1\nB = 3\nprint('#', A)", "A = 1\nB = 2\nprint('#', B)", "A = 1\nB = 2"] {
            assert!(!allows(program), "{program}");
        }
    }
}
