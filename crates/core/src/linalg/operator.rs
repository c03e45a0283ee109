//! TensorFlow's GPU inverse of 2017, as a list of what to allocate and what to queue. Whoever has a
//! device carries it out.

use bytemuck::{CheckedBitPattern, NoUninit};

/// Below this order there is a direct batched inverse.
const DIRECT_BELOW: u64 = 32;

/// The operator's errors, in TensorFlow's words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InverseError {
    /// The input has this many dimensions, which is fewer than two.
    #[error("Input must have rank >= 2, got {0}")]
    Rank(usize),
    /// With the rows and the columns.
    #[error("Input matrices must be squares, got{0} != {1}")]
    NotSquare(u64, u64),
    /// A pivot is exactly zero.
    #[error("Input is not invertible.")]
    Singular {
        /// The first such matrix in the batch, from 0.
        matrix: usize,
        /// From 1.
        pivot: i32,
    },
    /// A routine left a negative info.
    #[error("Got info = {info} for batch index {matrix}, expected info = 0. Debug_info = {array}")]
    IllegalArgument {
        /// Its place in the batch, from 0.
        matrix: usize,
        /// Minus the number of the argument.
        info: i32,
        /// The name of the info array.
        array: &'static str,
    },
}

/// What the solver is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum Job {
    /// The inverse of each matrix.
    Inverse,
    /// LU alone.
    Factor,
    /// The output holds the right-hand sides at first.
    Solve,
}

/// How the work is divided into calls: see [`Problem::path`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
pub enum Path {
    /// A: one batched direct inverse.
    Direct,
    /// B: one batched call for each stage.
    Batched,
    /// C: one call for each matrix and stage.
    PerMatrix,
}

impl Path {
    /// `A`, `B` or `C`.
    pub fn letter(self) -> char {
        ['A', 'B', 'C'][self as usize]
    }
}

/// A routine of the solver library.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Routine {
    /// The inverse, without keeping any factors.
    Matinv,
    /// LU factorisation with partial pivoting.
    Getrf,
    /// The inverse from the factors.
    Getri,
    /// A solve with the factors.
    Getrs,
}

/// What a temporary is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum Role {
    /// The matrices, which factorisation overwrites.
    InputCopy,
    /// An `int32` for each row of each matrix.
    Pivots,
    /// The address of each matrix, as the host writes it.
    AddressTable,
    /// An `int32` status for each matrix, of one stage.
    Info,
    /// An address table's copy on the device.
    UploadedTable,
    /// Scratch for factoring one matrix.
    Workspace,
    /// An info array's copy on the host. It is the callback's, rather than the solver's.
    InfoCopy,
}

impl Role {
    /// In words, such as `input copy`.
    pub fn name(self) -> &'static str {
        [
            "input copy",
            "pivots",
            "address table",
            "info",
            "uploaded table",
            "workspace",
            "info copy",
        ][self as usize]
    }

    /// Whether it is in pinned host memory, rather than on the device.
    pub fn is_pinned(self) -> bool {
        matches!(self, Self::AddressTable | Self::InfoCopy)
    }
}

/// A temporary, by its place in the order of allocation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot(pub usize);

impl Slot {
    /// That of [`Role::InputCopy`], in every plan.
    pub const INPUT_COPY: Self = Self(0);
    /// That of [`Role::Pivots`], in every plan.
    pub const PIVOTS: Self = Self(1);
    /// The host's tables of the input copy's matrices and of the output's.
    pub const TABLES: [Self; 2] = [Self(2), Self(3)];
}

/// One entry of a plan: see [`Problem::actions`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Fills the next slot.
    Allocate {
        /// What the block is for, which also says where it lies.
        role: Role,
        /// The size to ask for.
        bytes: u64,
    },
    /// Copies the input to [`Slot::INPUT_COPY`].
    CopyInput,
    /// The host writes both of [`Slot::TABLES`].
    WriteTables,
    /// From the host to the device, or back.
    Transfer {
        /// The block that is read.
        from: Slot,
        /// The block that is written.
        to: Slot,
    },
    /// Fills the output with identities.
    Identity,
    /// One call for the whole batch.
    Batched {
        /// What is called.
        routine: Routine,
        /// The library's name for the call.
        name: &'static str,
        /// The uploaded tables of the input copy and then, if it is used, of the output.
        tables: Vec<Slot>,
        /// Gets a status for each matrix.
        info: Slot,
    },
    /// One call for one matrix.
    Single {
        /// What is called.
        routine: Routine,
        /// The library's name for the call.
        name: &'static str,
        /// Its place in the batch, from 0.
        matrix: u64,
        /// Only a factorisation has one.
        workspace: Option<Slot>,
        /// The whole batch's array, of which it writes one element.
        info: Slot,
    },
    /// The library's wrapper has returned, and has no more use for this temporary. The device may
    /// still have.
    Unneeded(Slot),
}

/// The size of one use of the solver, from which its whole plan follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What is asked for.
    pub job: Job,
    /// The order of each matrix.
    pub n: u64,
    /// The product of the leading dimensions.
    pub batch: u64,
    /// In bytes.
    pub element_size: u64,
}

impl Problem {
    /// For an input of this shape. Fails unless it has at least two dimensions, and the last two
    /// are equal.
    pub fn new(job: Job, shape: &[u64], element_size: u64) -> Result<Self, InverseError> {
        let (leading, &[rows, n]) =
            shape.split_last_chunk().ok_or(InverseError::Rank(shape.len()))?;
        let batch = leading.iter().fold(1, |batch: u64, &size| batch.saturating_mul(size));
        if rows == n {
            Ok(Self { job, n, batch, element_size })
        } else {
            Err(InverseError::NotSquare(rows, n))
        }
    }

    /// Whether there are no matrices, or they have no rows.
    pub fn is_empty(&self) -> bool {
        self.n == 0 || self.batch == 0
    }

    /// Batching saves launches, but the routines for one matrix are faster on large ones.
    pub fn path(&self) -> Path {
        match self.n {
            ..DIRECT_BELOW if self.job == Job::Inverse => Path::Direct,
            n if n < DIRECT_BELOW || self.batch > n => Path::Batched,
            _ => Path::PerMatrix,
        }
    }

    /// The stages of the path, each with the name of its info array.
    pub fn routines(&self) -> &'static [(Routine, &'static str)] {
        use Routine::*;
        let both: &[_] = match (self.path(), self.job) {
            (Path::Direct, _) => &[(Matinv, "MatInvBatched")],
            (Path::Batched, Job::Inverse) => &[(Getrf, "GetrfBatched"), (Getri, "GetriBatched")],
            (Path::Batched, _) => &[(Getrf, "GetrfBatched"), (Getrs, "GetrsBatched")],
            (Path::PerMatrix, _) => &[(Getrf, "getrf"), (Getrs, "getrs")],
        };
        if self.job == Job::Factor { &both[..1] } else { both }
    }

    /// Everything up to the callback, in order. An empty problem has nothing to do.
    pub fn actions(&self) -> Vec<Action> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut plan = Plan { actions: Vec::new(), slots: 0, problem: *self };
        plan.allocate(Role::InputCopy);
        plan.actions.push(Action::CopyInput);
        [Role::Pivots, Role::AddressTable, Role::AddressTable]
            .into_iter()
            .for_each(|role| _ = plan.allocate(role));
        plan.actions.push(Action::WriteTables);
        let infos: Vec<Slot> =
            self.routines().iter().map(|&(routine, name)| plan.stage(routine, name)).collect();
        for from in infos {
            let to = plan.allocate(Role::InfoCopy);
            plan.actions.push(Action::Transfer { from, to });
        }
        plan.actions
    }
}

struct Plan {
    actions: Vec<Action>,
    slots: usize,
    problem: Problem,
}

impl Plan {
    fn allocate(&mut self, role: Role) -> Slot {
        let Problem { n, batch, element_size, .. } = self.problem;
        let factors: &[u64] = match role {
            Role::InputCopy => &[batch, n, n, element_size],
            Role::Pivots => &[batch, n, 4],
            Role::AddressTable | Role::UploadedTable => &[batch, 8],
            Role::Info | Role::InfoCopy => &[batch, 4],
            // The real length is the closed library's choice.
            Role::Workspace => &[n, n, element_size],
        };
        let bytes = factors.iter().fold(1, |bytes: u64, &factor| bytes.saturating_mul(factor));
        self.actions.push(Action::Allocate { role, bytes });
        self.slots += 1;
        Slot(self.slots - 1)
    }

    /// Gives the stage's info array.
    fn stage(&mut self, routine: Routine, name: &'static str) -> Slot {
        if (routine, self.problem.job) == (Routine::Getrs, Job::Inverse) {
            self.actions.push(Action::Identity);
        }
        let info = self.allocate(Role::Info);
        if self.problem.path() == Path::PerMatrix {
            for matrix in 0..self.problem.batch {
                let workspace = (routine == Routine::Getrf).then(|| self.allocate(Role::Workspace));
                self.actions.push(Action::Single { routine, name, matrix, workspace, info });
                self.actions.extend(workspace.map(Action::Unneeded));
            }
            return info;
        }
        let mut tables = Vec::new();
        for &from in &Slot::TABLES[..if routine == Routine::Getrf { 1 } else { 2 }] {
            let to = self.allocate(Role::UploadedTable);
            self.actions.push(Action::Transfer { from, to });
            tables.push(to);
        }
        self.actions.push(Action::Batched { routine, name, tables: tables.clone(), info });
        self.actions.extend(tables.into_iter().map(Action::Unneeded));
        info
    }
}
