//! ONNX models. Each operator takes the rules of the nearest MXNet one, and its attributes MXNet's names.

use crate::FileError;
use millpond_core::graph::{Graph, GraphError, MAX_NODES, Node, VARIABLE};
use prost::Message;
use prost::bytes::Bytes;
use std::collections::BTreeMap;

/// A constant with more integers than this is no shape.
const MAX_INTEGERS: usize = 16;
const FLOAT: i32 = 1;
const INT64: i32 = 7;
/// The attribute that keeps the value of a constant which is one real number.
const REAL: &str = "__real__";

// Only the fields that are used. The numbers are those of `onnx.proto`.
#[derive(Message)]
struct Model {
    #[prost(message, optional, tag = "7")]
    graph: Option<SavedGraph>,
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
    #[prost(int64, repeated, tag = "8")]
    integers: Vec<i64>,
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
const NEAREST: &str = "Convolution: Conv; Deconvolution: ConvTranspose; FullyConnected: Gemm; batch_dot: MatMul; \
    BatchNorm: BatchNormalization; LayerNorm: LayerNormalization; InstanceNorm: InstanceNormalization; \
    Pooling: MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool; \
    Activation: Relu Sigmoid Tanh Softplus Softsign LeakyRelu PRelu Elu Selu Gelu HardSigmoid HardSwish; softmax: Softmax LogSoftmax; \
    broadcast_add: Add; elemwise_add: Sum; broadcast_sub: Sub; broadcast_mul: Mul; broadcast_div: Div; broadcast_power: Pow; where: Where; \
    transpose: Transpose; sum: ReduceSum; mean: ReduceMean; max: ReduceMax; min: ReduceMin; topk: TopK; take: Gather; \
    RNN: LSTM GRU; split: Split; expand_dims: Unsqueeze; squeeze: Squeeze; shape_array: Shape; identity: Identity; \
    clip: Clip; sqrt: Sqrt; exp: Exp; log: Log; erf: Erf; abs: Abs; negative: Neg; _sample_multinomial: Multinomial; \
    _random_uniform: RandomUniform RandomUniformLike; _random_normal: RandomNormal RandomNormalLike";

const ATTRIBUTE_NAMES: [(&str, &str); 11] = [
    ("kernel_shape", "kernel"),
    ("strides", "stride"),
    ("pads", "pad"),
    ("dilations", "dilate"),
    ("group", "num_group"),
    ("output_padding", "adj"),
    ("ratio", "p"),
    ("perm", "axes"),
    ("axes", "axis"),
    ("hidden_size", "state_size"),
    ("value_ints", "value"),
];

/// A model begins with its format's version: field 1, a small number.
pub fn resembles(bytes: &[u8]) -> bool {
    matches!(bytes, [0x08, 1..=63, next, ..] if next & 7 <= 2)
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, FileError> {
    M::decode(bytes).map_err(|error| FileError::at(0, format!("the ONNX model is damaged or cut short: {error}")))
}

fn parameter(name: String, op: &str, shape: Option<Vec<u64>>, integers: Option<Vec<i64>>) -> Node {
    let mut node = Node::new(name, op, Vec::new());
    (node.rule, node.shape, node.integers) =
        (VARIABLE.to_owned(), shape, integers.filter(|integers| integers.len() <= MAX_INTEGERS));
    node.attributes.insert("__parameter__".to_owned(), "1".to_owned());
    node
}

impl Tensor {
    fn into_node(self, name: String, op: &str) -> Node {
        let raw = self.raw.as_chunks().0.iter().take(MAX_INTEGERS + 1).map(|bytes| i64::from_le_bytes(*bytes));
        let integers = (self.element_type == INT64).then(|| self.integers.iter().copied().chain(raw).collect());
        let real = [&self.raw, &self.reals]
            .into_iter()
            .find_map(|bytes| bytes[..].try_into().ok())
            .filter(|_| self.element_type == FLOAT);
        let mut node = parameter(name, op, Some(self.shape), integers);
        node.attributes.extend(real.map(|bytes| (REAL.to_owned(), f32::from_le_bytes(bytes).to_string())));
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
            let usual = |index: usize| if sizes.len() == 4 { [1, 3, 224, 224][index] } else { [1, 128][index.min(1)] };
            let assumed: Vec<u64> =
                sizes.iter().enumerate().map(|(index, size)| known(size).unwrap_or(usual(index))).collect();
            node.attributes.insert("__assumed_shape__".to_owned(), format!("{assumed:?}"));
        }
        node
    }
}

fn operator(saved: SavedNode, name: String, first_input: Option<&Node>) -> Node {
    let (op, mut node) = (saved.op.as_str(), Node::new(name, &saved.op, Vec::new()));
    let nearest = NEAREST
        .split(';')
        .filter_map(|group| group.split_once(':'))
        .find(|(_, ops)| ops.split(' ').any(|known| known == op));
    node.rule = nearest.map_or(op, |(rule, _)| rule.trim()).to_owned();
    for Attribute { name, real, integer, text, tensor, integers } in saved.attributes {
        if let Some(tensor) = tensor.filter(|_| op == "Constant") {
            return tensor.into_node(node.name, op);
        }
        let text = text.map(|text| String::from_utf8_lossy(&text).into_owned());
        let value = integer
            .map(|value| value.to_string())
            .or(real.map(|value| value.to_string()))
            .or(text)
            .unwrap_or_else(|| format!("{integers:?}"));
        node.attributes.insert(
            ATTRIBUTE_NAMES.iter().find(|(own, _)| *own == name).map_or(name, |(_, theirs)| (*theirs).to_owned()),
            value,
        );
    }
    let is = |name: &str, start: &str| node.attributes.get(name).is_some_and(|value| value.starts_with(start));
    let derived = [
        ("global_pool", op.starts_with("Global").then(|| "1".to_owned())),
        ("pooling_convention", node.flag("ceil_mode").then(|| "full".to_owned())),
        ("same", is("auto_pad", "SAME").then(|| "1".to_owned())),
        ("weight_is_transposed", (op == "Gemm" && !node.flag("transB")).then(|| "1".to_owned())),
        ("keepdims", (op.starts_with("Reduce") && !is("keepdims", "0")).then(|| "1".to_owned())),
        ("dim", node.attributes.get("axis").filter(|_| op == "Concat").cloned()),
        ("num_outputs", (op == "Split").then(|| saved.outputs.len().to_string())),
        ("axis", (op == "Split" && node.number("axis").is_none()).then(|| "0".to_owned())),
        ("mode", (node.rule == "RNN").then(|| op.to_lowercase())),
        ("bidirectional", is("direction", "bidirectional").then(|| "1".to_owned())),
    ];
    node.attributes.extend(derived.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    // Constants are weights in all but name.
    match (op, first_input.and_then(|input| input.integers.as_ref())) {
        ("Constant", _) => {
            let integers = node.number("value_int").map_or_else(|| node.numbers("value"), |value| vec![value]);
            let shape = Vec::from_iter(node.attributes.contains_key("value").then_some(integers.len() as u64));
            parameter(node.name, op, Some(shape), Some(integers))
        }
        ("ConstantOfShape", Some(sizes)) => {
            parameter(node.name, op, sizes.iter().map(|&size| size.try_into().ok()).collect(), None)
        }
        _ => node,
    }
}

pub fn read(bytes: &[u8]) -> Result<Graph, FileError> {
    let saved = decode::<Model>(Bytes::copy_from_slice(bytes))?
        .graph
        .ok_or_else(|| FileError::at(0, "the ONNX model has no graph"))?;
    if saved.nodes.len() + saved.initializers.len().max(saved.inputs.len()) > MAX_NODES {
        return Err(GraphError::TooLarge.into());
    }
    let (mut nodes, mut producers) = (Vec::new(), BTreeMap::new());
    let initializers = saved.initializers.into_iter().map(|bytes| {
        decode(bytes).map(|mut tensor: Tensor| {
            let name = std::mem::take(&mut tensor.name);
            tensor.into_node(name, VARIABLE)
        })
    });
    // Older models list their initializers as inputs too.
    for node in initializers.chain(saved.inputs.into_iter().map(|bytes| decode(bytes).map(Input::into_node))) {
        let node = node?;
        if *producers.entry(node.name.clone()).or_insert(nodes.len()) == nodes.len() {
            nodes.push(node);
        }
    }
    let mut wanted = Vec::new();
    for bytes in saved.nodes {
        let (mut saved, id): (SavedNode, _) = (decode(bytes)?, nodes.len());
        let name =
            [&saved.name].into_iter().chain(&saved.outputs).find(|name| !name.is_empty()).unwrap_or(&saved.op).clone();
        let (inputs, outputs) = (std::mem::take(&mut saved.inputs), saved.outputs.clone());
        let node = operator(saved, name, inputs.first().and_then(|input| nodes.get(*producers.get(input)?)));
        producers.extend(outputs.into_iter().map(|output| (output, id)));
        wanted.extend((!node.is_variable()).then_some((id, inputs)));
        nodes.push(node);
    }
    for (id, inputs) in wanted {
        // An empty name leaves an optional input out.
        for input in inputs.into_iter().filter(|input| !input.is_empty()) {
            let producer =
                *producers.get(&input).ok_or_else(|| GraphError::Dangling { node: nodes[id].name.clone(), input })?;
            nodes[id].inputs.push(producer);
        }
        // From opset 12 on, a dropout's ratio is an input.
        let ratio = nodes[id]
            .inputs
            .get(1)
            .filter(|_| nodes[id].op == "Dropout")
            .and_then(|&input| nodes[input].attributes.get(REAL).cloned());
        nodes[id].attributes.extend(ratio.map(|ratio| ("p".to_owned(), ratio)));
    }
    Ok(Graph::new(nodes)?)
}
