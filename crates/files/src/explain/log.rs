//! Explaining a log, which has figures but no history.

use super::advice::{Build, Framework};
use super::dump::Dump;
use super::failure::LastFailure;
use super::figure::LARGEST;
use super::message::{Message, Weight};
use super::sentences::paragraph;
use super::verdict::{Figures, Verdict};
use super::{Explanation, Question, outlook};
use millpond_core::units::bytes;

/// `detail` follows the cause.
fn judged(
    figures: &Figures,
    framework: Framework,
    detail: Option<String>,
    question: &Question,
) -> Explanation {
    let verdict = figures.verdict();
    let on = question.on.filter(|_| framework != Framework::Host);
    let (card_to_try, shortfall) =
        on.map(|size| outlook::without_history(size, figures.demand())).unzip();
    let is_short = verdict == Verdict::Full && figures.shortfall() > 0 && on.is_none();
    let need = is_short.then(|| outlook::lower_bound(figures.demand()));
    let cause =
        if on.is_some() { format!("As recorded: {}", figures.cause()) } else { figures.cause() };
    let sentences = [
        card_to_try,
        Some(cause),
        figures.spill(framework),
        detail,
        need,
        Some(figures.cure(framework)),
    ];
    Explanation {
        verdict,
        summary: paragraph(sentences),
        request: Some(figures.request).filter(|&request| request < LARGEST),
        usage: figures.usage(),
        memory: Some(figures.capacity).filter(|_| !figures.lacks_capacity),
        on,
        shortfall: shortfall.flatten(),
        ..Explanation::default()
    }
}

/// Says which parts of the question a log has no use for.
fn with_notes(mut answer: Explanation, caveat: Option<&str>, question: &Question) -> Explanation {
    let notes = [
        caveat,
        question.what_if.first().map(|_| "A what-if needs a snapshot with a history."),
        question.settings.capacity.map(
            |_| "A log is judged by its own figures, whatever size is given for the job's card.",
        ),
        question
            .on
            .filter(|_| answer.on.is_none())
            .map(|_| "This error says nothing about the card to try."),
    ];
    answer.assumptions.extend(notes.into_iter().flatten().map(str::to_owned));
    answer
}

pub(super) fn explain_dump(dump: &Dump, framework: Framework, question: &Question) -> Explanation {
    let figures = dump.figures();
    let hole = (figures.verdict() == Verdict::Fragmented)
        .then(|| format!("The largest hole was {}.", bytes(figures.usable_hole)));
    let answer = Explanation {
        largest_free: Some(figures.usable_hole),
        ..judged(&figures, framework, hole, question)
    };
    with_notes(
        answer,
        Some("A dump gives the pool's limit, which stands for the device here."),
        question,
    )
}

fn without_figures(message: &Message) -> Explanation {
    let verdict =
        if message.weight == Weight::Harmless { Verdict::NoFailure } else { Verdict::Unexplained };
    let summary = match () {
        () if verdict == Verdict::NoFailure => {
            "No failure is recorded. The allocator only warns of a request that its caller could \
             do without, as when it tries a faster algorithm. If the job did fail, give the rest \
             of the log."
                .to_owned()
        }
        () if message.is_garbled => {
            "Memory ran out, but the error's figures contradict each other: they come to far more \
             than the card has. Give it as it was printed, with nothing before its lines."
                .to_owned()
        }
        () => format!(
            "Memory ran out, and the error gives no figures. {}",
            message.framework.next_step()
        ),
    };
    Explanation { verdict, summary, ..Explanation::default() }
}

pub(super) fn explain_failure(last: &LastFailure, question: &Question) -> Explanation {
    let answer = explain_message(&last.message, question);
    let earlier = last.earlier.and_then(|earlier| earlier.figures).map(|figures| {
        format!(
            "The log has an earlier failure too, which is explained if the log is cut after it: {}",
            figures.cause()
        )
    });
    Explanation { summary: paragraph([Some(answer.summary), earlier]), ..answer }
}

fn explain_message(message: &Message, question: &Question) -> Explanation {
    let Some(figures) = &message.figures else {
        return with_notes(without_figures(message), None, question);
    };
    let caveat = match message.framework {
        _ if figures.is_incomplete => None,
        Framework::Mps | Framework::PyTorch(Build::Xpu) => {
            Some("A message gives only rounded totals, so this is likely rather than certain.")
        }
        _ => Some(
            "A message gives only rounded totals, so this is likely rather than certain. A memory \
             snapshot would show the blocks, and could be replayed under other settings.",
        ),
    };
    with_notes(judged(figures, message.framework, None, question), caveat, question)
}
