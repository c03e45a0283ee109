//! The text of `PYTORCH_CUDA_ALLOC_CONF`, and the sizes that follow from it.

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
}

impl FromStr for TorchRelease {
    type Err = BadSetting;

    /// Reads `2.8`, `2.8.1` or `2.8.1+cu126`.
    fn from_str(text: &str) -> Result<Self, BadSetting> {
        let minor = text.trim().strip_prefix("2.").and_then(|rest| rest.split(['.', '+']).next()?.parse().ok());
        minor.filter(|minor| (1..=Self::LATEST.0).contains(minor)).map(Self).ok_or_else(|| {
            BadSetting::new(format!("`{text}` is not a modelled PyTorch release: give 2.1 to 2.{}", Self::LATEST.0))
        })
    }
}

/// The options of a [`Caching`](super::Caching) allocator. The default is the latest release with none set.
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

const KEYS: &str = "max_split_size_mb, max_non_split_rounding_mb, large_segment_size_mb, \
    garbage_collection_threshold, roundup_power2_divisions, expandable_segments, per_process_memory_fraction";

impl CachingConfig {
    /// Reads `key:value` pairs between commas, as `release` would.
    pub fn parse(conf: &str, release: TorchRelease) -> Result<Self, BadSetting> {
        let compact: String = conf.chars().filter(|c| !c.is_whitespace()).collect();
        let mut config = Self { release, ..Self::default() };
        let mut rounding = None;
        let mut in_list = false;
        let between_pairs = |c: char| {
            in_list = c == '[' || (in_list && c != ']');
            c == ',' && !in_list
        };
        for pair in compact.split(between_pairs).filter(|pair| !pair.is_empty()) {
            let outcome = match pair.split_once(':') {
                Some((key, value)) => config.set(key, value, &mut rounding),
                None => Err("write key:value, with a colon".to_owned()),
            };
            outcome.map_err(|cause| BadSetting::new(format!("PYTORCH_CUDA_ALLOC_CONF: in `{pair}`, {cause}")))?;
        }
        config.max_non_split_rounding = rounding.unwrap_or(config.large_segment);
        let least_split = config.large_segment + if release.0 <= 9 { MIB } else { 0 };
        for (key, value, least) in [
            ("max_split_size_mb", config.max_split, least_split),
            ("max_non_split_rounding_mb", config.max_non_split_rounding, config.large_segment),
        ] {
            if value < least {
                return Err(BadSetting::new(format!(
                    "PYTORCH_CUDA_ALLOC_CONF: {key} must be at least {}",
                    least / MIB
                )));
            }
        }
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &str, rounding: &mut Option<u64>) -> Result<(), String> {
        let since = match key {
            "max_non_split_rounding_mb" => 6,
            "per_process_memory_fraction" => 10,
            "large_segment_size_mb" => 11,
            _ => 0,
        };
        if self.release.0 < since {
            return Err(format!("the key needs PyTorch 2.{since} or later"));
        }
        match key {
            "max_split_size_mb" => self.max_split = mebibytes(value)?,
            "max_non_split_rounding_mb" => *rounding = Some(mebibytes(value)?),
            "large_segment_size_mb" => {
                let size = Some(mebibytes(value)?).filter(|&size| size > OWN_SEGMENT);
                self.large_segment = size.ok_or("the value must be above 10")?;
            }
            "garbage_collection_threshold" => {
                let threshold = value.parse().ok().filter(|&share: &f64| share > 0.0 && share < 1.0);
                self.collection_threshold = Some(threshold.ok_or("the value must lie strictly between 0 and 1")?);
            }
            "per_process_memory_fraction" => {
                let fraction = value.parse().ok().filter(|share: &f64| (0.0..=1.0).contains(share));
                self.fraction = Some(fraction.ok_or("the value must be from 0 to 1")?).filter(|&share| share < 1.0);
            }
            "expandable_segments" => self.expandable = boolean(value)?,
            "roundup_power2_divisions" => self.set_divisions(value)?,
            "backend" if value == "native" => {}
            "backend" => return Err("only the native back end is modelled".to_owned()),
            "release_lock_on_cudamalloc" | "graph_capture_record_stream_reuse" => drop(boolean(value)?),
            _ if key.starts_with("pinned_") => {}
            _ => return Err(format!("the key is unknown or not modelled. Modelled keys: {KEYS}")),
        }
        Ok(())
    }

    fn set_divisions(&mut self, value: &str) -> Result<(), String> {
        let power_of_two = |text: &str| {
            let number = text.parse().ok().filter(|number: &u64| number.is_power_of_two());
            number.ok_or_else(|| format!("`{text}` must be a power of two"))
        };
        let Some(list) = value.strip_prefix('[') else {
            self.divisions = [power_of_two(value)?; INTERVALS];
            return Ok(());
        };
        let mut last_named = None;
        for item in list.strip_suffix(']').ok_or("the list lacks its closing ]")?.split_terminator(',') {
            let (size, divisions) = item.split_once(':').ok_or("write each item as size:divisions")?;
            let divisions = if divisions == "0" { 0 } else { power_of_two(divisions)? };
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

    pub(super) fn rounded(&self, size: u64) -> u64 {
        let divisions = self.divisions[(size.ilog2().saturating_sub(MIB.ilog2()) as usize).min(INTERVALS - 1)];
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

fn mebibytes(value: &str) -> Result<u64, String> {
    let count: u64 = value.parse().map_err(|_| "the value must be a whole number of MiB")?;
    Ok(count.min(1 << 40) * MIB)
}

fn boolean(value: &str) -> Result<bool, String> {
    match value {
        "True" => Ok(true),
        "False" => Ok(false),
        _ => Err("the value must be exactly True or False".to_owned()),
    }
}
