//! The callback that reads a solve's infos and gives up its temporaries.

use super::Verdict;
use crate::{Access, Block, DType, Event, Failure, Monitor, Resource, Simulation};
use millpond_core::event_manager::Sweep;
use millpond_core::linalg::{Problem, Role, Solver, check_infos};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The checks that have not run, by the solve's row.
pub(super) type Unchecked = RefCell<BTreeMap<u32, Rc<Check>>>;

pub(super) struct Check {
    row: u32,
    problem: Problem,
    /// The point after the solve's work.
    after: Event,
    verdict: OnceCell<Verdict>,
    done: Monitor,
}

impl Simulation {
    pub(super) fn queue_check(
        &self,
        row: u32,
        problem: Problem,
        solver: Solver<Rc<Block>>,
    ) -> Rc<Check> {
        let stream = self.current_stream();
        self.touch(Resource::Checks, Access::Write);
        let check = Rc::new(Check {
            row,
            problem,
            after: self.machine().tail(stream),
            verdict: OnceCell::new(),
            done: Monitor::default(),
        });
        self.solver.unchecked.borrow_mut().insert(row, check.clone());
        let callback =
            self.queue_callback(Box::pin(self.shared().check(check.clone(), solver)), false);
        self.machine().then_execute_unseen(stream, callback);
        check
    }

    /// Reads the infos, drops the solver, sets the verdict and signals, in that order.
    async fn check(
        self: Rc<Self>,
        check: Rc<Check>,
        solver: Solver<Rc<Block>>,
    ) -> Result<(), Failure> {
        // A shutdown runs the callback without waiting for the device.
        if self.machine().completed_at(check.after).is_some() {
            solver.all_blocks().for_each(|block| self.machine().vouch_for(block.buffer()));
        }
        let routines = check.problem.routines();
        let mut arrays = Vec::new();
        for (block, &(_, name)) in solver.blocks(Role::InfoCopy).zip(routines) {
            arrays.extend(self.read_infos(block).await?.map(|infos| (name, infos)));
        }
        let verdict = (arrays.len() == routines.len()).then(|| check_infos(&arrays));
        self.machine().recorder().solve_checked(check.row, verdict.as_ref());
        let temporaries: Vec<Rc<Block>> = solver.all_blocks().cloned().collect();
        drop(solver);
        self.drop_in_turns(temporaries).await;
        self.touch(Resource::Checks, Access::Write);
        _ = check.verdict.set(verdict);
        self.solver.unchecked.borrow_mut().remove(&check.row);
        self.signal(&check.done, usize::MAX);
        Ok(())
    }

    pub(super) async fn read_infos(&self, block: &Block) -> Result<Option<Vec<i32>>, Failure> {
        let copy = self.bring_to_host(&block.elements(DType::I32), "read info")?;
        let infos = self.peek(&copy).await?.ok();
        Ok(infos.map(|infos| infos.into_iter().map(|info| info.to_i64() as i32).collect()))
    }

    pub(super) async fn await_check(&self, check: &Check) -> Verdict {
        self.take_turns().await;
        // Sweeping here spares the wait for the poller, which may be off.
        self.machine().sweep(Sweep::Dedicated);
        self.wake_manager_threads();
        let is_checked = || {
            self.touch(Resource::Checks, Access::Read);
            check.verdict.get().is_some()
        };
        self.wait_at(&check.done, "the solver's callback", is_checked).await;
        check.verdict.get().cloned().flatten()
    }

    /// After a wait for the device, lets finished solves give up their temporaries, as PyTorch's
    /// would have.
    pub async fn await_due_checks(&self) -> Result<(), Failure> {
        let unchecked = &self.solver.unchecked;
        self.touch(Resource::Checks, Access::Read);
        if unchecked.borrow().is_empty() || self.is_callback_thread() {
            return Ok(());
        }
        self.take_turns().await;
        self.touch(Resource::Checks, Access::Read);
        self.charge(unchecked.borrow().len() as u64)?;
        let now = self.machine().now();
        let is_due = |check: &&Rc<Check>| {
            self.machine().completed_at(check.after).is_some_and(|time| time <= now)
        };
        let due: Vec<Rc<Check>> = unchecked.borrow().values().filter(is_due).cloned().collect();
        for check in due.iter().filter(|check| check.verdict.get().is_none()) {
            self.await_check(check).await;
        }
        Ok(())
    }
}
