//! The limits of a run. They count work, never time, so a program meets them at the same place on every machine.

use super::Vm;
use crate::fault::{Fault, Outcome, Refusal};
use millpond_core::units::count;
use std::cell::Cell;

/// Costs in instructions. Whatever takes memory costs about one for each 12 bytes, so the step limit bounds memory too.
pub(crate) mod cost {
    /// A step is about one simple line of Python.
    pub const STEP: u64 = 10;
    /// Putting one item in a list or a tuple.
    pub const ITEM: u64 = 3;
    /// One entry of a dict, a set or an object's attributes.
    pub const ENTRY: u64 = 10;
    /// A new container, function, object or call.
    pub const OBJECT: u64 = 10;
    /// One step of the recording, or one new tensor.
    pub const EVENT: u64 = 40;
    pub const TEXT_BYTES_PER_UNIT: u64 = 12;
}

const MAX_ITEMS: u64 = 10_000_000;
const MAX_TEXT_BYTES: u64 = 100_000_000;
const MAX_CALL_DEPTH: u32 = 1_000;
/// Calls made through the library, generators and nested containers use the real stack, which in a browser is small.
const MAX_NESTING: u32 = 200;
/// The instructions between two chances for the host to step in.
const BREATH: i64 = 200_000;

pub(super) struct Budget {
    max_steps: u64,
    pub left: Cell<i64>,
    /// The value of `left` at which the interpreter next stops for attention.
    pub pause_at: Cell<i64>,
}

impl Budget {
    pub fn new(max_steps: u64) -> Self {
        let left = max_steps.saturating_mul(cost::STEP).min(1 << 60) as i64;
        Self { max_steps, left: Cell::new(left), pause_at: Cell::new((left - BREATH).max(0)) }
    }

    pub fn needs_attention(&self) -> bool {
        self.left.get() <= self.pause_at.get()
    }
}

pub(crate) struct Nested<'a>(&'a Cell<u32>);

impl Drop for Nested<'_> {
    fn drop(&mut self) {
        // The threads that a run leaves unfinished are dropped under the count of the last to run.
        self.0.set(self.0.get().saturating_sub(1));
    }
}

impl Vm {
    /// Takes from the budget without checking it; the next check notices.
    pub fn spend(&self, units: u64) {
        self.budget.left.set(self.budget.left.get().saturating_sub(units.min(1 << 61) as i64));
    }

    pub fn steps_used(&self) -> u64 {
        self.budget.max_steps.saturating_sub(self.budget.left.get().max(0) as u64 / cost::STEP)
    }

    pub fn charge(&self, units: u64) -> Outcome<()> {
        self.spend(units);
        if self.budget.left.get() > 0 {
            return Ok(());
        }
        let limit = count(self.budget.max_steps);
        Err(Fault::limit(format!(
            "the program reached the limit of {limit} steps of work. If it is meant to run this long, raise the limit"
        )))
    }

    /// Call this before making a container of this length.
    pub fn charge_items(&self, items: u64) -> Outcome<()> {
        if items > MAX_ITEMS {
            return Err(Fault::limit(format!(
                "{} items pass the limit of {} in one container",
                count(items),
                count(MAX_ITEMS)
            )));
        }
        self.charge(cost::OBJECT + items * cost::ITEM)
    }

    /// Call this before making or searching a string of this length.
    pub fn charge_text(&self, bytes: usize) -> Outcome<()> {
        if bytes as u64 > MAX_TEXT_BYTES {
            return Err(Fault::limit(format!(
                "this string passes the limit of {} bytes",
                count(MAX_TEXT_BYTES)
            )));
        }
        self.charge(cost::ITEM + bytes as u64 / cost::TEXT_BYTES_PER_UNIT)
    }

    /// Guards one level of real recursion.
    pub fn nest(&self) -> Outcome<Nested<'_>> {
        if self.nesting.get() >= MAX_NESTING {
            let message = format!(
                "maximum recursion depth exceeded: the limit is {MAX_NESTING} levels of containers, generators and callbacks"
            );
            return Err(Fault::builtin("RecursionError", message));
        }
        self.nesting.set(self.nesting.get() + 1);
        Ok(Nested(&self.nesting))
    }

    pub(super) fn check_call_depth(&self) -> Outcome<()> {
        if self.depth.get() >= MAX_CALL_DEPTH {
            let message = format!(
                "maximum recursion depth exceeded: the limit is {} calls",
                count(MAX_CALL_DEPTH.into())
            );
            return Err(Fault::builtin("RecursionError", message));
        }
        Ok(())
    }

    /// Checks the budget, computes the kernels that have run, and lets the host have a turn.
    pub(super) async fn breathe(&self) -> Outcome<()> {
        self.charge(0)?;
        self.budget.pause_at.set((self.budget.left.get() - BREATH).max(0));
        self.end_time_slice();
        self.compute_values().await?;
        self.give_host_a_turn().await
    }

    pub async fn give_host_a_turn(&self) -> Outcome<()> {
        match &self.host {
            Some(host) if host.should_stop().await => {
                Err(Fault::refused(Refusal::Stopped, "the run was stopped"))
            }
            _ => Ok(()),
        }
    }
}
