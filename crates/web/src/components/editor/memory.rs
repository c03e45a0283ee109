//! What the editor keeps of a file while it shows another.

use super::History;
use std::cell::{Cell, RefCell};

/// Where a text was left, as its textarea counts.
#[derive(Clone, Copy)]
pub struct Viewpoint {
    pub left: i32,
    pub top: i32,
    pub selection: (u32, u32),
}

pub struct Memory {
    pub(super) history: RefCell<History>,
    pub(super) viewpoint: Cell<Option<Viewpoint>>,
}

impl Memory {
    pub fn new(text: &str) -> Self {
        Self { history: History::new(text).into(), viewpoint: Cell::default() }
    }
}
