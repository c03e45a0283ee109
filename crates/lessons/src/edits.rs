//! Goals that limit what a student may change in the program's text.

use crate::error::quoted;
use millpond_script::{Change, Outline};

/// Fails unless the starting program gives each of `names` a plain value.
pub(crate) fn check_assigned(program: &str, names: &[String]) -> Result<(), String> {
    let outline = Outline::parse(program).ok_or("the starting program is not valid Python")?;
    match names.iter().find(|name| !outline.gives_plain_value(name)) {
        Some(name) => {
            Err(format!("the starting program has no line {}", quoted(&format!("{name} = VALUE"))))
        }
        None => Ok(()),
    }
}

/// The first change other than to comments, layout and the values of `names`.
pub(crate) fn first_forbidden(start: &str, program: &str, names: &[String]) -> Option<String> {
    let Some((ours, theirs)) = Outline::parse(start).zip(Outline::parse(program)) else {
        return Some("The program must be valid Python first.".to_owned());
    };
    let text_of = |line: u32| quoted(start.lines().nth(line as usize - 1).unwrap_or_default());
    Some(match theirs.first_change(&ours, names)? {
        Change::Added { line } => format!("Line {line} is new."),
        Change::Missing { original } => format!("The line {} is missing.", text_of(original)),
        Change::Altered { line, original } => {
            format!("Line {line} should be {}.", text_of(original))
        }
        Change::NotPlain { line } => {
            format!(
                "Line {line} must give a plain value, made of literals, names and operators, with \
                 no call."
            )
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str =
        "A = 1  # try 2\nB = 2\nfor i in range(A):\n    print('#', A)\n    print(B)\n";

    fn complaint(old: &str, new: &str) -> Option<String> {
        assert!(START.contains(old));
        first_forbidden(START, &START.replacen(old, new, 1), &["A".to_owned()])
    }

    #[test]
    fn a_named_value_may_be_any_plain_one() {
        for value in [
            "(2, 0, 1)",
            "(3 * MiB) // 2",
            "2, 0",
            "[\n  2,  # first\n  0,\n][::-1]",
            "1 + \\\n 2",
            "{'a(b):#': -1 << 20}",
            "torch.float64 # (why not)",
            "2**10 if B >= 2 else None",
            "\"\"\"best-fit\"\"\"",
        ] {
            assert_eq!(complaint("1  # try 2", value), None, "{value}");
        }
        for value in [
            "exit()",
            "(B := 3)",
            "f'{exit()}'",
            "lambda: 1",
            "[B for B in [1]]",
            "[1][exit()]",
            "{1: exit()}",
        ] {
            assert!(
                complaint("1", value)
                    .is_some_and(|text| text.starts_with("Line 1 must give a plain")),
                "{value}"
            );
        }
        for value in ["1; B = 3", "B = 3", "\'\'\'", "[1,", "1\nC = 1", &"(".repeat(100_000)] {
            assert!(complaint("1", value).is_some(), "{value:.20}");
        }
    }

    #[test]
    fn layout_and_comments_are_no_change() {
        let retyped = "\u{feff}# mine\r\n\r\nA=5\r\nB = (2) \r\nfor i in range( A ):\r\n\
            \tprint(\"#\",\r\n A)\r\n\tprint(B)";
        assert_eq!(first_forbidden(START, retyped, &["A".to_owned()]), None);
    }

    #[test]
    fn any_other_change_is_named_at_its_line() {
        for (old, new, wanted) in [
            ("B = 2", "\nB = 3", "Line 3 should be `B = 2`."),
            ("B = 2", "B = 2.0", "Line 2 should be `B = 2`."),
            ("B = 2", "A = 2", "Line 2 should be `B = 2`."),
            ("'#'", "'# '", "Line 4 should be `print('#', A)`."),
            ("    print(B)", "print(B)", "Line 5 should be `print(B)`."),
            ("print(B)\n", "print(B)\nA = 2", "Line 6 is new."),
            (START, "A = 1", "The line `B = 2` is missing."),
        ] {
            assert_eq!(complaint(old, new).as_deref(), Some(wanted));
        }
    }
}
