//! `repr` of the built-in types.

use super::{UNKNOWN, float_repr};
use crate::fault::Outcome;
use crate::value::{Dict, Value};
use crate::vm::Vm;
use crate::{ops, raise};
use num_bigint::BigInt;
use num_complex::Complex64;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// CPython's default for `sys.get_int_max_str_digits()`.
const MOST_DIGITS: usize = 4_300;

pub(crate) fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    let group = character.general_category_group();
    !matches!(group, GeneralCategoryGroup::Other | GeneralCategoryGroup::Separator)
}

fn escaped(character: char) -> String {
    match u32::from(character) {
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// What `ascii` does to the result of `repr`.
pub(crate) fn escape_non_ascii(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii() { result.push(character) } else { result += &escaped(character) }
    }
    result
}

fn literal(characters: impl Iterator<Item = char> + Clone, is_plain: fn(char) -> bool) -> String {
    let has = |wanted: char| characters.clone().any(|character| character == wanted);
    let quote = if has('\'') && !has('"') { '"' } else { '\'' };
    let mut text = String::from(quote);
    for character in characters {
        match character {
            '\n' | '\r' | '\t' | '\\' => text.extend(character.escape_default()),
            _ if character == quote => text.extend(['\\', quote]),
            _ if is_plain(character) => text.push(character),
            _ => text += &escaped(character),
        }
    }
    text.push(quote);
    text
}

/// A string as a Python literal.
pub fn quoted(text: &str) -> String {
    literal(text.chars(), is_printable)
}

pub(crate) fn quoted_bytes(bytes: &[u8]) -> String {
    let characters = bytes.iter().copied().map(char::from);
    format!("b{}", literal(characters, |character| matches!(character, ' '..='~')))
}

/// The digits of an integer's size.
pub(super) fn digits(vm: &Vm, whole: &BigInt, radix: u32) -> Outcome<String> {
    vm.charge(whole.bits() / 4)?;
    let text = whole.magnitude().to_str_radix(radix);
    if radix == 10 && text.len() > MOST_DIGITS {
        return raise!(
            ValueError,
            "Exceeds the limit ({MOST_DIGITS} digits) for integer string conversion; use \
             sys.set_int_max_str_digits() to increase the limit"
        );
    }
    Ok(text)
}

fn complex_repr(number: Complex64) -> String {
    let short = |real: f64| float_repr(real).trim_end_matches(".0").to_owned();
    let imaginary = short(number.im);
    if number.re.to_bits() == 0 {
        return format!("{imaginary}j");
    }
    format!(
        "({}{}{imaginary}j)",
        short(number.re),
        if imaginary.starts_with('-') { "" } else { "+" }
    )
}

async fn listed(vm: &Vm, items: &[Value]) -> Outcome<String> {
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        text += if index == 0 { "" } else { ", " };
        text += &ops::repr(vm, item).await?;
    }
    Ok(text)
}

async fn dict_repr(vm: &Vm, dict: &Dict) -> Outcome<String> {
    let mut entries = Vec::new();
    for (key, value) in dict.entries() {
        let key = ops::repr(vm, key.value()).await?;
        entries.push(format!("{key}: {}", ops::repr(vm, &value).await?));
    }
    Ok(format!("{{{}}}", entries.join(", ")))
}

/// For a constant, a number, text or a container, or an instance of a subclass of one.
pub(crate) async fn builtin_repr(vm: &Vm, value: &Value) -> Outcome<String> {
    let text = match value.base() {
        Value::Ellipsis => "Ellipsis".to_owned(),
        Value::NotImplemented => "NotImplemented".to_owned(),
        Value::Unknown(_) => UNKNOWN.to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Int(whole) => whole.to_string(),
        Value::BigInt(whole) if **whole < BigInt::ZERO => format!("-{}", digits(vm, whole, 10)?),
        Value::BigInt(whole) => digits(vm, whole, 10)?,
        Value::Float(real) => float_repr(*real),
        Value::Complex(number) => complex_repr(**number),
        Value::Str(text) => vm.charge(text.len() as u64).map(|()| quoted(text))?,
        Value::Bytes(bytes) => vm.charge(bytes.len() as u64).map(|()| quoted_bytes(bytes))?,
        Value::Range(range) if range.step == 1 => format!("range({}, {})", range.start, range.stop),
        Value::Range(range) => format!("range({}, {}, {})", range.start, range.stop, range.step),
        Value::Slice(slice) => {
            format!("slice({})", listed(vm, &slice.parts().map(Value::clone)).await?)
        }
        Value::Tuple(tuple) => {
            let comma = if tuple.items.len() == 1 { "," } else { "" };
            format!("({}{comma})", listed(vm, &tuple.items).await?)
        }
        Value::List(_) => format!("[{}]", listed(vm, &value.sequence().unwrap_or_default()).await?),
        Value::Dict(dict) => dict_repr(vm, dict).await?,
        Value::Set(set) | Value::FrozenSet(set) if set.is_empty() => {
            format!("{}()", value.type_name())
        }
        Value::Set(set) | Value::FrozenSet(set) => {
            let members = format!("{{{}}}", listed(vm, &set.members()).await?);
            match value {
                Value::Set(_) => members,
                _ => format!("{}({members})", value.type_name()),
            }
        }
        _ => "None".to_owned(),
    };
    vm.charge_text(text.len() + 64)?;
    Ok(text)
}
