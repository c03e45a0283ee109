//! Calling things, and matching arguments to parameters.

use super::{Exit, Frame, Pending, Vm, cost};
use crate::compile::code::CodeKind;
use crate::fault::{Outcome, raise};
use crate::library::{Args, Run, WaitingFn};
use crate::value::{Class, Function, Generator, Instance, Value, Wrapper};
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Rc<str>, Value)>,
}

impl<T: Into<Vec<Value>>> From<T> for Arguments {
    fn from(positional: T) -> Self {
        Self { positional: positional.into(), keywords: Vec::new() }
    }
}

/// A call whose arguments are bound.
pub(super) enum Prepared {
    Done(Value),
    Frame(Frame),
    Waiting(WaitingFn, Box<Args>),
}

impl Vm {
    pub fn call(&self, callee: Value, arguments: impl Into<Arguments>) -> Pending<'_> {
        let arguments = arguments.into();
        Box::pin(async move {
            match self.prepare(callee, arguments)? {
                Prepared::Done(value) => Ok(value),
                Prepared::Waiting(run, arguments) => {
                    let _nested = self.nest()?;
                    run(self, &arguments).await
                }
                Prepared::Frame(frame) => match self.run(frame, None).await? {
                    Exit::Returned(value) | Exit::Yielded(value, _) => Ok(value),
                },
            }
        })
    }

    /// Calls a special method, if the value is an instance whose class has it.
    pub async fn call_special<const N: usize>(
        &self,
        object: &Value,
        name: &str,
        rest: [Value; N],
    ) -> Outcome<Option<Value>> {
        let method = match object {
            Value::Instance(instance) => instance.class.find(name),
            Value::Handle(_) if matches!(name, "__iter__" | "__next__") => {
                crate::library::member(object, name).map(Value::Native)
            }
            _ => None,
        };
        let Some(method) = method else { return Ok(None) };
        self.call(method, [object.clone()].into_iter().chain(rest).collect::<Vec<_>>())
            .await
            .map(Some)
    }

    pub(super) fn prepare(&self, mut callee: Value, mut arguments: Arguments) -> Outcome<Prepared> {
        loop {
            self.charge(cost::ITEM + arguments.positional.len() as u64 / 8)?;
            let (next, receiver) = match &callee {
                Value::Function(function) => return self.enter(function, arguments),
                Value::Class(class) => return self.construct(class, arguments),
                Value::Native(native) => {
                    let arguments = Args::bind(native, arguments)?;
                    return Ok(match native.entry.run {
                        Run::Now(run) => Prepared::Done(run(self, &arguments)?),
                        Run::Waiting(run) => Prepared::Waiting(run, Box::new(arguments)),
                    });
                }
                Value::Wrapped(Wrapper::Method, parts) => {
                    (Some(parts.items[0].clone()), parts.items[1].clone())
                }
                Value::Instance(instance) => (instance.class.find("__call__"), callee.clone()),
                other => (
                    crate::library::find(other.kind(), "__call__").map(Value::Native),
                    callee.clone(),
                ),
            };
            let Some(next) = next else {
                return raise!(TypeError, "'{}' object is not callable", callee.type_name());
            };
            arguments.positional.insert(0, receiver);
            callee = next;
        }
    }

    fn construct(&self, class: &Rc<Class>, mut arguments: Arguments) -> Outcome<Prepared> {
        let _nested = self.nest()?;
        self.charge(2 * cost::OBJECT)?;
        let instance = Instance::new(class.clone());
        let is_exception = class.is_named("BaseException");
        if is_exception {
            instance.set("args", Value::tuple(arguments.positional.clone()));
        }
        let object = Value::Instance(instance);
        let Some(initializer @ Value::Function(_)) = class.find("__init__") else {
            let takes_them =
                (is_exception || arguments.positional.is_empty()) && arguments.keywords.is_empty();
            return if takes_them {
                Ok(Prepared::Done(object))
            } else {
                raise!(TypeError, "{}() takes no arguments", class.name)
            };
        };
        arguments.positional.insert(0, object.clone());
        match self.prepare(initializer, arguments)? {
            Prepared::Frame(frame) => {
                Ok(Prepared::Frame(Frame { constructing: Some(object), ..frame }))
            }
            _ => raise!(TypeError, "__init__() should return None, not 'generator'"),
        }
    }

    fn enter(&self, function: &Function, arguments: Arguments) -> Outcome<Prepared> {
        self.check_call_depth()?;
        let code = &function.code;
        self.spend(
            cost::ITEM * code.locals.len().saturating_sub(4) as u64
                + cost::OBJECT * code.cells.len() as u64,
        );
        let (defaults, cells) = function.closure.split_at(code.signature.defaulted.len());
        let frame = Frame::new(code.clone(), bind(function, defaults, arguments)?, cells);
        if code.kind != CodeKind::Generator {
            return Ok(Prepared::Frame(frame));
        }
        self.charge(3 * cost::OBJECT)?;
        Ok(Prepared::Done(Value::Generator(Generator::new(frame))))
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// The values of a function's parameters.
fn bind(
    function: &Function,
    defaults: &[Value],
    Arguments { positional, keywords }: Arguments,
) -> Outcome<Vec<Value>> {
    let (name, signature, names) =
        (&function.code.qualified_name, &function.code.signature, &function.code.locals);
    let (mut values, named) = (positional, signature.positional + signature.keyword_only);
    if values.len() > signature.positional && !signature.gathers_positional {
        let (most, given) = (signature.positional, values.len());
        let least = most - signature.defaulted.iter().filter(|&&slot| slot < most).count();
        let takes =
            if least == most { most.to_string() } else { format!("from {least} to {most}") };
        let (s, were) = (
            if least == most { plural(most) } else { "s" },
            if given == 1 { "was" } else { "were" },
        );
        return raise!(
            TypeError,
            "{name}() takes {takes} positional argument{s} but {given} {were} given"
        );
    }
    let surplus = values.split_off(signature.positional.min(values.len()));
    values.resize(named, Value::Unbound);
    let mut unknown = Vec::new();
    for (keyword, value) in keywords {
        match (signature.positional_only..named).find(|&slot| names[slot] == keyword) {
            Some(slot) if values[slot].is_unbound() => values[slot] = value,
            Some(_) => {
                return raise!(TypeError, "{name}() got multiple values for argument '{keyword}'");
            }
            None if signature.gathers_keywords => unknown.push((Value::Str(keyword), value)),
            None => {
                return raise!(TypeError, "{name}() got an unexpected keyword argument '{keyword}'");
            }
        }
    }
    for (&slot, default) in signature.defaulted.iter().zip(defaults) {
        if values[slot].is_unbound() {
            values[slot] = default.clone();
        }
    }
    for (slots, kind) in
        [(0..signature.positional, "positional"), (signature.positional..named, "keyword-only")]
    {
        let missing: Vec<String> = slots
            .filter(|&slot| values[slot].is_unbound())
            .map(|slot| format!("'{}'", names[slot]))
            .collect();
        let listed = match &missing[..] {
            [] => continue,
            [only] => only.clone(),
            [first, second] => format!("{first} and {second}"),
            [most @ .., last] => format!("{}, and {last}", most.join(", ")),
        };
        return raise!(
            TypeError,
            "{name}() missing {} required {kind} argument{}: {listed}",
            missing.len(),
            plural(missing.len())
        );
    }
    values.extend(signature.gathers_positional.then(|| Value::tuple(surplus)));
    values.extend(signature.gathers_keywords.then(|| Value::record(unknown)));
    Ok(values)
}
