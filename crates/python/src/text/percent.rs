//! The `%` operator of strings and bytes.

use super::spec::{MAX_WIDTH, Spec, percent_character, take, take_number, too_wide};
use super::{UNKNOWN, escape_non_ascii, repr};
use crate::fault::Outcome;
use crate::types::{bytes_of, narrowed, whole_number, widened};
use crate::value::{Value, numbers};
use crate::vm::Vm;
use crate::{exceptions, ops, raise};
use num_traits::Signed;

struct Interpolation<'a> {
    vm: &'a Vm,
    template: &'a str,
    rest: &'a str,
    operand: &'a Value,
    unused: std::vec::IntoIter<Value>,
    /// Bytes are handled as text with one character for each.
    is_bytes: bool,
}

impl Interpolation<'_> {
    fn is_mapping(&self) -> bool {
        match self.operand.base() {
            Value::Tuple(_) | Value::Str(_) => false,
            _ if bytes_of(self.operand).is_some() => !self.is_bytes,
            Value::Dict(_) | Value::List(_) | Value::Range(_) => true,
            other => crate::types::defines(self.vm, other, "__getitem__"),
        }
    }

    fn argument(&mut self) -> Outcome {
        let next = self.unused.next();
        next.map_or_else(|| raise!(TypeError, "not enough arguments for format string"), Ok)
    }

    /// Makes the value under `(key)` the next argument.
    async fn look_up_key(&mut self) -> Outcome<()> {
        if !self.is_mapping() {
            return raise!(TypeError, "format requires a mapping");
        }
        let mut depth = 1;
        let closes = |character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            depth == 0
        };
        let Some((key, rest)) = self.rest.split_once(closes) else {
            return raise!(ValueError, "incomplete format key");
        };
        self.rest = rest;
        let key = if self.is_bytes { Value::Bytes(narrowed(key).into()) } else { key.into() };
        self.unused = vec![ops::item(self.vm, self.operand, &key).await?].into_iter();
        Ok(())
    }

    /// A width or a precision, which `*` takes from the arguments.
    fn amount(&mut self) -> Outcome<Option<i64>> {
        if take(&mut self.rest, "*").is_none() {
            return Ok(take_number(&mut self.rest)?.map(|number| number as i64));
        }
        match self.argument()?.int() {
            Ok(number) if number.unsigned_abs() > MAX_WIDTH as u64 => Err(too_wide()),
            Ok(number) => Ok(Some(number)),
            Err(_) => raise!(TypeError, "* wants int"),
        }
    }

    fn spec(&mut self) -> Outcome<Spec> {
        let flags: String = std::iter::from_fn(|| take(&mut self.rest, "-+ #0")).collect();
        let width = self.amount()?.unwrap_or(0);
        let mut spec = Spec {
            sign: ['+', ' '].into_iter().find(|&sign| flags.contains(sign)),
            alternate: flags.contains('#'),
            width: width.unsigned_abs() as usize,
            ..Spec::default()
        };
        if take(&mut self.rest, ".").is_some() {
            spec.precision = Some(self.amount()?.unwrap_or(0).max(0) as usize);
        }
        take(&mut self.rest, "hlL");
        spec.kind = take(&mut self.rest, self.template);
        if flags.contains('-') || width < 0 {
            spec.align = Some('<');
        } else if flags.contains('0') && !matches!(spec.kind, Some('s' | 'r' | 'a' | 'c' | 'b')) {
            spec.align = Some('=');
            spec.fill = Some('0');
        }
        Ok(spec)
    }

    async fn integer(&self, spec: Spec, kind: char, value: &Value) -> Outcome<String> {
        let is_decimal = matches!(kind, 'd' | 'i' | 'u');
        let converted = match is_decimal {
            true => whole_number(self.vm, value).await,
            false => ops::integer(self.vm, value).await.map(Some),
        };
        let converted = match converted {
            Err(fault) if fault.is_a(&exceptions::TypeError) => None,
            other => other?,
        };
        let whole = match converted {
            Some(Value::Unknown(_)) => return Ok(UNKNOWN.to_owned()),
            other => other.and_then(|whole| numbers::big(whole.base())),
        };
        let Some(whole) = whole else {
            let wanted = if is_decimal { "a real number" } else { "an integer" };
            let found = value.type_name();
            return raise!(TypeError, "%{kind} format: {wanted} is required, not {found}");
        };
        let (radix, prefix) = spec.radix().unwrap_or((10, ""));
        let count = spec.precision.unwrap_or(0);
        let digits = format!("{:0>count$}", repr::digits(self.vm, &whole, radix)?);
        Ok(spec.number(whole.is_negative(), prefix, &digits))
    }

    async fn real(&self, spec: Spec, value: &Value) -> Outcome<String> {
        // A tensor may be asked for its value, and that may be unknown.
        Ok(match ops::real_value(self.vm, value).await? {
            Value::Float(real) => spec.real(real, true).unwrap_or_default(),
            _ => UNKNOWN.to_owned(),
        })
    }

    fn character(&self, value: &Value) -> Outcome<String> {
        match (value.base(), numbers::big(value.base()), bytes_of(value)) {
            (_, Some(code), _) if self.is_bytes && u8::try_from(&code).is_err() => {
                raise!(OverflowError, "%c arg not in range(256)")
            }
            (_, Some(code), _) => Ok(percent_character(&code)?.to_string()),
            (Value::Str(text), ..) if !self.is_bytes && text.length() == 1 => Ok(text.to_string()),
            (.., Some(bytes)) if self.is_bytes && bytes.len() == 1 => Ok(widened(&bytes)),
            _ => raise!(TypeError, "%c requires int or char"),
        }
    }

    async fn convert(&self, spec: Spec, value: &Value) -> Outcome<String> {
        let Some(kind) = spec.kind else { return raise!(ValueError, "incomplete format") };
        let text = match kind {
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'c'
                if matches!(value, Value::Unknown(_)) =>
            {
                return Ok(UNKNOWN.to_owned());
            }
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => return self.integer(spec, kind, value).await,
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' => return self.real(spec, value).await,
            'c' => return Ok(spec.pad("", &self.character(value)?, '>')),
            's' | 'b' if self.is_bytes => {
                let converted = ops::call_special(self.vm, value, "__bytes__", []).await?;
                let Some(bytes) = bytes_of(converted.as_ref().unwrap_or(value)) else {
                    return raise!(
                        TypeError,
                        "%b requires a bytes-like object, or an object that implements __bytes__, \
                         not '{}'",
                        value.type_name()
                    );
                };
                widened(&bytes)
            }
            's' => ops::str(self.vm, value).await?,
            'r' if !self.is_bytes => ops::repr(self.vm, value).await?,
            'r' | 'a' => escape_non_ascii(&ops::repr(self.vm, value).await?),
            _ => {
                let index = self.template.chars().count() - self.rest.chars().count() - 1;
                let shown = if matches!(kind, ' '..='~') { kind } else { '?' };
                return raise!(
                    ValueError,
                    "unsupported format character '{shown}' ({:#x}) at index {index}",
                    u32::from(kind)
                );
            }
        };
        Ok(spec.pad("", spec.truncated(&text), '>'))
    }

    async fn run(mut self) -> Outcome<String> {
        self.vm.charge(self.template.len() as u64)?;
        let mut text = String::new();
        while let Some((literal, rest)) = self.rest.split_once('%') {
            text += literal;
            self.rest = rest;
            if take(&mut self.rest, "%").is_some() {
                text.push('%');
                continue;
            }
            if take(&mut self.rest, "(").is_some() {
                self.look_up_key().await?;
            }
            let spec = self.spec()?;
            let value = if spec.kind.is_some() { self.argument()? } else { Value::None };
            let piece = self.convert(spec, &value).await?;
            self.vm.charge_text(piece.len() + 200)?;
            text += &piece;
        }
        if self.unused.len() > 0 && !self.is_mapping() {
            let kind = if self.is_bytes { "bytes" } else { "string" };
            return raise!(TypeError, "not all arguments converted during {kind} formatting");
        }
        self.vm.charge_text(text.len())?;
        Ok(text + self.rest)
    }
}

async fn run(vm: &Vm, template: &str, operand: &Value, is_bytes: bool) -> Outcome<String> {
    let unused = match operand.base() {
        Value::Tuple(tuple) => tuple.items.clone().into_iter(),
        _ => vec![operand.clone()].into_iter(),
    };
    Box::pin(Interpolation { vm, template, rest: template, operand, unused, is_bytes }.run()).await
}

/// `template % operand`.
pub(crate) async fn interpolate(vm: &Vm, template: &str, operand: &Value) -> Outcome<String> {
    run(vm, template, operand, false).await
}

pub(crate) async fn interpolate_bytes(
    vm: &Vm,
    template: &[u8],
    operand: &Value,
) -> Outcome<Vec<u8>> {
    Ok(narrowed(&run(vm, &widened(template), operand, true).await?))
}
