//! The format specification mini-language: what follows the colon in `{x:>8.2f}`.

use super::floats::{fixed, float_repr, general, scientific};
use crate::fault::{Fault, Outcome, raise};
use crate::torch;
use crate::value::{Value, numbers};
use crate::vm::Vm;
use num_traits::Signed;

const MAX_WIDTH: usize = 10_000;

#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    alternate: bool,
    zero: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

/// Takes the next character if it is one of these.
fn take(rest: &mut &str, among: &str) -> Option<char> {
    let first = rest.chars().next().filter(|&first| among.contains(first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn take_number(rest: &mut &str) -> Outcome<Option<usize>> {
    let (digits, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    *rest = after;
    match digits.parse() {
        Ok(number @ ..=MAX_WIDTH) => Ok(Some(number)),
        _ if digits.is_empty() => Ok(None),
        _ => Err(Fault::limit("this width or precision passes the limit of 10,000")),
    }
}

impl Spec {
    fn parse(text: &str) -> Outcome<Option<Self>> {
        let (mut spec, rest) = (Self::default(), &mut &*text);
        if text.chars().nth(1).is_some_and(|second| "<>=^".contains(second)) {
            spec.fill = take(rest, text);
        }
        spec.align = take(rest, "<>=^");
        spec.sign = take(rest, "+- ");
        spec.alternate = take(rest, "#").is_some();
        spec.zero = take(rest, "0").is_some();
        spec.width = take_number(rest)?.unwrap_or(0);
        spec.grouping = take(rest, ",_");
        if take(rest, ".").is_some() {
            spec.precision = Some(
                take_number(rest)?
                    .map_or_else(|| raise!(ValueError, "Format specifier missing precision"), Ok)?,
            );
        }
        spec.kind = take(rest, text);
        Ok(rest.is_empty().then_some(spec))
    }

    fn pad(&self, prefix: &str, body: &str, default_align: char) -> String {
        let fill = self.fill.unwrap_or(if self.zero { '0' } else { ' ' }).to_string();
        let room = self.width.saturating_sub(prefix.len() + body.chars().count());
        let (before, between) = match self.align.unwrap_or(default_align) {
            '<' => (0, 0),
            '^' => (room / 2, 0),
            '=' => (0, room),
            _ => (room, 0),
        };
        [
            &fill.repeat(before),
            prefix,
            &fill.repeat(between),
            body,
            &fill.repeat(room - before - between),
        ]
        .concat()
    }

    /// `body` has no sign.
    fn number(&self, is_negative: bool, base_prefix: &str, body: &str) -> String {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|&sign| sign != '-') };
        let prefix =
            format!("{}{}", String::from_iter(sign), if self.alternate { base_prefix } else { "" });
        let mut body = body.to_owned();
        if let Some(separator) = self.grouping {
            let (period, radix) = if base_prefix.is_empty() { (3, 10) } else { (4, 16) };
            let whole = body.find(|c: char| !c.is_digit(radix)).unwrap_or(body.len());
            let mut whole = whole;
            while self.zero
                && prefix.len() + body.len() + whole.saturating_sub(1) / period < self.width
            {
                body.insert(0, '0');
                whole += 1;
            }
            (1..whole)
                .rev()
                .filter(|place| (whole - place) % period == 0)
                .for_each(|place| body.insert(place, separator));
        }
        let text = self.pad(&prefix, &body, if self.zero { '=' } else { '>' });
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            text.to_uppercase()
        } else {
            text
        }
    }

    fn real(&self, size: f64) -> Option<String> {
        let precision = self.precision.unwrap_or(6);
        Some(match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('f') => fixed(size, precision),
            Some('e') => scientific(size, precision),
            Some('g' | 'n') => general(size, precision, false),
            Some('%') => fixed(size * 100.0, precision) + "%",
            None => self
                .precision
                .map_or_else(|| float_repr(size), |precision| general(size, precision, true)),
            _ => return None,
        })
    }

    fn apply(&self, value: &Value) -> Outcome<Option<String>> {
        let integer_form = match self.kind {
            None | Some('d' | 'n') => Some((10, "")),
            Some('x' | 'X') => Some((16, "0x")),
            Some('o') => Some((8, "0o")),
            Some('b') => Some((2, "0b")),
            _ => None,
        };
        Ok(match (value, numbers::big(value).zip(integer_form)) {
            (Value::Str(text), _) => matches!(self.kind, None | Some('s')).then(|| {
                self.pad(
                    "",
                    &text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>(),
                    '<',
                )
            }),
            (_, Some(_)) if self.precision.is_some() => {
                return raise!(ValueError, "Precision not allowed in integer format specifier");
            }
            (_, Some((whole, (radix, prefix)))) => {
                Some(self.number(whole.is_negative(), prefix, &whole.abs().to_str_radix(radix)))
            }
            (Value::Complex(z), _) => {
                self.real(z.re.abs()).zip(self.real(z.im.abs())).map(|(re, im)| {
                    self.number(
                        z.re.is_sign_negative(),
                        "",
                        &format!("{re}{}{im}j", if z.im.is_sign_negative() { '-' } else { '+' }),
                    )
                })
            }
            _ => {
                let real = value.float()?;
                self.real(real.abs())
                    .map(|body| self.number(real.is_sign_negative() && !real.is_nan(), "", &body))
            }
        })
    }
}

impl Vm {
    /// Python's `format`.
    pub async fn format(&self, value: &Value, spec: &str) -> Outcome<String> {
        let number;
        let value = match value {
            Value::Tensor(tensor) if tensor.view.shape.is_empty() => {
                number = Box::pin(torch::item(self, tensor)).await?;
                &number
            }
            _ => value,
        };
        if let Some(text) = self.call_special(value, "__format__", [spec.into()]).await? {
            return Ok(text.str()?.to_owned());
        }
        if spec.is_empty() {
            return self.str(value).await;
        }
        self.charge(super::repr::conversion_cost(value))?;
        let kind = value.type_name();
        if !numbers::is_real(value) && !matches!(value, Value::Str(_) | Value::Complex(_)) {
            return raise!(TypeError, "unsupported format string passed to {kind}.__format__");
        }
        let Some(parsed) = Spec::parse(spec)? else {
            return raise!(
                ValueError,
                "Invalid format specifier '{spec}' for object of type '{kind}'"
            );
        };
        let Some(text) = parsed.apply(value)? else {
            return raise!(
                ValueError,
                "Unknown format code '{}' for object of type '{kind}'",
                String::from_iter(parsed.kind)
            );
        };
        self.charge_text(text.len() + 200).map(|()| text)
    }
}
