//! Carrying out the operator's plan on the simulated device, and the callback that ends it.

use super::tensor::{Storage, Tensor};
use crate::fault::{Cause, Outcome, Refusal};
use crate::torch::manager::Callback;
use crate::vm::{Monitor, Vm, cost};
use millpond_core::event_manager::Sweep;
use millpond_core::linalg::{
    Action, InverseError, Job, Problem, Role, Routine, Slot, Solver, check_infos,
};
use millpond_gpu_sim::{
    Access, AddressTable, DType, Event, Kernel, MapOp, Number, Operand, Place, Resource, Sequence,
    SolverCall, View,
};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

/// `None` if the infos' values were not kept.
pub(super) type Verdict = Option<Result<(), InverseError>>;

#[derive(Default)]
pub(super) struct Library {
    pub is_ownership_off: Cell<bool>,
    pub is_lock_off: Cell<bool>,
    /// The lock on the table of handles, and the thread that holds it.
    lock: Monitor,
    holder: Rc<Cell<Option<u16>>>,
    /// The checks that have not run, each with the point after its work.
    unchecked: RefCell<BTreeMap<u32, (Event, Completion)>>,
}

type Completion = Rc<(Monitor, OnceCell<Verdict>)>;

/// What to do. The outputs are contiguous.
pub(super) struct Task<'a> {
    pub name: &'a str,
    pub problem: Problem,
    pub input: View,
    pub adjoint: bool,
    pub out: &'a Tensor,
    pub pivots: Option<&'a Tensor>,
    pub info: Option<&'a Tensor>,
}

/// What the event manager's callback is given.
pub(super) struct Check {
    solve: u32,
    problem: Problem,
    solver: Solver<Rc<Storage>>,
    completion: Completion,
}

impl Task<'_> {
    /// The kernel that copies the input to `target`.
    fn copy_input(&self, target: &View) -> Kernel {
        let out = View::row_major(target.buffer.clone(), target.dtype, &self.input.shape);
        let rank = self.input.shape.len();
        if !self.adjoint {
            return Kernel::copy(self.input.clone(), out);
        }
        let transposed =
            self.input.permuted(&(0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>());
        let op = if out.dtype.real() == out.dtype { MapOp::Copy } else { MapOp::Conj };
        Kernel::Map { op, compute: out.dtype, inputs: vec![Operand::Tensor(transposed)], out }
    }

    fn matrices(&self, storage: &Storage) -> View {
        let Problem { n, batch, .. } = self.problem;
        View::row_major(storage.buffer.clone(), self.input.dtype, &[batch, n, n])
    }

    fn output(&self) -> View {
        let Problem { n, batch, .. } = self.problem;
        View::row_major(
            self.out.view.buffer.clone(),
            self.input.dtype,
            &[batch, n, self.out.view.numel() / (batch * n)],
        )
    }

    /// A routine on the whole batch. LU is in place.
    fn call(&self, routine: Routine, [copy, pivots, info]: [&Storage; 3]) -> SolverCall {
        let Problem { n, batch, .. } = self.problem;
        let integers =
            |storage: &Storage, shape| View::row_major(storage.buffer.clone(), DType::I32, shape);
        let out = if routine == Routine::Getrf { self.matrices(copy) } else { self.output() };
        SolverCall::new(
            routine,
            self.matrices(copy),
            integers(pivots, &[batch, n]),
            out,
            integers(info, &[batch, 1]),
        )
    }

    /// Where each matrix of the input copy and of the output begins.
    fn addresses(&self, solver: &Solver<Rc<Storage>>) -> [(u64, u64); 2] {
        [self.matrices(&solver[Slot::INPUT_COPY]), self.output()]
            .map(|view| (view.address(), view.bytes() / self.problem.batch))
    }

    /// Copies what the caller wants of the factors, the pivots and the first info array.
    fn results(
        &self,
        [factors, pivots, info]: [&Storage; 3],
    ) -> impl Iterator<Item = (View, View)> {
        let wanted = [
            ((self.problem.job == Job::Factor).then_some(self.out), factors),
            (self.pivots, pivots),
            (self.info, info),
        ];
        wanted.into_iter().filter_map(|(target, source)| {
            let target = target?.view.clone();
            Some((View::row_major(source.buffer.clone(), target.dtype, &target.shape), target))
        })
    }
}

/// The whole of a block, as integers.
fn array(storage: &Storage, dtype: DType) -> View {
    View::row_major(storage.buffer.clone(), dtype, &[storage.buffer.bytes / dtype.size()])
}

impl Vm {
    /// Does the task on the host, at once.
    pub(super) async fn solve_on_host(&self, task: &Task<'_>) -> Outcome<Verdict> {
        let Problem { n, batch, element_size, job, .. } = task.problem;
        let block = |bytes| self.allocate(Place::Pageable, bytes, task.name);
        let (copy, pivots) = (block(batch * n * n * element_size)?, block(4 * batch * n)?);
        let infos = [block(4 * batch)?, block(4 * batch)?];
        self.dispatch("copy", &task.out.view, task.copy_input(&task.matrices(&copy)));
        let second = if job == Job::Inverse { Routine::Getri } else { Routine::Getrs };
        for (routine, info) in [Routine::Getrf, second]
            .into_iter()
            .zip(&infos)
            .take(if job == Job::Factor { 1 } else { 2 })
        {
            let call = task.call(routine, [&copy, &pivots, info]);
            self.dispatch(task.name, &task.matrices(&copy), Kernel::Solver(Box::new(call)));
        }
        for (source, target) in task.results([&copy, &pivots, &infos[0]]) {
            self.dispatch("copy", &target.clone(), Kernel::copy(source, target));
        }
        Ok(self.read_infos(&infos[0]).await?.map(|infos| check_infos(&[("getrf", infos)])))
    }

    /// Queues the task and its check. With `waits`, it gives the check's verdict.
    pub(super) async fn solve_on_device(&self, task: &Task<'_>, waits: bool) -> Outcome<Verdict> {
        let (stream, library) = (self.current_stream(), &self.runtime.library);
        let solve = self.machine().recorder().solve_began(task.name, task.problem, stream);
        let mut solver = Solver::new(!library.is_ownership_off.get());
        let queued = self.queue(task, solve, &mut solver).await;
        // Even after a failure, work may be under way, and so the temporaries must wait for the callback.
        let completion = Completion::default();
        self.touch(Resource::Checks, Access::Write);
        library
            .unchecked
            .borrow_mut()
            .insert(solve, (self.machine().tail(stream), completion.clone()));
        let check = Check { solve, problem: task.problem, solver, completion: completion.clone() };
        self.then_execute(stream, Callback::Check(check));
        if !waits || queued.is_err() {
            return self.rouse_manager_threads().and(queued).map(|()| Some(Ok(())));
        }
        self.wait_for_stream(stream, ", to learn whether a matrix was singular");
        self.await_callback(&completion).await?;
        Ok(completion.1.get().cloned().flatten())
    }

    async fn await_callback(&self, completion: &Completion) -> Outcome<()> {
        self.take_turns().await;
        // Sweeping here spares the wait for the poller, which may be off.
        self.machine().sweep(Sweep::Dedicated);
        self.rouse_manager_threads()?;
        let is_checked = || {
            self.touch(Resource::Checks, Access::Read);
            completion.1.get().is_some()
        };
        self.wait_at(&completion.0, "the solver's callback", Rc::default(), is_checked).await;
        Ok(())
    }

    /// After a wait for the device, lets finished solves give up their temporaries, as PyTorch's would have.
    pub(super) async fn await_due_checks(&self) -> Outcome<()> {
        let unchecked = &self.runtime.library.unchecked;
        self.touch(Resource::Checks, Access::Read);
        if unchecked.borrow().is_empty() || self.is_callback_thread() {
            return Ok(());
        }
        self.take_turns().await;
        self.touch(Resource::Checks, Access::Read);
        self.charge(unchecked.borrow().len() as u64)?;
        let now = self.machine().now();
        let is_due = |(event, _): &&(Event, Completion)| {
            self.machine().completed_at(*event).is_some_and(|time| time <= now)
        };
        let due: Vec<Completion> = unchecked
            .borrow()
            .values()
            .filter(is_due)
            .map(|(_, completion)| completion.clone())
            .collect();
        for completion in due.iter().filter(|completion| completion.1.get().is_none()) {
            self.await_callback(completion).await?;
        }
        Ok(())
    }

    async fn queue(
        &self,
        task: &Task<'_>,
        solve: u32,
        solver: &mut Solver<Rc<Storage>>,
    ) -> Outcome<()> {
        let (stream, Problem { n, .. }) = (self.current_stream(), task.problem);
        let launch = |name: &str, kernel| self.dispatch(name, &task.out.view, kernel);
        let mut sample = Some(solve);
        for action in task.problem.actions() {
            self.charge(cost::EVENT)?;
            match action {
                Action::Allocate { role, bytes } => {
                    let block = self.allocate(
                        if role.is_pinned() { Place::Pinned } else { Place::Device },
                        bytes,
                        role.name(),
                    )?;
                    block
                        .buffer
                        .allocation
                        .into_iter()
                        .for_each(|id| self.machine().recorder().temporary(solve, id, role));
                    solver.adopt(role, block);
                }
                Action::CopyInput => {
                    launch("copy input", task.copy_input(&task.matrices(&solver[Slot::INPUT_COPY])))
                }
                Action::WriteTables => {
                    for (slot, (first, step)) in
                        Slot::TABLES.into_iter().zip(task.addresses(solver))
                    {
                        let sequence = Sequence::Range {
                            start: Number::Int(first as i64),
                            step: Number::Int(step as i64),
                        };
                        let out = array(&solver[slot], DType::I64);
                        self.machine()
                            .run_on_host("list addresses", Kernel::Generate { sequence, out });
                    }
                }
                Action::Transfer { from, to } => {
                    self.machine().copy_unguarded(
                        stream,
                        array(&solver[from], DType::I32),
                        array(&solver[to], DType::I32),
                    );
                }
                Action::Identity => {
                    let sequence = Sequence::Identity { rows: n, columns: n };
                    launch("identity", Kernel::Generate { sequence, out: task.output() });
                }
                Action::Batched { routine, name, tables, info } => {
                    let mut call = task.call(
                        routine,
                        [Slot::INPUT_COPY, Slot::PIVOTS, info].map(|slot| &*solver[slot]),
                    );
                    let table = |(slot, (first, step))| AddressTable {
                        view: array(&solver[slot], DType::I64),
                        first,
                        step,
                    };
                    (call.tables, call.sample) = (
                        tables.into_iter().zip(task.addresses(solver)).map(table).collect(),
                        sample.take(),
                    );
                    self.call_library(name, call).await;
                }
                Action::Single { routine, name, matrix, workspace, info } => {
                    let mut call = task.call(
                        routine,
                        [Slot::INPUT_COPY, Slot::PIVOTS, info].map(|slot| &*solver[slot]),
                    );
                    for view in [&mut call.source, &mut call.pivots, &mut call.out, &mut call.info]
                    {
                        *view = view.selected(0, matrix);
                    }
                    // A real LU is many kernels that pass data through the workspace. Here it is two.
                    if let Some(slot) = workspace {
                        let staged =
                            View::row_major(solver[slot].buffer.clone(), call.out.dtype, &[n, n]);
                        launch(
                            "getrf: stage",
                            Kernel::copy(
                                std::mem::replace(&mut call.source, staged.clone()),
                                staged,
                            ),
                        );
                    }
                    call.sample = sample.take();
                    self.call_library(name, call).await;
                }
                Action::Unneeded(slot) => {
                    solver.let_go(slot);
                    self.bury().await?;
                }
                _ => {}
            }
            self.take_turns().await;
        }
        let info = solver.blocks(Role::Info).next().expect("every plan has an info array");
        for (source, target) in
            task.results([&solver[Slot::INPUT_COPY], &solver[Slot::PIVOTS], info])
        {
            self.machine().copy(stream, source, target);
        }
        Ok(())
    }

    /// Only `getrs` is known to need the lock. It covers the queueing, not the device's work.
    async fn call_library(&self, name: &str, call: SolverCall) {
        let (stream, library) = (self.current_stream(), &self.runtime.library);
        if call.routine != Routine::Getrs {
            return self.dispatch(name, &call.out.clone(), Kernel::Solver(Box::new(call)));
        }
        let locks = !library.is_lock_off.get();
        if locks {
            self.wait_at(&library.lock, "the solver's lock", library.holder.clone(), || {
                library.holder.get().is_none()
            })
            .await;
            library.holder.set(Some(self.machine().current_thread()));
        }
        self.machine().set_up_call(stream, call.clone());
        self.take_turns().await;
        self.machine().launch_from_handle(stream, name, &call);
        if locks {
            self.take_turns().await;
            library.holder.set(None);
            self.signal(&library.lock, 1);
        }
        self.after_launch();
    }

    async fn read_infos(&self, storage: &Storage) -> Outcome<Option<Vec<i32>>> {
        let source = array(storage, DType::I32);
        let copy = self.new_tensor(&source.shape, DType::I32, Place::Pageable, "read")?;
        self.dispatch("read info", &copy.view, Kernel::copy(source, copy.view.clone()));
        match self.peek(&copy.view).await {
            Ok(infos) => Ok(Some(infos.into_iter().map(|info| info.to_i64() as i32).collect())),
            // A limit on steps shows again at the next charge.
            Err(fault) if matches!(fault.0.cause, Cause::Refused(Refusal::Limit, _)) => {
                self.charge(0).map(|()| None)
            }
            Err(fault) => Err(fault),
        }
    }

    /// Reads the infos, drops the solver, sets the verdict and signals, in that order.
    pub(super) async fn complete(
        &self,
        Check { solve, problem, solver, completion }: Check,
    ) -> Outcome<()> {
        // A shutdown runs the callback without waiting for the device.
        let point = self.runtime.library.unchecked.borrow().get(&solve).map(|(event, _)| *event);
        if point.is_some_and(|event| self.machine().completed_at(event).is_some()) {
            solver.all_blocks().for_each(|block| self.machine().vouch_for(&block.buffer));
        }
        let mut arrays = Vec::new();
        for (block, &(_, name)) in solver.blocks(Role::InfoCopy).zip(problem.routines()) {
            arrays.extend(self.read_infos(block).await?.map(|infos| (name, infos)));
        }
        let verdict = (arrays.len() == problem.routines().len()).then(|| check_infos(&arrays));
        self.machine().recorder().solve_checked(solve, verdict.as_ref());
        drop(solver);
        self.bury().await?;
        self.touch(Resource::Checks, Access::Write);
        _ = completion.1.set(verdict);
        self.runtime.library.unchecked.borrow_mut().remove(&solve);
        self.signal(&completion.0, usize::MAX);
        Ok(())
    }
}
