//! A verdict in words.

use super::advice::Framework;
use super::figure::LARGEST;
use super::verdict::{Figures, USUAL_OUTSIDE, Verdict, is_beyond_a_spill};
use millpond_core::units::bytes;

/// Joins sentences, of which some may be missing.
pub(super) fn paragraph(sentences: impl IntoIterator<Item = Option<String>>) -> String {
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

impl Figures {
    /// What happened.
    pub fn cause(&self) -> String {
        let [request, capacity, free, in_use, cached, pending, outside] = [
            self.request,
            self.capacity,
            self.device_free,
            self.in_use,
            self.cached,
            self.pending,
            self.outside(),
        ]
        .map(bytes);
        let verdict = self.verdict();
        let main = match verdict {
            Verdict::TooLarge if self.request >= LARGEST => {
                "One request was for more than an exabyte.".to_owned()
            }
            Verdict::TooLarge => {
                format!("One request of {request} exceeds all {capacity} that there is.")
            }
            Verdict::Limit => format!(
                "The device had {free} free for a request of {request}, but the process may hold \
                 only {}.",
                bytes(self.limit.unwrap_or(0))
            ),
            Verdict::Unexplained if self.is_incomplete => format!("A request of {request} failed."),
            Verdict::Unexplained if self.is_all_but_full() => format!(
                "The device is all but full, with {in_use} of {capacity} in use. A request of \
                 {request} failed although {free} was free, which the driver may not be able to \
                 hand out."
            ),
            Verdict::Unexplained => format!(
                "By these figures a request of {request} should have been served, with {free} free \
                 and {cached} cached."
            ),
            Verdict::PendingFrees => {
                format!(
                    "A request of {request} failed while {pending} was freed but still waiting for \
                     other streams."
                )
            }
            Verdict::Fragmented if self.device_free >= self.request => format!(
                "Memory is fragmented. A request of {request} needed a new segment of {}, and only \
                 {free} was free. None of the {cached} that was cached could serve it.",
                bytes(self.growth)
            ),
            Verdict::Fragmented => format!(
                "Memory is fragmented. A request of {request} failed although {free} was free and \
                 {cached} was cached, because no one piece could serve it."
            ),
            Verdict::OtherProcess => format!(
                "A request of {request} failed with {in_use} in use, while {outside} of the \
                 device's {capacity} was held outside this allocator."
            ),
            _ => self.fullness(),
        };
        let is_crowded = matches!(verdict, Verdict::Fragmented | Verdict::Full);
        let pools = (is_crowded && self.pooled > 0).then(|| {
            format!(
                "Private pools, such as CUDA graphs', keep {} idle, which nothing else can use.",
                bytes(self.pooled)
            )
        });
        let others = (is_crowded && self.outside() > USUAL_OUTSIDE)
            .then(|| format!("Besides, {outside} is held outside this allocator."));
        paragraph([Some(main), pools, others])
    }

    fn is_all_but_full(&self) -> bool {
        self.device_free.saturating_add(self.cached) < self.capacity / 100
    }

    fn fullness(&self) -> String {
        let [request, capacity, in_use, cached, shortfall] =
            [self.request, self.capacity, self.in_use, self.cached, self.shortfall()].map(bytes);
        let failure = format!(
            "Memory is full. A request of {request} failed with {in_use} in use on a device of \
             {capacity}"
        );
        match () {
            () if self.shortfall() > 0 && self.is_first_climb => format!(
                "{failure}, and would be {shortfall} short even with nothing cached. The job was \
                 still in its first climb and will want more."
            ),
            () if self.shortfall() > 0 => {
                format!("{failure}, and would be {shortfall} short even with nothing cached.")
            }
            () if self.is_first_climb => format!(
                "{failure}. The job was still in its first climb and will want more, so the \
                 {cached} that was cached is too little to save it."
            ),
            () => format!(
                "{failure}. The {cached} that was cached is too little to be worth winning back."
            ),
        }
    }

    /// How more can be held than there is.
    pub fn spill(&self, framework: Framework) -> Option<String> {
        (matches!(framework, Framework::PyTorch(_)) && !self.is_incomplete && self.excess() > 0)
            .then(|| {
                let excess = bytes(self.excess());
                let cause = match is_beyond_a_spill(self.held(), self.capacity) {
                    true => "the card's size must be wrong",
                    false => "Windows and WSL let a job spill into system memory",
                };
                format!("It held {excess} more than the card has: {cause}.")
            })
    }

    /// What to do about it.
    pub fn cure(&self, framework: Framework) -> String {
        let verdict = self.verdict();
        let cure = match verdict {
            Verdict::TooLarge => {
                "No allocator setting can help: look for a wrong shape, or work in pieces."
            }
            Verdict::Limit => "Raise or remove its memory fraction.",
            Verdict::Unexplained if self.is_incomplete => return framework.next_step(),
            Verdict::Unexplained if self.is_all_but_full() => {
                "Treat it as full, and use a smaller batch."
            }
            Verdict::Unexplained => {
                "Look for a limit that they do not show, or for another process that held memory \
                 just then."
            }
            Verdict::PendingFrees => "Synchronise before it, or use `record_stream` less.",
            Verdict::Fragmented => framework.against_fragmentation(),
            Verdict::OtherProcess => framework.about_outside(),
            _ => {
                "The job must use less memory: try a smaller batch, a lower precision or \
                 checkpointing."
            }
        };
        let meets_limit =
            matches!(verdict, Verdict::Full | Verdict::TooLarge) && self.request < LARGEST;
        let limit = framework.about_the_limit().filter(|_| meets_limit);
        paragraph([Some(cure.to_owned()), limit.map(str::to_owned)])
    }
}
