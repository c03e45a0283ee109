//! Matching a call's arguments to an entry's signature.

use super::Native;
use crate::fault::{Fault, Outcome, raise};
use crate::value::Value;
use crate::vm::Arguments;
use smallvec::SmallVec;
use std::ops::Index;

#[derive(Default)]
pub(super) struct Parameters {
    /// Each name, and whether it is required.
    named: Vec<(&'static str, bool)>,
    positional: usize,
    gathers_positional: bool,
    gathers_keywords: bool,
}

impl Parameters {
    pub fn parse(signature: &'static str) -> Self {
        let (mut parameters, mut after_star) = (Self::default(), false);
        for parameter in signature.split(", ").filter(|parameter| !parameter.is_empty()) {
            if parameter.starts_with("**") {
                parameters.gathers_keywords = true;
            } else if let Some(name) = parameter.strip_prefix('*') {
                (after_star, parameters.gathers_positional) = (true, !name.is_empty());
            } else {
                parameters.named.push(
                    parameter.split_once('=').map_or((parameter, true), |(name, _)| (name, false)),
                );
                parameters.positional += usize::from(!after_star);
            }
        }
        parameters
    }
}

/// Indexed by position or by name. What was omitted, or is not in the signature, is unbound.
pub(crate) struct Args {
    native: &'static Native,
    named: SmallVec<[Value; 4]>,
    /// What `*args` and `**kwargs` gathered.
    pub rest: Arguments,
    unbound: Value,
}

impl Args {
    pub fn bind(
        native: &'static Native,
        Arguments { mut positional, keywords }: Arguments,
    ) -> Outcome<Self> {
        let parameters = &native.parameters;
        if positional.len() > parameters.positional && !parameters.gathers_positional {
            // Python's own methods have rarely used extra parameters that ours lack.
            if matches!(
                native.name,
                "index"
                    | "find"
                    | "rfind"
                    | "count"
                    | "startswith"
                    | "endswith"
                    | "splitlines"
                    | "iter"
                    | "type"
            ) {
                return Err(Fault::not_modelled(
                    &format!("This form of `{}`", native.path()),
                    &format!("It takes `{}`.", native.usage()),
                ));
            }
            return raise!(TypeError, "{} got too many positional arguments", native.usage());
        }
        let mut named: SmallVec<[Value; 4]> =
            positional.drain(..parameters.positional.min(positional.len())).collect();
        named.resize(parameters.named.len(), Value::Unbound);
        let mut rest = Arguments::from(positional);
        for (keyword, value) in keywords {
            match parameters.named.iter().position(|&(name, _)| name == &*keyword) {
                Some(slot) if named[slot].is_unbound() => named[slot] = value,
                Some(_) => {
                    return raise!(
                        TypeError,
                        "{}() got multiple values for argument '{keyword}'",
                        native.name
                    );
                }
                None if parameters.gathers_keywords => rest.keywords.push((keyword, value)),
                None if native.is_pytorch() => {
                    let what = format!("The argument `{keyword}` of `{}`", native.path());
                    return Err(Fault::not_modelled(
                        &what,
                        &format!("It takes `{}`.", native.usage()),
                    ));
                }
                None => {
                    return raise!(
                        TypeError,
                        "{} got an unexpected keyword argument '{keyword}'",
                        native.usage()
                    );
                }
            }
        }
        if let Some(((name, _), _)) = parameters
            .named
            .iter()
            .zip(&named)
            .find(|((_, required), value)| *required && value.is_unbound())
        {
            return raise!(TypeError, "{} is missing the argument '{name}'", native.usage());
        }
        Ok(Self { native, named, rest, unbound: Value::Unbound })
    }

    /// Which of the entry's names was called.
    pub fn name(&self) -> &'static str {
        self.native.name
    }

    pub fn owner(&self) -> &'static str {
        self.native.owner
    }

    /// The error for a method that was given an object of another type.
    pub fn wrong_object<T>(&self) -> Outcome<T> {
        raise!(
            TypeError,
            "'{}' does not apply to a '{}' object",
            self.native.path(),
            self[0].type_name()
        )
    }
}

impl Index<usize> for Args {
    type Output = Value;

    fn index(&self, position: usize) -> &Value {
        self.named.get(position).unwrap_or(&self.unbound)
    }
}

impl Index<&str> for Args {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self[self
            .native
            .parameters
            .named
            .iter()
            .position(|&(other, _)| other == name)
            .unwrap_or(usize::MAX)]
    }
}
