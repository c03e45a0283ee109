//! Running the guest's code in the middle of something that cannot be suspended.

use super::{Failure, Simulation};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

fn refusal(wait: &str, place: &str) -> Failure {
    Failure::NotModelled(format!("{wait} inside {place} is not modelled."))
}

impl Simulation {
    /// Runs `work` to its end, while neither the host nor another thread gets a turn. It is refused
    /// if it really must wait. `place` ends the sentence "It is running inside …".
    pub fn at_once<T>(
        &self,
        place: &'static str,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let outer = self.hurried.replace(Some(place));
        let poll = pin!(work).poll(&mut Context::from_waker(Waker::noop()));
        self.hurried.set(outer);
        match poll {
            Poll::Ready(result) => Ok(result),
            Poll::Pending => Err(refusal("Waiting for another thread", place)),
        }
    }

    pub(super) fn may_wait(&self) -> bool {
        self.hurried.get().is_none()
    }

    pub(super) fn check_may_wait(&self, wait: &str) -> Result<(), Failure> {
        self.hurried.get().map_or(Ok(()), |place| Err(refusal(wait, place)))
    }
}
