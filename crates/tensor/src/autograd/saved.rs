//! What a node keeps for its derivative.

use super::packing::Packed;
use super::{Callbacks, Edge, Node};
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
        stamp: Stamp,
        /// Which of the node's own outputs it is. Such a one is kept without its history, since
        /// the node would otherwise hold itself.
        output: Option<usize>,
    },
    /// An input that hooks have packed, and where its gradient goes.
    PackedInput(Packed, Option<Edge>),
    /// The same for one of the node's own outputs.
    PackedOutput(Packed, usize),
    Released,
}

/// What a tensor was when it was saved, and must still be.
#[derive(Clone)]
pub(super) struct Stamp {
    version: u64,
    shape: Dims,
    dtype: DType,
}

impl Stamp {
    fn of(tensor: &Tensor) -> Self {
        Self { version: tensor.version(), shape: tensor.shape(), dtype: tensor.dtype() }
    }

    fn check(&self, tensor: &Tensor) -> Result<()> {
        check_version(tensor, self.version)?;
        // Assigning to `.data` leaves the version as it is.
        if tensor.shape() != self.shape || tensor.dtype() != self.dtype {
            fail!(
                Runtime,
                "a tensor of shape {:?} was saved for backward, and its `.data` has since been \
                 given another shape or type",
                self.shape
            );
        }
        Ok(())
    }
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
        if let Some(packed) = Packed::new(&tensor)? {
            return Ok(Self::PackedInput(packed, tensor.gradient_edge()));
        }
        tensor.storage().claim(BlockRole::SavedForBackward);
        Ok(Self::Tensor { stamp: Stamp::of(&tensor), tensor, output: None })
    }

    pub fn output(tensor: &Tensor, output: usize) -> Result<Self> {
        if let Some(packed) = Packed::new(tensor)? {
            return Ok(Self::PackedOutput(packed, output));
        }
        tensor.storage().claim(BlockRole::SavedForBackward);
        Ok(Self::Tensor { stamp: Stamp::of(tensor), tensor: tensor.detach(), output: Some(output) })
    }
}

/// A tensor that is kept as a node would keep it, though it belongs to none.
pub struct SavedTensor(SavedValue);

impl SavedTensor {
    pub fn new(tensor: Tensor) -> Result<Self> {
        SavedValue::input(tensor).map(Self)
    }

    pub async fn unpack(&self, callbacks: &dyn Callbacks) -> Result {
        match &self.0 {
            SavedValue::PackedInput(packed, edge) => packed.open(edge.clone(), callbacks).await,
            SavedValue::Tensor { tensor, stamp, .. } => {
                tensor.note_unpacked();
                stamp.check(tensor).map(|()| tensor.clone())
            }
            _ => unreachable!("it was saved as an input"),
        }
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
    /// What the unpack hooks give, by ticket. PyTorch asks for all of it before a formula begins.
    pub(super) async fn open_packed(
        self: &Rc<Self>,
        callbacks: &dyn Callbacks,
    ) -> Result<Vec<Option<Tensor>>> {
        let mut opened = Vec::new();
        let count = self.saved.borrow().0.len();
        for index in 0..count {
            let (packed, edge) = match &self.saved.borrow().0[index] {
                SavedValue::PackedInput(packed, edge) => (packed.clone(), edge.clone()),
                &SavedValue::PackedOutput(ref packed, output) => {
                    let edge = Edge { node: self.clone(), output };
                    (packed.clone(), self.outputs[output].is_some().then_some(edge))
                }
                _ => continue,
            };
            opened.resize(count, None);
            opened[index] = Some(packed.open(edge, callbacks).await?);
        }
        Ok(opened)
    }

    /// `opened` is from [`Self::open_packed`].
    pub(super) fn unpack(
        self: &Rc<Self>,
        ticket: Saved,
        opened: &[Option<Tensor>],
    ) -> Result<Option<Operand>> {
        let value = self.saved.borrow().0[ticket.0].clone();
        match value {
            SavedValue::PackedInput(..) | SavedValue::PackedOutput(..) => {
                Ok(opened[ticket.0].operand())
            }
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
            SavedValue::Tensor { tensor, stamp, output } => {
                let is_tracked = |&output: &usize| self.outputs[output].is_some();
                let tensor = match output.filter(is_tracked) {
                    Some(output) => tensor.detach().made_by(Edge { node: self.clone(), output }),
                    None => tensor,
                };
                stamp.check(&tensor)?;
                Ok(Some(Operand::Tensor(tensor)))
            }
        }
    }

    /// What a program's own function saved.
    pub async fn saved_tensors(
        self: &Rc<Self>,
        callbacks: &dyn Callbacks,
    ) -> Result<Vec<Option<Tensor>>> {
        let opened = self.open_packed(callbacks).await?;
        let count = self.saved.borrow().0.len();
        (0..count).map(|index| Ok(self.unpack(Saved(index), &opened)?.tensor())).collect()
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
