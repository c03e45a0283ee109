//! Taking the subject of a `match` apart. Each gives a tuple of parts, or `None`.

use super::Vm;
use crate::classes::{BOOL, BYTES, DICT, FLOAT, FROZENSET, INT, LIST, SET, STR, TUPLE};
use crate::fault::Outcome;
use crate::value::{Dict, Str, Value};
use crate::{ops, raise};

/// Whether it is an instance of a class of `collections.abc`, if the program has that module.
async fn is_abstract(vm: &Vm, subject: &Value, class: &str) -> Outcome<bool> {
    match vm.modules().get("collections.abc").filter(|_| matches!(subject, Value::Object(_))) {
        Some(module) => {
            ops::is_instance(vm, subject, &ops::attribute(vm, &module, class).await?).await
        }
        None => Ok(false),
    }
}

pub(super) async fn sequence(vm: &Vm, subject: Value, count: u32, star: Option<u16>) -> Outcome {
    let is_sequence = match subject.base() {
        Value::List(_) | Value::Tuple(_) | Value::Range(_) => true,
        Value::Str(_) | Value::Bytes(_) => false,
        _ => is_abstract(vm, &subject, "Sequence").await?,
    };
    if !is_sequence {
        return Ok(Value::None);
    }
    let length = ops::length(vm, &subject).await?;
    if if star.is_some() { length + 1 < count.into() } else { length != count.into() } {
        return Ok(Value::None);
    }
    ops::unpack(vm, &subject, count as usize, star.map(usize::from)).await.map(Value::tuple)
}

pub(super) async fn mapping(vm: &Vm, subject: &Value, keys: &Value, has_rest: bool) -> Outcome {
    if !matches!(subject.base(), Value::Dict(_)) && !is_abstract(vm, subject, "Mapping").await? {
        return Ok(Value::None);
    }
    let keys = keys.sequence().unwrap_or_default();
    let mut parts = Vec::new();
    for key in &keys {
        if !ops::contains(vm, subject, key).await? {
            return Ok(Value::None);
        }
        parts.push(ops::item(vm, subject, key).await?);
    }
    if has_rest {
        let rest = Dict::new();
        ops::dict_update(vm, &rest, subject).await?;
        for key in &keys {
            rest.remove(&ops::dict_key(vm, &rest, key).await?);
        }
        parts.push(rest.into());
    }
    Ok(Value::tuple(parts))
}

pub(super) async fn class(
    vm: &Vm,
    subject: &Value,
    pattern: &Value,
    positional: u32,
    keywords: &[Str],
) -> Outcome {
    let Value::Class(class) = pattern else {
        return raise!(TypeError, "called match pattern must be a type");
    };
    if !ops::is_instance(vm, subject, pattern).await? {
        return Ok(Value::None);
    }
    let declared = class.find(&Str::interned("__match_args__")).and_then(|names| names.sequence());
    let matches_itself = declared.is_none()
        && [&BOOL, &BYTES, &DICT, &FLOAT, &FROZENSET, &INT, &LIST, &SET, &STR, &TUPLE]
            .into_iter()
            .any(|builtin| class.derives_from_native(builtin));
    let declared = declared.unwrap_or_default();
    let accepted = declared.len() + usize::from(matches_itself);
    if positional as usize > accepted {
        let plural = if accepted == 1 { "" } else { "s" };
        return raise!(
            TypeError,
            "{}() accepts {accepted} positional sub-pattern{plural} ({positional} given)",
            class.name()
        );
    }
    let mut parts = Vec::from_iter((matches_itself && positional > 0).then(|| subject.clone()));
    let by_position = declared.iter().take(positional as usize).map(Value::str);
    for name in by_position.chain(keywords.iter().map(|name| Ok(name.as_str()))) {
        let Some(part) = ops::optional_attribute(vm, subject, name?).await? else {
            return Ok(Value::None);
        };
        parts.push(part);
    }
    Ok(Value::tuple(parts))
}
