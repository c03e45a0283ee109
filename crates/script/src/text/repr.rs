//! `repr` and `str`.

use super::float_repr;
use crate::fault::Outcome;
use crate::torch;
use crate::value::{DictPart, Instance, Value};
use crate::vm::{Pending, Vm};

/// A string as a Python literal.
pub(crate) fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut literal = String::from(quote);
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' | '\\' => literal.extend(character.escape_default()),
            _ if character == quote => literal.extend(['\\', quote]),
            _ if character.is_control() => literal += &format!("\\x{:02x}", u32::from(character)),
            _ => literal.push(character),
        }
    }
    literal + &quote.to_string()
}

/// The text of anything that holds no other value and needs no call.
fn plain_repr(value: &Value) -> Option<String> {
    let short = |real: f64| float_repr(real).trim_end_matches(".0").to_owned();
    Some(match value {
        Value::Unbound | Value::None | Value::Cell(_) => "None".to_owned(),
        Value::Ellipsis => "Ellipsis".to_owned(),
        Value::NotImplemented => "NotImplemented".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Int(whole) => whole.to_string(),
        Value::BigInt(whole) => whole.to_string(),
        Value::Float(real) => float_repr(*real),
        Value::Complex(z) if z.re.to_bits() == 0 => format!("{}j", short(z.im)),
        Value::Complex(z) => format!(
            "({}{}{}j)",
            short(z.re),
            if z.im.is_sign_negative() && !z.im.is_nan() { "" } else { "+" },
            short(z.im)
        ),
        Value::Str(text) => quoted(text),
        Value::Range(range) if range.step == 1 => format!("range({}, {})", range.start, range.stop),
        Value::Range(range) => format!("range({}, {}, {})", range.start, range.stop, range.step),
        Value::Native(native) if native.is_type() => format!("<class '{}'>", native.path()),
        Value::Native(native) => format!("<built-in function {}>", native.name),
        Value::Module(name) => format!("<module '{name}'>"),
        Value::DType(dtype) => format!("torch.{}", dtype.name()),
        Value::Function(function) => format!("<function {}>", function.code.name),
        Value::Class(class) => {
            format!("<class '{}{}'>", if class.is_builtin { "" } else { "__main__." }, class.name)
        }
        Value::Generator(generator) => format!("<generator object {}>", generator.name),
        Value::Wrapped(..) | Value::Iterator(_) => format!("<{} object>", value.kind()),
        Value::Handle(handle) => handle.repr(),
        _ => return None,
    })
}

/// What making a value's text costs beyond the text's length.
pub(super) fn conversion_cost(value: &Value) -> u64 {
    match value {
        Value::BigInt(whole) => whole.bits() / 4,
        Value::Str(text) => 2 * text.len() as u64,
        _ => 0,
    }
}

fn exception_arguments(instance: &Instance) -> Option<Vec<Value>> {
    instance.class.is_named("BaseException").then(|| instance.get("args")?.sequence()).flatten()
}

impl Vm {
    pub async fn repr(&self, value: &Value) -> Outcome<String> {
        self.repr_within(value, &mut Vec::new()).await
    }

    pub fn str<'a>(&'a self, value: &'a Value) -> Pending<'a, String> {
        Box::pin(async move {
            let _nested = self.nest()?;
            match value {
                Value::Str(text) => self.charge_text(text.len()).map(|()| text.to_string()),
                Value::Handle(handle) => Ok(handle.str()),
                Value::Instance(instance) => {
                    match (
                        self.call_special(value, "__str__", []).await?,
                        exception_arguments(instance).as_deref(),
                    ) {
                        (Some(text), _) => Ok(text.str()?.to_owned()),
                        (_, Some([])) => Ok(String::new()),
                        (_, Some([key])) if instance.class.is_named("KeyError") => {
                            self.repr(key).await
                        }
                        (_, Some([only])) => self.str(only).await,
                        (_, Some(several)) => self.repr(&Value::tuple(several.to_vec())).await,
                        (None, None) => self.repr(value).await,
                    }
                }
                _ => self.repr(value).await,
            }
        })
    }

    /// `open` holds the containers being printed, so that one that holds itself comes to an end.
    fn repr_within<'a>(
        &'a self,
        value: &'a Value,
        open: &'a mut Vec<Option<usize>>,
    ) -> Pending<'a, String> {
        Box::pin(async move {
            let text = match plain_repr(value) {
                Some(text) => text,
                None if open.contains(&value.address()) => {
                    if matches!(value, Value::List(_)) { "[...]" } else { "{...}" }.to_owned()
                }
                None => {
                    let _nested = self.nest()?;
                    let is_mutable = matches!(value, Value::List(_) | Value::Dict(_));
                    open.extend(is_mutable.then(|| value.address()));
                    let text = self.composite_repr(value, open).await?;
                    open.truncate(open.len() - usize::from(is_mutable));
                    text
                }
            };
            self.charge(conversion_cost(value))?;
            self.charge_text(text.len() + 64)?;
            Ok(text)
        })
    }

    async fn composite_repr(
        &self,
        value: &Value,
        open: &mut Vec<Option<usize>>,
    ) -> Outcome<String> {
        let items = match value {
            Value::Tensor(tensor) => return Box::pin(torch::describe(self, tensor)).await,
            Value::Instance(instance) => {
                match (
                    self.call_special(value, "__repr__", []).await?,
                    exception_arguments(instance),
                ) {
                    (Some(text), _) => return Ok(text.str()?.to_owned()),
                    (None, Some(arguments)) => arguments,
                    (None, None) => {
                        return Ok(format!("<__main__.{} object>", instance.class.name));
                    }
                }
            }
            Value::Slice(parts) => parts.items.clone(),
            Value::Dict(dict) => {
                let pairs = self.collect(&Value::DictView(DictPart::Items, dict.clone())).await?;
                pairs.iter().filter_map(Value::sequence).flatten().collect()
            }
            _ => self.collect(value).await?,
        };
        let mut texts = Vec::with_capacity(items.len());
        for item in &items {
            texts.push(self.repr_within(item, open).await?);
        }
        let listed = texts.join(", ");
        Ok(match value {
            Value::List(_) => format!("[{listed}]"),
            Value::Dict(_) => {
                format!(
                    "{{{}}}",
                    texts.chunks(2).map(|pair| pair.join(": ")).collect::<Vec<_>>().join(", ")
                )
            }
            Value::Set(_) if !items.is_empty() => format!("{{{listed}}}"),
            Value::DictView(..) => format!("{}([{listed}])", value.kind()),
            Value::Tuple(tuple) => match tuple.kind {
                Some(kind) if tuple.is_size() => format!("{}([{listed}])", kind.name),
                Some(kind) => {
                    let fields: Vec<String> = kind
                        .fields
                        .iter()
                        .zip(texts)
                        .map(|(field, text)| format!("\n{field}={text}"))
                        .collect();
                    format!("{}({})", kind.name, fields.join(","))
                }
                None => format!("({listed}{})", if items.len() == 1 { "," } else { "" }),
            },
            _ => format!("{}({listed})", value.type_name()),
        })
    }
}
