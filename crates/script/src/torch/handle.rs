//! The objects of the runtime other than tensors.

use super::tensor::Storage;
use crate::fault::{Fault, Outcome, raise};
use crate::value::Value;
use crate::vm::Monitor;
use millpond_core::alloc::StreamId;
use millpond_gpu_sim::Event;
use std::cell::Cell;
use std::rc::Rc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Device {
    Cpu,
    /// There is one GPU, but `cuda` and `cuda:0` print and compare differently.
    Cuda {
        has_index: bool,
    },
}

pub(crate) enum Handle {
    Device(Device),
    Stream(StreamId),
    /// What `torch.cuda.stream` gives; `None` keeps the current stream.
    StreamContext(Option<StreamId>),
    Event {
        is_timed: bool,
        latest: Cell<Option<Event>>,
    },
    /// A context manager or decorator that has nothing to do here.
    Inert,
    /// What `get_device_properties` gives.
    Properties,
    Manager,
    Graph(Box<std::cell::RefCell<super::graph::GraphObject>>),
    Service(Rc<super::Client>),
    Transformer(Box<std::cell::RefCell<super::transformer::Transformer>>),
    Thread(super::threading::ThreadObject),
    /// A lock, and the thread that holds it.
    Lock {
        monitor: Monitor,
        holder: Rc<Cell<Option<u16>>>,
        line: u32,
    },
    /// `threading.Event`.
    Flag {
        monitor: Monitor,
        is_set: Cell<bool>,
        /// How often it has been set.
        sets: Cell<u64>,
        line: u32,
    },
    /// A raw allocation, and the size of its block.
    Block {
        storage: Rc<Storage>,
        size: u64,
        is_freed: Cell<bool>,
    },
}

impl Handle {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Device(_) => "device",
            Self::Stream(_) => "Stream",
            Self::StreamContext(_) => "StreamContext",
            Self::Event { .. } => "Event",
            Self::Inert => "context",
            Self::Manager => "EventManager",
            Self::Graph(_) => "Graph",
            Self::Service(_) => "DataService",
            Self::Transformer(_) => "Transformer",
            Self::Thread(_) => "Thread",
            Self::Lock { .. } => "Lock",
            Self::Flag { .. } => "ThreadEvent",
            Self::Properties => "DeviceProperties",
            Self::Block { .. } => "Block",
        }
    }

    /// What decides equality, for those that are not compared by identity.
    pub fn key(&self) -> Option<(bool, u32)> {
        match self {
            Self::Device(Device::Cpu) => Some((false, 0)),
            Self::Device(Device::Cuda { has_index }) => Some((false, 1 + u32::from(*has_index))),
            Self::Stream(stream) => Some((true, stream.0)),
            _ => None,
        }
    }

    pub fn repr(&self) -> String {
        match self {
            Self::Device(Device::Cuda { has_index: true }) => {
                "device(type='cuda', index=0)".to_owned()
            }
            Self::Device(_) => format!("device(type='{}')", self.str()),
            Self::Stream(stream) => {
                format!("<torch.cuda.Stream device=cuda:0 cuda_stream={:#x}>", stream.0)
            }
            Self::Block { storage, size, .. } => {
                format!("<millpond.Block address={:#x} size={size}>", storage.buffer.address)
            }
            _ => format!("<{} object>", self.kind()),
        }
    }

    pub fn str(&self) -> String {
        match self {
            Self::Device(Device::Cpu) => "cpu".to_owned(),
            Self::Device(Device::Cuda { has_index }) => {
                if *has_index { "cuda:0" } else { "cuda" }.to_owned()
            }
            _ => self.repr(),
        }
    }
}

impl Value {
    pub(super) fn handle(&self) -> Option<&Handle> {
        if let Self::Handle(handle) = self { Some(handle) } else { None }
    }

    pub(super) fn device(&self) -> Outcome<Device> {
        let another = || {
            Err(Fault::not_modelled(
                "A device other than the CPU and `cuda:0`",
                "There is one GPU.",
            ))
        };
        match (self, self.handle()) {
            (_, Some(Handle::Device(device))) => Ok(*device),
            (Self::Int(0), _) => Ok(Device::Cuda { has_index: true }),
            (Self::Int(_), _) => another(),
            (Self::Str(text), _) => match &**text {
                "cpu" | "cpu:0" => Ok(Device::Cpu),
                "cuda" | "cuda:0" => Ok(Device::Cuda { has_index: text.len() > 4 }),
                _ if ["cuda:", "meta", "mps", "xpu", "xla"]
                    .iter()
                    .any(|kind| text.starts_with(kind)) =>
                {
                    another()
                }
                _ => raise!(
                    RuntimeError,
                    "Expected one of cpu, cuda device type at start of device string: {text}"
                ),
            },
            _ => raise!(
                TypeError,
                "argument 'device' must be torch.device, not {}",
                self.type_name()
            ),
        }
    }

    /// Checks the optional `device` argument of a `torch.cuda` function.
    pub(super) fn names_the_gpu(&self) -> Outcome<()> {
        match self.given().map(Self::device).transpose()? {
            Some(Device::Cpu) => raise!(ValueError, "Expected a cuda device, but got: cpu"),
            _ => Ok(()),
        }
    }

    pub(super) fn stream(&self) -> Outcome<StreamId> {
        match self.handle() {
            Some(Handle::Stream(stream)) => Ok(*stream),
            _ => raise!(TypeError, "expected a torch.cuda.Stream, not {}", self.type_name()),
        }
    }
}
