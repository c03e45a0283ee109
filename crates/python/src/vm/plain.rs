//! Instructions, and cases of them, that can fail or begin a call, but need not wait.

use super::calls::{self, Called};
use super::frame::{Delivery, Frames};
use super::{Frame, Vm, quick};
use crate::compile::code::{Binary, Code, CodeKind, Container, Instruction, Name};
use crate::fault::{Fault, Outcome, Pending};
use crate::objects::{function, traceback};
use crate::ops::attributes::{self, Lookup};
use crate::ops::{self, naming};
use crate::progress::cost;
use crate::value::{Dict, Set, Slice, Str, Value};
use crate::{exception, exceptions, import, raise};
use smallvec::SmallVec;
use std::rc::Rc;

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

pub(super) fn execute<'vm>(
    vm: &'vm Vm,
    frames: &mut Frames,
    code: &Code,
    instruction: Instruction,
) -> Outcome<Flow<'vm>> {
    use Instruction::*;
    let frame = &mut frames.top;
    let height = frame.values.len();
    match instruction {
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
            let result = frame.pop();
            let Some(mut ended) = frames.pop() else { return Ok(Flow::Return(result)) };
            ended.leave(vm);
            deliver(&mut frames.top, ended.result_at, ended.delivery, result).map(|()| Flow::Next)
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
        _ => {
            Ok(if within_frame(vm, frame, code, instruction)? { Flow::Next } else { Flow::General })
        }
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
fn invoke<'vm>(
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
#[inline]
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
    caller.values.drain(at as usize..).for_each(Value::discard);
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
            frame.values.extend((frame.next > 0).then_some(sent));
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

fn get_attribute<'vm>(
    vm: &'vm Vm,
    frames: &mut Frames,
    name: &Name,
    delivery: Delivery,
) -> Outcome<Flow<'vm>> {
    let frame = &mut frames.top;
    let at = frame.values.len() - 1;
    let object = &frame.values[at];
    if let Some(own) = quick::own_attribute(object, name) {
        return deliver(frame, at as u32, delivery, own).map(|()| Flow::Next);
    }
    let class = vm.type_of(object);
    let found = match attributes::lookup_for_instruction(vm, object, &class, name) {
        Some(Lookup::Found(found)) => found,
        Some(Lookup::Method(function)) if matches!(delivery, Delivery::PushAsMethod) => {
            let receiver = std::mem::replace(&mut frame.values[at], function);
            frame.push(receiver);
            return Ok(Flow::Next);
        }
        Some(Lookup::Method(function)) => {
            vm.spend(2 * cost::ITEM);
            Value::method(function, object.clone())
        }
        // With `__getattr__`, a failure here would not be the end.
        Some(Lookup::Call(getter @ (Value::Function(_) | Value::Native(_)), arguments))
            if !class.traits().has_getattr =>
        {
            return invoke(vm, frames, getter, arguments, at, delivery);
        }
        Some(Lookup::Missing)
            if let Some(hook) = ops::special_method(object, &vm.names.getattr) =>
        {
            let arguments = [object.clone(), name.text.clone().into()];
            return invoke(vm, frames, hook, arguments, at, delivery);
        }
        _ => return Ok(Flow::General),
    };
    deliver(frame, at as u32, delivery, found).map(|()| Flow::Next)
}

fn set_attribute<'vm>(vm: &'vm Vm, frames: &mut Frames, name: &Name) -> Outcome<Flow<'vm>> {
    let frame = &mut frames.top;
    let Value::Object(object) = frame.peek(0) else { return Ok(Flow::General) };
    let class = object.class_ref();
    if class.version() != name.plain_class.get() {
        if class.traits().has_setattr
            && let Some(hook) = ops::special_method(frame.peek(0), &vm.names.setattr)
        {
            let arguments =
                [frame.peek(0).clone(), name.text.clone().into(), frame.peek(1).clone()];
            let at = frame.values.len() - 2;
            drop(class);
            return invoke(vm, frames, hook, arguments, at, Delivery::Discard);
        }
        if class.traits().has_setattr || !attributes::is_kept_in_dict(&class, &name.text) {
            return Ok(Flow::General);
        }
        name.plain_class.set(class.version());
    }
    drop(class);
    let target = frame.pop();
    let value = frame.pop();
    let Value::Object(object) = &target else { return Ok(Flow::Next) };
    vm.changes(&target);
    naming::name_attribute(vm, object, &name.text, &value);
    let old = object.dict().set_hinted(&name.text, value, &name.position);
    vm.spend(if old.is_unbound() { cost::ENTRY } else { 0 });
    old.discard();
    Ok(Flow::Next)
}

/// Says whether it could do the instruction.
fn within_frame(
    vm: &Vm,
    frame: &mut Frame,
    code: &Code,
    instruction: Instruction,
) -> Outcome<bool> {
    use Instruction::*;
    let name = |index: u32| &code.names[index as usize].text;
    let result = match instruction {
        LoadLocal(slot) => return Err(unbound_local(code, slot)),
        LoadGlobal(index) => return Err(import::unknown_name(vm, name(index))),
        LoadCell(slot) => function::cell_object(vm, frame.values[slot as usize].clone()),
        LoadClassBuilder => vm.builtins.get("__build_class__").unwrap_or(Value::None),
        CurrentException => vm.handled_exception().map_or(Value::None, Value::from),
        MatchException => is_handling(vm, &frame.pop())?.into(),
        Build(kind, count) => {
            vm.charge_items(count.into())?;
            match kind {
                Container::Tuple => Value::tuple(frame.pop_many(count as usize)),
                Container::List => Value::list(frame.pop_many(count as usize)),
                Container::Set => Value::Set(Set::new()),
                Container::Dict => Dict::new().into(),
            }
        }
        BuildSlice => {
            let [start, stop, step] = frame.pop_array();
            Value::Slice(Rc::new(Slice { start, stop, step }))
        }
        ListToTuple => Value::tuple(frame.pop().sequence().unwrap_or_default()),
        Concatenate(count) => concatenate(vm, frame, count as usize)?,
        Binary(self::Binary::Add) | InPlace(self::Binary::Add)
            if matches!([frame.peek(1), frame.peek(0)], [Value::Str(_), Value::Str(_)]) =>
        {
            add_strings(vm, frame, code)?
        }
        GetIterator if let Some(iterator) = ops::plain_iterator(frame.peek(0)) => {
            vm.spend(cost::ITEM);
            frame.pop();
            iterator
        }
        MakeFunction(index) => function::make(vm, &code.functions[index as usize], frame)?,
        _ => return change_frame(vm, frame, code, instruction),
    };
    frame.push(result);
    Ok(true)
}

/// As [`within_frame`], for instructions that give no value.
fn change_frame(
    vm: &Vm,
    frame: &mut Frame,
    code: &Code,
    instruction: Instruction,
) -> Outcome<bool> {
    use Instruction::*;
    let name = |index: u32| &code.names[index as usize].text;
    match instruction {
        DeleteLocal(slot) if frame.set_local(slot, Value::Unbound).is_unbound() => {
            return Err(unbound_local(code, slot));
        }
        DeleteLocal(_) => {}
        DeleteGlobal(index) => {
            let removed = frame.function.globals.remove_name(name(index));
            removed
                .ok_or_else(|| exception!(NameError, "name '{}' is not defined", name(index)))?;
        }
        TryNamespace(index) if let Value::Dict(namespace) = &frame.values[0] => {
            if let Some(value) = namespace.get_name(name(index)) {
                frame.push(value);
                frame.next += 1;
            }
        }
        StoreInNamespace(index) if let Value::Dict(namespace) = frame.values[0].clone() => {
            vm.spend(cost::ENTRY);
            if code.file.origin.is_users() {
                naming::name_after(vm, frame.peek(0), name(index));
            }
            namespace.set_name(name(index).clone(), frame.pop());
        }
        Insert(depth) if let Value::List(list) = frame.peek(depth + 1).clone() => {
            ops::append(vm, &list, frame.pop())?;
        }
        InsertPair(depth)
            if let Value::Dict(dict) = frame.peek(depth + 2).clone()
                && let Some(key) = dict.plain_key(frame.peek(1)) =>
        {
            let [_, value] = frame.pop_array();
            ops::store_entry(vm, &dict, key, value)?;
        }
        SetItem if ops::is_plain_place(frame.peek(1), frame.peek(0)) => {
            let [value, container, index] = frame.pop_array();
            ops::set_plain_item(vm, &container, &index, value)?;
        }
        ShareLocals => drop(vm.shared_locals.replace(locals(frame))),
        MarkStack(slot) => frame.values[slot as usize] = frame.values.len().into(),
        RestoreStack(slot) => frame.pop_to(frame.local(slot).int()? as usize),
        EndHandling => {
            let ended = vm.handling.borrow_mut().pop();
            drop(ended);
        }
        Reraise => {
            let none = || exception!(RuntimeError, "No active exception to reraise");
            return Err(vm.handled_exception().map_or_else(none, Fault::raised));
        }
        FailAssertion(has_message) => {
            let arguments = frame.pop_many(has_message.into());
            return Err(Fault::raised(vm.new_exception(&exceptions::AssertionError, arguments)));
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn concatenate(vm: &Vm, frame: &mut Frame, count: usize) -> Outcome {
    let first = frame.values.len() - count;
    let pieces: SmallVec<[&str; 8]> =
        frame.values[first..].iter().map(Value::str).collect::<Outcome<_>>()?;
    vm.charge_text(pieces.iter().fold(0, |length, piece| length.saturating_add(piece.len())))?;
    let joined = Str::joined(&pieces);
    drop(pieces);
    frame.values.truncate(first);
    Ok(joined.into())
}

/// `text += more` on a local appends in place, so that building a long string is not quadratic.
fn add_strings(vm: &Vm, frame: &mut Frame, code: &Code) -> Outcome {
    let [Value::Str(mut left), Value::Str(right)] = frame.pop_array() else {
        return Ok(Value::None);
    };
    vm.check_text(left.len() + right.len())?;
    if let Instruction::StoreLocal(slot) | Instruction::StoreNaming(slot) =
        code.instructions[frame.next as usize]
        && matches!(&frame.values[slot as usize], Value::Str(held) if held.is(&left))
    {
        frame.values[slot as usize] = Value::None;
    }
    let is_in_place = left.try_append(&right);
    vm.charge_text(right.len() + if is_in_place { 0 } else { left.len() })?;
    Ok(if is_in_place { left } else { Str::joined(&[&left, &right]) }.into())
}

fn locals(frame: &Frame) -> Value {
    let code = &frame.function.code;
    let own = traceback::named_locals(code, &frame.values);
    match code.kind {
        CodeKind::Module if own.is_empty() => frame.function.globals.clone().into(),
        CodeKind::Class | CodeKind::Snippet => frame.values[0].clone(),
        _ => own.into(),
    }
}

fn unbound_local(code: &Code, slot: u32) -> Fault {
    let name = &code.locals[slot as usize];
    if code.captures.iter().any(|&(_, own)| own == slot) {
        return exception!(
            NameError,
            "cannot access free variable '{name}' where it is not associated with a value in \
             enclosing scope"
        );
    }
    exception!(
        UnboundLocalError,
        "cannot access local variable '{name}' where it is not associated with a value"
    )
}

fn is_handling(vm: &Vm, classes: &Value) -> Outcome<bool> {
    let options = match classes.base() {
        Value::Tuple(tuple) => &tuple.items[..],
        _ => std::slice::from_ref(classes),
    };
    let own = vm.handled_exception().map(|exception| exception.class());
    options.iter().try_fold(false, |found, option| match option {
        Value::Class(class) if class.derives_from_native(&exceptions::BaseException) => {
            Ok(found || own.as_ref().is_some_and(|own| own.derives_from(class)))
        }
        _ => raise!(
            TypeError,
            "catching classes that do not inherit from BaseException is not allowed"
        ),
    })
}
