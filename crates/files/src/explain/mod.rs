//! Why a real job ran out of memory, from its snapshot, its allocator's dump or only its error message.

mod check;
mod dump;
mod job;
mod message;
mod verdict;
mod what_if;

pub use check::Agreement;
pub use verdict::Verdict;
pub use what_if::WhatIf;

use crate::snapshot::Snapshot;
use crate::{FileError, decode_text};
use millpond_core::alloc::AllocatorSettings;
use serde::Serialize;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Question {
    /// Of a snapshot. By default, the one with the longest history.
    pub device: Option<usize>,
    /// The capacity, the release and the settings of the recorded run, and the allocator for each what-if.
    pub settings: AllocatorSettings,
    /// Texts of `PYTORCH_CUDA_ALLOC_CONF`. With none, the usual ones are searched.
    pub what_if: Vec<String>,
}

/// The blocks that one place in the program had allocated, at the failure or else at the peak.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Culprit {
    pub site: Option<String>,
    pub blocks: u64,
    pub bytes: u64,
    /// Their share of the free bytes in their segments.
    pub pins: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    pub verdict: Verdict,
    pub summary: String,
    pub largest_free: Option<u64>,
    pub device: Option<usize>,
    pub culprits: Vec<Culprit>,
    pub replay: Option<Agreement>,
    pub recorded_conf: Option<String>,
    /// That of the device in each what-if.
    pub capacity: Option<u64>,
    pub what_if: Vec<WhatIf>,
    /// Whether the replay gives reason to believe the what-ifs.
    pub is_trusted: bool,
    pub assumptions: Vec<String>,
}

fn without_figures(text: &str) -> Option<Explanation> {
    let text = text.to_lowercase();
    let (verdict, summary) = if text.contains("allocate more than 1eb") {
        (Verdict::TooLarge, "One request was for more than an exabyte. No setting can help: look for a wrong shape.")
    } else if ["out of memory", "oom when allocating"].iter().any(|words| text.contains(words)) {
        (
            Verdict::Unexplained,
            "This reports running out of memory, but not in figures that Millpond can judge. Give a snapshot from PyTorch's native CUDA allocator, or the whole log of TensorFlow or JAX, with the allocator's dump that comes before the error.",
        )
    } else {
        return None;
    };
    Some(Explanation { verdict, summary: summary.to_owned(), ..Explanation::default() })
}

fn explain_text(text: &str) -> Option<Explanation> {
    let text = message::without_colours(text);
    let last_dump = dump::read(&text).filter(|&(start, _)| message::read(&text[start..]).is_none());
    if let Some((_, figures)) = last_dump {
        let largest = millpond_core::units::bytes(figures.usable_hole);
        let summary = figures.sentences(&format!("The largest hole was {largest}. Try TF_GPU_ALLOCATOR=cuda_malloc_async in TensorFlow, or XLA_PYTHON_CLIENT_ALLOCATOR=platform in JAX."));
        return Some(Explanation {
            verdict: figures.verdict(),
            summary,
            largest_free: Some(figures.usable_hole),
            ..Explanation::default()
        });
    }
    let Some(figures) = message::read(&text) else { return without_figures(&text) };
    let summary = figures.sentences("Try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.");
    let caveat = "A message gives only rounded totals, so this is likely rather than certain. A memory snapshot would show the blocks, and could be replayed under other settings.";
    Some(Explanation {
        verdict: figures.verdict(),
        summary,
        assumptions: vec![caveat.to_owned()],
        ..Explanation::default()
    })
}

/// Recognises the kind of file by its content.
pub fn explain(bytes: &[u8], question: &Question) -> Result<Explanation, FileError> {
    let of_snapshot = |snapshot: Result<Snapshot<'_>, FileError>| {
        job::explain(&snapshot?, question).map_err(|error| FileError::at(0, error.to_string()))
    };
    let bytes = crate::text::unzipped(bytes)?;
    if let Some(snapshot) = Snapshot::from_pickle(&bytes, question.device) {
        return of_snapshot(snapshot);
    }
    // A job's log may hold any bytes.
    let text = decode_text(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    let is_json = text.trim_start().trim_start_matches('[').trim_start().starts_with('{');
    if is_json
        && (text.contains("\"segments\"") || text.contains("\"total_size\"") || text.contains("\"device_traces\""))
    {
        // It may be a log with a JSON object on each line.
        return of_snapshot(Snapshot::from_json(&text, question.device))
            .or_else(|error| explain_text(&text).ok_or(error));
    }
    let refusal = "this is not a PyTorch memory snapshot, and it has no out-of-memory message from PyTorch, TensorFlow, XLA or JAX";
    let mut answer = explain_text(&text).ok_or_else(|| FileError::at(0, refusal))?;
    answer
        .assumptions
        .extend((!question.what_if.is_empty()).then(|| "A what-if needs a snapshot with a history.".to_owned()));
    Ok(answer)
}
