//! The inner loop: instructions, and cases of them, that can neither fail nor call.

use super::frame::Handler;
use super::{Frame, Vm};
use crate::compile::code::{Code, Comparison, Instruction, Name};
use crate::ops::{self, naming};
use crate::progress::cost;
use crate::value::{Step, Value, Variable, heap, numbers};

/// Runs until the budget falls to `floor` or a finalizer is due, or gives the instruction that
/// needs another path.
#[inline(never)]
pub(super) fn run(vm: &Vm, frame: &mut Frame, code: &Code, floor: i64) -> Option<Instruction> {
    let progress = &**vm;
    loop {
        let instruction = &code.instructions[frame.next as usize];
        progress.at.set(frame.next);
        frame.next += 1;
        let left = progress.left.get().wrapping_sub(1);
        progress.left.set(left);
        if execute(vm, frame, code, instruction).is_none() {
            return Some(*instruction);
        }
        if left <= floor || heap::has_finalizers() {
            return None;
        }
    }
}

/// Replaces two operands, the left of which dies first.
#[inline(always)]
fn replace_two(frame: &mut Frame, result: Value) {
    let right = frame.pop();
    replace_top(frame, result);
    right.discard();
}

#[inline(always)]
fn replace_top(frame: &mut Frame, result: Value) {
    let top = frame.values.last_mut().expect("there is an operand");
    std::mem::replace(top, result).discard();
}

/// `None` leaves the frame as it was.
#[inline(always)]
fn execute(vm: &Vm, frame: &mut Frame, code: &Code, instruction: &Instruction) -> Option<()> {
    use Instruction::*;
    match *instruction {
        Constant(index) => match &code.constants[index as usize] {
            Value::Int(whole) => frame.push(Value::Int(*whole)),
            other => frame.push(other.clone()),
        },
        LoadLocal(slot) => {
            let value = frame.local(slot);
            if value.is_unbound() {
                return None;
            }
            frame.push(value);
        }
        StoreLocal(slot) => {
            let value = frame.pop();
            frame.set_local(slot, value).discard();
        }
        StoreNaming(slot) => {
            let value = frame.pop();
            naming::name_after(vm, &value, &code.locals[slot as usize]);
            frame.set_local(slot, value).discard();
        }
        LoadGlobal(name) => {
            let Name { text, position, .. } = &code.names[name as usize];
            let global = frame.function.globals.get_hinted(text, position);
            frame.push(global.or_else(|| vm.builtins.get_hinted(text, position))?);
        }
        StoreGlobal(name) => {
            let Name { text, position, .. } = &code.names[name as usize];
            let value = frame.pop();
            if code.file.origin.is_users() {
                naming::name_after(vm, &value, text);
            }
            frame.function.globals.set_hinted(text, value, position).discard();
        }
        Detach(slot) => {
            let place = &mut frame.values[slot as usize];
            let is_shared = matches!(place, Value::Cell(_));
            *place = if is_shared { Variable::holding(Value::Unbound) } else { Value::Unbound };
        }
        Pop => frame.pop().discard(),
        Pick(depth) => frame.push(frame.peek(depth).clone()),
        Sink(depth) => {
            let top = frame.values.len() - 1;
            (top - depth as usize..top).rev().for_each(|below| frame.values.swap(below, below + 1));
        }
        Jump(target) => frame.next = target,
        JumpIf(wanted, target) => {
            if frame.peek(0).plain_truth()? == wanted {
                frame.next = target;
            }
            frame.pop().discard();
        }
        EnterLoop(slot) => frame.values[slot as usize] = Value::Int(vm.left.get()),
        Not => replace_top(frame, (!frame.peek(0).plain_truth()?).into()),
        Is(negated) => replace_two(frame, (frame.peek(1).is(frame.peek(0)) != negated).into()),
        In(negated) => {
            let found = ops::plain_contains(vm, frame.peek(0), frame.peek(1))?;
            replace_two(frame, (found != negated).into());
        }
        Binary(op) | InPlace(op) => {
            replace_two(frame, numbers::quick(op, frame.peek(1), frame.peek(0))?);
        }
        Compare(test) => replace_two(frame, compare(test, frame.peek(1), frame.peek(0))?.into()),
        GetAttribute(name) => {
            replace_top(frame, own_attribute(frame.peek(0), &code.names[name as usize])?);
        }
        GetItem => replace_two(frame, ops::plain_item(frame.peek(1), frame.peek(0))?),
        Next(target) => {
            let Value::Iterator(iterator) = frame.peek(0) else { return None };
            match iterator.step() {
                Step::Item(item) => {
                    vm.spend(if item.is_immediate() { 0 } else { cost::ITEM });
                    frame.push(item);
                }
                Step::End => {
                    frame.pop();
                    frame.next = target;
                }
                Step::NeedsCall => return None,
            }
        }
        Unpack(count, None) => match frame.pop() {
            Value::Tuple(tuple) if tuple.items.len() == count as usize => {
                frame.values.extend(tuple.items.iter().rev().cloned());
            }
            other => {
                frame.push(other);
                return None;
            }
        },
        PushHandler(target, passing) => {
            let handling = (vm.handling.borrow().len() as u32).saturating_sub(frame.outer_handling);
            let values = frame.values.len() as u32 - u32::from(passing);
            frame.handlers.push(Handler { target, values, handling });
        }
        PopHandler => _ = frame.handlers.pop(),
        _ => return None,
    }
    Some(())
}

#[inline(always)]
fn compare(test: Comparison, left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => Some(test.holds(Some(a.cmp(b)))),
        (Value::Float(a), Value::Float(b)) => Some(test.holds(a.partial_cmp(b))),
        (Value::Str(a), Value::Str(b)) if a.len() <= 256 => {
            Some(test.holds(Some(a.as_str().cmp(b))))
        }
        _ => Some(test.holds(numbers::order(left, right)?)),
    }
}

/// An entry of an instance's dict, if this instruction has seen that its class allows that.
#[inline(always)]
pub(super) fn own_attribute(object: &Value, name: &Name) -> Option<Value> {
    let Value::Object(object) = object else { return None };
    if object.class_ref().version() != name.plain_class.get() {
        return None;
    }
    object.dict.borrow().as_ref()?.get_hinted(&name.text, &name.position)
}
