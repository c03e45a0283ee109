//! TensorFlow's data service: a dispatcher, workers and one client, on a clock that the caller
//! moves.
//!
//! ```
//! use millpond_core::service::{
//!     Cluster, IteratorContext, Next, Policy, ReadOptions, Service, Transports,
//! };
//!
//! let cluster = Cluster::new(3, 10, Policy::Dynamic);
//! let context = IteratorContext::default();
//! let options = ReadOptions::default();
//! let mut service = Service::new(cluster, options, Transports::default(), context)?;
//! let mut seen = 0;
//! while let Next::Element(_) = service.wait_for_next()? {
//!     seen += 1;
//! }
//! assert_eq!(seen, 10);
//! # Ok::<(), millpond_core::service::Status>(())
//! ```

mod client;
mod cluster;
mod faults;
mod happening;
mod options;
mod protocols;
mod status;
mod transport;

pub use client::{Element, Next, Service};
pub use cluster::{Cluster, Policy, Server, Worker};
pub use faults::Fault;
pub use happening::{Happening, Kind};
pub use options::{ReadOptions, Target};
pub use status::{Code, Status};
pub use transport::{
    Accelerator, DeviceAllocator, Factory, IteratorContext, Link, Payload, TransferClient,
    TransferConfig, Transports,
};
