//! Disjoint ranges of addresses, in which the lowest that is long enough is found in logarithmic
//! time.
//!
//! It is a treap in which each node knows the longest range beneath it.

use std::ops::Range;

struct Node {
    range: Range<u64>,
    longest: u64,
    lower: Runs,
    higher: Runs,
}

#[derive(Default)]
pub(super) struct Runs(Option<Box<Node>>);

impl Node {
    /// SplitMix64's mixing, which keeps the tree shallow even though addresses come at regular
    /// steps.
    fn priority(&self) -> u64 {
        let mixed =
            (self.range.start ^ (self.range.start >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn measure(&mut self) {
        self.longest = self.length().max(self.lower.longest()).max(self.higher.longest());
    }

    fn into_tree(mut self: Box<Self>) -> Runs {
        self.measure();
        Runs(Some(self))
    }
}

impl Runs {
    pub fn insert(&mut self, range: Range<u64>) {
        let (lower, higher) = std::mem::take(self).split(range.start);
        let node =
            Box::new(Node { range, longest: 0, lower: Self::default(), higher: Self::default() });
        *self = lower.joined(node.into_tree()).joined(higher);
    }

    /// Removes the range that holds an address, if one does.
    pub fn take_at(&mut self, address: u64) -> Option<Range<u64>> {
        let node = self.0.as_mut()?;
        if node.range.contains(&address) {
            let Node { range, lower, higher, .. } = *self.0.take()?;
            *self = lower.joined(higher);
            return Some(range);
        }
        let side = if address < node.range.start { &mut node.lower } else { &mut node.higher };
        side.take_at(address).inspect(|_| node.measure())
    }

    /// The lowest range of at least `size` bytes.
    pub fn first_fitting(&self, size: u64) -> Option<Range<u64>> {
        let node = self.0.as_ref().filter(|node| node.longest >= size)?;
        let own = || (node.length() >= size).then(|| node.range.clone());
        node.lower.first_fitting(size).or_else(own).or_else(|| node.higher.first_fitting(size))
    }

    fn longest(&self) -> u64 {
        self.0.as_ref().map_or(0, |node| node.longest)
    }

    /// The ranges that begin below an address, and the rest.
    fn split(self, address: u64) -> (Self, Self) {
        let Some(mut node) = self.0 else { return Default::default() };
        if node.range.start < address {
            let (between, higher) = std::mem::take(&mut node.higher).split(address);
            node.higher = between;
            (node.into_tree(), higher)
        } else {
            let (lower, between) = std::mem::take(&mut node.lower).split(address);
            node.lower = between;
            (lower, node.into_tree())
        }
    }

    fn joined(self, higher: Self) -> Self {
        match (self.0, higher.0) {
            (None, only) | (only, None) => Self(only),
            (Some(mut lower), Some(higher)) if lower.priority() > higher.priority() => {
                lower.higher = std::mem::take(&mut lower.higher).joined(Self(Some(higher)));
                lower.into_tree()
            }
            (lower, Some(mut higher)) => {
                higher.lower = Self(lower).joined(std::mem::take(&mut higher.lower));
                higher.into_tree()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depth(runs: &Runs) -> u32 {
        runs.0.as_ref().map_or(0, |node| 1 + depth(&node.lower).max(depth(&node.higher)))
    }

    #[test]
    fn ranges_at_regular_steps_make_a_shallow_tree() {
        let mut runs = Runs::default();
        (0..50_000u64).for_each(|index| runs.insert(index << 22..(index << 22) + index + 1));
        assert!(depth(&runs) < 50, "{}", depth(&runs));
        assert_eq!(runs.take_at((700 << 22) + 5), Some(700 << 22..(700 << 22) + 701));
        assert_eq!(runs.first_fitting(701).map(|range| range.start >> 22), Some(701));
        assert_eq!(runs.first_fitting(50_001), None);
    }
}
