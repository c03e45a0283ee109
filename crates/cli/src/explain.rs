//! `millpond explain`.

use crate::settings::SettingsFlags;
use crate::{Status, input, output};
use anyhow::{Result, anyhow};
use millpond_core::units::{bytes, count};
use millpond_files::{Explanation, FileError, Job, Question, Verdict};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A PyTorch memory snapshot, or a log with an out-of-memory error in it; - reads standard input
    file: PathBuf,
    /// The snapshot's device [default: the one with the longest history]
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// Replay under this PYTORCH_CUDA_ALLOC_CONF. It can be repeated [default: search the usual settings]
    #[arg(long, value_name = "CONF")]
    what_if: Vec<String>,
    /// Write its requests as an allocation trace with no paths or names in it, which is safe to share
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write the live memory, the allocation map and the flame graph to this folder
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsFlags,
}

pub fn explain(arguments: &Arguments, as_json: bool) -> Result<Status> {
    let ((name, mut source), mut question) = (input::open(&arguments.file)?, Question::default());
    let blame = |error: FileError| anyhow!(error.in_file(&name));
    (question.settings, question.what_if) = (arguments.settings.settings(), arguments.what_if.clone());
    question.searches = arguments.what_if.is_empty();
    let job = Job::read(&mut source, arguments.device).map_err(blame)?;
    let answer = job.explain(&question, &|_| {}).map_err(blame)?;
    if let Some(file) = &arguments.trace {
        output::replace_file(file, job.to_trace(&question.settings).map_err(blame)?.as_bytes())?;
    }
    if let Some(folder) = &arguments.svg {
        let recording = job.record(&question.settings).map_err(blame)?;
        output::write_pictures(recording.ok_or_else(|| anyhow!("{name}: it lists no blocks to draw"))?, folder)?;
    }
    if as_json { output::print_json(&serde_json::to_value(answer)?) } else { output::print(&report(&answer)) }
        .map(|()| Status::Fine)
}

fn culprits(answer: &Explanation) -> String {
    let is_fragmented = answer.verdict == Verdict::Fragmented;
    let mut text = if is_fragmented {
        "\nThese blocks keep cached memory from going back to the device:\n"
    } else {
        "\nThese hold the most:\n"
    }
    .to_owned();
    for culprit in &answer.culprits {
        let pins = if is_fragmented { format!("{:>11} pinned by", bytes(culprit.pins)) } else { String::new() };
        let (site, blocks) = (culprit.site.as_deref().unwrap_or("(no stack was recorded)"), count(culprit.blocks));
        text += &format!(
            "{pins}{:>11} in {blocks} block{} from {site}\n",
            bytes(culprit.bytes),
            if culprit.blocks == 1 { "" } else { "s" }
        );
    }
    if answer.culprits.is_empty() { String::new() } else { text }
}

fn what_ifs(answer: &Explanation, capacity: u64) -> String {
    let mut text =
        format!("The same requests on {}:\n  fits  peak reserved  smallest device  settings\n", bytes(capacity));
    for outcome in &answer.what_if {
        let (fits, peak) = if outcome.fits { ("yes", bytes(outcome.peak_reserved)) } else { ("no", "-".to_owned()) };
        let conf = if outcome.conf.is_empty() { "the defaults" } else { &outcome.conf };
        let remark = if answer.recorded_conf.as_ref() == Some(&outcome.conf) { " (as recorded)" } else { "" };
        text += &format!(
            "  {fits:4}  {peak:>13}  {:>15}  {conf}{remark}\n",
            outcome.smallest_device.map_or("-".to_owned(), bytes)
        );
    }
    text
}

fn report(answer: &Explanation) -> String {
    let device = answer.device.map_or(String::new(), |device| format!("Device {device}. "));
    let mut text = format!("{device}{}\n{}", answer.summary, culprits(answer));
    if let Some((replay, capacity)) = answer.replay.zip(answer.capacity) {
        let [matched, all] = [replay.matched, replay.allocations].map(count);
        text += &format!(
            "\nMillpond's rules predict {matched} of the {all} recorded addresses.\n{}",
            what_ifs(answer, capacity)
        );
    }
    text += &answer.assumptions.iter().map(|note| format!("\nnote: {note}")).collect::<String>();
    text += if answer.assumptions.is_empty() { "" } else { "\n" };
    text + &answer.shell.as_ref().map_or(String::new(), |line| format!("\n{line}\n"))
}
