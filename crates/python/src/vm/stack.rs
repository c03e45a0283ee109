//! The hottest moves on a frame's values.
//!
//! A value is written as two words. If it is then copied whole, as `Vec::push` and `mem::replace`
//! do, the processor stalls until those writes land. So these write each value once, in its place.

use super::Frame;
use crate::value::Value;

/// Writes over a value that owns nothing.
#[inline(always)]
pub(super) fn overwrite(place: &mut Value, value: Value) {
    std::mem::forget(std::mem::replace(place, value));
}

/// Writes a copy over a value that owns nothing.
#[inline(always)]
pub(super) fn copy_into(place: &mut Value, source: &Value) {
    match source {
        Value::Int(whole) => overwrite(place, Value::Int(*whole)),
        Value::Object(object) => overwrite(place, Value::Object(object.clone())),
        Value::Str(text) => overwrite(place, Value::Str(text.clone())),
        Value::Float(real) => overwrite(place, Value::Float(*real)),
        Value::List(list) => overwrite(place, Value::List(list.clone())),
        Value::Dict(dict) => overwrite(place, Value::Dict(dict.clone())),
        Value::Function(function) => overwrite(place, Value::Function(function.clone())),
        Value::None => overwrite(place, Value::None),
        other => copy_rarer_into(place, other),
    }
}

#[inline(never)]
fn copy_rarer_into(place: &mut Value, source: &Value) {
    overwrite(place, source.clone());
}

/// Moves a value over one that owns nothing, and leaves one that owns nothing.
#[inline(always)]
pub(super) fn move_into(place: &mut Value, source: &mut Value) {
    match *source {
        Value::Int(whole) => overwrite(place, Value::Int(whole)),
        Value::Float(real) => overwrite(place, Value::Float(real)),
        _ => overwrite(place, std::mem::take(source)),
    }
}

/// Adds an unbound value, to be overwritten.
#[inline(always)]
pub(super) fn grow(values: &mut Vec<Value>) -> &mut Value {
    values.extend(std::iter::once_with(|| Value::Unbound));
    values.last_mut().expect("it was just added")
}

/// Drops the values above a height, the lowest first.
#[inline(always)]
pub(super) fn cut(values: &mut Vec<Value>, height: usize) {
    if values[height..].iter().all(Value::is_immediate) {
        while values.len() > height {
            std::mem::forget(values.pop());
        }
    } else {
        values.truncate(height);
    }
}

impl Frame {
    #[inline(always)]
    pub(super) fn push_copy(&mut self, source: &Value) {
        copy_into(grow(&mut self.values), source);
    }

    /// Pushes a copy of a local or of another of its own values. `None` if that is unbound.
    #[inline(always)]
    pub(super) fn push_own(&mut self, index: usize) -> Option<()> {
        grow(&mut self.values);
        let (top, below) = self.values.split_last_mut()?;
        match &below[index] {
            Value::Int(whole) => overwrite(top, Value::Int(*whole)),
            Value::Unbound => return self.values.pop().and(None),
            Value::Cell(cell) if cell.0.borrow().is_unbound() => {
                return self.values.pop().and(None);
            }
            Value::Cell(cell) => copy_rarer_into(top, &cell.0.borrow()),
            value => copy_into(top, value),
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn drop_top(&mut self) {
        let below = self.values.len() - 1;
        cut(&mut self.values, below);
    }

    #[inline(always)]
    pub(super) fn pop_into_local(&mut self, slot: u32) {
        let Some((top, below)) = self.values.split_last_mut() else { return };
        match &mut below[slot as usize] {
            place if place.is_immediate() => move_into(place, top),
            Value::Cell(cell) => std::mem::swap(&mut *cell.0.borrow_mut(), top),
            place => std::mem::swap(place, top),
        }
        self.drop_top();
    }

    /// Replaces `count` operands, the leftmost of which dies first.
    #[inline(always)]
    pub(super) fn replace_operands(&mut self, count: usize, result: Value) {
        let first = self.values.len() - count;
        cut(&mut self.values, first);
        overwrite(grow(&mut self.values), result);
    }
}
