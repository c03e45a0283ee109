//! The work done on one lesson, as it is stored.

use millpond_core::alloc::AllocatorSettings;
use millpond_lessons::{Lesson, Submission};
use serde::{Deserialize, Serialize};

/// All that a check judges.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub answers: Vec<String>,
    /// Absent until it is edited, so that it follows later releases.
    pub program: Option<String>,
    /// Empty for the timed one.
    pub schedule: String,
    pub settings: AllocatorSettings,
}

impl Attempt {
    pub fn of(work: &Submission, lesson: &Lesson) -> Self {
        Self {
            answers: work.answers.clone(),
            program: Some(work.program.clone()).filter(|program| *program != lesson.program),
            schedule: Some(work.schedule.clone()).filter(|schedule| schedule != "timed").unwrap_or_default(),
            settings: work.settings.clone(),
        }
    }

    pub fn submission(&self, lesson: &Lesson) -> Submission {
        let mut work = Submission::new(lesson, self.program.as_ref().unwrap_or(&lesson.program));
        (work.answers, work.settings) = (self.answers.clone(), self.settings.clone());
        if !self.schedule.is_empty() {
            work.schedule = self.schedule.clone();
        }
        work
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(flatten)]
    pub latest: Attempt,
    pub has_run: bool,
    /// How many have been shown. One more than the lesson has shows its solution.
    pub hints: usize,
    pub passed: bool,
    /// The last attempt that passed. It may come from a file or an earlier release, so it is checked again before use.
    pub passing: Option<Attempt>,
    /// The name or number that a practice problem's seed came from.
    pub student: String,
}

fn changed<T: Clone + PartialEq>(own: T, old: &T, new: &T) -> T {
    if old == new { own } else { new.clone() }
}

impl Record {
    /// A record may say that it passed and not with what. Its latest attempt is then the only candidate.
    pub fn migrated(self) -> Self {
        Self { passing: self.passing.or_else(|| self.passed.then(|| self.latest.clone())), ..self }
    }

    /// What "Start again" leaves.
    pub fn restarted(self) -> Self {
        Self { passed: self.passed, passing: self.passing, student: self.student, ..Self::default() }
    }

    /// This, with each part that differs between two others as it is in the second. A pass is never taken back.
    pub fn with_changes(self, old: &Self, new: &Self) -> Self {
        let answer = |record: &Self, index: usize| record.latest.answers.get(index).cloned().unwrap_or_default();
        let answers = (0..self.latest.answers.len().max(new.latest.answers.len()))
            .map(|index| changed(answer(&self, index), &answer(old, index), &answer(new, index)))
            .collect();
        Self {
            latest: Attempt {
                answers,
                program: changed(self.latest.program, &old.latest.program, &new.latest.program),
                schedule: changed(self.latest.schedule, &old.latest.schedule, &new.latest.schedule),
                settings: changed(self.latest.settings, &old.latest.settings, &new.latest.settings),
            },
            has_run: self.has_run || new.has_run,
            hints: self.hints.max(new.hints),
            passed: self.passed || new.passed,
            passing: new.passing.clone().filter(|_| old.passing != new.passing).or(self.passing),
            student: if new.student.is_empty() { self.student } else { new.student.clone() },
        }
    }

    /// The edited programs that are here, and nowhere in another record.
    pub fn programs_missing_from(&self, other: &Self) -> Vec<&str> {
        fn programs(record: &Record) -> impl Iterator<Item = &str> {
            [&record.latest].into_iter().chain(&record.passing).filter_map(|attempt| attempt.program.as_deref())
        }
        let mut missing: Vec<&str> = programs(self).filter(|own| programs(other).all(|kept| kept != *own)).collect();
        missing.dedup();
        missing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_program(program: &str) -> Record {
        Record { latest: Attempt { program: Some(program.to_owned()), ..Attempt::default() }, ..Record::default() }
    }

    #[test]
    fn a_change_in_one_tab_keeps_the_work_of_another() {
        let mut solved = Record { passed: true, ..with_program("solved") }.migrated();
        solved.latest.answers = vec!["4".to_owned()];
        let mut steered = Record { hints: 1, ..Record::default() };
        steered.latest.schedule = "v1:h0".to_owned();
        steered.latest.answers = vec![String::new(), "no".to_owned()];

        let both = solved.clone().with_changes(&Record::default(), &steered);
        assert_eq!((both.passed, both.hints, &both.passing), (true, 1, &solved.passing));
        assert_eq!((both.latest.program.as_deref(), both.latest.schedule.as_str()), (Some("solved"), "v1:h0"));
        assert_eq!(both.latest.answers, ["4", "no"]);
    }

    #[test]
    fn the_program_that_passed_outlives_an_edit_and_a_restart() {
        let solved = Record { passed: true, ..with_program("solved") }.migrated();
        let edited = solved.clone().with_changes(&Record::default(), &with_program("broken"));
        assert_eq!(edited.programs_missing_from(&solved), ["broken"]);
        assert_eq!(edited.restarted().migrated().passing, Some(solved.latest));
    }
}
