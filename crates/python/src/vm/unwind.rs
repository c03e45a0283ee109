//! Finding the handler of an exception, and leaving frames on the way.

use super::frame::Frames;
use super::{Frame, Vm};
use crate::compile::code::Instruction;
use crate::exceptions::{RuntimeError, StopIteration};
use crate::fault::{Cause, Fault, Outcome, Refusal};
use crate::objects::{exception, traceback};
use crate::progress::{Place, cost};
use crate::value::{Object, Value};
use std::rc::Rc;

/// Leaves frames until one has a handler, and moves that one to it. Fails once all are left.
pub(super) fn unwind(vm: &Vm, frames: &mut Frames, fault: Fault) -> Outcome<()> {
    let Some(mut error) = vm.exception_of(&fault) else { return Err(abandon(vm, frames, fault)) };
    // Passing an exception on does not put the same call in its traceback again.
    let mut is_listed = matches!(fault.0.cause, Cause::Raised(_))
        && frames.top.function.code.instructions[vm.at.get() as usize] == Instruction::Reraise;
    drop(fault);
    loop {
        let frame = &mut frames.top;
        vm.spend(4 * cost::OBJECT);
        if !std::mem::take(&mut is_listed) {
            traceback::add_current_call(vm, &error);
        }
        if let Some(handler) = frame.handlers.pop() {
            frame.pop_to(handler.values as usize);
            drop(frame.take_handling(vm, handler.handling));
            vm.handling.borrow_mut().push(error);
            frame.next = handler.target;
            return Ok(());
        }
        if frame.is_generator() && error.class().derives_from_native(&StopIteration) {
            error = escaped_stop(vm, error);
        }
        vm.spend(cost::ITEM * frame.values.len() as u64);
        frame.leave(vm);
        if frames.pop().is_none() {
            return Err(Fault::raised(error));
        }
    }
}

/// `StopIteration` may not leave a generator, where it would pass for the generator's end.
fn escaped_stop(vm: &Vm, stop: Rc<Object>) -> Rc<Object> {
    let error = vm.new_exception(&RuntimeError, vec!["generator raised StopIteration".into()]);
    exception::set_cause(&error, stop.into());
    error
}

/// Leaves every frame for a refusal, which keeps what they held.
fn abandon(vm: &Vm, frames: &mut Frames, mut fault: Fault) -> Fault {
    if fault.0.stack.is_empty() {
        fault.0.stack = vm.stack(usize::MAX);
    }
    loop {
        if fault.refusal() == Some(Refusal::StepLimit) {
            fault.0.loops.extend(loops_in_progress(vm, &frames.top));
        }
        fault.0.kept.append(&mut frames.top.values);
        frames.top.leave(vm);
        if frames.pop().is_none() {
            return fault;
        }
    }
}

/// Innermost first, each with the work that it has done since it was entered.
fn loops_in_progress<'a>(vm: &'a Vm, frame: &'a Frame) -> impl Iterator<Item = (Place, i64)> + 'a {
    let code = &frame.function.code;
    let running = code.loops.iter().filter(|it| it.instructions.contains(&vm.at.get()));
    running.filter_map(|running| {
        let Value::Int(left_then) = frame.values[running.slot as usize] else { return None };
        let place = Place { code: code.clone(), site: running.head };
        Some((place, left_then - vm.left.get().max(0)))
    })
}
