//! Why one op must come before another, if it must.

use super::{Lane, Recording};
use std::collections::BTreeMap;

/// One reason in a chain of them, from an op on one lane to an op on another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The earlier op.
    pub from: u32,
    /// The later op.
    pub to: u32,
    /// True if the thread that ran `from` went on to launch `to`; false if `to` waited for `from`.
    pub is_launch: bool,
}

impl Recording {
    /// The crossings between lanes by which `first` comes before `second` in every schedule.
    /// Between them, each lane keeps its own order, so two ops of one lane need none. `None` if
    /// nothing orders them that way.
    pub fn order(&self, first: u32, second: u32) -> Option<Vec<Link>> {
        (first < second).then_some(())?;
        // An op only ever depends on earlier rows. So one pass finds where each lane comes to
        // follow `first`.
        let mut reached: BTreeMap<Lane, (u32, Option<Link>)> =
            BTreeMap::from([(self.op(first).lane, (first, None))]);
        let mut edges = &self.edges()[self.edges().partition_point(|edge| edge.to <= first)..];
        for id in first + 1..=second {
            let op = self.op(id);
            let own = edges.split_off(..edges.iter().take_while(|edge| edge.to == id).count())?;
            if !reached.contains_key(&op.lane) {
                let follows = |from: u32| {
                    reached.get(&self.op(from).lane).is_some_and(|&(since, _)| since <= from)
                };
                let waited = own.iter().find(|edge| follows(edge.from)).map(|edge| Link {
                    from: edge.from,
                    to: id,
                    is_launch: false,
                });
                let launched = reached.get(&op.launcher).map(|&(from, _)| Link {
                    from,
                    to: id,
                    is_launch: true,
                });
                reached.extend(waited.or(launched).map(|link| (op.lane, (id, Some(link)))));
            }
        }
        let entry = |op: u32| reached.get(&self.op(op).lane).map(|&(_, link)| link);
        let mut links: Vec<Link> =
            std::iter::successors(entry(second)?, |link| entry(link.from)?).collect();
        links.reverse();
        Some(links)
    }
}
