//! The scratch memory that CUB's algorithms ask for on an A100.

use crate::{Context, Result};
use millpond_gpu_sim::{Block, DType};
use std::rc::Rc;

/// Each of an algorithm's arrays starts at a multiple of this.
const ALIGNMENT: u64 = 256;

/// One block for several arrays, with room to align the first.
fn packed(arrays: &[u64]) -> u64 {
    arrays.iter().map(|bytes| bytes.next_multiple_of(ALIGNMENT)).sum::<u64>() + ALIGNMENT - 1
}

/// An algorithm that makes one pass keeps a status word for each tile, and for a warp more.
fn status_words(count: u64, tile: u64, word: u64) -> u64 {
    packed(&[(count.div_ceil(tile) + 32) * word])
}

/// A radix sort of `count` keys, each of which carries a value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RadixSort {
    pub count: u64,
    pub key_bytes: u64,
    /// 0 if there are only keys.
    pub value_bytes: u64,
    /// How many low bits of a key it looks at.
    pub bits: u32,
}

impl RadixSort {
    /// One that looks at whole keys.
    pub fn new(count: u64, key: DType, value_bytes: u64) -> Self {
        Self { count, key_bytes: key.size(), value_bytes, bits: 8 * key.size() as u32 }
    }

    /// For keys that are known not to pass `largest`.
    pub fn up_to(self, largest: u64) -> Self {
        Self { bits: largest.max(1).ilog2() + 1, ..self }
    }

    pub fn scratch(self) -> u64 {
        let Self { count, key_bytes, value_bytes, bits } = self;
        let is_wide = key_bytes.max(value_bytes) > 4;
        if count <= if is_wide { 2304 } else { 4864 } {
            return 1;
        }
        let passes = u64::from(bits.div_ceil(8));
        let spare = |bytes: u64| if passes > 1 { count * bytes } else { 0 };
        let tile = match (key_bytes, value_bytes) {
            // Short keys are sorted by a fixed number of blocks, each with its own digit counts.
            (1, _) => return packed(&[598_016, count, count * value_bytes]),
            (2, _) => return packed(&[2_256_896, count * 2, count * value_bytes]),
            (4, 0) => 8064,
            (4, 4) => 6528,
            (4, _) => 3072,
            _ => 3840,
        };
        let digit_totals = passes * 256 * 8;
        let tile_counts = count.div_ceil(tile) * 256 * 4;
        packed(&[digit_totals, tile_counts, spare(key_bytes), spare(value_bytes), passes * 4])
    }

    pub fn take_scratch(self, context: &Context) -> Result<Rc<Block>> {
        context.workspace("radix sort's scratch", self.scratch())
    }
}

/// To sort many segments at once, with an `int64` for each key.
pub(crate) fn segmented_sort(count: u64, key: DType) -> u64 {
    packed(&[count * key.size(), count * 8])
}

/// To add up `int32`: nothing to speak of for one tile, and otherwise a total for each block.
pub(crate) fn sum(count: u64) -> u64 {
    if count <= 4096 { 1 } else { packed(&[108 * 20 * 4]) }
}

/// To list the places of the flags that are set.
pub(crate) fn select_flagged(count: u64) -> u64 {
    packed(&[status_words(count, 2304, 8)])
}

/// To drop repeats from sorted keys.
pub(crate) fn unique(count: u64, key: DType) -> u64 {
    let tile = match (key, key.size()) {
        (DType::F16 | DType::BF16, _) => 1280,
        (_, 1) => 19_840,
        (_, 2) => 8064,
        (_, 4) => 4608,
        _ => 1920,
    };
    packed(&[status_words(count, tile, 8)])
}

/// The same, with the length of each run.
pub(crate) fn run_lengths(count: u64) -> u64 {
    packed(&[status_words(count, 384, 8)])
}

/// The same, with the start of each run.
pub(crate) fn unique_by_key(count: u64, key: DType) -> u64 {
    packed(&[status_words(count, if key.size() == 8 { 1344 } else { 2816 }, 16)])
}

/// For a running sum that restarts at each new key. Sums and keys have one type.
pub(crate) fn scan_by_key(count: u64, key: DType) -> u64 {
    let tiles = count.div_ceil(if key.size() == 8 { 2240 } else { 3840 });
    packed(&[(tiles + 32) * 16, (tiles + 1) * key.size()])
}

/// For a running count of `int32` flags.
pub(crate) fn running_count(count: u64) -> u64 {
    packed(&[status_words(count, 3840, 8)])
}
