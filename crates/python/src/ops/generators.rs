//! Resuming generators from native code, and what `yield from` passes on.

use super::{call, call_method, call_special_named, optional_attribute};
use crate::compile::code::Instruction;
use crate::exceptions::{GeneratorExit, StopIteration};
use crate::fault::{Fault, Outcome, Pending};
use crate::objects::exception;
use crate::raise;
use crate::value::{Generator, Value};
use crate::vm::run::{self, Exit};
use crate::vm::{Frame, Vm};
use std::rc::Rc;

/// How a generator gave control back.
pub enum Resumed {
    Yielded(Value),
    Returned(Value),
}

impl Resumed {
    /// With the end as `StopIteration`.
    pub fn or_stop(self, vm: &Vm) -> Outcome {
        match self {
            Self::Yielded(item) => Ok(item),
            Self::Returned(result) => {
                let arguments = Vec::from_iter(result.given().cloned());
                Err(Fault::raised(vm.new_exception(&StopIteration, arguments)))
            }
        }
    }

    fn from_call(vm: &Vm, outcome: Outcome) -> Outcome<Self> {
        match outcome {
            Err(fault) if fault.is_a(&StopIteration) => {
                let stop = vm.exception_of(&fault);
                Ok(Self::Returned(
                    stop.map_or(Value::None, |stop| exception::first_argument(&stop)),
                ))
            }
            other => other.map(Self::Yielded),
        }
    }
}

/// Sends a value to a generator or to any other iterator. `None` just advances it.
pub async fn send(vm: &Vm, iterator: &Value, value: Value) -> Outcome<Resumed> {
    match iterator {
        Value::Generator(generator) => resume(vm, generator, Ok(value)).await,
        _ if !value.is_none() => {
            Resumed::from_call(vm, call_method(vm, iterator, "send", [value]).await)
        }
        Value::Iterator(_) => match super::next_or_stop(vm, iterator).await.transpose() {
            Some(outcome) => Resumed::from_call(vm, outcome),
            None => Ok(Resumed::Returned(Value::None)),
        },
        _ => match call_special_named(vm, iterator, &vm.names.next, []).await.transpose() {
            Some(outcome) => Resumed::from_call(vm, outcome),
            None => raise!(TypeError, "'{}' object is not an iterator", iterator.type_name()),
        },
    }
}

/// Resumes a generator with a value, or raises an exception where it stands.
pub async fn resume(vm: &Vm, generator: &Rc<Generator>, input: Outcome) -> Outcome<Resumed> {
    let is_new = generator.frame.borrow().as_ref().is_some_and(|frame| frame.next == 0);
    if is_new && input.as_ref().is_ok_and(|value| !value.is_none()) {
        return raise!(TypeError, "can't send non-None value to a just-started generator");
    }
    let input = match (input, delegate(generator)) {
        (Err(fault), Some(inner)) => {
            match throw_into_delegate(vm, generator, &inner, fault).await {
                Ok(Resumed::Yielded(item)) => return Ok(Resumed::Yielded(item)),
                Ok(Resumed::Returned(result)) => Ok(end_delegation(generator, result)),
                Err(fault) => Err(fault),
            }
        }
        (input, _) => input,
    };
    let Some(mut frame) = Frame::resume(generator)? else {
        return input.map(|_| Resumed::Returned(Value::None));
    };
    let thrown = input.map(|value| frame.values.extend((!is_new).then_some(value))).err();
    Ok(match run::run(vm, frame, thrown).await? {
        Exit::Yielded(item) => Resumed::Yielded(item),
        Exit::Returned(result) => Resumed::Returned(result),
    })
}

/// The iterator of the `yield from` at which a generator stands.
pub(crate) fn delegate(generator: &Generator) -> Option<Value> {
    let frame = generator.frame.borrow();
    let frame = frame.as_ref().filter(|_| !generator.is_running.get())?;
    let last = generator.code.instructions[frame.next.checked_sub(1)? as usize];
    frame.values.last().filter(|_| last == Instruction::YieldDelegated).cloned()
}

/// Moves a generator past its `yield from`, whose result it is then to be sent.
fn end_delegation(generator: &Generator, result: Value) -> Value {
    let mut ended = None;
    if let Some(frame) = &mut *generator.frame.borrow_mut() {
        ended = frame.values.pop();
        // Only the jump back to `Delegate` lies between.
        frame.next += 1;
    }
    drop(ended);
    result
}

fn throw_into_delegate<'a>(
    vm: &'a Vm,
    outer: &'a Generator,
    inner: &'a Value,
    fault: Fault,
) -> Pending<'a, Resumed> {
    Box::pin(async move {
        let _nested = vm.nest()?;
        outer.is_running.set(true);
        let outcome = pass_on(vm, inner, fault).await;
        outer.is_running.set(false);
        outcome
    })
}

async fn pass_on(vm: &Vm, inner: &Value, fault: Fault) -> Outcome<Resumed> {
    if fault.is_a(&GeneratorExit) {
        if let Some(close) = optional_attribute(vm, inner, "close").await? {
            call(vm, close, []).await?;
        }
        return Err(fault);
    }
    if let Value::Generator(inner) = inner {
        return resume(vm, inner, Err(fault)).await;
    }
    match optional_attribute(vm, inner, "throw").await?.zip(vm.exception_of(&fault)) {
        Some((throw, error)) => Resumed::from_call(vm, call(vm, throw, [error.into()]).await),
        None => Err(fault),
    }
}

/// `generator.close()`.
pub async fn close_generator(vm: &Vm, generator: &Rc<Generator>) -> Outcome<()> {
    match resume(vm, generator, Err(Fault::new(&GeneratorExit, ""))).await {
        Ok(Resumed::Yielded(_)) => raise!(RuntimeError, "generator ignored GeneratorExit"),
        Err(fault) if !fault.is_a(&GeneratorExit) => Err(fault),
        _ => Ok(()),
    }
}
