//! Explaining a snapshot: the verdict, who holds the memory, how well we replay it, and what else would have fitted.

use super::check::agreement;
use super::verdict::{Figures, Verdict};
use super::what_if::{CANDIDATES, Requests};
use super::{Culprit, Explanation, Question};
use crate::snapshot::{Action, Moment, Snapshot, Stack};
use millpond_core::alloc::{AllocatorKind, AllocatorSettings, BadSetting, CachingConfig, MAX_CAPACITY, TorchRelease};
use millpond_core::units::bytes;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// One release for each way of ordering equal sizes.
const RELEASES: [&str; 3] = ["2.11", "2.12", "2.16"];
const MOST_STACKS: usize = 10_000;
const HOW_TO_RECORD: &str = "The snapshot has no history of allocations. To record one, call torch.cuda.memory._record_memory_history() \
    at the start, and torch.cuda.memory._dump_snapshot(\"snapshot.pickle\") where you catch the error.";

/// The sites with the most bytes. With `is_by_holes`, a segment's free bytes are shared out among the blocks that pin it.
fn culprits(snapshot: &Snapshot, moment: &Moment, is_by_holes: bool) -> Vec<Culprit> {
    let mut stacks = FxHashMap::<Stack, [u64; 3]>::default();
    for held in moment.segments.values() {
        let share = moment.holes_in(held).iter().sum::<u64>() / moment.blocks_in(held).count().max(1) as u64;
        for (_, size, block) in moment.blocks_in(held).filter(|_| share > 0 || !is_by_holes) {
            let [blocks, own, pinned] = stacks.entry(block.stack).or_default();
            (*blocks, *own, *pinned) = (*blocks + 1, own.saturating_add(size), pinned.saturating_add(share));
        }
    }
    let (mut stacks, mut sites) = (Vec::from_iter(stacks), BTreeMap::<_, Culprit>::new());
    stacks.sort_by_key(|&(stack, [_, own, pinned])| (Reverse(if is_by_holes { pinned } else { own }), stack));
    for (stack, [blocks, own, pinned]) in stacks.into_iter().take(MOST_STACKS) {
        let site = snapshot.stacks.site(stack);
        let total = sites.entry(site.clone()).or_insert(Culprit { site, ..Culprit::default() });
        (total.blocks, total.bytes, total.pins) =
            (total.blocks + blocks, total.bytes.saturating_add(own), total.pins.saturating_add(pinned));
    }
    let mut sites = Vec::from_iter(sites.into_values());
    sites.sort_by_key(|site| Reverse(if is_by_holes { site.pins } else { site.bytes }));
    sites.truncate(5);
    sites
}

/// The index just past the entry at which the most bytes were live.
fn peak(snapshot: &Snapshot) -> usize {
    let levels = snapshot.history.iter().scan(0i128, |level, entry| {
        *level += i128::from(entry.size)
            * (i128::from(entry.action == Action::Allocate) - i128::from(entry.action == Action::Free));
        Some(*level)
    });
    [0].into_iter()
        .chain(levels)
        .enumerate()
        .max_by_key(|&(index, level)| (level, Reverse(index)))
        .map_or(0, |(index, _)| index)
}

/// A snapshot, with what has to be settled before anything can be said of it.
pub(super) struct Case<'a> {
    pub snapshot: &'a Snapshot,
    given: &'a AllocatorSettings,
    conf: &'a str,
    pub config: CachingConfig,
    /// Why the file's own settings were set aside.
    unusable_conf: Option<BadSetting>,
    /// At the failure, or else at the peak.
    moment: Moment,
    pub capacity: u64,
}

fn total(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}

/// The line for the shell, if the best what-if is worth taking.
fn shell_line(answer: &Explanation) -> Option<String> {
    let is_recorded = |conf: &String| answer.recorded_conf.as_ref() == Some(conf);
    let best = answer.what_if.iter().find(|outcome| outcome.fits).filter(|best| !is_recorded(&best.conf))?;
    let recorded = answer.what_if.iter().find(|outcome| is_recorded(&outcome.conf));
    let smallest = best.smallest_device.zip(recorded.and_then(|recorded| recorded.smallest_device));
    let saves_much = smallest.is_some_and(|(best, recorded)| best < recorded - recorded / 50);
    (answer.is_trusted && (saves_much || answer.verdict != Verdict::NoFailure))
        .then(|| format!("export PYTORCH_CUDA_ALLOC_CONF='{}'", best.conf.replace('\'', "")))
}

impl<'a> Case<'a> {
    pub fn new(snapshot: &'a Snapshot, given: &'a AllocatorSettings) -> Result<Self, BadSetting> {
        let parse = |conf| CachingConfig::parse(conf, TorchRelease::LATEST);
        let unusable_conf = parse(&snapshot.conf).err().filter(|_| given.conf.is_none());
        let conf = given.conf.as_deref().unwrap_or(if unusable_conf.is_some() { "" } else { &snapshot.conf });
        let (config, failure) = (parse(conf)?, snapshot.last_failure());
        let moment = snapshot.before(failure.unwrap_or_else(|| peak(snapshot)), &config);
        let reserved = total(moment.segments.values().map(|held| held.size));
        let guess = match failure {
            Some(index) => reserved.saturating_add(snapshot.history[index].address),
            None => reserved.saturating_mul(4).max(80 << 30),
        };
        let capacity = given.capacity.unwrap_or(guess.clamp(1, MAX_CAPACITY));
        Ok(Self { snapshot, given, conf, config, unusable_conf, moment, capacity })
    }

    /// Those of the recorded run.
    pub fn settings(&self) -> AllocatorSettings {
        let mut settings = self.given.clone();
        (settings.capacity, settings.conf) = (Some(self.capacity), Some(self.conf.to_owned()));
        settings
    }

    pub fn requests(&self) -> Requests {
        Requests::of(self.snapshot, &self.snapshot.before(0, &self.config))
    }

    fn figures(&self) -> (Figures, u64) {
        let (moment, capacity) = (&self.moment, self.capacity);
        let holes: Vec<u64> = moment.segments.values().flat_map(|held| moment.holes_in(held)).collect();
        let (reserved, cached) = (total(moment.segments.values().map(|held| held.size)), total(holes.iter().copied()));
        let pending = total(moment.live.values().filter(|block| block.is_pending).filter_map(|block| block.size));
        let in_use = reserved.saturating_sub(cached).saturating_sub(pending);
        let fraction = (self.conf.split(','))
            .find_map(|pair| pair.trim().strip_prefix("per_process_memory_fraction:")?.trim().parse::<f64>().ok());
        let limit = fraction.filter(|&share| share < 1.0).map(|share| (share * capacity as f64) as u64);
        (
            Figures { capacity, in_use, cached, pending, limit, ..Figures::default() },
            holes.into_iter().max().unwrap_or(0),
        )
    }

    fn diagnose(&self, answer: &mut Explanation) {
        let (snapshot, (figures, largest_free)) = (self.snapshot, self.figures());
        let failure = snapshot.last_failure().map(|index| snapshot.history[index]);
        let [in_use, reserved, capacity] = [figures.in_use, figures.held(), self.capacity].map(bytes);
        if let Some(entry) = failure {
            let growth = self.config.block_and_growth(entry.size).1;
            let figures = Figures { request: entry.size, growth, device_free: entry.address, ..figures };
            let site = snapshot.stacks.site(entry.stack).map(|site| format!(" The request came from {site}."));
            (answer.verdict, answer.usage) = (figures.verdict(), figures.usage());
            answer.summary = figures.sentences(&format!("The largest cached piece was {}.", bytes(largest_free)));
            answer.summary += &site.unwrap_or_default();
            if self.given.capacity.is_none() && matches!(answer.verdict, Verdict::TooLarge | Verdict::Full) {
                answer.summary += " But if the device is much larger than that, something else held the rest: give its size to find out.";
            }
            answer.assumptions.extend((figures.outside() > 0).then(|| {
                let own = bytes(self.capacity - figures.outside());
                format!("Each what-if has all {capacity} to itself. At the failure this allocator could have had only {own}.")
            }));
            answer.assumptions.push(
                "Nothing is known past the failed request, so settings that fit up to it may still fail later."
                    .to_owned(),
            );
        } else if snapshot.count(Action::Allocate) == 0 {
            answer.summary = format!(
                "No failure is recorded. When the snapshot was taken, {in_use} was in use of {reserved} reserved."
            );
        } else {
            answer.summary = format!("No request failed. At the peak, {in_use} was in use of {reserved} reserved.");
        }
        if let Some(device) = snapshot.other_failure {
            answer.summary += &format!(" A request did fail on device {device}, which can be explained instead.");
        }
        if self.given.capacity.is_none() {
            let source =
                failure.map_or("an ample one", |_| "what the allocator held and the device had free at the failure");
            answer.assumptions.push(format!(
                "A snapshot does not record the device's capacity. Unless it is given, it is taken for {capacity}, {source}."
            ));
        }
        answer.largest_free = Some(largest_free);
        answer.culprits = culprits(snapshot, &self.moment, answer.verdict == Verdict::Fragmented);
        if answer.verdict == Verdict::Fragmented {
            answer.summary += &self.against_fragmentation(answer.culprits.first());
        }
    }

    fn against_fragmentation(&self, worst: Option<&Culprit>) -> String {
        let site = worst.and_then(|culprit| culprit.site.as_ref());
        let blame = site.map(|site| format!(" Blocks from {site} pin the most of what is cached."));
        let advice = match self.conf.replace(' ', "").contains("expandable_segments:True") {
            true => " Try allocating long-lived tensors first.",
            false => " Try expandable_segments:True, or allocating long-lived tensors first.",
        };
        blame.unwrap_or_default() + advice
    }

    /// Replays the history under its own settings, and says whether that gives reason to believe a what-if.
    fn check(&self, start: &Moment, answer: &mut Explanation) -> Result<(), BadSetting> {
        for release in self.given.torch_release.as_deref().map_or(RELEASES.to_vec(), |release| vec![release]) {
            let own = agreement(self.snapshot, start, &CachingConfig::parse(self.conf, release.parse()?)?);
            answer.replay = answer.replay.filter(|best| best.matched >= own.matched).or(Some(own));
            if own.matched == own.allocations {
                break;
            }
        }
        let is_predicted = answer.replay.is_some_and(|tally| tally.matched * 100 >= tally.allocations * 99);
        answer.is_trusted = is_predicted && !self.snapshot.has_private_pools;
        if !answer.is_trusted {
            let cause = if is_predicted {
                "it has private pools, which are not modelled"
            } else {
                "its allocator follows other rules, or had other settings"
            };
            answer.assumptions.insert(0, format!("A what-if cannot be trusted for this file: {cause}."));
        }
        if !start.segments.is_empty() {
            answer.assumptions.push("The history begins mid-run. Each what-if starts with the blocks that were live then, allocated afresh in order of address, so it lacks any earlier fragmentation.".to_owned());
        }
        Ok(())
    }

    fn try_settings(
        &self,
        requests: &Requests,
        question: &Question,
        progress: &dyn Fn(f64),
    ) -> Result<Vec<super::WhatIf>, BadSetting> {
        let (mut settings, mut outcomes) = (self.settings(), Vec::new());
        let usual = CANDIDATES.into_iter().filter(|conf| *conf != self.conf);
        let confs: Vec<&str> = match (question.searches, settings.kind()) {
            (false, _) => question.what_if.iter().map(String::as_str).collect(),
            (true, AllocatorKind::Caching) => [self.conf].into_iter().chain(usual).collect(),
            (true, _) => vec![""],
        };
        for &conf in &confs {
            progress(outcomes.len() as f64 / confs.len() as f64);
            settings.conf = Some(conf.to_owned());
            let mut outcome = requests.under(&settings)?;
            outcome.smallest_device = if question.searches { requests.smallest_device(&settings)? } else { None };
            outcomes.push(outcome);
        }
        outcomes.sort_by_key(|outcome| outcome.smallest_device.unwrap_or(u64::MAX));
        Ok(outcomes)
    }

    pub fn explain(&self, question: &Question, progress: &dyn Fn(f64)) -> Result<Explanation, BadSetting> {
        let snapshot = self.snapshot;
        let mut answer =
            Explanation { device: Some(snapshot.device), devices: snapshot.devices.clone(), ..Explanation::default() };
        answer.assumptions.extend(self.unusable_conf.as_ref().map(|cause| {
            format!("The recorded settings are taken for the defaults, since they cannot be followed. {cause}.")
        }));
        self.diagnose(&mut answer);
        if snapshot.count(Action::Allocate) == 0 {
            return Ok(Explanation { assumptions: vec![HOW_TO_RECORD.to_owned()], ..answer });
        }
        let start = snapshot.before(0, &self.config);
        self.check(&start, &mut answer)?;
        let requests = std::cell::LazyCell::new(|| Requests::of(snapshot, &start));
        let should_fail = answer.verdict != Verdict::NoFailure && self.given.capacity.is_none();
        if should_fail && self.given.kind() == AllocatorKind::Caching && requests.under(&self.settings())?.fits {
            answer.assumptions.insert(0, "The replay does not reproduce the failure under the recorded settings, so a what-if that fits proves little.".to_owned());
            answer.is_trusted = false;
        }
        if question.searches || !question.what_if.is_empty() {
            answer.what_if = self.try_settings(&requests, question, progress)?;
        }
        (answer.capacity, answer.recorded_conf) = (Some(self.capacity), Some(self.conf.to_owned()));
        Ok(Explanation { shell: shell_line(&answer), ..answer })
    }
}
