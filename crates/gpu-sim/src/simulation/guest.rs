//! What a simulation knows of the program that drives it.

use super::Failure;
use millpond_core::recording::Recorder;
use std::pin::Pin;

/// Work that can pause: the body of a thread, or a callback.
pub type Task<'a> = Pin<Box<dyn Future<Output = Result<(), Failure>> + 'a>>;

/// What a simulation's work costs its guest, in tenths of a step. Whatever takes memory costs about
/// one for each 12 bytes, so a limit on steps bounds memory too.
pub mod price {
    /// One number that is read.
    pub const ITEM: u64 = 3;
    /// A small object, or a change of threads.
    pub const OBJECT: u64 = 10;
    /// One step of the recording, or one new block.
    pub const EVENT: u64 = 40;
}

/// The program that drives a [`Simulation`](super::Simulation). By default it has no lines and no
/// limit.
///
/// [`Self::line`] and [`Self::spend`] are called wherever a [`Block`](super::Block) is dropped, and
/// none of these may call the simulation back.
pub trait Guest {
    /// The line that the current thread is on, from 1, or 0 if it is on none.
    fn line(&self) -> u32 {
        0
    }

    /// Tells the recorder if the current thread is in another of the program's files.
    fn record_file(&self, _recorder: &mut Recorder) {}

    /// Sets the stack that the next allocation is recorded with.
    fn record_stack(&self, _recorder: &mut Recorder) {}

    /// Takes from the budget without checking it. See [`price`].
    fn spend(&self, _units: u64) {}

    /// Fails once the budget is spent.
    fn check_budget(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Lets whatever embeds the run do something else for a while, or stop it.
    fn give_host_a_turn(&self) -> Task<'_> {
        Box::pin(async { Ok(()) })
    }

    /// A second thread exists, so the program must from now on
    /// [take turns](super::Simulation::take_turns).
    fn threads_began(&self) {}

    /// Puts away the state of one thread, and takes out that of another, which may be new.
    fn switch_thread(&self, _from: u16, _to: u16) {}
}

pub(super) struct NoGuest;

impl Guest for NoGuest {}
