//! Times the programs in `benches/programs` here and under CPython, whose path is in `PYTHON`.
//! Each figure is the best of a few runs, and the outputs must agree.

use millpond_python::{Embedder, ModuleSource, Outcome, Output, Progress, Vm, isolated};
use std::cell::RefCell;
use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::time::Instant;

const RUNS: usize = 5;

type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Capture(RefCell<String>);

impl Embedder for Capture {
    fn find_module(&self, _: &str) -> Option<ModuleSource> {
        None
    }

    fn write(&self, _: Output, text: &str) -> Outcome<()> {
        self.0.borrow_mut().push_str(text);
        Ok(())
    }
}

fn run_here(source: &str) -> Fallible<String> {
    let capture = Rc::new(Capture::default());
    pollster::block_on(isolated(async {
        let vm = Vm::new(capture.clone(), Progress::new(u64::MAX));
        let outcome = vm.run_main("main.py", source).await.map_err(|fault| format!("{fault:?}"));
        vm.close();
        outcome
    }))?;
    Ok(capture.0.take())
}

fn run_in_cpython(source: &str) -> Fallible<String> {
    let python = std::env::var_os("PYTHON").unwrap_or_else(|| "python3".into());
    Ok(String::from_utf8(Command::new(python).args(["-c", source]).output()?.stdout)?)
}

/// The least seconds, and the output.
fn best(run: fn(&str) -> Fallible<String>, source: &str) -> Fallible<(f64, String)> {
    let mut least = f64::INFINITY;
    let mut output = String::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        output = run(source)?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok((least, output))
}

fn main() -> Fallible<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs");
    let mut paths =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Fallible<Vec<_>>>()?;
    paths.sort();
    let (empty, _) = best(run_here, "")?;
    let (start_up, _) = best(run_in_cpython, "")?;
    println!("An empty program takes {:.0} µs. CPython's start-up is not counted.\n", empty * 1e6);
    println!("| Program | Millpond | CPython | Ratio |\n|---|---|---|---|");
    for path in paths {
        let name = path.file_stem().unwrap_or_default().display();
        let source = std::fs::read_to_string(&path)?;
        let (ours, output) = best(run_here, &source)?;
        let (whole, expected) = best(run_in_cpython, &source)?;
        if output != expected {
            return Err(format!("{name} printed {output:?}, and under CPython {expected:?}").into());
        }
        let theirs = whole - start_up;
        println!("| {name} | {ours:.2} s | {theirs:.2} s | {:.1} |", ours / theirs);
    }
    Ok(())
}
