//! Recording the solver.

use super::Recorder;
use crate::alloc::StreamId;
use crate::linalg::{InverseError, Problem, Role};
use crate::recording::{NEVER, Solve, StepKind, Temporary};

impl Recorder {
    /// Gives the solve's row.
    pub fn solve_began(&mut self, name: &str, problem: Problem, stream: StreamId) -> u32 {
        let Problem { job, n, batch, element_size } = problem;
        let id = self.tables.solves.len() as u32;
        let name = self.intern(name);
        let born = self.step_count();
        let checked = NEVER;
        let singular = NEVER;
        let solve = Solve {
            n,
            batch,
            element_size,
            job,
            name,
            stream,
            born,
            checked,
            singular,
            pivot: 0,
            is_known: 0,
        };
        self.tables.solves.push(solve);
        self.push(StepKind::Solve, id, 0);
        id
    }

    /// Notes that an allocation belongs to a solve.
    pub fn temporary(&mut self, solve: u32, allocation: u32, role: Role) {
        self.tables.temporaries.push(Temporary { solve, allocation, role });
    }

    /// `verdict` is `None` if there were no infos to read.
    pub fn solve_checked(&mut self, id: u32, verdict: Option<&Result<(), InverseError>>) {
        let checked = self.step_count();
        let solve = &mut self.tables.solves[id as usize];
        solve.checked = checked;
        solve.is_known = verdict.is_some().into();
        if let Some(&Err(InverseError::Singular { matrix, pivot })) = verdict {
            solve.singular = matrix as u32;
            solve.pivot = pivot as u32;
        }
        self.push(StepKind::Solved, id, 0);
    }
}
