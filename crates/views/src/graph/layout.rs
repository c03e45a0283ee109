//! Layers from top to bottom, with each graph in a column of its own.

use std::collections::BTreeMap;

/// A node's room, and that of an edge which passes through a layer.
pub(super) const NODE_WIDTH: f64 = 290.0;
const TRACK_WIDTH: f64 = 22.0;
/// Once this many places have been kept for long edges, the rest are drawn straight.
const MAX_TRACKS: usize = 300_000;

/// A node to lay out. It comes after its inputs.
#[derive(Debug)]
pub(super) struct Vertex {
    pub inputs: Vec<u32>,
    pub is_drawn: bool,
    /// The first vertex of its graph.
    pub graph: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub(super) vertices: Vec<Vertex>,
    /// By node: the middle of its box, and its layer.
    pub(super) places: Vec<Option<(f64, u32)>>,
    /// By node: where its output passes through each layer below its own.
    pub(super) tracks: Vec<Vec<f64>>,
    pub(super) width: f64,
    pub(super) layers: u32,
}

/// Each node's layer, and the last layer that reads it.
fn layers(nodes: &[Vertex]) -> Vec<Option<(u32, u32)>> {
    let mut spans: Vec<Option<(u32, u32)>> = Vec::new();
    for node in nodes {
        let above = node
            .inputs
            .iter()
            .filter_map(|&input| spans[input as usize])
            .map(|(layer, _)| layer + 1)
            .max();
        spans.push(node.is_drawn.then(|| (above.unwrap_or(0), 0)));
    }
    // A node with nothing above it sinks to just above its first reader.
    let mut first_readers = vec![u32::MAX; nodes.len()];
    for id in (0..nodes.len()).rev() {
        let Some((own, _)) = &mut spans[id] else { continue };
        *own =
            if *own == 0 && first_readers[id] != u32::MAX { first_readers[id] - 1 } else { *own };
        let layer = *own;
        for &input in &nodes[id].inputs {
            first_readers[input as usize] = first_readers[input as usize].min(layer);
            spans[input as usize].iter_mut().for_each(|(_, last)| *last = layer.max(*last));
        }
    }
    spans
}

impl Layout {
    pub(super) fn of(nodes: Vec<Vertex>) -> Self {
        let spans = layers(&nodes);
        let mut layout = Self {
            places: vec![None; nodes.len()],
            tracks: vec![Vec::new(); nodes.len()],
            ..Self::default()
        };
        // By graph and layer: its nodes, and with `true` those whose outputs pass through it.
        let mut rows = BTreeMap::<_, Vec<(usize, bool)>>::new();
        let mut tracks_left = MAX_TRACKS;
        for (id, (layer, last)) in
            spans.iter().enumerate().filter_map(|(id, span)| Some((id, (*span)?)))
        {
            rows.entry((nodes[id].graph, layer)).or_default().push((id, false));
            if let Some(left) = tracks_left.checked_sub((layer + 1..last).len()) {
                (layer + 1..last).for_each(|passed| {
                    rows.entry((nodes[id].graph, passed)).or_default().push((id, true))
                });
                tracks_left = left;
            }
            layout.layers = layout.layers.max(layer + 1);
        }
        let mut extents = BTreeMap::<u32, (f64, f64)>::new();
        for ((graph, layer), row) in rows {
            let (left, right) = layout.place_row(&nodes, layer, row);
            extents
                .entry(graph)
                .and_modify(|extent| *extent = (extent.0.min(left), extent.1.max(right)))
                .or_insert((left, right));
        }
        for (graph, (left, right)) in extents {
            let shift = layout.width - left;
            for id in (graph as usize..nodes.len()).take_while(|&id| nodes[id].graph == graph) {
                layout.places[id]
                    .iter_mut()
                    .map(|(x, _)| x)
                    .chain(&mut layout.tracks[id])
                    .for_each(|x| *x += shift);
            }
            layout.width += right - left;
        }
        Self { vertices: nodes, ..layout }
    }

    /// Puts each item as near as it can go to what feeds it, and gives the row's extent.
    fn place_row(&mut self, nodes: &[Vertex], layer: u32, row: Vec<(usize, bool)>) -> (f64, f64) {
        let latest =
            |id: usize| self.tracks[id].last().copied().or(self.places[id].map(|(x, _)| x));
        let wish = |(id, is_track): (usize, bool)| {
            let just_above = |&input: &u32| {
                self.places[input as usize].filter(|&(_, own)| own + 1 == layer).map(|(x, _)| x)
            };
            let feeders: Vec<f64> = if is_track {
                Vec::from_iter(latest(id))
            } else {
                nodes[id].inputs.iter().filter_map(just_above).collect()
            };
            (feeders.iter().sum::<f64>() / feeders.len().max(1) as f64, is_track, id)
        };
        let mut wishes: Vec<(f64, bool, usize)> = row.into_iter().map(wish).collect();
        wishes.sort_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        let mut edge = f64::MIN;
        let mut pushes = Vec::new();
        let mut xs = Vec::new();
        let half = |is_track: bool| if is_track { TRACK_WIDTH } else { NODE_WIDTH } / 2.0;
        for &(wished, is_track, _) in &wishes {
            let x = wished.max(edge + half(is_track));
            pushes.extend((!is_track).then_some(x - wished));
            xs.push(x);
            edge = x + half(is_track);
        }
        // The nodes keep their centre, so a chain stays straight. One that is alone goes back to
        // the middle.
        let shift = if let [only] = xs[..] {
            only
        } else {
            pushes.iter().sum::<f64>() / pushes.len().max(1) as f64
        };
        for (&(_, is_track, id), x) in wishes.iter().zip(&xs) {
            if is_track {
                self.tracks[id].push(x - shift)
            } else {
                self.places[id] = Some((x - shift, layer))
            }
        }
        (xs[0] - half(wishes[0].1) - shift, edge - shift)
    }
}
