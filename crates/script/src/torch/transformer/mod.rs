//! `millpond.Transformer`: a training workload that takes real blocks and modelled time.

mod plan;
mod training;

pub(crate) use training::Transformer;

use super::handle::Handle;
use crate::fault::{Outcome, exception, raise};
use crate::library::{Args, Entry, function, property, waiting};
use crate::value::Value;
use crate::vm::Vm;
use millpond_core::units::count;
use millpond_gpu_sim::DType;
use plan::Shape;
use std::cell::{RefCell, RefMut};
use training::Recipe;

/// GPT-2's, which sets the default number of heads.
const HEAD_WIDTH: u64 = 64;

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "millpond: Transformer",
        "*, layers=12, width=768, heads=None, vocabulary=50257, batch=8, sequence=1024, precision='float32', optimiser='adam', \
         checkpointing=False, flash_attention=False",
        "A model to [train](scenarios.md#the-training-workload), with its weights on the device. The defaults are GPT-2's.",
        make,
    ),
    waiting(
        "Transformer: forward backward step",
        "self",
        "Queues that part of a training step on the current stream. Gradients add up until `step` uses and frees them.",
        |vm, a| Box::pin(train(vm, a)),
    ),
    property("Transformer: parameters", "How many it has.", |_, a| Ok(own(a)?.parameters().into())),
];

fn own(a: &Args) -> Outcome<RefMut<'_, Transformer>> {
    let Some(Handle::Transformer(model)) = a[0].handle() else { return a.wrong_object() };
    model
        .try_borrow_mut()
        .map_err(|_| exception!(RuntimeError, "the model is in the middle of another call"))
}

#[expect(
    clippy::await_holding_refcell_ref,
    reason = "`own` turns a call that comes in between into an exception"
)]
async fn train(vm: &Vm, a: &Args) -> Outcome {
    let mut model = own(a)?;
    match a.name() {
        "forward" => model.forward(vm).await,
        "backward" => model.backward(vm).await,
        _ => model.step(vm),
    }
    .map(Value::from)
}

/// The limits keep every size within 64 bits.
fn size(a: &Args, name: &str, default: u64, most: u64) -> Outcome<u64> {
    let given = u64::try_from(a[name].int_or(default as i64)?)
        .ok()
        .filter(|value| (1..=most).contains(value));
    given.ok_or_else(|| exception!(ValueError, "{name} must be between 1 and {}", count(most)))
}

fn choice<T: Copy>(a: &Args, name: &str, default: &str, options: [(&str, T); 3]) -> Outcome<T> {
    let given = a[name].given().map_or(Ok(default), Value::str)?;
    match options.iter().find(|(option, _)| option.eq_ignore_ascii_case(given)) {
        Some(&(_, chosen)) => Ok(chosen),
        None => raise!(
            ValueError,
            "{name} must be one of '{}'",
            options.map(|(option, _)| option).join("', '")
        ),
    }
}

fn make(vm: &Vm, a: &Args) -> Outcome {
    let precisions = [
        ("float32", (DType::F32, false)),
        ("mixed", (DType::BF16, true)),
        ("bfloat16", (DType::BF16, false)),
    ];
    let (dtype, has_master_copy) = choice(a, "precision", "float32", precisions)?;
    let width = size(a, "width", 768, 1 << 16)?;
    let shape = Shape {
        layers: size(a, "layers", 12, 1_000)?,
        width,
        heads: size(a, "heads", width.div_ceil(HEAD_WIDTH), 1 << 10)?,
        vocabulary: size(a, "vocabulary", 50_257, 1 << 20)?,
        batch: size(a, "batch", 8, 1 << 12)?,
        sequence: size(a, "sequence", 1_024, 1 << 17)?,
        dtype,
        stores_scores: !a["flash_attention"].given().is_some_and(Value::flag),
    };
    let recipe = Recipe {
        moments: choice(a, "optimiser", "adam", [("sgd", 0), ("momentum", 1), ("adam", 2)])?,
        has_master_copy,
        checkpoints: a["checkpointing"].given().is_some_and(Value::flag),
    };
    Ok(Handle::Transformer(Box::new(RefCell::new(Transformer::new(vm, shape, recipe)?))).into())
}
