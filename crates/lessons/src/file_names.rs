//! The name of a file that is handed in, from which grading learns whose it is.

use crate::Lesson;
use unicode_normalization::char::is_combining_mark;

/// It comes before the two hexadecimal digits of a byte. Firefox would replace the usual `%`.
const ESCAPE: char = '=';
/// Windows keeps these for devices, also with a digit or an ending after them.
const RESERVED: [&str; 6] = ["aux", "com", "con", "lpt", "nul", "prn"];

/// What to save a student's work as: `NAME.LESSON.json` for a practice problem, and otherwise
/// `LESSON.json`.
///
/// Whatever a browser or a file system would change in the name is escaped, and [`student_of_file`]
/// undoes that.
pub fn submission_file_name(lesson: &Lesson, student: &str) -> String {
    let student = student.trim();
    let mut name = String::new();
    let first_word = student
        .split('.')
        .next()
        .unwrap_or(student)
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ');
    let is_reserved = RESERVED.contains(&first_word.to_lowercase().as_str());
    for character in student.chars() {
        let is_safe = match character {
            _ if name.is_empty() => character.is_alphanumeric() && !is_reserved,
            ' ' | '.' => !name.ends_with(character),
            _ => {
                character.is_alphanumeric()
                    || is_combining_mark(character)
                    || "-_'’,@+()".contains(character)
            }
        };
        match is_safe {
            true => name.push(character),
            false => {
                name.extend(character.to_string().bytes().map(|byte| format!("{ESCAPE}{byte:02X}")))
            }
        }
    }
    if lesson.is_seeded && !name.is_empty() {
        format!("{name}.{}.json", lesson.id)
    } else {
        format!("{}.json", lesson.id)
    }
}

/// The student in a file's name without its ending: `ada`, `ada.LESSON`, or either with the number
/// that a browser gives a second download.
pub fn student_of_file(lesson: &Lesson, stem: &str) -> String {
    let is_copy_number =
        |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || " ()-".contains(c));
    let before_lesson =
        stem.rsplit_once(&format!(".{}", lesson.id)).filter(|(_, rest)| is_copy_number(rest));
    let before_number = || {
        stem.strip_suffix(')')?.rsplit_once('(').filter(|(_, number)| number.parse::<u32>().is_ok())
    };
    let name = before_lesson.or_else(before_number).map_or(stem, |(name, _)| name.trim_end());
    unescaped(name).unwrap_or_else(|| name.to_owned())
}

fn unescaped(name: &str) -> Option<String> {
    let mut pieces = name.split(ESCAPE);
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}
