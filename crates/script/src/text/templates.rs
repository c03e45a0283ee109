//! `str.format` and the `%` operator.

use crate::fault::{Fault, Outcome, raise};
use crate::value::{Value, numbers};
use crate::vm::{Arguments, Pending, Vm};

impl Vm {
    /// `next` counts the fields that had no number.
    pub fn fill_template<'a>(
        &'a self,
        template: &'a str,
        arguments: &'a Arguments,
        next: &'a mut usize,
    ) -> Pending<'a, String> {
        Box::pin(async move {
            let _nested = self.nest()?;
            self.charge_text(template.len())?;
            let (mut filled, mut rest) = (String::new(), template);
            while let Some(brace) = rest.find(['{', '}']) {
                filled += &rest[..brace];
                rest = &rest[brace..];
                if rest.starts_with("{{") || rest.starts_with("}}") {
                    filled += &rest[..1];
                    rest = &rest[2..];
                    continue;
                }
                let mut depth = 0;
                let closes = |c: char| {
                    depth += i32::from(c == '{') - i32::from(c == '}');
                    depth <= 0
                };
                let Some(end) = rest.find(closes).filter(|&end| end > 0) else {
                    return raise!(
                        ValueError,
                        "Single '{}' encountered in format string",
                        &rest[..1]
                    );
                };
                let (field, spec) = rest[1..end].split_once(':').unwrap_or((&rest[1..end], ""));
                let value = self.field(field, arguments, next).await?;
                filled +=
                    &self.format(&value, &self.fill_template(spec, arguments, next).await?).await?;
                rest = &rest[end + 1..];
            }
            Ok(filled + rest)
        })
    }

    async fn field(&self, field: &str, arguments: &Arguments, next: &mut usize) -> Outcome {
        let (path, conversion) = field.split_once('!').unwrap_or((field, ""));
        if path.contains('[') {
            return Err(Fault::not_modelled("A subscript in a `format` field", "Use an f-string."));
        }
        let mut parts = path.split('.');
        let name = parts.next().unwrap_or("");
        let index = if name.is_empty() {
            Some(std::mem::replace(next, *next + 1))
        } else {
            name.parse().ok()
        };
        let mut value = match index {
            Some(index) if index < arguments.positional.len() => {
                arguments.positional[index].clone()
            }
            Some(index) => {
                return raise!(
                    IndexError,
                    "Replacement index {index} out of range for positional args tuple"
                );
            }
            None => arguments
                .keywords
                .iter()
                .find(|(key, _)| &**key == name)
                .ok_or_else(|| self.key_error(&name.into()))?
                .1
                .clone(),
        };
        for attribute in parts {
            value = self.attribute(&value, attribute).await?;
        }
        Ok(match conversion {
            "" => value,
            "s" => self.str(&value).await?.into(),
            _ => self.repr(&value).await?.into(),
        })
    }

    /// `template % values`.
    pub async fn interpolate(&self, template: &str, values: &Value) -> Outcome<String> {
        self.charge_text(template.len())?;
        let mut unused = if let Value::Tuple(tuple) = values {
            tuple.items.iter()
        } else {
            std::slice::from_ref(values).iter()
        };
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((literal, field)) = rest.split_once('%') {
            filled += literal;
            let (key, field) = field
                .strip_prefix('(')
                .and_then(|named| named.split_once(')'))
                .map_or((None, field), |(key, field)| (Some(key), field));
            let Some((at, kind)) =
                field.char_indices().find(|(_, c)| !"-+ #.0123456789".contains(*c))
            else {
                return raise!(ValueError, "incomplete format");
            };
            rest = &field[at + kind.len_utf8()..];
            let value = match key {
                _ if kind == '%' => {
                    filled.push('%');
                    continue;
                }
                Some(key) => self.item(values, &key.into()).await?,
                None => unused.next().cloned().map_or_else(
                    || raise!(TypeError, "not enough arguments for format string"),
                    Ok,
                )?,
            };
            filled += &self.conversion(&value, &field[..at], kind).await?;
        }
        if unused.next().is_some() && !matches!(values, Value::Dict(_)) {
            return raise!(TypeError, "not all arguments converted during string formatting");
        }
        Ok(filled + rest)
    }

    async fn conversion(&self, value: &Value, modifiers: &str, kind: char) -> Outcome<String> {
        let size = modifiers.trim_start_matches(['-', '+', ' ', '#', '0']);
        let flags = &modifiers[..modifiers.len() - size.len()];
        let (value, kind) = match kind {
            's' => (self.str(value).await?.into(), 's'),
            'c' => (
                self.call(
                    crate::library::builtin(if value.str().is_ok() { "str" } else { "chr" }),
                    [value.clone()],
                )
                .await?,
                's',
            ),
            'r' | 'a' => (self.repr(value).await?.into(), 's'),
            'd' | 'i' | 'u' | 'x' | 'X' | 'o' if numbers::big(value).is_some() => {
                (value.clone(), if "iu".contains(kind) { 'd' } else { kind })
            }
            'd' | 'i' | 'u' => (numbers::float_to_int(self.real(value).await?)?, 'd'),
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' => (self.real(value).await?.into(), kind),
            _ => {
                return raise!(
                    ValueError,
                    "unsupported format character '{kind}' for {}",
                    value.type_name()
                );
            }
        };
        let align = if flags.contains('-') {
            "<"
        } else if flags.contains('0') && kind != 's' {
            "0="
        } else {
            ">"
        };
        let sign: String = ['+', ' ']
            .into_iter()
            .find(|&sign| flags.contains(sign))
            .into_iter()
            .chain(flags.contains('#').then_some('#'))
            .collect();
        self.format(&value, &format!("{align}{sign}{size}{kind}")).await
    }
}
