//! The resources that an engine's graphs share, and the settings for them.

use super::GraphEngine;
use crate::{Block, Failure, Place, price};
use millpond_core::graph::{
    Context, Copies, Growth, Placement, Registry, Release, Resource, ResourceKind, ResourceManager,
};
use serde::{Deserialize, Serialize};
use std::cell::RefMut;
use std::collections::BTreeMap;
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

/// What a program says of the resources. Whatever is `None` stays as it was.
#[derive(Debug, Clone, Copy, Default)]
pub struct ResourceOptions {
    /// The temp spaces on each device.
    pub temp_copies: Option<NonZeroU32>,
    /// The parallel generators on each device.
    pub parallel_random_copies: Option<NonZeroU32>,
    /// The dropout states on each GPU.
    pub dropout_state_copies: Option<NonZeroU32>,
    /// Whether every operator gets a temp space of its own.
    pub private_scratch: Option<bool>,
    /// The workers of each context.
    pub workers: Option<NonZeroU32>,
    /// Whose rules say what each operator asks for.
    pub release: Option<Release>,
}

pub(super) struct Resources {
    copies: Copies,
    pub has_private_scratch: bool,
    pub workers: usize,
    /// Made at its first use, since most runs have no graph.
    registry: Option<Registry>,
    has_own_operators: bool,
    /// From the first attachment or seed on.
    manager: Option<ResourceManager>,
    pub passes: u32,
    pub spaces: BTreeMap<Resource, Rc<Block>>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            copies: Copies::default(),
            has_private_scratch: false,
            workers: 2,
            registry: None,
            has_own_operators: false,
            manager: None,
            passes: 0,
            spaces: BTreeMap::new(),
        }
    }
}

impl Resources {
    pub fn registry(&mut self) -> &mut Registry {
        self.registry.get_or_insert_with(|| Registry::new(Release::default()))
    }

    pub fn registry_and_manager(
        &mut self,
        overrides: &GraphSettings,
    ) -> (&Registry, &mut ResourceManager) {
        let mut copies = self.copies;
        copies.temp = copies.temp.map(|own| overrides.temp_copies.or(own));
        copies.parallel_random =
            copies.parallel_random.map(|own| overrides.parallel_random_copies.or(own));
        let registry = self.registry.get_or_insert_with(|| Registry::new(Release::default()));
        (registry, self.manager.get_or_insert_with(|| ResourceManager::new(copies)))
    }
}

impl GraphEngine {
    pub(super) fn manager(&self) -> RefMut<'_, ResourceManager> {
        RefMut::map(self.resources.borrow_mut(), |own| own.registry_and_manager(&self.overrides).1)
    }

    /// It must come before any graph is attached or seeded.
    pub fn configure(&self, options: ResourceOptions) -> Result<(), Failure> {
        let too_late = |message: &str| Err(Failure::BadSetting(message.to_owned()));
        let mut resources = self.resources.borrow_mut();
        if resources.manager.is_some() {
            return too_late("the resources must be set before any graph is attached or seeded");
        }
        if options.release.is_some() && resources.has_own_operators {
            return too_late("the release must be chosen before any operator is registered");
        }
        if options.workers.is_some_and(|workers| workers.get() > MAX_WORKERS) {
            return Err(Failure::Limit(format!("workers passes the limit of {MAX_WORKERS}")));
        }
        let copies = &mut resources.copies;
        copies.temp = copies.temp.map(|own| options.temp_copies.or(own));
        copies.parallel_random =
            copies.parallel_random.map(|own| options.parallel_random_copies.or(own));
        copies.dropout_state = options.dropout_state_copies.or(copies.dropout_state);
        if let Some(is_private) = options.private_scratch {
            resources.has_private_scratch = is_private;
        }
        if let Some(workers) = options.workers {
            resources.workers = workers.get() as usize;
        }
        if let Some(release) = options.release {
            self.simulation.charge(50 * price::OBJECT)?;
            resources.registry = Some(Registry::new(release));
        }
        Ok(())
    }

    /// Seeds the generators of every context, or of one and the CPU.
    pub fn seed(&self, seed: u32, context: Option<Context>) {
        self.manager().seed(seed, context);
    }

    /// Gives an operator a rule in place of any that it had: what it asks for, and what it asks for
    /// on a GPU if that differs.
    pub fn register(
        &self,
        name: &str,
        usual: Vec<ResourceKind>,
        on_gpu: Option<Vec<ResourceKind>>,
    ) {
        let mut resources = self.resources.borrow_mut();
        resources.has_own_operators = true;
        let registry = resources.registry();
        *registry.rules(name) = Default::default();
        match on_gpu {
            Some(on_gpu) => {
                registry.rules(name).extended = Some(Rc::new(move |_, placement| {
                    if placement.context.is_gpu() { on_gpu.clone() } else { usual.clone() }
                }));
            }
            None => registry.always(name, usual),
        }
    }

    pub(super) fn scratch_bytes(&self) -> u64 {
        self.resources.borrow().spaces.values().map(|space| space.buffer().bytes).sum()
    }

    /// Makes a temp space at least this large. If it had to grow, gives its former size.
    pub(super) async fn grow(&self, space: Resource, bytes: u64) -> Result<Option<u64>, Failure> {
        let Growth::Grows { from } = self.manager().grow(space, bytes) else { return Ok(None) };
        let old = self.resources.borrow_mut().spaces.remove(&space);
        self.simulation.drop_in_turns(old).await;
        let place = if space.owner.is_gpu() { Place::Unpooled } else { Place::Host };
        let name = match space.owner.id() {
            0 => format!("scratch {space}"),
            _ => format!("scratch {space}, {}", space.owner),
        };
        let outcome = self.simulation.allocate(place, bytes, &name);
        let block = outcome.inspect_err(|_| self.manager().forget(space))?;
        self.resources.borrow_mut().spaces.insert(space, block);
        Ok(Some(from))
    }
}
