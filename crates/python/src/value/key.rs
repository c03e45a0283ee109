//! Hashing and equality, as far as they go without calling the program. Numbers, and tuples of
//! them, hash as in CPython, since that decides the order of a set.

use super::string::hash_bytes;
use super::{Str, Value, numbers};
use num_bigint::BigInt;
use num_traits::{Float, Signed, ToPrimitive};
use std::rc::Rc;

/// Numbers hash to their remainder by this prime.
const MODULUS: u64 = (1 << 61) - 1;
/// Larger keys take the general path, which charges for its work.
const MOST_PLAIN_PARTS: u32 = 64;
const MOST_PLAIN_BYTES: usize = 4_096;

/// A value with its hash. [`crate::ops::dict_key`] and [`crate::ops::set_key`] make one of
/// anything.
#[derive(Clone)]
pub struct Key {
    pub(crate) value: Value,
    pub(crate) hash: i64,
}

impl Key {
    /// `None` if hashing it takes a call, or it cannot be hashed.
    #[inline]
    pub fn plain(value: &Value) -> Option<Self> {
        Some(Self { hash: plain_hash(value)?, value: value.clone() })
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn into_value(self) -> Value {
        self.value
    }

    /// Whether a stored key is this one, without asking any `__eq__`.
    #[inline]
    pub(super) fn matches(&self, hash: i64, value: &Value) -> bool {
        self.hash == hash && is_same(&self.value, value)
    }
}

impl From<Str> for Key {
    fn from(text: Str) -> Self {
        Self { hash: text.hash_code(), value: Value::Str(text) }
    }
}

#[inline]
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a == b,
        (Value::Str(a), Value::Str(b)) => a == b,
        _ => a.is(b) || plain_equal(a, b) == Some(true),
    }
}

fn signed(size: u64, is_negative: bool) -> i64 {
    match if is_negative { -(size as i64) } else { size as i64 } {
        -1 => -2,
        hash => hash,
    }
}

fn hash_float(real: f64) -> i64 {
    if !real.is_finite() {
        return if real.is_nan() { 0 } else { signed(314_159, real < 0.0) };
    }
    let (mantissa, exponent, sign) = real.integer_decode();
    let shifted = u128::from(mantissa) << exponent.rem_euclid(61);
    signed((shifted % u128::from(MODULUS)) as u64, sign < 0)
}

fn hash_big(whole: &BigInt) -> i64 {
    signed((whole.magnitude() % MODULUS).to_u64().unwrap_or(0), whole.is_negative())
}

/// The hash of a tuple, from those of its items: a round of xxHash for each.
pub(crate) fn combine_hashes(hashes: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    const PRIMES: [u64; 3] =
        [11_400_714_785_074_694_791, 14_029_467_366_897_019_727, 2_870_177_450_012_600_261];
    let mut state = PRIMES[2];
    let mut length = 0;
    for hash in hashes {
        state = state.wrapping_add((hash? as u64).wrapping_mul(PRIMES[1]));
        state = state.rotate_left(31).wrapping_mul(PRIMES[0]);
        length += 1;
    }
    Some(match state.wrapping_add(length ^ PRIMES[2] ^ 3_527_539) as i64 {
        -1 => 1_546_275_796,
        hash => hash,
    })
}

/// `None` if hashing it takes a call, or it cannot be hashed.
#[inline]
pub(crate) fn plain_hash(value: &Value) -> Option<i64> {
    match value {
        Value::Str(text) => Some(text.hash_code()),
        Value::Int(whole) if (0..MODULUS as i64).contains(whole) => Some(*whole),
        _ => hash_within(value, &mut { MOST_PLAIN_PARTS }),
    }
}

fn hash_within(value: &Value, parts: &mut u32) -> Option<i64> {
    *parts = parts.checked_sub(1)?;
    Some(match value {
        Value::Str(text) => text.hash_code(),
        Value::Bytes(bytes) => (bytes.len() <= MOST_PLAIN_BYTES).then(|| hash_bytes(bytes))?,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(whole) => signed(whole.unsigned_abs() % MODULUS, *whole < 0),
        Value::BigInt(whole) => hash_big(whole),
        Value::Float(real) => hash_float(*real),
        Value::Complex(z) => {
            hash_float(z.im).wrapping_mul(1_000_003).wrapping_add(hash_float(z.re))
        }
        Value::Tuple(tuple) => {
            combine_hashes(tuple.items.iter().map(|item| hash_within(item, parts)))?
        }
        Value::Range(range) => {
            let head = (0..range.len().min(2)).map(|index| range.at(index));
            combine_hashes(head.chain([range.len() as i64]).map(Some))?
        }
        Value::FrozenSet(set) => set.frozen_hash(),
        Value::Method(method) => (method.function.id() ^ method.receiver.id()) >> 4,
        Value::List(_) | Value::Dict(_) | Value::Set(_) | Value::Slice(_) => return None,
        Value::Unknown(_) => return None,
        Value::Object(object) if !object.class_ref().traits().hashes_by_identity => return None,
        Value::Class(class)
            if class.metaclass.as_ref().is_some_and(|meta| !meta.traits().hashes_by_identity) =>
        {
            return None;
        }
        _ => value.id() >> 4,
    })
}

/// Python's `==`. `None` if it takes a call, or more than a little work.
pub(crate) fn plain_equal(a: &Value, b: &Value) -> Option<bool> {
    equal_within(a, b, &mut { MOST_PLAIN_PARTS })
}

fn equal_within(a: &Value, b: &Value, parts: &mut u32) -> Option<bool> {
    *parts = parts.checked_sub(1)?;
    let has_own_test = |value: &Value| match value {
        Value::Object(object) => object.class_ref().traits().has_equality,
        Value::Class(class) => class.metaclass.as_ref().is_some_and(|it| it.traits().has_equality),
        Value::Unknown(_) => true,
        _ => false,
    };
    Some(match (a, b) {
        (Value::Int(a), Value::Int(b)) => a == b,
        _ if is_long_text(a) && is_long_text(b) => return None,
        (Value::Str(a), Value::Str(b)) => a == b,
        _ if has_own_test(a) || has_own_test(b) => return None,
        (Value::Tuple(a), Value::Tuple(b)) if a.items.len() == b.items.len() => {
            for (a, b) in a.items.iter().zip(&b.items) {
                if !a.is(b) && !equal_within(a, b, parts)? {
                    return Some(false);
                }
            }
            true
        }
        (Value::List(_), Value::List(_))
        | (Value::Dict(_), Value::Dict(_))
        | (Value::Slice(_), Value::Slice(_))
        | (Value::Set(_) | Value::FrozenSet(_), Value::Set(_) | Value::FrozenSet(_)) => {
            return None;
        }
        (Value::Bytes(a), Value::Bytes(b)) => Rc::ptr_eq(a, b) || a == b,
        (Value::Range(a), Value::Range(b)) => {
            a.len() == b.len() && (0..a.len().min(2)).all(|index| a.at(index) == b.at(index))
        }
        (Value::Method(a), Value::Method(b)) => {
            a.function.is(&b.function) && a.receiver.is(&b.receiver)
        }
        (Value::None, Value::None)
        | (Value::Ellipsis, Value::Ellipsis)
        | (Value::NotImplemented, Value::NotImplemented) => true,
        _ => numbers::equal(a, b)
            .unwrap_or_else(|| a.address().is_some() && a.address() == b.address()),
    })
}

#[inline]
pub(crate) fn is_long_text(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.len() > MOST_PLAIN_BYTES,
        Value::Bytes(bytes) => bytes.len() > MOST_PLAIN_BYTES,
        _ => false,
    }
}

/// Whether [`plain_equal`] can always compare it with another such value.
#[inline]
pub(super) fn is_simple(value: &Value) -> bool {
    fn within(value: &Value, parts: &mut u32) -> bool {
        *parts = parts.saturating_sub(1);
        match value {
            _ if *parts == 0 => false,
            Value::Tuple(tuple) => tuple.items.iter().all(|item| within(item, parts)),
            // Any number of large integers can share a hash.
            Value::FrozenSet(_) | Value::BigInt(_) => false,
            Value::Object(object) => object.class_ref().traits().hashes_by_identity,
            Value::Class(_) => plain_hash(value).is_some(),
            _ => !is_long_text(value),
        }
    }
    match value {
        Value::Int(_) => true,
        Value::Str(text) => text.len() <= MOST_PLAIN_BYTES,
        _ => within(value, &mut { MOST_PLAIN_PARTS }),
    }
}
