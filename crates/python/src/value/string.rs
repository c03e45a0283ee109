//! Strings, and the table of interned ones.

use compact_str::{CompactString, ToCompactString};
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

/// A shared string that remembers its hash and its length in characters.
#[derive(Clone)]
pub struct Str(Rc<Text>);

struct Text {
    text: CompactString,
    /// 0 until it is asked for.
    hash: Cell<i64>,
    /// `u32::MAX` until it is asked for.
    length: Cell<u32>,
    /// A number that no other text has had, or 0 if it is not interned.
    symbol: u32,
}

#[derive(Default)]
struct Interned {
    strings: FxHashSet<Str>,
    symbols: u32,
    prune_at: usize,
}

thread_local! {
    static INTERNED: RefCell<Interned> = RefCell::default();
}

/// The same on every machine, unlike the hashers of the standard library.
pub(crate) fn hash_bytes(bytes: &[u8]) -> i64 {
    let mix = |state: u64, word: u64| {
        let product = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    let word = |chunk: &[u8]| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    (bytes.chunks(8).map(word).fold(bytes.len() as u64, mix) >> 1) as i64
}

impl Str {
    fn new(text: CompactString, symbol: u32) -> Self {
        Self(Rc::new(Text { text, hash: Cell::new(0), length: Cell::new(u32::MAX), symbol }))
    }

    /// The thread's one copy of this text. Names are quicker to look up in this form.
    pub fn interned(text: &str) -> Self {
        INTERNED.with_borrow_mut(|table| {
            if let Some(known) = table.strings.get(text) {
                return known.clone();
            }
            if table.strings.len() >= table.prune_at {
                table.strings.retain(|string| Rc::strong_count(&string.0) > 1);
                table.prune_at = 2 * table.strings.len() + 4_096;
            }
            let Some(symbol) = table.symbols.checked_add(1) else { return text.into() };
            table.symbols = symbol;
            let string = Self::new(text.into(), symbol);
            table.strings.insert(string.clone());
            string
        })
    }

    /// As [`Self::interned`].
    pub fn intern(&self) -> Self {
        if self.0.symbol == 0 { Self::interned(self) } else { self.clone() }
    }

    #[inline]
    pub(crate) fn symbol(&self) -> u32 {
        self.0.symbol
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Python's `hash`.
    #[inline]
    pub fn hash_code(&self) -> i64 {
        if self.0.hash.get() == 0 {
            self.0.hash.set(hash_bytes(self.as_bytes()));
        }
        self.0.hash.get()
    }

    /// In characters.
    #[inline]
    pub fn length(&self) -> usize {
        if self.0.length.get() == u32::MAX {
            self.0.length.set(self.chars().count() as u32);
        }
        self.0.length.get() as usize
    }

    /// Whether each character is one byte.
    #[inline]
    pub fn is_narrow(&self) -> bool {
        self.length() == self.len()
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// Appends in place, if nothing else holds the string. Says whether it did.
    pub(crate) fn try_append(&mut self, more: &str) -> bool {
        let Some(own) = Rc::get_mut(&mut self.0) else { return false };
        own.text.push_str(more);
        own.hash.set(0);
        own.length.set(own.length.get().saturating_add(more.chars().count() as u32));
        true
    }

    pub(crate) fn of_number(whole: i64) -> Self {
        Self::new(whole.to_compact_string(), 0)
    }

    pub(crate) fn joined(parts: &[&str]) -> Self {
        let mut text = CompactString::with_capacity(parts.iter().map(|part| part.len()).sum());
        parts.iter().for_each(|part| text.push_str(part));
        Self::new(text, 0)
    }
}

impl std::ops::Deref for Str {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl std::borrow::Borrow<str> for Str {
    fn borrow(&self) -> &str {
        self
    }
}

impl Default for Str {
    fn default() -> Self {
        "".into()
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        Self::new(text.into(), 0)
    }
}

impl From<&Str> for Str {
    fn from(text: &Str) -> Self {
        text.clone()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        Self::new(text.into(), 0)
    }
}

impl From<char> for Str {
    fn from(character: char) -> Self {
        (&*character.encode_utf8(&mut [0; 4])).into()
    }
}

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is(other) || self.as_str() == other.as_str()
    }
}

impl Eq for Str {}

impl std::hash::Hash for Str {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Str {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), formatter)
    }
}
