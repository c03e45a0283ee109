//! When each block of a training step is made, used and freed.

use super::plan::{STAGES_PER_LAYER, Shape, Stage};
use crate::fault::{Outcome, raise};
use crate::torch::tensor::Tensor;
use crate::vm::{Vm, cost};
use millpond_gpu_sim::{DType, Kernel, Place, View};

// The views give each name one colour.
const WEIGHTS: &str = "weights";
const ACTIVATIONS: &str = "activations";
const GRADIENTS: &str = "gradients";
const OPTIMISER_STATE: &str = "optimiser state";

pub(super) struct Recipe {
    /// The optimiser's running averages for each parameter.
    pub moments: usize,
    /// Whether the optimiser works on a `float32` copy of the weights.
    pub has_master_copy: bool,
    pub checkpoints: bool,
}

struct Part {
    stage: Stage,
    weights: Option<Tensor>,
    gradient: Option<Tensor>,
    /// Any master copy, and then the moments.
    state: Vec<Tensor>,
    stored: Option<Tensor>,
}

pub(crate) struct Transformer {
    shape: Shape,
    recipe: Recipe,
    parts: Vec<Part>,
    /// Whether a whole forward pass is waiting for its backward pass.
    has_loss: bool,
}

fn block(vm: &Vm, name: &str, elements: u64, dtype: DType) -> Outcome<Tensor> {
    let storage = vm.allocate(Place::Device, elements * dtype.size(), name)?;
    Ok(Tensor { view: View::row_major(storage.buffer.clone(), dtype, &[elements]), storage })
}

fn views<'a>(tensors: impl IntoIterator<Item = &'a Option<Tensor>>) -> Vec<View> {
    tensors.into_iter().flatten().map(|tensor| tensor.view.clone()).collect()
}

fn launch(vm: &Vm, name: &str, reads: Vec<View>, writes: Vec<View>, multiply_adds: u64) {
    let out = writes[0].clone();
    vm.dispatch(name, &out, Kernel::Modelled { reads, writes, multiply_adds });
}

fn initialised(vm: &Vm, name: &str, elements: u64, dtype: DType) -> Outcome<Tensor> {
    let tensor = block(vm, name, elements, dtype)?;
    launch(vm, "initialise", Vec::new(), vec![tensor.view.clone()], 0);
    Ok(tensor)
}

impl Transformer {
    pub(super) fn new(vm: &Vm, shape: Shape, recipe: Recipe) -> Outcome<Self> {
        let mut parts = Vec::new();
        for stage in shape.stages() {
            let made = |name, dtype| initialised(vm, name, stage.parameters, dtype);
            let weights = (stage.parameters > 0).then(|| made(WEIGHTS, shape.dtype)).transpose()?;
            parts.push(Part { stage, weights, gradient: None, state: Vec::new(), stored: None });
        }
        for part in parts.iter_mut().filter(|part| recipe.has_master_copy && part.weights.is_some())
        {
            part.state.push(initialised(vm, OPTIMISER_STATE, part.stage.parameters, DType::F32)?);
        }
        Ok(Self { shape, recipe, parts, has_loss: false })
    }

    pub(super) fn parameters(&self) -> u64 {
        self.parts.iter().map(|part| part.stage.parameters).sum()
    }

    /// The first stage of the layer that this stage ends, if checkpointing drops that layer's other activations.
    fn checkpointed_from(&self, index: usize) -> Option<usize> {
        let ends_a_layer = index > 0 && index.is_multiple_of(STAGES_PER_LAYER);
        (self.recipe.checkpoints && ends_a_layer).then(|| index + 1 - STAGES_PER_LAYER)
    }

    fn activations(&self, vm: &Vm, bytes: u64) -> Outcome<Option<Tensor>> {
        block(vm, ACTIVATIONS, bytes.div_ceil(self.shape.dtype.size()), self.shape.dtype).map(Some)
    }

    /// A stage's weights, and the one vector a token that it takes from the stage before.
    fn inputs(&self, index: usize) -> Vec<View> {
        let mut inputs = views([&self.parts[index].weights]);
        let (source, elements) = match index.checked_sub(1) {
            Some(before) => {
                (&self.parts[before].stored, self.shape.hidden_bytes() / self.shape.dtype.size())
            }
            None => (
                &self.parts[self.parts.len() - 1].weights,
                self.shape.vocabulary * self.shape.width,
            ),
        };
        inputs.extend(source.iter().map(|tensor| tensor.view.narrowed(0, 0, elements, 1)));
        inputs
    }

    fn compute(&mut self, vm: &Vm, index: usize, suffix: &str) -> Outcome<()> {
        let stage = self.parts[index].stage;
        if self.parts[index].stored.is_none() {
            self.parts[index].stored = self.activations(vm, stage.stored)?;
        }
        let writes = views([&self.parts[index].stored]);
        launch(
            vm,
            &format!("{}{suffix}", stage.name),
            self.inputs(index),
            writes,
            stage.multiply_adds,
        );
        Ok(())
    }

    pub(super) async fn forward(&mut self, vm: &Vm) -> Outcome<()> {
        self.has_loss = false;
        self.parts.iter_mut().for_each(|part| part.stored = None);
        for index in 0..self.parts.len() {
            vm.bury().await?;
            self.compute(vm, index, "")?;
            if let Some(first) = self.checkpointed_from(index) {
                self.parts[first..index].iter_mut().for_each(|part| part.stored = None);
            }
        }
        self.has_loss = true;
        Ok(())
    }

    pub(super) async fn backward(&mut self, vm: &Vm) -> Outcome<()> {
        if !std::mem::take(&mut self.has_loss) {
            return raise!(
                RuntimeError,
                "backward() needs a forward() of its own: the last one's activations are gone"
            );
        }
        // The gradient of the loss by the output of the stage that is next.
        let mut flowing = None;
        for index in (0..self.parts.len()).rev() {
            for again in self.checkpointed_from(index).into_iter().flat_map(|first| first..=index) {
                self.compute(vm, again, " again")?;
            }
            let onward =
                if index > 0 { self.activations(vm, self.shape.hidden_bytes())? } else { None };
            let (mut reads, part) = (self.inputs(index), &mut self.parts[index]);
            reads.extend(views([&part.stored, &part.gradient, &flowing]));
            if part.weights.is_some() && part.gradient.is_none() {
                part.gradient =
                    Some(block(vm, GRADIENTS, part.stage.parameters, self.shape.dtype)?);
            }
            let (name, work) = (
                format!("{} backward", part.stage.name),
                part.stage.multiply_adds.saturating_mul(2),
            );
            launch(vm, &name, reads, views([&onward, &part.gradient]), work);
            (flowing, part.stored) = (onward, None);
            vm.bury().await?;
        }
        Ok(())
    }

    /// As in PyTorch, the moments are made by the first step, and so the second is the one that needs most memory.
    pub(super) fn step(&mut self, vm: &Vm) -> Outcome<()> {
        vm.charge(self.parts.len() as u64 * cost::ITEM)?;
        let Recipe { moments, has_master_copy, .. } = self.recipe;
        let dtype = if has_master_copy { DType::F32 } else { self.shape.dtype };
        for part in self.parts.iter_mut().filter(|part| part.gradient.is_some()) {
            while part.state.len() < moments + usize::from(has_master_copy) {
                part.state.push(initialised(vm, OPTIMISER_STATE, part.stage.parameters, dtype)?);
            }
            let mut writes = views([&part.weights]);
            writes.extend(part.state.iter().map(|tensor| tensor.view.clone()));
            launch(vm, "update", [views([&part.gradient]), writes.clone()].concat(), writes, 0);
        }
        self.parts.iter_mut().for_each(|part| part.gradient = None);
        Ok(())
    }
}
