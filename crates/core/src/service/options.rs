//! How the client is to read, and what it checks before it asks the dispatcher for anything.

use super::{Cluster, Code, Status, Worker};

/// Which workers the client reads from. It parses from TensorFlow's names, in any case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Local workers, and those that are not colocated. If all are colocated under a static policy,
    /// it is `Local`.
    Auto,
    /// Every worker.
    Any,
    /// Only those in the client's process.
    Local,
}

impl std::str::FromStr for Target {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        match text.to_uppercase().as_str() {
            "" | "AUTO" => Ok(Self::Auto),
            "ANY" => Ok(Self::Any),
            "LOCAL" => Ok(Self::Local),
            _ => Err(Code::InvalidArgument.with(format!("Unrecognized target workers: {text}"))),
        }
    }
}

impl Target {
    pub(super) fn reads(self, worker: &Worker) -> bool {
        worker.is_local || self == Self::Any || (self == Self::Auto && !worker.is_colocated)
    }
}

/// The client's settings.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Which workers it reads from.
    pub target: Target,
    /// The protocol that the user named. A worker that does not offer it is an error.
    pub protocol: Option<String>,
    /// Tried where none is named. A worker that does not offer it is read over gRPC.
    pub default_protocol: String,
    /// The limit on elements buffered and in flight; -1 stands for the number of tasks.
    pub max_outstanding_requests: i64,
    /// The nanoseconds between the client's calls to the dispatcher.
    pub heartbeat: u64,
    /// Whether several consumers read in step. This is only validated.
    pub is_coordinated: bool,
    /// Whether trainers share a cache of elements. This is only validated.
    pub uses_cross_trainer_cache: bool,
    /// Empty for a job that is not shared. This is only validated.
    pub job_name: String,
    /// Which pass over the dataset this is, from 1. This is only validated.
    pub repetition: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            target: Target::Auto,
            protocol: None,
            default_protocol: "grpc".to_owned(),
            max_outstanding_requests: -1,
            heartbeat: 1_000_000_000,
            is_coordinated: false,
            uses_cross_trainer_cache: false,
            job_name: String::new(),
            repetition: 1,
        }
    }
}

impl ReadOptions {
    /// Gives the target that is in force.
    pub(super) fn validate(&self, cluster: &Cluster) -> Result<Target, Status> {
        let is_colocated =
            !cluster.workers.is_empty() && cluster.workers.iter().all(|worker| worker.is_colocated);
        let is_local = self.target == Target::Local
            || (self.target == Target::Auto && cluster.policy.is_static() && is_colocated);
        let lacks_worker = is_local && !cluster.workers.iter().any(|worker| worker.is_local);
        let is_cache_misused = self.job_name.is_empty()
            || cluster.elements.is_some()
            || self.repetition > 1
            || self.is_coordinated;
        let complaint = if self.max_outstanding_requests != -1 && self.max_outstanding_requests <= 0
        {
            "max_outstanding_requests must be positive or -1".to_owned()
        } else if lacks_worker && cluster.policy.is_static() {
            format!(
                "Static sharding policy <{}> requires local tf.data workers, but no local worker \
                 is found.",
                cluster.policy.name()
            )
        } else if lacks_worker {
            "Local reads require local tf.data workers, but no local worker is found.".to_owned()
        } else if is_local && self.is_coordinated {
            "Coordinated reads require non-local workers, but the target is LOCAL.".to_owned()
        } else if self.uses_cross_trainer_cache && is_cache_misused {
            "Cross-trainer caching needs a named job, an endless dataset, one repetition and no \
             coordinated reads."
                .to_owned()
        } else {
            return cluster.validate().map(|()| if is_local { Target::Local } else { self.target });
        };
        Err(Code::InvalidArgument.with(complaint))
    }
}
