//! Random numbers.

use crate::prelude::*;
use crate::{Context, Device};
use std::cell::Cell;
use std::rc::Rc;

pub(super) const OPERATORS: &[Operator] = &[];

/// `torch.Generator`.
pub struct Generator {
    device: Device,
    seed: Cell<u64>,
}

struct Defaults([Rc<Generator>; 2]);

impl Default for Defaults {
    fn default() -> Self {
        Self([Device::Cpu, Device::Cuda].map(Generator::new))
    }
}

impl Generator {
    pub fn new(device: Device) -> Rc<Self> {
        Rc::new(Self { device, seed: Cell::new(0) })
    }

    /// The one that serves a device when a call names none.
    pub fn default_for(context: &Context, device: Device) -> Rc<Self> {
        context.family::<Defaults>().0[device as usize].clone()
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn manual_seed(&self, seed: u64) {
        self.seed.set(seed);
    }

    pub fn initial_seed(&self) -> u64 {
        self.seed.get()
    }
}
