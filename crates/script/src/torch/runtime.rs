//! The state behind the `torch` module: the machine, its values and its settings.

use super::tensor::{Storage, Tensor, checked_bytes};
use crate::fault::{Fault, Outcome, Refusal, exception, raise};
use crate::value::{Class, Key};
use crate::vm::{Vm, cost};
use crate::{Options, Report};
use millpond_core::alloc::{AllocatorKind, AllocatorSettings, BadSetting, SplitOptions, StreamId};
use millpond_core::linalg::Matrices;
use millpond_gpu_sim::{
    Access, Buffer, DType, GpuError, Kernel, Machine, Number, Place, ReadError, Resource, Values,
    View,
};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::rc::Rc;

/// The arithmetic that each step of the limit allows, in the units of [`Values::new`].
const WORK_PER_STEP: u64 = 400;
const MAX_NOTES: usize = 20;
const MAX_VALUES_READ: usize = 100_000;
/// Kernels take so little time that the host is asked for a turn only after this many.
const KERNELS_PER_TURN: usize = 16;
const VARIABLES: [&str; 5] = [
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "CUDA_LAUNCH_BLOCKING",
    SplitOptions::LIMIT_VARIABLE,
];

pub(crate) struct Runtime {
    machine: Rc<RefCell<Machine>>,
    /// Lent out while it waits for the GPU.
    values: Cell<Option<Box<Values>>>,
    /// The steps of the recording that the budget has paid for.
    steps_charged: Cell<u32>,
    overrides: AllocatorSettings,
    /// What the program asked for through `millpond.configure`.
    pub(super) configured: RefCell<AllocatorSettings>,
    in_force: RefCell<AllocatorSettings>,
    /// What the program and its environment chose, before the overrides.
    asked_for: RefCell<AllocatorSettings>,
    launches_block: Cell<bool>,
    notes: RefCell<Vec<String>>,
    /// The current stream, after those that `with` blocks will restore.
    pub streams: RefCell<Vec<StreamId>>,
    /// How many streams each priority has handed out.
    pub(super) streams_made: [Cell<u32>; 2],
    /// The seed and the number of draws, for the CPU and for the device.
    pub(super) generators: [Cell<(u64, u32)>; 2],
    /// The statistics at the last reset of the running totals.
    pub(super) totals_at_reset: Cell<millpond_core::alloc::Stats>,
    pub(super) manager: super::manager::Services,
    pub(super) library: super::solver::Library,
    pub(super) engine: super::graph::Engine,
    pub(super) transports: RefCell<millpond_core::service::Transports>,
    pub(super) faults: Vec<super::InjectedFault>,
    /// A hash of every value that the program has read.
    pub reads: Cell<u64>,
    /// The real parts of the latest of those values, as bits.
    pub values_read: RefCell<VecDeque<u64>>,
    anonymous_classes: RefCell<FxHashMap<&'static str, Rc<Class>>>,
}

impl Runtime {
    pub fn new(options: &Options) -> Self {
        let values =
            Values::new(options.gpu.clone(), options.max_steps.saturating_mul(WORK_PER_STEP));
        let mut machine = Machine::default();
        machine.set_schedule(&options.schedule);
        machine.set_checking(options.finds_hazards);
        Self {
            machine: Rc::new(RefCell::new(machine)),
            values: Cell::new(Some(Box::new(values))),
            steps_charged: Cell::new(0),
            overrides: options.settings.clone(),
            configured: RefCell::default(),
            in_force: RefCell::new(options.settings.clone()),
            asked_for: RefCell::default(),
            launches_block: Cell::new(false),
            notes: RefCell::default(),
            streams: RefCell::new(vec![StreamId::DEFAULT]),
            streams_made: Default::default(),
            generators: Default::default(),
            totals_at_reset: Cell::default(),
            manager: Default::default(),
            library: Default::default(),
            engine: super::graph::Engine::new(options),
            transports: Default::default(),
            faults: options.faults.clone(),
            reads: Cell::new(0),
            values_read: RefCell::default(),
            anonymous_classes: RefCell::default(),
        }
    }

    pub(super) fn shared_machine(&self) -> Rc<RefCell<Machine>> {
        self.machine.clone()
    }

    pub fn note(&self, note: &str) {
        let mut notes = self.notes.borrow_mut();
        if notes.len() < MAX_NOTES && !notes.iter().any(|earlier| earlier == note) {
            notes.push(note.to_owned());
        }
    }

    /// The report, short of its problem, and the solver's samples.
    pub fn report(&self) -> (Report, Vec<(u32, Matrices)>) {
        let (kernels, samples) = self
            .values
            .take()
            .map(|mut values| (values.counts(), values.take_samples()))
            .unwrap_or_default();
        let (settings, own_settings) = (self.in_force.take(), self.asked_for.take());
        (
            Report { problem: None, kernels, settings, own_settings, notes: self.notes.take() },
            samples,
        )
    }

    /// What `type` gives for a built-in kind that has no constructor.
    pub fn anonymous_class(&self, kind: &'static str) -> Rc<Class> {
        let class = || {
            Rc::new(Class {
                name: kind.into(),
                base: None,
                attributes: Default::default(),
                is_builtin: true,
            })
        };
        self.anonymous_classes.borrow_mut().entry(kind).or_insert_with(class).clone()
    }
}

pub(super) fn bad_setting(error: BadSetting) -> Fault {
    Fault::refused(Refusal::BadSetting, error.to_string())
}

fn gpu_failed(error: GpuError) -> Fault {
    Fault::refused(Refusal::GpuFailed, error.to_string())
}

impl Vm {
    /// The machine, set to the current line. What it recorded since the last call is taken from the budget.
    pub fn machine(&self) -> RefMut<'_, Machine> {
        let mut machine = self.runtime.machine.borrow_mut();
        let steps = machine.recorder().step_count();
        self.spend(
            cost::EVENT
                * u64::from(steps.saturating_sub(self.runtime.steps_charged.replace(steps))),
        );
        self.spend(machine.take_overhead() / 4);
        machine.recorder().set_line(self.site.get().line);
        machine
    }

    /// Tells a search of state that the runtime's own threads share with others.
    pub fn touch(&self, resource: Resource, access: Access) {
        self.runtime.machine.borrow_mut().touch(resource, access);
    }

    pub(super) fn set_runs_program(&self, runs_program: bool) {
        self.runtime.machine.borrow_mut().set_runs_program(runs_program);
    }

    pub(super) fn current_stream(&self) -> StreamId {
        self.runtime.streams.borrow().last().copied().unwrap_or_default()
    }

    fn environment(&self, name: &str) -> Option<String> {
        Some(self.environ.get(&Key::trusted(name.into()))?.str().ok()?.to_owned())
    }

    /// Builds the allocator from the options, the program's settings and its environment, unless it is in use.
    pub fn apply_settings(&self) -> Outcome<()> {
        if self.machine().is_in_use() {
            return Ok(());
        }
        let [cuda_conf, conf, no_caching, blocking, mkl_limit] =
            VARIABLES.map(|name| self.environment(name));
        let mut environment = AllocatorSettings::default();
        environment.conf = cuda_conf.or(conf);
        environment.allocator =
            (no_caching.as_deref() == Some("1")).then_some(AllocatorKind::Direct);
        self.runtime.asked_for.replace(self.runtime.configured.borrow().over(&environment));
        let mut settings = self.runtime.overrides.over(&self.runtime.asked_for.borrow());
        if let Some(text) = mkl_limit
            .filter(|_| settings.kind() == AllocatorKind::Split && settings.memory_limit.is_none())
        {
            let mut split = SplitOptions::for_machine(None);
            let warning = split
                .override_limit(&text, Some(settings.device_capacity()))
                .map_err(bad_setting)?;
            warning.iter().for_each(|warning| self.runtime.note(warning));
            settings.memory_limit = Some(split.limit);
        }
        self.charge(10 * cost::EVENT + settings.conf.as_ref().map_or(0, String::len) as u64)?;
        self.machine().configure(&settings).map_err(bad_setting)?;
        self.runtime.launches_block.set(blocking.as_deref() == Some("1"));
        self.runtime.in_force.replace(settings);
        Ok(())
    }

    pub fn environment_changed(&self, name: &str) -> Outcome<()> {
        if VARIABLES.contains(&name) && self.machine().is_in_use() {
            let line = self.site.get().line;
            self.runtime.note(&format!(
                "Line {line} sets {name} after the first device allocation, which is too late to have any effect."
            ));
        }
        self.apply_settings()
    }

    pub(super) fn allocate(&self, place: Place, bytes: u64, name: &str) -> Outcome<Rc<Storage>> {
        self.charge(cost::EVENT)?;
        if place == Place::Pageable && bytes > Machine::HOST_MEMORY {
            return raise!(
                RuntimeError,
                "DefaultCPUAllocator: can't allocate memory: you tried to allocate {bytes} bytes."
            );
        }
        // `update` and `setdefault` change the environment unseen.
        if place == Place::Device && !self.environ.entries.borrow().is_empty() {
            self.apply_settings()?;
        }
        self.record_stack();
        let outcome = self.machine().allocate(place, bytes, self.current_stream(), name);
        outcome.map(Storage::owning).map_err(|failure| {
            self.spend(self.cost_of_a_walk());
            Fault::builtin(
                if matches!(place, Place::Device | Place::Unpooled) {
                    "OutOfMemoryError"
                } else {
                    "RuntimeError"
                },
                failure.to_string(),
            )
        })
    }

    /// What it costs to visit every block of the device's allocator.
    pub(super) fn cost_of_a_walk(&self) -> u64 {
        let stats = self.machine().allocator().stats();
        cost::EVENT + 4 * (stats.num_allocs - stats.num_frees)
    }

    /// An uninitialised row-major tensor, which bears the name of the operation until a variable takes it.
    pub(super) fn new_tensor(
        &self,
        shape: &[u64],
        dtype: DType,
        place: Place,
        operation: &str,
    ) -> Outcome<Tensor> {
        let storage =
            self.allocate(place, checked_bytes(shape, dtype)?, &format!("{operation}(…)"))?;
        Ok(Tensor { view: View::row_major(storage.buffer.clone(), dtype, shape), storage })
    }

    pub fn release(&self, buffer: &Rc<Buffer>) -> Outcome<()> {
        self.machine().free(buffer).map_err(|error| exception!(RuntimeError, "{error}"))?;
        self.rouse_manager_threads()
    }

    /// Runs a kernel where its output lives: on the current stream, or at once on the host.
    pub(super) fn dispatch(&self, name: &str, out: &View, kernel: Kernel) {
        match out.buffer.place {
            _ if out.numel() == 0 => {}
            Place::Device => {
                self.machine().launch(self.current_stream(), name, kernel);
                self.after_launch();
            }
            _ => {
                self.spend(cost::EVENT);
                self.machine().run_on_host(name, kernel);
            }
        }
    }

    pub(super) fn after_launch(&self) {
        if self.runtime.launches_block.get() {
            self.wait_for_stream(self.current_stream(), ", because launches block");
        }
    }

    pub(super) fn wait_for_stream(&self, stream: StreamId, why: &str) {
        let mut machine = self.machine();
        let tail = machine.tail(stream);
        machine.wait(&format!("stream {}{why}", stream.0), &[tail]);
    }

    /// Carries out the kernels that have run on the simulated clock, and then `last`.
    async fn with_values<T>(
        &self,
        last: impl AsyncFnOnce(&mut Values) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut values =
            self.runtime.values.take().expect("nothing else runs while the values are lent");
        let kernels = self.machine().take_kernels();
        let outcome = async {
            for (index, kernel) in kernels.into_iter().enumerate() {
                values.run(kernel).await.map_err(gpu_failed)?;
                if index % KERNELS_PER_TURN == KERNELS_PER_TURN - 1 {
                    self.give_host_a_turn().await?;
                }
            }
            last(&mut values).await
        }
        .await;
        self.runtime.values.set(Some(values));
        outcome
    }

    pub async fn compute_values(&self) -> Outcome<()> {
        self.with_values(async |_| Ok(())).await
    }

    pub async fn finish_values(&self) -> Outcome<()> {
        self.with_values(async |values| values.finish().await.map_err(gpu_failed)).await
    }

    /// A hash of each live and wholly written tensor, by its row; and the steps that the run's arithmetic came to.
    pub async fn fingerprints(&self, max_steps: u64) -> Outcome<(Vec<(u32, Option<u64>)>, u64)> {
        let buffers = self.machine().written_buffers();
        self.with_values(async |values| {
            let mut hashes = Vec::new();
            for buffer in buffers {
                let hash = values.fingerprint(&buffer).await;
                hashes.extend(buffer.allocation.map(|allocation| (allocation, hash)));
            }
            Ok((hashes, max_steps.saturating_sub(values.work_left() / WORK_PER_STEP)))
        })
        .await
    }

    /// What a host view holds now. Values that were not kept are a [`Refusal::Limit`].
    pub(super) async fn peek(&self, view: &View) -> Outcome<Vec<Number>> {
        self.charge_items(view.numel())?;
        self.take_turns().await;
        self.with_values(async |values| {
            values.read(view).await.map_err(|error| match error {
                ReadError::Gpu(error) => gpu_failed(error),
                lost => Fault::limit(lost.to_string()),
            })
        })
        .await
    }

    /// As [`Self::peek`], for values that the program will see.
    pub(super) async fn read(&self, view: &View) -> Outcome<Vec<Number>> {
        let numbers = self.peek(view).await?;
        self.await_due_checks().await?;
        let bits = numbers
            .iter()
            .map(|number| (number.to_complex().re.to_bits(), number.to_complex().im.to_bits()));
        self.runtime.reads.set(
            bits.fold(self.runtime.reads.get(), |hash, bits| FxBuildHasher.hash_one((hash, bits))),
        );
        let mut latest = self.runtime.values_read.borrow_mut();
        for number in &numbers {
            if latest.len() == MAX_VALUES_READ {
                latest.pop_front();
            }
            latest.push_back(number.to_complex().re.to_bits());
        }
        Ok(numbers)
    }
}
