//! The call stacks of a snapshot, each stored once.

use super::purpose::{Clue, Modules, Stated};
use millpond_core::recording::{self, BlockRole, NEVER, Origin, Recorder, TrainingPhase};

struct Frame {
    file: String,
    function: String,
    /// 0 if it is not known.
    line: u32,
    origin: Origin,
    clue: Option<Clue>,
}

impl Frame {
    fn label(&self) -> String {
        let Self { file, function, line, .. } = self;
        if *line == 0 {
            recording::Frame::short_name(function)
        } else {
            format!("{file}:{line} in {function}")
        }
    }
}

/// The frame that names a stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Site(u32);

/// Counted from 1. The default has no frames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Stack(u32);

#[derive(Default)]
pub(crate) struct Stacks {
    frames: Vec<Frame>,
    /// Innermost first.
    stacks: Vec<Vec<u32>>,
    /// By stack. Blocks of which different things are stated have different stacks.
    stated: Vec<Option<Stated>>,
    pub(super) frames_in_all: usize,
}

/// The stacks as a recorder numbers them, each with the name that its blocks get.
pub(crate) struct Recorded {
    stacks: Vec<(u32, usize)>,
    names: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Purpose {
    pub role: BlockRole,
    pub phase: TrainingPhase,
    /// The recorder's row, or [`NEVER`].
    pub module: u32,
    pub clue: Clue,
}

pub(crate) struct Purposes(Vec<Purpose>);

impl Purposes {
    pub fn of(&self, Stack(stack): Stack) -> Purpose {
        self.0[stack as usize]
    }

    /// Where other blocks have stacks, one with none was made on autograd's thread, which has no
    /// Python.
    pub fn take_stackless_for_backward(&mut self) {
        self.0[0].clue = Clue::Backward;
        self.0[0].phase = TrainingPhase::Backward;
    }
}

impl Stacks {
    pub(super) fn add_frame(&mut self, mut file: String, function: String, mut line: u32) -> u32 {
        let origin = Origin::of(&file, &function);
        let clue = Clue::of_frame(&file, &function, origin);
        // In a library, the "line" is an offset. And one node is one site, wherever in it the block
        // was made.
        let is_library = !origin.is_python() && (file.contains(".so") || file.ends_with(".dll"));
        if is_library || matches!(origin, Origin::BackwardNode | Origin::BackwardEngine) {
            file.clear();
            line = 0;
        }
        self.frames.push(Frame { file, function, line, origin, clue });
        self.frames.len() as u32 - 1
    }

    pub(super) fn add(&mut self, frames: Vec<u32>, stated: Option<Stated>) -> Stack {
        if frames.is_empty() && stated.is_none() {
            return Stack::default();
        }
        // Each part of a path may become a module.
        let parts = stated.as_ref().map_or(0, |stated| stated.module.split('.').count());
        self.frames_in_all += frames.len() + parts;
        self.stated.push(stated);
        self.stacks.push(frames);
        Stack(self.stacks.len() as u32)
    }

    pub(super) fn are_from_windows(&self) -> bool {
        self.frames
            .iter()
            .any(|frame| frame.origin.is_python() && frame.file.get(1..3) == Some(":\\"))
    }

    fn frames_of(&self, Stack(stack): Stack) -> &[u32] {
        stack.checked_sub(1).map_or(&[], |index| &self.stacks[index as usize])
    }

    fn site_among(&self, frames: &[u32]) -> Option<Site> {
        frames.iter().copied().min_by_key(|&frame| self.frames[frame as usize].origin).map(Site)
    }

    /// The innermost frame of the user's own code, or failing that of any Python, a backward node,
    /// or anything.
    pub fn site(&self, stack: Stack) -> Option<Site> {
        self.site_among(self.frames_of(stack))
    }

    /// Such as `train.py:7 in step`.
    pub fn label(&self, Site(frame): Site) -> String {
        self.frames[frame as usize].label()
    }

    /// The calls in the site's own kind of Python that led to it, innermost first.
    pub fn callers(&self, stack: Stack) -> impl Iterator<Item = String> {
        let origin = self.site(stack).map(|Site(frame)| self.frames[frame as usize].origin);
        let frames = self.frames_of(stack).iter().map(|&frame| &self.frames[frame as usize]);
        frames
            .filter(move |frame| Some(frame.origin) == origin && frame.origin.is_python())
            .skip(1)
            .map(Frame::label)
    }

    /// Whether the file says what its blocks are for.
    pub fn state_roles(&self) -> bool {
        self.stated.iter().any(Option::is_some)
    }

    /// What is known of the blocks of each stack, beginning with the one that has no frames.
    pub fn purposes(&self, recorder: &mut Recorder) -> Purposes {
        let mut modules = Modules::default();
        let unstated = |clue: Clue| Purpose {
            role: BlockRole::Unknown,
            phase: clue.phase(),
            module: NEVER,
            clue,
        };
        let own = self.stacks.iter().zip(&self.stated).map(|(frames, stated)| match stated {
            Some(stated @ Stated { role, phase, .. }) => Purpose {
                role: *role,
                phase: *phase,
                module: modules.row(stated, recorder),
                clue: Clue::Elsewhere,
            },
            None => unstated(Clue::of_stack(
                frames.iter().filter_map(|&frame| self.frames[frame as usize].clue),
            )),
        });
        Purposes([unstated(Clue::Missing)].into_iter().chain(own).collect())
    }

    pub fn record(&self, recorder: &mut Recorder) -> Recorded {
        let (rows, mut names): (Vec<u32>, Vec<String>) = (self.frames.iter())
            .map(|Frame { file, function, line, .. }| {
                let name = format!("{}:{line}", file.rsplit(['/', '\\']).next().unwrap_or(""));
                (
                    recorder.frame(file, function, *line),
                    if *line == 0 { recording::Frame::short_name(function) } else { name },
                )
            })
            .unzip();
        let nameless = (NEVER, names.len());
        names.push("no stack".to_owned());
        let own = self.stacks.iter().map(|frames| {
            let row = frames
                .iter()
                .rev()
                .fold(NEVER, |caller, &frame| recorder.stack(caller, rows[frame as usize]));
            (row, self.site_among(frames).map_or(nameless.1, |Site(frame)| frame as usize))
        });
        Recorded { stacks: [nameless].into_iter().chain(own).collect(), names }
    }
}

impl Recorded {
    /// Makes a stack the recorder's current one, and gives the name for a block.
    pub fn enter(&self, Stack(stack): Stack, recorder: &mut Recorder) -> &str {
        let (row, name) = self.stacks[stack as usize];
        recorder.set_stack(row);
        &self.names[name]
    }
}
