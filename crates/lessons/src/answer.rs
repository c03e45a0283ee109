//! The answers to predictions: where in a run each is found, and whether a student's agrees with
//! it.

use crate::error::quoted;
use crate::measure::{Bound, Measure};
use crate::quantity::{Quantity, Unit};
use millpond_script::{ProblemKind, Run};

/// How far off a size with a unit, a time or a fraction may be. People round.
const TOLERANCE: f64 = 0.01;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Source {
    Measure(Measure),
    /// Yes or no.
    Holds(Bound),
    /// The rest of the first printed line that begins so.
    Printed(String),
    Error,
    Hazard,
}

pub(crate) enum Answer {
    Quantity(Quantity),
    Text(String),
}

impl Source {
    pub fn parse(line: &str) -> Result<Self, String> {
        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match (first.to_lowercase().as_str(), rest.trim()) {
            ("printed", label) => Ok(Self::Printed(label.to_owned())),
            ("error", "") => Ok(Self::Error),
            ("hazard", "") => Ok(Self::Hazard),
            _ => match Bound::parse(line) {
                Some(bound) => bound.map(Self::Holds),
                None => Measure::parse(line).map(Self::Measure).map_err(|cause| {
                    format!(
                        "{cause}. An answer comes from the run, and may also be `printed LABEL`, \
                         `error` or `hazard`"
                    )
                }),
            },
        }
    }

    /// Fails where the lesson asks for something that its program does not give.
    pub fn answer(&self, run: &Run) -> Result<Answer, String> {
        let text = |text: &str| Answer::Text(text.trim().to_owned());
        Ok(match self {
            Self::Measure(measure) => Answer::Quantity(measure.of(run)?),
            Self::Holds(bound) => text(if bound.judge(run, run)?.0 { "yes" } else { "no" }),
            Self::Printed(label) => {
                let rest = run
                    .recording
                    .output()
                    .lines()
                    .find_map(|line| line.strip_prefix(label.as_str()));
                let rest =
                    rest.ok_or_else(|| format!("no printed line begins with {}", quoted(label)))?;
                if run.first_unknown_line.is_some() && rest.contains('?') {
                    return Err(format!("the value after {} is unknown", quoted(label)));
                }
                text(rest)
            }
            Self::Error => match run.report.problem.as_ref().map(|problem| &problem.kind) {
                Some(ProblemKind::Exception(class)) => text(class),
                _ => text("none"),
            },
            Self::Hazard => {
                text(run.recording.hazards().first().map_or("none", |hazard| hazard.kind.name()))
            }
        })
    }
}

impl Answer {
    pub fn text(&self) -> String {
        match self {
            Self::Quantity(quantity) => quantity.to_string(),
            Self::Text(text) => text.clone(),
        }
    }

    pub fn accepts(&self, typed: &str) -> bool {
        // A bare number may be in the unit that the answer is given in.
        let is_near_in_its_unit = |truth: Quantity| {
            let text = self.text();
            text.split_once(' ').is_some_and(|(_, unit)| is_near(&format!("{typed} {unit}"), truth))
        };
        match self {
            Self::Quantity(truth) => is_near(typed, *truth) || is_near_in_its_unit(*truth),
            Self::Text(truth) => {
                let ours = words(truth);
                let theirs = words(typed);
                let is_same = |ours: &str, theirs: &str| {
                    ours == theirs
                        || Quantity::parse(ours, 1000.0).is_some_and(|ours| is_near(theirs, ours))
                };
                let is_list = truth.contains(", ");
                let measured = Quantity::parse(truth, 1000.0).filter(|it| it.unit != Unit::Plain);
                (!is_list && is_same(truth, typed))
                    || measured.is_some_and(is_near_in_its_unit)
                    || (ours.len() == theirs.len()
                        && ours.iter().zip(&theirs).all(|(a, b)| is_same(a, b)))
                    || (!truth.contains(|c: char| c.is_ascii_digit())
                        && letters(&ours) == letters(&theirs))
            }
        }
    }
}

fn words(text: &str) -> Vec<String> {
    let word = |word: &str| match word.trim_end_matches(['.', '!']) {
        "true" | "y" => "yes".to_owned(),
        "false" | "n" => "no".to_owned(),
        other => other.to_owned(),
    };
    let is_gap = |c: char| c.is_whitespace() || ",;[]()'\"`".contains(c);
    text.to_lowercase().split(is_gap).filter(|word| !word.is_empty()).map(word).collect()
}

/// So that `Reuse race` is `reuse-race`.
fn letters(words: &[String]) -> String {
    words.concat().replace(['-', '_'], "")
}

fn is_near(typed: &str, truth: Quantity) -> bool {
    let is_right = |typed: Quantity, is_scaled: bool| {
        let is_within = |value: f64, slack: f64| (value - truth.value).abs() <= slack;
        let slack = TOLERANCE * truth.value.abs();
        match (truth.unit, typed.unit) {
            (Unit::Share, Unit::Share) => is_within(typed.value, TOLERANCE),
            (Unit::Share, Unit::Plain) => {
                [1.0, 100.0].iter().any(|whole| is_within(typed.value / whole, TOLERANCE))
            }
            (Unit::Nanoseconds, Unit::Nanoseconds) => is_within(typed.value, slack),
            (Unit::Plain, Unit::Plain) if truth.value.fract() != 0.0 => {
                is_within(typed.value, slack)
            }
            (Unit::Bytes | Unit::Plain, Unit::Bytes | Unit::Plain) => {
                is_within(typed.value, if is_scaled { slack } else { 0.0 })
            }
            _ => false,
        }
    };
    let is_scaled =
        typed.to_lowercase().contains(['k', 'm', 'g']) || typed.to_lowercase().contains("tib");
    let readings = [1024.0, 1000.0].map(|kilo| Quantity::parse(typed, kilo));
    // A count may name what it counts, as in `9 times`.
    let is_noun = |word: &str| {
        truth.unit == Unit::Plain && readings[0].is_none() && word.chars().all(char::is_alphabetic)
    };
    let counted = typed
        .trim()
        .rsplit_once(' ')
        .filter(|(_, word)| is_noun(word))
        .and_then(|(count, _)| Quantity::parse(count, 1.0));
    readings.into_iter().flatten().any(|typed| is_right(typed, is_scaled))
        || counted.is_some_and(|count| is_right(count, false))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_judges(truth: Answer, right: &[&str], wrong: &[&str]) {
        assert!(truth.accepts(&truth.text()), "{}", truth.text());
        right.iter().for_each(|typed| assert!(truth.accepts(typed), "{typed} is {}", truth.text()));
        wrong
            .iter()
            .for_each(|typed| assert!(!truth.accepts(typed), "{typed} is not {}", truth.text()));
    }

    fn measured(value: f64, unit: Unit) -> Answer {
        Answer::Quantity(Quantity { value, unit })
    }

    #[test]
    fn quantities_are_taken_as_people_type_them() {
        let right = [
            "2 MiB",
            "2",
            "2mib",
            " 2,097,152 ",
            "2 097 152 bytes",
            "2048 KiB",
            "2 MB",
            "2.1MB",
            "2,0 MiB",
            "2M.",
        ];
        assert_judges(
            measured(2_097_152.0, Unit::Bytes),
            &right,
            &["3", "2,097,151", "2 GiB", "2 ms", "", "nan"],
        );
        assert_judges(measured(5_632.0, Unit::Bytes), &["5632", "5.5 KiB"], &["5,600 B", "5 KiB"]);
        assert_judges(
            measured(1_000.0, Unit::Plain),
            &["1,000", "1000 times", "1e3"],
            &["999 times", "1000 ms", "1.000", "1e999"],
        );
        assert_judges(
            measured(1_500_000.0, Unit::Nanoseconds),
            &["1.5 ms", "1,500 us", "0,0015 s", "1.5"],
            &["1.5 s", "1.6ms"],
        );
        assert_judges(measured(0.754, Unit::Share), &["75%", "75", "0.75"], &["73%", "7.5"]);
        assert_judges(measured(0.000_123_4, Unit::Plain), &["0.000123"], &["0"]);
    }

    #[test]
    fn text_is_taken_whatever_its_case_and_punctuation() {
        let printed = |text: &str| Answer::Text(text.to_owned());
        assert_judges(
            printed("[1.0, 2.0, 3.0]"),
            &["1 2 3", "1,2,3", "(1, 2, 3.0)"],
            &["1 2", "123", "3 2 1"],
        );
        assert_judges(printed("[1, 200]"), &["1,200"], &["1200"]);
        assert_judges(printed("reuse-race"), &["Reuse race", "`reuse-race`"], &["race", ""]);
        assert_judges(printed("True"), &["yes", "Y", "true."], &["no"]);
        assert_judges(printed("2.00 GiB"), &["2", "2048 MiB", "2 GB"], &["2 MiB", "2.5", "?"]);
        assert_judges(printed("2048.0"), &["2,048"], &["-2048", "2047"]);
        assert_judges(printed("OutOfMemoryError"), &["out of memory error"], &["none"]);
    }
}
