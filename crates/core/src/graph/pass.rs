//! The pass that attaches resources to nodes.

use super::{Context, Node, Registry, Resource, ResourceKind, ResourceManager};
use bytemuck::{CheckedBitPattern, NoUninit};
use std::collections::BTreeMap;

/// In MXNet each of these ends the process. The first two are in its words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    #[error("An operator could not register both ResourceRequestEx and ResourceRequest")]
    BothRules,
    #[error("resource type not yet supported")]
    UnknownKind,
    #[error("its dispatch mode is undefined, and it has a rule that needs one")]
    UndefinedMode,
    #[error("only a GPU has a cuDNN dropout state")]
    DropoutStateOnCpu,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[repr(u32)]
#[non_exhaustive]
pub enum Mode {
    Dense,
    SparseAware,
    /// Sparse inputs are made dense, and outputs sparse again.
    Fallback,
    Undefined,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Dense, Self::SparseAware, Self::Fallback, Self::Undefined];

    pub fn name(self) -> &'static str {
        ["dense", "sparse-aware", "fallback", "undefined"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern, serde::Serialize, serde::Deserialize)]
#[repr(C)]
pub struct Placement {
    pub context: Context,
    pub mode: Mode,
}

/// Where the pass got a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum Source {
    Cache,
    /// From the manager, and into the cache.
    CacheMiss,
    Manager,
    /// From the manager, for converting storage.
    Fallback,
    Private,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(C)]
#[non_exhaustive]
pub struct Holding {
    pub resource: Resource,
    pub source: Source,
}

/// What one node was given. It replaces whatever the node had.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attachment {
    pub placement: Placement,
    pub holdings: Vec<Holding>,
    pub is_known: bool,
}

impl Attachment {
    /// The resources that order it, each once.
    pub fn writes(&self) -> Vec<Resource> {
        let distinct: std::collections::BTreeSet<_> = self.holdings.iter().map(|holding| holding.resource).collect();
        distinct.into_iter().collect()
    }
}

/// One call of the pass. Visit the nodes of its range in order.
pub struct Pass<'a> {
    registry: &'a Registry,
    manager: &'a mut ResourceManager,
    cache: BTreeMap<Context, Resource>,
    is_private: bool,
}

impl<'a> Pass<'a> {
    /// With `is_private`, no temp space is shared.
    pub fn new(registry: &'a Registry, manager: &'a mut ResourceManager, is_private: bool) -> Self {
        Self { registry, manager, cache: BTreeMap::new(), is_private }
    }

    /// `None` for a variable.
    pub fn visit(&mut self, node: &Node, placement: Placement) -> Result<Option<Attachment>, AttachError> {
        if node.is_variable() {
            return Ok(None);
        }
        let requests = self.registry.requests(node, placement)?.into_iter().map(|kind| (kind, false));
        let for_storage = (placement.mode == Mode::Fallback).then_some((ResourceKind::Temp, true));
        let holdings =
            requests.chain(for_storage).map(|(kind, is_fallback)| self.serve(placement.context, kind, is_fallback));
        Ok(Some(Attachment {
            placement,
            holdings: holdings.collect::<Result<_, _>>()?,
            is_known: self.registry.knows(node),
        }))
    }

    fn serve(&mut self, context: Context, kind: ResourceKind, is_fallback: bool) -> Result<Holding, AttachError> {
        let (resource, source) = match (kind, self.cache.get(&context)) {
            (ResourceKind::Temp, _) if self.is_private => (self.manager.request_private(context), Source::Private),
            (ResourceKind::Temp, _) if is_fallback => (self.manager.request(context, kind)?, Source::Fallback),
            (ResourceKind::Temp, Some(&cached)) => (cached, Source::Cache),
            (ResourceKind::Temp, None) => (self.manager.request(context, kind)?, Source::CacheMiss),
            _ => (self.manager.request(context, kind)?, Source::Manager),
        };
        self.cache.extend((source == Source::CacheMiss).then_some((context, resource)));
        Ok(Holding { resource, source })
    }
}
