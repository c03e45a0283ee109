//! MXNet's symbol JSON.

use crate::FileError;
use millpond_core::graph::{Attributes, Graph, GraphError, MAX_NODES, Node, Port};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// Annotations that later releases wrap in underscores.
const HIDDEN_KEYS: [&str; 5] =
    ["ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage"];
/// Before this release, files could leave out an operator's last inputs.
const HAS_AUXILIARY_INPUTS: u64 = 900;

#[derive(Deserialize)]
struct File {
    nodes: Vec<SavedNode>,
    #[serde(default)]
    arg_nodes: Vec<usize>,
    #[serde(default)]
    heads: Vec<Vec<usize>>,
    #[serde(default)]
    attrs: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct SavedNode {
    op: String,
    name: String,
    #[serde(default)]
    inputs: Vec<Vec<usize>>,
    #[serde(default)]
    control_deps: Vec<usize>,
    #[serde(default)]
    param: BTreeMap<String, Value>,
    #[serde(default)]
    attr: BTreeMap<String, Value>,
    #[serde(default)]
    attrs: BTreeMap<String, Value>,
}

fn attributes(saved: [BTreeMap<String, Value>; 3]) -> Attributes {
    let entry = |(key, value): (String, Value)| {
        let key = if HIDDEN_KEYS.contains(&key.as_str()) { format!("__{key}__") } else { key };
        (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    saved.into_iter().flatten().map(entry).collect()
}

/// Of the operators that have inputs of their own.
fn input_names(node: &Node) -> &'static [&'static str] {
    let has_bias = if node.attributes.contains_key("no_bias") {
        !node.flag("no_bias")
    } else {
        node.op != "Deconvolution"
    };
    match node.op.as_str() {
        "BatchNorm" | "CuDNNBatchNorm" => &["data", "gamma", "beta", "moving_mean", "moving_var"],
        "Convolution" | "Deconvolution" | "FullyConnected" if has_bias => {
            &["data", "weight", "bias"]
        }
        "Convolution" | "Deconvolution" | "FullyConnected" | "Embedding" => &["data", "weight"],
        "InstanceNorm" => &["data", "gamma", "beta"],
        "SoftmaxOutput" | "LinearRegressionOutput" | "LogisticRegressionOutput" => {
            &["data", "label"]
        }
        _ => &[],
    }
}

fn producer(entry: &[usize], owner: &str) -> Result<usize, FileError> {
    match entry {
        [node, _] | [node, _, _] => Ok(*node),
        _ => Err(FileError::at(
            0,
            format!(
                "invalid json format: `{owner}` has the entry {entry:?}, which needs 2 or 3 numbers"
            ),
        )),
    }
}

/// A variable has only one output.
fn check_outputs_of_variables(file: &File) -> Result<(), FileError> {
    let readers = file
        .nodes
        .iter()
        .map(|node| (node.name.as_str(), &node.inputs))
        .chain([("heads", &file.heads)]);
    for (reader, entry) in
        readers.flat_map(|(name, entries)| entries.iter().map(move |entry| (name, entry)))
    {
        let variable = file
            .nodes
            .get(producer(entry, reader)?)
            .filter(|node| node.op == millpond_core::graph::VARIABLE);
        if let Some(variable) = variable.filter(|_| entry[1] > 0) {
            let input = format!("{}[{}]", variable.name, entry[1]);
            return Err(GraphError::Dangling { node: reader.to_owned(), input }.into());
        }
    }
    Ok(())
}

/// `count` is how many nodes the file has.
fn node_of(saved: SavedNode, count: usize) -> Result<Node, FileError> {
    let SavedNode { op, name, inputs, control_deps, param, attr, attrs } = saved;
    // Each entry has been seen to have two numbers.
    let ports =
        inputs.iter().enumerate().map(|(place, entry)| Port { output: entry[1], place }).collect();
    let inputs: Vec<usize> =
        inputs.iter().map(|entry| producer(entry, &name)).collect::<Result<_, _>>()?;
    if let Some(input) = inputs.iter().chain(&control_deps).find(|&&input| input >= count) {
        return Err(GraphError::Dangling { node: name, input: format!("node {input}") }.into());
    }
    let mut node = Node::new(name, &op, inputs);
    node.ports = ports;
    node.after = control_deps;
    node.attributes = attributes([param, attr, attrs]);
    // A size of 0 or -1 was left to be inferred.
    let sizes: Option<Vec<u64>> = node
        .numbers("__shape__")
        .into_iter()
        .map(|size| u64::try_from(size).ok().filter(|&size| size > 0))
        .collect();
    node.shape = sizes.filter(|sizes| node.is_variable() && !sizes.is_empty());
    Ok(node)
}

fn check_arguments(arguments: &[usize], nodes: &[Node]) -> Result<(), FileError> {
    for &id in arguments {
        if !nodes.get(id).is_some_and(Node::is_variable) {
            let name =
                nodes.get(id).map_or(format!("node {id}"), |node| format!("`{}`", node.name));
            return Err(FileError::at(
                0,
                format!("arg_nodes lists {name}, which is not a variable"),
            ));
        }
    }
    Ok(())
}

pub fn read(text: &str) -> Result<Graph, FileError> {
    let file: File = serde_json::from_str(text).map_err(|error| {
        let cause = error.to_string();
        FileError::at(
            error.line() as u32,
            format!(
                "this is not valid symbol JSON: {}",
                cause.split(" at line ").next().unwrap_or("")
            ),
        )
    })?;
    let count = file.nodes.len();
    let version =
        file.attrs.get("mxnet_version").and_then(|version| version[1].as_u64()).unwrap_or(800);
    if count > MAX_NODES {
        return Err(GraphError::TooLarge.into());
    }
    check_outputs_of_variables(&file)?;
    let mut nodes = Vec::new();
    let mut added = Vec::new();
    for saved in file.nodes {
        let mut node = node_of(saved, count)?;
        if version < HAS_AUXILIARY_INPUTS {
            for input in input_names(&node).iter().skip(node.inputs.len()) {
                node.inputs.push(count + added.len());
                added.push(Node::new(
                    format!("{}_{input}", node.name),
                    millpond_core::graph::VARIABLE,
                    Vec::new(),
                ));
            }
        }
        nodes.push(node);
    }
    check_arguments(&file.arg_nodes, &nodes)?;
    for head in &file.heads {
        if producer(head, "heads")? >= count {
            return Err(GraphError::Dangling {
                node: "heads".to_owned(),
                input: format!("node {}", head[0]),
            }
            .into());
        }
    }
    nodes.append(&mut added);
    Ok(Graph::new(nodes)?)
}
