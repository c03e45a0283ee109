//! Sets. They probe and grow by CPython's rules, so that numbers come out in CPython's order.

use super::key::is_simple;
use super::{Key, Value, heap};
use std::cell::RefCell;
use std::rc::Rc;

const SMALLEST: usize = 8;
/// The slots tried after each one that the hash picks.
const NEIGHBOURS: usize = 9;

#[derive(Clone, Default)]
enum Slot {
    #[default]
    Empty,
    Removed,
    Full(Key),
}

#[derive(Clone, Default)]
struct Table {
    slots: Vec<Slot>,
    live: usize,
    /// The slots that are not empty.
    used: usize,
    /// Where `pop` looks first.
    finger: usize,
    has_custom_keys: bool,
}

/// The slots to try for a hash, without end.
fn probes(hash: i64, size: usize) -> impl Iterator<Item = usize> {
    let mask = size as u64 - 1;
    let next = move |&(at, unused): &(u64, u64)| {
        Some(((at * 5 + 1).wrapping_add(unused >> 5) & mask, unused >> 5))
    };
    std::iter::successors(Some((hash as u64 & mask, hash as u64)), next).flat_map(move |(at, _)| {
        let at = at as usize;
        at..at + 1 + if at + NEIGHBOURS < size { NEIGHBOURS } else { 0 }
    })
}

impl Table {
    /// The slots in which a key with this hash could be.
    fn chain(&self, hash: i64) -> impl Iterator<Item = usize> {
        let is_used = |&at: &usize| !matches!(self.slots.get(at), None | Some(Slot::Empty));
        probes(hash, self.slots.len().max(1)).take_while(is_used)
    }

    fn find(&self, key: &Key) -> Option<usize> {
        self.chain(key.hash).find(
            |&at| matches!(&self.slots[at], Slot::Full(own) if key.matches(own.hash, &own.value)),
        )
    }

    fn place(&mut self, key: Key) {
        let is_empty = |&at: &usize| matches!(self.slots[at], Slot::Empty);
        let at = probes(key.hash, self.slots.len()).find(is_empty).expect("a set is never full");
        self.slots[at] = Slot::Full(key);
        self.used += 1;
    }

    fn add(&mut self, key: Key) {
        if self.slots.is_empty() {
            self.resize(0);
        }
        self.has_custom_keys |= !is_simple(&key.value);
        self.live += 1;
        let is_removed = |&at: &usize| matches!(self.slots[at], Slot::Removed);
        if self.used >= self.live
            && let Some(at) = self.chain(key.hash).filter(is_removed).last()
        {
            self.slots[at] = Slot::Full(key);
            return;
        }
        self.place(key);
        if self.used * 5 >= (self.slots.len() - 1) * 3 {
            self.resize(self.live * if self.live > 50_000 { 2 } else { 4 });
        }
    }

    fn resize(&mut self, above: usize) {
        let size = (above + 1).next_power_of_two().max(SMALLEST);
        self.used = 0;
        for slot in std::mem::replace(&mut self.slots, vec![Slot::Empty; size]) {
            if let Slot::Full(key) = slot {
                self.place(key);
            }
        }
    }

    fn take(&mut self, at: usize) -> Option<Value> {
        self.live -= 1;
        match std::mem::replace(&mut self.slots[at], Slot::Removed) {
            Slot::Full(key) => Some(key.value),
            _ => None,
        }
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        self.slots
            .iter()
            .filter_map(|slot| if let Slot::Full(key) = slot { Some(key) } else { None })
    }
}

/// The contents of a `set` or a `frozenset`. No method keeps it borrowed.
#[derive(Default)]
pub struct Set(RefCell<Table>);

impl Set {
    pub fn new() -> Rc<Self> {
        heap::tracked(Self::default())
    }

    pub fn copy(&self) -> Rc<Self> {
        let copy = Self::new();
        copy.merge(self);
        copy
    }

    pub fn len(&self) -> usize {
        self.0.borrow().live
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The work of visiting every slot, beyond that of the members.
    pub(crate) fn idle_work(&self) -> u64 {
        let table = self.0.borrow();
        (table.slots.len() / 16).saturating_sub(table.live) as u64
    }

    /// The key for a value, if neither hashing it nor finding it here can take a call.
    pub fn plain_key(&self, value: &Value) -> Option<Key> {
        (!self.0.borrow().has_custom_keys && is_simple(value)).then(|| Key::plain(value))?
    }

    /// Whether comparing some member may take a call.
    pub fn has_custom_keys(&self) -> bool {
        self.0.borrow().has_custom_keys
    }

    pub(crate) fn keys_with_hash(&self, hash: i64) -> Vec<Value> {
        let table = self.0.borrow();
        let fitting = |at: usize| match &table.slots[at] {
            Slot::Full(key) if key.hash == hash => Some(key.value.clone()),
            _ => None,
        };
        table.chain(hash).filter_map(fitting).collect()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.0.borrow().find(key).is_some()
    }

    /// Says whether it was new.
    pub fn insert(&self, key: Key) -> bool {
        let is_new = !self.contains(&key);
        if is_new {
            self.0.borrow_mut().add(key);
        }
        is_new
    }

    /// Gives the member that was there.
    pub fn remove(&self, key: &Key) -> Option<Value> {
        let mut table = self.0.borrow_mut();
        let at = table.find(key)?;
        table.take(at)
    }

    pub fn pop(&self) -> Option<Value> {
        let mut table = self.0.borrow_mut();
        let size = table.slots.len();
        let mut order = (0..size).map(|step| (table.finger + step) % size);
        let at = order.find(|&at| matches!(table.slots[at], Slot::Full(_)))?;
        table.finger = at + 1;
        table.take(at)
    }

    pub fn clear(&self) {
        heap::release(self.0.take().slots);
    }

    /// Exchanges the members of two sets.
    pub fn swap(&self, other: &Self) {
        self.0.swap(&other.0);
    }

    /// Makes room as CPython does before it adds a whole set or dict.
    pub fn reserve(&self, more: usize) {
        let mut table = self.0.borrow_mut();
        if (table.used + more) * 5 >= (table.slots.len().max(SMALLEST) - 1) * 3 {
            let needed = (table.live + more) * 2;
            table.resize(needed);
        }
    }

    /// Adds the other's members, without asking any `__eq__`.
    pub fn merge(&self, other: &Self) {
        self.reserve(other.len());
        let theirs = other.0.borrow().clone();
        let is_alike = self.0.borrow().slots.len().max(SMALLEST) == theirs.slots.len();
        if self.0.borrow().used == 0 && is_alike && theirs.used == theirs.live {
            self.0.replace(Table { finger: 0, ..theirs });
        } else {
            theirs.keys().for_each(|key| _ = self.insert(key.clone()));
        }
    }

    /// In the order of iteration.
    pub fn keys(&self) -> Vec<Key> {
        self.0.borrow().keys().cloned().collect()
    }

    /// In the order of iteration.
    pub fn members(&self) -> Vec<Value> {
        self.0.borrow().keys().map(|key| key.value.clone()).collect()
    }

    /// The first member at or after `position`, and its position.
    pub(crate) fn member_from(&self, position: usize) -> Option<(usize, Value)> {
        self.0.borrow().slots.iter().enumerate().skip(position).find_map(|(at, slot)| match slot {
            Slot::Full(key) => Some((at, key.value.clone())),
            _ => None,
        })
    }

    pub(super) fn for_each(&self, visit: impl FnMut(&Value)) {
        self.0.borrow().keys().map(Key::value).for_each(visit);
    }

    /// It does not depend on the order.
    pub(super) fn frozen_hash(&self) -> i64 {
        let shuffled = |hash: u64| (hash ^ 89_869_747 ^ (hash << 16)).wrapping_mul(3_644_798_167);
        let mut hash = self.0.borrow().keys().fold(0, |all, key| all ^ shuffled(key.hash as u64));
        hash ^= (self.len() as u64 + 1).wrapping_mul(1_927_868_237);
        hash ^= (hash >> 11) ^ (hash >> 25);
        hash.wrapping_mul(69_069).wrapping_add(907_133_923) as i64
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        self.clear();
    }
}
