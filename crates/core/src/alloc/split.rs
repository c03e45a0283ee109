//! TensorFlow's small/large split allocator (`mklcpu`), as of September 2018.

use super::error::Wording;
use super::{
    Allocator, BadSetting, Bfc, BfcOptions, Block, BlockInfo, Device, Direct, InvalidFree,
    OutOfMemory,
};
use super::{Pool, Stats, StreamId, Visitor};
use crate::units::{GIB, MIB};
use std::sync::{Arc, Mutex, PoisonError};

/// Where a [`Split`] divides its requests, and how its pool grows. Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SplitOptions {
    /// Requests below this size go to the system's allocator.
    pub threshold: u64,
    /// Caps the pool. Small blocks escape it.
    pub limit: u64,
    /// The size of the pool's first region.
    pub first_region: u64,
}

impl SplitOptions {
    /// The environment variable that overrides the limit.
    pub const LIMIT_VARIABLE: &str = "TF_MKL_ALLOC_MAX_BYTES";

    /// The limit is the machine's memory, or 64 GiB where that is not known.
    pub fn for_machine(physical_memory: Option<u64>) -> Self {
        Self { threshold: 4096, limit: physical_memory.unwrap_or(64 * GIB), first_region: MIB }
    }

    /// Applies the text of [`Self::LIMIT_VARIABLE`]. A limit above the machine's memory is accepted
    /// with a warning.
    pub fn override_limit(
        &mut self,
        text: &str,
        physical_memory: Option<u64>,
    ) -> Result<Option<String>, BadSetting> {
        let digits =
            Some(text.trim()).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        let variable = Self::LIMIT_VARIABLE;
        self.limit = digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| {
            BadSetting::new(format!(
                "Invalid memory limit ({text}) specified for MKL allocator through {variable}"
            ))
        })?;
        let exceeded = physical_memory.filter(|&physical| self.limit > physical);
        Ok(exceeded.map(|physical| {
            format!("{variable}={} exceeds the machine's {physical} bytes", self.limit)
        }))
    }
}

/// The five statistics that TensorFlow publishes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReportedStats {
    /// Requests that got a block.
    pub num_allocs: i64,
    /// The full sizes of allocated blocks. It can be negative after [`Split::clear_stats`].
    pub bytes_in_use: i64,
    /// The peak of that. As reported, it is the sum of the two sides' separate peaks.
    pub max_bytes_in_use: i64,
    /// The largest block. As reported, it leaves out the small side.
    pub max_alloc_size: i64,
    /// The pool's limit. As reported, it is always 0.
    pub bytes_limit: i64,
}

impl ReportedStats {
    fn count(&mut self, size: u64) {
        self.num_allocs += 1;
        self.bytes_in_use += size as i64;
        self.max_bytes_in_use = self.max_bytes_in_use.max(self.bytes_in_use);
        self.max_alloc_size = self.max_alloc_size.max(size as i64);
    }

    fn clear_keeping_live_bytes(&mut self) {
        *self =
            Self { num_allocs: 0, max_bytes_in_use: self.bytes_in_use, max_alloc_size: 0, ..*self };
    }
}

/// The math library's `calloc` and `realloc` hooks abort the process with this.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("Unimplemented case for hooking MKL function.")]
pub struct UnimplementedHook;

/// Sends small requests to the system's allocator and keeps a BFC pool for large ones.
pub struct Split {
    threshold: u64,
    small: Direct,
    large: Bfc,
    small_report: ReportedStats,
    large_report: ReportedStats,
    truth: ReportedStats,
    /// The two sides as one, which their separate peaks cannot give.
    whole: Stats,
}

impl Split {
    /// It takes nothing from the device until the first request.
    pub fn new(options: SplitOptions) -> Self {
        let pool = BfcOptions {
            first_region: options.first_region,
            ..BfcOptions::growing_to(options.limit)
        };
        let bytes_limit = i64::try_from(options.limit).unwrap_or(i64::MAX);
        Self {
            threshold: options.threshold,
            small: Direct::drawing_on(Pool::System),
            large: Bfc::new(pool),
            small_report: ReportedStats::default(),
            large_report: ReportedStats::default(),
            truth: ReportedStats { bytes_limit, ..ReportedStats::default() },
            whole: Stats::default(),
        }
    }

    /// Whether a request of this size bypasses the pool.
    pub fn is_small(&self, size: u64) -> bool {
        size < self.threshold
    }

    /// The figures as the original combines them, which mislead: see [`Self::true_stats`].
    pub fn reported_stats(&self) -> ReportedStats {
        let small = self.small_report;
        let large = self.large_report;
        ReportedStats {
            num_allocs: small.num_allocs + large.num_allocs,
            bytes_in_use: small.bytes_in_use + large.bytes_in_use,
            max_bytes_in_use: small.max_bytes_in_use + large.max_bytes_in_use,
            max_alloc_size: large.max_alloc_size,
            bytes_limit: 0,
        }
    }

    /// What each reported figure would be if both sides were counted together.
    pub fn true_stats(&self) -> ReportedStats {
        self.truth
    }

    /// Clears as the original does: the small side forgets its live blocks, so their frees drive it
    /// below zero.
    pub fn clear_stats(&mut self) {
        self.small_report = ReportedStats::default();
        self.large_report.clear_keeping_live_bytes();
        self.truth.clear_keeping_live_bytes();
    }

    /// The math library's `malloc`. Its 64-byte alignment holds because every address is a multiple
    /// of 256.
    pub fn malloc_hook(
        &mut self,
        device: &mut dyn Device,
        size: u64,
    ) -> Result<Option<Block>, OutOfMemory> {
        self.allocate(device, size, StreamId::DEFAULT)
    }

    /// The math library's `free`.
    pub fn free_hook(&mut self, device: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        self.free(device, address)
    }

    /// The math library's `calloc`, which always fails.
    pub fn calloc_hook(&mut self, _count: u64, _size: u64) -> Result<Block, UnimplementedHook> {
        Err(UnimplementedHook)
    }

    /// The math library's `realloc`, which always fails.
    pub fn realloc_hook(&mut self, _address: u64, _size: u64) -> Result<Block, UnimplementedHook> {
        Err(UnimplementedHook)
    }

    /// Frees on the small side alone. The original only logs an unknown address given here.
    pub fn free_small(&mut self, device: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        if self.small.owns(address) {
            self.free(device, address)
        } else {
            Err(InvalidFree::at(address))
        }
    }

    fn side(&mut self, small: bool) -> (&mut dyn Allocator, &mut ReportedStats) {
        if small {
            (&mut self.small, &mut self.small_report)
        } else {
            (&mut self.large, &mut self.large_report)
        }
    }
}

/// Lets both sides call one visitor.
fn share(visitor: Visitor) -> [Visitor; 2] {
    let visitor = Arc::new(Mutex::new(visitor));
    [visitor.clone(), visitor].map(|visitor| -> Visitor {
        Box::new(move |address, size| {
            visitor.lock().unwrap_or_else(PoisonError::into_inner)(address, size)
        })
    })
}

impl Allocator for Split {
    fn allocate(
        &mut self,
        device: &mut dyn Device,
        size: u64,
        stream: StreamId,
    ) -> Result<Option<Block>, OutOfMemory> {
        let (side, report) = self.side(self.is_small(size));
        let outcome = side.allocate(device, size, stream);
        if let Ok(Some(block)) = outcome {
            report.count(block.size);
            self.truth.count(block.size);
            self.whole.allocated(size, block.size);
            self.whole.peak_reserved = self.whole.peak_reserved.max(self.stats().reserved);
        }
        outcome.map_err(|failure| OutOfMemory { wording: Wording::TensorFlow("mklcpu"), ..failure })
    }

    fn free(&mut self, device: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        let small = self.small.owns(address);
        let address = if small { address } else { self.large.chunk_near(address) };
        let (side, report) = self.side(small);
        let before = side.stats();
        side.free(device, address)?;
        let after = side.stats();
        let size = before.in_use - after.in_use;
        report.bytes_in_use -= size as i64;
        self.truth.bytes_in_use -= size as i64;
        self.whole.freed(before.requested - after.requested, size);
        Ok(())
    }

    fn stats(&self) -> Stats {
        let small = self.small.stats();
        let large = self.large.stats();
        Stats {
            reserved: small.reserved + large.reserved,
            device_allocs: small.device_allocs + large.device_allocs,
            device_frees: small.device_frees + large.device_frees,
            ooms: small.ooms + large.ooms,
            ..self.whole
        }
    }

    fn blocks(&self) -> Vec<BlockInfo> {
        let mut blocks = [self.small.blocks(), self.large.blocks()].concat();
        blocks.sort_unstable_by_key(|block| block.address);
        blocks
    }

    fn add_alloc_visitor(&mut self, visitor: Visitor) {
        let [small, large] = share(visitor);
        self.small.add_alloc_visitor(small);
        self.large.add_alloc_visitor(large);
    }

    fn add_free_visitor(&mut self, visitor: Visitor) {
        self.small.add_free_visitor(visitor);
    }

    fn reset_peaks(&mut self) {
        self.whole.reset_peaks();
        self.whole.peak_reserved = self.stats().reserved;
    }

    fn as_split(&mut self) -> Option<&mut Split> {
        Some(self)
    }
}
