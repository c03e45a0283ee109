//! Matching a call's arguments to a native function's parameters.

use super::{Coercion, FromArgument, Native, NativeKind};
use crate::fault::{Fault, Outcome};
use crate::raise;
use crate::value::{Str, Value};
use smallvec::SmallVec;
use std::fmt;

/// One parameter of a native function. [`natives!`](crate::natives) makes these.
#[derive(Clone)]
pub struct Parameter {
    name: &'static str,
    pub(crate) coercion: Coercion,
    /// As Rust writes it. `None` if it is required.
    default: Option<&'static str>,
    is_keyword_only: bool,
    is_positional_only: bool,
}

#[doc(hidden)]
impl Parameter {
    pub fn of<'a, T: FromArgument<'a>>(name: &'static str) -> Self {
        let name = name.trim_start_matches("r#").trim_start_matches('_');
        Self {
            name: if name == "this" { "self" } else { name },
            coercion: T::COERCION,
            default: T::IS_OPTIONAL.then_some("None"),
            is_keyword_only: false,
            is_positional_only: name == "this",
        }
    }

    pub fn default(self, text: &'static str) -> Self {
        Self { default: Some(text), ..self }
    }

    pub fn keyword(self) -> Self {
        Self { is_keyword_only: true, ..self }
    }

    pub fn positional(self) -> Self {
        Self { is_positional_only: true, ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Signature {
    pub parameters: Vec<Parameter>,
    positional_only: usize,
    positional: usize,
    /// A call with this many positional arguments omits nothing that is required.
    required: usize,
    rest: Option<usize>,
    keywords: Option<usize>,
    pub coerces: bool,
}

impl Signature {
    pub fn new(parameters: Vec<Parameter>) -> Self {
        let find = |coercion| parameters.iter().position(|it| it.coercion == coercion);
        let past_last = |test: fn(&Parameter) -> bool| {
            parameters.iter().rposition(test).map_or(0, |last| last + 1)
        };
        let is_positional = |it: &&Parameter| {
            !it.is_keyword_only && !matches!(it.coercion, Coercion::Rest | Coercion::Keywords)
        };
        let coerces = |it: &Parameter| {
            matches!(it.coercion, Coercion::Index | Coercion::Real | Coercion::Truth)
        };
        Self {
            positional_only: past_last(|it| it.is_positional_only),
            positional: parameters.iter().take_while(is_positional).count(),
            required: past_last(|it| it.default.is_none()),
            rest: find(Coercion::Rest),
            keywords: find(Coercion::Keywords),
            coerces: parameters.iter().any(coerces),
            parameters,
        }
    }

    fn slot_named(&self, name: &str) -> Option<usize> {
        (self.positional_only..self.parameters.len()).find(|&slot| {
            self.parameters[slot].name == name && ![self.rest, self.keywords].contains(&Some(slot))
        })
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for (slot, Parameter { name, coercion, default, .. }) in self.parameters.iter().enumerate()
        {
            if slot == self.positional && ![self.rest, self.keywords].contains(&Some(slot)) {
                parts.push("*".to_owned());
            }
            parts.push(match (coercion, *default) {
                (Coercion::Rest, _) => format!("*{name}"),
                (Coercion::Keywords, _) => format!("**{name}"),
                (_, None) => (*name).to_owned(),
                (_, Some("true")) => format!("{name}=True"),
                (_, Some("false")) => format!("{name}=False"),
                (_, Some("Value::None" | "&Value::None")) => format!("{name}=None"),
                (_, Some(default)) => format!("{name}={}", default.replace('"', "'")),
            });
        }
        formatter.write_str(&parts.join(", "))
    }
}

impl Native {
    /// Rearranges the arguments in `values[first..]`, of which the last have `names`, into one slot
    /// for each parameter.
    #[inline]
    pub(crate) fn bind(&self, values: &mut Vec<Value>, first: usize, names: &[Str]) -> Outcome<()> {
        let signature = &self.signature;
        let given = values.len() - first;
        if names.is_empty() && (signature.required..=signature.positional).contains(&given) {
            values.extend((given..signature.parameters.len()).map(|_| Value::Unbound));
            return Ok(());
        }
        self.bind_in_full(values, first, names)
    }

    fn bind_in_full(&self, values: &mut Vec<Value>, first: usize, names: &[Str]) -> Outcome<()> {
        let signature = &self.signature;
        let named: SmallVec<[Value; 4]> = values.drain(values.len() - names.len()..).collect();
        let given = values.len() - first;
        let surplus = values.split_off(first + given.min(signature.positional));
        values.resize(first + signature.parameters.len(), Value::Unbound);
        let slots = &mut values[first..];
        match signature.rest {
            _ if surplus.is_empty() => {}
            Some(slot) => slots[slot] = Value::tuple(surplus),
            None => return self.wrong_count(given),
        }
        let mut unmatched = Vec::new();
        for (name, value) in names.iter().zip(named) {
            match signature.slot_named(name) {
                Some(slot) if slots[slot].is_unbound() => slots[slot] = value,
                Some(_) => {
                    let function = &self.name;
                    return raise!(
                        TypeError,
                        "{function}() got multiple values for argument '{name}'"
                    );
                }
                None if signature.keywords.is_some() => unmatched.push((name.clone(), value)),
                None => return Err(self.unexpected_keyword(name)),
            }
        }
        if let Some(slot) = signature.keywords.filter(|_| !unmatched.is_empty()) {
            slots[slot] = Value::record(unmatched);
        }
        let is_missing = |&slot: &usize| {
            slots[slot].is_unbound() && signature.parameters[slot].default.is_none()
        };
        match (0..signature.required).find(is_missing) {
            Some(slot) if slot < signature.positional_only && given >= self.receivers() => {
                self.wrong_count(given)
            }
            Some(slot) => raise!(
                TypeError,
                "{}() missing required argument '{}' (pos {})",
                self.name,
                signature.parameters[slot].name,
                slot + 1 - self.receivers().min(slot)
            ),
            None => Ok(()),
        }
    }

    /// How many of its parameters the caller does not write.
    fn receivers(&self) -> usize {
        let is_bound = matches!(self.kind, NativeKind::Method | NativeKind::ClassMethod);
        usize::from(is_bound || &*self.name == "__new__")
    }

    fn wrong_count(&self, given: usize) -> Outcome<()> {
        let given = given.saturating_sub(self.receivers());
        let most = self.signature.positional.saturating_sub(self.receivers());
        let least = self.signature.required.saturating_sub(self.receivers()).min(most);
        let path = self.path();
        let is_constructor = matches!(&*self.name, "__new__" | "__init__");
        let name = if is_constructor { &self.owner } else { &self.name };
        let (bound, count) = match (least, most) {
            (_, 0) => return raise!(TypeError, "{path}() takes no arguments ({given} given)"),
            (1, 1) if !is_constructor => {
                return raise!(TypeError, "{path}() takes exactly one argument ({given} given)");
            }
            _ if least == most => ("", most),
            _ if given < least => ("at least ", least),
            _ => ("at most ", most),
        };
        let plural = if count == 1 { "" } else { "s" };
        raise!(TypeError, "{name} expected {bound}{count} argument{plural}, got {given}")
    }

    /// A function of a partial module or class may really have the parameter.
    fn unexpected_keyword(&self, name: &str) -> Fault {
        if self.is_partial {
            let what = format!("The argument `{name}` of `{}`", self.path());
            let instead = format!("It takes `{}({})`.", self.name, self.signature());
            return Fault::not_modelled(&what, &instead);
        }
        if self.signature.positional_only == self.signature.parameters.len() {
            return crate::exception!(TypeError, "{}() takes no keyword arguments", self.path());
        }
        crate::exception!(TypeError, "'{name}' is an invalid keyword argument for {}()", self.name)
    }
}
