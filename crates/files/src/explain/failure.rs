//! Which of a log's messages tells of the failure that it ends in.

use super::advice::{Build, Framework};
use super::message::{Message, Weight, messages};
use super::wrapping::{self, Prefix, Reading};
use std::cmp::Reverse;

/// A wording that begins this soon after one with figures is a part of it, such as the driver's
/// name for the error.
const ONE_SENTENCE: usize = 100;

/// How a log ends.
pub(super) struct LastFailure {
    pub message: Message,
    /// A failure that came before it, and of which the log says more.
    pub earlier: Option<Message>,
    /// What stands before each line there.
    pub prefix: Option<Prefix>,
}

/// Whose failures can leave each other's wordings in a log.
fn family(framework: Framework) -> Framework {
    match framework {
        Framework::PyTorch(_) | Framework::Mps => Framework::PyTorch(Build::Usual),
        Framework::TensorFlow | Framework::Jax | Framework::DriverUnderXla => Framework::Xla,
        other => other,
    }
}

/// Whether a message that says less than one before it is a failure of its own, and no echo of that
/// one.
fn is_new_failure(later: &Message, earlier: &Message, is_in_sentence: bool) -> bool {
    let stands_alone = match later.framework {
        Framework::Host => true,
        Framework::Driver | Framework::MallocAsync => !is_in_sentence,
        _ => later.figures.is_some() && !is_in_sentence,
    };
    stands_alone && family(later.framework) != family(earlier.framework)
}

/// The weightiest message of the last failure, with its place. `found` is in the order of the log.
fn last_of(found: &[(usize, Message)]) -> Option<(usize, Message)> {
    let mut last = *found.first()?;
    let mut sentence_end = 0;
    for &(place, message) in found {
        if message.weight >= last.1.weight
            || is_new_failure(&message, &last.1, place < sentence_end)
        {
            last = (place, message);
        }
        if message.figures.is_some() {
            sentence_end = place + ONE_SENTENCE;
        }
    }
    Some(last)
}

fn weightiest(found: &[(usize, Message)]) -> Option<(usize, Message)> {
    found.iter().copied().max_by_key(|&(place, message)| (message.weight, place))
}

fn has_windows_path(text: &str) -> bool {
    text.match_indices(":\\").any(|(place, _)| {
        let mut earlier = text[..place].chars().rev();
        let is_drive = earlier.next().is_some_and(|c| c.is_ascii_alphabetic());
        is_drive
            && earlier.next().is_none_or(|c| !c.is_alphanumeric())
            && !text[place..].starts_with(":\\n")
    })
}

/// Whether a text ends by naming one of TensorFlow's allocators of the machine's own memory.
fn names_host_allocator(text: &str) -> bool {
    let name = text.strip_suffix(')').and_then(|text| text.rsplit_once('('));
    name.is_some_and(|(_, name)| name.contains("cpu") || name.contains("host"))
}

/// What the rest of the log shows of whose message it is.
fn in_context(place: usize, message: &Message, reading: &Reading, text: &str) -> Framework {
    let has = |words: &[&str]| words.iter().any(|word| reading.has_word(word));
    // The bare name could be anyone's folder.
    let is_jax = || {
        has(&[
            "jaxlib",
            "jax.errors",
            "jaxruntimeerror",
            "xlaruntimeerror",
            "packagesjax",
            "importjax",
        ])
    };
    match message.framework {
        Framework::PyTorch(_) if has(&["hipoutofmemory"]) => Framework::PyTorch(Build::Rocm),
        Framework::PyTorch(_) if has(&["xpuoutofmemory"]) => Framework::PyTorch(Build::Xpu),
        Framework::PyTorch(_)
            if has_windows_path(text)
                || text.contains("expandable_segments not supported")
                || has(&["expandablesegmentsnotsupported"])
                || message.figures.is_some_and(|figures| figures.excess() > 0) =>
        {
            Framework::PyTorch(Build::WithoutExpandable)
        }
        Framework::Xla if names_host_allocator(&reading.text[..place]) => Framework::Host,
        // JAX's own logs name TensorFlow, from which it was once built.
        Framework::Xla | Framework::Unknown if is_jax() => Framework::Jax,
        Framework::Xla if has(&["tensorflow", "resourceexhaustederror"]) => Framework::TensorFlow,
        Framework::Unknown if reading.text.contains("bfc)ranout") => Framework::Xla,
        other => other,
    }
}

/// How well a guess at the prefix does. The first field that differs decides.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    figures: usize,
    weight: Weight,
    /// A prefix that is left on may cost no figure, and only add its digits to one.
    reach: usize,
    is_consistent: bool,
}

fn merit(found: &[(usize, Message)], reading: &Reading) -> Option<Merit> {
    let (place, message) = weightiest(found)?;
    Some(Merit {
        figures: found.iter().map(|(_, own)| own.found).sum(),
        weight: message.weight,
        reach: reading.reach_from(place),
        is_consistent: !message.is_garbled,
    })
}

/// Under the reading of the log that does best.
pub(super) fn read(text: &str) -> Option<LastFailure> {
    let readings = wrapping::readings(text).map(|reading| (messages(&reading.text), reading));
    let (found, reading) =
        readings.min_by_key(|(found, reading)| Reverse(merit(found, reading)))?;
    let (place, message) = last_of(&found)?;
    let (fullest_place, fullest) = weightiest(&found)?;
    Some(LastFailure {
        message: Message { framework: in_context(place, &message, &reading, text), ..message },
        earlier: (fullest.weight > message.weight).then_some(fullest),
        prefix: (reading.reach_from(fullest_place) > 0).then_some(reading.prefix),
    })
}
