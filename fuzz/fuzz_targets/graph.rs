//! Symbol JSON and ONNX, with their shapes worked out and a run of them.

#![no_main]

use millpond_core::graph::Shapes;
use millpond_files::{declares_graph, read_graph};
use millpond_gpu_sim::run_graph;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    declares_graph(bytes);
    let Ok(graph) = read_graph(bytes) else { return };
    Shapes::of(&graph);
    pollster::block_on(run_graph("g", graph, Default::default(), Default::default()));
});
