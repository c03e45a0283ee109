//! Random numbers.

mod distribution;
pub(super) mod dropout;
mod fills;
mod generator;

pub use generator::Generator;

use crate::operators::creation::Creation;
use crate::prelude::*;
use distribution::Draw;
use fills::Filling;
use std::rc::Rc;

/// The generator that a call names, if it does.
type Given = Option<Rc<Generator>>;

pub(super) const OPERATORS: &[Operator] = &[
    operator!("rand", TORCH, "A new tensor of uniform random numbers from 0 up to 1.",
        (size: Ints; generator: Given = None, creation: Creation) =>
        new(&creation, Category::Float, &size, |out| Filling::new("rand", out, &generator).uniform(0.0, 1.0))),
    operator!("randn", TORCH, "A new tensor of standard normal random numbers.",
        (size: Ints; generator: Given = None, creation: Creation) =>
        new(&creation, Category::Float, &size, |out| Filling::new("randn", out, &generator).normal(0.0, 1.0))),
    operator!("randint", TORCH, "A new tensor of random integers from `low` up to `high`.",
        (low: i64, high: i64, size: Ints; generator: Given = None, creation: Creation) =>
        randint([low, high], &size, &generator, &creation)),
    operator!("randint", TORCH, "",
        (high: i64, size: Ints; low: i64 = 0, generator: Given = None, creation: Creation) =>
        randint([low, high], &size, &generator, &creation)),
    operator!("rand_like", TORCH, "As `rand`, with the shape, type and device of another.",
    (input: Tensor;
     generator: Given = None, memory_format: Option<MemoryFormat> = None, creation: Creation) =>
    creation.make_like(&input, memory_format, |out| {
        Filling::new("rand", &out, &generator).uniform(0.0, 1.0)
    })),
    operator!("randn_like", TORCH, "The same for `randn`.",
    (input: Tensor;
     generator: Given = None, memory_format: Option<MemoryFormat> = None, creation: Creation) =>
    creation.make_like(&input, memory_format, |out| {
        Filling::new("randn", &out, &generator).normal(0.0, 1.0)
    })),
    operator!("randint_like", TORCH, "The same for `randint`.",
    (input: Tensor, low: i64, high: i64;
     generator: Given = None, memory_format: Option<MemoryFormat> = None, creation: Creation) =>
    creation.make_like(&input, memory_format, |out| {
        Filling::new("randint", &out, &generator).integers(low, Some(high))
    })),
    operator!("randint_like", TORCH, "",
    (input: Tensor, high: i64;
     generator: Given = None, memory_format: Option<MemoryFormat> = None, creation: Creation) =>
    creation.make_like(&input, memory_format, |out| {
        Filling::new("randint", &out, &generator).integers(0, Some(high))
    })),
    operator!("randperm", TORCH, "The whole numbers below `n`, shuffled.",
        (n: i64; generator: Given = None, creation: Creation) =>
        new(&creation, Category::Integer, &[n], |out| randperm(out, &generator))),
    operator!("normal", TORCH, "Normal random numbers, with a mean and a spread for each.",
        (mean: Operand, std: Operand = Operand::Number(Number::Float(1.0));
         generator: Given = None) =>
        async normal(&mean, &std, &generator).await),
    operator!("normal", TORCH, "",
        (mean: f64, std: f64, size: Ints; generator: Given = None, creation: Creation) =>
        new(&creation, Category::Float, &size, |out| Filling::new("normal", out, &generator).normal(mean, std))),
    operator!("bernoulli", BOTH, "Ones and zeros, given the chance of a one for each.",
    (input: Tensor; generator: Given = None) =>
    Op::new("BernoulliBackward0", &[&input])?.finish(
        || Filling::new("bernoulli", &input.options().empty(&input.shape())?, &generator).chances(&input),
        |back| back.grad().zeros_like(),
    )),
    operator!("bernoulli", BOTH, "", (input: Tensor, p: f64; generator: Given = None) =>
    super::elementwise::without_derivative("bernoulli", &[&input], &Destination::New, || {
        Filling::new("bernoulli", &input.options().empty(&input.shape())?, &generator).bernoulli(p)
    })),
    operator!("uniform_", METHOD, "Fills with uniform random numbers.",
        (input: Tensor, a: f64 = 0.0, b: f64 = 1.0; generator: Given = None) =>
        refill("UniformBackward0", &input, || Filling::new("uniform_", &input, &generator).uniform(a, b))),
    operator!("uniform_", METHOD, "",
        (input: Tensor; from: f64 = 0.0, to: f64 = 1.0, generator: Given = None) =>
        refill("UniformBackward0", &input, || Filling::new("uniform_", &input, &generator).uniform(from, to))),
    operator!("normal_", METHOD, "Fills with normal random numbers.",
        (input: Tensor, mean: f64 = 0.0, std: f64 = 1.0; generator: Given = None) =>
        refill("NormalBackward0", &input, || Filling::new("normal_", &input, &generator).normal(mean, std))),
    operator!("exponential_", METHOD, "Fills with exponential random numbers, at this rate.",
        (input: Tensor, lambd: f64 = 1.0; generator: Given = None) =>
        refill("ExponentialBackward0", &input, || Filling::new("exponential_", &input, &generator).exponential(lambd))),
    operator!("bernoulli_", METHOD, "Fills with ones, by this chance, and zeros.",
        (input: Tensor, p: Tensor; generator: Given = None) => {
        let zeros = super::elementwise::zeros_for(&p);
        Op::new("BernoulliBackward1", &[&input, &p])?.in_place(&input)?.finish(
            || Filling::new("bernoulli_", &input, &generator).chances(&p),
            move |back| {
                let of_chances = back.when(1, &zeros)?;
                Ok([back.when(0, || back.grad().zeros_like())?, of_chances])
            },
        )
    }),
    operator!("bernoulli_", METHOD, "", (input: Tensor, p: f64 = 0.5; generator: Given = None) =>
        refill("BernoulliBackward2", &input, || Filling::new("bernoulli_", &input, &generator).bernoulli(p))),
    operator!("random_", METHOD, "Fills with random whole numbers from `from` up to `to`.",
        (input: Tensor, from: i64, to: Option<i64>; generator: Given = None) =>
        refill("RandomBackward0", &input, || Filling::new("random_", &input, &generator).integers(from, to))),
    operator!("random_", METHOD, "", (input: Tensor, to: i64; generator: Given = None) =>
        refill("RandomBackward1", &input, || Filling::new("random_", &input, &generator).integers(0, Some(to)))),
    operator!("random_", METHOD, "", (input: Tensor; generator: Given = None) =>
        refill("RandomBackward2", &input, || Filling::new("random_", &input, &generator).any_integers())),
];

impl Tensor {
    /// Fills it with exponential numbers, of which autograd knows nothing.
    pub fn with_exponentials(&self, generator: &Option<Rc<Generator>>) -> Result {
        Filling::new("exponential_", self, generator).exponential(1.0)
    }

    /// The same, with numbers from 0 up to 1.
    pub fn with_uniforms(&self, generator: &Option<Rc<Generator>>) -> Result {
        Filling::new("uniform_", self, generator).uniform(0.0, 1.0)
    }
}

fn new(
    creation: &Creation,
    category: Category,
    size: &[i64],
    fill: impl FnOnce(&Tensor) -> Result,
) -> Result {
    creation.make(category, |options| fill(&options.empty(&layout::shape_of(size)?)?))
}

fn refill(node: &'static str, target: &Tensor, fill: impl FnOnce() -> Result) -> Result {
    Op::new(node, &[target])?.in_place(target)?.finish(fill, |back| back.grad().zeros_like())
}

fn randint([low, high]: [i64; 2], size: &[i64], generator: &Given, creation: &Creation) -> Result {
    new(creation, Category::Integer, size, |out| {
        Filling::new("randint", out, generator).integers(low, Some(high))
    })
}

fn randperm(out: &Tensor, generator: &Given) -> Result {
    let count = out.numel();
    // PyTorch tries the largest number in a tensor of the type.
    drop(out.options().full(&[], count.saturating_sub(1) as i64)?);
    if let Some(most) = fills::largest_whole(out.dtype()).filter(|_| out.is_floating_point())
        && count > most + 1
    {
        let dtype = types::scalar_name(out.dtype());
        fail!(Runtime, "n cannot be greater than {} for {dtype} type.", most + 1);
    }
    let _buffers = (out.is_cuda() && count > 0).then(|| shuffling_buffers(out)).transpose()?;
    Draw::new("randperm", out, generator.as_ref())?.permutation()?;
    Ok(out.clone())
}

/// The device sorts a range by random keys, with enough bits that nine draws in ten have no tie.
fn shuffling_buffers(out: &Tensor) -> Result<Vec<Rc<millpond_gpu_sim::Block>>> {
    let count = out.numel();
    let n = count as f64;
    let bits = libm::log2(n - (6.0 * n * n + 1.0) / (12.0 * libm::log(0.9))).ceil().min(64.0);
    let key = if bits <= 32.0 { DType::I32 } else { DType::I64 };
    let sizes = [
        ("range", count * out.dtype().size()),
        ("keys", count.saturating_mul(key.size())),
        ("sorted keys", count.saturating_mul(key.size())),
        ("sort scratch", count.saturating_mul(key.size() + out.dtype().size())),
    ];
    sizes.into_iter().map(|(name, bytes)| out.context().workspace(name, bytes)).collect()
}

async fn normal(mean: &Operand, std: &Operand, generator: &Given) -> Result {
    let spreads = std.tensor();
    if let Some(spreads) = &spreads {
        check_spreads(spreads).await?;
    }
    let node = match (mean.tensor(), &spreads) {
        (Some(_), None) => "NormalBackward1",
        (None, Some(_)) => "NormalBackward2",
        _ => "NormalBackward3",
    };
    let zeros = [mean, std].map(|parameter| super::elementwise::zeros_for(parameter));
    Op::new(node, &[mean, std])?.finish(
        || shifted_normals(mean, std, generator),
        move |back| Ok([back.when(0, &zeros[0])?, back.when(1, &zeros[1])?]),
    )
}

/// On the device, PyTorch does not wait for the answer.
async fn check_spreads(spreads: &Tensor) -> Result<()> {
    if let Some(verdict) = spreads_are_valid(spreads)?.filter(|verdict| !verdict.is_cuda())
        && verdict.item().await? == Some(Number::Bool(false))
    {
        fail!(Runtime, "normal expects all elements of std >= 0.0");
    }
    Ok(())
}

fn spreads_are_valid(spreads: &Tensor) -> Result<Option<Tensor>> {
    (spreads.numel() > 0).then(|| spreads.detach().min()?.ge(0)).transpose()
}

fn shifted_normals(mean: &Operand, std: &Operand, generator: &Given) -> Result {
    let tensors: Vec<Tensor> = [mean, std].into_iter().filter_map(Source::tensor).collect();
    let Some((model, last)) = tensors.first().zip(tensors.last()) else {
        fail!(Type, "normal() needs a size when the mean and the spread are both numbers");
    };
    let out = model.options().empty(&layout::broadcast(&model.shape(), &last.shape())?)?;
    let filling = Filling::new("normal", &out, generator);
    match (mean, std) {
        (_, Operand::Number(std)) => {
            fills::check_spread(std.to_f64())?;
            let _unused = out.empty_like()?;
            filling.normal(0.0, std.to_f64())?.add_(mean)
        }
        (_, Operand::Tensor(std)) => {
            drop(spreads_are_valid(std)?);
            let mean = match mean {
                Operand::Number(mean) => out.options().full(&[], *mean)?,
                Operand::Tensor(mean) => mean.clone(),
            };
            filling.normal(0.0, 1.0)?.mul_(std)?.add_(mean)
        }
    }
}
