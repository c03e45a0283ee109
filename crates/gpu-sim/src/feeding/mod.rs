//! A data service on the simulated clock. Its client has a thread of its own, so it fetches while
//! the program computes.

mod device;

use crate::{
    Access, DType, Failure, Kernel, Monitor, Number, OwnedView, Place, Resource, Simulation,
    ThreadKind, price,
};
use device::{OpDevice, block_of};
use millpond_core::service::{
    Cluster, Element, Fault, IteratorContext, Kind, Next, ReadOptions, Service, Status, Transports,
};
use serde::{Deserialize, Serialize};
use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// A fault from outside the program.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct InjectedFault {
    /// By the order in which the program makes them, from 0.
    pub service: u32,
    /// The number of one of its workers, from 0.
    pub worker: usize,
    /// Simulated nanoseconds.
    pub at: u64,
    /// What happens to that worker.
    pub fault: Fault,
}

/// All that a [`DataClient`] is made from.
pub struct ServicePlan {
    /// The workers and the data.
    pub cluster: Cluster,
    /// How the client reads.
    pub options: ReadOptions,
    /// The protocols that it knows.
    pub transports: Transports,
    /// Of each element, which is `float32`.
    pub shape: Vec<u64>,
    /// Whether the op that reads is on the GPU.
    pub is_on_gpu: bool,
}

/// What a client has seen so far.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// The elements, in the order that the program got them.
    pub delivered: Vec<u64>,
    /// Those that it will never get.
    pub lost: Vec<u64>,
    /// How often a worker's protocol was given up for gRPC.
    pub fallbacks: u64,
    /// How often a read was tried again.
    pub retries: u64,
    /// The latest protocol, by worker.
    pub protocols: BTreeMap<usize, String>,
    /// Nanoseconds since fetching began, at the latest happening.
    pub elapsed: u64,
    /// Those of them in which the device ran no kernel.
    pub idle: u64,
}

impl Tally {
    /// The elements that were delivered more than once, in rising order.
    pub fn repeated(&self) -> Vec<u64> {
        let mut sorted = self.delivered.clone();
        sorted.sort_unstable();
        sorted.chunk_by(|a, b| a == b).filter(|run| run.len() > 1).map(|run| run[0]).collect()
    }
}

/// How things stood when fetching began.
#[derive(Clone, Copy)]
struct Fetching {
    began: u64,
    busy_time: u64,
    thread: u16,
}

/// A data service, and the client that reads from it. Element `i` is a tensor full of `i`.
pub struct DataClient {
    simulation: Rc<Simulation>,
    service: RefCell<Service>,
    shape: Vec<u64>,
    is_on_gpu: bool,
    /// The service's row in the recording.
    row: u32,
    made_at: u64,
    tally: RefCell<Tally>,
    fetching: Cell<Option<Fetching>>,
    arrival: Monitor,
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self::Library(status.to_string())
    }
}

impl DataClient {
    /// Elements go to the current stream. Of `faults`, it takes those that are meant for it.
    pub fn new(
        simulation: Rc<Simulation>,
        plan: ServicePlan,
        faults: &[InjectedFault],
    ) -> Result<Rc<Self>, Failure> {
        let ServicePlan { cluster, options, transports, shape, is_on_gpu } = plan;
        simulation.charge((10 + cluster.workers.len() as u64) * price::EVENT)?;
        let device = is_on_gpu.then(|| {
            Rc::new(OpDevice {
                simulation: simulation.clone(),
                stream: simulation.current_stream(),
            })
        });
        let context = IteratorContext {
            accelerator: device.clone().map(|device| device as _),
            allocator: device.map(|device| device as _),
        };
        let mut service = Service::new(cluster, options, transports, context)?;
        let row = simulation.machine().recorder().service_made(service.cluster(), is_on_gpu);
        let made_at = simulation.machine().now();
        service.advance_to(made_at);
        for fault in faults.iter().filter(|fault| fault.service == row) {
            // An edit to the program may have taken the worker away.
            _ = service.inject(fault.at, fault.worker, fault.fault);
        }
        Ok(Rc::new(Self {
            simulation,
            service: RefCell::new(service),
            shape,
            is_on_gpu,
            row,
            made_at,
            tally: RefCell::default(),
            fetching: Cell::new(None),
            arrival: Monitor::default(),
        }))
    }

    /// Do not hold it while the simulation goes on.
    pub fn tally(&self) -> Ref<'_, Tally> {
        self.tally.borrow()
    }

    /// The fault comes this many nanoseconds after the service was made.
    pub fn inject(&self, after: u64, worker: usize, fault: Fault) -> Result<(), Failure> {
        self.simulation.charge(price::EVENT)?;
        let at = self.made_at.saturating_add(after);
        Ok(self.with_service(|service| service.inject(at, worker, fault))??)
    }

    /// Brings the service up to this thread's clock, makes a call, and records all that happened.
    pub fn with_service<T>(&self, call: impl FnOnce(&mut Service) -> T) -> Result<T, Failure> {
        let simulation = &self.simulation;
        // What the service has done by now depends on the time that every other move took.
        simulation.touch(Resource::Everything, Access::Write);
        let now = simulation.machine().now();
        let mut service = self.service.borrow_mut();
        while let Some(due) = service.next_due().filter(|&due| due <= now) {
            simulation.charge(price::EVENT)?;
            service.advance_to(due);
            self.record_happenings(&mut service);
        }
        service.advance_to(now);
        let result = call(&mut service);
        self.record_happenings(&mut service);
        if !service.is_pending() {
            simulation.signal(&self.arrival, usize::MAX);
        }
        if let Some(fetching) = self.fetching.get() {
            simulation.machine().wake(fetching.thread);
        }
        Ok(result)
    }

    fn record_happenings(&self, service: &mut Service) {
        let mut machine = self.simulation.machine();
        let mut tally = self.tally.borrow_mut();
        for happening in service.take_happenings() {
            match happening.kind {
                Kind::Delivered => tally.delivered.push(happening.value),
                Kind::Lost => tally.lost.push(happening.value),
                Kind::FellBack => tally.fallbacks += 1,
                Kind::Retrying => tally.retries += 1,
                Kind::Connected => {
                    tally.protocols.insert(happening.worker, happening.text.clone());
                }
                _ => {}
            }
            // The wait for the last heartbeat starves nothing.
            if let Some(fetching) = self.fetching.get().filter(|_| happening.kind != Kind::Ended) {
                let busy = machine.busy_time().saturating_sub(fetching.busy_time);
                tally.elapsed = machine.now().saturating_sub(fetching.began);
                tally.idle = tally.elapsed.saturating_sub(busy);
            }
            let times = (tally.elapsed, tally.idle);
            machine.recorder().service_event(self.row, &happening, service.limit(), times);
        }
    }

    /// TensorFlow's `GetNext`. `None` at the end of the data.
    pub async fn next(self: &Rc<Self>) -> Result<Option<OwnedView>, Failure> {
        self.begin_fetching()?;
        loop {
            self.simulation.take_turns().await;
            match self.with_service(Service::try_next)?? {
                Next::Element(element) => return self.tensor_of(element).map(Some),
                Next::End => return Ok(None),
                Next::Pending => {
                    let has_news = || !self.service.borrow().is_pending();
                    self.simulation.wait_at(&self.arrival, "the next element", has_news).await;
                }
                Next::Never(why) => {
                    let is_stuck = || self.service.borrow().is_stuck();
                    self.simulation
                        .wait_for_help(&self.arrival, "the next element", is_stuck)
                        .await?;
                    if is_stuck() {
                        let message = format!("the data service can never finish: {why}");
                        return Err(Failure::Deadlock(message));
                    }
                }
            }
        }
    }

    fn begin_fetching(self: &Rc<Self>) -> Result<(), Failure> {
        if self.fetching.get().is_none() {
            let body = Box::pin(fetch(self.simulation.clone(), Rc::downgrade(self)));
            let thread = self.simulation.spawn("data client", ThreadKind::Library, body)?;
            let machine = self.simulation.machine();
            let fetching =
                Fetching { began: machine.now(), busy_time: machine.busy_time(), thread };
            self.fetching.set(Some(fetching));
        }
        Ok(())
    }

    /// An element that came to host memory still has to be copied to the op's device.
    fn tensor_of(&self, element: Element) -> Result<OwnedView, Failure> {
        let simulation = &self.simulation;
        if let Some(block) = element.payload.as_ref().map(block_of) {
            return Ok(OwnedView { view: block.view(DType::F32, &self.shape), block });
        }
        let allocate =
            |place| simulation.allocate_view(place, DType::F32, &self.shape, "element(…)");
        let received = allocate(Place::Pageable)?;
        let value = Number::Float(element.value as f64);
        simulation.launch("decode", Kernel::fill(received.view.clone(), value));
        if !self.is_on_gpu {
            return Ok(received);
        }
        let tensor = allocate(Place::Device)?;
        simulation.copy(received.view, tensor.view.clone(), true);
        Ok(tensor)
    }
}

/// The client's thread, which lasts for as long as the program keeps the service.
async fn fetch(simulation: Rc<Simulation>, client: Weak<DataClient>) -> Result<(), Failure> {
    while let Some(client) = client.upgrade() {
        let due = client.with_service(|service| service.next_due())?;
        drop(client);
        simulation.give_host_a_turn().await?;
        simulation.machine().park_until(due);
        simulation.give_way().await;
    }
    Ok(())
}
