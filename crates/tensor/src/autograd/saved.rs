//! What a node keeps for its derivative.

use super::{Edge, Node};
use crate::prelude::*;
use millpond_core::recording::BlockRole;
use std::rc::Rc;

/// A ticket for something that an [`Op`] saved.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Saved(pub(super) usize);

#[derive(Clone)]
pub(super) enum SavedValue {
    Absent,
    Number(Number),
    Tensor {
        tensor: Tensor,
        version: u64,
        /// Which of the node's own outputs it is. Such a one is kept without its history, since
        /// the node would otherwise hold itself.
        output: Option<usize>,
    },
    Released,
}

impl SavedValue {
    pub fn input(tensor: Tensor) -> Result<Self> {
        if tensor.is_inference() {
            fail!(
                Runtime,
                "Inference tensors cannot be saved for backward. Please do not use Tensors created \
                 in inference mode in computation tracked by autograd. To work around this, you \
                 can make a clone to get a normal tensor and use it in autograd, or use \
                 `torch.no_grad()` instead of `torch.inference_mode()`."
            );
        }
        tensor.storage().claim(BlockRole::SavedForBackward);
        Ok(Self::Tensor { version: tensor.version(), tensor, output: None })
    }

    pub fn output(tensor: &Tensor, output: usize) -> Self {
        tensor.storage().claim(BlockRole::SavedForBackward);
        Self::Tensor { version: tensor.version(), tensor: tensor.detach(), output: Some(output) }
    }
}

#[derive(Default)]
pub(super) struct SavedValues(pub Vec<SavedValue>);

impl SavedValues {
    /// Gives what was held, to be dropped once this is no longer borrowed.
    pub fn release(&mut self) -> Vec<SavedValue> {
        let held = self.0.iter_mut().filter(|value| !matches!(value, SavedValue::Absent));
        held.map(|value| std::mem::replace(value, SavedValue::Released)).collect()
    }
}

impl Node {
    pub(super) fn unpack(self: &Rc<Self>, ticket: Saved) -> Result<Option<Operand>> {
        let value = self.saved.borrow().0[ticket.0].clone();
        match value {
            SavedValue::Absent => Ok(None),
            SavedValue::Number(number) => Ok(Some(Operand::Number(number))),
            SavedValue::Released => fail!(
                Runtime,
                "Trying to backward through the graph a second time (or directly access saved \
                 tensors after they have already been freed). Saved intermediate values of the \
                 graph are freed when you call .backward() or autograd.grad(). Specify \
                 retain_graph=True if you need to backward through the graph a second time or if \
                 you need to access saved tensors after calling backward."
            ),
            SavedValue::Tensor { tensor, version, output } => {
                let is_tracked = |&output: &usize| self.outputs[output].is_some();
                let tensor = match output.filter(is_tracked) {
                    Some(output) => tensor.detach().made_by(Edge { node: self.clone(), output }),
                    None => tensor,
                };
                check_version(&tensor, version)?;
                Ok(Some(Operand::Tensor(tensor)))
            }
        }
    }

    /// What a program's own function saved.
    pub fn saved_tensors(self: &Rc<Self>) -> Result<Vec<Option<Tensor>>> {
        let count = self.saved.borrow().0.len();
        (0..count).map(|index| Ok(self.unpack(Saved(index))?.tensor())).collect()
    }
}

fn check_version(tensor: &Tensor, expected: u64) -> Result<()> {
    if tensor.version() == expected {
        return Ok(());
    }
    let module = if tensor.is_cuda() { "torch.cuda" } else { "torch" };
    let origin = tensor.grad_fn().map_or(String::new(), |Edge { node, output }| {
        let operator = node.name().trim_end_matches(char::is_numeric).trim_end_matches("Backward");
        format!(", which is output {output} of {operator},")
    });
    fail!(
        Runtime,
        "one of the variables needed for gradient computation has been modified by an inplace \
         operation: [{module}.{}Tensor {:?}]{origin} is at version {}; expected version {expected} \
         instead. Hint: enable anomaly detection to find the operation that failed to compute its \
         gradient, with torch.autograd.set_detect_anomaly(True, check_nan=False).",
        types::scalar_name(tensor.dtype()),
        tensor.shape(),
        tensor.version()
    )
}
