//! `millpond.Transformer`: a training workload that takes real blocks and modelled time.

use super::arguments::whole_within;
use crate::session::{OrRaise, Simulated};
use millpond_gpu_sim::{DType, Recipe, Transformer, TransformerShape};
use millpond_python::{
    Class, NativeClass, Object, Outcome, Payload, Vm, exception, natives, raise,
};
use std::cell::Cell;
use std::rc::Rc;

/// GPT-2's, which sets the default number of heads.
const HEAD_WIDTH: u64 = 64;

struct Model {
    /// Lent out during a call, in which other threads may run.
    model: Cell<Option<Box<Transformer>>>,
    parameters: u64,
}

pub(super) static TRANSFORMER: NativeClass =
    NativeClass::new("millpond", "Transformer", &[MEMBERS]).doc(
        "A model to [train](scenarios.md#the-training-workload), with its weights on the device. \
         The defaults are GPT-2's.",
    );

impl Payload for Model {
    fn class() -> &'static NativeClass {
        &TRANSFORMER
    }
}

impl Model {
    async fn train(&self, part: impl AsyncFnOnce(&mut Transformer) -> Outcome<()>) -> Outcome<()> {
        let busy = || exception!(RuntimeError, "the model is in the middle of another call");
        let mut model = self.model.take().ok_or_else(busy)?;
        let outcome = part(&mut model).await;
        self.model.set(Some(model));
        outcome
    }
}

fn choose<T: Copy>(name: &str, given: &str, options: [(&str, T); 3]) -> Outcome<T> {
    match options.iter().find(|(option, _)| option.eq_ignore_ascii_case(given)) {
        Some(&(_, chosen)) => Ok(chosen),
        None => {
            let names = options.map(|(option, _)| option).join("', '");
            raise!(ValueError, "{name} must be one of '{names}'")
        }
    }
}

natives!(
    const MEMBERS: Natives;

    fn __new__(
        vm: &Vm,
        class: Rc<Class>,
        #[keyword]
        #[default(12)]
        layers: i64,
        #[default(768)] width: i64,
        heads: Option<i64>,
        #[default(50257)] vocabulary: i64,
        #[default(8)] batch: i64,
        #[default(1024)] sequence: i64,
        #[default("float32")] precision: &str,
        #[default("adam")] optimiser: &str,
        #[default(false)] checkpointing: bool,
        #[default(false)] flash_attention: bool,
    ) -> Outcome {
        let precisions = [
            ("float32", (DType::F32, false)),
            ("mixed", (DType::BF16, true)),
            ("bfloat16", (DType::BF16, false)),
        ];
        let (dtype, has_master_copy) = choose("precision", precision, precisions)?;
        // The limits keep every size within 64 bits.
        let width = whole_within("width", width, 1..=1 << 16)?;
        let heads = heads.unwrap_or(width.div_ceil(HEAD_WIDTH) as i64);
        let shape = TransformerShape {
            layers: whole_within("layers", layers, 1..=1_000)?,
            width,
            heads: whole_within("heads", heads, 1..=1 << 10)?,
            vocabulary: whole_within("vocabulary", vocabulary, 1..=1 << 20)?,
            batch: whole_within("batch", batch, 1..=1 << 12)?,
            sequence: whole_within("sequence", sequence, 1..=1 << 17)?,
            dtype,
            stores_scores: !flash_attention,
        };
        let recipe = Recipe {
            moments: choose("optimiser", optimiser, [("sgd", 0), ("momentum", 1), ("adam", 2)])?,
            has_master_copy,
            checkpoints: checkpointing,
        };
        let model = Transformer::new(vm.simulation().clone(), shape, recipe).or_raise()?;
        let model = Model { parameters: model.parameters(), model: Cell::new(Some(model.into())) };
        Ok(Object::with_payload(class, model).into())
    }

    /// Queues the forward pass on the current stream.
    async fn forward(_: &Vm, this: &Model) -> Outcome<()> {
        this.train(async |model| model.forward().await.or_raise()).await
    }

    /// Queues the backward pass. Gradients add up until `step`.
    async fn backward(_: &Vm, this: &Model) -> Outcome<()> {
        this.train(async |model| model.backward().await.or_raise()).await
    }

    /// Queues the optimiser's update, which uses the gradients and frees them.
    async fn step(_: &Vm, this: &Model) -> Outcome<()> {
        this.train(async |model| model.step().or_raise()).await
    }

    /// How many it has.
    #[property]
    fn parameters(_: &Vm, this: &Model) -> Outcome<u64> {
        Ok(this.parameters)
    }
);
