//! A run as flat tables, indexed by step. Scripts and imported files give the same type, and every view reads it.

mod encoding;
mod index;
mod recorder;
mod rows;

pub use encoding::Damaged;
pub use recorder::{Launch, Recorder};
pub use rows::{Allocation, Failure, Lane, NEVER, Op, OpKind, Segment, Span, Step, StepKind, TextId, Use};

use index::Index;

#[derive(Debug, Clone, Default, PartialEq)]
struct Tables {
    capacity: u64,
    /// False for a trace, which has an order but no clock.
    timed: bool,
    steps: Vec<Step>,
    allocations: Vec<Allocation>,
    segments: Vec<Segment>,
    spans: Vec<Span>,
    failures: Vec<Failure>,
    ops: Vec<Op>,
    uses: Vec<Use>,
    /// Every text, end to end, and where each one ends.
    texts: String,
    text_ends: Vec<u32>,
    output: String,
}

/// A finished run. It has at least a first and a last step, and answers for any step without replaying.
#[derive(Debug, Clone)]
pub struct Recording {
    tables: Tables,
    index: Index,
}

impl PartialEq for Recording {
    fn eq(&self, other: &Self) -> bool {
        self.tables == other.tables
    }
}

impl Recording {
    fn new(tables: Tables) -> Self {
        Self { index: Index::new(&tables), tables }
    }

    /// The size of the device.
    pub fn capacity(&self) -> u64 {
        self.tables.capacity
    }

    /// Whether times mean anything. A trace has an order but no clock.
    pub fn is_timed(&self) -> bool {
        self.tables.timed
    }

    pub fn steps(&self) -> &[Step] {
        &self.tables.steps
    }

    pub fn last_step(&self) -> u32 {
        self.tables.steps.len() as u32 - 1
    }

    pub fn step(&self, step: u32) -> &Step {
        &self.tables.steps[step as usize]
    }

    pub fn allocations(&self) -> &[Allocation] {
        &self.tables.allocations
    }

    pub fn allocation(&self, id: u32) -> &Allocation {
        &self.tables.allocations[id as usize]
    }

    pub fn segment(&self, id: u32) -> &Segment {
        &self.tables.segments[id as usize]
    }

    pub fn span(&self, id: u32) -> &Span {
        &self.tables.spans[id as usize]
    }

    pub fn failure(&self, id: u32) -> &Failure {
        &self.tables.failures[id as usize]
    }

    pub fn ops(&self) -> &[Op] {
        &self.tables.ops
    }

    pub fn op(&self, id: u32) -> &Op {
        &self.tables.ops[id as usize]
    }

    pub fn text(&self, id: TextId) -> &str {
        let ends = &self.tables.text_ends;
        let start = id.0.checked_sub(1).map_or(0, |before| ends[before as usize]);
        &self.tables.texts[start as usize..ends[id.0 as usize] as usize]
    }

    /// The error that ended the run, if one did.
    pub fn ending(&self) -> Option<&str> {
        Some(self.step(self.last_step()).subject).filter(|&text| text != NEVER).map(|text| self.text(TextId(text)))
    }

    /// Everything that the program printed.
    pub fn output(&self) -> &str {
        &self.tables.output
    }

    /// What the program had printed by the end of `step`.
    pub fn output_at(&self, step: u32) -> &str {
        let prints = &self.index.prints[..self.index.prints.partition_point(|&print| print <= step)];
        &self.tables.output[..prints.last().map_or(0, |&print| self.step(print).detail as usize)]
    }

    /// The steps at which a request failed.
    pub fn failed_steps(&self) -> &[u32] {
        &self.index.failures
    }

    /// The allocations that are live or held back after `step`, by rising address.
    pub fn allocations_at(&self, step: u32) -> Vec<u32> {
        self.index.allocations.alive_at(step, self.step(step).allocations as usize)
    }

    /// The spans that exist after `step`, by rising address.
    pub fn spans_at(&self, step: u32) -> Vec<u32> {
        self.index.spans.alive_at(step, self.tables.spans.partition_point(|span| span.born <= step))
    }

    /// Each lane that did anything, with its ops in the order that it ran them. The host comes first.
    pub fn lanes(&self) -> impl Iterator<Item = (Lane, &[u32])> {
        self.index.lanes.iter().map(|(&lane, ops)| (lane, ops.as_slice()))
    }

    pub fn uses_by(&self, op: u32) -> &[Use] {
        let uses = &self.tables.uses;
        &uses[uses.partition_point(|access| access.op < op)..uses.partition_point(|access| access.op <= op)]
    }

    /// The uses of one allocation, in launch order.
    pub fn uses_of(&self, allocation: u32) -> &[Use] {
        let uses = &self.index.uses_by_allocation;
        let start = uses.partition_point(|access| access.allocation < allocation);
        &uses[start..uses.partition_point(|access| access.allocation <= allocation)]
    }

    /// The last step at or before `time`.
    pub fn step_at_time(&self, time: u64) -> u32 {
        self.tables.steps.partition_point(|step| step.time <= time).saturating_sub(1) as u32
    }
}
