//! Call stacks. Each is a frame and its caller's stack, so that a million blocks can share a few
//! thousand rows.

use super::origin::Origin;
use super::rows::row;
use super::{FileLine, NEVER, Recording, TextId};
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
        /// Its [`Origin`], as a number.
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
        /// The innermost frame of the user's own code, or failing that of any Python, a backward
        /// node, or anything.
        pub(super) site: u32,
    }
}

impl Frame {
    /// Whether it is the user's own Python.
    pub fn is_users(&self) -> bool {
        self.foreignness == Origin::User as u32
    }

    /// Its file and line.
    pub fn file_line(&self) -> FileLine {
        FileLine { file: self.file, line: self.line }
    }

    /// Whether it is Python, rather than compiled code.
    pub fn is_python(&self) -> bool {
        self.foreignness < Origin::BackwardNode as u32
    }

    /// A compiled function's name without its parameters. A backward node goes by the name that
    /// `grad_fn` shows.
    pub fn short_name(function: &str) -> String {
        let whole = function.replace("(anonymous namespace)::", "");
        let name = whole.split('(').next().filter(|start| !start.is_empty()).unwrap_or(&whole);
        match Origin::of("", function) {
            Origin::BackwardNode => {
                let node = name.trim_end_matches("::apply").trim_end_matches([' ', '>']);
                node.rsplit([':', '<']).next().unwrap_or(node).to_owned()
            }
            Origin::BackwardEngine => "the backward pass".to_owned(),
            _ => name.to_owned(),
        }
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

#[test]
fn a_backward_node_goes_by_its_name() {
    for (function, name) in [
        (
            "torch::autograd::generated::MulBackward0::apply(std::vector<at::Tensor>&&)",
            "MulBackward0",
        ),
        ("torch::autograd::AccumulateGrad::apply(std::vector<at::Tensor>&&)", "AccumulateGrad"),
        (
            "torch::autograd::CppNode<vision::(anonymous namespace)::RoiAlign>::apply(int)",
            "RoiAlign",
        ),
        ("torch::autograd::Engine::evaluate_function(int)", "the backward pass"),
        ("at::(anonymous namespace)::wrapper_CUDA_bmm(at::Tensor const&)", "at::wrapper_CUDA_bmm"),
    ] {
        assert_eq!(Frame::short_name(function), name);
    }
}
