//! How the time of a graph and of a data service grows with their size.

use millpond_core::service::{Cluster, Fault, Next, Policy, ReadOptions, Service};
use millpond_script::{Options, run};
use std::time::Instant;

/// Two branches that join again and again.
const GRAPH: &str = "import millpond
graph = millpond.Graph(context='gpu')
x = graph.variable('x', (1, 8, 32, 32))
for i in range(SIZE // 4):
    left = graph.add('Convolution', x, kernel=(3, 3), pad=(1, 1), num_filter=8)
    right = graph.add('Dropout', graph.add('Activation', x))
    x = graph.add('elemwise_add', left, right)
graph.run()";

const SERVICE: &str = "import millpond
for element in millpond.DataService(100, SIZE, policy='dynamic', shape=(4,), device='cpu', jitter=0.5):
    pass";

fn in_scenario(source: &str, size: u64) {
    let mut options = Options::default();
    options.max_steps = u64::MAX;
    assert_eq!(pollster::block_on(run(&source.replace("SIZE", &size.to_string()), &options)).report.problem, None);
}

fn as_library(elements: u64) {
    let mut cluster = Cluster::new(100, elements, Policy::Data);
    cluster.jitter = 0.5;
    let mut service = Service::new(cluster, ReadOptions::default(), Default::default(), Default::default()).unwrap();
    service.inject(0, 7, Fault::Slow(2.0)).unwrap();
    let mut seen = 0;
    while let Next::Element(_) = service.wait_for_next().unwrap() {
        service.take_happenings();
        seen += 1;
    }
    assert_eq!(seen, elements);
}

fn report(name: &str, sizes: [u64; 2], work: impl Fn(u64)) {
    let times = sizes.map(|size| {
        let start = Instant::now();
        work(size);
        format!("{size}: {:.0} ms", start.elapsed().as_secs_f64() * 1e3)
    });
    println!("{name}. {}", times.join("; "));
}

fn main() {
    report("Nodes built, attached and run in a scenario", [10_000, 100_000], |size| in_scenario(GRAPH, size));
    report("Elements over 100 workers, as a library", [100_000, 1_000_000], as_library);
    report("Elements over 100 workers, in a scenario", [100_000, 1_000_000], |size| in_scenario(SERVICE, size));
}
