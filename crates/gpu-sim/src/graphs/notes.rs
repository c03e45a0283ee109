//! What to tell the user about a graph.

use millpond_core::graph::{Graph, Registry, Shapes};
use std::collections::BTreeSet;

const MOST_NAMES_LISTED: usize = 5;

pub(super) fn no_such_variable(file: &str, graph: &Graph, wanted: &str) -> String {
    let inputs: Vec<&str> = (graph.nodes().iter().zip(Shapes::of(graph).0))
        .filter(|(node, estimate)| node.is_variable() && !estimate.is_parameter)
        .map(|(node, _)| node.name.as_str())
        .take(8)
        .collect();
    format!("{file} has no variable `{wanted}`. Its inputs are: {}", inputs.join(", "))
}

/// What had to be guessed. Each follows the word "Millpond".
pub(super) fn assumptions(graph: &Graph, shapes: &Shapes, registry: &Registry) -> Vec<String> {
    let guessed = || graph.nodes().iter().zip(&shapes.0).filter(|(_, estimate)| estimate.is_guess);
    let variables = guessed().filter(|(node, _)| node.is_variable()).map(|(node, estimate)| {
        let sizes: Vec<String> = estimate.shape.iter().map(u64::to_string).collect();
        format!("{} as {}", node.name, sizes.join("×"))
    });
    let operators = guessed().filter(|(node, _)| !node.is_variable());
    let unknown = graph.nodes().iter().filter(|node| !node.is_variable() && !registry.knows(node));
    let sentences = [
        listed(variables).map(|list| format!("assumes the shape of {list}")),
        listed(operators.map(|(node, _)| node.name.clone())).map(|list| {
            format!(
                "cannot work out the shape of {list}, and takes the first input's. An attribute \
                 may be missing or misspelt"
            )
        }),
        listed(unknown.map(|node| node.op.clone()))
            .map(|list| format!("knows no rule for {list}, so it attaches nothing there")),
    ];
    sentences.into_iter().flatten().collect()
}

/// The first few distinct names, and a count of the rest.
fn listed(names: impl Iterator<Item = String>) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut names: Vec<String> = names.filter(|name| seen.insert(name.clone())).collect();
    if names.len() > MOST_NAMES_LISTED {
        let rest = names.split_off(MOST_NAMES_LISTED);
        names.push(format!("{} more", rest.len()));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
