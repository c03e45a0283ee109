//! Dicts: entries in order of insertion, with an index once there are more than a few.

use super::key::is_simple;
use super::{Key, Str, Value, heap};
use crate::ops::naming::Label;
use hashbrown::HashTable;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Up to this many entries are searched one by one.
const MOST_UNINDEXED: usize = 8;

/// What a view or an iterator takes of each entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DictPart {
    Keys,
    Values,
    Items,
}

#[derive(Clone)]
struct Entry {
    hash: i64,
    /// Unbound once the entry is removed.
    key: Value,
    value: Value,
}

#[derive(Clone, Default)]
struct Table {
    entries: Vec<Entry>,
    index: HashTable<u32>,
    live: u32,
    /// Every entry before this one is removed.
    first: u32,
    /// Whether comparing some key may take a call.
    has_custom_keys: bool,
}

fn spread(hash: i64) -> u64 {
    let product = (hash as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}

impl Table {
    #[inline]
    fn find(&self, hash: i64, is_wanted: impl Fn(&Value) -> bool) -> Option<usize> {
        let fits = |entry: &Entry| entry.hash == hash && is_wanted(&entry.key);
        if self.entries.len() <= MOST_UNINDEXED {
            return self.entries.iter().position(fits);
        }
        self.index.find(spread(hash), |&at| fits(&self.entries[at as usize])).map(|&at| at as usize)
    }

    #[inline]
    fn find_key(&self, key: &Key) -> Option<usize> {
        self.find(key.hash, |stored| key.matches(key.hash, stored))
    }

    #[inline]
    fn find_name(&self, name: &Str) -> Option<usize> {
        self.find(name.hash_code(), |key| matches!(key, Value::Str(key) if key == name))
    }

    #[inline]
    fn push(&mut self, key: Key, value: Value) {
        self.has_custom_keys |= !is_simple(&key.value);
        self.entries.extend(std::iter::once_with(|| Entry {
            hash: key.hash,
            key: key.value,
            value,
        }));
        self.live += 1;
        let length = self.entries.len();
        if length == MOST_UNINDEXED + 1 || length > 2 * self.live as usize + MOST_UNINDEXED {
            self.rebuild();
        } else if length > MOST_UNINDEXED {
            self.index_entry(length - 1);
        }
    }

    fn index_entry(&mut self, at: usize) {
        let hash_at = |&at: &u32| spread(self.entries[at as usize].hash);
        self.index.insert_unique(hash_at(&(at as u32)), at as u32, hash_at);
    }

    /// Closes the gaps.
    fn rebuild(&mut self) {
        self.entries.retain(|entry| !entry.key.is_unbound());
        self.first = 0;
        self.index = HashTable::new();
        if self.entries.len() > MOST_UNINDEXED {
            (0..self.entries.len()).for_each(|at| self.index_entry(at));
        }
    }

    fn remove(&mut self, at: usize) -> (Value, Value) {
        let entry = &mut self.entries[at];
        if let Ok(indexed) = self.index.find_entry(spread(entry.hash), |&own| own as usize == at) {
            indexed.remove();
        }
        let removed = (std::mem::take(&mut entry.key), std::mem::take(&mut entry.value));
        self.live -= 1;
        while self.entries.last().is_some_and(|entry| entry.key.is_unbound()) {
            self.entries.pop();
        }
        if self.entries.len() > 4 * self.live as usize + 64 {
            self.rebuild();
        }
        let gap =
            self.entries.iter().skip(self.first as usize).take_while(|it| it.key.is_unbound());
        self.first = (self.first as usize + gap.count()).min(self.entries.len()) as u32;
        removed
    }

    fn live_entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.key.is_unbound())
    }
}

/// No method keeps it borrowed, or drops a value while it is.
#[derive(Default)]
pub struct Dict {
    table: RefCell<Table>,
    pub(crate) label: Label,
    /// Whether it stands for a real dict with more keys, so that a missing one is a refusal.
    pub is_partial: Cell<bool>,
}

impl Dict {
    pub fn new() -> Rc<Self> {
        heap::tracked(Self::default())
    }

    pub fn copy(&self) -> Rc<Self> {
        let copy = Self::new();
        copy.table.replace(self.table.borrow().clone());
        copy
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.table.borrow().live as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The key for a value, if neither hashing it nor finding it here can take a call.
    #[inline]
    pub fn plain_key(&self, value: &Value) -> Option<Key> {
        (!self.table.borrow().has_custom_keys && is_simple(value)).then(|| Key::plain(value))?
    }

    /// The stored keys that have this hash.
    pub(crate) fn keys_with_hash(&self, hash: i64) -> Vec<Value> {
        let found = RefCell::new(Vec::new());
        self.table.borrow().find(hash, |key| {
            found.borrow_mut().extend((!key.is_unbound()).then(|| key.clone()));
            false
        });
        found.into_inner()
    }

    #[inline]
    pub fn lookup(&self, key: &Key) -> Option<Value> {
        let table = self.table.borrow();
        table.find_key(key).map(|at| table.entries[at].value.clone())
    }

    /// Gives the value that was there.
    #[inline]
    pub fn insert(&self, key: Key, value: Value) -> Option<Value> {
        let mut table = self.table.borrow_mut();
        match table.find_key(&key) {
            Some(at) => Some(std::mem::replace(&mut table.entries[at].value, value)),
            None => {
                table.push(key, value);
                None
            }
        }
    }

    pub fn remove(&self, key: &Key) -> Option<Value> {
        let at = self.table.borrow().find_key(key)?;
        let (_, value) = self.table.borrow_mut().remove(at);
        Some(value)
    }

    /// Removes the newest entry.
    pub fn pop(&self) -> Option<(Value, Value)> {
        let mut table = self.table.borrow_mut();
        let last = table.entries.len().checked_sub(1)?;
        Some(table.remove(last))
    }

    pub fn clear(&self) {
        let table = self.table.take();
        if !table.entries.is_empty() {
            heap::release(table.entries);
        }
    }

    /// The value under a string.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.get_name(&name.into())
    }

    /// Sets the value under a string.
    pub fn set(&self, name: &str, value: impl Into<Value>) {
        self.set_name(Str::interned(name), value.into());
    }

    #[inline]
    pub fn get_name(&self, name: &Str) -> Option<Value> {
        let table = self.table.borrow();
        table.find_name(name).map(|at| table.entries[at].value.clone())
    }

    #[inline]
    pub fn set_name(&self, name: Str, value: Value) {
        self.insert(name.into(), value);
    }

    pub fn remove_name(&self, name: &Str) -> Option<Value> {
        self.remove(&name.clone().into())
    }

    /// Where a name's entry is, until an entry is added or removed.
    #[inline]
    pub(crate) fn position_of(&self, name: &Str) -> Option<usize> {
        self.table.borrow().find_name(name)
    }

    #[inline]
    pub(crate) fn value_at(&self, position: usize) -> Option<Value> {
        self.table.borrow().entries.get(position).map(|entry| entry.value.clone())
    }

    /// Reads the value under a name, looking first where that was last found.
    #[inline(always)]
    pub(crate) fn with_hinted(
        &self,
        name: &Str,
        hint: &Cell<u32>,
        read: impl FnOnce(&Value),
    ) -> Option<()> {
        let table = self.table.borrow();
        let value = match table.entries.get(hint.get() as usize) {
            Some(Entry { key: Value::Str(key), value, .. }) if key.is(name) => value,
            _ => {
                let at = table.find_name(name)?;
                hint.set(at as u32);
                &table.entries[at].value
            }
        };
        read(value);
        Some(())
    }

    /// As [`Self::set_name`], with a hint. Gives the old value, which is unbound if there was none.
    #[inline(always)]
    pub(crate) fn set_hinted(&self, name: &Str, value: Value, hint: &Cell<u32>) -> Value {
        let mut table = self.table.borrow_mut();
        if let Some(Entry { key: Value::Str(key), value: old, .. }) =
            table.entries.get_mut(hint.get() as usize)
            && key.is(name)
        {
            return std::mem::replace(old, value);
        }
        let Some(at) = table.find_name(name) else {
            table.push(name.clone().into(), value);
            return Value::Unbound;
        };
        hint.set(at as u32);
        std::mem::replace(&mut table.entries[at].value, value)
    }

    /// Part of the first entry at or after `position`, and that entry's position.
    pub(crate) fn part_from(&self, part: DictPart, position: usize) -> Option<(usize, Value)> {
        let table = self.table.borrow();
        let start = position.max(table.first as usize);
        let at = (start..table.entries.len()).find(|&at| !table.entries[at].key.is_unbound())?;
        Some((at, table.entries[at].part(part)))
    }

    /// Part of each entry.
    pub fn parts(&self, part: DictPart) -> Vec<Value> {
        self.table.borrow().live_entries().map(|entry| entry.part(part)).collect()
    }

    pub fn entries(&self) -> Vec<(Key, Value)> {
        let pair = |entry: &Entry| {
            (Key { value: entry.key.clone(), hash: entry.hash }, entry.value.clone())
        };
        self.table.borrow().live_entries().map(pair).collect()
    }

    /// The entries whose keys are strings.
    pub fn named_entries(&self) -> Vec<(Str, Value)> {
        let pair = |entry: &Entry| match entry.key.base() {
            Value::Str(name) => Some((name.clone(), entry.value.clone())),
            _ => None,
        };
        self.table.borrow().live_entries().filter_map(pair).collect()
    }

    /// Adds the other's entries, without asking any `__eq__`.
    pub fn merge(&self, other: &Self) {
        if self.is_empty() {
            let table = other.table.borrow().clone();
            self.table.replace(table);
            return;
        }
        other.entries().into_iter().for_each(|(key, value)| drop(self.insert(key, value)));
    }

    /// `visit` must not change the dict.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&Value, &Value)) {
        self.table.borrow().live_entries().for_each(|entry| visit(&entry.key, &entry.value));
    }
}

impl Entry {
    fn part(&self, part: DictPart) -> Value {
        match part {
            DictPart::Keys => self.key.clone(),
            DictPart::Values => self.value.clone(),
            DictPart::Items => Value::tuple(vec![self.key.clone(), self.value.clone()]),
        }
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        self.clear();
    }
}
