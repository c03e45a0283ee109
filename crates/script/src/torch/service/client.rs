//! A data service on the simulated clock. Its client has a thread of its own, so it fetches while the program computes.

use crate::fault::{Cause, Fault, Outcome, exception};
use crate::torch::making::fill;
use crate::torch::tensor::{Storage, Tensor};
use crate::torch::transfer::copy_into;
use crate::vm::{Duty, Monitor, Vm, cost};
use millpond_core::alloc::StreamId;
use millpond_core::service::{
    Accelerator, Code, DeviceAllocator, Element, Kind, Next, Payload, Service, Status,
};
use millpond_gpu_sim::{Access, DType, Kernel, Machine, Number, Place, Resource, View};
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

/// The device of the op that reads, as its transfer clients see it.
pub(super) struct OpDevice {
    pub machine: Rc<RefCell<Machine>>,
    pub stream: StreamId,
}

fn storage(block: &Payload) -> Rc<Storage> {
    block.clone().downcast().expect("it came from this allocator")
}

impl DeviceAllocator for OpDevice {
    fn allocate(&self, element: u64, bytes: u64) -> Result<Payload, Status> {
        let buffer = self.machine.borrow_mut().allocate(
            Place::Device,
            bytes,
            self.stream,
            &format!("#{element}"),
        );
        Ok(Storage::owning(
            buffer.map_err(|failure| Code::ResourceExhausted.with(failure.to_string()))?,
        ))
    }
}

impl Accelerator for OpDevice {
    fn gpu_id(&self) -> u32 {
        0
    }

    fn copy_in(&self, element: u64, block: &Payload) {
        let buffer = &storage(block).buffer;
        let out = View::row_major(buffer.clone(), DType::F32, &[buffer.bytes / 4]);
        self.machine.borrow_mut().receive(
            self.stream,
            "receive",
            Kernel::fill(out, Number::Float(element as f64)),
        );
    }

    fn release_after_stream(&self, block: &Payload) {
        self.machine.borrow_mut().free_after_stream(&storage(block).buffer, self.stream);
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub delivered: Vec<u64>,
    pub lost: Vec<u64>,
    pub fallbacks: u64,
    pub retries: u64,
    /// By worker.
    pub protocols: std::collections::BTreeMap<usize, String>,
    /// Nanoseconds since fetching began, and those in which the device ran no kernel, at the latest happening.
    pub times: (u64, u64),
}

pub(crate) struct Client {
    pub(super) service: RefCell<Service>,
    /// What a worker that joins is like.
    pub(super) model: millpond_core::service::Worker,
    pub(super) shape: Vec<u64>,
    pub(super) is_on_gpu: bool,
    pub(super) row: u32,
    /// When it was made.
    pub(super) born: u64,
    pub(super) tally: RefCell<Tally>,
    /// The clock and the device's busy time when fetching began, and the thread that fetches.
    pub(super) began: Cell<Option<(u64, u64, u16)>>,
    pub(super) arrival: Monitor,
}

pub(super) fn raised(status: Status) -> Fault {
    exception!(RuntimeError, "{status}")
}

impl Vm {
    /// Brings the service up to this thread's clock, makes a call, and records all that happened.
    pub(super) fn with_service<T>(
        &self,
        client: &Client,
        call: impl FnOnce(&mut Service) -> T,
    ) -> Outcome<T> {
        // What the service has done by now depends on the time that every other move took.
        self.touch(Resource::Everything, Access::Write);
        let (now, mut service, mut tally) =
            (self.machine().now(), client.service.borrow_mut(), client.tally.borrow_mut());
        while let Some(due) = service.next_due().filter(|&due| due <= now) {
            self.charge(cost::EVENT)?;
            service.advance_to(due);
            self.record_happenings(client, &mut service, &mut tally);
        }
        service.advance_to(now);
        let result = call(&mut service);
        self.record_happenings(client, &mut service, &mut tally);
        if !service.is_pending() {
            self.signal(&client.arrival, usize::MAX);
        }
        client.began.get().into_iter().for_each(|(.., thread)| self.machine().wake(thread));
        Ok(result)
    }

    fn record_happenings(&self, client: &Client, service: &mut Service, tally: &mut Tally) {
        let mut machine = self.machine();
        for happening in service.take_happenings() {
            match happening.kind {
                Kind::Delivered => tally.delivered.push(happening.value),
                Kind::Lost => tally.lost.push(happening.value),
                Kind::FellBack => tally.fallbacks += 1,
                Kind::Retrying => tally.retries += 1,
                Kind::Connected => {
                    _ = tally.protocols.insert(happening.worker, happening.text.clone())
                }
                _ => {}
            }
            // The wait for the last heartbeat starves nothing.
            if let Some((start, busy, _)) =
                client.began.get().filter(|_| happening.kind != Kind::Ended)
            {
                let elapsed = machine.now().saturating_sub(start);
                tally.times =
                    (elapsed, elapsed.saturating_sub(machine.busy_time().saturating_sub(busy)));
            }
            machine.recorder().service_event(client.row, &happening, service.limit(), tally.times);
        }
    }

    pub async fn fetch_elements(&self, client: Weak<Client>) -> Outcome<()> {
        while let Some(own) = client.upgrade() {
            let due = self.with_service(&own, |service| service.next_due())?;
            drop(own);
            self.bury().await?;
            self.give_host_a_turn().await?;
            self.machine().park_until(due);
            self.give_way().await;
        }
        Ok(())
    }

    /// `GetNext`.
    pub(super) async fn next_element(&self, client: &Rc<Client>) -> Outcome<Option<Tensor>> {
        if client.began.get().is_none() {
            let thread = self.start_thread("data client", Duty::Fetch(Rc::downgrade(client)))?;
            let machine = self.machine();
            client.began.set(Some((machine.now(), machine.busy_time(), thread)));
        }
        loop {
            self.take_turns().await;
            match self.with_service(client, Service::try_next)?.map_err(raised)? {
                Next::Element(element) => return self.tensor_of(client, element).map(Some),
                Next::End => return Ok(None),
                Next::Never(why) => {
                    let is_stuck = || client.service.borrow().is_stuck();
                    self.wait_for_help(&client.arrival, "the next element", is_stuck).await?;
                    if is_stuck() {
                        return Err(Fault::new(Cause::Deadlock(format!(
                            "the data service can never finish: {why}"
                        ))));
                    }
                }
                Next::Pending => {
                    self.wait_at(&client.arrival, "the next element", Rc::default(), || {
                        !client.service.borrow().is_pending()
                    })
                    .await;
                }
            }
        }
    }

    /// An element that came to host memory still has to be copied to the op's device.
    fn tensor_of(&self, client: &Client, element: Element) -> Outcome<Tensor> {
        if let Some(storage) = element.payload.as_ref().map(storage) {
            return Ok(Tensor {
                view: View::row_major(storage.buffer.clone(), DType::F32, &client.shape),
                storage,
            });
        }
        let received = self.new_tensor(&client.shape, DType::F32, Place::Pageable, "element")?;
        fill(self, "decode", &received, Number::Float(element.value as f64))?;
        if !client.is_on_gpu {
            return Ok(received);
        }
        let tensor = self.new_tensor(&client.shape, DType::F32, Place::Device, "element")?;
        copy_into(self, &tensor, &received, true).map(|()| tensor)
    }
}
