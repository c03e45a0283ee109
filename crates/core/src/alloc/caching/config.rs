//! The options in `PYTORCH_CUDA_ALLOC_CONF`, and the sizes that follow from them.

use super::conf::{Conf, boolean, list, mebibytes, power_of_two, real_number, whole_number};
use crate::alloc::BadSetting;
use crate::units::MIB;
use std::str::FromStr;

/// The smallest block, and the default rounding.
pub(super) const GRAIN: u64 = 512;
pub(super) const LARGEST_SMALL: u64 = MIB;
pub(super) const SMALL_SEGMENT: u64 = 2 * MIB;
/// Requests from this size on get a segment of their own size.
const OWN_SEGMENT: u64 = 10 * MIB;
const DEFAULT_LARGE_SEGMENT: u64 = 20 * MIB;
const INTERVALS: usize = 16;

/// A release of PyTorch 2, by minor version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TorchRelease(pub(super) u32);

impl TorchRelease {
    /// 2.16.
    pub const LATEST: Self = Self(16);

    /// The major and the minor number.
    pub fn numbers(self) -> (u32, u32) {
        (2, self.0)
    }
}

impl FromStr for TorchRelease {
    type Err = BadSetting;

    /// Reads `2.8`, `2.8.1` or `2.8.1+cu126`.
    fn from_str(text: &str) -> Result<Self, BadSetting> {
        let minor = text
            .trim()
            .strip_prefix("2.")
            .and_then(|rest| rest.split(['.', '+']).next()?.parse().ok());
        minor.filter(|minor| (1..=Self::LATEST.0).contains(minor)).map(Self).ok_or_else(|| {
            BadSetting::new(format!(
                "`{text}` is not a modelled PyTorch release: give 2.1 to 2.{}",
                Self::LATEST.0
            ))
        })
    }
}

/// The options of a [`Caching`](super::Caching) allocator. The default is the latest release with
/// none set.
#[derive(Debug, Clone, PartialEq)]
pub struct CachingConfig {
    pub(super) release: TorchRelease,
    pub(super) large_segment: u64,
    /// `u64::MAX` when unlimited.
    pub(super) max_split: u64,
    pub(super) max_non_split_rounding: u64,
    pub(super) collection_threshold: Option<f64>,
    pub(super) expandable: bool,
    /// `None` when there is no limit.
    pub(super) fraction: Option<f64>,
    divisions: [u64; INTERVALS],
}

impl Default for CachingConfig {
    fn default() -> Self {
        Self {
            release: TorchRelease::LATEST,
            large_segment: DEFAULT_LARGE_SEGMENT,
            max_split: u64::MAX,
            max_non_split_rounding: DEFAULT_LARGE_SEGMENT,
            collection_threshold: None,
            expandable: false,
            fraction: None,
            divisions: [0; INTERVALS],
        }
    }
}

/// Checks the value of a key that PyTorch accepts, and that changes nothing in our model.
fn check_unmodelled(key: &str, value: &str) -> Result<(), String> {
    let require = |holds: bool, rule: &str| {
        if holds { Ok(()) } else { Err(format!("the value must be {rule}")) }
    };
    match key {
        "graph_capture_record_stream_reuse"
        | "pinned_free_catch_all"
        | "pinned_use_background_threads"
        | "pinned_use_cuda_host_register"
        | "pinned_use_hip_host_register"
        | "release_lock_on_cudamalloc"
        | "release_lock_on_hipmalloc"
        | "throw_on_cudamalloc_oom" => boolean(value).map(drop),
        "pinned_max_cached_size_mb" | "pinned_max_round_threshold_mb" => mebibytes(value).map(drop),
        "pinned_num_register_threads" => require(power_of_two(value)? <= 128, "at most 128"),
        "pinned_reserve_segment_size_mb" => require(mebibytes(value)? > 0, "above 0"),
        "expandable_segments_reserve" => require(
            !value.is_empty() && !value.starts_with('['),
            "a share of the device, or a size such as 40G",
        ),
        "expandable_segments_reserve_by_class" => list(value).map(drop),
        _ => Err(format!(
            "PyTorch has no such key. Those that are modelled: {}",
            CachingConfig::KEYS.join(", ")
        )),
    }
}

impl CachingConfig {
    /// The keys that change what the allocator does here. PyTorch's others are checked, and have no
    /// effect.
    pub const KEYS: &[&str] = &[
        "max_split_size_mb",
        "max_non_split_rounding_mb",
        "large_segment_size_mb",
        "garbage_collection_threshold",
        "roundup_power2_divisions",
        "expandable_segments",
        "per_process_memory_fraction",
    ];

    /// Reads `key:value` pairs between commas, as `release` would.
    pub fn parse(conf: &str, release: TorchRelease) -> Result<Self, BadSetting> {
        let conf = Conf::new(conf);
        let mut config = Self { release, ..Self::default() };
        // The size of a large segment comes first, since other values are measured against it.
        let (first, rest): (Vec<_>, Vec<_>) =
            conf.pairs().partition(|pair| pair.starts_with("large_segment_size_mb"));
        for pair in first.into_iter().chain(rest) {
            let outcome = match pair.split_once(':') {
                _ if pair.is_empty() => {
                    return Err(BadSetting::new("PYTORCH_CUDA_ALLOC_CONF: it has a stray comma"));
                }
                Some((_, value)) if value.contains(':') && !value.starts_with('[') => {
                    Err("put a comma between one pair and the next".to_owned())
                }
                Some((key, value)) => config.set(key, value),
                None => Err("write key:value, with a colon".to_owned()),
            };
            outcome.map_err(|cause| {
                BadSetting::new(format!("PYTORCH_CUDA_ALLOC_CONF: in `{pair}`, {cause}"))
            })?;
        }
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let since = match key {
            "max_non_split_rounding_mb" => 6,
            "per_process_memory_fraction" => 10,
            "large_segment_size_mb" => 11,
            _ => 0,
        };
        if self.release.0 < since {
            return Err(format!("the key needs PyTorch 2.{since} or later"));
        }
        let at_least = |least: u64| {
            let size = Some(mebibytes(value)?).filter(|&size| size >= least);
            size.ok_or_else(|| format!("the value must be at least {}", least / MIB))
        };
        match key {
            "max_split_size_mb" => {
                self.max_split =
                    at_least(self.large_segment + if self.release.0 <= 9 { MIB } else { 0 })?;
            }
            "max_non_split_rounding_mb" => {
                self.max_non_split_rounding = at_least(self.large_segment)?
            }
            "large_segment_size_mb" => {
                let size = Some(mebibytes(value)?).filter(|&size| size > OWN_SEGMENT);
                self.large_segment = size.ok_or("the value must be above 10")?;
                self.max_non_split_rounding = self.large_segment;
            }
            "garbage_collection_threshold" => {
                let threshold = real_number(value).filter(|&share| share > 0.0 && share < 1.0);
                self.collection_threshold =
                    Some(threshold.ok_or("the value must lie strictly between 0 and 1")?);
            }
            "per_process_memory_fraction" => {
                let fraction = real_number(value).filter(|share| (0.0..=1.0).contains(share));
                self.fraction = Some(fraction.ok_or("the value must be from 0 to 1")?)
                    .filter(|&share| share < 1.0);
            }
            "expandable_segments" => self.expandable = boolean(value)?,
            "roundup_power2_divisions" => self.set_divisions(value)?,
            "backend" => match value {
                "native" => {}
                "cudaMallocAsync" | "hipMallocAsync" => {
                    return Err("only the native back end is modelled".to_owned());
                }
                _ => return Err("the value must be native or cudaMallocAsync".to_owned()),
            },
            _ => check_unmodelled(key, value)?,
        }
        Ok(())
    }

    fn set_divisions(&mut self, value: &str) -> Result<(), String> {
        if !value.starts_with('[') {
            self.divisions = [power_of_two(value)?; INTERVALS];
            return Ok(());
        }
        let mut last_named = None;
        for (size, divisions) in list(value)? {
            let divisions =
                if whole_number(divisions) == Ok(0) { 0 } else { power_of_two(divisions)? };
            let entries = if size == ">" {
                last_named.unwrap_or(0) + usize::from(self.release.0 > 9)..INTERVALS
            } else {
                let entry = (power_of_two(size)?.ilog2() as usize).min(INTERVALS - 1);
                (if last_named.replace(entry).is_none() { 0 } else { entry })..entry + 1
            };
            self.divisions[entries].fill(divisions);
        }
        Ok(())
    }

    /// The share of the device that the process may hold, if it is limited.
    pub fn memory_fraction(&self) -> Option<f64> {
        self.fraction
    }

    pub(super) fn rounded(&self, size: u64) -> u64 {
        let divisions =
            self.divisions[(size.ilog2().saturating_sub(MIB.ilog2()) as usize).min(INTERVALS - 1)];
        if divisions == 1 && self.release.0 <= 3 {
            size.max(GRAIN)
        } else if divisions > 1 && size > GRAIN.saturating_mul(divisions) {
            size.next_multiple_of((1 << size.ilog2()) / divisions)
        } else {
            size.next_multiple_of(GRAIN)
        }
    }

    pub(super) fn segment_size(&self, rounded: u64) -> u64 {
        match rounded {
            ..=LARGEST_SMALL => SMALL_SEGMENT,
            _ if rounded < OWN_SEGMENT => self.large_segment,
            _ => rounded.next_multiple_of(SMALL_SEGMENT),
        }
    }
}
