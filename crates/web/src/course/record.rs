//! The work done on one lesson, as it is stored.

use millpond_core::alloc::AllocatorSettings;
use millpond_files::Project;
use millpond_lessons::{Lesson, Submission, edition};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

/// All that a check judges.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub answers: Vec<String>,
    /// Absent until it is edited, so that it follows later releases.
    pub program: Option<Project>,
    /// Empty for the timed one.
    pub schedule: String,
    pub settings: AllocatorSettings,
}

impl Attempt {
    pub fn of(work: &Submission, lesson: &Lesson) -> Self {
        Self {
            answers: work.answers.clone(),
            program: work.project().ok().filter(|own| own.as_plain() != Some(&lesson.program)),
            schedule: Some(work.schedule.clone())
                .filter(|schedule| schedule != "timed")
                .unwrap_or_default(),
            settings: work.settings.clone(),
        }
    }

    pub fn submission(&self, lesson: &Lesson) -> Submission {
        let mut work = match &self.program {
            Some(project) => Submission::of_project(lesson, project),
            None => Submission::new(lesson, &lesson.program),
        };
        work.answers = self.answers.clone();
        work.settings = self.settings.clone();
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
    /// The last attempt that passed here, and then any that are said to have passed elsewhere. A
    /// file, a link or an earlier release may be wrong about that, so each is checked again before
    /// use.
    #[serde(deserialize_with = "few")]
    pub passing: Vec<Attempt>,
    /// The name or number that a practice problem's seed came from.
    pub student: String,
    /// The lesson's [`edition`] that all of the above is about. A pass in any edition counts.
    #[serde(skip_serializing_if = "is_first")]
    pub edition: u32,
    /// The attempts at earlier editions.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "few")]
    pub earlier: Vec<Attempt>,
}

/// Merging two lists compares each attempt with every other.
fn few<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Attempt>, D::Error> {
    const MAX_ATTEMPTS: usize = 1_000;
    let attempts = Vec::deserialize(source)?;
    if attempts.len() > MAX_ATTEMPTS {
        return Err(D::Error::custom("one lesson's attempts pass the limit of 1,000"));
    }
    Ok(attempts)
}

fn is_first(edition: &u32) -> bool {
    *edition == 0
}

/// Each once, in order, and none that is blank.
fn distinct(attempts: impl Iterator<Item = Attempt>) -> Vec<Attempt> {
    attempts.fold(Vec::new(), |mut kept, attempt| {
        if attempt != Attempt::default() && !kept.contains(&attempt) {
            kept.push(attempt);
        }
        kept
    })
}

fn changed<T: Clone + PartialEq>(own: T, old: &T, new: &T) -> T {
    if old == new { own } else { new.clone() }
}

impl Record {
    /// A record may say that it passed and not with what. Its latest attempt is then the only
    /// candidate.
    pub fn migrated(mut self) -> Self {
        if self.passed && self.passing.is_empty() && self.edition == 0 {
            self.passing.push(self.latest.clone());
        }
        self
    }

    /// The first version of saved work that can hold all of it.
    pub fn version(&self) -> u32 {
        if self.edition > 0 {
            return 2;
        }
        let attempts = self.passing.iter().chain(&self.earlier).chain([&self.latest]);
        attempts.flat_map(|attempt| &attempt.program).map(Project::version).max().unwrap_or(1)
    }

    /// Sets aside work on an earlier edition, whose answers and program would not fit the lesson.
    pub fn in_edition_of(self, record_key: &str) -> Self {
        let edition = edition(split_key(record_key).0);
        if self.edition >= edition {
            return self;
        }
        let earlier = distinct(self.earlier.into_iter().chain(self.passing).chain([self.latest]));
        Self { passed: self.passed, student: self.student, edition, earlier, ..Self::default() }
    }

    /// What "Start again" leaves.
    pub fn restarted(self) -> Self {
        Self {
            passed: self.passed,
            passing: self.passing,
            student: self.student,
            edition: self.edition,
            earlier: self.earlier,
            ..Self::default()
        }
    }

    /// This, with each part that differs between two others as it is in the second. A pass is never
    /// taken back.
    pub fn with_changes(self, old: &Self, new: &Self) -> Self {
        let answer = |record: &Self, index: usize| {
            record.latest.answers.get(index).cloned().unwrap_or_default()
        };
        let answers = (0..self.latest.answers.len().max(new.latest.answers.len()))
            .map(|index| changed(answer(&self, index), &answer(old, index), &answer(new, index)))
            .collect();
        let added = new.passing.iter().filter(|attempt| !old.passing.contains(attempt));
        let is_untouched = |own: &&Attempt| old.passing.contains(own) == new.passing.contains(own);
        let passing = added.chain(self.passing.iter().filter(is_untouched)).cloned().collect();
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
            passing,
            student: if new.student.is_empty() { self.student } else { new.student.clone() },
            edition: self.edition.max(new.edition),
            earlier: distinct(self.earlier.into_iter().chain(new.earlier.iter().cloned())),
        }
    }

    /// The edited program, unless the other record has it too.
    pub fn program_lost_in(&self, other: &Self) -> Option<&Project> {
        self.latest.program.as_ref().filter(|_| self.latest.program != other.latest.program)
    }
}

/// The lesson's key and the seed, if any, in the key that a record is stored under.
pub fn split_key(record_key: &str) -> (&str, Option<&str>) {
    record_key.split_once(':').map_or((record_key, None), |(lesson, seed)| (lesson, Some(seed)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_program(program: &str) -> Record {
        Record {
            latest: Attempt { program: Some(Project::plain(program)), ..Attempt::default() },
            ..Record::default()
        }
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
        assert_eq!(
            (
                both.latest.program.as_ref().and_then(Project::as_plain),
                both.latest.schedule.as_str()
            ),
            (Some("solved"), "v1:h0")
        );
        assert_eq!(both.latest.answers, ["4", "no"]);
    }

    #[test]
    fn a_record_with_thousands_of_attempts_is_refused() {
        let with = |count| format!(r#"{{"earlier": [{}]}}"#, vec!["{}"; count].join(","));
        assert!(serde_json::from_str::<Record>(&with(1_000)).is_ok());
        assert!(serde_json::from_str::<Record>(&with(1_001)).is_err());
    }

    #[test]
    fn the_program_that_passed_outlives_an_edit_and_a_restart() {
        let solved = Record { passed: true, ..with_program("solved") }.migrated();
        let edited = solved.clone().with_changes(&Record::default(), &with_program("broken"));
        assert_eq!(edited.program_lost_in(&solved), Some(&Project::plain("broken")));
        assert_eq!(edited.restarted().migrated().passing, [solved.latest]);
    }

    #[test]
    fn work_on_a_rewritten_lesson_is_set_aside_once_and_never_lost() {
        let stored = r#"{"program": "edited", "answers": ["949 MiB"], "has_run": true, "hints": 3,
            "passed": true, "passing": [{"program": "solved"}], "student": "Ada"}"#;
        let old: Record = serde_json::from_str(stored).unwrap();
        assert_eq!(old.clone().in_edition_of("rounding"), old);

        let moved = old.clone().in_edition_of("practice-training:7");
        assert_eq!(moved.earlier, [old.passing[0].clone(), old.latest]);
        assert_eq!((moved.passed, moved.has_run, moved.hints), (true, false, 0));
        assert_eq!(moved.version(), 2, "an earlier release would drop `earlier`");
        assert_eq!((&moved.latest, moved.student.as_str()), (&Attempt::default(), "Ada"));

        let edited = moved.clone().with_changes(&Record::default(), &with_program("new"));
        let saved: Record = serde_json::from_str(&serde_json::to_string(&edited).unwrap()).unwrap();
        assert_eq!(saved.migrated().in_edition_of("practice-training:7"), edited);
        let imported = edited.with_changes(&Record::default(), &moved);
        assert_eq!(imported.restarted(), moved);
    }

    #[test]
    fn a_new_pass_replaces_those_that_its_tab_knew_and_no_others() {
        let passed = |programs: &[&str]| Record {
            passing: programs.iter().map(|program| with_program(program).latest).collect(),
            ..Record::default()
        };
        let merged =
            passed(&["imported", "old"]).with_changes(&passed(&["old"]), &passed(&["new"]));
        assert_eq!(merged, passed(&["new", "imported"]));
    }
}
