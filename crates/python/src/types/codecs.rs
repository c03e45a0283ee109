//! UTF-8, ASCII and Latin-1.

use super::widened;
use crate::fault::{Fault, Outcome};
use crate::text::escape_non_ascii;
use crate::vm::Vm;
use crate::{exceptions, raise};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Ascii,
    Latin1,
}

impl Encoding {
    fn named(name: Option<&str>) -> Outcome<Self> {
        let Some(name) = name else { return Ok(Self::Utf8) };
        match &*name.to_ascii_lowercase().replace(['-', '_', ' '], "") {
            "utf8" | "u8" => Ok(Self::Utf8),
            "ascii" | "usascii" => Ok(Self::Ascii),
            "latin1" | "latin" | "l1" | "iso88591" => Ok(Self::Latin1),
            _ => Err(Fault::not_modelled(
                &format!("The encoding `{name}`"),
                "There are UTF-8, ASCII and Latin-1.",
            )),
        }
    }
}

/// What stands for a bad part. `None` if it is an error.
fn substitute(errors: Option<&str>, mark: &str, escaped: String) -> Outcome<Option<String>> {
    match errors {
        None | Some("strict") => Ok(None),
        Some("ignore") => Ok(Some(String::new())),
        Some("replace") => Ok(Some(mark.to_owned())),
        Some("backslashreplace") => Ok(Some(escaped)),
        Some(
            name @ ("surrogateescape" | "surrogatepass" | "xmlcharrefreplace" | "namereplace"),
        ) => Err(Fault::not_modelled(&format!("The error handler `{name}`"), "")),
        Some(name) => raise!(LookupError, "unknown error handler name '{name}'"),
    }
}

pub(super) fn encode(
    vm: &Vm,
    text: &str,
    encoding: Option<&str>,
    errors: Option<&str>,
) -> Outcome<Vec<u8>> {
    vm.charge_text(text.len())?;
    let (name, limit) = match Encoding::named(encoding)? {
        Encoding::Utf8 => return Ok(text.into()),
        Encoding::Ascii => ("ascii", 128),
        Encoding::Latin1 => ("latin-1", 256),
    };
    vm.charge(text.len() as u64)?;
    let fits = |character: char| u32::from(character) < limit;
    let mut bytes = Vec::with_capacity(text.len());
    for (index, character) in text.chars().enumerate() {
        if fits(character) {
            bytes.push(character as u8);
            continue;
        }
        let escaped = escape_non_ascii(&character.to_string());
        let Some(stand_in) = substitute(errors, "?", escaped.clone())? else {
            let what = match text.chars().skip(index).take_while(|&it| !fits(it)).count() {
                1 => format!("character '{escaped}' in position {index}"),
                count => format!("characters in position {index}-{}", index + count - 1),
            };
            let message =
                format!("'{name}' codec can't encode {what}: ordinal not in range({limit})");
            return Err(Fault::new(&exceptions::UnicodeEncodeError, message));
        };
        bytes.extend(stand_in.bytes());
    }
    Ok(bytes)
}

fn undecodable(encoding: Encoding, bytes: &[u8], start: usize, count: usize) -> Fault {
    let what = match count {
        1 => format!("byte {:#04x} in position {start}", bytes[start]),
        _ => format!("bytes in position {start}-{}", start + count - 1),
    };
    let (name, reason) = match bytes[start] {
        _ if encoding == Encoding::Ascii => ("ascii", "ordinal not in range(128)"),
        ..0xc2 | 0xf5.. => ("utf-8", "invalid start byte"),
        _ if start + count == bytes.len() => ("utf-8", "unexpected end of data"),
        _ => ("utf-8", "invalid continuation byte"),
    };
    let message = format!("'{name}' codec can't decode {what}: {reason}");
    Fault::new(&exceptions::UnicodeDecodeError, message)
}

/// The good text at the start, and the length of the bad part after it.
fn next_chunk(encoding: Encoding, rest: &[u8]) -> (&str, usize) {
    let end = match encoding {
        Encoding::Ascii => rest.iter().position(|byte| !byte.is_ascii()).map(|at| at + 1),
        _ => None,
    };
    let first = rest[..end.unwrap_or(rest.len())].utf8_chunks().next();
    first.map_or(("", 0), |chunk| (chunk.valid(), chunk.invalid().len()))
}

pub(super) fn decode(
    vm: &Vm,
    bytes: &[u8],
    encoding: Option<&str>,
    errors: Option<&str>,
) -> Outcome<String> {
    vm.charge_text(bytes.len())?;
    let encoding = Encoding::named(encoding)?;
    if encoding == Encoding::Latin1 {
        return Ok(widened(bytes));
    }
    let mut text = String::with_capacity(bytes.len());
    let mut at = 0;
    while at < bytes.len() {
        let (good, bad_count) = next_chunk(encoding, &bytes[at..]);
        text += good;
        at += good.len();
        if bad_count > 0 {
            vm.charge_text(bad_count)?;
            let escaped = bytes[at..at + bad_count].escape_ascii().to_string();
            let stand_in = substitute(errors, "\u{fffd}", escaped)?;
            text += &stand_in.ok_or_else(|| undecodable(encoding, bytes, at, bad_count))?;
            at += bad_count;
        }
    }
    Ok(text)
}
