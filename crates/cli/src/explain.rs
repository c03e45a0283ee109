//! `millpond explain`.

use crate::settings::SettingsFlags;
use crate::{Status, input, output};
use anyhow::{Result, anyhow};
use millpond_core::units::{bytes, count};
use millpond_files::{Explanation, Question, Verdict};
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
    #[command(flatten)]
    settings: SettingsFlags,
}

pub fn explain(arguments: &Arguments, as_json: bool) -> Result<Status> {
    let ((name, content), mut question) = (input::read_bytes(&arguments.file)?, Question::default());
    (question.device, question.settings, question.what_if) =
        (arguments.device, arguments.settings.settings(), arguments.what_if.clone());
    let answer = millpond_files::explain(&content, &question).map_err(|error| anyhow!(error.in_file(&name)))?;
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
    let best = answer.what_if.iter().find(|outcome| outcome.fits && answer.is_trusted);
    let recorded = answer.what_if.iter().find(|outcome| answer.recorded_conf.as_ref() == Some(&outcome.conf));
    let saves_much = best
        .zip(recorded)
        .and_then(|(best, recorded)| best.smallest_device.zip(recorded.smallest_device))
        .is_some_and(|(best, recorded)| best < recorded - recorded / 50);
    match best.filter(|best| answer.recorded_conf.as_ref() != Some(&best.conf)) {
        Some(best) if saves_much || answer.verdict != Verdict::NoFailure => {
            text + &format!("\nexport PYTORCH_CUDA_ALLOC_CONF='{}'\n", best.conf.replace('\'', ""))
        }
        _ => text,
    }
}
