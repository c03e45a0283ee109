//! What a program's variables hold at its end, for whoever judges it.

use crate::session::{OrRaise, Simulated};
use crate::torch::tensor_in;
use millpond_gpu_sim::DType;
use millpond_python::{Outcome, Value, Vm, ops};
use millpond_tensor::Tensor;
use std::cell::RefCell;

/// The most tensors, numbers and containers in one result.
pub const MAX_RESULT_PARTS: usize = 10_000;
/// The most numbers that are read of one result.
pub const MAX_RESULT_NUMBERS: u64 = 1_000_000;

/// A global variable of the main file. It may hold a number, a tensor, a module, which stands for
/// its parameters, or a list or tuple of those.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Asked {
    /// What it holds.
    Value(String),
    /// The gradient of each tensor in it.
    Gradients(String),
}

/// A tensor or a number in a result.
#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    /// Empty for a number.
    pub shape: Vec<u64>,
    /// `None` for a Python number.
    pub kind: Option<TensorKind>,
    /// In row-major order, with two for each complex element. `None` if they are unknown, or a
    /// tensor's and were not [to be read](crate::Options::reads_results).
    pub numbers: Option<Vec<f64>>,
}

/// A tensor's type and place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TensorKind {
    /// The type of its elements.
    pub dtype: DType,
    /// Whether it is on the device.
    pub is_cuda: bool,
}

/// Why a run has no such result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// The program ends without the variable.
    NoVariable,
    /// It holds something that is none of the things in [`Asked`].
    NotNumbers,
    /// A part of it has no gradient.
    NoGradient,
    /// It passes [`MAX_RESULT_PARTS`] or [`MAX_RESULT_NUMBERS`].
    TooLarge,
}

/// The answer to one [`Asked`].
pub type Found = Result<Vec<Part>, Absence>;

enum Leaf {
    Tensor(Tensor),
    /// `None` if it is unknown.
    Number(Option<f64>),
}

impl Leaf {
    fn gradient(self) -> Result<Self, Absence> {
        match self {
            Self::Tensor(tensor) => tensor.grad().map(Self::Tensor).ok_or(Absence::NoGradient),
            Self::Number(_) => Err(Absence::NoGradient),
        }
    }

    fn count(&self) -> u64 {
        if let Self::Tensor(tensor) = self { tensor.numel() } else { 1 }
    }

    async fn into_part(self, is_read: bool) -> Outcome<Part> {
        Ok(match self {
            Self::Number(number) => {
                Part { shape: Vec::new(), kind: None, numbers: number.map(|number| vec![number]) }
            }
            Self::Tensor(tensor) => Part {
                shape: tensor.shape().to_vec(),
                kind: Some(TensorKind { dtype: tensor.dtype(), is_cuda: tensor.is_cuda() }),
                numbers: if is_read { numbers_of(&tensor).await? } else { None },
            },
        })
    }
}

async fn numbers_of(tensor: &Tensor) -> Outcome<Option<Vec<f64>>> {
    let halves = if tensor.is_complex() { 2 } else { 1 };
    Ok(tensor.read().await.or_raise()?.map(|numbers| {
        let complex = numbers.into_iter().map(|number| number.to_complex());
        complex.flat_map(|number| [number.re, number.im].into_iter().take(halves)).collect()
    }))
}

#[derive(Default)]
struct Collected(RefCell<Vec<(Asked, Found)>>);

pub(crate) fn take(vm: &Vm) -> Vec<(Asked, Found)> {
    vm.state::<Collected>().0.take()
}

/// Finds what the options ask for, once the main file has run.
pub(crate) async fn collect(vm: &Vm) -> Outcome<()> {
    let options = vm.options();
    if options.reads_results {
        let tails = vm.machine().tails();
        vm.machine().wait("the whole device", &tails);
    }
    for asked in &options.results {
        let found = find(vm, asked, options.reads_results).await?;
        vm.state::<Collected>().0.borrow_mut().push((asked.clone(), found));
    }
    Ok(())
}

async fn find(vm: &Vm, asked: &Asked, is_read: bool) -> Outcome<Found> {
    let (Asked::Value(name) | Asked::Gradients(name)) = asked;
    let main = vm.modules().get("__main__").unwrap_or(Value::None);
    let Some(value) = ops::optional_attribute(vm, &main, name).await? else {
        return Ok(Err(Absence::NoVariable));
    };
    let leaves = leaves_of(vm, value).await?.and_then(|leaves| match asked {
        Asked::Value(_) => Ok(leaves),
        Asked::Gradients(_) => leaves.into_iter().map(Leaf::gradient).collect(),
    });
    let leaves = match leaves {
        Ok(leaves) => leaves,
        Err(absence) => return Ok(Err(absence)),
    };
    if is_read && leaves.iter().map(Leaf::count).fold(0, u64::saturating_add) > MAX_RESULT_NUMBERS {
        return Ok(Err(Absence::TooLarge));
    }
    let mut parts = Vec::new();
    for leaf in leaves {
        parts.push(leaf.into_part(is_read).await?);
    }
    Ok(Ok(parts))
}

async fn leaves_of(vm: &Vm, value: Value) -> Outcome<Result<Vec<Leaf>, Absence>> {
    let mut leaves = Vec::new();
    let mut waiting = vec![value];
    let mut seen = 1;
    while let Some(value) = waiting.pop() {
        if let Some(leaf) = leaf_in(&value) {
            leaves.push(leaf);
            continue;
        }
        let parameters = ops::optional_attribute(vm, &value, "parameters").await?;
        let container = match value.base() {
            Value::List(_) | Value::Tuple(_) => value.clone(),
            _ if parameters.is_some_and(|method| ops::is_callable(vm, &method)) => {
                ops::call_method(vm, &value, "parameters", []).await?
            }
            _ => return Ok(Err(Absence::NotNumbers)),
        };
        let items = ops::collect(vm, &container).await?;
        seen += items.len();
        if seen > MAX_RESULT_PARTS {
            return Ok(Err(Absence::TooLarge));
        }
        waiting.extend(items.into_iter().rev());
    }
    Ok(Ok(leaves))
}

fn leaf_in(value: &Value) -> Option<Leaf> {
    Some(match value.base() {
        Value::Bool(flag) => Leaf::Number(Some(u8::from(*flag).into())),
        Value::Int(whole) => Leaf::Number(Some(*whole as f64)),
        Value::Float(real) => Leaf::Number(Some(*real)),
        Value::Unknown(_) => Leaf::Number(None),
        _ => Leaf::Tensor(tensor_in(value)?.clone()),
    })
}
