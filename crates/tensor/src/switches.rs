//! The global flags by which a program steers PyTorch's choice of kernels.

use crate::Context;
use std::cell::RefCell;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    FlashAttention,
    EfficientAttention,
    MathAttention,
    CudnnAttention,
    /// Whether math attention keeps halves as they are, where it would widen them.
    HalfMathAttention,
    Cudnn,
    Deterministic,
}

impl Switch {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "flash attention" => Self::FlashAttention,
            "efficient attention" => Self::EfficientAttention,
            "math attention" => Self::MathAttention,
            "cudnn attention" => Self::CudnnAttention,
            "half math attention" => Self::HalfMathAttention,
            "cudnn" => Self::Cudnn,
            "deterministic" => Self::Deterministic,
            _ => return None,
        })
    }

    fn starts_on(self) -> bool {
        !matches!(self, Self::HalfMathAttention | Self::Deterministic)
    }
}

#[derive(Default)]
struct Switches {
    flipped: RefCell<Vec<Switch>>,
    /// The kernels of attention that are tried before the others.
    preferred: RefCell<Vec<Switch>>,
}

impl Context {
    pub fn is_on(&self, switch: Switch) -> bool {
        switch.starts_on() != self.family::<Switches>().flipped.borrow().contains(&switch)
    }

    pub fn turn(&self, switch: Switch, is_on: bool) {
        let switches = self.family::<Switches>();
        let mut flipped = switches.flipped.borrow_mut();
        flipped.retain(|&other| other != switch);
        flipped.extend((is_on != switch.starts_on()).then_some(switch));
    }

    pub fn prefer_attention(&self, kernels: Vec<Switch>) {
        self.family::<Switches>().preferred.replace(kernels);
    }

    pub(crate) fn preferred_attention(&self) -> Vec<Switch> {
        self.family::<Switches>().preferred.borrow().clone()
    }
}
