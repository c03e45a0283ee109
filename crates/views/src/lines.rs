//! The lines of a program that may have several files, and what each has to do with.

use crate::describe::counted;
use crate::{Subject, Viewer};
use millpond_core::recording::{Allocation, FileLine, NEVER, TrainingPhase};

/// A line in one of a program's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SourceLine<'a> {
    /// Empty for the main file.
    pub file: &'a str,
    /// From 1; 0 for none.
    pub line: u32,
}

impl Subject {
    pub(crate) fn of_line(line: FileLine) -> Self {
        if line.is_main() { Self::Line(line.line) } else { Self::FileLine(line) }
    }
}

impl Viewer {
    fn spelled(&self, FileLine { file, line, .. }: FileLine) -> SourceLine<'_> {
        SourceLine { file: self.recording.text(file), line }
    }

    /// Such as `line 3` or `model.py:3`. Empty for no line.
    pub(crate) fn line_label(&self, line: FileLine) -> String {
        match self.spelled(line) {
            SourceLine { line: 0, .. } => String::new(),
            SourceLine { file: "", line } => format!("line {line}"),
            SourceLine { file, line } => {
                format!("{}:{line}", file.rsplit(['/', '\\']).next().unwrap_or(file))
            }
        }
    }

    /// The innermost of the user's lines at `step`.
    pub fn line_at(&self, step: u32) -> SourceLine<'_> {
        self.spelled(self.recording.file_line_at(step))
    }

    /// The innermost of the user's lines that allocated it.
    pub(crate) fn line_of_block(&self, block: &Allocation) -> FileLine {
        let site = self.recording.frames().get(self.recording.site_of(block.stack) as usize);
        site.filter(|frame| frame.is_users() || self.recording.is_imported())
            .map_or(FileLine::main(block.line), |frame| frame.file_line())
    }

    /// The user's lines in the stack that allocated it, innermost first.
    pub(crate) fn calls_of(&self, block: &Allocation) -> impl Iterator<Item = FileLine> + '_ {
        let frames = self.recording.frames_of(block.stack);
        let frames = frames.map(|frame| &self.recording.frames()[frame as usize]);
        frames.filter(|frame| frame.is_users()).map(|frame| frame.file_line())
    }

    /// What a click on a line selects. `None` for a file in which nothing was allocated.
    pub fn line_subject(&self, file: &str, line: u32) -> Option<Subject> {
        if file.is_empty() {
            return Some(Subject::Line(line));
        }
        let mut frames = self.recording.frames().iter();
        let mut place = frames.find(|frame| self.recording.text(frame.file) == file)?.file_line();
        place.line = line;
        Some(Subject::FileLine(place))
    }

    /// The one line that says most about a subject.
    pub fn home_of(&self, subject: Subject) -> Option<SourceLine<'_>> {
        self.lines_anywhere(subject)
            .into_iter()
            .find(|own| own.line > 0)
            .map(|own| self.spelled(own))
    }

    /// The lines of the main file that have to do with a subject, in order.
    pub fn lines_of(&self, subject: Subject) -> Vec<u32> {
        self.lines_in("", subject)
    }

    /// The lines of a file that have to do with a subject, in order.
    pub fn lines_in(&self, file: &str, subject: Subject) -> Vec<u32> {
        let all = self.lines_anywhere(subject).into_iter().map(|line| self.spelled(line));
        let mut lines: Vec<u32> = all.filter(|own| own.file == file).map(|own| own.line).collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    }

    /// The most telling comes first.
    fn lines_anywhere(&self, subject: Subject) -> Vec<FileLine> {
        let recording = &self.recording;
        let of_step =
            |step: u32| [recording.file_line_at(step), FileLine::main(recording.step(step).line)];
        let of_op = |op: u32| {
            let op = recording.op(op);
            let launch = recording.file_line_at(op.launched);
            let elsewhere = (!launch.is_main() && op.lane.stream().is_some()).then_some(launch);
            elsewhere.into_iter().chain([FileLine::main(op.line)])
        };
        match subject {
            Subject::Line(line) => vec![FileLine::main(line)],
            Subject::FileLine(line) => vec![line],
            Subject::Pair(a, b) => of_op(a).chain(of_op(b)).collect(),
            Subject::Hazard(id) => {
                let lines = recording.hazard_lines(&recording.hazards()[id as usize]);
                lines.into_iter().map(FileLine::main).collect()
            }
            Subject::Record(id) => of_step(recording.deferrals()[id as usize].born).into(),
            Subject::Op(op) => of_op(op).collect(),
            Subject::Allocation(id) => {
                let block = recording.allocation(id);
                let freed = (block.freed != NEVER).then(|| of_step(block.freed));
                [self.line_of_block(block), FileLine::main(block.line)]
                    .into_iter()
                    .chain(recording.uses_of(id).iter().flat_map(|access| of_op(access.op)))
                    .chain(freed.into_iter().flatten())
                    .collect()
            }
            Subject::Hole { segment, .. } => of_step(recording.segment(segment).born).into(),
            Subject::Module(module) => self.lines_of_module(module),
            Subject::Backward(node) => vec![recording.backward_nodes()[node as usize].made_at],
            Subject::Frame(_)
            | Subject::Unmapped { .. }
            | Subject::Node(_)
            | Subject::Worker { .. } => Vec::new(),
        }
    }

    /// Where it was made, and where its forward pass allocates.
    fn lines_of_module(&self, module: u32) -> Vec<FileLine> {
        let tree = self.tree();
        let blocks = self.recording.allocations().iter().filter(|block| {
            block.phase == TrainingPhase::Forward && tree.is_within(block.module, module)
        });
        let made_at = self.recording.modules()[module as usize].made_at;
        [made_at].into_iter().chain(blocks.map(|block| self.line_of_block(block))).collect()
    }

    pub(crate) fn describe_file_line(&self, line: FileLine) -> String {
        let blocks = self.recording.allocations().iter();
        let own = blocks.filter(|block| self.calls_of(block).any(|call| call == line)).count();
        format!("{} allocates {}.", self.line_label(line), counted(own as u64, "block"))
    }
}
