//! Matching a call's arguments to the parameters of a function written in Python.

use super::{Frame, Vm, stack};
use crate::fault::{Fault, Outcome};
use crate::progress::cost;
use crate::value::{Dict, Function, Str, Value};
use crate::{exception, raise};
use std::ops::Range;

/// Moves the arguments in `values[first..]` to the parameters of a new frame.
#[inline(always)]
pub(super) fn bind(
    vm: &Vm,
    frame: &mut Frame,
    values: &mut Vec<Value>,
    first: usize,
    names: &[Str],
) -> Outcome<()> {
    let signature = &frame.function.code.signature;
    let given = values.len() - first;
    if !names.is_empty() || given != signature.positional || given != signature.count() {
        return bind_in_full(vm, &frame.function, &mut frame.values, values, first, names);
    }
    for argument in &mut values[first..] {
        stack::move_into(stack::grow(&mut frame.values), argument);
    }
    stack::cut(values, first);
    Ok(())
}

fn bind_in_full(
    vm: &Vm,
    function: &Function,
    locals: &mut Vec<Value>,
    values: &mut Vec<Value>,
    first: usize,
    names: &[Str],
) -> Outcome<()> {
    let signature = &function.code.signature;
    let given = values.len() - first;
    let mut arguments = values.drain(first..);
    let positional = given - names.len();
    locals.extend(arguments.by_ref().take(positional.min(signature.positional)));
    locals.resize_with(signature.positional + signature.keyword_only, || Value::Unbound);
    if signature.gathers_positional {
        let surplus = positional.saturating_sub(signature.positional);
        vm.spend(cost::ITEM * surplus as u64);
        locals.push(Value::tuple(arguments.by_ref().take(surplus).collect()));
    } else if positional > signature.positional {
        return Err(too_many(function, positional));
    }
    bind_keywords(vm, function, locals, names.iter().zip(arguments))?;
    fill_defaults(vm, function, locals)
}

fn bind_keywords<'a>(
    vm: &Vm,
    function: &Function,
    locals: &mut Vec<Value>,
    keywords: impl Iterator<Item = (&'a Str, Value)>,
) -> Outcome<()> {
    let code = &function.code;
    let signature = &code.signature;
    let gathered = signature.gathers_keywords.then(Dict::new);
    let named = signature.positional_only..signature.positional + signature.keyword_only;
    for (keyword, value) in keywords {
        vm.spend(1 + named.len() as u64 / 8);
        let complaint = match (named.clone().find(|&slot| code.locals[slot] == *keyword), &gathered)
        {
            (Some(slot), _) if locals[slot].is_unbound() => {
                locals[slot] = value;
                continue;
            }
            (None, Some(gathered)) => {
                vm.spend(cost::ENTRY);
                gathered.set_name(keyword.clone(), value);
                continue;
            }
            (Some(_), _) => "multiple values for argument",
            _ if code.locals[..signature.positional_only].contains(keyword) => {
                "some positional-only arguments passed as keyword arguments:"
            }
            _ => "an unexpected keyword argument",
        };
        return raise!(TypeError, "{}() got {complaint} '{keyword}'", function.qualified_name());
    }
    locals.extend(gathered.map(Value::from));
    Ok(())
}

fn fill_defaults(vm: &Vm, function: &Function, locals: &mut [Value]) -> Outcome<()> {
    let signature = &function.code.signature;
    let positional = 0..signature.positional;
    for (slot, default) in positional.clone().rev().zip(function.defaults.borrow().iter().rev()) {
        if locals[slot].is_unbound() {
            locals[slot] = default.clone();
        }
    }
    check_filled(function, locals, positional, "positional")?;
    if signature.keyword_only == 0 {
        return Ok(());
    }
    let keyword_only = signature.positional..signature.positional + signature.keyword_only;
    let defaults = function.details.get().and_then(|it| it.get_name(&vm.names.kwdefaults));
    if let Some(Value::Dict(defaults)) = defaults {
        for slot in keyword_only.clone() {
            if locals[slot].is_unbound() {
                locals[slot] = defaults.get_name(&function.code.locals[slot]).unwrap_or_default();
            }
        }
    }
    check_filled(function, locals, keyword_only, "keyword-only")
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

fn check_filled(
    function: &Function,
    locals: &[Value],
    slots: Range<usize>,
    kind: &str,
) -> Outcome<()> {
    if !locals[slots.clone()].iter().any(Value::is_unbound) {
        return Ok(());
    }
    let missing: Vec<String> = slots
        .filter(|&slot| locals[slot].is_unbound())
        .map(|slot| format!("'{}'", function.code.locals[slot]))
        .collect();
    let listed = match &missing[..] {
        [] => return Ok(()),
        [only] => only.clone(),
        [first, second] => format!("{first} and {second}"),
        [most @ .., last] => format!("{}, and {last}", most.join(", ")),
    };
    raise!(
        TypeError,
        "{}() missing {} required {kind} argument{}: {listed}",
        function.qualified_name(),
        missing.len(),
        plural(missing.len())
    )
}

#[cold]
fn too_many(function: &Function, given: usize) -> Fault {
    let most = function.code.signature.positional;
    let takes = match most.saturating_sub(function.defaults.borrow().len()) {
        least if least == most => format!("{most} positional argument{}", plural(most)),
        least => format!("from {least} to {most} positional arguments"),
    };
    let were = if given == 1 { "was" } else { "were" };
    exception!(TypeError, "{}() takes {takes} but {given} {were} given", function.qualified_name())
}
