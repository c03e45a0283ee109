//! Colouring Python a line at a time. It must cope with half-typed text, so it is not the parser.

const KEYWORDS: [&str; 35] = [
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue",
    "def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import",
    "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while",
    "with", "yield",
];

/// The quotes of a string that runs on from an earlier line, if one does.
pub type Carry = Option<&'static str>;

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The length of a string's body with its closing quotes, if they are on this line.
fn string_end(body: &str, quotes: &str) -> Option<usize> {
    let mut is_escaped = false;
    let closes = |&(at, character): &(usize, char)| {
        let was_escaped = is_escaped;
        is_escaped = character == '\\' && !was_escaped;
        !was_escaped && body[at..].starts_with(quotes)
    };
    body.char_indices().find(closes).map(|(at, _)| at + quotes.len())
}

/// Gives each piece of a line with its CSS class, and returns what carries on to the next line.
pub fn scan<'a>(
    line: &'a str,
    mut carry: Carry,
    mut emit: impl FnMut(&'static str, &'a str),
) -> Carry {
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        let opening =
            ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quotes| rest.starts_with(quotes));
        let (class, length) = match carry
            .map(|quotes| (quotes, 0))
            .or(opening.map(|quotes| (quotes, quotes.len())))
        {
            Some((quotes, skipped)) => {
                let end = string_end(&rest[skipped..], quotes);
                carry = (end.is_none() && quotes.len() == 3).then_some(quotes);
                ("string", end.map_or(rest.len(), |end| skipped + end))
            }
            None if first == '#' => ("comment", rest.len()),
            None if first.is_ascii_digit() => ("number", run(|c| is_word(c) || c == '.')),
            None if is_word(first) => match rest.split_at(run(is_word)) {
                (word, _) if KEYWORDS.contains(&word) => ("keyword", word.len()),
                (word, after) if after.starts_with('(') => ("call", word.len()),
                (word, after) => {
                    (if after.starts_with(['"', '\'']) { "string" } else { "" }, word.len())
                }
            },
            None => ("", run(|c| !is_word(c) && !"#\"'".contains(c))),
        };
        emit(class, &rest[..length]);
        rest = &rest[length..];
    }
    carry
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coloured(line: &str, carry: Carry) -> (Vec<(&str, &str)>, Carry) {
        let mut pieces = Vec::new();
        let carry = scan(line, carry, |class, text| pieces.push((class, text)));
        assert_eq!(pieces.iter().map(|(_, text)| *text).collect::<String>(), line);
        (pieces.into_iter().filter(|(class, _)| !class.is_empty()).collect(), carry)
    }

    #[test]
    fn colours_a_line() {
        let expected = [
            ("keyword", "if"),
            ("call", "é"),
            ("number", "1.5"),
            ("string", r##""a\"#""##),
            ("comment", "# 'b"),
        ];
        assert_eq!(coloured(r##"if é(1.5, "a\"#"): # 'b"##, None), (expected.to_vec(), None));
    }

    #[test]
    fn only_triple_quotes_run_on() {
        assert_eq!(coloured("x = 'open", None).1, None);
        assert_eq!(coloured("x = '''open", None).1, Some("'''"));
        assert_eq!(
            coloured("if''' or", Some("'''")),
            (vec![("string", "if'''"), ("keyword", "or")], None)
        );
    }
}
