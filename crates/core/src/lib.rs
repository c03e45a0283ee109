//! The mechanisms that Millpond models. Each can be used alone, and its module has an example.
//!
//! Nothing here reads a file, a clock or a GPU, so every result is a pure function of its input.
//!
//! ```
//! use millpond_core::alloc::{Allocator, Caching, CachingConfig, MockDevice, StreamId};
//!
//! let mut device = MockDevice::new(80 << 30);
//! let mut allocator = Caching::new(CachingConfig::default());
//! let block = allocator.allocate(&mut device, 4, StreamId::DEFAULT)?.expect("not empty");
//! assert_eq!((block.size, allocator.stats().reserved), (512, 2 << 20));
//! # Ok::<(), millpond_core::alloc::OutOfMemory>(())
//! ```

#![warn(missing_docs)]

pub mod alloc;
pub mod event_manager;
pub mod graph;
pub mod linalg;
#[doc(hidden)]
pub mod recording;
pub mod service;
#[doc(hidden)]
pub mod units;
