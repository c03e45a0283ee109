//! Pickle protocols 2 to 5, as far as they build plain data. An opcode that names a class is refused.

use super::document::{Document, Value};
use crate::FileError;

const CUT_SHORT: &str = "it is cut short";
const DAMAGED: &str = "it is damaged";

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    document: Document<'a>,
    stack: Vec<Value>,
    marks: Vec<usize>,
    memo: Vec<Value>,
}

pub(super) fn resembles(bytes: &[u8]) -> bool {
    matches!(bytes, [0x80, 2..=5, ..])
}

pub(super) fn read(bytes: &[u8]) -> Result<Document<'_>, FileError> {
    let mut machine = Machine { rest: bytes, ..Machine::default() };
    loop {
        let place = bytes.len() - machine.rest.len();
        let refuse = |cause| FileError::at(0, format!("the pickle cannot be read at byte {place}: {cause}"));
        if let Some(root) = machine.step().map_err(refuse)? {
            machine.document.root = root;
            return Ok(machine.document);
        }
    }
}

impl<'a> Machine<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], &'static str> {
        self.rest.split_off(..length).ok_or(CUT_SHORT)
    }

    fn unsigned(&mut self, width: usize) -> Result<usize, &'static str> {
        let value = self.take(width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(value.try_into().unwrap_or(usize::MAX))
    }

    /// Keeps the low 64 bits, which are all that a stream's handle has.
    fn signed(&mut self, width: usize) -> Result<Value, &'static str> {
        let bytes = self.take(width)?;
        let sign = -i64::from(bytes.last().is_some_and(|&byte| byte >= 0x80));
        Ok(self.document.add_integer(bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte))))
    }

    fn text(&mut self, width: usize) -> Result<Value, &'static str> {
        let length = self.unsigned(width)?;
        self.take(length).map(|text| self.document.add_text(text.into()))
    }

    /// Where the last so many items begin, or with `None` those since the last mark.
    fn start_of(&mut self, count: Option<usize>) -> Result<usize, &'static str> {
        let start = count.map_or_else(|| self.marks.pop(), |count| self.stack.len().checked_sub(count));
        start.filter(|&start| start <= self.stack.len()).ok_or(DAMAGED)
    }

    fn gather(&mut self, kind: fn(u32) -> Value, count: Option<usize>) -> Result<Value, &'static str> {
        let start = self.start_of(count)?;
        Ok(self.document.add_container(kind, self.stack.drain(start..).collect()))
    }

    fn fill(&mut self, count: Option<usize>) -> Result<(), &'static str> {
        let start = self.start_of(count)?;
        self.document.extend(*self.stack[..start].last().ok_or(DAMAGED)?, &self.stack[start..]).ok_or(DAMAGED)?;
        self.stack.truncate(start);
        Ok(())
    }

    /// Python numbers its memo in order, from 0 or 1.
    fn remember(&mut self, index: usize) -> Result<(), &'static str> {
        (index <= self.memo.len() + 1).then_some(()).ok_or(DAMAGED)?;
        self.memo.resize(self.memo.len().max(index + 1), Value::Other);
        self.memo[index] = *self.stack.last().ok_or(DAMAGED)?;
        self.document.spend(8)
    }

    fn make(&mut self, opcode: u8) -> Result<Value, &'static str> {
        match opcode {
            b'h' | b'j' => {
                let index = self.unsigned(if opcode == b'h' { 1 } else { 4 })?;
                self.memo.get(index).copied().ok_or(DAMAGED)
            }
            b'N' => Ok(Value::Other),
            b'G' => self.take(8).map(|_| Value::Other),
            0x88 | 0x89 => Ok(self.document.add_integer((opcode == 0x88).into())),
            b'K' | b'M' => {
                let value = self.unsigned(if opcode == b'K' { 1 } else { 2 })?;
                Ok(self.document.add_integer(value as i64))
            }
            b'J' => self.signed(4),
            0x8a | 0x8b => self.unsigned(if opcode == 0x8a { 1 } else { 4 }).and_then(|width| self.signed(width)),
            0x8c | b'U' | b'C' => self.text(1),
            b'X' | b'T' | b'B' => self.text(4),
            0x8d | 0x8e | 0x96 => self.text(8),
            b']' | b')' | 0x8f => self.gather(Value::List, Some(0)),
            0x85..=0x87 => self.gather(Value::List, Some(usize::from(opcode - 0x84))),
            b't' | b'l' | 0x91 => self.gather(Value::List, None),
            b'}' => self.gather(Value::Dict, Some(0)),
            b'd' => self.gather(Value::Dict, None),
            b'c' | 0x93 | b'i' | 0x82..=0x84 => {
                Err("it names a Python class, so it is not a memory snapshot, which is plain data. Nothing was run")
            }
            _ => Err(DAMAGED),
        }
    }

    /// Gives the result, once it has reached the end.
    fn step(&mut self) -> Result<Option<Value>, &'static str> {
        match *self.rest.split_off_first().ok_or(CUT_SHORT)? {
            b'.' => return self.stack.pop().map(Some).ok_or(DAMAGED),
            0x80 => _ = self.take(1)?,
            0x95 => _ = self.take(8)?,
            b'(' => self.document.spend(8).map(|()| self.marks.push(self.stack.len()))?,
            b'0' => _ = self.stack.pop(),
            b'1' => self.start_of(None).map(|start| self.stack.truncate(start))?,
            b'a' => self.fill(Some(1))?,
            b's' => self.fill(Some(2))?,
            b'e' | b'u' | 0x90 => self.fill(None)?,
            0x94 => self.remember(self.memo.len())?,
            b'q' => self.unsigned(1).and_then(|index| self.remember(index))?,
            b'r' => self.unsigned(4).and_then(|index| self.remember(index))?,
            opcode => {
                let (value, grows) = (self.make(opcode)?, self.stack.len() == self.stack.capacity());
                self.document.spend(if grows { 8 * self.stack.len() } else { 0 })?;
                self.stack.push(value);
            }
        }
        Ok(None)
    }
}
