//! Explaining a snapshot: the verdict, who holds the memory, how well we replay it, and what else would have fitted.

use super::check::agreement;
use super::verdict::{Figures, Verdict};
use super::what_if::{CANDIDATES, Requests};
use super::{Culprit, Explanation, Question};
use crate::snapshot::{Action, Moment, Snapshot, Stack};
use millpond_core::alloc::{AllocatorKind, BadSetting, CachingConfig, MAX_CAPACITY, TorchRelease};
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
fn culprits(snapshot: &Snapshot<'_>, moment: &Moment, is_by_holes: bool) -> Vec<Culprit> {
    let mut stacks = FxHashMap::<Stack, [u64; 3]>::default();
    for held in moment.segments.values() {
        let share = moment.holes_in(held).iter().sum::<u64>() / moment.blocks_in(held).count().max(1) as u64;
        for (_, size, block) in moment.blocks_in(held).filter(|_| share > 0 || !is_by_holes) {
            let [blocks, own, pinned] = stacks.entry(block.stack).or_default();
            (*blocks, *own, *pinned) = (*blocks + 1, own.saturating_add(size), pinned.saturating_add(share));
        }
    }
    let (mut stacks, mut sites) = (Vec::from_iter(stacks), BTreeMap::<_, Culprit>::new());
    stacks.sort_by_key(|&(_, [_, own, pinned])| Reverse(if is_by_holes { pinned } else { own }));
    for (stack, [blocks, own, pinned]) in stacks.into_iter().take(MOST_STACKS) {
        let site = snapshot.site(stack);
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
fn peak(snapshot: &Snapshot<'_>) -> usize {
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

fn diagnose(snapshot: &Snapshot<'_>, config: &CachingConfig, question: &Question, answer: &mut Explanation) -> u64 {
    let failure = snapshot.history.iter().rposition(|entry| entry.action == Action::Fail);
    let moment = snapshot.before(failure.unwrap_or_else(|| peak(snapshot)), config);
    let holes: Vec<u64> = moment.segments.values().flat_map(|held| moment.holes_in(held)).collect();
    let total = |sizes: &mut dyn Iterator<Item = u64>| sizes.fold(0, u64::saturating_add);
    let (reserved, cached) =
        (total(&mut moment.segments.values().map(|held| held.size)), total(&mut holes.iter().copied()));
    let pending = total(&mut moment.live.values().filter(|block| block.is_pending).filter_map(|block| block.size));
    let in_use = reserved.saturating_sub(cached).saturating_sub(pending);
    answer.largest_free = holes.into_iter().max().or(Some(0));
    let mut capacity = question.settings.capacity.unwrap_or(reserved.saturating_mul(4).clamp(80 << 30, MAX_CAPACITY));
    if let Some(entry) = failure.map(|index| snapshot.history[index]) {
        let (request, device_free, growth) = (entry.size, entry.address, config.block_and_growth(entry.size).1);
        capacity = question.settings.capacity.unwrap_or(reserved.saturating_add(device_free).clamp(1, MAX_CAPACITY));
        let fraction = snapshot
            .conf
            .split(',')
            .find_map(|pair| pair.trim().strip_prefix("per_process_memory_fraction:")?.trim().parse::<f64>().ok());
        let limit = fraction.filter(|&share| share < 1.0).map(|share| (share * capacity as f64) as u64);
        let figures =
            Figures { request, growth, capacity, device_free, in_use, cached, pending, limit, ..Figures::default() };
        let site = snapshot.site(entry.stack).map_or(String::new(), |site| format!(" The request came from {site}."));
        answer.verdict = figures.verdict();
        if figures.outside() > 0 {
            answer.assumptions.push(format!(
                "Each what-if has all {} to itself. At the failure this allocator could have had only {}.",
                bytes(capacity),
                bytes(capacity - figures.outside())
            ));
        }
        answer.summary = figures
            .sentences(&format!("The largest cached piece was {}.", bytes(answer.largest_free.unwrap_or(0))))
            + &site;
        if question.settings.capacity.is_none() && matches!(answer.verdict, Verdict::TooLarge | Verdict::Full) {
            answer.summary +=
                " But if the device is much larger than that, something else held the rest: give its size to find out.";
        }
        answer.assumptions.push(
            "Nothing is known past the failed request, so settings that fit up to it may still fail later.".to_owned(),
        );
    } else if snapshot.history.iter().all(|entry| entry.action != Action::Allocate) {
        answer.summary = format!(
            "No failure is recorded. When the snapshot was taken, {} was in use of {} reserved.",
            bytes(in_use),
            bytes(reserved)
        );
    } else {
        answer.summary =
            format!("No request failed. At the peak, {} was in use of {} reserved.", bytes(in_use), bytes(reserved));
    }
    if question.settings.capacity.is_none() {
        let source = if failure.is_some() {
            "what the allocator held and the device had free at the failure"
        } else {
            "an ample one"
        };
        answer.assumptions.push(format!(
            "A snapshot does not record the device's capacity. Unless it is given, it is taken for {}, {source}.",
            bytes(capacity)
        ));
    }
    answer.culprits = culprits(snapshot, &moment, answer.verdict == Verdict::Fragmented);
    capacity
}

fn try_settings(
    requests: &Requests,
    recorded: &str,
    capacity: u64,
    question: &Question,
    answer: &mut Explanation,
) -> Result<(), BadSetting> {
    let mut settings = question.settings.clone();
    settings.capacity = Some(capacity);
    let is_search = question.what_if.is_empty();
    let usual = CANDIDATES.into_iter().filter(|conf| *conf != recorded);
    let confs: Vec<&str> = match (is_search, settings.kind()) {
        (false, _) => question.what_if.iter().map(String::as_str).collect(),
        (true, AllocatorKind::Caching) => [recorded].into_iter().chain(usual).collect(),
        (true, _) => vec![""],
    };
    for conf in confs {
        settings.conf = Some(conf.to_owned()).filter(|conf| !conf.is_empty());
        let mut outcome = requests.under(&settings)?;
        outcome.smallest_device = if is_search { requests.smallest_device(&settings)? } else { None };
        answer.what_if.push(outcome);
    }
    answer.what_if.sort_by_key(|outcome| outcome.smallest_device.unwrap_or(u64::MAX));
    Ok(())
}

pub(super) fn explain(snapshot: &Snapshot<'_>, question: &Question) -> Result<Explanation, BadSetting> {
    let mut answer = Explanation { device: Some(snapshot.device), ..Explanation::default() };
    let mut recorded = question.settings.conf.as_deref().unwrap_or(&snapshot.conf);
    if let Err(cause) = CachingConfig::parse(recorded, TorchRelease::LATEST) {
        question.settings.conf.is_none().then_some(()).ok_or(cause.clone())?;
        answer
            .assumptions
            .push(format!("The recorded settings are taken for the defaults, since they cannot be followed. {cause}."));
        recorded = "";
    }
    let config = CachingConfig::parse(recorded, TorchRelease::LATEST)?;
    let capacity = diagnose(snapshot, &config, question, &mut answer);
    if let Some(device) = snapshot.other_failure {
        answer.summary += &format!(" A request did fail on device {device}, which can be explained instead.");
    }
    if snapshot.history.iter().all(|entry| entry.action != Action::Allocate) {
        answer.assumptions = vec![HOW_TO_RECORD.to_owned()];
        return Ok(answer);
    }
    let start = snapshot.before(0, &config);
    for release in question.settings.torch_release.as_deref().map_or(RELEASES.to_vec(), |release| vec![release]) {
        let own = agreement(snapshot, &start, &CachingConfig::parse(recorded, release.parse()?)?);
        answer.replay = answer.replay.filter(|best| best.matched >= own.matched).or(Some(own));
        if own.matched == own.allocations {
            break;
        }
    }
    let is_predicted = answer.replay.is_some_and(|tally| tally.matched * 100 >= tally.allocations * 99);
    answer.is_trusted = is_predicted && !snapshot.has_private_pools;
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
    try_settings(&Requests::of(snapshot, &start), recorded, capacity, question, &mut answer)?;
    if answer.verdict != Verdict::NoFailure
        && question.settings.capacity.is_none()
        && answer.what_if.iter().any(|outcome| outcome.conf == recorded && outcome.fits)
        && question.settings.kind() == AllocatorKind::Caching
    {
        answer.assumptions.insert(0, "The replay does not reproduce the failure under the recorded settings, so a what-if that fits proves little.".to_owned());
        answer.is_trusted = false;
    }
    Ok(Explanation { capacity: Some(capacity), recorded_conf: Some(recorded.to_owned()), ..answer })
}
