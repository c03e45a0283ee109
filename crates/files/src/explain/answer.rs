//! What can be asked about a job, and the answer.

use super::{Agreement, Culprit, Rest, Usage, Verdict, WhatIf};
use millpond_core::alloc::AllocatorSettings;
use serde::{Deserialize, Serialize};

/// What is known of a job beyond its file, and what to try on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// The card, the release and the settings of the recorded run, and the allocator for each
    /// what-if.
    pub settings: AllocatorSettings,
    /// The size of a card to try the job on, in place of its own.
    pub on: Option<u64>,
    /// Texts of `PYTORCH_CUDA_ALLOC_CONF` to replay under.
    pub what_if: Vec<String>,
    /// Whether to rank the usual changes of settings by the card that the job then needs, in place
    /// of `what_if`.
    pub searches: bool,
    /// How many sites to list.
    pub top: usize,
}

impl Question {
    /// The default of [`Self::top`].
    pub const TOP: usize = 5;
}

impl Default for Question {
    fn default() -> Self {
        Self {
            settings: AllocatorSettings::default(),
            on: None,
            what_if: Vec::new(),
            searches: false,
            top: Self::TOP,
        }
    }
}

/// A verdict, and all that supports it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Why the last failed request failed.
    pub verdict: Verdict,
    /// The answer in a few sentences. They begin with the card to try, if there is one.
    pub summary: String,
    /// The size of the request that failed, if the file says.
    pub request: Option<u64>,
    /// Whether the job went on allocating after that.
    pub recovered: bool,
    /// Where the device's memory was at the failure, if the file says.
    pub usage: Option<Usage>,
    /// The largest cached piece, at the failure or else at the peak.
    pub largest_free: Option<u64>,
    /// The most bytes in live blocks at any point of the history, if there is one.
    pub peak_allocated: Option<u64>,
    /// The most that the allocator held at any point of it.
    pub peak_reserved: Option<u64>,
    /// The device of a snapshot that is explained.
    pub device: Option<usize>,
    /// Every device that a snapshot tells of.
    pub devices: Vec<usize>,
    /// Those that pin the most under [`Verdict::Fragmented`], and otherwise those that hold the
    /// most.
    pub culprits: Vec<Culprit>,
    /// The sites that `culprits` leaves out.
    pub rest: Option<Rest>,
    /// How well our allocator predicts the history, if there is one.
    pub replay: Option<Agreement>,
    /// The `PYTORCH_CUDA_ALLOC_CONF` that was in force, as far as it can be followed.
    pub recorded_conf: Option<String>,
    /// The size of the job's card, if it was given or a failure shows it.
    pub memory: Option<u64>,
    /// The size of the card to try.
    pub on: Option<u64>,
    /// By how much that card is too small for the job as it is. After a failure, by at least how
    /// much.
    pub shortfall: Option<u64>,
    /// What the allocator may have in each what-if: the card, less what was held outside.
    pub capacity: Option<u64>,
    /// In the order asked, or after a search with the best first.
    pub what_if: Vec<WhatIf>,
    /// Whether the replay gives reason to believe the what-ifs.
    pub is_trusted: bool,
    /// A line for the shell, if a change to the job's settings is worth making.
    pub shell: Option<String>,
    /// What the answer takes for granted, and what it cannot know.
    pub assumptions: Vec<String>,
}

impl Explanation {
    /// Whether the job ended in its failure, so that all that is known of its needs is a lower
    /// bound.
    pub fn is_lower_bound(&self) -> bool {
        self.verdict != Verdict::NoFailure && !self.recovered
    }
}
