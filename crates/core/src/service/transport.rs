//! Transports, and what they may know of the device that they feed.

use super::{Code, Status};
use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

/// An element's block of device memory, in whatever form the allocator gives it.
pub type Payload = Rc<dyn Any>;

/// Where a direct transport gets device memory.
pub trait DeviceAllocator {
    /// A block of `bytes` for the element of this number. An error fails the read.
    fn allocate(&self, element: u64, bytes: u64) -> Result<Payload, Status>;
}

/// The stream and the event manager of the GPU that the reading op is on.
pub trait Accelerator {
    /// The GPU's number.
    fn gpu_id(&self) -> u32;

    /// Queues the element's arrival in its block.
    fn copy_in(&self, element: u64, block: &Payload);

    /// When the block is dropped, it is to go back through the event manager.
    fn release_after_stream(&self, block: &Payload);
}

/// What travels from the op's device to every transfer client. On a CPU there is no accelerator.
#[derive(Clone, Default)]
pub struct IteratorContext {
    /// `None` on a CPU.
    pub accelerator: Option<Rc<dyn Accelerator>>,
    /// The device's allocator, if the op passes it on.
    pub allocator: Option<Rc<dyn DeviceAllocator>>,
}

/// What a factory is given.
#[derive(Clone)]
#[non_exhaustive]
pub struct TransferConfig {
    /// The server's.
    pub address: String,
    /// What is known of the reading op's device.
    pub context: IteratorContext,
}

/// Reads from one worker.
pub trait TransferClient {
    /// Nanoseconds from asking for an element that is ready to having it.
    fn transfer_time(&self, bytes: u64) -> u64;

    /// Judges a server's [compatibility text](super::Server::compatibility). By default any is
    /// accepted.
    fn check_compatibility(&self, _server: &str) -> Result<(), Status> {
        Ok(())
    }

    /// Takes delivery. `None` leaves the element in host memory. After an error the worker still
    /// has the element.
    fn receive(&mut self, _element: u64, _bytes: u64) -> Result<Option<Payload>, Status> {
        Ok(None)
    }

    /// Called once if the iterator is cancelled.
    fn cancel(&mut self) {}
}

/// Makes a protocol's client for one worker. If it fails, the task falls back to gRPC where it can.
pub type Factory = Rc<dyn Fn(&TransferConfig) -> Result<Box<dyn TransferClient>, Status>>;

/// A transport that is described by its speed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Link {
    /// The nanoseconds that a transfer takes, however small.
    pub latency: u64,
    /// Bytes a nanosecond, which is GB/s.
    pub bandwidth: f64,
    /// Whether it delivers into device memory, which it cannot do without an accelerator and an
    /// allocator.
    pub is_direct: bool,
}

struct LinkClient {
    link: Link,
    device: Option<(Rc<dyn Accelerator>, Rc<dyn DeviceAllocator>)>,
}

impl Link {
    const GRPC: Self = Self { latency: 200_000, bandwidth: 1.0, is_direct: false };
    const LOCAL: Self = Self { latency: 2_000, bandwidth: f64::INFINITY, is_direct: false };
    /// Millpond's own, in the manner of RDMA. TensorFlow ships none.
    pub const DIRECT: Self = Self { latency: 20_000, bandwidth: 12.5, is_direct: true };

    /// For [`Transports::register`].
    pub fn factory(self) -> Factory {
        Rc::new(move |TransferConfig { context, .. }| {
            let device = context
                .accelerator
                .clone()
                .zip(context.allocator.clone())
                .filter(|_| self.is_direct);
            if self.is_direct && device.is_none() {
                return Err(Code::FailedPrecondition
                    .with("it needs an accelerator, and the op is on a CPU"));
            }
            Ok(Box::new(LinkClient { link: self, device }))
        })
    }
}

impl TransferClient for LinkClient {
    fn transfer_time(&self, bytes: u64) -> u64 {
        self.link.latency.saturating_add((bytes as f64 / self.link.bandwidth) as u64)
    }

    fn check_compatibility(&self, server: &str) -> Result<(), Status> {
        if server.is_empty() {
            Ok(())
        } else {
            Err(Code::FailedPrecondition.with(format!("its server is {server}")))
        }
    }

    fn receive(&mut self, element: u64, bytes: u64) -> Result<Option<Payload>, Status> {
        let Some((accelerator, allocator)) = &self.device else { return Ok(None) };
        let block = allocator.allocate(element, bytes)?;
        accelerator.copy_in(element, &block);
        accelerator.release_after_stream(&block);
        Ok(Some(block))
    }
}

/// Factories by name. `grpc`, `local` and `direct` are there from the start.
#[derive(Clone)]
pub struct Transports(BTreeMap<String, Factory>);

impl Default for Transports {
    fn default() -> Self {
        let links = [("grpc", Link::GRPC), ("local", Link::LOCAL), ("direct", Link::DIRECT)];
        Self(links.map(|(name, link)| (name.to_owned(), link.factory())).into())
    }
}

impl Transports {
    /// Says whether the name was free. If it was not, the first factory stays.
    pub fn register(&mut self, name: &str, factory: Factory) -> bool {
        let is_free = !self.0.contains_key(name);
        self.0.entry(name.to_owned()).or_insert(factory);
        is_free
    }

    pub(super) fn build(
        &self,
        name: &str,
        config: &TransferConfig,
    ) -> Result<Box<dyn TransferClient>, Status> {
        let factory = self.0.get(name).ok_or_else(|| {
            let known = self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Code::NotFound.with(format!(
                "No data transfer client factory has been registered for name {name}. The known \
                 names are: {known}"
            ))
        })?;
        factory(config)
    }
}
