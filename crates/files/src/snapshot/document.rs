//! Plain data in flat tables, from a pickle or from JSON. Nothing here recurses, so a container may hold itself.

use crate::FileError;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use std::borrow::Cow;

/// What the tables may take, in bytes.
const MAX_TABLES: usize = 2 << 30;
/// No record has more fields, and a longer one would make every look-up slow.
const MAX_FIELDS: usize = 64;

/// A row of one of the tables. Nothing that is read is a real number, so those are `Other`, like `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Value {
    #[default]
    Other,
    Integer(u32),
    Text(u32),
    List(u32),
    /// Keys and values take turns.
    Dict(u32),
}

#[derive(Default)]
pub(super) struct Document<'a> {
    pub root: Value,
    integers: Vec<i64>,
    texts: Vec<Cow<'a, [u8]>>,
    containers: Vec<Vec<Value>>,
    spent: usize,
}

impl<'a> Document<'a> {
    pub fn spend(&mut self, bytes: usize) -> Result<(), &'static str> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > MAX_TABLES { Err("its data passes the limit of 2 GiB in memory") } else { Ok(()) }
    }

    pub fn add_integer(&mut self, value: i64) -> Value {
        self.spent += 8;
        self.integers.push(value);
        Value::Integer(self.integers.len() as u32 - 1)
    }

    pub fn add_text(&mut self, text: Cow<'a, [u8]>) -> Value {
        self.spent += 24;
        self.texts.push(text);
        Value::Text(self.texts.len() as u32 - 1)
    }

    pub fn add_container(&mut self, kind: fn(u32) -> Value, items: Vec<Value>) -> Value {
        self.spent += 40 + 8 * items.len();
        self.containers.push(items);
        kind(self.containers.len() as u32 - 1)
    }

    pub fn extend(&mut self, container: Value, items: &[Value]) -> Option<()> {
        let (Value::List(id) | Value::Dict(id)) = container else { return None };
        self.spent += 8 * items.len();
        self.containers[id as usize].extend_from_slice(items);
        Some(())
    }

    pub fn list(&self, value: Value) -> &[Value] {
        if let Value::List(id) = value { &self.containers[id as usize] } else { &[] }
    }

    pub fn bytes(&self, value: Value) -> &[u8] {
        if let Value::Text(id) = value { &self.texts[id as usize] } else { &[] }
    }

    /// At most 300 bytes of it, with no control characters.
    pub fn text(&self, value: Value) -> String {
        let bytes = self.bytes(value);
        String::from_utf8_lossy(&bytes[..bytes.len().min(300)]).replace(char::is_control, " ")
    }

    pub fn integer(&self, value: Value) -> Option<i64> {
        if let Value::Integer(id) = value { Some(self.integers[id as usize]) } else { None }
    }

    /// The values of these keys, or `Other` for one that is missing.
    pub fn fields<const N: usize>(&self, record: Value, keys: [&str; N]) -> [Value; N] {
        let mut found = [Value::Other; N];
        let Value::Dict(id) = record else { return found };
        for &[key, value] in self.containers[id as usize].as_chunks().0.iter().take(MAX_FIELDS) {
            let key = self.bytes(key);
            keys.iter().position(|own| own.as_bytes() == key).into_iter().for_each(|index| found[index] = value);
        }
        found
    }

    pub fn from_json(text: &'a str) -> Result<Self, FileError> {
        let (mut document, mut reader) = (Self::default(), serde_json::Deserializer::from_str(text));
        let root = (&mut document).deserialize(&mut reader).and_then(|root| reader.end().map(|()| root));
        let refuse =
            |error: serde_json::Error| FileError::at(error.line() as u32, format!("this is not valid JSON: {error}"));
        Ok(Self { root: root.map_err(refuse)?, ..document })
    }
}

impl<'a> DeserializeSeed<'a> for &mut Document<'a> {
    type Value = Value;

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<Value, D::Error> {
        self.spend(8).map_err(D::Error::custom)?;
        reader.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for &mut Document<'a> {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Other)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::Other)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(self.add_integer(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(self.add_integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(self.add_integer(value as i64))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Value, E> {
        Ok(self.add_text(text.as_bytes().into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(self.add_text(text.as_bytes().to_vec().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut source: A) -> Result<Value, A::Error> {
        let items =
            std::iter::from_fn(|| source.next_element_seed(&mut *self).transpose()).collect::<Result<_, _>>()?;
        Ok(self.add_container(Value::List, items))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(key) = source.next_key_seed(&mut *self)? {
            items.extend([key, source.next_value_seed(&mut *self)?]);
        }
        Ok(self.add_container(Value::Dict, items))
    }
}
