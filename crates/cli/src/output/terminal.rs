//! Standard output and standard error. Names come from users' files, and a terminal must show them,
//! never obey them.

use anyhow::{Context, Result};
use std::io::{ErrorKind, IsTerminal, Write};

/// Besides the control characters, there are those that turn the rest of a line round.
fn steers_a_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The spelling is JSON's, so JSON keeps its meaning.
fn escaped(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match steers_a_terminal(character) && !kept.contains(&character) {
            true => shown += &format!("\\u{:04x}", u32::from(character)),
            false => shown.push(character),
        }
    }
    shown
}

fn harmless(text: &str) -> String {
    escaped(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// A name that is to stay on its line, or in its column.
pub fn one_line(name: &str) -> String {
    escaped(name, &[])
}

/// A reader that has had enough, as `head` does, is no error.
fn write_out(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the output")
        }
        _ => Ok(()),
    }
}

/// Prints a report for a person.
pub fn print(text: &str) -> Result<()> {
    write_out(&harmless(text))
}

/// Prints what a file or another program must get unchanged, such as a program's own output.
pub fn print_data(text: &str) -> Result<()> {
    if std::io::stdout().is_terminal() { print(text) } else { write_out(text) }
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(&format!("{value}\n"))
}

/// Writes lines to standard error. If that is closed the work goes on, since there is no one left
/// to tell.
pub fn tell(lines: &str) {
    let ending = if lines.is_empty() || lines.ends_with('\n') { "" } else { "\n" };
    _ = write!(std::io::stderr().lock(), "{}{ending}", harmless(lines));
}

pub fn note(text: &str) {
    tell(&format!("note: {}", one_line(text)));
}
