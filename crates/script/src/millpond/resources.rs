//! What a program can say of the resources that its graphs share.

use super::arguments::one_or_many;
use super::graphs::ContextName;
use crate::session::{OrRaise, Simulated};
use millpond_core::graph::{Release, ResourceKind};
use millpond_gpu_sim::ResourceOptions;
use millpond_python::{Fault, Outcome, Value, Vm, exception, natives, raise};
use std::num::NonZeroU32;

const MAX_REQUESTS: usize = 16;

fn positive(name: &str, count: Option<i64>) -> Outcome<Option<NonZeroU32>> {
    let complaint = || exception!(ValueError, "{name} must be at least 1, and below 2**32");
    let check = |count| u32::try_from(count).ok().and_then(NonZeroU32::new).ok_or_else(complaint);
    count.map(check).transpose()
}

fn release_named(name: &str) -> Outcome<Release> {
    match name {
        "1.3.0" => Ok(Release::V1_3),
        "1.9.1" => Ok(Release::V1_9),
        _ => raise!(
            ValueError,
            "'{name}' is not a release that is modelled: choose '1.3.0' or '1.9.1'"
        ),
    }
}

fn kinds(requests: &Value) -> Outcome<Vec<ResourceKind>> {
    let names = one_or_many(requests);
    if names.len() > MAX_REQUESTS {
        return Err(Fault::limit(format!(
            "an operator passes the limit of {MAX_REQUESTS} requests"
        )));
    }
    let kind = |name: &Value| {
        ResourceKind::named(name.str()?).map_err(|error| exception!(RuntimeError, "{error}"))
    };
    names.iter().map(kind).collect()
}

natives!(
    pub(super) const FUNCTIONS: Natives;

    /// Before the first `attach`: the copies on each device, whether every operator gets scratch of
    /// its own, each context's workers, and MXNet's release (or `'1.9.1'`).
    #[signature(
        "*, temp_copies=None, parallel_random_copies=None, dropout_state_copies=None, \
         private_scratch=False, workers=2, release='1.3.0'"
    )]
    fn set_resources(
        vm: &Vm,
        #[keyword] temp_copies: Option<i64>,
        parallel_random_copies: Option<i64>,
        dropout_state_copies: Option<i64>,
        private_scratch: Option<bool>,
        workers: Option<i64>,
        release: Option<&str>,
    ) -> Outcome<()> {
        let options = ResourceOptions {
            temp_copies: positive("temp_copies", temp_copies)?,
            parallel_random_copies: positive("parallel_random_copies", parallel_random_copies)?,
            dropout_state_copies: positive("dropout_state_copies", dropout_state_copies)?,
            private_scratch,
            workers: positive("workers", workers)?,
            release: release.map(release_named).transpose()?,
        };
        vm.graphs().configure(options).or_raise()
    }

    /// Seeds the generators of every context, or of one and the CPU.
    fn seed_resources(vm: &Vm, seed: i64, context: Option<ContextName>) -> Outcome<()> {
        vm.graphs().seed(seed as u32, context.map(|name| name.0));
        Ok(())
    }

    /// Gives an operator a rule: a list of `'temp'`, `'random'`, `'parallel-random'` and
    /// `'dropout-state'`, and another for GPUs if they differ.
    #[signature("name, requests=(), *, on_gpu=None")]
    fn register_operator(
        vm: &Vm,
        name: &str,
        requests: Option<&Value>,
        #[keyword] on_gpu: Option<&Value>,
    ) -> Outcome<()> {
        vm.charge_text(name.len() + 1_000)?;
        let usual = requests.map(kinds).transpose()?.unwrap_or_default();
        vm.graphs().register(name, usual, on_gpu.map(kinds).transpose()?);
        Ok(())
    }
);
