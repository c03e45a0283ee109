//! How the time of graphs, data services, strided writes and a fragmented allocator grows with
//! their size.

use millpond_core::alloc::{Allocator, AllocatorSettings, MockDevice, StreamId};
use millpond_core::service::{Cluster, Fault, Next, Policy, ReadOptions, Service};
use millpond_core::units::MIB;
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
for element in millpond.DataService(100, SIZE, policy='dynamic', shape=(4,), device='cpu', \
    jitter=0.5):
    pass";

const COLUMNS: &str = "import torch
n = round(SIZE ** 0.5)
x = torch.empty(n, n, device='cuda')
for i in range(n):
    x[:, i] = i % 8
x.sum().item()";

/// A caching allocator on a full device, with every other block freed.
fn with_holes(conf: &str, blocks: u64, size: u64) -> (Box<dyn Allocator>, MockDevice) {
    let mut settings = AllocatorSettings::default();
    settings.conf = Some(conf.to_owned());
    settings.capacity = Some((blocks * size).next_multiple_of(2 * MIB));
    let (mut allocator, mut device) = settings.build().unwrap();
    let held: Vec<_> =
        std::iter::from_fn(|| allocator.allocate(&mut device, size, StreamId::DEFAULT).ok()?)
            .collect();
    held.iter().step_by(2).for_each(|block| allocator.free(&mut device, block.address).unwrap());
    (allocator, device)
}

fn too_small(blocks: u64) {
    let (mut allocator, mut device) = with_holes("", blocks, 64 << 10);
    (0..blocks / 2).for_each(|_| {
        assert!(allocator.allocate(&mut device, 128 << 10, StreamId::DEFAULT).is_err())
    });
}

fn past_unmapped_holes(blocks: u64) {
    let (mut allocator, mut device) = with_holes("expandable_segments:True", blocks, 20 * MIB);
    allocator.empty_cache(&mut device);
    (0..blocks / 4).for_each(|_| {
        assert!(allocator.allocate(&mut device, 40 * MIB, StreamId::DEFAULT).is_ok())
    });
}

fn in_scenario(source: &str, size: u64) {
    let mut options = Options::default();
    options.max_steps = u64::MAX;
    assert_eq!(
        pollster::block_on(run(&source.replace("SIZE", &size.to_string()), &options))
            .report
            .problem,
        None
    );
}

fn as_library(elements: u64) {
    let mut cluster = Cluster::new(100, elements, Policy::Data);
    cluster.jitter = 0.5;
    let mut service =
        Service::new(cluster, ReadOptions::default(), Default::default(), Default::default())
            .unwrap();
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
    report("Nodes built, attached and run in a scenario", [10_000, 100_000], |size| {
        in_scenario(GRAPH, size)
    });
    report("Elements of a tensor filled by columns", [262_144, 2_621_440], |size| {
        in_scenario(COLUMNS, size)
    });
    report("Blocks on a device that is too small", [50_000, 500_000], too_small);
    report("Blocks of an expandable segment with holes", [50_000, 500_000], past_unmapped_holes);
    report("Elements over 100 workers, as a library", [100_000, 1_000_000], as_library);
    report("Elements over 100 workers, in a scenario", [100_000, 1_000_000], |size| {
        in_scenario(SERVICE, size)
    });
}
