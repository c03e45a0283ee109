//! Why a real job ran out of memory, from its snapshot, its allocator's dump or only its error message.

mod check;
mod diagnosis;
mod dump;
mod history;
mod message;
mod source;
mod verdict;
mod what_if;

pub use check::Agreement;
pub use verdict::{Usage, Verdict};
pub use what_if::WhatIf;

use crate::FileError;
use crate::snapshot::Snapshot;
use diagnosis::Case;
use millpond_core::alloc::AllocatorSettings;
use millpond_core::recording::Recording;
use millpond_core::units::bytes;
use serde::{Deserialize, Serialize};
use std::io::Read;
use verdict::Figures;

const POOL_IS_NOT_DEVICE: &str = " But that is the pool's limit, and the device may have more. JAX takes 75% of it unless \
    XLA_PYTHON_CLIENT_MEM_FRACTION is raised, and TensorFlow obeys any memory_limit that is set.";

/// What is known of a job beyond its file, and what to try on it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// The capacity, the release and the settings of the recorded run, and the allocator for each what-if.
    pub settings: AllocatorSettings,
    /// Texts of `PYTORCH_CUDA_ALLOC_CONF` to replay under.
    pub what_if: Vec<String>,
    /// Whether to rank the usual settings by the smallest device on which the run fits, in place of `what_if`.
    pub searches: bool,
}

/// The blocks that one place in the program had allocated, at the failure or else at the peak.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Culprit {
    /// Such as `train.py:7 in step`, if a stack was recorded.
    pub site: Option<String>,
    /// How many blocks it has.
    pub blocks: u64,
    /// Their sizes together.
    pub bytes: u64,
    /// Their share of the free bytes in their segments.
    pub pins: u64,
}

/// A verdict, and all that supports it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Why the last failed request failed.
    pub verdict: Verdict,
    /// The verdict in a few sentences.
    pub summary: String,
    /// Where the device's memory was at the failure, if the file says.
    pub usage: Option<Usage>,
    /// The largest cached piece, at the failure or else at the peak.
    pub largest_free: Option<u64>,
    /// The device of a snapshot that is explained.
    pub device: Option<usize>,
    /// Every device that a snapshot tells of.
    pub devices: Vec<usize>,
    /// Those that pin the most under [`Verdict::Fragmented`], and otherwise those that hold the most.
    pub culprits: Vec<Culprit>,
    /// How well our allocator predicts the history, if there is one.
    pub replay: Option<Agreement>,
    /// The `PYTORCH_CUDA_ALLOC_CONF` that the history was replayed under.
    pub recorded_conf: Option<String>,
    /// That of the device in each what-if.
    pub capacity: Option<u64>,
    /// In the order asked, or after a search with the best first.
    pub what_if: Vec<WhatIf>,
    /// Whether the replay gives reason to believe the what-ifs.
    pub is_trusted: bool,
    /// A line for the shell, if a what-if cured the failure or saves memory.
    pub shell: Option<String>,
    /// What the answer takes for granted, and what it cannot know.
    pub assumptions: Vec<String>,
}

enum Content {
    Snapshot(Box<Snapshot>),
    Dump(dump::Dump),
    Message(Figures),
    /// A failure with no figures. An absurd one asked for more than an exabyte.
    Mention {
        is_absurd: bool,
    },
}

impl Content {
    fn snapshot(snapshot: Snapshot) -> Self {
        Self::Snapshot(Box::new(snapshot))
    }
}

/// What a real job left behind: a PyTorch memory snapshot, a BFC allocator's dump or an error message.
///
/// ```
/// let log = "CUDA out of memory. Tried to allocate 9.00 GiB (GPU 0; 8.00 GiB total capacity; \
///     1.00 GiB already allocated; 6.00 GiB free; 1.00 GiB reserved in total by PyTorch)";
/// let job = millpond_files::Job::read(&mut log.as_bytes(), None)?;
/// assert_eq!(job.explain(&Default::default(), &|_| {})?.verdict, millpond_files::Verdict::TooLarge);
/// # Ok::<(), millpond_files::FileError>(())
/// ```
pub struct Job(Content);

fn needs(what: &str) -> FileError {
    FileError::at(0, format!("this needs {what}"))
}

impl Job {
    /// Whether the start of a file shows it to be one of these. A failure late in a log does not show.
    pub fn resembles(head: &[u8]) -> bool {
        source::resembles(head)
    }

    /// Recognises the kind of file by its content. Of a snapshot it reads one device, by default that with the
    /// longest history.
    pub fn read(source: &mut dyn Read, device: Option<usize>) -> Result<Self, FileError> {
        source::read(source, device).map(Self)
    }

    /// `progress` is told what share of the what-ifs is done.
    pub fn explain(&self, question: &Question, progress: &dyn Fn(f64)) -> Result<Explanation, FileError> {
        let of = |figures: Figures, advice: &str| Explanation {
            verdict: figures.verdict(),
            summary: figures.sentences(advice),
            usage: figures.usage(),
            ..Explanation::default()
        };
        let mut answer = match &self.0 {
            Content::Snapshot(snapshot) => {
                return Ok(Case::new(snapshot, &question.settings)?.explain(question, progress)?);
            }
            Content::Dump(dump) => {
                let (figures, hole) = (dump.figures(), dump.figures().usable_hole);
                let advice = format!(
                    "The largest hole was {}. Try TF_GPU_ALLOCATOR=cuda_malloc_async in TensorFlow, or XLA_PYTHON_CLIENT_ALLOCATOR=platform in JAX.",
                    bytes(hole)
                );
                let mut answer = Explanation { largest_free: Some(hole), ..of(figures, &advice) };
                if matches!(answer.verdict, Verdict::Full | Verdict::TooLarge) {
                    answer.summary += POOL_IS_NOT_DEVICE;
                }
                answer.assumptions.push("A dump gives the pool's limit, which stands for the device here.".to_owned());
                answer
            }
            &Content::Message(figures) => {
                let caveat = "A message gives only rounded totals, so this is likely rather than certain. A memory snapshot would show the blocks, and could be replayed under other settings.";
                let advice = "Try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
                Explanation { assumptions: vec![caveat.to_owned()], ..of(figures, advice) }
            }
            Content::Mention { is_absurd } => {
                let (verdict, summary) = match is_absurd {
                    true => (
                        Verdict::TooLarge,
                        "One request was for more than an exabyte. No setting can help: look for a wrong shape.",
                    ),
                    false => (
                        Verdict::Unexplained,
                        "This reports running out of memory, but not in figures that Millpond can judge. Give a snapshot from PyTorch's native CUDA allocator, or the whole log of TensorFlow or JAX, with the allocator's dump that comes before the error.",
                    ),
                };
                Explanation { verdict, summary: summary.to_owned(), ..Explanation::default() }
            }
        };
        answer
            .assumptions
            .extend(question.what_if.first().map(|_| "A what-if needs a snapshot with a history.".to_owned()));
        Ok(answer)
    }

    /// What happened, for the views. `None` if the file tells of no blocks. A step's time is its place in the history.
    pub fn record(&self, recorded: &AllocatorSettings) -> Result<Option<Recording>, FileError> {
        Ok(match &self.0 {
            Content::Snapshot(snapshot) => Some(history::record(&Case::new(snapshot, recorded)?)),
            Content::Dump(dump) => dump.record(),
            _ => None,
        })
    }

    /// The same requests under `other` settings, up to the first that fails. Times match those of [`Self::record`].
    pub fn replay(
        &self,
        recorded: &AllocatorSettings,
        other: &AllocatorSettings,
    ) -> Result<(WhatIf, Recording), FileError> {
        let Content::Snapshot(snapshot) = &self.0 else { return Err(needs("a snapshot with a history")) };
        let case = Case::new(snapshot, recorded)?;
        Ok(case.requests().record(&other.over(&case.settings()), &snapshot.stacks)?)
    }

    /// The requests as an `alloc-trace`, which has sizes and streams but no addresses, paths or names.
    pub fn to_trace(&self, recorded: &AllocatorSettings) -> Result<String, FileError> {
        match &self.0 {
            Content::Snapshot(snapshot) => {
                let case = Case::new(snapshot, recorded)?;
                Ok(case.requests().to_trace(&case.settings()))
            }
            Content::Dump(dump) => dump.to_trace().ok_or_else(|| needs("a dump that lists its chunks")),
            _ => Err(needs("a snapshot or an allocator's dump: a message lists no allocations")),
        }
    }
}
