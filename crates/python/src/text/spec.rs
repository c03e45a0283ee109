//! The format specification mini-language: what follows the colon in `{x:>8.2f}`.

use super::floats::{General, fixed, float_repr, scientific, with_point};
use super::{UNKNOWN, repr};
use crate::fault::{Fault, Outcome};
use crate::raise;
use crate::types::character;
use crate::value::{Value, numbers};
use crate::vm::Vm;
use num_bigint::BigInt;
use num_complex::Complex64;
use num_traits::Signed;

pub(super) const MAX_WIDTH: usize = 10_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    /// `z`: a negative number that rounds to zero loses its sign.
    pub drops_zero_sign: bool,
    /// `#`.
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the next character if it is one of these.
pub(super) fn take(rest: &mut &str, among: &str) -> Option<char> {
    let first = rest.chars().next().filter(|&first| among.contains(first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

pub(super) fn too_wide() -> Fault {
    Fault::limit("this width or precision passes the limit of 10,000")
}

pub(super) fn take_number(rest: &mut &str) -> Outcome<Option<usize>> {
    let (digits, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    *rest = after;
    match digits.parse() {
        Ok(number @ ..=MAX_WIDTH) => Ok(Some(number)),
        _ if digits.is_empty() => Ok(None),
        _ => Err(too_wide()),
    }
}

impl Spec {
    fn parse(text: &str, value: &Value) -> Outcome<Self> {
        let is_text = matches!(value.base(), Value::Str(_));
        let mut spec = Self::default();
        let rest = &mut &*text;
        if text.chars().nth(1).is_some_and(|second| "<>=^".contains(second)) {
            spec.fill = take(rest, text);
        }
        spec.align = take(rest, "<>=^");
        spec.sign = take(rest, "+- ");
        spec.drops_zero_sign = take(rest, "z").is_some();
        spec.alternate = take(rest, "#").is_some();
        if spec.fill.is_none() && take(rest, "0").is_some() {
            spec.fill = Some('0');
            spec.align = spec.align.or((!is_text).then_some('='));
        }
        spec.width = take_number(rest)?.unwrap_or(0);
        spec.grouping = take(rest, ",_");
        if spec.grouping.is_some_and(|own| rest.starts_with(if own == ',' { '_' } else { ',' })) {
            return raise!(ValueError, "Cannot specify both ',' and '_'.");
        }
        if take(rest, ".").is_some() {
            spec.precision = take_number(rest)?;
            if spec.precision.is_none() {
                return raise!(ValueError, "Format specifier missing precision");
            }
        }
        spec.kind = take(rest, text).or(is_text.then_some('s'));
        if !rest.is_empty() {
            let kind = value.type_name();
            return raise!(
                ValueError,
                "Invalid format specifier '{text}' for object of type '{kind}'"
            );
        }
        match (spec.grouping, spec.kind) {
            (None, _) | (_, None | Some('d' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => Ok(spec),
            (Some('_'), Some('b' | 'o' | 'x' | 'X')) => Ok(spec),
            (Some(mark), Some(kind)) => {
                raise!(ValueError, "Cannot specify '{mark}' with '{kind}'.")
            }
        }
    }

    /// `=` pads between `prefix` and `body`.
    pub fn pad(&self, prefix: &str, body: &str, default_align: char) -> String {
        let room = self.width.saturating_sub(prefix.len() + body.chars().count());
        let (before, between) = match self.align.unwrap_or(default_align) {
            '<' => (0, 0),
            '^' => (room / 2, 0),
            '=' => (0, room),
            _ => (room, 0),
        };
        let fill = |count: usize| self.fill.unwrap_or(' ').to_string().repeat(count);
        [&fill(before), prefix, &fill(between), body, &fill(room - before - between)].concat()
    }

    fn cased(&self, text: &str) -> String {
        let is_upper = self.kind.is_some_and(|kind| kind.is_ascii_uppercase());
        if is_upper { text.to_ascii_uppercase() } else { text.to_owned() }
    }

    /// Separates the leading digits into groups. Zeros that pad to `width` are grouped too.
    fn grouped(&self, body: &str, width: usize) -> String {
        let is_decimal = !matches!(self.kind, Some('b' | 'o' | 'x' | 'X'));
        let (period, radix) = if is_decimal { (3, 10) } else { (4, 16) };
        let (whole, rest) =
            body.split_at(body.find(|c: char| !c.is_digit(radix)).unwrap_or(body.len()));
        let Some(separator) = self.grouping.filter(|_| !whole.is_empty()) else {
            return body.to_owned();
        };
        let mut count = whole.len();
        let pads_with_zeros = self.fill == Some('0') && self.align == Some('=');
        while pads_with_zeros && count + (count - 1) / period + rest.len() < width {
            count += 1;
        }
        let mut text = String::new();
        for (index, digit) in format!("{whole:0>count$}").chars().enumerate() {
            text.extend((index > 0 && (count - index) % period == 0).then_some(separator));
            text.push(digit);
        }
        text + rest
    }

    /// `body` has no sign.
    pub fn number(&self, is_negative: bool, base_prefix: &str, body: &str) -> String {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|&sign| sign != '-') };
        let mut prefix = String::from_iter(sign);
        if self.alternate {
            prefix += &self.cased(base_prefix);
        }
        let body = self.grouped(&self.cased(body), self.width.saturating_sub(prefix.len()));
        self.pad(&prefix, &body, '>')
    }

    /// The radix and its prefix, if the type is one for integers.
    pub fn radix(&self) -> Option<(u32, &'static str)> {
        match self.kind {
            None | Some('d' | 'n') => Some((10, "")),
            Some('x' | 'X') => Some((16, "0x")),
            Some('o') => Some((8, "0o")),
            Some('b') => Some((2, "0b")),
            _ => None,
        }
    }

    fn integer(&self, vm: &Vm, whole: &BigInt) -> Outcome<Option<String>> {
        if self.radix().is_none() && self.kind != Some('c') {
            return Ok(self.real(numbers::big_to_float(whole)?, true));
        }
        if self.precision.is_some() {
            return raise!(ValueError, "Precision not allowed in integer format specifier");
        }
        if self.drops_zero_sign {
            return raise!(
                ValueError,
                "Negative zero coercion (z) not allowed in integer format specifier"
            );
        }
        Ok(Some(match self.radix() {
            Some((radix, prefix)) => {
                self.number(whole.is_negative(), prefix, &repr::digits(vm, whole, radix)?)
            }
            None if self.sign.is_some() => {
                return raise!(ValueError, "Sign not allowed with integer format specifier 'c'");
            }
            None if self.alternate => {
                return raise!(
                    ValueError,
                    "Alternate form (#) not allowed with integer format specifier 'c'"
                );
            }
            None => self.pad("", &percent_character(whole)?.to_string(), '>'),
        }))
    }

    /// `None` if the type is not one for floats. Only a real number `shows_fraction` by default.
    pub fn real(&self, value: f64, shows_fraction: bool) -> Option<String> {
        let size = value.abs();
        let precision = self.precision.unwrap_or(6);
        let general = |shows_fraction| General { keeps_zeros: self.alternate, shows_fraction };
        let mut body = match self.kind {
            Some('f' | 'F') => fixed(size, precision),
            Some('e' | 'E') => scientific(size, precision),
            Some('g' | 'G' | 'n') => general(false).format(size, precision),
            Some('%') => fixed(size * 100.0, precision),
            None if self.precision.is_some() => general(shows_fraction).format(size, precision),
            None if shows_fraction => float_repr(size),
            None => float_repr(size).trim_end_matches(".0").to_owned(),
            _ => return None,
        };
        let is_zero = body.chars().take_while(|&c| c != 'e').all(|c| matches!(c, '0' | '.'));
        let has_no_sign = value.is_nan() || (is_zero && self.drops_zero_sign);
        if self.alternate {
            body = with_point(body);
        }
        body.extend(self.kind.filter(|&kind| kind == '%'));
        Some(self.number(value.is_sign_negative() && !has_no_sign, "", &body))
    }

    fn complex(&self, number: Complex64) -> Outcome<Option<String>> {
        if self.fill == Some('0') {
            return raise!(ValueError, "Zero padding is not allowed in complex format specifier");
        }
        if self.align == Some('=') {
            return raise!(
                ValueError,
                "'=' alignment flag is not allowed in complex format specifier"
            );
        }
        let part = |sign, value| Self { width: 0, sign, ..*self }.real(value, false);
        let parts = part(self.sign, number.re).zip(part(Some('+'), number.im));
        let text = parts.and_then(|(real, imaginary)| match self.kind {
            Some('%') => None,
            Some(_) => Some(format!("{real}{imaginary}j")),
            None if number.re.to_bits() == 0 => Some(part(self.sign, number.im)? + "j"),
            None => Some(format!("({real}{imaginary}j)")),
        });
        Ok(text.map(|text| self.pad("", &text, '>')))
    }

    pub fn truncated<'a>(&self, text: &'a str) -> &'a str {
        let end = self.precision.and_then(|count| text.char_indices().nth(count));
        end.map_or(text, |(end, _)| &text[..end])
    }

    fn text(&self, text: &str) -> Outcome<Option<String>> {
        let forbidden = match self.sign {
            _ if self.kind != Some('s') => return Ok(None),
            Some(' ') => "Space",
            Some(_) => "Sign",
            None if self.drops_zero_sign => "Negative zero coercion (z)",
            None if self.alternate => "Alternate form (#)",
            None if self.align == Some('=') => "'=' alignment",
            None => return Ok(Some(self.pad("", self.truncated(text), '<'))),
        };
        raise!(ValueError, "{forbidden} not allowed in string format specifier")
    }
}

pub(super) fn percent_character(code: &BigInt) -> Outcome<char> {
    match i64::try_from(code) {
        Ok(code @ 0..0x11_0000) => character(code),
        _ => raise!(OverflowError, "%c arg not in range(0x110000)"),
    }
}

/// `format` of a number or a string, with a specification that is not empty.
pub(crate) async fn builtin_format(vm: &Vm, value: &Value, spec: &str) -> Outcome<String> {
    let kind = value.type_name();
    let parsed = || Spec::parse(spec, value);
    let text = match (value.base(), numbers::big(value.base())) {
        (Value::Unknown(_), _) => Some(UNKNOWN.to_owned()),
        (Value::Str(text), _) => parsed()?.text(text)?,
        (Value::Float(real), _) => parsed()?.real(*real, true),
        (Value::Complex(number), _) => parsed()?.complex(**number)?,
        (_, Some(whole)) => parsed()?.integer(vm, &whole)?,
        _ => return raise!(TypeError, "unsupported format string passed to {kind}.__format__"),
    };
    let Some(text) = text else {
        let code = String::from_iter(parsed()?.kind);
        return raise!(ValueError, "Unknown format code '{code}' for object of type '{kind}'");
    };
    vm.charge_text(text.len() + 200)?;
    Ok(text)
}
