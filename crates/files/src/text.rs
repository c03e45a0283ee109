//! Text as editors and shells really save it.

use crate::FileError;
use std::borrow::Cow;
use std::io::Read;

/// The largest file that is read, before or after decompression.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Undoes gzip, if there is any, and applies the limit on size.
pub(crate) fn unzipped(bytes: &[u8]) -> Result<Cow<'_, [u8]>, FileError> {
    let mut plain = Cow::Borrowed(bytes);
    if bytes.starts_with(&[0x1f, 0x8b]) {
        plain = Cow::Owned(Vec::new());
        let outcome = flate2::read::MultiGzDecoder::new(bytes)
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(plain.to_mut());
        outcome.map_err(|error| {
            FileError::at(0, format!("the gzip data is damaged or cut short: {error}"))
        })?;
    }
    if plain.len() as u64 > MAX_FILE_BYTES {
        return Err(FileError::at(0, "the file is larger than the limit of 256 MiB"));
    }
    Ok(plain)
}

/// Bytes read as UTF-8, or as the UTF-16 that their byte order mark names. Every reader's text
/// comes from here.
pub(crate) struct Decoded<'a> {
    /// With plain line ends, and U+FFFD for whatever could not be decoded.
    pub text: Cow<'a, str>,
    is_damaged: bool,
}

impl<'a> Decoded<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        // `encoding_rs` would add its tables of code pages, 160 kB gzipped, to the page.
        let Self { mut text, is_damaged } = match bytes {
            [0xff, 0xfe, rest @ ..] => Self::utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => Self::utf16(rest, u16::from_be_bytes),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
                let text = String::from_utf8_lossy(rest);
                Self { is_damaged: matches!(text, Cow::Owned(_)), text }
            }
        };
        // The first is what Python's csv module writes to a text file on Windows.
        for line_end in ["\r\r\n", "\r\n", "\r"] {
            if text.contains(line_end) {
                text = text.replace(line_end, "\n").into();
            }
        }
        Self { text, is_damaged }
    }

    fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Self {
        let (pairs, odd) = bytes.as_chunks();
        let mut units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        // Half a unit is as wrong as half a pair of them.
        units.extend(odd.first().map(|_| 0xd800));
        let is_damaged = char::decode_utf16(units.iter().copied()).any(|it| it.is_err());
        Self { text: String::from_utf16_lossy(&units).into(), is_damaged }
    }

    /// Why the bytes are not text, at the first line that shows it.
    pub fn fault(&self) -> Option<FileError> {
        let line_of = |at: usize| 1 + self.text[..at].matches('\n').count() as u32;
        let zero = self
            .text
            .find('\0')
            .map(|at| (at, "it has zero bytes, as UTF-16 without a byte order mark has"));
        let damage = self.text.find(char::REPLACEMENT_CHARACTER).filter(|_| self.is_damaged);
        let (at, cause) = zero.or(damage.map(|at| (at, "it is in another encoding, or damaged")))?;
        Some(FileError::at(
            line_of(at),
            format!("this is not UTF-8 text: {cause}. If it is text, save it as UTF-8"),
        ))
    }
}

/// UTF-8, or UTF-16 with a byte order mark, gzipped or not. The text has no such mark, and plain
/// line ends.
pub fn decode_text(bytes: &[u8]) -> Result<String, FileError> {
    let bytes = unzipped(bytes)?;
    let decoded = Decoded::new(&bytes);
    decoded.fault().map_or_else(|| Ok(decoded.text.into_owned()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn wide(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        zipped.write_all("ab\né\n".as_bytes()).unwrap();
        let windows = "\u{feff}ab\r\né\r\n";
        for saved in [
            windows.into(),
            "ab\ré\r".into(),
            "ab\r\r\né\r\r\n".into(),
            wide(windows),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            zipped.finish().unwrap(),
        ] {
            assert_eq!(decode_text(&saved).as_deref(), Ok("ab\né\n"));
        }
        assert_eq!(decode_text("\u{fffd}".as_bytes()).as_deref(), Ok("\u{fffd}"));
    }

    #[test]
    fn what_is_not_text_is_refused_at_its_line() {
        for (bytes, line, cause) in [
            (&b"a\r\nb\r\n\xe9t\xe9"[..], 3, "another encoding"),
            (&wide("ab\n"), 1, "UTF-16 without a byte order mark"),
            (&wide("\u{feff}a\nb")[..7], 2, "damaged"),
            (b"\x1f\x8b\x08", 0, "gzip"),
        ] {
            let error = decode_text(bytes).unwrap_err();
            assert!(error.line == line && error.message.contains(cause), "{error:?}");
        }
    }
}
