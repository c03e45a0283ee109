//! A training workload that takes real blocks and modelled time: when each block of a step is made,
//! used and freed.

mod plan;

pub use plan::TransformerShape;

use crate::{DType, Failure, Kernel, OwnedView, Place, Simulation, View, price};
use millpond_core::recording::BlockRole;
use plan::{STAGES_PER_LAYER, Stage};
use std::rc::Rc;

/// How a [`Transformer`] is trained.
#[derive(Debug, Clone, Copy)]
pub struct Recipe {
    /// The optimiser's running averages for each parameter.
    pub moments: usize,
    /// Whether the optimiser works on a `float32` copy of the weights.
    pub has_master_copy: bool,
    /// Whether a layer keeps only its output, and computes the rest again for the backward pass.
    pub checkpoints: bool,
}

#[derive(Clone, Copy)]
enum Contents {
    Weights,
    Activations,
    Gradients,
    OptimiserState,
}

impl Contents {
    fn name_and_role(self) -> (&'static str, BlockRole) {
        match self {
            Self::Weights => ("weights", BlockRole::Parameter),
            Self::Activations => ("activations", BlockRole::SavedForBackward),
            Self::Gradients => ("gradients", BlockRole::Gradient),
            Self::OptimiserState => ("optimiser state", BlockRole::OptimiserState),
        }
    }
}

struct Part {
    stage: Stage,
    weights: Option<OwnedView>,
    gradient: Option<OwnedView>,
    /// Any master copy, and then the moments.
    state: Vec<OwnedView>,
    stored: Option<OwnedView>,
}

/// A GPT-2-shaped model in training. It computes no values.
pub struct Transformer {
    simulation: Rc<Simulation>,
    shape: TransformerShape,
    recipe: Recipe,
    parts: Vec<Part>,
    /// Whether a whole forward pass is waiting for its backward pass.
    has_loss: bool,
}

fn views<'a>(tensors: impl IntoIterator<Item = &'a Option<OwnedView>>) -> Vec<View> {
    tensors.into_iter().flatten().map(|tensor| tensor.view.clone()).collect()
}

impl Transformer {
    /// Puts its weights on the device.
    pub fn new(
        simulation: Rc<Simulation>,
        shape: TransformerShape,
        recipe: Recipe,
    ) -> Result<Self, Failure> {
        let mut model = Self { simulation, shape, recipe, parts: Vec::new(), has_loss: false };
        for stage in shape.stages() {
            let weights = match stage.parameters {
                0 => None,
                count => Some(model.initialised(Contents::Weights, count, shape.dtype)?),
            };
            model.parts.push(Part { stage, weights, gradient: None, state: vec![], stored: None });
        }
        for index in 0..model.parts.len() {
            if recipe.has_master_copy && model.parts[index].weights.is_some() {
                model.add_state(index, DType::F32)?;
            }
        }
        Ok(model)
    }

    /// How many it has.
    pub fn parameters(&self) -> u64 {
        self.parts.iter().map(|part| part.stage.parameters).sum()
    }

    /// Queues the forward pass on the current stream.
    pub async fn forward(&mut self) -> Result<(), Failure> {
        self.has_loss = false;
        self.drop_activations(0..self.parts.len()).await;
        for index in 0..self.parts.len() {
            self.compute(index, "")?;
            if let Some(first) = self.checkpointed_from(index) {
                self.drop_activations(first..index).await;
            }
        }
        self.has_loss = true;
        Ok(())
    }

    /// Queues the backward pass. Gradients add up until [`Self::step`].
    pub async fn backward(&mut self) -> Result<(), Failure> {
        if !std::mem::take(&mut self.has_loss) {
            let message =
                "backward() needs a forward() of its own: the last one's activations are gone";
            return Err(Failure::Library(message.to_owned()));
        }
        // The gradient of the loss by the output of the stage that is next.
        let mut flowing = None;
        for index in (0..self.parts.len()).rev() {
            for again in self.checkpointed_from(index).into_iter().flat_map(|first| first..=index) {
                self.compute(again, " again")?;
            }
            let onward = self.differentiate(index, &flowing)?;
            let used = std::mem::replace(&mut flowing, onward);
            self.simulation.drop_in_turns(used.map(|tensor| tensor.block)).await;
            self.drop_activations(index..index + 1).await;
        }
        Ok(())
    }

    /// Updates the weights and frees the gradients. As in PyTorch, the first step makes the
    /// moments, and so the second is the one that needs most memory.
    pub fn step(&mut self) -> Result<(), Failure> {
        self.simulation.charge(self.parts.len() as u64 * price::ITEM)?;
        let Recipe { moments, has_master_copy, .. } = self.recipe;
        let dtype = if has_master_copy { DType::F32 } else { self.shape.dtype };
        for index in 0..self.parts.len() {
            if self.parts[index].gradient.is_none() {
                continue;
            }
            while self.parts[index].state.len() < moments + usize::from(has_master_copy) {
                self.add_state(index, dtype)?;
            }
            let part = &self.parts[index];
            let mut writes = views([&part.weights]);
            writes.extend(part.state.iter().map(|tensor| tensor.view.clone()));
            self.launch("update", [views([&part.gradient]), writes.clone()].concat(), writes, 0);
        }
        self.parts.iter_mut().for_each(|part| part.gradient = None);
        Ok(())
    }

    fn block(&self, contents: Contents, count: u64, dtype: DType) -> Result<OwnedView, Failure> {
        let (name, role) = contents.name_and_role();
        let tensor = self.simulation.allocate_view(Place::Device, dtype, &[count], name)?;
        if let Some(allocation) = tensor.view.buffer.allocation {
            self.simulation.machine().recorder().set_role(allocation, role);
        }
        Ok(tensor)
    }

    fn initialised(
        &self,
        contents: Contents,
        count: u64,
        dtype: DType,
    ) -> Result<OwnedView, Failure> {
        let tensor = self.block(contents, count, dtype)?;
        self.launch("initialise", Vec::new(), vec![tensor.view.clone()], 0);
        Ok(tensor)
    }

    fn add_state(&mut self, index: usize, dtype: DType) -> Result<(), Failure> {
        let count = self.parts[index].stage.parameters;
        let state = self.initialised(Contents::OptimiserState, count, dtype)?;
        self.parts[index].state.push(state);
        Ok(())
    }

    fn activations(&self, bytes: u64) -> Result<OwnedView, Failure> {
        let dtype = self.shape.dtype;
        self.block(Contents::Activations, bytes.div_ceil(dtype.size()), dtype)
    }

    async fn drop_activations(&mut self, stages: std::ops::Range<usize>) {
        let stored = self.parts[stages].iter_mut().filter_map(|part| part.stored.take());
        self.simulation.drop_in_turns(stored.map(|tensor| tensor.block)).await;
    }

    fn launch(&self, name: &str, reads: Vec<View>, writes: Vec<View>, multiply_adds: u64) {
        self.simulation.launch(name, Kernel::Modelled { reads, writes, multiply_adds });
    }

    /// The first stage of the layer that this stage ends, if checkpointing drops that layer's other
    /// activations.
    fn checkpointed_from(&self, index: usize) -> Option<usize> {
        let ends_a_layer = index > 0 && index.is_multiple_of(STAGES_PER_LAYER);
        (self.recipe.checkpoints && ends_a_layer).then(|| index + 1 - STAGES_PER_LAYER)
    }

    /// A stage's weights, and the one vector a token that it takes from the stage before. The first
    /// stage reads the table of tokens instead.
    fn inputs(&self, index: usize) -> Vec<View> {
        let shape = &self.shape;
        let (source, count) = match index.checked_sub(1) {
            Some(before) => (&self.parts[before].stored, shape.hidden_bytes() / shape.dtype.size()),
            None => (&self.parts[self.parts.len() - 1].weights, shape.vocabulary * shape.width),
        };
        let mut inputs = views([&self.parts[index].weights]);
        inputs.extend(source.iter().map(|tensor| tensor.view.narrowed(0, 0, count, 1)));
        inputs
    }

    fn compute(&mut self, index: usize, suffix: &str) -> Result<(), Failure> {
        let stage = self.parts[index].stage;
        if self.parts[index].stored.is_none() {
            self.parts[index].stored = Some(self.activations(stage.stored)?);
        }
        let name = format!("{}{suffix}", stage.name);
        let writes = views([&self.parts[index].stored]);
        self.launch(&name, self.inputs(index), writes, stage.multiply_adds);
        Ok(())
    }

    /// One stage of the backward pass. Gives the gradient that flows on to the stage before.
    fn differentiate(
        &mut self,
        index: usize,
        flowing: &Option<OwnedView>,
    ) -> Result<Option<OwnedView>, Failure> {
        let onward =
            (index > 0).then(|| self.activations(self.shape.hidden_bytes())).transpose()?;
        let part = &self.parts[index];
        let stage = part.stage;
        let mut reads = self.inputs(index);
        reads.extend(views([&part.stored, &part.gradient, flowing]));
        if part.weights.is_some() && part.gradient.is_none() {
            let gradient = self.block(Contents::Gradients, stage.parameters, self.shape.dtype)?;
            self.parts[index].gradient = Some(gradient);
        }
        let name = format!("{} backward", stage.name);
        let writes = views([&onward, &self.parts[index].gradient]);
        self.launch(&name, reads, writes, stage.multiply_adds.saturating_mul(2));
        Ok(onward)
    }
}
