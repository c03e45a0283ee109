//! What can go wrong with a worker.

use super::client::{Due, Service};
use super::cluster::Progress;
use super::{Code, Kind, Policy, Status, Worker};
use serde::{Deserialize, Serialize};

/// Something that can be [made to happen](Service::inject) to a worker.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fault {
    /// From now on it takes this many times as long to produce an element.
    Slow(f64),
    /// It is down for this many nanoseconds, and forgets how far it had come.
    Restart(u64),
    /// It goes down for good.
    Die,
    /// A read fails with the code and consumes nothing, after so many more have been answered.
    FailRead {
        /// It decides whether the client retries, falls back or fails.
        code: Code,
        /// How many reads are answered first.
        after: u64,
    },
    /// Its servers other than gRPC's fail the check. That matters only before the client connects.
    Incompatible,
}

/// A worker as it is now.
#[derive(Debug, Default)]
pub(super) struct Health {
    pub progress: Progress,
    /// `u64::MAX` if it is dead.
    pub down_until: u64,
    /// The reads that it has answered, and those that are to fail.
    pub reads: u64,
    pub failing: Vec<(u64, Code)>,
}

impl Service {
    /// Makes the fault happen at a time, or at once if that has passed.
    pub fn inject(&mut self, at: u64, worker: usize, fault: Fault) -> Result<(), Status> {
        if worker >= self.cluster.workers.len() {
            return Err(Code::NotFound.with(format!("there is no worker {worker}")));
        }
        if at <= self.now {
            self.suffer(worker, fault)
        } else {
            self.schedule(at, Due::Fault(worker, fault))
        }
        Ok(())
    }

    /// Adds a worker now. The client hears of its task at the next heartbeat.
    pub fn add_worker(&mut self, worker: Worker) -> Result<(), Status> {
        if self.cluster.policy.is_static() {
            return Err(Code::FailedPrecondition.with(format!(
                "the {} policy needs a fixed list of workers",
                self.cluster.policy.name()
            )));
        }
        self.cluster.workers.push(worker);
        self.health.push(Health::default());
        self.note(Kind::Joined, self.health.len() - 1, 0, "");
        self.expect_heartbeat();
        Ok(())
    }

    pub(super) fn suffer(&mut self, id: usize, fault: Fault) {
        let worker = &mut self.cluster.workers[id];
        let health = &mut self.health[id];
        let downtime = match fault {
            Fault::Slow(factor) => {
                worker.produce = (worker.produce as f64 * factor) as u64;
                return self.note(Kind::Slowed, id, 0, &format!("{factor}×"));
            }
            Fault::FailRead { code, after } => {
                return health.failing.push((health.reads.saturating_add(after), code));
            }
            Fault::Incompatible => {
                let others = worker.servers.iter_mut().filter(|server| server.protocol != "grpc");
                return others.for_each(|server| server.compatibility = "incompatible".to_owned());
            }
            _ if health.down_until == u64::MAX => return,
            Fault::Restart(downtime) => Some(downtime),
            Fault::Die => None,
        };
        let lost = std::mem::take(&mut health.progress).rest_of_part;
        let back = downtime.map(|downtime| {
            self.now.saturating_add(downtime).min(u64::MAX - 1).max(health.down_until)
        });
        health.down_until = back.unwrap_or(u64::MAX);
        self.note(if back.is_some() { Kind::Restarted } else { Kind::Died }, id, 0, "");
        // Only the dispatcher's splits are handed out once and for all.
        if self.cluster.policy == Policy::Dynamic {
            lost.for_each(|element| self.note(Kind::Lost, id, element, ""));
        }
        back.into_iter().for_each(|back| self.schedule(back, Due::Back(id)));
        self.break_off(id);
    }
}
