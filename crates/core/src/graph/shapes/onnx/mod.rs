//! The shapes of ONNX's operators, by its operator reference. A rule gives `None` wherever it
//! cannot be sure.

mod integers;
mod layers;
mod tensors;

use super::Inference;

/// Operators whose output has the shape of their first input.
const KEEP_SHAPE: &str = "Abs Acos Acosh Asin Asinh Atan Atanh Bernoulli BitwiseNot Cast CastLike \
    Ceil Celu Clip Cos Cosh CumSum DequantizeLinear Elu Erf Exp EyeLike Floor Gelu \
    GroupNormalization HardSigmoid HardSwish Hardmax Identity InstanceNormalization IsInf IsNaN \
    LRN LeakyRelu Log LogSoftmax LpNormalization MeanVarianceNormalization Mish Neg Not PRelu \
    QuantizeLinear RMSNormalization RandomNormalLike RandomUniformLike Reciprocal Relu \
    ReverseSequence Round ScatterElements ScatterND Selu Shrink Sigmoid Sign Sin Sinh Softmax \
    Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu Trilu";
const BROADCAST: &str = "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater \
    GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Where Xor";

impl Inference<'_> {
    /// An attribute's numbers, or those of the input that later versions of the operator put in its
    /// place. The inner `None` says that both are left out, and the outer that the input's values
    /// are not known.
    fn optional_list(&self, attribute: &str, input: usize) -> Option<Option<Vec<i64>>> {
        if self.node.attributes.contains_key(attribute) {
            return Some(Some(self.node.numbers(attribute)));
        }
        if self.is_given(input) { Some(Some(self.integers[input]?.to_vec())) } else { Some(None) }
    }

    fn list(&self, attribute: &str, input: usize) -> Option<Vec<i64>> {
        self.optional_list(attribute, input)?
    }

    fn is_given(&self, input: usize) -> bool {
        self.node.ports().any(|port| port.place == input)
    }

    fn axis(&self, default: i64, rank: usize) -> Option<usize> {
        super::axis(self.node.number("axis").unwrap_or(default), rank)
    }
}

fn sizes(numbers: &[i64]) -> Option<Vec<u64>> {
    numbers.iter().map(|&size| size.try_into().ok()).collect()
}

fn broadcast_all(at: &Inference<'_>) -> Option<Vec<u64>> {
    // Before version 7, this flag stretched the second input to the first, along a chosen axis.
    if at.node.flag("broadcast") {
        return at.input(0);
    }
    at.inputs.iter().try_fold(Vec::new(), |shape, other| super::broadcast(shape, other.as_ref()?))
}

/// The shape of each output that the operator can have.
pub(super) fn infer(at: &mut Inference<'_>, opset: i64) -> Option<Vec<Vec<u64>>> {
    let op = at.node.op.as_str();
    let is_among = |names: &str| names.split_whitespace().any(|name| name == op);
    let outputs = match op {
        _ if is_among(KEEP_SHAPE) => vec![at.input(0)?],
        _ if is_among(BROADCAST) => vec![broadcast_all(at)?],
        "RandomNormal" | "RandomUniform" | "ConstantOfShape" => vec![sizes(&at.list("shape", 0)?)?],
        _ => layers::infer(op, at, opset).or_else(|| tensors::infer(op, at))?,
    };
    at.value = integers::follow(op, at, &outputs[0]);
    Some(outputs)
}
