//! The call stacks of a snapshot, each stored once.

use millpond_core::recording::{self, NEVER, Recorder};

pub(super) struct Frame {
    pub file: String,
    pub function: String,
    pub line: u32,
}

/// Counted from 1. The default has no frames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Stack(u32);

#[derive(Default)]
pub(crate) struct Stacks {
    frames: Vec<(Frame, u32)>,
    /// Innermost first.
    stacks: Vec<Vec<u32>>,
    pub(super) frames_in_all: usize,
}

/// The stacks as a recorder numbers them, each with the name that its blocks get.
pub(crate) struct Recorded {
    stacks: Vec<(u32, usize)>,
    names: Vec<String>,
}

impl Stacks {
    pub(super) fn add_frame(&mut self, frame: Frame) -> u32 {
        let foreignness = recording::Frame::foreignness(&frame.file, &frame.function);
        self.frames.push((frame, foreignness));
        self.frames.len() as u32 - 1
    }

    pub(super) fn add(&mut self, frames: Vec<u32>) -> Stack {
        if frames.is_empty() {
            return Stack::default();
        }
        self.frames_in_all += frames.len();
        self.stacks.push(frames);
        Stack(self.stacks.len() as u32)
    }

    fn site_among(&self, frames: &[u32]) -> Option<usize> {
        frames.iter().map(|&frame| frame as usize).min_by_key(|&frame| self.frames[frame].1)
    }

    /// The innermost frame of the user's own code, or failing that of any Python, a backward node, or anything.
    pub fn site(&self, Stack(stack): Stack) -> Option<String> {
        let Frame { file, function, line } =
            &self.frames[self.site_among(&self.stacks[stack.checked_sub(1)? as usize])?].0;
        Some(if *line == 0 { recording::Frame::short_name(function) } else { format!("{file}:{line} in {function}") })
    }

    pub fn record(&self, recorder: &mut Recorder) -> Recorded {
        let (rows, mut names): (Vec<u32>, Vec<String>) = (self.frames.iter())
            .map(|(Frame { file, function, line }, _)| {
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
            let row = frames.iter().rev().fold(NEVER, |caller, &frame| recorder.stack(caller, rows[frame as usize]));
            (row, self.site_among(frames).unwrap_or(nameless.1))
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
