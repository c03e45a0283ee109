//! Symbol JSON and ONNX, with their shapes worked out and a run of them.

#![no_main]

use millpond_core::graph::Shapes;
use millpond_files::{declares_graph, read_graph};
use std::rc::Rc;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    declares_graph(bytes);
    let Ok(graph) = read_graph(bytes) else { return };
    Shapes::of(&graph);
    let mut options = millpond_fuzz::brief();
    options.open_graph = Some(Rc::new(move |_| Ok(graph.clone())));
    pollster::block_on(millpond_script::run(
        "import millpond; millpond.load_graph('g').run()",
        &options,
    ));
});
