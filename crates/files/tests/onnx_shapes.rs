//! ONNX's shape rules. What is wanted here is what its operator reference gives.

use millpond_core::graph::{Estimate, Shapes};
use millpond_files::read_graph;
use prost::encoding::{bytes, int64, string};

fn text(tag: u32, value: &str) -> Vec<u8> {
    let mut field = Vec::new();
    string::encode(tag, &value.to_owned(), &mut field);
    field
}

fn integers(tag: u32, values: &[i64]) -> Vec<u8> {
    let mut field = Vec::new();
    int64::encode_repeated(tag, values, &mut field);
    field
}

fn message(tag: u32, members: &[Vec<u8>]) -> Vec<u8> {
    let mut field = Vec::new();
    bytes::encode(tag, &members.concat(), &mut field);
    field
}

fn numbers(list: &str) -> Vec<i64> {
    list.split(['x', ',', '[', ']'])
        .filter(|word| !word.is_empty())
        .map(|word| word.parse().unwrap())
        .collect()
}

fn attribute(name: &str, value: &str) -> Vec<u8> {
    let content = match value.parse() {
        // As the writers do that leave a zero out.
        Ok(0) => integers(20, &[2]),
        Ok(number) => integers(3, &[number]),
        Err(_) if value.starts_with('[') => integers(8, &numbers(value)),
        Err(_) => text(4, value),
    };
    message(5, &[text(1, name), content])
}

/// The estimate for the last of some operators, which have `;` between them. Each is its name and
/// then its words: an input's shape as `2x3`, a constant as `[2,3]`, `_` for an input that is left
/// out, `name=value` for an attribute, `>a` for an output, and `a` to read that. The last output of
/// each is `y`, with the operator's number after it.
fn last_estimate(opset: i64, operators: &str) -> Estimate {
    let mut graph = Vec::new();
    for (index, operator) in operators.split(';').enumerate() {
        let mut words = operator.split_whitespace();
        let full_name = words.next().unwrap();
        let (domain, op) = full_name.rsplit_once('.').unwrap_or(("", full_name));
        let mut node = vec![text(4, op), text(7, domain)];
        for word in words {
            node.push(match word.split_once('=') {
                Some((name, value)) => attribute(name, value),
                None if word.starts_with('>') => text(2, &word[1..]),
                None => text(1, word.trim_start_matches('_')),
            });
            if word.starts_with('[') {
                let values = numbers(word);
                let shape = integers(1, &[values.len() as i64]);
                graph.push(message(
                    5,
                    &[shape, integers(2, &[7]), integers(7, &values), text(8, word)],
                ));
            } else if word.starts_with(|c: char| c.is_ascii_digit()) {
                let sizes: Vec<_> =
                    numbers(word).iter().map(|&size| message(1, &[integers(1, &[size])])).collect();
                graph.push(message(
                    11,
                    &[text(1, word), message(2, &[message(1, &[message(2, &sizes)])])],
                ));
            }
        }
        node.push(text(2, &format!("y{index}")));
        graph.push(message(1, &node));
    }
    let model =
        [integers(1, &[8]), message(7, &graph), message(8, &[integers(2, &[opset])])].concat();
    Shapes::of(&read_graph(&model).unwrap()).0.pop().unwrap()
}

#[test]
fn each_rule_gives_the_shape_of_the_reference() {
    for (opset, operators, wanted) in [
        (
            22,
            "Conv 2x4x9x9 6x2x3x3 group=2 strides=[2,1] dilations=[1,2] pads=[0,1,2,0]",
            "2x6x5x6",
        ),
        (22, "Conv 1x1x7 1x1x4 strides=[2] auto_pad=SAME_LOWER", "1x1x4"),
        (22, "ConvTranspose 1x1x3x3 1x2x3x3 strides=[3,2] output_shape=[10,8]", "1x2x10x8"),
        (
            22,
            "ConvTranspose 1x4x3 4x3x3 group=2 strides=[2] pads=[1,0] output_padding=[1]",
            "1x6x7",
        ),
        (22, "ConvTranspose 1x1x3 1x2x3 strides=[2] auto_pad=SAME_UPPER", "1x2x6"),
        (22, "MaxPool 1x1x2x2 kernel_shape=[1,1] strides=[2,2] ceil_mode=1", "1x1x1x1"),
        (12, "MaxPool 1x1x4x2 kernel_shape=[3,3] strides=[2,2] ceil_mode=1", "1x1x2x1"),
        (19, "AveragePool 1x1x9 kernel_shape=[3] dilations=[2] auto_pad=VALID", "1x1x5"),
        (22, "GlobalLpPool 2x3x4x5", "2x3x1x1"),
        (22, "Gemm 4x3 5x4 transA=1 transB=1", "3x5"),
        (22, "MatMul 4 2x4x3", "2x3"),
        (22, "MatMul 2x1x3x4 5x4x6", "2x5x3x6"),
        (22, "MatMul 2x3x4 4", "2x3"),
        (22, "RNN 50x4x8 1x16x8 1x16x16", "50x1x4x16"),
        (22, "LSTM 50x4x8 1x64x8 1x64x16 hidden_size=16 >all; Relu y0", "1x4x16"),
        (
            22,
            "GRU 4x50x8 2x48x8 2x48x16 layout=1 direction=bidirectional >all; Relu all",
            "4x50x2x16",
        ),
        (22, "GRU 4x50x8 2x48x8 2x48x16 layout=1 direction=bidirectional >", "4x2x16"),
        (15, "BatchNormalization 2x3x4 3 3 3 3 training_mode=1 >out >mean; Relu mean", "3"),
        (17, "LayerNormalization 2x3x4 3x4 axis=1 >out; Relu y0", "2x1x1"),
        (6, "Add 2x3x4 3 broadcast=1 axis=1", "2x3x4"),
        (22, "Where 3x1 2x1x1 4", "2x3x4"),
        (22, "Max 1 2x3", "2x3"),
        (22, "Reshape 2x3x4 [0,-1,2]", "2x6x2"),
        (22, "Flatten 2x3x4 axis=0", "1x24"),
        (22, "Flatten 2x3x4 axis=3", "24x1"),
        (22, "Flatten 2x3x4 axis=-1", "6x4"),
        (22, "Transpose 2x3x4 perm=[1,2,0]", "3x4x2"),
        (22, "Concat 2x3 2x5 axis=-1", "2x8"),
        (22, "Split 10x2 [3,7] >first; Relu y0", "7x2"),
        (18, "Split 7 num_outputs=3 >first >second; Relu y0", "1"),
        (22, "Slice 10x6 [-1,1] [-99,99] _ [-3,2]", "4x3"),
        (9, "Slice 10x6 starts=[2] ends=[-1] axes=[1]", "10x3"),
        (18, "Pad 2x3 [1,2] _ [-1]", "2x6"),
        (22, "Expand 3x1 [2,1,4]", "2x3x4"),
        (22, "Tile 2x3 [2,1]", "4x3"),
        (22, "Unsqueeze 8x1000 [2,0]", "1x8x1x1000"),
        (11, "Squeeze 1x3x1 axes=[-1]", "1x3"),
        (22, "Squeeze 1x3x1", "3"),
        (22, "ReduceSum 2x3x4 [-1,0] keepdims=0", "3"),
        (22, "ReduceMean 2x3 []", "1x1"),
        (22, "ReduceMax 2x3 noop_with_empty_axes=1", "2x3"),
        (22, "ArgMax 2x3", "1x3"),
        (22, "TopK 8x1000 [100] >values", "8x100"),
        (9, "TopK 8x1000 k=2 axis=0 >values", "2x1000"),
        (22, "Gather 5x6x7 2x3 axis=1", "5x2x3x7"),
        (22, "Shape 8x1000 start=0 end=1", "1"),
        (22, "Multinomial 4x10 sample_size=3", "4x3"),
        (22, "RandomNormal shape=[2,3]", "2x3"),
        (
            22,
            "Shape 2x3x4 start=-2; Gather y0 [0]; Mul y1 [2]; Concat [-1] y2 axis=0; Reshape 2x3x4 \
             y3",
            "4x6",
        ),
        (22, "Shape 2x3x4; Slice y0 [-1] [0] [0] [-1]; ConstantOfShape y1", "4x3"),
    ] {
        let found = last_estimate(opset, operators);
        let shape: Vec<i64> = found.shape.iter().map(|&size| size as i64).collect();
        assert_eq!((shape, found.is_assumed), (numbers(wanted), false), "{operators}");
    }
}

#[test]
fn what_cannot_be_known_is_assumed_and_so_is_all_that_follows() {
    for (opset, operators) in [
        (22, "TopK 8x1000 1 >values"),
        (22, "ReduceSum 2x3 1"),
        (22, "Squeeze 1x3x1 1"),
        (22, "Split 10 2 >first"),
        (22, "Slice 10 [0] [9] [0] 1"),
        (22, "Reshape 2x3 [4,-1]"),
        (22, "Concat 2x3 3x5 axis=1"),
        (22, "Cast [2,3] to=9; Cast y0 to=7; ConstantOfShape y1"),
        (22, "com.example.Relu 2x3"),
        (22, "Resize 1x1x2x2 _ 4; Relu y0; Add 1 y1"),
        (22, "NonZero 2x3; Shape y0; ConstantOfShape y1"),
        (22, "Relu 2x3 >first; Relu y0"),
        (19, "MaxPool 1x1x2 kernel_shape=[1] strides=[2] ceil_mode=1"),
        (22, "ConvTranspose 1x1x3 1x1x1 strides=[2] auto_pad=SAME_UPPER"),
        (22, "Flatten 99999999x99999999x99999999"),
    ] {
        assert!(last_estimate(opset, operators).is_assumed, "{operators}");
    }
}

#[test]
fn an_operator_takes_the_memory_of_all_its_outputs() {
    assert_eq!(last_estimate(22, "Split 10x2 [3,7] >first").bytes, 10 * 2 * 4);
    assert_eq!(last_estimate(22, "LSTM 50x4x8 1x64x8 1x64x16 >all >").bytes, (50 + 1) * 4 * 16 * 4);
}
