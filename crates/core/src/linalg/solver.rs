//! The one object that keeps an operator's temporaries alive until the device has finished with
//! them.

use super::{InverseError, Role, Slot};
use std::ops::Index;

/// `B` is a block that frees itself when it is dropped. Hand the solver to a callback of the event
/// manager whether or not everything could be queued: some of the work may be under way.
pub struct Solver<B> {
    blocks: Vec<Option<(Role, B)>>,
    owns_everything: bool,
}

impl<B> Solver<B> {
    /// Without `owns_everything`, it has the fault that it was made to cure: it drops what the
    /// library's wrappers allocate as soon as their call is queued.
    pub fn new(owns_everything: bool) -> Self {
        Self { blocks: Vec::new(), owns_everything }
    }

    /// Carries out [`super::Action::Allocate`].
    pub fn adopt(&mut self, role: Role, block: B) {
        self.blocks.push(Some((role, block)));
    }

    /// Carries out [`super::Action::Unneeded`].
    pub fn let_go(&mut self, slot: Slot) {
        self.blocks[slot.0].take_if(|_| !self.owns_everything);
    }

    /// The blocks that it still owns, in the order of their allocation.
    pub fn all_blocks(&self) -> impl Iterator<Item = &B> {
        self.blocks.iter().flatten().map(|(_, block)| block)
    }

    /// Those of them that have one role.
    pub fn blocks(&self, role: Role) -> impl Iterator<Item = &B> {
        self.blocks.iter().flatten().filter(move |(own, _)| *own == role).map(|(_, block)| block)
    }
}

impl<B> Index<Slot> for Solver<B> {
    type Output = B;

    fn index(&self, slot: Slot) -> &B {
        &self.blocks[slot.0].as_ref().expect("a plan uses no temporary that it has given up").1
    }
}

/// The callback's verdict on the named info arrays. A zero pivot anywhere comes before any illegal
/// argument.
pub fn check_infos(arrays: &[(&'static str, Vec<i32>)]) -> Result<(), InverseError> {
    let entries = || {
        arrays.iter().flat_map(|(array, infos)| {
            infos.iter().enumerate().map(|(matrix, &info)| (*array, matrix, info))
        })
    };
    if let Some((_, matrix, pivot)) = entries().find(|&(.., info)| info > 0) {
        return Err(InverseError::Singular { matrix, pivot });
    }
    let illegal = entries().find(|&(.., info)| info < 0);
    illegal.map_or(Ok(()), |(array, matrix, info)| {
        Err(InverseError::IllegalArgument { matrix, info, array })
    })
}
