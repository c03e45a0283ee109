//! The device of the op that reads from a data service, as its transfer clients see it.

use crate::{Block, DType, Kernel, Number, Place, Simulation};
use millpond_core::alloc::StreamId;
use millpond_core::service::{Accelerator, Code, DeviceAllocator, Payload, Status};
use std::rc::Rc;

pub(super) struct OpDevice {
    pub simulation: Rc<Simulation>,
    pub stream: StreamId,
}

pub(super) fn block_of(payload: &Payload) -> Rc<Block> {
    payload.clone().downcast().expect("it came from this allocator")
}

impl DeviceAllocator for OpDevice {
    fn allocate(&self, element: u64, bytes: u64) -> Result<Payload, Status> {
        let name = format!("#{element}");
        match self.simulation.allocate_on(self.stream, Place::Device, bytes, &name) {
            Ok(block) => Ok(block),
            Err(failure) => Err(Code::ResourceExhausted.with(failure.to_string())),
        }
    }
}

impl Accelerator for OpDevice {
    fn gpu_id(&self) -> u32 {
        0
    }

    fn copy_in(&self, element: u64, payload: &Payload) {
        let out = block_of(payload).elements(DType::F32);
        let kernel = Kernel::fill(out, Number::Float(element as f64));
        self.simulation.machine().receive(self.stream, "receive", kernel);
    }

    fn release_after_stream(&self, payload: &Payload) {
        self.simulation.machine().free_after_stream(block_of(payload).buffer(), self.stream);
    }
}
