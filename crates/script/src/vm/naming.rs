//! Naming memory after the variable that holds it.
//!
//! The first name stays, unless a caller gives another: `a = make()` says more than the `t` inside `make`.

use super::Vm;
use crate::value::{Label, Value};

/// How far into containers of containers a name reaches.
const LEVELS: u32 = 3;
const LONGEST_NAME: usize = 80;

impl Value {
    #[inline]
    pub(super) fn may_hold_memory(&self) -> bool {
        matches!(
            self,
            Self::Tensor(_)
                | Self::Handle(_)
                | Self::List(_)
                | Self::Tuple(_)
                | Self::Dict(_)
                | Self::Instance(_)
        )
    }
}

/// A subscript as a program would write it.
pub(super) fn subscript(key: &Value) -> String {
    match key {
        Value::Int(index) => format!("[{index}]"),
        Value::Str(text) if text.len() < LONGEST_NAME => format!("[{}]", crate::text::quoted(text)),
        _ => "[…]".to_owned(),
    }
}

impl Vm {
    pub(super) fn name_after(&self, value: &Value, name: impl Fn() -> String) {
        self.name(value, &name, self.depth.get(), LEVELS);
    }

    /// Names a value that is being put in a labelled container.
    pub fn name_part(&self, label: &Label, value: &Value, suffix: impl Fn() -> String) {
        let label = label.borrow().clone();
        if let Some((prefix, depth)) = label {
            self.name(value, &|| format!("{prefix}{}", suffix()), depth, LEVELS - 1);
        }
    }

    fn name(&self, value: &Value, name: &dyn Fn() -> String, depth: u32, levels: u32) {
        let name = || {
            Some(name())
                .filter(|name| !name.is_empty())
                .map(|name| name[..name.floor_char_boundary(LONGEST_NAME)].to_owned())
        };
        let label = match value {
            Value::List(list) => &list.label,
            Value::Tuple(tuple) => &tuple.label,
            Value::Dict(dict) => &dict.label,
            Value::Instance(instance) => &instance.label,
            _ => {
                let storage = value.storage().filter(|storage| depth < storage.named_at.get());
                if let Some((storage, allocation)) =
                    storage.and_then(|storage| Some((storage, storage.buffer.allocation?)))
                    && let Some(name) = name()
                {
                    storage.named_at.set(depth);
                    self.machine().recorder().rename(allocation, &name);
                }
                return;
            }
        };
        let is_better =
            levels > 0 && label.borrow().as_ref().is_none_or(|&(_, named_at)| depth < named_at);
        let Some(prefix) = is_better.then(name).flatten() else { return };
        label.replace(Some((prefix.as_str().into(), depth)));
        self.spend(super::cost::ITEM);
        let part = |item: &Value, suffix: &dyn Fn() -> String| {
            if item.may_hold_memory() {
                self.name(item, &|| format!("{prefix}{}", suffix()), depth, levels - 1);
            }
        };
        match value {
            Value::List(list) => list
                .items
                .borrow()
                .iter()
                .enumerate()
                .for_each(|(i, item)| part(item, &|| format!("[{i}]"))),
            Value::Tuple(tuple) => tuple
                .items
                .iter()
                .enumerate()
                .for_each(|(i, item)| part(item, &|| format!("[{i}]"))),
            Value::Dict(dict) => dict
                .entries
                .borrow()
                .iter()
                .for_each(|(key, item)| part(item, &|| subscript(key.value()))),
            Value::Instance(instance) => instance
                .attributes
                .borrow()
                .iter()
                .for_each(|(key, item)| part(item, &|| format!(".{key}"))),
            _ => {}
        }
    }
}
