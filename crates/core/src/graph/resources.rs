//! The resource manager: a few copies of each kind, handed out in turn.

use super::AttachError;
use bytemuck::{CheckedBitPattern, NoUninit};
use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;

/// A kind of device and its number, as in `gpu(1)`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    NoUninit,
    CheckedBitPattern,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(transparent)]
pub struct Context(u32);

impl Context {
    /// `cpu(id)`. All of these share one set of resources.
    pub const fn cpu(id: u8) -> Self {
        Self(id as u32)
    }

    /// `gpu(id)`. Each has resources of its own.
    pub const fn gpu(id: u8) -> Self {
        Self(256 + id as u32)
    }

    /// False for a CPU.
    pub fn is_gpu(self) -> bool {
        self.0 >= 256
    }

    /// Its number among devices of its kind.
    pub fn id(self) -> u32 {
        self.0 % 256
    }

    /// Takes `cpu`, `gpu(1)`, `gpu:1` or `cuda`.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, id) = text.trim_end_matches(')').split_once(['(', ':']).unwrap_or((text, "0"));
        match (kind, id.parse().ok()?) {
            ("cpu", id) => Some(Self::cpu(id)),
            ("gpu" | "cuda", id) => Some(Self::gpu(id)),
            _ => None,
        }
    }

    /// All CPU contexts draw on the same copies.
    fn owner(self) -> Self {
        if self.is_gpu() { self } else { Self::cpu(0) }
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", if self.is_gpu() { "gpu" } else { "cpu" }, self.id())
    }
}

/// What an operator can request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum ResourceKind {
    /// Scratch memory, which grows to the largest size asked of it.
    Temp,
    /// The context's one random generator.
    Random,
    /// One of several generators.
    ParallelRandom,
    /// cuDNN's state for dropout, which only a GPU has.
    DropoutState,
}

impl ResourceKind {
    const ALL: [Self; 4] = [Self::Temp, Self::Random, Self::ParallelRandom, Self::DropoutState];

    /// As programs write it, such as `parallel-random`.
    pub fn name(self) -> &'static str {
        ["temp", "random", "parallel-random", "dropout-state"][self as usize]
    }

    fn letter(self) -> char {
        ['T', 'R', 'P', 'D'][self as usize]
    }

    /// The kind that has this [name](Self::name).
    pub fn named(name: &str) -> Result<Self, AttachError> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or(AttachError::UnknownKind)
    }
}

/// One copy. Whoever holds it runs alone among its holders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, NoUninit, CheckedBitPattern)]
#[repr(C)]
#[non_exhaustive]
pub struct Resource {
    /// What it is a copy of.
    pub kind: ResourceKind,
    /// A GPU, or `cpu(0)` for all CPU contexts.
    pub owner: Context,
    /// From 0. Private temp spaces come after the shared ones.
    pub copy: u32,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.letter(), self.copy)
    }
}

/// How many copies there are on the CPU, and on each GPU. `None` is MXNet 1.3.0's default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Copies {
    /// On the CPU and on a GPU: 4 and 1 by default.
    pub temp: [Option<NonZeroU32>; 2],
    /// On the CPU and on a GPU: 1 and 4 by default.
    pub parallel_random: [Option<NonZeroU32>; 2],
    /// On a GPU: 4 by default.
    pub dropout_state: Option<NonZeroU32>,
}

impl Copies {
    fn of(&self, kind: ResourceKind, is_gpu: bool) -> u32 {
        let (chosen, defaults) = match kind {
            ResourceKind::Temp => (self.temp[usize::from(is_gpu)], [4, 1]),
            ResourceKind::Random => (None, [1, 1]),
            ResourceKind::ParallelRandom => (self.parallel_random[usize::from(is_gpu)], [1, 4]),
            ResourceKind::DropoutState => (self.dropout_state, [4, 4]),
        };
        chosen.map_or(defaults[usize::from(is_gpu)], u32::from)
    }
}

/// What a temp space must do to hold a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    /// It is large enough already.
    Fits,
    /// Its memory, if it has any, goes straight back to the device before the larger block is
    /// allocated.
    Grows {
        /// Its size in bytes until now.
        from: u64,
    },
}

/// Hands out each context's copies in turn, and keeps their sizes and seeds. It owns no memory.
#[derive(Debug, Clone, Default)]
pub struct ResourceManager {
    copies: Copies,
    cursors: BTreeMap<(Context, ResourceKind), u32>,
    private_copies: u32,
    sizes: BTreeMap<Resource, u64>,
    global_seed: u32,
    /// Contexts that have been seeded by themselves since.
    own_seeds: BTreeMap<Context, u32>,
    /// The state of each generator that has been drawn on since it was seeded.
    draws: BTreeMap<Resource, u32>,
}

impl ResourceManager {
    /// Every temp space begins empty, and the seed is 0.
    pub fn new(copies: Copies) -> Self {
        Self { copies, ..Self::default() }
    }

    /// The cursor moves before it is used, so four copies go out as 1, 2, 3, 0.
    pub fn request(
        &mut self,
        context: Context,
        kind: ResourceKind,
    ) -> Result<Resource, AttachError> {
        if kind == ResourceKind::DropoutState && !context.is_gpu() {
            return Err(AttachError::DropoutStateOnCpu);
        }
        let cursor = self.cursors.entry((context.owner(), kind)).or_default();
        *cursor = (*cursor + 1) % self.copies.of(kind, context.is_gpu());
        Ok(Resource { kind, owner: context.owner(), copy: *cursor })
    }

    /// A temp space that nothing else will be given. MXNet has none; it shows what sharing saves.
    pub(super) fn request_private(&mut self, context: Context) -> Resource {
        let copy = self
            .copies
            .of(ResourceKind::Temp, context.is_gpu())
            .saturating_add(self.private_copies);
        self.private_copies += 1;
        Resource { kind: ResourceKind::Temp, owner: context.owner(), copy }
    }

    /// The bytes that a temp space has grown to.
    pub fn size(&self, space: Resource) -> u64 {
        self.sizes.get(&space).copied().unwrap_or(0)
    }

    /// A temp space never shrinks.
    pub fn grow(&mut self, space: Resource, bytes: u64) -> Growth {
        if bytes <= self.size(space) {
            return Growth::Fits;
        }
        Growth::Grows { from: self.sizes.insert(space, bytes).unwrap_or(0) }
    }

    /// Empties a temp space whose larger block could not be had.
    pub fn forget(&mut self, space: Resource) {
        self.sizes.remove(&space);
    }

    /// Seeds every context, or one. Seeding one always seeds the CPU too.
    pub fn seed(&mut self, seed: u32, context: Option<Context>) {
        match context {
            Some(context) => {
                self.own_seeds.extend([(Context::cpu(0), seed), (context.owner(), seed)])
            }
            None => {
                self.global_seed = seed;
                self.own_seeds = BTreeMap::new();
            }
        }
        let is_seeded =
            |owner: Context| context.is_none_or(|context| !owner.is_gpu() || owner == context);
        self.cursors.retain(|&(owner, kind), _| {
            !(is_seeded(owner) && kind == ResourceKind::ParallelRandom)
        });
        // A dropout state is seeded once, when it is first used.
        self.draws.retain(|resource, _| {
            !is_seeded(resource.owner) || resource.kind == ResourceKind::DropoutState
        });
    }

    /// The seed that a generator began from.
    pub fn seed_of(&self, resource: Resource) -> u32 {
        let step = resource.copy.wrapping_mul(16);
        match (self.own_seeds.get(&resource.owner), resource.kind) {
            (Some(&seed), ResourceKind::Random) => seed,
            (Some(&seed), _) => seed.wrapping_mul(127).wrapping_add(step),
            (None, _) => self
                .global_seed
                .wrapping_mul(127)
                .wrapping_add(resource.owner.id())
                .wrapping_add(step),
        }
    }

    /// The key from which an operator's random numbers follow. Each draw moves the generator on.
    pub fn draw(&mut self, resource: Resource) -> u32 {
        let seed = self.seed_of(resource) ^ (resource.kind as u32) << 28;
        let state = self.draws.entry(resource).or_insert(seed);
        *state = (*state ^ *state >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(0x9e37_79b9);
        *state
    }
}
