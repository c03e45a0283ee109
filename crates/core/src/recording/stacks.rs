//! Call stacks. Each is a frame and its caller's stack, so that a million blocks can share a few thousand rows.

use super::rows::row;
use super::{NEVER, Recording, TextId};
use bytemuck::{CheckedBitPattern, NoUninit};

row! {
    /// A place in a program.
    Frame {
        /// Empty for a scenario's own text.
        pub file: TextId,
        /// The function that the line is in.
        pub function: TextId,
        /// From 1; 0 if it is not known.
        pub line: u32,
        /// 0 for the user's Python, 1 for an installed package's, and more for compiled code.
        pub(super) foreignness: u32,
    }
}

row! {
    /// A frame, and the calls that led to it.
    Stack {
        /// The innermost frame.
        pub frame: u32,
        /// The stack without that frame, or [`NEVER`].
        pub caller: u32,
        /// The innermost frame of the user's own code, or failing that of any Python, or of anything.
        pub(super) site: u32,
    }
}

impl Frame {
    /// Whether it is Python, rather than compiled code.
    pub fn is_python(&self) -> bool {
        self.foreignness < 2
    }

    /// How unlikely a file is to be the user's own code. The lowest in a stack names it.
    pub fn foreignness(file: &str) -> u32 {
        let is_python = file.ends_with(".py") || file.starts_with('<');
        let is_installed = ["-packages", "/torch/", "\\torch\\", "<frozen"].iter().any(|part| file.contains(part));
        2 * u32::from(!is_python) + u32::from(is_installed)
    }
}

impl Recording {
    /// Whether it tells of a real job, which has stacks where a scenario has lines.
    pub fn is_imported(&self) -> bool {
        self.tables.imported
    }

    /// Every frame of every stack, once.
    pub fn frames(&self) -> &[Frame] {
        &self.tables.frames
    }

    /// A stack comes after its caller's.
    pub fn stacks(&self) -> &[Stack] {
        &self.tables.stacks
    }

    /// The frames of a stack, innermost first. [`NEVER`] has none.
    pub fn frames_of(&self, stack: u32) -> impl Iterator<Item = u32> + '_ {
        let row = |stack: u32| self.tables.stacks.get(stack as usize);
        std::iter::successors(row(stack), move |inner| row(inner.caller)).map(|row| row.frame)
    }

    /// The frame that names a stack, or [`NEVER`] if it has none.
    pub fn site_of(&self, stack: u32) -> u32 {
        self.tables.stacks.get(stack as usize).map_or(NEVER, |row| row.site)
    }
}
