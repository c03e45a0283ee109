//! `millpond grade` and `millpond lesson`, as an instructor uses them.

use millpond_lessons::{Lesson, course, seed_of, submission_file_name};
use serde_json::Value;
use std::process::Command;
use tempfile::TempDir;

struct Desk(TempDir);

struct Reply {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let desk = Self(TempDir::new().unwrap());
        for (name, content) in files {
            let path = desk.0.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        desk
    }

    fn run(&self, line: &str) -> Reply {
        let mut command = Command::new(env!("CARGO_BIN_EXE_millpond"));
        let output = command.args(line.split(' ')).current_dir(&self.0).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Reply {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    fn column(&self, member: &str) -> Vec<Value> {
        self.json()["submissions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row[member].clone())
            .collect()
    }
}

fn markdown(id: &str) -> &'static str {
    course().iter().find(|(known, _)| *known == id).unwrap().1
}

fn lesson(id: &str, seed: u64) -> Lesson {
    Lesson::parse(markdown(id), seed).unwrap()
}

#[test]
fn a_folder_is_graded_to_its_end_whatever_is_in_it() {
    let lesson = lesson("fragmentation", 0);
    let mut saved = lesson.solution.unwrap();
    saved.answers = vec!["No".to_owned(), "none".to_owned()];
    let windows = format!("\u{feff}{}", saved.program.replace('\n', "\r\n"));
    let desk = Desk::with(&[
        ("class/.DS_Store", b"\0"),
        ("class/a.py", b"while True: pass"),
        ("class/b.json", &saved.to_json().as_bytes()[..40]),
        ("class/c.docx", b"PK\x03\x04\xff\xfe"),
        ("class/d.py", lesson.program.as_bytes()),
        ("class/e/work.py", windows.as_bytes()),
        ("class/f.json", saved.to_json().as_bytes()),
    ]);
    let reply = desk.run("grade fragmentation class gone.py --max-steps 100000 --json");
    assert_eq!(reply.status, 1);
    assert_eq!(reply.column("passed"), [false, false, false, false, true, true, false]);
    let causes = [
        "limit of 100,000 steps",
        "damaged",
        "not UTF-8",
        "OutOfMemoryError",
        "is met",
        "is met",
        "cannot read",
    ];
    for (reason, cause) in reply.column("reason").iter().zip(causes) {
        assert!(reason.as_str().unwrap().contains(cause), "{reason}");
    }
    let reply = desk.run("grade fragmentation class/f.json");
    assert_eq!(
        (reply.status, &*reply.stdout),
        (0, "pass  class/f.json, 1 of 2 predictions right\n1 of 1 passed.\n")
    );
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let names = ["=1+1.py", "@x.py", "007", "1e5", "MAR1", "3.10", "Zoë,b;=c.py"];
    let reply = Desk::with(&names.map(|name| (name, &b""[..])))
        .run(&format!("grade rounding --csv {}", names.join(" ")));
    let mut table = csv::Reader::from_reader(reply.stdout.as_bytes());
    assert_eq!(
        table.headers().unwrap().iter().take(3).collect::<Vec<_>>(),
        ["file", "passed", "reason"]
    );
    let rows: Vec<_> = table.records().map(Result::unwrap).collect();
    let files: Vec<&str> = rows.iter().map(|row| &row[0]).collect();
    assert_eq!(files, ["'=1+1.py", "'@x.py", "'007", "'1e5", "'MAR1", "'3.10", "Zoë,b;=c.py"]);
    assert!(rows.iter().all(|row| &row[1] == "false" && row[2].starts_with("Not met")));
}

#[test]
fn a_fixed_seed_cannot_be_swapped_for_another() {
    let solved = |seed| lesson("practice-padding", seed).solution.unwrap();
    let desk = Desk::with(&[
        ("in/Ada.json", solved(seed_of("ada")).to_json().as_bytes()),
        ("in/bob.json", solved(5).to_json().as_bytes()),
        ("in/cy.py", solved(seed_of("cy")).program.as_bytes()),
    ]);
    let passes =
        |flags: &str| desk.run(&format!("grade practice-padding in {flags}")).column("passed");
    assert_eq!(passes("--json"), [true, true, false]);
    assert_eq!(passes("--json --seed-from-name"), [true, false, true]);
    assert_eq!(passes("--json --seed 5"), [false, true, false]);
}

#[test]
fn a_name_that_no_file_can_have_still_gives_its_seed() {
    let files = ["CS/2026/7", "Ada \"Countess\" King", ".dot"].map(|name| {
        let own = lesson("practice-padding", seed_of(name));
        (format!("in/{}", submission_file_name(&own, name)), own.solution.unwrap().to_json())
    });
    let desk = Desk::with(&files.each_ref().map(|(name, saved)| (name.as_str(), saved.as_bytes())));
    assert_eq!(
        desk.run("grade practice-padding in --seed-from-name --json").column("passed"),
        [true; 3]
    );
}

#[test]
fn a_lesson_whose_solution_would_reach_students_is_refused() {
    for (wrong, cause) in
        [("### Model solution", "is not a section"), ("```python\n## Solution", "is not closed")]
    {
        let text = markdown("rounding").replace("## Solution", wrong);
        let line = 1 + markdown("rounding").lines().position(|line| line == "## Solution").unwrap();
        let desk = Desk::with(&[("own.md", text.as_bytes())]);
        for reply in
            ["--for-students", "--audit"].map(|flag| desk.run(&format!("lesson own.md {flag}")))
        {
            assert_eq!((reply.status, &*reply.stdout), (2, ""));
            assert!(
                reply.stderr.contains(&format!("own.md:{line}:")) && reply.stderr.contains(cause),
                "{}",
                reply.stderr
            );
        }
    }
}

#[test]
fn what_cannot_be_done_has_status_2_and_a_cause() {
    let broken = markdown("rounding").replace("same work", "some work");
    let line = 1 + broken.lines().position(|line| line == "some work").unwrap();
    let desk = Desk::with(&[("own.md", broken.as_bytes()), ("a.py", b""), ("empty/.keep", b"")]);
    for (command, cause) in [
        ("grade own.md a.py", format!("own.md:{line}: `some work` is not a goal")),
        ("lesson own.md --for-students", format!("own.md:{line}:")),
        ("grade a.py own.md", "a.py:1: a lesson begins with".to_owned()),
        ("grade roundign a.py", "neither a file nor a built-in lesson".to_owned()),
        ("grade rounding empty", "no files in empty".to_owned()),
    ] {
        let reply = desk.run(command);
        assert!(
            reply.status == 2 && reply.stdout.is_empty() && reply.stderr.contains(&cause),
            "{}",
            reply.stderr
        );
    }
}

#[test]
fn lessons_are_listed_printed_exported_and_keyed() {
    let desk = Desk::with(&[]);
    assert_eq!(desk.run("lesson").stdout.lines().count(), course().len());
    assert_eq!(desk.run("lesson --json").json()["lessons"][0]["id"], course()[0].0);
    assert_eq!(desk.run("lesson rounding").stdout, markdown("rounding"));
    assert_eq!(
        Lesson::parse(&desk.run("lesson rounding --for-students").stdout, 0).unwrap().solution,
        None
    );
    assert_eq!(
        desk.run("lesson practice-pools --program --seed 4").stdout,
        lesson("practice-pools", 4).program
    );
    assert!(desk.run("lesson rounding --key").stdout.contains("Answer: 10 KiB"));
    let keys = desk.run("lesson practice-padding --key --seed 1,ada --json").json()["keys"].clone();
    assert_eq!(keys[1]["seed"], seed_of("ada"));
    assert_ne!(keys[0]["predictions"][0]["answer"], keys[1]["predictions"][0]["answer"]);
}

#[test]
fn an_audit_finds_a_goal_that_deleting_the_work_would_meet() {
    let weak = markdown("why-pool").replace("same work", "").replace("same values", "");
    let desk = Desk::with(&[("weak.md", weak.as_bytes())]);
    assert_eq!(desk.run("lesson why-pool --audit").status, 0);
    let reply = desk.run("lesson weak.md --audit");
    assert!(
        reply.status == 1 && reply.stdout.contains("FAIL  An empty program fails"),
        "{}",
        reply.stdout
    );
}
