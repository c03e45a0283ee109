//! `millpond lesson`.

use crate::input::Input;
use crate::{Status, output};
use anyhow::{Result, anyhow, bail};
use millpond_lessons::{Lesson, Submission, answers, audit, course, for_students, seed_of};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A lesson's file, or the id of a built-in one, to print. With none, list the built-in ones
    lesson: Option<PathBuf>,
    /// Print it without its solution and cheats
    #[arg(long, group = "action", requires = "lesson")]
    for_students: bool,
    /// Print its starting program
    #[arg(long, group = "action", requires = "lesson")]
    program: bool,
    /// Print the answers to its predictions, and its solution
    #[arg(long, group = "action", requires = "lesson")]
    key: bool,
    /// Test that its solution passes, and that its starting program and the cheats fail
    #[arg(long, group = "action", requires = "lesson")]
    audit: bool,
    /// Seeds for --program, --key and --audit, between commas: numbers, or names that stand for
    /// them
    #[arg(
        long = "seed",
        value_name = "SEEDS",
        value_delimiter = ',',
        default_value = "0",
        conflicts_with = "for_students"
    )]
    seeds: Vec<String>,
}

/// A lesson's text, before a seed is chosen.
pub struct LessonFile(Input);

impl LessonFile {
    /// A file wins over a built-in lesson of the same name, but a folder of submissions does not.
    pub fn open(path: &Path) -> Result<Self> {
        match course().iter().find(|(id, _)| path == Path::new(id)) {
            Some(&(id, text)) if !path.is_file() => {
                Ok(Self(Input { name: id.to_owned(), text: text.to_owned() }))
            }
            _ if path.exists() || path == Path::new("-") => Input::read(path).map(Self),
            _ => bail!(
                "{} is neither a file nor a built-in lesson. `millpond lesson` lists those",
                path.display()
            ),
        }
    }

    pub fn parse(&self, seed: u64) -> Result<Lesson> {
        Lesson::parse(&self.0.text, seed).map_err(|error| anyhow!(error.in_file(&self.0.name)))
    }
}

pub fn lesson(arguments: &Arguments, as_json: bool) -> Result<Status> {
    let Some(path) = &arguments.lesson else { return list(as_json) };
    let source = LessonFile::open(path)?;
    let parse = |name| source.parse(seed_of(name)).map(|lesson| (name, lesson));
    let lessons =
        arguments.seeds.iter().map(String::as_str).map(parse).collect::<Result<Vec<_>>>()?;
    if arguments.key {
        return print_keys(&lessons, as_json);
    }
    if arguments.audit {
        return print_audits(&lessons, as_json);
    }
    let (member, text) = match &lessons[..] {
        [(_, lesson)] if arguments.program => ("program", lesson.program.clone()),
        _ if arguments.program => bail!("--program takes one seed"),
        _ if arguments.for_students => ("markdown", for_students(&source.0.text)?),
        _ => ("markdown", source.0.text.clone()),
    };
    match as_json {
        true => output::print_json(&json!({ "lesson": lessons[0].1.id, member: text }))?,
        false => output::print_data(&text)?,
    }
    Ok(Status::Fine)
}

fn show(as_json: bool, object: &serde_json::Value, text: &str) -> Result<Status> {
    if as_json { output::print_json(object) } else { output::print(text) }.map(|()| Status::Fine)
}

fn list(as_json: bool) -> Result<Status> {
    let mut rows = Vec::new();
    let mut text = String::new();
    let width = course().iter().map(|(id, _)| id.len()).max().unwrap_or(0);
    for (id, markdown) in course() {
        let Lesson { title, is_seeded, .. } = Lesson::parse(markdown, 0)?;
        text += &format!("{id:width$}  {title}{}\n", if is_seeded { " (seeded)" } else { "" });
        rows.push(json!({ "id": id, "title": title, "is_seeded": is_seeded }));
    }
    show(as_json, &json!({ "lessons": rows }), &text)
}

fn heading(name: &str, lesson: &Lesson) -> String {
    match lesson.seed.to_string() {
        _ if !lesson.is_seeded => format!("{}\n", lesson.title),
        seed if seed == name => format!("{}, seed {seed}\n", lesson.title),
        seed => format!("{}, for {name} (seed {seed})\n", lesson.title),
    }
}

fn print_keys(lessons: &[(&str, Lesson)], as_json: bool) -> Result<Status> {
    let mut keys = Vec::new();
    let mut pages = Vec::new();
    for (name, lesson) in lessons {
        let marks =
            pollster::block_on(answers(lesson, &Submission::new(lesson, ""), &Default::default()));
        let mut page = heading(name, lesson);
        let mut rows = Vec::new();
        for ((number, prediction), mark) in (1..).zip(&lesson.predictions).zip(marks) {
            let question = prediction.question.plain_text();
            page += &format!("{number}. {question}\n   Answer: {}\n", mark.answer);
            rows.push(json!({ "question": question, "answer": mark.answer }));
        }
        if let Some(Submission { program, schedule, .. }) = &lesson.solution {
            page += &format!("Solution (schedule {schedule}):\n");
            page.extend(
                program.lines().map(|line| format!("   {line}").trim_end().to_owned() + "\n"),
            );
        }
        keys.push(json!({
            "name": name,
            "seed": lesson.seed,
            "predictions": rows,
            "solution": lesson.solution,
        }));
        pages.push(page);
    }
    show(as_json, &json!({ "keys": keys }), &pages.join("\n"))
}

fn print_audits(lessons: &[(&str, Lesson)], as_json: bool) -> Result<Status> {
    let mut rows = Vec::new();
    let mut text = String::new();
    let mut status = Status::Fine;
    for (name, lesson) in lessons {
        text += &heading(name, lesson);
        for trial in pollster::block_on(audit(lesson, &Default::default())) {
            status = if trial.holds { status } else { Status::Problem };
            text += &format!(
                "{}  {}: {}\n",
                if trial.holds { "ok  " } else { "FAIL" },
                trial.claim,
                trial.detail
            );
            rows.push(json!({
                "seed": lesson.seed,
                "claim": trial.claim,
                "holds": trial.holds,
                "detail": trial.detail,
            }));
        }
    }
    show(as_json, &json!({ "trials": rows }), &text).map(|_| status)
}
