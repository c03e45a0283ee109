//! Free blocks in best-fit order.
//!
//! Sizes fall into fine classes with a bitmap over them, so that a search touches one short sorted
//! list. A class that grows long becomes a tree, which keeps many blocks of one size from costing
//! quadratic time.

use std::collections::BTreeSet;

/// Entries order by size, then tie, then address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub size: u64,
    pub tie: u32,
    pub address: u64,
    pub block: u32,
}

/// Each doubling of size has two to this power of classes.
const CLASS_BITS: u32 = 7;
const WORDS: usize = 128;
const LONGEST_LIST: usize = 192;

enum Class {
    List(Vec<Entry>),
    Tree(BTreeSet<Entry>),
}

pub(super) struct FreeIndex {
    classes: Vec<Class>,
    occupied: [u64; WORDS],
    occupied_words: u128,
}

impl Default for FreeIndex {
    fn default() -> Self {
        Self { classes: Vec::new(), occupied: [0; WORDS], occupied_words: 0 }
    }
}

fn class_of(size: u64) -> usize {
    let shift = (size | 1).ilog2().saturating_sub(CLASS_BITS);
    ((shift as usize) << CLASS_BITS) + (size >> shift) as usize
}

/// How many entries of a sorted list come before `entry`.
fn rank(list: &[Entry], entry: &Entry) -> usize {
    if list.len() <= 8 {
        list.iter().take_while(|other| *other < entry).count()
    } else {
        list.partition_point(|other| other < entry)
    }
}

impl FreeIndex {
    pub fn insert(&mut self, entry: Entry) {
        let class = class_of(entry.size);
        if class >= self.classes.len() {
            self.classes.resize_with(class + 1, || Class::List(Vec::new()));
        }
        match &mut self.classes[class] {
            Class::List(list) if list.is_empty() => list.push(entry),
            Class::List(list) if list.len() < LONGEST_LIST => {
                list.insert(rank(list, &entry), entry)
            }
            Class::List(list) => {
                self.classes[class] = Class::Tree(list.iter().copied().chain([entry]).collect())
            }
            Class::Tree(tree) => drop(tree.insert(entry)),
        }
        self.occupied[class / 64] |= 1 << (class % 64);
        self.occupied_words |= 1 << (class / 64);
    }

    /// Removes an entry that is present.
    pub fn remove(&mut self, entry: Entry) {
        let class = class_of(entry.size);
        match &mut self.classes[class] {
            Class::List(list) if list.len() == 1 => list.clear(),
            Class::List(list) => {
                list.remove(rank(list, &entry));
                return;
            }
            Class::Tree(tree) => {
                tree.remove(&entry);
                if tree.len() < LONGEST_LIST / 4 {
                    self.classes[class] = Class::List(tree.iter().copied().collect());
                }
                return;
            }
        }
        self.occupied[class / 64] &= !(1 << (class % 64));
        self.occupied_words &= !(u128::from(self.occupied[class / 64] == 0) << (class / 64));
    }

    /// The first entry of at least `size` bytes.
    pub fn first_fitting(&self, size: u64) -> Option<Entry> {
        self.first_from(Entry { size, tie: 0, address: 0, block: 0 })
    }

    pub fn after(&self, entry: Entry) -> Option<Entry> {
        self.first_from(Entry { address: entry.address + 1, ..entry })
    }

    pub fn last(&self) -> Option<Entry> {
        let word = self.occupied_words.checked_ilog2()? as usize;
        match &self.classes[word * 64 + self.occupied[word].ilog2() as usize] {
            Class::List(list) => list.last().copied(),
            Class::Tree(tree) => tree.last().copied(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        std::iter::successors(self.first_fitting(0), |&entry| self.after(entry))
    }

    fn first_from(&self, bound: Entry) -> Option<Entry> {
        let class = class_of(bound.size);
        if self.occupied[class / 64] & (1 << (class % 64)) != 0 {
            let found = match &self.classes[class] {
                Class::List(list) => list.get(rank(list, &bound)),
                Class::Tree(tree) => tree.range(bound..).next(),
            };
            if found.is_some() {
                return found.copied();
            }
        }
        match &self.classes[self.occupied_from(class + 1)?] {
            Class::List(list) => list.first().copied(),
            Class::Tree(tree) => tree.first().copied(),
        }
    }

    fn occupied_from(&self, class: usize) -> Option<usize> {
        let here = self.occupied[class / 64] >> (class % 64);
        if here != 0 {
            return Some(class + here.trailing_zeros() as usize);
        }
        let later = self.occupied_words >> (class / 64 + 1);
        let word = class / 64 + 1 + later.trailing_zeros() as usize;
        (later != 0).then(|| word * 64 + self.occupied[word].trailing_zeros() as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_sorted_set_across_classes_and_long_lists() {
        let mut index = FreeIndex::default();
        let mut model = BTreeSet::new();
        let sizes = [1, 127, 128, 255, 256, 257, 4096, 4097, 1 << 40, u64::MAX];
        for address in 0..4000u64 {
            let size = sizes[(address * 7 % 10) as usize];
            let entry = Entry { size, tie: (address % 3) as u32, address, block: 0 };
            index.insert(entry);
            model.insert(entry);
        }
        assert!(index.iter().eq(model.iter().copied()));
        for turn in 0..4000 {
            let size = sizes[turn % 10];
            assert_eq!(
                index.first_fitting(size),
                model.iter().find(|entry| entry.size >= size).copied()
            );
            assert_eq!(index.last(), model.last().copied());
            let victim = *model.iter().nth(turn * 31 % model.len()).unwrap();
            index.remove(victim);
            model.remove(&victim);
        }
        assert_eq!((index.first_fitting(0), index.last()), (None, None));
    }
}
