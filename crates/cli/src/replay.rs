//! `millpond replay`.

use crate::input::Input;
use crate::settings::SettingsFlags;
use crate::{Status, output};
use anyhow::Result;
use millpond_core::alloc::AllocatorSettings;
use millpond_core::units::{bytes, count};
use millpond_files::{Summary, Trace};
use serde_json::json;
use std::path::PathBuf;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace, which may be gzipped; - reads standard input
    trace: PathBuf,
    /// Print the trace as JSON Lines, with our figures as each line's `expect`
    #[arg(long)]
    emit: bool,
    /// Write the allocation map and the memory chart to this folder
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
    /// Write the memory counters as Chrome trace JSON, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    chrome_trace: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsFlags,
}

pub fn replay(arguments: &Arguments, as_json: bool) -> Result<Status> {
    let input = Input::read(&arguments.trace)?;
    let flags = arguments.settings.settings();
    flags.build()?;
    let blame = |error| input.blame(error);
    let trace = Trace::read(&input.text).map_err(blame)?;
    if let Some(folder) = &arguments.svg {
        output::write_pictures(trace.record(&flags).map_err(blame)?, folder)?;
    }
    if let Some(file) = &arguments.chrome_trace {
        output::write_chrome_trace(&trace.record(&flags).map_err(blame)?, file)?;
    }
    if arguments.emit {
        return output::print_data(&trace.emit(&flags).map_err(blame)?).map(|()| Status::Fine);
    }
    let started = Instant::now();
    let summary = trace.summarize(&flags).map_err(blame)?;
    let ns_per_op = started.elapsed().as_nanos() as f64 / summary.ops.max(1) as f64;
    // The file's figures say nothing of other settings than its own.
    let settings = flags.over(trace.settings());
    let checked = if settings == *trace.settings() { trace.expectations() } else { 0 };
    let mismatch = if checked > 0 { trace.verify().map_err(blame)? } else { None };

    if as_json {
        output::print_json(&json!({
            "ops": summary.ops,
            "peak_requested": summary.stats.peak_requested,
            "peak_allocated": summary.stats.peak_in_use,
            "peak_reserved": summary.stats.peak_reserved,
            "utilisation": summary.utilisation(),
            "ns_per_op": ns_per_op,
            "failed_requests": summary.stats.ooms,
            "checked": checked,
            "mismatch": mismatch,
        }))?;
    } else {
        let verdict = match (checked, trace.expectations()) {
            _ if mismatch.is_some() => String::new(),
            (_, 0) => String::new(),
            (0, _) => "The file's expected figures were not checked, because flags changed its \
                settings.\n"
                .to_owned(),
            _ => format!("All {} expected figures match.\n", count(checked)),
        };
        output::print(&(describe(&summary, &settings, ns_per_op) + &verdict))?;
    }
    let Some(mismatch) = mismatch else { return Ok(Status::Fine) };
    let [expected, got] = [mismatch.expected, mismatch.got].map(|figure| json!(figure));
    output::tell(&format!(
        "{}:{}: the file expects `{}` to be {expected}, but it is {got}",
        input.name, mismatch.line, mismatch.member
    ));
    Ok(Status::Problem)
}

fn describe(summary: &Summary, settings: &AllocatorSettings, ns_per_op: f64) -> String {
    let stats = summary.stats;
    let [capacity, requested, allocated, reserved] =
        [settings.device_capacity(), stats.peak_requested, stats.peak_in_use, stats.peak_reserved]
            .map(bytes);
    let failures = summary.first_failure.as_ref().map_or(String::new(), |(line, failure)| {
        format!(
            "Failed requests  {}. The first, on line {line}: {failure}\n",
            count(stats.ooms.max(1))
        )
    });
    format!(
        "Operations       {} with the {} allocator on {capacity}, {ns_per_op:.0} ns each on this \
         machine\nPeak requested   {requested}\nPeak allocated   {allocated}\n\
         Peak reserved    {reserved}\nUtilisation      {:.1}% (peak requested over peak reserved)\n\
         {failures}",
        count(summary.ops),
        settings.kind(),
        100.0 * summary.utilisation(),
    )
}
