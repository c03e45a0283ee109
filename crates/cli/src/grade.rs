//! `millpond grade`.

use crate::input::Input;
use crate::lesson::LessonFile;
use crate::{Status, output};
use anyhow::{Result, anyhow, ensure};
use millpond_lessons::{Lesson, Outcome, Submission, check, seed_of, student_of_file};
use millpond_script::{DEFAULT_MAX_STEPS, Options};
use serde_json::{Value, json};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

const COLUMNS: [&str; 8] =
    ["file", "passed", "reason", "seed", "goals_met", "goal_count", "correct", "question_count"];

#[derive(clap::Args)]
pub struct Arguments {
    /// A lesson's file, or the id of a built-in one
    lesson: PathBuf,
    /// Plain programs, submissions saved from the page, or folders of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print a table for a spreadsheet
    #[arg(long)]
    csv: bool,
    /// Accept only work on this seed: a number, or a name that stands for one
    #[arg(long)]
    seed: Option<String>,
    /// Accept only work on the seed that its file's name stands for, as `ada` in ada.json or
    /// ada.LESSON.json
    #[arg(long, conflicts_with = "seed")]
    seed_from_name: bool,
    /// Fail a run that needs more steps; one is about a simple line of Python
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_STEPS)]
    max_steps: u64,
}

struct Row {
    file: String,
    /// The lesson as it was set for this student, and how they did; or why the file could not be
    /// judged.
    result: Result<(Lesson, Outcome)>,
}

pub fn grade(arguments: &Arguments, as_json: bool) -> Result<Status> {
    ensure!(!(as_json && arguments.csv), "choose either --csv or --json");
    let source = LessonFile::open(&arguments.lesson)?;
    let lesson = source.parse(0)?;
    let mut rows = Vec::new();
    for path in submissions(&arguments.files)? {
        // Even a bug of ours that one file meets must not cost the class its marks.
        let result = catch_unwind(AssertUnwindSafe(|| judge(arguments, &source, &path)));
        let result = result
            .unwrap_or_else(|_| Err(anyhow!("Millpond crashed on this file. That is our bug")));
        let row = Row { file: path.display().to_string(), result };
        if !as_json && !arguments.csv {
            output::print(&row.line())?;
        }
        rows.push(row);
    }
    let passes = rows.iter().filter(|row| row.passed()).count();
    let records = || rows.iter().map(|row| row.record(&lesson)).collect::<Vec<_>>();
    match (as_json, arguments.csv) {
        (true, _) => output::print_json(&json!({ "lesson": lesson.id, "submissions": records() }))?,
        (_, true) => output::print(&table(&records())?)?,
        _ => output::print(&format!("{passes} of {} passed.\n", rows.len()))?,
    }
    Ok(if passes == rows.len() { Status::Fine } else { Status::Problem })
}

/// Every file, with those of each folder in the order of their names. Hidden files and links in a
/// folder are not work.
fn submissions(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let is_hidden =
            |name: &str| name.starts_with('.') || name == "__MACOSX" || name == "__pycache__";
        let walk = walkdir::WalkDir::new(path).min_depth(1).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_hidden(&entry.file_name().to_string_lossy())) {
            match entry {
                Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
                // It gets a row of its own, which says why it cannot be read.
                Err(error) => files.push(error.path().unwrap_or(path).to_owned()),
            }
        }
    }
    ensure!(!files.is_empty(), "there are no files in {}", paths[0].display());
    Ok(files)
}

fn judge(arguments: &Arguments, source: &LessonFile, path: &Path) -> Result<(Lesson, Outcome)> {
    let input = Input::read(path)?;
    let is_saved = Submission::resembles(&input.text)
        || path.extension().is_some_and(|ending| ending == "json");
    let saved = is_saved.then(|| Submission::from_json(&input.text)).transpose();
    let saved = saved.map_err(|error| anyhow!(error.in_file(&input.name)))?;
    let unseeded = source.parse(0)?;
    let name = path
        .file_stem()
        .filter(|_| arguments.seed_from_name)
        .map(|name| student_of_file(&unseeded, &name.to_string_lossy()));
    let fixed = arguments.seed.as_deref().or(name.as_deref()).map(seed_of);
    let lesson = source.parse(fixed.or(saved.as_ref().map(|saved| saved.seed)).unwrap_or(0))?;
    let submission = saved.unwrap_or_else(|| Submission::new(&lesson, &input.text));
    let mut options = Options::default();
    options.max_steps = arguments.max_steps;
    let outcome = pollster::block_on(check(&lesson, &submission, &options));
    Ok((lesson, outcome))
}

impl Row {
    fn outcome(&self) -> Option<&Outcome> {
        self.result.as_ref().ok().map(|(_, outcome)| outcome)
    }

    fn passed(&self) -> bool {
        self.outcome().is_some_and(|outcome| outcome.passed)
    }

    fn reason(&self) -> String {
        self.result.as_ref().map_or_else(
            |error| format!("Not read: {error:#}"),
            |(_, outcome)| outcome.reason.clone(),
        )
    }

    fn seed(&self) -> Option<u64> {
        self.result.as_ref().ok().and_then(|(lesson, _)| lesson.is_seeded.then_some(lesson.seed))
    }

    fn marks(&self) -> Vec<Option<bool>> {
        self.outcome()
            .iter()
            .flat_map(|outcome| &outcome.predictions)
            .map(|mark| mark.correct)
            .collect()
    }

    fn correct(&self) -> usize {
        self.marks().into_iter().filter(|&mark| mark == Some(true)).count()
    }

    fn line(&self) -> String {
        let mut line = format!("{}  {}", if self.passed() { "pass" } else { "FAIL" }, self.file);
        line.extend(self.seed().map(|seed| format!(", seed {seed}")));
        if self.marks().iter().any(Option::is_some) {
            line += &format!(", {} of {} predictions right", self.correct(), self.marks().len());
        }
        if !self.passed() {
            line += &format!(": {}", self.reason());
        }
        // A student chooses the name and the error's text, which must not pass for a row of their
        // own.
        output::one_line(&line) + "\n"
    }

    fn record(&self, lesson: &Lesson) -> Value {
        let goals = self.outcome().map_or(&[][..], |outcome| &outcome.goals);
        json!({
            "file": self.file,
            "passed": self.passed(),
            "reason": self.reason(),
            "seed": self.seed(),
            "goals_met": goals.iter().filter(|goal| goal.met).count(),
            "goal_count": lesson.goals().len(),
            "correct": self.correct(),
            "question_count": lesson.predictions.len(),
            "goals": goals,
            "predictions": self.outcome().map_or(&[][..], |outcome| &outcome.predictions),
        })
    }
}

/// A spreadsheet runs a cell that begins with `=`, `+`, `-` or `@`, and turns one such as `007` or
/// `MAR1` into a number.
fn cell(value: &Value) -> String {
    let Some(text) = value.as_str() else {
        return if value.is_null() { String::new() } else { value.to_string() };
    };
    let is_formula = text.starts_with(|c: char| "=+-@＝＋－＠".contains(c) || c.is_whitespace());
    let is_text = text
        .rsplit_once('.')
        .is_some_and(|(_, end)| end.is_empty() || end.chars().all(char::is_alphabetic));
    let is_safe = !is_formula && (is_text || text.len() > 30) && text.parse::<f64>().is_err();
    format!("{}{}", if is_safe { "" } else { "'" }, text.replace(char::is_control, " "))
}

fn table(records: &[Value]) -> Result<String> {
    // Quoted text stays in one cell where a spreadsheet also splits at semicolons.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    records
        .iter()
        .try_for_each(|record| writer.write_record(COLUMNS.map(|column| cell(&record[column]))))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}
