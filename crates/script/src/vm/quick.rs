//! The inner loop: instructions, and cases of them, that can neither fail nor wait.

use super::frame::Handler;
use super::{Frame, Vm};
use crate::compile::code::{Instruction, Variable};
use crate::value::{IteratorKind, Value, heap, numbers};

impl Vm {
    /// Runs until the budget or a dead object needs attention, or gives the instruction that needs the general path.
    pub(super) fn run_quick(&self, frame: &mut Frame) -> Option<Instruction> {
        let code = frame.code.clone();
        let (mut left, pause_at) = (self.budget.left.get(), self.budget.pause_at.get());
        let mut general = None;
        while left > pause_at && !heap::has_remains() {
            let instruction = code.instructions[frame.next];
            frame.next += 1;
            left -= 1;
            if self.try_quickly(instruction, frame).is_none() {
                general = Some(instruction);
                break;
            }
        }
        self.budget.left.set(left);
        general
    }

    /// `None` leaves the frame as it was.
    #[inline(always)]
    fn try_quickly(&self, instruction: Instruction, frame: &mut Frame) -> Option<()> {
        use Instruction::*;
        let replace_two = |frame: &mut Frame, result: Value| {
            frame.pop();
            *frame.stack.last_mut().expect("there were two operands") = result;
        };
        match instruction {
            Constant(index) => frame.stack.push(frame.code.constants[index as usize].clone()),
            Load(_) | Store(_) | GetItem if self.threads.are_several() => return None,
            Load(variable) => frame
                .stack
                .push(Some(self.load(frame, variable)).filter(|value| !value.is_unbound())?),
            Store(variable) if !frame.peek(0).may_hold_memory() => {
                let value = frame.pop();
                self.store(frame, variable, value);
            }
            Unbind(variable) => drop(self.store(frame, variable, Value::Unbound)),
            Detach(slot) => {
                let place = &mut frame.locals[slot as usize];
                *place = if matches!(place, Value::Cell(_)) {
                    heap::new_cell(Value::Unbound)
                } else {
                    Value::Unbound
                };
            }
            Pop => drop(frame.pop()),
            Pick(depth) => frame.stack.push(frame.peek(depth).clone()),
            Bury(depth) => {
                let bottom = frame.stack.len() - 1 - depth as usize;
                frame.stack[bottom..].rotate_right(1);
            }
            Jump(target) => frame.next = target as usize,
            JumpIf(wanted, target) if frame.peek(0).address().is_none() => {
                if frame.pop().flag() == wanted {
                    frame.next = target as usize;
                }
            }
            Is => replace_two(frame, frame.peek(1).is(frame.peek(0)).into()),
            Binary(op) | InPlace(op) => {
                replace_two(frame, numbers::quick(op, frame.peek(1), frame.peek(0))?)
            }
            Compare(test) => {
                replace_two(frame, test.holds(numbers::order(frame.peek(1), frame.peek(0))?).into())
            }
            GetItem => {
                let (Value::List(list), Value::Int(index)) = (frame.peek(1), frame.peek(0)) else {
                    return None;
                };
                let item = list.items.borrow().get(usize::try_from(*index).ok()?)?.clone();
                replace_two(frame, item);
            }
            Next(_) => {
                let Value::Iterator(iterator) = frame.peek(0) else { return None };
                let IteratorKind::Range { step, stop } = iterator.kind else { return None };
                let number =
                    Some(iterator.position.get()).filter(|&number| step > 0 && number < stop)?;
                iterator.position.set(number.saturating_add(step));
                frame.stack.push(Value::Int(number));
            }
            PushHandler(target) => frame.handlers.push(Handler {
                target,
                stack: frame.stack.len(),
                handling: frame.handling.len(),
            }),
            PopHandler => _ = frame.handlers.pop(),
            EndHandling => drop(frame.handling.pop()),
            CurrentException => frame.stack.push(Value::Instance(frame.handling.last()?.clone())),
            _ => return None,
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn load(&self, frame: &Frame, variable: Variable) -> Value {
        match variable {
            Variable::Local(slot) => frame.local(slot),
            Variable::Global(slot) => match &self.globals.borrow()[slot as usize] {
                Value::Unbound => self.builtins[slot as usize].clone(),
                value => value.clone(),
            },
        }
    }

    /// Gives the old value.
    #[inline(always)]
    pub(super) fn store(&self, frame: &mut Frame, variable: Variable, value: Value) -> Value {
        match variable {
            Variable::Local(slot) => frame.set_local(slot, value),
            Variable::Global(slot) => {
                std::mem::replace(&mut self.globals.borrow_mut()[slot as usize], value)
            }
        }
    }
}
