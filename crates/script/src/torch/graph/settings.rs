//! The resource manager's settings, from the program and from outside it.

use crate::fault::{Fault, Outcome, Refusal, exception, raise};
use crate::library::{Args, Entry, function};
use crate::value::Value;
use crate::vm::{Vm, cost};
use millpond_core::graph::{Context, Placement, Registry, Release, ResourceKind};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use std::rc::Rc;

const MAX_WORKERS: u32 = 64;

/// These override what a program says of its graphs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GraphSettings {
    /// For every node.
    pub context: Option<Context>,
    /// By the names of the graph and the node. These override `context` too.
    pub nodes: Vec<(String, String, Placement)>,
    /// How many temp spaces there are, on the CPU and on each GPU alike.
    pub temp_copies: Option<NonZeroU32>,
    /// How many parallel generators there are, on the CPU and on each GPU alike.
    pub parallel_random_copies: Option<NonZeroU32>,
    /// Whether every operator gets a temp space of its own.
    pub private_scratch: Option<bool>,
    /// For the variables of a graph from a file.
    pub shapes: Vec<(String, Vec<u64>)>,
}

pub(in crate::torch) const ENTRIES: &[Entry] = &[
    function(
        "millpond: set_resources",
        "*, temp_copies=None, parallel_random_copies=None, dropout_state_copies=None, private_scratch=False, workers=2, release='1.3.0'",
        "Before the first `attach`: the copies on each device, whether every operator gets scratch of its own, each context's workers, and MXNet's release (or `'1.9.1'`).",
        set_resources,
    ),
    function(
        "millpond: seed_resources",
        "seed, context=None",
        "Seeds the generators of every context, or of one and the CPU.",
        |vm, a| {
            let (seed, context) = (a["seed"].int()? as u32, super::context(&a["context"])?);
            vm.runtime.engine.manager().seed(seed, context);
            Ok(Value::None)
        },
    ),
    function(
        "millpond: register_operator",
        "name, requests=(), *, on_gpu=None",
        "Gives an operator a rule: a list of `'temp'`, `'random'`, `'parallel-random'` and `'dropout-state'`, and another for GPUs if they differ.",
        register,
    ),
];

fn count(a: &Args, name: &str) -> Outcome<Option<NonZeroU32>> {
    let complaint = || exception!(ValueError, "{name} must be at least 1, and below 2**32");
    a[name]
        .given()
        .map(|value| {
            u32::try_from(value.int()?).ok().and_then(NonZeroU32::new).ok_or_else(complaint)
        })
        .transpose()
}

fn set_resources(vm: &Vm, a: &Args) -> Outcome {
    let engine = &vm.runtime.engine;
    if engine.has_manager() {
        return Err(Fault::refused(
            Refusal::BadSetting,
            "`millpond.set_resources` must come before any graph is attached or seeded",
        ));
    }
    let mut copies = engine.copies.get();
    copies.temp = count(a, "temp_copies")?.map_or(copies.temp, |count| [Some(count); 2]);
    copies.parallel_random = count(a, "parallel_random_copies")?
        .map_or(copies.parallel_random, |count| [Some(count); 2]);
    copies.dropout_state = count(a, "dropout_state_copies")?.or(copies.dropout_state);
    engine.copies.set(copies);
    a["private_scratch"].given().into_iter().for_each(|flag| engine.is_private.set(flag.flag()));
    match count(a, "workers")?.map(u32::from) {
        Some(workers) if workers > MAX_WORKERS => {
            return Err(Fault::limit(format!("workers passes the limit of {MAX_WORKERS}")));
        }
        workers => {
            engine.workers.set(workers.map_or(engine.workers.get(), |workers| workers as usize))
        }
    }
    if let Some(name) = a["release"].given().map(Value::str).transpose()? {
        let releases = [("1.3.0", Release::V1_3), ("1.9.1", Release::V1_9)];
        let Some((_, release)) = releases.into_iter().find(|(known, _)| *known == name) else {
            return raise!(
                ValueError,
                "'{name}' is not a release that is modelled: choose '1.3.0' or '1.9.1'"
            );
        };
        if engine.has_own_operators.get() {
            return Err(Fault::refused(
                Refusal::BadSetting,
                "the release must be chosen before any operator is registered",
            ));
        }
        vm.charge(50 * cost::ENTRY)?;
        engine.registry.replace(Registry::new(release));
    }
    Ok(Value::None)
}

fn register(vm: &Vm, a: &Args) -> Outcome {
    let kinds = |value: &Value| -> Outcome<Vec<ResourceKind>> {
        let names = value.sequence().unwrap_or_else(|| Vec::from_iter(value.given().cloned()));
        if names.len() > 16 {
            return Err(Fault::limit("an operator passes the limit of 16 requests"));
        }
        names
            .iter()
            .map(|name| {
                ResourceKind::named(name.str()?)
                    .map_err(|error| exception!(RuntimeError, "{error}"))
            })
            .collect()
    };
    let (name, usual, engine) = (a["name"].str()?, kinds(&a["requests"])?, &vm.runtime.engine);
    vm.charge_text(name.len() + 1_000)?;
    engine.has_own_operators.set(true);
    let mut registry = engine.registry.borrow_mut();
    *registry.rules(name) = Default::default();
    match a["on_gpu"].given().map(kinds).transpose()? {
        Some(on_gpu) => {
            registry.rules(name).extended = Some(Rc::new(move |_, placement| {
                if placement.context.is_gpu() { &on_gpu } else { &usual }.clone()
            }));
        }
        None => registry.always(name, usual),
    }
    Ok(Value::None)
}
