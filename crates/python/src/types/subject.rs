//! `str`, `bytes` and `bytearray` share their methods by seeing each byte as one character.

use super::bytearray::ByteArray;
use super::bytes_of;
use crate::fault::Outcome;
use crate::native::FromArgument;
use crate::raise;
use crate::value::{Str, Value};
use crate::vm::Vm;
use std::ops::Range;

pub(crate) fn widened(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(crate) fn narrowed(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Str,
    Bytes,
    ByteArray,
}

/// The receiver of a shared method.
pub(super) struct Subject<'a> {
    vm: &'a Vm,
    kind: Kind,
    pub text: Str,
}

impl<'a> FromArgument<'a> for Subject<'a> {
    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        let kind = match slot.base() {
            Value::Bytes(_) => Kind::Bytes,
            _ if slot.payload::<ByteArray>().is_some() => Kind::ByteArray,
            _ => Kind::Str,
        };
        Ok(Self { vm, kind, text: text_of(vm, kind, slot)? })
    }
}

fn text_of(vm: &Vm, kind: Kind, value: &Value) -> Outcome<Str> {
    match (kind, value.base()) {
        (Kind::Str, Value::Str(text)) => Ok(text.clone()),
        (Kind::Str, _) => raise!(TypeError, "must be str, not {}", value.type_name()),
        _ => {
            let bytes = super::bytes::required(value)?;
            vm.charge(bytes.len() as u64 / 4)?;
            Ok(widened(&bytes).into())
        }
    }
}

impl Subject<'_> {
    pub fn is_str(&self) -> bool {
        self.kind == Kind::Str
    }

    /// An argument that must be of the same family.
    pub fn like(&self, value: &Value) -> Outcome<Str> {
        let text = text_of(self.vm, self.kind, value)?;
        self.vm.charge_text(text.len())?;
        Ok(text)
    }

    /// Something to search for, which among bytes may be a number.
    pub fn needle(&self, value: &Value) -> Outcome<Str> {
        match value.base() {
            Value::Int(_) | Value::Bool(_) | Value::BigInt(_) if !self.is_str() => {
                Ok(char::from(super::bytes::byte(value)?).into())
            }
            _ if !self.is_str() && bytes_of(value).is_none() => raise!(
                TypeError,
                "argument should be integer or bytes-like object, not '{}'",
                value.type_name()
            ),
            _ => self.like(value),
        }
    }

    /// The whole text, at the price of going through it.
    pub fn scanned(&self) -> Outcome<&str> {
        self.vm.charge(1 + self.text.len() as u64 / 4)?;
        Ok(&self.text)
    }

    /// A result of the same type.
    pub fn make(&self, text: &str) -> Outcome {
        self.vm.charge_text(text.len())?;
        Ok(match self.kind {
            Kind::Str => text.into(),
            Kind::Bytes => Value::Bytes(narrowed(text).into()),
            Kind::ByteArray => self.vm.object(ByteArray::new(narrowed(text))),
        })
    }

    pub fn make_each<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> Outcome<Vec<Value>> {
        let with_its_place = |text| self.vm.charge_items(0).and_then(|()| self.make(text));
        texts.into_iter().map(with_its_place).collect()
    }

    /// Bytes beyond ASCII are neither letters, digits nor spaces.
    pub fn understands(&self, character: char) -> bool {
        self.is_str() || character.is_ascii()
    }

    pub fn is_space(&self, character: char) -> bool {
        let is_separator = self.is_str() && matches!(character, '\x1c'..='\x1f');
        is_separator || (self.understands(character) && character.is_whitespace())
    }

    /// The offsets of `text[start:end]`. `None` if it starts beyond its end.
    pub fn window(&self, start: Option<i64>, end: Option<i64>) -> Outcome<Option<Range<usize>>> {
        let length = self.text.length() as i64;
        let place = |index: i64| if index < 0 { (index + length).max(0) } else { index };
        let start = start.map_or(0, place);
        let end = end.map_or(length, place).min(length);
        if start > end {
            return Ok(None);
        }
        if self.text.is_narrow() {
            return Ok(Some(start as usize..end as usize));
        }
        let text = self.scanned()?;
        let offset = |index| text.char_indices().nth(index).map_or(text.len(), |(at, _)| at);
        Ok(Some(offset(start as usize)..offset(end as usize)))
    }

    /// The index of the character at an offset.
    pub fn index_at(&self, offset: usize) -> usize {
        if self.text.is_narrow() { offset } else { self.text[..offset].chars().count() }
    }
}
