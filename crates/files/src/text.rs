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
        let outcome = flate2::read::MultiGzDecoder::new(bytes).take(MAX_FILE_BYTES + 1).read_to_end(plain.to_mut());
        outcome.map_err(|error| FileError::at(0, format!("the gzip data is damaged or cut short: {error}")))?;
    }
    if plain.len() as u64 > MAX_FILE_BYTES {
        return Err(FileError::at(0, "the file is larger than the limit of 256 MiB"));
    }
    Ok(plain)
}

/// Undoes gzip, UTF-16, a byte order mark, and Windows or old Mac line ends.
pub fn decode_text(bytes: &[u8]) -> Result<String, FileError> {
    let unzipped = unzipped(bytes)?;
    let bytes = &*unzipped;
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=127, 0, 1..=127, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=127, 0, 1..=127, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            FileError::at(line as u32, "this is not UTF-8 text. If it is text, save it as UTF-8")
        })?,
    };
    drop(unzipped);
    Ok(normalized(text))
}

/// Works in place, since the text may be large.
fn normalized(text: String) -> String {
    let (start, end) = (text.len() - text.trim_start_matches('\u{feff}').len(), text.trim_end_matches('\u{1a}').len());
    if (start, end) == (0, text.len()) && !text.contains('\r') {
        return text;
    }
    let (mut bytes, mut length) = (text.into_bytes(), 0);
    for at in start..end {
        if !matches!(bytes[at..end], [b'\r', b'\n', ..] | [b'\r', b'\r', b'\n', ..]) {
            bytes[length] = if bytes[at] == b'\r' { b'\n' } else { bytes[at] };
            length += 1;
        }
    }
    bytes.truncate(length);
    String::from_utf8(bytes).expect("only whole characters were removed")
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, FileError> {
    let (units, odd_byte) = bytes.as_chunks();
    let text = char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok().filter(|_| odd_byte.is_empty()).ok_or_else(|| FileError::at(0, "the UTF-16 text is damaged or cut short"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        zipped.write_all("ab\né\n".as_bytes()).unwrap();
        let wide = || "\u{feff}ab\r\né\r\n".encode_utf16();
        for saved in [
            "\u{feff}ab\r\né\r\n".as_bytes().to_vec(),
            "ab\ré\r".as_bytes().to_vec(),
            wide().flat_map(u16::to_le_bytes).collect(),
            wide().flat_map(u16::to_be_bytes).collect(),
            wide().skip(1).flat_map(u16::to_le_bytes).collect(),
            zipped.finish().unwrap(),
        ] {
            assert_eq!(decode_text(&saved).as_deref(), Ok("ab\né\n"));
        }
    }

    #[test]
    fn what_is_not_text_is_refused_at_its_line() {
        assert_eq!(decode_text(b"a\nb\n\xe9t\xe9").unwrap_err().line, 3);
        assert!(decode_text(b"\x1f\x8b\x08").unwrap_err().message.contains("gzip"));
    }
}
