//! The data service from a scenario.

mod client;

pub(crate) use client::Client;

use super::handle::{Device, Handle};
use super::tensor::{checked_bytes, sizes};
use crate::fault::{Fault, Outcome, exception, raise};
use crate::library::{Args, Entry, function, waiting};
use crate::value::Value;
use crate::vm::{Vm, cost};
use client::{OpDevice, raised};
use millpond_core::service::{
    self, Cluster, Code, IteratorContext, Link, Policy, ReadOptions, Server, Service, Worker,
};
use millpond_gpu_sim::DType;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::rc::Rc;

const MAX_WORKERS: i64 = 1_000;
const MAX_SPLIT: i64 = 100_000;

/// A fault from outside the program.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct InjectedFault {
    /// By the order in which the program makes them, from 0.
    pub service: u32,
    /// The number of one of its workers, from 0.
    pub worker: usize,
    /// Simulated nanoseconds.
    pub at: u64,
    /// What happens to that worker.
    pub fault: service::Fault,
}

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "millpond: DataService",
        "workers, elements, *, shape=(262144,), policy='off', produce=0.001, jitter=0.0, files=0, split_size=4, device='cuda', \
         protocol=None, default_protocol='grpc', offered=('direct',), target_workers='auto', local=(), colocated=(), \
         max_outstanding_requests=-1, heartbeat=0.01",
        "Workers and a client, to iterate over. Element i is a `float32` tensor full of i. [Data services](service.md) explains each argument.",
        make,
    )
    .constructor(),
    function("DataService: __iter__", "self", "", |_, a| Ok(a[0].clone())),
    waiting("DataService: __next__", "self", "", |vm, a| {
        Box::pin(async { vm.next_element(own(a)?).await?.map(Value::from).ok_or_else(|| Fault::builtin("StopIteration", "")) })
    }),
    function("DataService: slow", "self, worker, factor, *, at=0", "From `at` seconds after it was made, the worker is that many times slower.", |vm, a| {
        inject(vm, a, service::Fault::Slow(within(a, "factor", 1.0, 1e-3..=1e6)?))
    }),
    function("DataService: restart", "self, worker, *, at=0, downtime=0.005", "The worker goes down, and comes back having forgotten its progress.", |vm, a| {
        inject(vm, a, service::Fault::Restart(nanoseconds(a, "downtime", 0.005)?))
    }),
    function("DataService: kill", "self, worker, *, at=0", "The worker goes down for good.", |vm, a| inject(vm, a, service::Fault::Die)),
    function(
        "DataService: fail_read",
        "self, worker, code, *, at=0, after=0",
        "After that many more reads, one fails with a code such as `'Unavailable'` or `'Internal'`.",
        |vm, a| {
            let (name, names) = (a["code"].str()?, Vec::from_iter(Code::ALL.iter().map(|code| format!("{code:?}"))));
            let Some(index) = names.iter().position(|known| known.eq_ignore_ascii_case(&name.replace('_', ""))) else {
                return raise!(ValueError, "'{name}' is not a code: choose from {}", names.join(", "));
            };
            inject(vm, a, service::Fault::FailRead { code: Code::ALL[index], after: whole(a, "after", 0, i64::MAX)? })
        },
    ),
    function("DataService: make_incompatible", "self, worker", "Its servers, gRPC's aside, fail the client's check. Call it before the first element.", |vm, a| {
        inject(vm, a, service::Fault::Incompatible)
    }),
    function("DataService: add_worker", "self", "One more like the first, under a policy that is not static.", |vm, a| {
        let join = |service: &mut Service| match service.cluster().workers.len() as i64 {
            MAX_WORKERS => Err(Fault::limit(format!("the service passes the limit of {MAX_WORKERS} workers"))),
            _ => service.add_worker(own(a)?.model.clone()).map_err(raised),
        };
        vm.with_service(own(a)?, join)?.map(Value::from)
    }),
    function("DataService: cancel", "self", "Stops every read. Asking for an element then raises.", |vm, a| {
        vm.with_service(own(a)?, Service::cancel).map(Value::from)
    }),
    function(
        "DataService: stats",
        "self",
        "A dict of the lists `delivered`, `repeated`, `lost` and `protocols`; `fallbacks` and `retries`; and `seconds` and `idle_seconds`.",
        stats,
    ),
    function(
        "millpond: register_transport",
        "name, *, latency=0.0002, bandwidth=1e9, direct=False",
        "Adds a protocol, in seconds and bytes a second. A direct one delivers into device memory, and cannot be made on a CPU.",
        |vm, a| {
            let (name, bandwidth) = (a["name"].str()?, within(a, "bandwidth", 1e9, 1.0..=1e18)? / 1e9);
            vm.charge_text(name.len() + 1_000)?;
            let link = Link { latency: nanoseconds(a, "latency", 2e-4)?, bandwidth, is_direct: a["direct"].flag() };
            if !vm.runtime.transports.borrow_mut().register(name, link.factory()) {
                vm.runtime.note(&format!("The transport {name} is registered twice. The first stays, as in TensorFlow."));
            }
            Ok(Value::None)
        },
    ),
];

fn own(a: &Args) -> Outcome<&Rc<Client>> {
    if let Some(Handle::Service(client)) = a[0].handle() { Ok(client) } else { a.wrong_object() }
}

fn within(
    a: &Args,
    name: &str,
    default: f64,
    range: std::ops::RangeInclusive<f64>,
) -> Outcome<f64> {
    let complaint =
        || exception!(ValueError, "{name} must be between {} and {}", range.start(), range.end());
    Some(a[name].float_or(default)?).filter(|value| range.contains(value)).ok_or_else(complaint)
}

fn nanoseconds(a: &Args, name: &str, default_seconds: f64) -> Outcome<u64> {
    within(a, name, default_seconds, 0.0..=60_000.0).map(|seconds| (seconds * 1e9).round() as u64)
}

fn whole(a: &Args, name: &str, default: i64, most: i64) -> Outcome<u64> {
    let complaint = || exception!(ValueError, "{name} must be between 0 and {most}");
    Some(a[name].int_or(default)?)
        .filter(|value| (0..=most).contains(value))
        .map(|value| value as u64)
        .ok_or_else(complaint)
}

fn listed(a: &Args, name: &str) -> Outcome<Option<Vec<Value>>> {
    let items =
        a[name].given().map(|value| value.sequence().unwrap_or_else(|| vec![value.clone()]));
    if items.as_ref().is_some_and(|items| items.len() > MAX_WORKERS as usize) {
        raise!(ValueError, "{name} is too long")
    } else {
        Ok(items)
    }
}

/// With a plain worker, for any that join later.
fn cluster(a: &Args, element_bytes: u64) -> Outcome<(Cluster, Worker)> {
    let name = a["policy"].given().map_or(Ok("off"), Value::str)?;
    let Some(policy) =
        Policy::ALL.iter().copied().find(|policy| policy.name().eq_ignore_ascii_case(name))
    else {
        return raise!(
            ValueError,
            "'{name}' is not a policy: choose from {}",
            Vec::from_iter(Policy::ALL.iter().map(|policy| policy.name())).join(", ")
        );
    };
    let mut cluster = Cluster::new(
        whole(a, "workers", 0, MAX_WORKERS)? as usize,
        whole(a, "elements", 0, 1 << 50)?,
        policy,
    );
    cluster.elements = cluster.elements.filter(|_| a["elements"].given().is_some());
    (cluster.element_bytes, cluster.files) = (element_bytes, whole(a, "files", 0, 1_000_000)?);
    (cluster.split_size, cluster.jitter) =
        (whole(a, "split_size", 4, MAX_SPLIT)?, within(a, "jitter", 0.0, 0.0..=1.0)?);
    let mut model = Worker::default();
    model.produce = nanoseconds(a, "produce", 0.001)?;
    for protocol in listed(a, "offered")?.unwrap_or_else(|| vec!["direct".into()]) {
        if model.servers.len() > 16 || protocol.str()?.len() > 64 {
            return raise!(
                ValueError,
                "offered passes the limit of 16 protocols, with names of 64 bytes"
            );
        }
        model.servers.push(Server::new(protocol.str()?));
    }
    cluster.workers.fill(model.clone());
    for name in ["local", "colocated"] {
        for index in listed(a, name)?.unwrap_or_default() {
            let index = index.int()?;
            let worker =
                usize::try_from(index).ok().and_then(|index| cluster.workers.get_mut(index));
            let worker = worker.ok_or_else(|| {
                exception!(ValueError, "{name} names worker {index}, which does not exist")
            })?;
            *(if name == "local" { &mut worker.is_local } else { &mut worker.is_colocated }) = true;
        }
    }
    Ok((cluster, model))
}

fn make(vm: &Vm, a: &Args) -> Outcome {
    let shape = a["shape"].given().map_or(Ok(vec![1 << 18]), |shape| {
        sizes(std::slice::from_ref(shape)).map(|sizes| sizes.to_vec())
    })?;
    let (cluster, model) = cluster(a, checked_bytes(&shape, DType::F32)?)?;
    vm.charge((10 + cluster.workers.len() as u64) * cost::EVENT)?;
    let text = |name: &str| a[name].given().map(|text| text.str().map(str::to_owned)).transpose();
    let mut options = ReadOptions::default();
    options.target = text("target_workers")?.unwrap_or_default().parse().map_err(raised)?;
    (options.protocol, options.default_protocol) =
        (text("protocol")?, text("default_protocol")?.unwrap_or(options.default_protocol));
    (options.max_outstanding_requests, options.heartbeat) =
        (a["max_outstanding_requests"].int_or(-1)?, nanoseconds(a, "heartbeat", 0.01)?);

    let is_on_gpu = a["device"].given().map(Value::device).transpose()? != Some(Device::Cpu);
    vm.apply_settings()?;
    let device = is_on_gpu.then(|| {
        Rc::new(OpDevice { machine: vm.runtime.shared_machine(), stream: vm.current_stream() })
    });
    let context = IteratorContext {
        accelerator: device.clone().map(|device| device as _),
        allocator: device.map(|device| device as _),
    };
    let mut service =
        Service::new(cluster, options, vm.runtime.transports.borrow().clone(), context)
            .map_err(raised)?;
    let row = vm.machine().recorder().service_made(service.cluster(), is_on_gpu);
    let born = vm.machine().now();
    service.advance_to(born);
    for fault in vm.runtime.faults.iter().filter(|fault| fault.service == row) {
        // An edit to the program may have taken the worker away.
        _ = service.inject(fault.at, fault.worker, fault.fault);
    }
    let (tally, began, arrival) = Default::default();
    Ok(Handle::Service(Rc::new(Client {
        service: RefCell::new(service),
        model,
        shape,
        is_on_gpu,
        row,
        born,
        tally,
        began,
        arrival,
    }))
    .into())
}

fn inject(vm: &Vm, a: &Args, fault: service::Fault) -> Outcome {
    vm.charge(cost::EVENT)?;
    let (client, worker) = (own(a)?, whole(a, "worker", 0, MAX_WORKERS)? as usize);
    let at = client.born.saturating_add(nanoseconds(a, "at", 0.0)?);
    vm.with_service(client, |service| service.inject(at, worker, fault))?
        .map(Value::from)
        .map_err(raised)
}

fn stats(vm: &Vm, a: &Args) -> Outcome {
    let tally = own(a)?.tally.borrow();
    vm.charge_items(
        4 * (10 + tally.delivered.len() + tally.lost.len() + tally.protocols.len()) as u64,
    )?;
    let mut sorted = tally.delivered.clone();
    sorted.sort_unstable();
    let repeated: Vec<u64> =
        sorted.chunk_by(|a, b| a == b).filter(|run| run.len() > 1).map(|run| run[0]).collect();
    let list = |values: &[u64]| Value::list(values.iter().map(|&value| value.into()).collect());
    Ok(Value::record([
        ("delivered", list(&tally.delivered)),
        ("repeated", list(&repeated)),
        ("lost", list(&tally.lost)),
        (
            "protocols",
            Value::list(tally.protocols.values().map(|name| name.as_str().into()).collect()),
        ),
        ("fallbacks", tally.fallbacks.into()),
        ("retries", tally.retries.into()),
        ("seconds", Value::Float(tally.times.0 as f64 / 1e9)),
        ("idle_seconds", Value::Float(tally.times.1 as f64 / 1e9)),
    ]))
}
