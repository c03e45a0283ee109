//! What the editor's special keys do to the text. Offsets are in bytes.

use super::highlight::{is_word, scan};
use millpond_script::{Completion, completions};
use std::ops::Range;

const INDENT: &str = "    ";
const MOST_COMPLETIONS: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct Edit {
    pub replaced: Range<usize>,
    pub text: String,
    /// Whether the new text is left selected.
    pub selects: bool,
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// A new line as deep as this one, deeper after an opener, and shallower after a statement that
/// leaves the block.
pub fn new_line(text: &str, selection: Range<usize>) -> Edit {
    let line = &text[line_start(text, selection.start)..selection.start];
    let mut code = String::new();
    scan(line, None, |class, piece| code += if class == "comment" { "" } else { piece });
    let mut indent = line[..line.len() - line.trim_start().len()].to_owned();
    if code.trim_end().ends_with([':', '(', '[', '{']) {
        indent += if indent.ends_with('\t') { "\t" } else { INDENT };
    } else if matches!(
        code.split_whitespace().next(),
        Some("return" | "pass" | "break" | "continue" | "raise")
    ) {
        indent = outdented(&indent).to_owned();
    }
    Edit { replaced: selection, text: format!("\n{indent}"), selects: false }
}

fn outdented(line: &str) -> &str {
    line.strip_prefix('\t').unwrap_or_else(|| {
        &line[line.bytes().take(INDENT.len()).take_while(|&byte| byte == b' ').count()..]
    })
}

/// Tab, or with `outwards` Shift+Tab.
pub fn shift(text: &str, selection: Range<usize>, outwards: bool) -> Edit {
    let start = line_start(text, selection.start);
    if selection.is_empty() && !outwards {
        let column = text[start..selection.start].chars().count();
        return Edit {
            replaced: selection,
            text: INDENT[column % INDENT.len()..].to_owned(),
            selects: false,
        };
    }
    let last =
        if text[selection.clone()].ends_with('\n') { selection.end - 1 } else { selection.end };
    let end = text[last..].find('\n').map_or(text.len(), |newline| last + newline);
    let shifted = |line: &str| {
        if outwards || line.is_empty() {
            outdented(line).to_owned()
        } else {
            format!("{INDENT}{line}")
        }
    };
    Edit {
        replaced: start..end,
        text: text[start..end].split('\n').map(shifted).collect::<Vec<_>>().join("\n"),
        selects: !selection.is_empty(),
    }
}

/// Backspace within the indentation takes a whole level.
pub fn delete_level(text: &str, selection: Range<usize>) -> Option<Edit> {
    let before = &text[line_start(text, selection.start)..selection.start];
    let applies =
        selection.is_empty() && !before.is_empty() && before.bytes().all(|byte| byte == b' ');
    applies.then(|| Edit {
        replaced: selection.start - 1 - (before.len() - 1) % INDENT.len()..selection.start,
        text: String::new(),
        selects: false,
    })
}

/// The word being typed, and what it could become. Unasked, there are suggestions only after a dot.
pub fn suggestions(
    text: &str,
    caret: usize,
    is_asked: bool,
) -> Option<(Range<usize>, Vec<Completion>)> {
    let line = &text[line_start(text, caret)..caret];
    let mut last_class = "";
    scan(line, None, |class, _| last_class = class);
    (!matches!(last_class, "string" | "comment" | "number")).then_some(())?;
    let (head, prefix) = line.split_at(line.trim_end_matches(is_word).len());
    let receiver = head
        .strip_suffix('.')
        .map(|head| &head[head.trim_end_matches(|c| is_word(c) || c == '.').len()..]);
    let mut found = (is_asked || receiver.is_some()).then(|| completions(receiver, prefix))?;
    found.truncate(MOST_COMPLETIONS);
    // A finished name needs no help, and Enter after it must start a new line.
    let is_finished = !is_asked && found.iter().any(|item| item.name == prefix);
    (!found.is_empty() && !is_finished).then_some((caret - prefix.len()..caret, found))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_line_follows_the_block() {
        for (text, added) in [
            ("  x = 1", "\n  "),
            ("if x:  # why", "\n    "),
            ("f(", "\n    "),
            ("        return x", "\n    "),
            ("x  # so:", "\n"),
        ] {
            assert_eq!(new_line(text, text.len()..text.len()).text, added, "{text}");
        }
    }

    #[test]
    fn tab_shifts_whole_lines() {
        assert_eq!(
            shift("a\n\nb\nc", 1..5, false),
            Edit { replaced: 0..4, text: "    a\n\n    b".into(), selects: true }
        );
        assert_eq!(shift("      a", 7..7, true).text, "  a");
        assert_eq!(shift("a", 1..1, false).text, "   ");
        assert_eq!(
            [
                delete_level("      a", 6..6).map(|edit| edit.replaced),
                delete_level("a ", 2..2).map(|edit| edit.replaced)
            ],
            [Some(4..6), None]
        );
    }

    #[test]
    fn suggestions_come_from_the_library() {
        let first = |text: &str, is_asked| {
            suggestions(text, text.len(), is_asked).map(|(_, found)| found[0].name.clone())
        };
        assert_eq!(first("x = (torch.cuda.empty_c", false).unwrap(), "empty_cache");
        assert_eq!(first("x[0].record_s", false).unwrap(), "record_stream");
        assert_eq!([first("pri", true), first("pri", false)], [Some("print".to_owned()), None]);
        assert_eq!(
            [first("# torch.ze", false), first("1.", false), first("torch.zeros", false)],
            [None, None, None]
        );
    }
}
