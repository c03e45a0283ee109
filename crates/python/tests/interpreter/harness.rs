//! An embedder that keeps what it is told.

use millpond_python::*;
use std::cell::RefCell;
use std::rc::Rc;

pub struct Bench {
    pub progress: Rc<Progress>,
    pub files: Vec<(String, String)>,
    pub libraries: Vec<(&'static str, Library)>,
    pub output: RefCell<String>,
    pub notes: RefCell<Vec<String>>,
    /// The lines on which an unknown number decided something.
    pub assumed: RefCell<Vec<u32>>,
}

impl Embedder for Bench {
    fn find_module(&self, name: &str) -> Option<ModuleSource> {
        if let Some((_, library)) = self.libraries.iter().find(|(own, _)| *own == name) {
            return Some(ModuleSource::Library(*library));
        }
        let stem = name.replace('.', "/");
        let package = format!("{stem}/__init__.py");
        let (file, text) =
            self.files.iter().find(|(it, _)| *it == package || *it == format!("{stem}.py"))?;
        Some(ModuleSource::User {
            file: file.clone(),
            text: text.clone(),
            is_package: *file == package,
        })
    }

    fn write(&self, output: Output, text: &str) -> Outcome<()> {
        if output == Output::Stdout {
            self.output.borrow_mut().push_str(text);
        }
        Ok(())
    }

    fn note(&self, text: &str) {
        self.notes.borrow_mut().push(text.to_owned());
    }

    fn assumed(&self) {
        self.assumed.borrow_mut().push(self.progress.line());
    }
}

pub struct Ending {
    pub output: String,
    pub problem: Option<Problem>,
    pub notes: Vec<String>,
    pub assumed: Vec<u32>,
}

impl Ending {
    /// The output of a program that must have ended well.
    #[track_caller]
    pub fn printed(self) -> String {
        if let Some(problem) = self.problem {
            panic!("{}\nafter this output:\n{}", problem.render("main.py"), self.output);
        }
        self.output
    }

    #[track_caller]
    pub fn problem(self) -> Problem {
        self.problem.expect("the program should have failed")
    }
}

impl Bench {
    pub fn new(max_steps: u64) -> Self {
        Self {
            progress: Progress::new(max_steps),
            files: Vec::new(),
            libraries: Vec::new(),
            output: RefCell::default(),
            notes: RefCell::default(),
            assumed: RefCell::default(),
        }
    }

    pub fn with_file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.to_owned(), text.to_owned()));
        self
    }

    pub fn with_library(mut self, name: &'static str, library: Library) -> Self {
        self.libraries.push((name, library));
        self
    }

    pub fn run(self, source: &str) -> Ending {
        let bench = Rc::new(self);
        pollster::block_on(isolated(async {
            let vm = Vm::new(bench.clone(), bench.progress.clone());
            let problem = match vm.run_main("main.py", source).await {
                Ok(()) => None,
                Err(fault) => Problem::describe(&vm, &fault).await,
            };
            let output = bench.output.take();
            vm.close();
            Ending { output, problem, notes: bench.notes.take(), assumed: bench.assumed.take() }
        }))
    }
}

impl Default for Bench {
    fn default() -> Self {
        Self::new(4_000_000)
    }
}
