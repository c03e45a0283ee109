//! `millpond graph`.

use crate::settings::SettingsFlags;
use crate::{Status, input, output};
use anyhow::{Result, anyhow, bail};
use millpond_core::graph::{Context, Graph, Mode, Placement};
use millpond_core::recording::{Attached, GraphNode, NodeRole, Recording};
use millpond_core::units::{bytes, count, duration};
use millpond_gpu_sim::{Failure, GraphOutcome, GraphSettings, SimulationOptions, run_graph};
use millpond_script::GraphOpener;
use serde_json::json;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(clap::Args)]
pub struct Arguments {
    /// MXNet symbol JSON or an ONNX model; - reads standard input
    file: PathBuf,
    /// Where every node runs: cpu, gpu, or such as gpu(1)
    #[arg(long, default_value = "cpu", value_parser = parse_context)]
    context: Context,
    /// An input's shape, such as data=1,3,224,224. It can be repeated
    #[arg(long, value_name = "NAME=DIMS", value_parser = parse_shape)]
    shape: Vec<(String, Vec<u64>)>,
    /// Put a node in storage fallback. It can be repeated
    #[arg(long, value_name = "NODE")]
    fallback: Vec<String>,
    /// The temp spaces on each device [default: 4 on the CPU, 1 on a GPU]
    #[arg(long, value_name = "N", value_parser = parse_copies)]
    temp_copies: Option<NonZeroU32>,
    /// The parallel random generators on each device [default: 1 on the CPU, 4 on a GPU]
    #[arg(long, value_name = "N", value_parser = parse_copies)]
    random_copies: Option<NonZeroU32>,
    /// Give every operator scratch of its own
    #[arg(long)]
    private_scratch: bool,
    /// Write the graph, the allocation map, the timeline and the memory chart to this folder
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsFlags,
}

fn parse_context(text: &str) -> Result<Context, &'static str> {
    Context::parse(&text.to_lowercase()).ok_or("it should be cpu, gpu, or such as gpu(1)")
}

fn parse_copies(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse().map_err(|_| "it should be a whole number, 1 or more")
}

fn parse_shape(text: &str) -> Result<(String, Vec<u64>), &'static str> {
    let complaint = "it should be a name and sizes above 0, such as data=1,3,224,224";
    let (name, sizes) = text.rsplit_once('=').ok_or(complaint)?;
    let sizes =
        sizes.split([',', 'x', '×', ' ', '(', ')', '[', ']']).filter(|size| !size.is_empty());
    let sizes: Option<Vec<u64>> =
        sizes.map(|size| size.parse().ok().filter(|&size| size > 0)).collect();
    Ok((name.to_owned(), sizes.filter(|sizes| (1..=16).contains(&sizes.len())).ok_or(complaint)?))
}

fn read(path: &Path) -> Result<(String, Graph)> {
    let (name, bytes) = input::read_bytes(path)?;
    let graph =
        millpond_files::read_graph(&bytes).map_err(|error| anyhow!(error.in_file(&name)))?;
    Ok((name, graph))
}

/// Lets a scenario load the graphs that lie beside it. A scenario may be someone else's, so it can
/// reach no others.
pub fn opener(scenario: &Path) -> GraphOpener {
    let folder = scenario.parent().unwrap_or(Path::new("")).to_owned();
    Rc::new(move |name| {
        match Path::new(name).components().all(|part| {
            matches!(part, std::path::Component::Normal(_) | std::path::Component::CurDir)
        }) {
            true => read(&folder.join(".").join(name))
                .map(|(_, graph)| graph)
                .map_err(|error| format!("{error:#}")),
            false => Err(format!("{name}: a graph must be in the scenario's folder, or below it")),
        }
    })
}

impl Arguments {
    /// `name` is what the recording calls the graph.
    fn graph_settings(&self, name: &str) -> GraphSettings {
        let fallback = Placement { context: self.context, mode: Mode::Fallback };
        let mut settings = GraphSettings::default();
        settings.context = Some(self.context);
        settings.nodes =
            self.fallback.iter().map(|node| (name.to_owned(), node.clone(), fallback)).collect();
        settings.shapes = self.shape.clone();
        settings.private_scratch = Some(self.private_scratch);
        settings.temp_copies = self.temp_copies;
        settings.parallel_random_copies = self.random_copies;
        settings
    }
}

/// A node, and what was attached to it if it is an operator.
type Row<'a> = (&'a GraphNode, Option<&'a Attached>);

pub fn graph(arguments: &Arguments, as_json: bool) -> Result<Status> {
    let (name, graph) = read(&arguments.file)?;
    for node in &arguments.fallback {
        if !graph.nodes().iter().any(|own| own.name == *node && !own.is_variable()) {
            bail!("{name} has no operator named `{node}`");
        }
    }
    let name = Path::new(&name).file_name().unwrap_or_default().to_string_lossy();
    let mut options = SimulationOptions::default();
    options.settings = arguments.settings.settings();
    let run = pollster::block_on(run_graph(&name, graph, arguments.graph_settings(&name), options));
    let error = match &run.failure {
        None => None,
        Some(Failure::OutOfMemory(message)) => Some(format!("OutOfMemoryError: {message}")),
        Some(Failure::HostMemory(message) | Failure::Library(message)) => {
            Some(format!("RuntimeError: {message}"))
        }
        Some(refusal) => bail!("{refusal}"),
    };
    let printed = match as_json {
        true => print_json(&run, error.as_deref()),
        false => print_text(&run, arguments.context, error.as_deref()),
    };
    // The pictures were asked for, whether or not the report could be printed.
    if let Some(folder) = &arguments.svg {
        output::write_pictures(run.recording, folder)?;
    }
    printed.map(|()| if error.is_some() { Status::Problem } else { Status::Fine })
}

fn rows(recording: &Recording) -> Vec<Row<'_>> {
    let attachments: BTreeMap<u32, &Attached> =
        recording.attachments().iter().map(|attached| (attached.node, attached)).collect();
    let nodes = (0..).zip(recording.graph_nodes());
    nodes.map(|(id, node)| (node, attachments.get(&id).copied())).collect()
}

fn print_json(run: &GraphOutcome, error: Option<&str>) -> Result<()> {
    let recording = &run.recording;
    let nodes = rows(recording).into_iter();
    let nodes: Vec<_> = nodes.map(|(node, held)| node_json(recording, node, held)).collect();
    let totals = recording.graph_runs().first();
    output::print_json(&json!({
        "nodes": nodes,
        "notes": run.notes,
        "error": error,
        "simulated_ns": totals.map(|run| run.duration),
        "peak_bytes": totals.map(|run| run.peak),
        "scratch_bytes": totals.map(|run| run.scratch),
    }))
}

fn print_text(run: &GraphOutcome, context: Context, error: Option<&str>) -> Result<()> {
    let nodes = rows(&run.recording);
    let printed = output::print(&report(&run.recording, &nodes, context));
    run.notes.iter().for_each(|note| output::note(note));
    if nodes.iter().any(|(node, _)| node.role == NodeRole::Data && node.is_guess != 0) {
        output::tell("help: --shape NAME=DIMS gives an input's shape");
    }
    if let Some(error) = error {
        output::tell(&format!("error: {}", output::one_line(error)));
    }
    printed
}

fn node_json(
    recording: &Recording,
    node: &GraphNode,
    attached: Option<&Attached>,
) -> serde_json::Value {
    let holdings = attached.iter().flat_map(|attached| recording.holdings(attached));
    let resources = holdings.map(|holding| holding.resource);
    let resources: Vec<_> =
        resources.map(|own| json!({ "kind": own.kind.name(), "copy": own.copy })).collect();
    let shape: Vec<u64> =
        recording.text(node.shape).split('×').filter_map(|size| size.parse().ok()).collect();
    json!({
        "name": recording.text(node.name),
        "op": recording.text(node.op),
        "resources": resources,
        "shape": shape,
        "shape_assumed": node.is_guess != 0,
        "unknown": attached.is_some_and(|attached| attached.is_known == 0),
    })
}

/// One line for each operator and set of resources.
fn report(recording: &Recording, nodes: &[Row<'_>], context: Context) -> String {
    let mut groups = BTreeMap::<_, u64>::new();
    for (node, attached) in nodes.iter().filter_map(|&(node, attached)| Some((node, attached?))) {
        let name = |holding: &millpond_core::graph::Holding| match holding.source {
            millpond_core::graph::Source::Private => "a temp of its own".to_owned(),
            _ => format!("{} {}", holding.resource.kind.name(), holding.resource.copy),
        };
        let held: Vec<String> = recording.holdings(attached).iter().map(name).collect();
        let held = if held.is_empty() {
            ["nothing (no rule is known)", "nothing"][attached.is_known as usize].to_owned()
        } else {
            held.join(", ")
        };
        *groups.entry((output::one_line(recording.text(node.op)), held)).or_default() += 1;
    }
    let width = groups.keys().map(|(op, _)| op.chars().count().min(40)).max().unwrap_or(0).max(8);
    let mut text = format!(
        "{} nodes on {context}, by MXNet 1.3.0's rules.\n  count  {:width$}  holds\n",
        count(nodes.len() as u64),
        "operator"
    );
    groups.into_iter().for_each(|((op, held), number)| {
        text += &format!("{:>7}  {op:width$}  {held}\n", count(number))
    });
    for run in recording.graph_runs() {
        let [peak, scratch] = [run.peak, run.scratch].map(bytes);
        let growth = if run.growths == 0 {
            String::new()
        } else {
            format!(" That includes growing scratch to {scratch}.")
        };
        text += &format!(
            "Its first run takes {} of modelled time, with {peak} at the peak. {growth}\n",
            duration(run.duration)
        );
    }
    text
}
