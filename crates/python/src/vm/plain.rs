//! Instructions, and cases of them, that can fail or begin a call, but need not wait.

use super::access::{get_attribute, set_attribute};
use super::calls::{self, Called};
use super::frame::{Delivery, Frames};
use super::{Frame, Vm, local, stack};
use crate::compile::code::{Code, Instruction};
use crate::fault::{Outcome, Pending};
use crate::value::{Str, Value};
use crate::{ops, raise};

/// What the outer loop does after an instruction.
pub(super) enum Flow<'vm> {
    Next,
    /// Awaits a call, and delivers its result.
    Wait {
        call: Pending<'vm>,
        result_at: u32,
        delivery: Delivery,
    },
    /// Nothing was done, and the instruction needs the general path.
    General,
    /// The first frame is to end, or to be suspended.
    Return(Value),
    Yield(Value),
}

#[inline(always)]
pub(super) fn execute<'vm>(
    vm: &'vm Vm,
    frames: &mut Frames,
    code: &Code,
    instruction: &Instruction,
) -> Outcome<Flow<'vm>> {
    use Instruction::*;
    let frame = &mut frames.top;
    let height = frame.values.len();
    match *instruction {
        Call { count, keywords, follows_get_method } => {
            let base = height - count as usize - 1 - usize::from(follows_get_method);
            if follows_get_method && frame.values[base + 1].is_unbound() {
                frame.values.remove(base + 1);
            }
            let called =
                calls::start(vm, &mut frame.values, base, &code.keywords[keywords as usize])?;
            follow(vm, frames, called, base, Delivery::Push)
        }
        CallUnpacking => call_unpacking(vm, frames),
        Return => {
            let mut result = Value::Unbound;
            stack::move_into(&mut result, &mut frame.values[height - 1]);
            let Some(mut ended) = frames.pop() else { return Ok(Flow::Return(result)) };
            ended.leave(vm);
            let Frame { result_at, delivery, .. } = *ended;
            ended.recycle(vm);
            deliver(&mut frames.top, result_at, delivery, result).map(|()| Flow::Next)
        }
        Yield | YieldDelegated => {
            let item = frame.pop();
            let Some(paused) = frames.pop() else { return Ok(Flow::Yield(item)) };
            paused.suspend(vm);
            frames.top.push(item);
            Ok(Flow::Next)
        }
        Next(target) if matches!(frame.peek(0), Value::Generator(_)) => {
            resume(vm, frames, Value::None, Delivery::Loop(target))
        }
        Delegate(target) if matches!(frame.peek(1), Value::Generator(_)) => {
            let sent = frame.pop();
            resume(vm, frames, sent, Delivery::Delegate(target))
        }
        GetAttribute(name) => get_attribute(vm, frames, &code.names[name as usize], Delivery::Push),
        GetMethod(name) => {
            get_attribute(vm, frames, &code.names[name as usize], Delivery::PushAsMethod)
        }
        SetAttribute(name) => set_attribute(vm, frames, &code.names[name as usize]),
        GetItem => match ops::special_method(frame.peek(1), &vm.names.getitem) {
            Some(method) => {
                let arguments = [frame.peek(1).clone(), frame.peek(0).clone()];
                invoke(vm, frames, method, arguments, height - 2, Delivery::Push)
            }
            None => Ok(Flow::General),
        },
        _ => Ok(if local::execute(vm, frame, code, *instruction)? {
            Flow::Next
        } else {
            Flow::General
        }),
    }
}

/// Goes on from the start of a call. What lies above `result_at` is kept until the call ends.
#[inline(always)]
fn follow<'vm>(
    vm: &'vm Vm,
    frames: &mut Frames,
    called: Called<'vm>,
    result_at: usize,
    delivery: Delivery,
) -> Outcome<Flow<'vm>> {
    let result_at = result_at as u32;
    match called {
        Called::Done(result) => deliver(&mut frames.top, result_at, delivery, result)?,
        Called::Waiting(call) => return Ok(Flow::Wait { call, result_at, delivery }),
        Called::Frame(mut frame) => {
            frame.result_at = result_at;
            if matches!(frame.delivery, Delivery::Push) {
                frame.delivery = delivery;
            }
            frames.push(vm, frame)?;
        }
    }
    Ok(Flow::Next)
}

/// Calls a function or a native on behalf of an instruction whose operands begin at `result_at`.
pub(super) fn invoke<'vm>(
    vm: &'vm Vm,
    frames: &mut Frames,
    callee: Value,
    arguments: impl IntoIterator<Item = Value>,
    result_at: usize,
    delivery: Delivery,
) -> Outcome<Flow<'vm>> {
    let values = &mut frames.top.values;
    let base = values.len();
    values.push(callee);
    values.extend(arguments);
    let called = calls::start(vm, values, base, &[])?;
    follow(vm, frames, called, result_at, delivery)
}

/// Gives a caller the result of a call that has ended.
#[inline(always)]
pub(super) fn deliver(
    caller: &mut Frame,
    at: u32,
    delivery: Delivery,
    mut result: Value,
) -> Outcome<()> {
    if matches!(delivery, Delivery::Instance) {
        calls::check_initializer(&result)?;
        result = std::mem::take(&mut caller.values[at as usize]);
    }
    stack::cut(&mut caller.values, at as usize);
    match delivery {
        Delivery::Push | Delivery::Instance => caller.push(result),
        Delivery::PushAsMethod => caller.values.extend([result, Value::Unbound]),
        Delivery::Discard => {}
        Delivery::Loop(target) => caller.next = target,
        Delivery::Delegate(target) => {
            caller.push(result);
            caller.next = target;
        }
    }
    Ok(())
}

/// Resumes the generator on top of the stack.
#[inline(always)]
fn resume<'vm>(
    vm: &'vm Vm,
    frames: &mut Frames,
    sent: Value,
    delivery: Delivery,
) -> Outcome<Flow<'vm>> {
    let Value::Generator(generator) = frames.top.peek(0) else { return Ok(Flow::General) };
    let result_at = frames.top.values.len() as u32 - 1;
    match Frame::resume(generator)? {
        Some(mut frame) => {
            if frame.next > 0 {
                frame.push(sent);
            }
            frame.result_at = result_at;
            frame.delivery = delivery;
            frames.push(vm, frame)?;
        }
        None => deliver(&mut frames.top, result_at, delivery, Value::None)?,
    }
    Ok(Flow::Next)
}

/// As in CPython, the tuple and the dict keep the arguments alive until the call ends.
fn call_unpacking<'vm>(vm: &'vm Vm, frames: &mut Frames) -> Outcome<Flow<'vm>> {
    let values = &mut frames.top.values;
    let base = values.len();
    let named = match &values[base - 1] {
        Value::Unbound => Vec::new(),
        Value::Dict(dict) => match dict.named_entries() {
            named if named.len() == dict.len() => named,
            _ => return raise!(TypeError, "keywords must be strings"),
        },
        _ => return Ok(Flow::General),
    };
    if let Value::List(list) = &values[base - 2] {
        let copy = Value::tuple(list.items.borrow().clone());
        values[base - 2] = copy;
    }
    let Value::Tuple(positional) = values[base - 2].clone() else { return Ok(Flow::General) };
    vm.charge_items((positional.items.len() + named.len()) as u64)?;
    let (names, named): (Vec<Str>, Vec<Value>) = named.into_iter().unzip();
    values.push(values[base - 3].clone());
    values.extend(positional.items.iter().cloned().chain(named));
    let called = calls::start(vm, values, base, &names)?;
    if matches!(&called, Called::Frame(frame) if matches!(frame.delivery, Delivery::Instance)) {
        values.swap(base - 3, base);
    }
    follow(vm, frames, called, base - 3, Delivery::Push)
}
