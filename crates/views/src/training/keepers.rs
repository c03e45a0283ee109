//! Why a saved block is alive: the node that keeps it, and the variable that holds that node.

use millpond_core::recording::{Handle, Keeping, NEVER, Recording};
use std::cmp::Reverse;
use std::collections::HashMap;

pub(crate) struct Keepers {
    by_allocation: Vec<Keeping>,
    by_node: Vec<Keeping>,
    /// By node, each with the last step before its variable was given another node's result.
    handles: Vec<(Handle, u32)>,
}

/// How a node that exists is held.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    /// The node at the end of the chain, which only the program holds.
    pub root: u32,
    /// The next node on the way there, or [`NEVER`] for the root itself.
    pub next: u32,
    /// Less is better: a chain that ends in a variable, and then a short one.
    rank: (bool, u32),
}

fn run_of<T>(sorted: &[T], wanted: u32, key: impl Fn(&T) -> u32) -> &[T] {
    let start = sorted.partition_point(|item| key(item) < wanted);
    &sorted[start..sorted.partition_point(|item| key(item) <= wanted)]
}

impl Keepers {
    pub fn of(recording: &Recording) -> Self {
        let sorted_by = |key: fn(&Keeping) -> u32| {
            let mut keepings = recording.keepings().to_vec();
            keepings.sort_by_cached_key(key);
            keepings
        };
        let mut handles: Vec<_> = recording.handles().iter().map(|&own| (own, NEVER)).collect();
        let mut next_uses = HashMap::new();
        for (handle, until) in handles.iter_mut().rev() {
            *until = next_uses.insert((handle.name, handle.depth), handle.step).unwrap_or(NEVER);
        }
        handles.sort_by_cached_key(|(handle, _)| handle.node);
        Self {
            by_allocation: sorted_by(|keeping| keeping.allocation),
            by_node: sorted_by(|keeping| keeping.node),
            handles,
        }
    }

    /// The nodes that ever save a block.
    pub fn savers(&self, allocation: u32) -> impl Iterator<Item = u32> + '_ {
        run_of(&self.by_allocation, allocation, |own| own.allocation).iter().map(|own| own.node)
    }

    /// The blocks that a node saves.
    pub fn saved_by(&self, node: u32) -> impl Iterator<Item = u32> + '_ {
        run_of(&self.by_node, node, |own| own.node).iter().map(|own| own.allocation)
    }

    /// Of the nodes that keep a block after `step`, the one that lets go last.
    pub fn keeper(&self, recording: &Recording, allocation: u32, step: u32) -> Option<u32> {
        let row = |node: u32| &recording.backward_nodes()[node as usize];
        self.savers(allocation)
            .filter(|&node| (row(node).born..row(node).released).contains(&step))
            .max_by_key(|&node| row(node).released)
    }

    /// The outermost variable that has a node's result after `step`; of several, the latest.
    pub(super) fn variable(&self, node: u32, step: u32) -> Option<&Handle> {
        let handles = run_of(&self.handles, node, |(handle, _)| handle.node).iter();
        handles
            .filter(|(handle, until)| (handle.step..=*until).contains(&step))
            .map(|(handle, _)| handle)
            .max_by_key(|handle| Reverse(handle.depth))
    }

    /// By node: how it is held after `step`, if it exists then.
    pub(super) fn holds(&self, recording: &Recording, step: u32) -> Vec<Option<Hold>> {
        let all = recording.backward_nodes();
        let nodes = &all[..all.partition_point(|node| node.born <= step)];
        let mut holds: Vec<Option<Hold>> = vec![None; nodes.len()];
        for node in (0..nodes.len() as u32).rev().filter(|&id| nodes[id as usize].dropped > step) {
            let own = *holds[node as usize].get_or_insert_with(|| Hold {
                root: node,
                next: NEVER,
                rank: (self.variable(node, step).is_none(), 0),
            });
            let offer = Hold { root: own.root, next: node, rank: (own.rank.0, own.rank.1 + 1) };
            for &held in recording.edges_of(node) {
                let best = &mut holds[held as usize];
                if best.is_none_or(|best| offer.rank < best.rank) {
                    *best = Some(offer);
                }
            }
        }
        holds
    }

    /// The nodes from a root to `node`, each of which holds the next.
    pub(super) fn chain(&self, recording: &Recording, node: u32, step: u32) -> Vec<u32> {
        let holds = self.holds(recording, step);
        let next = |&node: &u32| Some((*holds.get(node as usize)?)?.next).filter(|&up| up != NEVER);
        let mut chain: Vec<u32> = std::iter::successors(Some(node), next).collect();
        chain.reverse();
        chain
    }
}
