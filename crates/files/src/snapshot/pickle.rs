//! Pickle protocols 2 to 5, as far as they build plain data. An opcode that names a class is
//! refused.
//!
//! A container is taken as it stands when it is put into another, so one that holds itself makes no
//! cycle.

use super::document::{Document, LONGEST_TEXT, Value};
use super::opcode as op;
use crate::FileError;
use std::io::Read;

const CUT_SHORT: &str = "it is cut short";
const DAMAGED: &str = "it is damaged";
const BUFFER_BYTES: usize = 1 << 20;
/// No opcode needs more than this at hand.
const LONGEST_OPCODE: usize = LONGEST_TEXT + 16;
/// Python adds to a container 1,000 items at a time, and PyTorch's own pickler all of them at once.
const MAX_STACK: usize = 20_000_000;

type Step<T = ()> = Result<T, &'static str>;

struct Machine {
    document: Document,
    stack: Vec<Value>,
    marks: Vec<u32>,
    memo: Vec<Value>,
    /// For each value on the stack that the memo has too: its place in both, so that both follow
    /// when it is filled.
    remembered: Vec<(u32, u32)>,
    /// What is left of a long text or number, which is passed over.
    surplus: u64,
}

pub(super) fn resembles(bytes: &[u8]) -> bool {
    matches!(bytes, [op::PROTO, 2..=5, ..])
}

pub(super) fn read(source: &mut dyn Read) -> Result<Document, FileError> {
    let mut machine = Machine {
        document: Document::new(),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: Vec::new(),
        remembered: Vec::new(),
        surplus: 0,
    };
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    let mut passed = 0;
    loop {
        let wanted = BUFFER_BYTES - buffer.len();
        let is_last = source.take(wanted as u64).read_to_end(&mut buffer)? < wanted;
        let mut rest = &buffer[..];
        let outcome = machine.run(&mut rest, if is_last { 0 } else { LONGEST_OPCODE });
        let used = buffer.len() - rest.len();
        passed += used as u64;
        match outcome {
            Ok(None) => _ = buffer.drain(..used),
            Ok(Some(root)) => {
                machine.document.root = root;
                return Ok(machine.document);
            }
            Err(cause) => {
                return Err(FileError::at(
                    0,
                    format!("the pickle cannot be read at byte {passed}: {cause}"),
                ));
            }
        }
    }
}

fn take<'a>(rest: &mut &'a [u8], length: usize) -> Step<&'a [u8]> {
    rest.split_off(..length).ok_or(CUT_SHORT)
}

fn unsigned(rest: &mut &[u8], width: usize) -> Step<u64> {
    Ok(take(rest, width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

impl Machine {
    /// Runs until fewer than `reserve` bytes are left, or to the end and its result.
    // A browser optimises a function only between calls, so this must stay out of the loop over the
    // whole file.
    #[inline(never)]
    fn run(&mut self, rest: &mut &[u8], reserve: usize) -> Step<Option<Value>> {
        loop {
            if self.surplus > 0 {
                self.surplus -=
                    take(rest, self.surplus.min(rest.len() as u64) as usize)?.len() as u64;
            }
            if rest.len() < reserve {
                let is_too_deep = self.stack.len() + self.marks.len() > MAX_STACK;
                return if is_too_deep {
                    Err("it passes the limit of 20,000,000 open items")
                } else {
                    Ok(None)
                };
            }
            self.recall(rest, reserve)?;
            if rest.len() >= reserve
                && let Some(root) = self.step(rest)?
            {
                return Ok(Some(root));
            }
        }
    }

    /// Nine opcodes in ten fetch a frame or a key from the memo, so a run of them has a loop of its
    /// own.
    fn recall(&mut self, rest: &mut &[u8], reserve: usize) -> Step {
        let mut bytes = *rest;
        while bytes.len() >= reserve {
            let index;
            (index, bytes) = match *bytes {
                [op::BINGET, index, ref after @ ..] => (index.into(), after),
                [op::LONG_BINGET, a, b, c, d, ref after @ ..] => {
                    (u32::from_le_bytes([a, b, c, d]), after)
                }
                _ => break,
            };
            let Some(&value) = self.memo.get(index as usize) else {
                *rest = bytes;
                return Err(DAMAGED);
            };
            self.stack.push(value);
        }
        *rest = bytes;
        Ok(())
    }

    /// The start of what follows a length of this width.
    fn counted<'a>(&mut self, rest: &mut &'a [u8], width: usize) -> Step<&'a [u8]> {
        let length = unsigned(rest, width)?;
        self.surplus = length.saturating_sub(LONGEST_TEXT as u64);
        take(rest, (length - self.surplus) as usize)
    }

    /// Keeps the low 64 bits, which are all that a stream's handle has.
    fn signed(&mut self, bytes: &[u8]) -> Value {
        let sign = -i64::from(bytes.last().is_some_and(|&byte| byte.cast_signed() < 0));
        self.document
            .add_integer(bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte)))
    }

    fn text(&mut self, rest: &mut &[u8], width: usize) -> Step<Value> {
        let text = self.counted(rest, width).map(|text| self.document.add_text(text))?;
        self.document.spend(0).map(|()| text)
    }

    /// Where the last so many items begin, or with `None` those since the last mark.
    fn start_of(&mut self, count: Option<usize>) -> Step<usize> {
        let start = count.map_or_else(
            || Some(self.marks.pop()? as usize),
            |count| self.stack.len().checked_sub(count),
        );
        start.filter(|&start| start <= self.stack.len()).ok_or(DAMAGED)
    }

    /// Moves the items from `start` on into a container.
    fn pour(&mut self, container: Value, start: usize) -> Step<Value> {
        let filled = self.document.extended(container, &self.stack[start..]).ok_or(DAMAGED)?;
        self.stack.truncate(start);
        while self.remembered.pop_if(|&mut (place, _)| place as usize >= start).is_some() {}
        self.document.spend(0).map(|()| filled)
    }

    fn gather(&mut self, empty: Value, count: Option<usize>) -> Step<Value> {
        self.start_of(count).and_then(|start| self.pour(empty, start))
    }

    fn fill(&mut self, count: Option<usize>) -> Step {
        let place = self.start_of(count)?.checked_sub(1).ok_or(DAMAGED)?;
        self.stack[place] = self.pour(self.stack[place], place + 1)?;
        if let Some(&(_, index)) = self.remembered.last().filter(|&&(own, _)| own as usize == place)
        {
            self.memo[index as usize] = self.stack[place];
        }
        Ok(())
    }

    /// Python numbers its memo in order, from 0 or 1.
    fn remember(&mut self, index: u64) -> Step {
        let &value = self.stack.last().ok_or(DAMAGED)?;
        let place = self.stack.len() as u32 - 1;
        match (self.memo.len() as u64).cmp(&index) {
            std::cmp::Ordering::Equal => self.memo.push(value),
            std::cmp::Ordering::Greater => self.memo[index as usize] = value,
            _ if index == 1 => self.memo.extend([Value::OTHER, value]),
            _ => return Err(DAMAGED),
        }
        self.remembered.pop_if(|&mut (own, _)| own == place);
        self.remembered.push((place, index as u32));
        self.document.spend(8)
    }

    fn make(&mut self, rest: &mut &[u8], opcode: u8) -> Step<Value> {
        match opcode {
            op::BINGET | op::LONG_BINGET => Err(CUT_SHORT),
            op::NONE => Ok(Value::OTHER),
            op::BINFLOAT => take(rest, 8).map(|_| Value::OTHER),
            op::NEWTRUE | op::NEWFALSE => {
                Ok(self.document.add_integer((opcode == op::NEWTRUE).into()))
            }
            op::BININT1 => unsigned(rest, 1).map(|value| self.document.add_integer(value as i64)),
            op::BININT2 => unsigned(rest, 2).map(|value| self.document.add_integer(value as i64)),
            op::BININT => take(rest, 4).map(|bytes| self.signed(bytes)),
            op::LONG1 => self.counted(rest, 1).map(|bytes| self.signed(bytes)),
            op::LONG4 => self.counted(rest, 4).map(|bytes| self.signed(bytes)),
            op::SHORT_BINUNICODE | op::SHORT_BINSTRING | op::SHORT_BINBYTES => self.text(rest, 1),
            op::BINUNICODE | op::BINSTRING | op::BINBYTES => self.text(rest, 4),
            op::BINUNICODE8 | op::BINBYTES8 | op::BYTEARRAY8 => self.text(rest, 8),
            op::EMPTY_LIST | op::EMPTY_TUPLE | op::EMPTY_SET => Ok(Value::EMPTY_LIST),
            op::TUPLE1 => self.gather(Value::EMPTY_LIST, Some(1)),
            op::TUPLE2 => self.gather(Value::EMPTY_LIST, Some(2)),
            op::TUPLE3 => self.gather(Value::EMPTY_LIST, Some(3)),
            op::TUPLE | op::LIST | op::FROZENSET => self.gather(Value::EMPTY_LIST, None),
            op::EMPTY_DICT => Ok(Value::EMPTY_RECORD),
            op::DICT => self.gather(Value::EMPTY_RECORD, None),
            op::POP | op::POP_MARK => Err("it has a tuple that holds itself"),
            op::GLOBAL | op::STACK_GLOBAL | op::INST | op::EXT1 | op::EXT2 | op::EXT4 => Err(
                "it names a Python class, so it is not a memory snapshot, which is plain data. \
                 Nothing was run",
            ),
            _ => Err(DAMAGED),
        }
    }

    /// Gives the result, once it has reached the end.
    fn step(&mut self, rest: &mut &[u8]) -> Step<Option<Value>> {
        match *rest.split_off_first().ok_or(CUT_SHORT)? {
            op::STOP => return self.stack.pop().map(Some).ok_or(DAMAGED),
            op::PROTO => _ = take(rest, 1)?,
            op::FRAME => _ = take(rest, 8)?,
            op::MARK => self.marks.push(self.stack.len() as u32),
            op::APPEND => self.fill(Some(1))?,
            op::SETITEM => self.fill(Some(2))?,
            op::APPENDS | op::SETITEMS | op::ADDITEMS => self.fill(None)?,
            op::MEMOIZE => self.remember(self.memo.len() as u64)?,
            op::BINPUT => self.remember(unsigned(rest, 1)?)?,
            op::LONG_BINPUT => self.remember(unsigned(rest, 4)?)?,
            opcode => self.make(rest, opcode).map(|value| self.stack.push(value))?,
        }
        Ok(None)
    }
}
