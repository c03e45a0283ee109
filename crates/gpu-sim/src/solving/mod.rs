//! The solver library in a simulation: queueing an operator's plan, and the callback that ends it.

mod checks;
mod queue;
mod task;

pub use task::SolveTask;

use crate::{Failure, Kernel, Lock, Number, Place, Simulation};
use millpond_core::linalg::{InverseError, Job, Problem, Routine, Solver, check_infos};
use std::cell::Cell;
use task::Workspace;

/// `None` if the infos are unknown.
type Verdict = Option<Result<(), InverseError>>;

/// The first matrix of a batch that has no inverse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Singular {
    /// Its place in the batch, from 0.
    pub matrix: usize,
    /// Its first zero pivot, from 1.
    pub pivot: i32,
}

#[derive(Default)]
pub(crate) struct SolverLibrary {
    is_ownership_off: Cell<bool>,
    is_lock_off: Cell<bool>,
    /// On the table of handles.
    lock: Lock,
    unchecked: checks::Unchecked,
}

impl Simulation {
    /// Switches whether the solver holds the library's temporaries until its callback.
    pub fn set_solver_ownership(&self, is_on: bool) {
        self.solver.is_ownership_off.set(!is_on);
    }

    /// Switches the lock around `getrs`.
    pub fn set_solver_lock(&self, is_on: bool) {
        self.solver.is_lock_off.set(!is_on);
    }

    /// Does the task where its output lives. With `checks`, it waits to learn whether a matrix was
    /// singular. On the device it needs the event manager's threads, and so [`Self::run`].
    pub async fn solve(
        &self,
        task: &SolveTask<'_>,
        checks: bool,
    ) -> Result<Option<Singular>, Failure> {
        if task.problem.is_empty() {
            if let Some(info) = &task.info {
                self.launch("zeros", Kernel::fill(info.clone(), Number::Int(0)));
            }
            return Ok(None);
        }
        let verdict = match task.out.buffer.place {
            Place::Device => self.solve_on_device(task, checks).await?,
            _ => self.solve_on_host(task).await?,
        };
        match verdict {
            _ if !checks => Ok(None),
            Some(Ok(())) => Ok(None),
            Some(Err(InverseError::Singular { matrix, pivot })) => {
                Ok(Some(Singular { matrix, pivot }))
            }
            Some(Err(error)) => Err(Failure::Library(error.to_string())),
            None => {
                self.assume();
                self.note(&format!(
                    "Line {} factors matrices whose values were not kept. They are assumed to be \
                     invertible.",
                    self.line()
                ));
                Ok(None)
            }
        }
    }

    async fn solve_on_host(&self, task: &SolveTask<'_>) -> Result<Verdict, Failure> {
        let Problem { n, batch, element_size, job, .. } = task.problem;
        let block = |bytes| self.allocate(Place::Pageable, bytes, task.name);
        let matrices = block(batch * n * n * element_size)?;
        let pivots = block(4 * batch * n)?;
        let info = block(4 * batch)?;
        let workspace = Workspace { matrices: &matrices, pivots: &pivots, info: &info };
        let run = |routine, workspace| {
            self.launch(task.name, Kernel::Solver(Box::new(task.call(routine, workspace))));
        };
        self.launch("copy", task.copy_input(&matrices));
        run(Routine::Getrf, workspace);
        let second_info = block(4 * batch)?;
        if job != Job::Factor {
            let routine = if job == Job::Inverse { Routine::Getri } else { Routine::Getrs };
            run(routine, Workspace { info: &second_info, ..workspace });
        }
        for (source, target) in task.results(workspace) {
            self.copy(source, target, false);
        }
        Ok(self.read_infos(&info).await?.map(|infos| check_infos(&[("getrf", infos)])))
    }

    async fn solve_on_device(&self, task: &SolveTask<'_>, waits: bool) -> Result<Verdict, Failure> {
        let stream = self.current_stream();
        let row = self.machine().recorder().solve_began(task.name, task.problem, stream);
        let mut solver = Solver::new(!self.solver.is_ownership_off.get());
        let queued = queue::queue_plan(self, task, row, &mut solver).await;
        // Even after a failure work may be under way, so the temporaries wait for the callback.
        let check = self.queue_check(row, task.problem, solver);
        if !waits || queued.is_err() {
            self.wake_manager_threads();
            return queued.map(|()| None);
        }
        self.wait_for_stream(stream, ", to learn whether a matrix was singular");
        Ok(self.await_check(&check).await)
    }
}
