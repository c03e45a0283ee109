//! Carrying out a solve's plan, one action at a time, on the current stream.

use super::task::{SolveTask, Workspace};
use crate::{
    AddressTable, Block, DType, Failure, Kernel, Number, Place, Sequence, Simulation, SolverCall,
    price,
};
use millpond_core::linalg::{Action, Role, Routine, Slot, Solver};
use std::rc::Rc;

/// `row` is the solve's in the recording. The solver takes every temporary, even on failure.
pub(super) async fn queue_plan(
    simulation: &Simulation,
    task: &SolveTask<'_>,
    row: u32,
    solver: &mut Solver<Rc<Block>>,
) -> Result<(), Failure> {
    let mut queue = Queue { simulation, task, row, solver, is_sampled: false };
    for action in task.problem.actions() {
        simulation.charge(price::EVENT)?;
        queue.perform(action).await?;
        simulation.take_turns().await;
    }
    queue.copy_results();
    Ok(())
}

struct Queue<'a> {
    simulation: &'a Simulation,
    task: &'a SolveTask<'a>,
    row: u32,
    solver: &'a mut Solver<Rc<Block>>,
    /// Whether a call has been asked to keep a sample of its matrices for the views.
    is_sampled: bool,
}

impl Queue<'_> {
    async fn perform(&mut self, action: Action) -> Result<(), Failure> {
        let Self { simulation, task, .. } = *self;
        match action {
            Action::Allocate { role, bytes } => self.allocate(role, bytes)?,
            Action::CopyInput => {
                simulation.launch("copy input", task.copy_input(&self.solver[Slot::INPUT_COPY]));
            }
            Action::WriteTables => self.write_tables(),
            Action::Transfer { from, to } => {
                let [source, target] =
                    [from, to].map(|slot| self.solver[slot].elements(DType::I32));
                simulation.machine().copy_unguarded(simulation.current_stream(), source, target);
            }
            Action::Identity => {
                let sequence = Sequence::Identity { rows: task.problem.n, columns: task.problem.n };
                simulation
                    .launch("identity", Kernel::Generate { sequence, out: task.flat_output() });
            }
            Action::Batched { routine, name, tables, info } => {
                let call = self.batched_call(routine, tables, info);
                self.call_library(name, call).await;
            }
            Action::Single { routine, name, matrix, workspace, info } => {
                let call = self.single_call(routine, matrix, workspace, info);
                self.call_library(name, call).await;
            }
            Action::Unneeded(slot) => self.solver.let_go(slot),
            _ => {}
        }
        Ok(())
    }

    fn allocate(&mut self, role: Role, bytes: u64) -> Result<(), Failure> {
        let place = if role.is_pinned() { Place::Pinned } else { Place::Device };
        let block = self.simulation.allocate(place, bytes, role.name())?;
        if let Some(allocation) = block.buffer().allocation {
            self.simulation.machine().recorder().temporary(self.row, allocation, role);
        }
        self.solver.adopt(role, block);
        Ok(())
    }

    fn write_tables(&self) {
        for (slot, (first, step)) in Slot::TABLES.into_iter().zip(self.task.addresses(self.solver))
        {
            let sequence = Sequence::Range {
                start: Number::Int(first as i64),
                step: Number::Int(step as i64),
            };
            let out = self.solver[slot].elements(DType::I64);
            let kernel = Kernel::Generate { sequence, out };
            self.simulation.machine().run_on_host("list addresses", kernel);
        }
    }

    fn workspace<'b>(&'b self, info: &'b Block) -> Workspace<'b> {
        Workspace {
            matrices: &self.solver[Slot::INPUT_COPY],
            pivots: &self.solver[Slot::PIVOTS],
            info,
        }
    }

    fn batched_call(
        &self,
        routine: Routine,
        tables: impl IntoIterator<Item = Slot>,
        info: Slot,
    ) -> SolverCall {
        let mut call = self.task.call(routine, self.workspace(&self.solver[info]));
        for (slot, (first, step)) in tables.into_iter().zip(self.task.addresses(self.solver)) {
            let view = self.solver[slot].elements(DType::I64);
            call.tables.push(AddressTable { view, first, step });
        }
        call
    }

    fn single_call(
        &self,
        routine: Routine,
        matrix: u64,
        workspace: Option<Slot>,
        info: Slot,
    ) -> SolverCall {
        let mut call = self.task.call(routine, self.workspace(&self.solver[info]));
        for view in [&mut call.source, &mut call.pivots, &mut call.out, &mut call.info] {
            *view = view.selected(0, matrix);
        }
        // A real LU is many kernels that pass data through the workspace. Here it is two.
        if let Some(slot) = workspace {
            let staged = self.solver[slot].view(call.out.dtype, &[self.task.problem.n; 2]);
            let source = std::mem::replace(&mut call.source, staged.clone());
            self.simulation.launch("getrf: stage", Kernel::copy(source, staged));
        }
        call
    }

    /// Only `getrs` is known to need the lock. It covers the queueing, not the device's work.
    async fn call_library(&mut self, name: &str, mut call: SolverCall) {
        let simulation = self.simulation;
        call.sample = (!std::mem::replace(&mut self.is_sampled, true)).then_some(self.row);
        if call.routine != Routine::Getrs {
            return simulation.launch(name, Kernel::Solver(Box::new(call)));
        }
        let stream = simulation.current_stream();
        let lock = (!simulation.solver.is_lock_off.get()).then_some(&simulation.solver.lock);
        if let Some(lock) = lock {
            simulation.acquire(lock, "the solver's lock", None).await;
        }
        simulation.machine().set_up_call(stream, call.clone());
        simulation.take_turns().await;
        simulation.machine().launch_from_handle(stream, name, &call);
        if let Some(lock) = lock {
            simulation.take_turns().await;
            simulation.release(lock);
        }
        simulation.after_launch();
    }

    fn copy_results(&self) {
        let info = self.solver.blocks(Role::Info).next().expect("every plan has an info array");
        for (source, target) in self.task.results(self.workspace(info)) {
            self.simulation.machine().copy(self.simulation.current_stream(), source, target);
        }
    }
}
