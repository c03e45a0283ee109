//! The `millpond` module: what PyTorch has no words for.

mod allocator;
mod arguments;
mod graphs;
mod manager;
mod resources;
mod service;
mod transformer;

use crate::torch::bridge;
use millpond_python::Library;

pub(crate) static MODULE: (&str, Library) = (
    "millpond",
    Library::new()
        .members(&[
            allocator::sizes,
            allocator::FUNCTIONS,
            manager::FUNCTIONS,
            bridge::SOLVER,
            graphs::FUNCTIONS,
            resources::FUNCTIONS,
            service::FUNCTIONS,
        ])
        .classes(&[
            &allocator::BLOCK,
            &manager::EVENT_MANAGER,
            &graphs::GRAPH,
            &service::DATA_SERVICE,
            &transformer::TRANSFORMER,
        ]),
);
