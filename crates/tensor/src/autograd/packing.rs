//! `saved_tensors_hooks`: a program's own way to keep what is saved for a backward pass.

use super::{Callbacks, Edge, Foreign};
use crate::prelude::*;
use millpond_core::recording::BlockRole;
use std::rc::Rc;

/// Calls a program's pack hook in the middle of an operator, and so without waiting.
pub type Packer = Box<dyn Fn(Tensor) -> Result<Foreign>>;

/// A pair of hooks that is in force.
pub struct SavingHooks {
    pub pack: Packer,
    pub unpack: Foreign,
    /// The pair that these hide.
    pub outer: Option<Rc<Self>>,
}

/// What a pack hook made of a tensor.
#[derive(Clone)]
pub(super) struct Packed {
    contents: Foreign,
    unpack: Foreign,
}

impl Packed {
    /// `None` if no hooks are in force.
    pub fn new(tensor: &Tensor) -> Result<Option<Self>> {
        let context = tensor.context();
        let Some(hooks) = context.thread().borrow().saving_hooks.clone() else { return Ok(None) };
        let version = tensor.version();
        let holders = tensor.holders();
        let contents = {
            let _hidden = context.without_grad();
            (hooks.pack)(tensor.clone())?
        };
        if tensor.version() != version {
            fail!(Runtime, "A saved tensor pack hook is modifying its input in place.");
        }
        if tensor.holders() > holders {
            tensor.storage().claim(BlockRole::SavedForBackward);
        }
        Ok(Some(Self { contents, unpack: hooks.unpack.clone() }))
    }

    /// Whatever the hook gives takes the place in the graph that the original had.
    pub async fn open(&self, edge: Option<Edge>, callbacks: &dyn Callbacks) -> Result {
        let tensor = callbacks.call_unpack(&self.unpack, &self.contents).await?.detach();
        tensor.storage().claim(BlockRole::SavedForBackward);
        tensor.note_unpacked();
        Ok(match edge {
            Some(ref edge) if let Some(leaf) = edge.node.leaf() => tensor.standing_for(leaf),
            Some(edge) => tensor.made_by(edge),
            None => tensor,
        })
    }
}
