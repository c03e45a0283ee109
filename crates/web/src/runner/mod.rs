//! Runs happen in a worker. This is what the page and the worker say to each other.

pub mod client;
pub mod worker;

use millpond_core::alloc::AllocatorSettings;
use millpond_script::Report;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// These override the program's own.
    pub allocator: AllocatorSettings,
    pub max_steps: Option<u64>,
    pub use_gpu: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Request {
    Run {
        source: String,
        settings: Settings,
    },
    /// The file's bytes come beside it.
    Replay {
        name: String,
        settings: AllocatorSettings,
    },
    Stop,
}

/// A recording's bytes come beside `Ran` and `Replayed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// If the GPU was asked for, `gpu` is the adapter's name, or why there is none.
    Ran {
        report: Report,
        gpu: Option<Result<String, String>>,
    },
    Replayed {
        settings: AllocatorSettings,
        summary: String,
    },
    /// The file to replay is a program instead.
    Program {
        source: String,
    },
    Failed {
        message: String,
    },
}
