//! JSON, read into a document as it arrives.

use super::document::{Document, Value};
use crate::FileError;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use std::io::{BufReader, Read};

/// A container is added to this many items at a time, so that its size counts against the limit
/// while it is read.
const BATCH: usize = 1_000;

pub(super) fn read(source: &mut dyn Read) -> Result<Document, FileError> {
    let mut document = Document::new();
    let mut reader = serde_json::Deserializer::from_reader(BufReader::new(source));
    let root =
        (&mut document).deserialize(&mut reader).and_then(|root| reader.end().map(|()| root));
    document.root = root.map_err(|error| match error.is_io() {
        true => FileError::from(std::io::Error::from(error)),
        false => FileError::at(error.line() as u32, format!("this is not valid JSON: {error}")),
    })?;
    Ok(document)
}

impl Document {
    fn gather<E>(
        &mut self,
        mut container: Value,
        mut next: impl FnMut(&mut Self, &mut Vec<Value>) -> Result<Option<()>, E>,
    ) -> Result<Value, E> {
        let mut batch = Vec::new();
        loop {
            let is_last = next(self, &mut batch)?.is_none();
            if is_last || batch.len() >= BATCH {
                container = self.extended(container, &batch).unwrap_or_default();
                batch.clear();
            }
            if is_last {
                return Ok(container);
            }
        }
    }
}

impl<'a> DeserializeSeed<'a> for &mut Document {
    type Value = Value;

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<Value, D::Error> {
        self.spend(0).map_err(D::Error::custom)?;
        reader.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for &mut Document {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::OTHER)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::OTHER)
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

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(self.add_text(text.as_bytes()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut source: A) -> Result<Value, A::Error> {
        self.gather(Value::EMPTY_LIST, |document, batch| {
            Ok(source.next_element_seed(document)?.map(|item| batch.push(item)))
        })
    }

    fn visit_map<A: MapAccess<'a>>(self, mut source: A) -> Result<Value, A::Error> {
        self.gather(Value::EMPTY_RECORD, |document, batch| {
            let Some(key) = source.next_key_seed(&mut *document)? else { return Ok(None) };
            batch.extend([key, source.next_value_seed(document)?]);
            Ok(Some(()))
        })
    }
}
