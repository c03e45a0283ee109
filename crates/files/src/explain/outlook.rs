//! What the what-ifs come to, in words, and the line to paste.

use super::case::{Card, Case, parse};
use super::sentences::paragraph;
use super::verdict::Verdict;
use super::what_if::{WhatIf, amended};
use super::{Explanation, Question};
use millpond_core::alloc::{AllocatorKind, Conf};
use millpond_core::units::bytes;

pub(super) const CONTEXT: &str =
    "A real card gives a job less than its size, since the CUDA context takes several hundred MiB.";
const USE_LESS: &str = "Use a larger card, or a smaller batch, a lower precision or checkpointing.";

/// All that a failure shows of a job's needs.
pub(super) fn lower_bound(least: u64) -> String {
    format!("The job needs at least {}, and nothing here shows how much more.", bytes(least))
}

/// Judges the card to try by a lower bound alone, for a file with no history. Gives the shortfall
/// too.
pub(super) fn without_history(size: u64, least: u64) -> (String, Option<u64>) {
    let shortfall = least.checked_sub(size).filter(|&shortfall| shortfall > 0);
    let [size, least] = [size, least].map(bytes);
    let words = match shortfall.map(bytes) {
        Some(more) => {
            format!(
                "A card of {size} is too small: the job needs at least {least}, which is {more} \
                 more. {USE_LESS}"
            )
        }
        None => format!(
            "This cannot show whether {size} will do: only that the job needs at least {least}. \
             {CONTEXT}"
        ),
    };
    (words, shortfall)
}

/// The what-ifs on one card.
pub(super) struct Outlook<'a> {
    pub case: &'a Case<'a>,
    pub question: &'a Question,
    pub answer: &'a Explanation,
    pub card: Card,
    /// With the job's own settings.
    pub unchanged: &'a WhatIf,
}

impl Outlook<'_> {
    fn is_fatal(&self) -> bool {
        self.case.ending.fatal_failure().is_some()
    }

    /// Of those that serve every request, the one that needs the least.
    fn best(&self) -> Option<&WhatIf> {
        let served = self.answer.what_if.iter().filter(|outcome| outcome.fits);
        served.min_by_key(|outcome| outcome.least_card().unwrap_or(u64::MAX))
    }

    /// A change of settings that is worth making. Getting one request further is no cure for a job
    /// that is too big.
    fn cure(&self) -> Option<&WhatIf> {
        let is_curable = match self.answer.verdict {
            Verdict::NoFailure | Verdict::Fragmented | Verdict::Limit => true,
            Verdict::Full => false,
            _ => self.answer.recovered,
        };
        let best = self.best().filter(|best| is_curable && best.conf != self.unchanged.conf)?;
        let is_ignored = self.case.snapshot.lacks_expandable
            && parse(&best.conf).is_ok_and(|own| own.is_expandable());
        let sizes = best.least_card().zip(self.unchanged.least_card());
        let saves_much = self.question.on.is_none()
            && sizes.is_some_and(|(best, unchanged)| best < unchanged - unchanged / 50);
        (!is_ignored && (saves_much || !self.unchanged.fits)).then_some(best)
    }

    pub fn shell_line(&self) -> Option<String> {
        let cure = self.cure().filter(|_| {
            self.answer.is_trusted && self.case.given.kind() == AllocatorKind::Caching
        })?;
        let conf = amended(self.case, &cure.conf).to_string().replace('\'', "");
        Some(format!("export PYTORCH_CUDA_ALLOC_CONF='{conf}'"))
    }

    /// By how much the card to try is too small for the job as it is.
    pub fn shortfall(&self) -> Option<u64> {
        let size = self.question.on.filter(|_| !self.unchanged.fits)?;
        self.unchanged.least_card()?.checked_sub(size).filter(|&shortfall| shortfall > 0)
    }

    /// How a what-if differs from the job, as in "with `max_split_size_mb:128`".
    fn change(&self, outcome: &WhatIf) -> String {
        let tried = amended(self.case, &outcome.conf);
        let only_in = |own: &Conf, other: &Conf| {
            own.pairs()
                .filter(|&pair| other.pairs().all(|known| known != pair))
                .collect::<Vec<_>>()
                .join(",")
        };
        match [only_in(&tried, &self.case.conf), only_in(&self.case.conf, &tried)] {
            [added, dropped] if dropped.is_empty() => format!("With `{added}`"),
            [added, dropped] if added.is_empty() => format!("Without `{dropped}`"),
            [added, dropped] => format!("With `{added}` in place of `{dropped}`"),
        }
    }

    fn doubt(&self) -> Option<String> {
        (!self.answer.is_trusted)
            .then(|| "A what-if cannot be trusted for this file, though.".to_owned())
    }

    /// What the job needs as it is, which is what a card to try is judged by, and with the least
    /// hungry settings.
    fn needs(&self) -> Option<String> {
        let own = self.unchanged.needs_at_least;
        let best = self
            .answer
            .what_if
            .iter()
            .filter_map(|outcome| outcome.needs_at_least)
            .chain(own)
            .min()?;
        let best_tried = format!("at least {} with the best settings that were tried", bytes(best));
        let needs = match own.map(bytes) {
            Some(own) if own == bytes(best) => return Some(lower_bound(best)),
            Some(own) => format!("at least {own} as it is, or {best_tried}"),
            None => best_tried,
        };
        Some(format!("The job needs {needs}, and nothing here shows how much more."))
    }

    fn other_settings(&self) -> Option<String> {
        let Some(best) = self.best() else {
            let goal = if self.is_fatal() { "gets past this request" } else { "closes the gap" };
            return self
                .answer
                .what_if
                .first()
                .map(|_| format!("No setting that was tried {goal}."));
        };
        Some(match self.is_fatal() && self.cure().is_none() {
            true => format!("At best another setting {}, which is no cure.", best.outcome()),
            false => format!("{} the job {}.", self.change(best), best.outcome()),
        })
    }

    /// For a job that failed, on its own card.
    pub fn on_its_own_card(&self) -> Option<String> {
        let is_open = self.is_fatal() && !self.unchanged.fits;
        let could_matter =
            matches!(self.answer.verdict, Verdict::Fragmented | Verdict::Limit | Verdict::Full);
        (is_open && could_matter)
            .then(|| paragraph([self.other_settings(), self.needs(), self.doubt()]))
    }

    pub fn on_the_card_to_try(&self) -> String {
        let size = bytes(self.card.size);
        let room = match self.card.outside {
            0 => CONTEXT.to_owned(),
            outside => {
                format!(
                    "That counts the {} that was held outside the allocator, as by the context.",
                    bytes(outside)
                )
            }
        };
        if self.unchanged.fits {
            let need = match self.unchanged.smallest_device {
                Some(least) => Some(format!("It needs {}.", bytes(least))),
                None => self.unchanged.needs_at_least.map(lower_bound),
            };
            let proviso = if self.answer.recovered {
                ", without the request that it was refused"
            } else {
                ""
            };
            let outcome =
                format!("On a card of {size} the job {}{proviso}.", self.unchanged.outcome());
            return paragraph([Some(outcome), need, self.doubt(), Some(room)]);
        }
        if self.card != self.card.alone() {
            let outside = bytes(self.card.outside);
            let crowded = format!(
                "On its card of {size} the job fails again, unless the {outside} that is held \
                 outside its allocator is freed."
            );
            return paragraph([
                Some(crowded),
                self.unchanged.needs_at_least.map(lower_bound),
                self.doubt(),
            ]);
        }
        let need = self.unchanged.least_card().zip(self.shortfall()).map_or(
            String::new(),
            |(least, shortfall)| {
                let at_least = if self.is_fatal() { "at least " } else { "" };
                format!(
                    ": the job needs {at_least}{}, which is {} more",
                    bytes(least),
                    bytes(shortfall)
                )
            },
        );
        let is_helped = self.cure().is_some() || (self.best().is_some() && !self.is_fatal());
        let help = (!is_helped).then(|| USE_LESS.to_owned());
        let too_small = format!("A card of {size} is too small{need}.");
        paragraph([Some(too_small), self.other_settings(), help, self.doubt(), Some(room)])
    }
}
