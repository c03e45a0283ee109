//! The pass that attaches resources to nodes.

use super::{Context, Node, Registry, Resource, ResourceKind, ResourceManager};
use bytemuck::{CheckedBitPattern, NoUninit};
use std::collections::BTreeMap;

/// In MXNet each of these ends the process. The first two are in its words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    /// In MXNet 1.3, an operator has both a plain and an extended rule.
    #[error("An operator could not register both ResourceRequestEx and ResourceRequest")]
    BothRules,
    /// The name is not that of a [`ResourceKind`].
    #[error("resource type not yet supported")]
    UnknownKind,
    /// An operator with a rule is in [`Mode::Undefined`].
    #[error("its dispatch mode is undefined, and it has a rule that needs one")]
    UndefinedMode,
    /// A node on a CPU asked for [`ResourceKind::DropoutState`].
    #[error("only a GPU has a cuDNN dropout state")]
    DropoutStateOnCpu,
}

/// MXNet's dispatch mode: how an operator treats the storage of its inputs.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    NoUninit,
    CheckedBitPattern,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[repr(u32)]
#[non_exhaustive]
pub enum Mode {
    /// Everything is dense.
    Dense,
    /// The operator handles sparse storage itself.
    SparseAware,
    /// Sparse inputs are made dense, and outputs sparse again.
    Fallback,
    /// No mode has been inferred.
    Undefined,
}

impl Mode {
    /// Every mode.
    pub const ALL: &[Self] = &[Self::Dense, Self::SparseAware, Self::Fallback, Self::Undefined];

    /// As programs write it, such as `sparse-aware`.
    pub fn name(self) -> &'static str {
        ["dense", "sparse-aware", "fallback", "undefined"][self as usize]
    }
}

/// Where and how a node runs.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    NoUninit,
    CheckedBitPattern,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(C)]
pub struct Placement {
    /// Its device.
    pub context: Context,
    /// Its dispatch mode.
    pub mode: Mode,
}

/// Where the pass got a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum Source {
    /// The temp space that this call of the pass had already got for the context.
    Cache,
    /// From the manager, and into the cache.
    CacheMiss,
    /// From the manager, as every generator and dropout state is.
    Manager,
    /// From the manager, for converting storage.
    Fallback,
    /// A temp space that no other node is given.
    Private,
}

/// One resource that a node was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(C)]
#[non_exhaustive]
pub struct Holding {
    /// Which copy.
    pub resource: Resource,
    /// Where the pass got it.
    pub source: Source,
}

/// What one node was given. It replaces whatever the node had.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attachment {
    /// Where the node was when the pass visited it.
    pub placement: Placement,
    /// In the order requested. One for converting storage comes last.
    pub holdings: Vec<Holding>,
    /// Whether the registry knows its operator. One that it does not know requests nothing.
    pub is_known: bool,
}

impl Attachment {
    /// The resources that order it, each once.
    pub fn writes(&self) -> Vec<Resource> {
        let distinct: std::collections::BTreeSet<_> =
            self.holdings.iter().map(|holding| holding.resource).collect();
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
    pub fn visit(
        &mut self,
        node: &Node,
        placement: Placement,
    ) -> Result<Option<Attachment>, AttachError> {
        if node.is_variable() {
            return Ok(None);
        }
        let requests =
            self.registry.requests(node, placement)?.into_iter().map(|kind| (kind, false));
        let for_storage = (placement.mode == Mode::Fallback).then_some((ResourceKind::Temp, true));
        let holdings = requests
            .chain(for_storage)
            .map(|(kind, is_fallback)| self.serve(placement.context, kind, is_fallback));
        Ok(Some(Attachment {
            placement,
            holdings: holdings.collect::<Result<_, _>>()?,
            is_known: self.registry.knows(node),
        }))
    }

    fn serve(
        &mut self,
        context: Context,
        kind: ResourceKind,
        is_fallback: bool,
    ) -> Result<Holding, AttachError> {
        let (resource, source) = match (kind, self.cache.get(&context)) {
            (ResourceKind::Temp, _) if self.is_private => {
                (self.manager.request_private(context), Source::Private)
            }
            (ResourceKind::Temp, _) if is_fallback => {
                (self.manager.request(context, kind)?, Source::Fallback)
            }
            (ResourceKind::Temp, Some(&cached)) => (cached, Source::Cache),
            (ResourceKind::Temp, None) => (self.manager.request(context, kind)?, Source::CacheMiss),
            _ => (self.manager.request(context, kind)?, Source::Manager),
        };
        self.cache.extend((source == Source::CacheMiss).then_some((context, resource)));
        Ok(Holding { resource, source })
    }
}
