//! What a challenge asks for.

use crate::edits;
use crate::error::quoted;
use crate::measure::Bound;
use crate::results::SameResults;

/// Each takes a search of the whole program.
const MAX_NAMES: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Goal {
    /// Every lesson has this one.
    Finishes,
    SameWork,
    SameRequests,
    SameValues,
    SameResults(SameResults),
    /// With no names, the program must stay as it is.
    ChangeOnly(Vec<String>),
    NoHazard,
    NoHazardInAnySchedule,
    Corrupt,
    RightAnswers,
    Within(Bound),
}

const PHRASES: [(&str, Goal); 8] = [
    ("same work", Goal::SameWork),
    ("same requests", Goal::SameRequests),
    ("same values", Goal::SameValues),
    ("same program", Goal::ChangeOnly(Vec::new())),
    ("no hazard", Goal::NoHazard),
    ("no hazard in any schedule", Goal::NoHazardInAnySchedule),
    ("corrupt the result", Goal::Corrupt),
    ("right answers", Goal::RightAnswers),
];

impl Goal {
    pub fn parse(line: &str, program: &str) -> Result<Self, String> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let lower = words.join(" ").to_lowercase();
        if let Some((_, goal)) = PHRASES.into_iter().find(|(phrase, _)| *phrase == lower) {
            return Ok(goal);
        }
        if lower.starts_with("same results in ") {
            return SameResults::parse(&words[3..].join(" "), program).map(Self::SameResults);
        }
        if lower.starts_with("change only ") {
            let names = words[2..]
                .iter()
                .flat_map(|word| word.split(','))
                .filter(|name| !["", "and"].contains(name));
            let names: Vec<String> = names.map(str::to_owned).collect();
            if names.len() > MAX_NAMES {
                return Err(format!("this passes the limit of {MAX_NAMES} names"));
            }
            return edits::check_assigned(program, &names).map(|()| Self::ChangeOnly(names));
        }
        let unknown = || {
            let phrases = PHRASES.map(|(phrase, _)| phrase).join("`, `");
            let bound = "a bound such as `peak reserved at most 8 GiB`";
            let named = "`change only NAMES`, `same results in NAMES`";
            format!("{} is not a goal: use `{phrases}`, {named}, or {bound}", quoted(line))
        };
        Bound::parse(line).ok_or_else(unknown)?.map(Self::Within)
    }

    /// The goals without which this one would mean nothing.
    pub fn implied(&self) -> Vec<Self> {
        match self {
            Self::Corrupt => vec![Self::Finishes, Self::ChangeOnly(Vec::new())],
            _ => vec![Self::Finishes],
        }
    }

    pub fn results(&self) -> Option<&SameResults> {
        if let Self::SameResults(results) = self { Some(results) } else { None }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Finishes => "The program runs to its end on the lesson's device",
            Self::SameWork => "It does all the work of the starting program",
            Self::SameRequests => "It makes every request of the starting program",
            Self::SameValues => "It reads the right results from its tensors",
            Self::SameResults(results) => return results.text(),
            Self::ChangeOnly(names) if names.is_empty() => "The program is unchanged",
            Self::ChangeOnly(names) => return format!("Nothing changes but {}", names.join(", ")),
            Self::NoHazard => "The timed run has no hazard",
            Self::NoHazardInAnySchedule => "No schedule has a hazard",
            Self::Corrupt => "Your schedule makes it read a wrong result",
            Self::RightAnswers => "Every prediction is right",
            Self::Within(bound) => return bound.text(),
        }
        .to_owned()
    }
}
