//! `str.format` and `str.format_map`.

use super::escape_non_ascii;
use crate::fault::{Outcome, Pending};
use crate::value::Value;
use crate::vm::Vm;
use crate::{ops, raise};

/// A specification may hold fields, whose own specifications may not.
const MOST_LEVELS: u32 = 2;

/// Where a template's fields get their values.
pub(crate) struct Fields<'a> {
    /// `None` for `format_map`.
    pub positional: Option<&'a [Value]>,
    pub named: &'a Value,
}

enum Numbering {
    Undecided,
    Automatic { next: usize },
    Manual,
}

struct Filler<'a> {
    vm: &'a Vm,
    fields: Fields<'a>,
    numbering: Numbering,
}

/// `{name!conversion:spec}`.
struct Field<'t> {
    name: &'t str,
    conversion: Option<char>,
    spec: &'t str,
}

impl<'t> Field<'t> {
    /// Reads from just after the `{` to just after its `}`.
    fn take(rest: &mut &'t str) -> Outcome<Self> {
        let mut is_in_index = false;
        let ends_name = |character| {
            is_in_index = character == '[' || (is_in_index && character != ']');
            !is_in_index && matches!(character, '{' | '}' | ':' | '!')
        };
        let Some(end) = rest.find(ends_name) else {
            return raise!(ValueError, "expected '}}' before end of string");
        };
        let mut field = Self { name: &rest[..end], conversion: None, spec: "" };
        let mut characters = rest[end..].chars();
        let mut mark = characters.next();
        if mark == Some('{') {
            return raise!(ValueError, "unexpected '{{' in field name");
        }
        if mark == Some('!') {
            field.conversion = characters.next();
            mark = characters.next();
            if !matches!(mark, None | Some('}' | ':')) {
                return raise!(ValueError, "expected ':' after conversion specifier");
            }
        }
        *rest = characters.as_str();
        if mark != Some('}') {
            let mut depth = 1;
            let closes = |character| {
                depth += i32::from(character == '{') - i32::from(character == '}');
                depth == 0
            };
            let Some(parts) = rest.split_once(closes) else {
                return raise!(ValueError, "unmatched '{{' in format spec");
            };
            (field.spec, *rest) = parts;
        }
        Ok(field)
    }
}

fn as_index(text: &str) -> Option<usize> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Splits before the next `.` or `[`.
fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}

impl Filler<'_> {
    fn position(&mut self, written: Option<usize>) -> Outcome<usize> {
        let (numbering, index) = match (&self.numbering, written) {
            (Numbering::Undecided | Numbering::Manual, Some(index)) => (Numbering::Manual, index),
            (Numbering::Undecided, None) => (Numbering::Automatic { next: 1 }, 0),
            (&Numbering::Automatic { next }, None) => {
                (Numbering::Automatic { next: next + 1 }, next)
            }
            (Numbering::Automatic { .. }, Some(_)) => {
                return raise!(
                    ValueError,
                    "cannot switch from automatic field numbering to manual field specification"
                );
            }
            (Numbering::Manual, None) => {
                return raise!(
                    ValueError,
                    "cannot switch from manual field specification to automatic field numbering"
                );
            }
        };
        self.numbering = numbering;
        Ok(index)
    }

    async fn argument(&mut self, name: &str) -> Outcome {
        if !name.is_empty() && as_index(name).is_none() {
            return ops::item(self.vm, self.fields.named, &name.into()).await;
        }
        let index = self.position(as_index(name))?;
        match self.fields.positional.map(|values| values.get(index)) {
            Some(Some(value)) => Ok(value.clone()),
            Some(None) => raise!(
                IndexError,
                "Replacement index {index} out of range for positional args tuple"
            ),
            None => raise!(ValueError, "Format string contains positional fields"),
        }
    }

    /// Follows `name.attribute[key]`.
    async fn value(&mut self, path: &str) -> Outcome {
        let (name, mut rest) = split_name(path);
        let mut value = self.argument(name).await?;
        while !rest.is_empty() {
            let is_attribute = rest.starts_with('.');
            let step = match rest.strip_prefix('[') {
                Some(inside) => inside.split_once(']'),
                None => rest.strip_prefix('.').map(split_name),
            };
            let Some((part, after)) = step else {
                return raise!(
                    ValueError,
                    "Only '.' or '[' may follow ']' in format field specifier"
                );
            };
            value = match as_index(part) {
                _ if part.is_empty() => {
                    return raise!(ValueError, "Empty attribute in format string");
                }
                _ if is_attribute => ops::attribute(self.vm, &value, part).await?,
                Some(index) => ops::item(self.vm, &value, &index.into()).await?,
                None => ops::item(self.vm, &value, &part.into()).await?,
            };
            rest = after;
        }
        Ok(value)
    }

    async fn field(&mut self, field: Field<'_>, levels_left: u32) -> Outcome<String> {
        let value = self.value(field.name).await?;
        let value = match field.conversion {
            None => value,
            Some('s') => ops::str(self.vm, &value).await?.into(),
            Some('r') => ops::repr(self.vm, &value).await?.into(),
            Some('a') => escape_non_ascii(&ops::repr(self.vm, &value).await?).into(),
            Some(other) => return raise!(ValueError, "Unknown conversion specifier {other}"),
        };
        let spec = match field.spec.contains('{') {
            true => self.fill(field.spec, levels_left - 1).await?,
            false => field.spec.to_owned(),
        };
        ops::format(self.vm, &value, &spec).await
    }

    fn fill<'f>(&'f mut self, mut rest: &'f str, levels_left: u32) -> Pending<'f, String> {
        Box::pin(async move {
            if levels_left == 0 {
                return raise!(ValueError, "Max string recursion exceeded");
            }
            self.vm.charge(rest.len() as u64)?;
            let mut text = String::new();
            while let Some(at) = rest.find(['{', '}']) {
                let brace = &rest[at..=at];
                text += &rest[..at];
                rest = &rest[at + 1..];
                if let Some(after) = rest.strip_prefix(brace) {
                    text += brace;
                    rest = after;
                } else if brace == "}" || rest.is_empty() {
                    return raise!(ValueError, "Single '{brace}' encountered in format string");
                } else {
                    let piece = self.field(Field::take(&mut rest)?, levels_left).await?;
                    self.vm.charge_text(piece.len())?;
                    text += &piece;
                }
            }
            self.vm.charge_text(text.len())?;
            Ok(text + rest)
        })
    }
}

pub(crate) async fn fill_template(vm: &Vm, template: &str, fields: Fields<'_>) -> Outcome<String> {
    Filler { vm, fields, numbering: Numbering::Undecided }.fill(template, MOST_LEVELS).await
}
