//! ONNX models. Each operator requests the resources of the nearest MXNet one.

use crate::FileError;
use millpond_core::graph::{
    Graph, GraphError, MAX_INTEGERS, MAX_NODES, Node, OnnxOperator, Port, VARIABLE,
};
use prost::Message;
use prost::bytes::Bytes;
use std::collections::BTreeMap;

// The types of a tensor's elements.
const FLOAT: i32 = 1;
const INT32: i32 = 6;
const INT64: i32 = 7;
/// The type of an attribute that is one integer.
const INT_ATTRIBUTE: i32 = 2;
const STANDARD_DOMAINS: [&str; 2] = ["", "ai.onnx"];
/// The attribute that keeps the value of a constant which is one real number.
const REAL: &str = "__real__";

// Only the fields that are used. The numbers are those of `onnx.proto`.
#[derive(Message)]
struct Model {
    #[prost(message, optional, tag = "7")]
    graph: Option<SavedGraph>,
    #[prost(message, repeated, tag = "8")]
    operator_sets: Vec<OperatorSet>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(string, tag = "1")]
    domain: String,
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
struct SavedGraph {
    /// Decoded one by one, once they have been counted.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    nodes: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    initializers: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "11")]
    inputs: Vec<Bytes>,
}

#[derive(Message)]
struct SavedNode {
    #[prost(string, repeated, tag = "1")]
    inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    outputs: Vec<String>,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    op: String,
    #[prost(message, repeated, tag = "5")]
    attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    domain: String,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    real: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    integer: Option<i64>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    text: Option<Bytes>,
    #[prost(message, optional, boxed, tag = "5")]
    tensor: Option<Box<Tensor>>,
    #[prost(float, repeated, tag = "7")]
    reals: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    integers: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

#[derive(Message)]
struct Tensor {
    #[prost(uint64, repeated, tag = "1")]
    shape: Vec<u64>,
    #[prost(int32, tag = "2")]
    element_type: i32,
    /// Packed, like `raw`.
    #[prost(bytes = "bytes", tag = "4")]
    reals: Bytes,
    #[prost(int32, repeated, tag = "5")]
    short_integers: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    integers: Vec<i64>,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes = "bytes", tag = "9")]
    raw: Bytes,
}

#[derive(Message)]
struct Input {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    kind: Option<InputKind>,
}

#[derive(Message)]
struct InputKind {
    #[prost(message, optional, tag = "1")]
    tensor: Option<TensorKind>,
}

#[derive(Message)]
struct TensorKind {
    #[prost(message, optional, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    sizes: Vec<Size>,
}

#[derive(Message)]
struct Size {
    #[prost(int64, optional, tag = "1")]
    value: Option<i64>,
}

/// MXNet's operator, and the ONNX ones that are nearest to it.
const NEAREST: &str = "Convolution: Conv; Deconvolution: ConvTranspose; FullyConnected: Gemm; \
    batch_dot: MatMul; BatchNorm: BatchNormalization; LayerNorm: LayerNormalization; InstanceNorm: \
    InstanceNormalization; Pooling: MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool; \
    Activation: Relu Sigmoid Tanh Softplus Softsign LeakyRelu PRelu Elu Selu Gelu HardSigmoid \
    HardSwish; softmax: Softmax LogSoftmax; broadcast_add: Add; elemwise_add: Sum; broadcast_sub: \
    Sub; broadcast_mul: Mul; broadcast_div: Div; broadcast_power: Pow; where: Where; transpose: \
    Transpose; sum: ReduceSum; mean: ReduceMean; max: ReduceMax; min: ReduceMin; topk: TopK; take: \
    Gather; RNN: LSTM GRU; split: Split; expand_dims: Unsqueeze; squeeze: Squeeze; shape_array: \
    Shape; identity: Identity; clip: Clip; sqrt: Sqrt; exp: Exp; log: Log; erf: Erf; abs: Abs; \
    negative: Neg; _sample_multinomial: Multinomial; _random_uniform: RandomUniform \
    RandomUniformLike; _random_normal: RandomNormal RandomNormalLike";

/// A model begins with its format's version: field 1, a small number.
pub fn resembles(bytes: &[u8]) -> bool {
    matches!(bytes, [0x08, 1..=63, next, ..] if next & 7 <= 2)
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, FileError> {
    M::decode(bytes).map_err(|error| {
        FileError::at(0, format!("the ONNX model is damaged or cut short: {error}"))
    })
}

fn parameter(name: String, op: &str, shape: Option<Vec<u64>>, integers: Option<Vec<i64>>) -> Node {
    let mut node = Node::new(name, op, Vec::new());
    node.rule = VARIABLE.to_owned();
    node.shape = shape;
    node.integers = integers.filter(|integers| integers.len() <= MAX_INTEGERS);
    node.attributes.insert("__parameter__".to_owned(), "1".to_owned());
    node
}

impl Tensor {
    /// All of them, if they are few and in this file.
    fn integers(&self) -> Option<Vec<i64>> {
        let count = self.shape.iter().try_fold(1, |count: u64, &size| count.checked_mul(size))?;
        (count <= MAX_INTEGERS as u64).then_some(())?;
        let integers: Vec<i64> = match self.element_type {
            INT64 => self
                .raw
                .as_chunks()
                .0
                .iter()
                .map(|bytes| i64::from_le_bytes(*bytes))
                .chain(self.integers.clone())
                .collect(),
            INT32 => {
                let raw = self.raw.as_chunks().0.iter().map(|bytes| i32::from_le_bytes(*bytes));
                raw.chain(self.short_integers.clone()).map(i64::from).collect()
            }
            _ => return None,
        };
        (integers.len() as u64 == count).then_some(integers)
    }

    fn into_node(self, name: String, op: &str) -> Node {
        let integers = self.integers();
        let real = [&self.raw, &self.reals]
            .into_iter()
            .find_map(|bytes| bytes[..].try_into().ok())
            .filter(|_| self.element_type == FLOAT);
        let mut node = parameter(name, op, Some(self.shape), integers);
        node.attributes
            .extend(real.map(|bytes| (REAL.to_owned(), f32::from_le_bytes(bytes).to_string())));
        node
    }
}

impl Input {
    fn into_node(self) -> Node {
        let sizes = self.kind.and_then(|kind| kind.tensor?.shape).map(|shape| shape.sizes);
        let known = |size: &Size| u64::try_from(size.value?).ok().filter(|&size| size > 0);
        let mut node = Node::new(self.name, VARIABLE, Vec::new());
        node.shape = sizes.as_ref().and_then(|sizes| sizes.iter().map(known).collect());
        // A size that has only a name, as a batch's often has, is assumed.
        if let Some(sizes) = sizes.filter(|_| node.shape.is_none()) {
            let usual = |index: usize| {
                if sizes.len() == 4 { [1, 3, 224, 224][index] } else { [1, 128][index.min(1)] }
            };
            let assumed: Vec<u64> = sizes
                .iter()
                .enumerate()
                .map(|(index, size)| known(size).unwrap_or(usual(index)))
                .collect();
            node.attributes.insert("__assumed_shape__".to_owned(), format!("{assumed:?}"));
        }
        node
    }
}

impl Attribute {
    /// Some writers leave out an integer that is zero.
    fn whole_number(&self) -> Option<i64> {
        self.integer.or((self.kind == INT_ATTRIBUTE).then_some(0))
    }

    fn value_as_text(&self) -> String {
        let number = self
            .whole_number()
            .map(|value| value.to_string())
            .or(self.real.map(|value| value.to_string()));
        let text = || Some(String::from_utf8_lossy(self.text.as_ref()?).into_owned());
        number.or_else(text).unwrap_or_else(|| format!("{:?}", self.integers))
    }

    /// The variable that a `Constant` with this attribute stands for.
    fn into_constant(self, name: String) -> Node {
        let op = "Constant";
        if let Some(tensor) = self.tensor {
            return tensor.into_node(name, op);
        }
        let (shape, integers) = match self.name.as_str() {
            "value_int" => (Some(Vec::new()), self.whole_number().map(|value| vec![value])),
            "value_ints" => (Some(vec![self.integers.len() as u64]), Some(self.integers)),
            "value_float" | "value_string" => (Some(Vec::new()), None),
            "value_floats" => (Some(vec![self.reals.len() as u64]), None),
            _ => (None, None),
        };
        let mut node = parameter(name, op, shape, integers);
        node.attributes.extend(self.real.map(|value| (REAL.to_owned(), value.to_string())));
        node
    }
}

fn operator(mut saved: SavedNode, opset: i64, first_input: Option<&Node>) -> Node {
    let op = saved.op.as_str();
    let name = [&saved.name]
        .into_iter()
        .chain(&saved.outputs)
        .find(|name| !name.is_empty())
        .unwrap_or(&saved.op)
        .clone();
    let is_standard = STANDARD_DOMAINS.contains(&saved.domain.as_str());
    // Constants are weights in all but name.
    if is_standard
        && op == "Constant"
        && let Some(value) = saved.attributes.pop()
    {
        return value.into_constant(name);
    }
    if is_standard
        && op == "ConstantOfShape"
        && let Some(sizes) = first_input.and_then(|input| input.integers.as_ref())
    {
        return parameter(name, op, sizes.iter().map(|&size| size.try_into().ok()).collect(), None);
    }
    let mut node = Node::new(name, op, Vec::new());
    let nearest = NEAREST
        .split(';')
        .filter_map(|group| group.split_once(':'))
        .find(|(_, ops)| ops.split(' ').any(|known| known == op));
    node.rule = nearest.map_or(op, |(rule, _)| rule.trim()).to_owned();
    node.attributes = saved
        .attributes
        .iter()
        .map(|attribute| (attribute.name.clone(), attribute.value_as_text()))
        .collect();
    let outputs = saved.outputs.iter().map(|name| !name.is_empty()).collect();
    node.onnx = Some(OnnxOperator { opset: is_standard.then_some(opset), outputs });
    node
}

/// MXNet's rules look for a dropout's ratio under `p`. ONNX has it as an attribute, or from opset
/// 12 on as an input.
fn dropout_ratio(node: &Node, nodes: &[Node]) -> Option<String> {
    let input = || {
        nodes[node.inputs[node.ports.iter().position(|port| port.place == 1)?]].attributes.get(REAL)
    };
    node.attributes.get("ratio").or_else(input).filter(|_| node.op == "Dropout").cloned()
}

pub fn read(bytes: &[u8]) -> Result<Graph, FileError> {
    let model: Model = decode(Bytes::copy_from_slice(bytes))?;
    let saved = model.graph.ok_or_else(|| FileError::at(0, "the ONNX model has no graph"))?;
    let standard =
        model.operator_sets.iter().find(|set| STANDARD_DOMAINS.contains(&set.domain.as_str()));
    let opset = standard.map_or(1, |set| set.version);
    if saved.nodes.len() + saved.initializers.len().max(saved.inputs.len()) > MAX_NODES {
        return Err(GraphError::TooLarge.into());
    }
    let mut nodes = Vec::new();
    // For each value's name, the node that gives it, and which of its outputs it is.
    let mut producers = BTreeMap::new();
    let initializers = saved.initializers.into_iter().map(|bytes| {
        decode(bytes).map(|mut tensor: Tensor| {
            let name = std::mem::take(&mut tensor.name);
            tensor.into_node(name, VARIABLE)
        })
    });
    // Older models list their initializers as inputs too.
    for node in initializers
        .chain(saved.inputs.into_iter().map(|bytes| decode(bytes).map(Input::into_node)))
    {
        let node = node?;
        if producers.entry(node.name.clone()).or_insert((nodes.len(), 0)).0 == nodes.len() {
            nodes.push(node);
        }
    }
    let mut wanted = Vec::new();
    for bytes in saved.nodes {
        let mut saved: SavedNode = decode(bytes)?;
        let id = nodes.len();
        let inputs = std::mem::take(&mut saved.inputs);
        let first_input = inputs.first().and_then(|input| nodes.get(producers.get(input)?.0));
        producers.extend(
            saved.outputs.iter().enumerate().map(|(output, name)| (name.clone(), (id, output))),
        );
        let node = operator(saved, opset, first_input);
        wanted.extend((!node.is_variable()).then_some((id, inputs)));
        nodes.push(node);
    }
    for (id, inputs) in wanted {
        // An empty name leaves an optional input out.
        for (place, input) in inputs.into_iter().enumerate().filter(|(_, input)| !input.is_empty())
        {
            let (producer, output) = *producers
                .get(&input)
                .ok_or_else(|| GraphError::Dangling { node: nodes[id].name.clone(), input })?;
            nodes[id].inputs.push(producer);
            nodes[id].ports.push(Port { output, place });
        }
        let ratio = dropout_ratio(&nodes[id], &nodes);
        nodes[id].attributes.extend(ratio.map(|ratio| ("p".to_owned(), ratio)));
    }
    Ok(Graph::new(nodes)?)
}
