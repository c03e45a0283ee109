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
        /// The innermost frame of the user's own code, or failing that of any Python, a backward node, or anything.
        pub(super) site: u32,
    }
}

impl Frame {
    /// Whether it is Python, rather than compiled code.
    pub fn is_python(&self) -> bool {
        self.foreignness < 2
    }

    /// How little a frame says of who asked for a block. The lowest in a stack names it.
    pub fn foreignness(file: &str, function: &str) -> u32 {
        let has = |text: &str, parts: &[&str]| parts.iter().any(|part| text.contains(part));
        if file.ends_with(".py") || file.starts_with('<') {
            return has(file, &["-packages", "/torch/", "\\torch\\", "<frozen"]).into();
        }
        // The backward pass runs on a thread with no Python, and its node is the best name that it has.
        let is_node = function.starts_with("torch::autograd::") && function.contains("::apply(");
        let recorder = ["torch::unwind", "CapturedTraceback", "gather_with_cpp", "CachingAllocator", "at::detail::"];
        if is_node { 2 } else { 3 + u32::from(has(function, &recorder)) }
    }

    /// A compiled function's name without its parameters.
    pub fn short_name(function: &str) -> String {
        let name = function.replace("(anonymous namespace)::", "").replace("torch::autograd::generated::", "");
        name.split('(').next().filter(|start| !start.is_empty()).unwrap_or(&name).to_owned()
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
fn a_stack_with_no_python_is_named_by_its_backward_node() {
    let frames = [
        ("/home/me/train.py", "step"),
        ("/usr/lib/site-packages/torch/nn/functional.py", "linear"),
        ("??", "torch::autograd::generated::MulBackward0::apply(std::vector<at::Tensor>&&)"),
        ("RegisterCUDA.cpp", "at::(anonymous namespace)::wrapper_CUDA_bmm(at::Tensor const&)"),
        ("??", "torch::unwind::unwind()"),
    ];
    assert_eq!(frames.map(|(file, function)| Frame::foreignness(file, function)), [0, 1, 2, 3, 4]);
    assert_eq!([2, 3].map(|index| Frame::short_name(frames[index].1)), ["MulBackward0::apply", "at::wrapper_CUDA_bmm"]);
}
