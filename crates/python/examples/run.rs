//! Runs a Python file with the interpreter alone: `cargo run --example run FILE.py [ARGS...]`.
//! `MAX_STEPS` in the environment sets the step limit. The status is 1 for an exception, and 2 for
//! a refusal.

use millpond_python::{
    Embedder, ModuleSource, Outcome, Output, Problem, ProblemKind, Progress, Vm, isolated,
};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

struct Terminal {
    folder: PathBuf,
    arguments: Vec<String>,
}

impl Embedder for Terminal {
    fn find_module(&self, name: &str) -> Option<ModuleSource> {
        let stem = name.replace('.', "/");
        let candidates = [(format!("{stem}/__init__.py"), true), (format!("{stem}.py"), false)];
        candidates.into_iter().find_map(|(file, is_package)| {
            let text = std::fs::read_to_string(self.folder.join(&file)).ok()?;
            Some(ModuleSource::User { file, text, is_package })
        })
    }

    fn write(&self, output: Output, text: &str) -> Outcome<()> {
        // As with any filter, a reader that has gone away is no error of the program's.
        _ = match output {
            Output::Stdout => std::io::stdout().write_all(text.as_bytes()),
            Output::Stderr => std::io::stderr().write_all(text.as_bytes()),
        };
        Ok(())
    }

    fn arguments(&self) -> Vec<String> {
        self.arguments.clone()
    }

    fn note(&self, text: &str) {
        eprintln!("note: {text}");
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let file = arguments.first().cloned().unwrap_or_default();
    let Ok(source) = std::fs::read_to_string(&file) else {
        eprintln!("usage: run FILE.py [ARGS...]");
        return ExitCode::from(2);
    };
    let folder = Path::new(&file).parent().map(Path::to_owned).unwrap_or_default();
    let max_steps = std::env::var("MAX_STEPS").ok().and_then(|steps| steps.parse().ok());
    let problem = pollster::block_on(isolated(async {
        let progress = Progress::new(max_steps.unwrap_or(4_000_000_000));
        let vm = Vm::new(Rc::new(Terminal { folder, arguments }), progress);
        let fault = vm.run_main(&file, &source).await.err()?;
        Problem::describe(&vm, &fault).await
    }));
    let Some(problem) = problem else { return ExitCode::SUCCESS };
    eprintln!("{}", problem.render(&file));
    ExitCode::from(if matches!(problem.kind, ProblemKind::Refused(_)) { 2 } else { 1 })
}
