//! The general path of every instruction that can fail, wait or call.

use super::calls::{Arguments, Prepared};
use super::iterate::Resumed;
use super::{Flow, Frame, Vm, cost};
use crate::compile::code::{CodeKind, Container, Conversion, Instruction, Variable};
use crate::fault::{Cause, Fault, Outcome, raise};
use crate::library;
use crate::value::{Class, Dict, Function, Tuple, Value, heap};
use std::cell::RefCell;
use std::rc::Rc;

/// Special methods that would change what the interpreter does, and that it does not call.
const UNMODELLED_METHODS: [&str; 8] = [
    "__new__",
    "__getattr__",
    "__getattribute__",
    "__setattr__",
    "__delattr__",
    "__hash__",
    "__get__",
    "__init_subclass__",
];

impl Vm {
    pub(super) async fn execute(
        &self,
        instruction: Instruction,
        frame: &mut Frame,
        callers: &[Frame],
    ) -> Outcome<Flow> {
        use Instruction::*;
        let result = match instruction {
            Call(_) | CallWithKeywords(..) | CallUnpacking => {
                let arguments = take_arguments(instruction, frame)?;
                match self.prepare(frame.pop(), arguments)? {
                    Prepared::Done(value) => value,
                    Prepared::Frame(callee) => return Ok(Flow::Enter(callee)),
                    Prepared::Waiting(run, arguments) => run(self, &arguments).await?,
                }
            }
            Return => return Ok(Flow::Return(frame.pop())),
            Yield => return Ok(Flow::Yield(frame.pop())),
            GetAttribute(name) => {
                self.attribute(&frame.pop(), frame.code.constants[name as usize].str()?).await?
            }
            Binary(op) | InPlace(op) => {
                let [left, right] = frame.pop_array();
                self.binary(op, &left, &right, matches!(instruction, InPlace(_))).await?
            }
            Next(target) => match self.next(frame.peek(0)).await? {
                Some(item) => item,
                None => {
                    frame.pop();
                    // What the iterator held dies on the loop's line, not on the one after it.
                    if heap::has_remains() {
                        Box::pin(self.bury()).await?;
                    }
                    frame.next = target as usize;
                    return Ok(Flow::Continue);
                }
            },
            _ => {
                if !self.execute_plainly(instruction, frame, callers)? {
                    Box::pin(self.execute_rarer(instruction, frame)).await?;
                }
                return Ok(Flow::Continue);
            }
        };
        self.looks_at(result.address());
        frame.stack.push(result);
        Ok(Flow::Continue)
    }

    /// The instructions that never wait. Says whether this was one.
    fn execute_plainly(
        &self,
        instruction: Instruction,
        frame: &mut Frame,
        callers: &[Frame],
    ) -> Outcome<bool> {
        use Instruction::*;
        let result = match instruction {
            Load(variable) => {
                let value = self.load(frame, variable);
                [frame.shared_place(variable), value.address()]
                    .into_iter()
                    .for_each(|object| self.looks_at(object));
                if value.is_unbound() { self.load_unbound(frame, variable)? } else { value }
            }
            Build(kind, count) => {
                self.charge_items(count.into())?;
                match kind {
                    Container::Tuple => Value::tuple(frame.pop_many(count)),
                    Container::List => Value::list(frame.pop_many(count)),
                    Container::Set => Value::Set(Dict::new()),
                    Container::Dict => Value::Dict(Dict::new()),
                }
            }
            BuildSlice => Value::Slice(Tuple::new(frame.pop_many(3), None)),
            ListToTuple => Value::tuple(frame.pop().sequence().unwrap_or_default()),
            Concatenate(count) => {
                let pieces = frame.pop_many(count);
                let pieces: Vec<&str> = pieces.iter().map(Value::str).collect::<Outcome<_>>()?;
                self.charge_text(
                    pieces.iter().fold(0, |length, piece| length.saturating_add(piece.len())),
                )?;
                pieces.concat().into()
            }
            MakeFunction(index) => {
                let code = frame.code.functions[index as usize].clone();
                let mut closure = frame.pop_many(code.signature.defaulted.len() as u32);
                closure.extend(
                    code.captures.iter().map(|&(slot, _)| frame.locals[slot as usize].clone()),
                );
                self.charge_items(closure.len() as u64)?;
                Value::Function(Rc::new(Function { code, closure }))
            }
            MakeClass => self.make_class(frame)?,
            Import(path) => library::import(frame.code.constants[path as usize].str()?)?,
            MatchException => {
                let classes = frame.pop();
                self.matches(frame.handling.last().expect("a handler is running"), &classes)?.into()
            }
            Reraise => {
                let handled =
                    callers.iter().chain([&*frame]).rev().find_map(|frame| frame.handling.last());
                let Some(exception) = handled else {
                    return raise!(RuntimeError, "No active exception to reraise");
                };
                return Err(Fault::new(Cause::Raised(exception.clone())));
            }
            FailAssertion(has_message) => {
                let exception =
                    self.new_exception("AssertionError", frame.pop_many(has_message.into()));
                return Err(Fault::new(Cause::Raised(exception)));
            }
            _ => return self.change_plainly(instruction, frame),
        };
        frame.stack.push(result);
        Ok(true)
    }

    /// As [`Self::execute_plainly`], for instructions that give no value.
    fn change_plainly(&self, instruction: Instruction, frame: &mut Frame) -> Outcome<bool> {
        match instruction {
            Instruction::Store(variable) => {
                let value = frame.pop();
                self.name_after(&value, || self.variable_name(frame, variable).to_string());
                self.changes(frame.shared_place(variable));
                self.store(frame, variable, value);
            }
            Instruction::Delete(variable) => {
                if self.store(frame, variable, Value::Unbound).is_unbound() {
                    return Err(self.unbound(frame, variable));
                }
            }
            Instruction::Insert(depth) => {
                let item = frame.pop();
                self.add_item(frame.peek(depth), item)?;
            }
            Instruction::InsertPair(depth) => {
                let [key, value] = frame.pop_array();
                let Value::Dict(dict) = frame.peek(depth) else {
                    unreachable!("pairs go into dicts")
                };
                self.insert(dict, &key, value)?;
            }
            Instruction::DeleteAttribute(name) => {
                self.delete_attribute(&frame.pop(), frame.code.constants[name as usize].str()?)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    async fn execute_rarer(&self, instruction: Instruction, frame: &mut Frame) -> Outcome<()> {
        use Instruction::*;
        let operand = frame.pop();
        let result = match instruction {
            JumpIf(wanted, target) => {
                let jumps = self.truth(&operand).await? == wanted;
                drop(operand);
                self.bury().await?;
                frame.next = if jumps { target as usize } else { frame.next };
                return Ok(());
            }
            Not => (!self.truth(&operand).await?).into(),
            In => self.contains(&operand, &frame.pop()).await?.into(),
            Unary(op) => self.unary(op, &operand).await?,
            Compare(test) => self.compare(test, &frame.pop(), &operand).await?,
            GetItem => self.item(&frame.pop(), &operand).await?,
            GetIterator => self.iterate(&operand).await?,
            SetAttribute(name) => {
                let value = frame.pop();
                return self
                    .set_attribute(&operand, frame.code.constants[name as usize].str()?, value)
                    .await;
            }
            SetItem => {
                let [value, container] = frame.pop_array();
                return self.set_item(&container, &operand, value).await;
            }
            DeleteItem => return self.delete_item(&frame.pop(), &operand).await,
            Extend => return self.extend(frame.peek(0), &operand).await,
            ExtendKeywords => return self.extend_keywords(frame.peek(0), &operand),
            Unpack(count, star) => {
                frame.stack.extend(
                    self.unpack(&operand, count as usize, star.map(usize::from))
                        .await?
                        .into_iter()
                        .rev(),
                );
                return Ok(());
            }
            Format(conversion) => {
                let value = match (frame.pop(), conversion) {
                    (value, Conversion::None) => value,
                    (value, Conversion::Str) => self.str(&value).await?.into(),
                    (value, Conversion::Repr) => self.repr(&value).await?.into(),
                };
                self.format(&value, operand.str()?).await?.into()
            }
            Delegate(target) => match self.send(frame.peek(0), operand).await? {
                Resumed::Yielded(value) => value,
                Resumed::Returned(value) => {
                    frame.pop();
                    frame.next = target as usize;
                    value
                }
            },
            Raise(has_cause) => {
                let (raised, cause) =
                    if has_cause { (frame.pop(), Some(operand)) } else { (operand, None) };
                return Err(self.raise(raised, cause, frame.handling.last()).await?);
            }
            Enter => {
                let Ok(exit) = self.attribute(&operand, "__exit__").await else {
                    return raise!(
                        TypeError,
                        "'{}' object does not support the context manager protocol",
                        operand.type_name()
                    );
                };
                frame.stack.push(exit);
                self.call(self.attribute(&operand, "__enter__").await?, []).await?
            }
            Exit(failed) => {
                let details = frame.handling.last().filter(|_| failed).map_or(
                    [Value::None, Value::None],
                    |exception| {
                        [Value::Class(exception.class.clone()), Value::Instance(exception.clone())]
                    },
                );
                let [class, exception] = details;
                // There are no traceback objects, but a program may test for one.
                let traceback = if failed {
                    self.call(Value::Class(self.class("object")), []).await?
                } else {
                    Value::None
                };
                self.call(operand, [class, exception, traceback]).await?
            }
            other => unreachable!("{other:?} is always handled earlier"),
        };
        self.looks_at(result.address());
        frame.stack.push(result);
        Ok(())
    }

    fn variable_name<'a>(&'a self, frame: &'a Frame, variable: Variable) -> &'a str {
        match variable {
            Variable::Local(slot) => &frame.code.locals[slot as usize],
            Variable::Global(slot) => &self.global_names[slot as usize],
        }
    }

    /// A class body may read a global under a name that it goes on to bind.
    fn load_unbound(&self, frame: &Frame, variable: Variable) -> Outcome {
        let name = self.variable_name(frame, variable);
        let global = self
            .global_names
            .iter()
            .position(|other| &**other == name)
            .filter(|_| frame.code.kind == CodeKind::Class);
        let value = global
            .map(|slot| self.globals.borrow()[slot].clone())
            .filter(|value| !value.is_unbound());
        value.ok_or_else(|| self.unbound(frame, variable))
    }

    fn unbound(&self, frame: &Frame, variable: Variable) -> Fault {
        let name = self.variable_name(frame, variable);
        match variable {
            Variable::Global(_) => library::unknown_name(name),
            Variable::Local(slot) if frame.code.captures.iter().any(|&(_, own)| own == slot) => {
                Fault::builtin(
                    "NameError",
                    format!(
                        "cannot access free variable '{name}' where it is not associated with a value in enclosing scope"
                    ),
                )
            }
            Variable::Local(_) => Fault::builtin(
                "UnboundLocalError",
                format!(
                    "cannot access local variable '{name}' where it is not associated with a value"
                ),
            ),
        }
    }

    fn make_class(&self, frame: &Frame) -> Outcome {
        let base = match frame.local(0) {
            Value::None => self.class("object"),
            Value::Class(base) => base,
            other => {
                let name =
                    if let Value::Native(native) = other { native.name } else { other.type_name() };
                return Err(Fault::not_modelled(
                    &format!("A class derived from `{name}`"),
                    "Keep one in an attribute.",
                ));
            }
        };
        if base.lineage().count() > 100 {
            return Err(Fault::limit("this class passes the limit of 100 ancestors"));
        }
        let is_own = |slot: &u32| frame.code.captures.iter().all(|(_, own)| own != slot);
        let named =
            (0..).zip(&frame.code.locals).filter(|(slot, name)| is_own(slot) && !name.is_empty());
        let attributes = named
            .map(|(slot, name)| (name.clone(), frame.local(slot)))
            .filter(|(_, value)| !value.is_unbound());
        let class = Class {
            name: frame.code.name.clone(),
            base: Some(base),
            attributes: RefCell::new(attributes.collect()),
            is_builtin: false,
        };
        if let Some(name) = UNMODELLED_METHODS.iter().find(|name| class.find(name).is_some()) {
            return Err(Fault::not_modelled(
                &format!("`{name}`"),
                "Use plain attributes and methods.",
            ));
        }
        self.charge(cost::ENTRY * (2 + frame.locals.len() as u64))?;
        Ok(Value::Class(heap::new_class(class)))
    }
}

fn take_arguments(call: Instruction, frame: &mut Frame) -> Outcome<Arguments> {
    let name = |value: &Value| {
        if let Value::Str(name) = value {
            Ok(name.clone())
        } else {
            raise!(TypeError, "keywords must be strings")
        }
    };
    Ok(match call {
        Instruction::CallWithKeywords(count, names) => {
            let names = frame.code.constants[names as usize].sequence().unwrap_or_default();
            let values = frame.pop_many(names.len() as u32);
            let keywords = names
                .iter()
                .zip(values)
                .map(|(key, value)| Ok((name(key)?, value)))
                .collect::<Outcome<_>>()?;
            Arguments { positional: frame.pop_many(count), keywords }
        }
        Instruction::Call(count) => frame.pop_many(count).into(),
        _ => {
            let [Value::List(list), Value::Dict(dict)] = &frame.pop_array() else {
                unreachable!("the compiler built them")
            };
            let keywords =
                dict.entries.take().into_iter().map(|(key, value)| Ok((name(key.value())?, value)));
            Arguments { positional: list.items.take(), keywords: keywords.collect::<Outcome<_>>()? }
        }
    })
}
