//! What may run when: the engine's bookkeeping.

use super::Resource;
use std::collections::{BTreeMap, BTreeSet};

/// Tasks in the order of their submission. Each follows those that it names, and the last holder of
/// each resource.
#[derive(Debug, Default)]
pub struct Dependencies {
    unmet: Vec<usize>,
    followers: Vec<Vec<usize>>,
    last_holders: BTreeMap<Resource, usize>,
    newly_ready: BTreeSet<usize>,
}

impl Dependencies {
    /// Gives the task's number. Submit every task before finishing any.
    pub fn submit(&mut self, after: impl IntoIterator<Item = usize>, writes: &[Resource]) -> usize {
        let task = self.unmet.len();
        let holders =
            writes.iter().filter_map(|&resource| self.last_holders.insert(resource, task));
        let earlier: BTreeSet<usize> =
            after.into_iter().chain(holders).filter(|&other| other != task).collect();
        earlier.iter().for_each(|&other| self.followers[other].push(task));
        self.newly_ready.extend(earlier.is_empty().then_some(task));
        self.unmet.push(earlier.len());
        self.followers.push(Vec::new());
        task
    }

    /// The next task that waits for nothing. Each comes out once.
    pub fn take_ready(&mut self) -> Option<usize> {
        self.newly_ready.pop_first()
    }

    /// Marks a task as done, which may make its followers ready.
    pub fn finish(&mut self, task: usize) {
        for follower in std::mem::take(&mut self.followers[task]) {
            self.unmet[follower] -= 1;
            self.newly_ready.extend((self.unmet[follower] == 0).then_some(follower));
        }
    }
}
