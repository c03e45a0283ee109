//! Which node may run next, and on which worker.

use super::Worker;
use millpond_core::graph::{Context, Dependencies, Resource};
use std::collections::{BTreeMap, BTreeSet};

/// Tasks are numbered in the order of their submission.
pub(super) struct Scheduler {
    workers: usize,
    dependencies: Dependencies,
    /// By task: where it runs. A variable runs nowhere.
    contexts: Vec<Option<Context>>,
    /// The tasks that wait only for a worker.
    ready: BTreeMap<Context, BTreeSet<usize>>,
    taken: BTreeSet<Worker>,
}

impl Scheduler {
    /// `workers` is for each context.
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            dependencies: Dependencies::default(),
            contexts: Vec::new(),
            ready: BTreeMap::new(),
            taken: BTreeSet::new(),
        }
    }

    pub fn submit(
        &mut self,
        context: Option<Context>,
        after: impl Iterator<Item = usize>,
        writes: &[Resource],
    ) {
        self.contexts.push(context);
        self.dependencies.submit(after, writes);
    }

    /// The earliest task that has a free worker, and that worker.
    pub fn start_next(&mut self) -> Option<(usize, Worker)> {
        while let Some(task) = self.dependencies.take_ready() {
            match self.contexts[task] {
                Some(context) => _ = self.ready.entry(context).or_default().insert(task),
                None => self.dependencies.finish(task),
            }
        }
        let (task, worker) = (self.ready.iter())
            .filter_map(|(&context, tasks)| Some((*tasks.first()?, self.free_worker(context)?)))
            .min()?;
        self.ready.get_mut(&worker.context)?.remove(&task);
        self.taken.insert(worker);
        Some((task, worker))
    }

    fn free_worker(&self, context: Context) -> Option<Worker> {
        let mut workers = (0..self.workers).map(|index| Worker { context, index });
        workers.find(|worker| !self.taken.contains(worker))
    }

    pub fn finish(&mut self, task: usize, worker: Worker) {
        self.taken.remove(&worker);
        self.dependencies.finish(task);
    }
}
