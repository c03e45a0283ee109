//! What ended a run early, and where.

use crate::compile::code::Origin;
use crate::exceptions::{ModuleNotFoundError, NameError, SystemExit};
use crate::fault::{Cause, Fault, Refusal};
use crate::objects::traceback;
use crate::progress::Place;
use crate::value::{Object, Value};
use crate::vm::Vm;
use crate::{import, missing, ops};
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use std::fmt::Write;
use std::rc::Rc;

const MAX_MESSAGE_BYTES: usize = 4_000;
const MOST_CALLERS: usize = 12;

/// Whether the program failed by itself, or Millpond would not go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProblemKind {
    /// The program raised an exception of this class, and nothing caught it.
    Exception(String),
    /// Millpond ended the run. No `except` can catch this.
    Refused(Refusal),
}

/// What ended a run early, and the place in the source that is to blame.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// An exception or a refusal.
    pub kind: ProblemKind,
    /// Without the exception's class. It is cut at about 4,000 bytes.
    pub message: String,
    /// From 1; 0 if no line is to blame.
    pub line: u32,
    /// The characters of that line that are to blame, from 0.
    pub columns: std::ops::Range<u32>,
    /// The text of that line.
    pub source_line: String,
    /// The file that has the line, unless that is the main one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The calls in the user's code that led to the line, innermost first: the first dozen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<Caller>,
}

/// A line from which a call was made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// `None` for the main file.
    pub file: Option<String>,
    pub line: u32,
    /// The function that the line is in, or `<module>`.
    pub function: String,
}

fn other_file(place: &Place) -> Option<String> {
    (place.origin() != Origin::Main).then(|| place.file().to_owned())
}

/// The stack to show for a refusal. At the step limit, it ends at the loop that did not: the
/// innermost one that accounts for most of what the loops around it have done.
fn blamed_stack(fault: &Fault) -> Vec<Place> {
    let mut stack = fault.0.stack.clone();
    let most = fault.0.loops.iter().map(|(_, work)| *work).max().unwrap_or(0);
    if let Some((head, _)) = fault.0.loops.iter().find(|(_, work)| *work > most / 2) {
        let callers = stack.iter().position(|place| Rc::ptr_eq(&place.code, &head.code));
        stack.truncate(callers.unwrap_or(0));
        stack.push(head.clone());
    }
    stack
}

async fn is_clean_exit(vm: &Vm, error: &Rc<Object>) -> bool {
    error.class().derives_from_native(&SystemExit)
        && matches!(
            ops::attribute(vm, &error.clone().into(), "code").await,
            Ok(Value::None | Value::Int(0) | Value::Bool(false))
        )
}

/// Advice for a `NameError` about a name that could be imported.
fn import_hint(vm: &Vm, message: &str) -> Option<String> {
    let name = message.strip_prefix("name '")?.strip_suffix("' is not defined")?;
    let exists = import::is_standard_module(name) || vm.host().find_module(name).is_some();
    exists.then(|| format!(". Did you forget to import '{name}'?"))
}

impl Problem {
    /// Blames a place, or no line at all.
    pub fn new(kind: ProblemKind, mut message: String, place: Option<&Place>) -> Self {
        if message.len() > MAX_MESSAGE_BYTES {
            message.replace_range(message.floor_char_boundary(MAX_MESSAGE_BYTES).., "…");
        }
        let source = place.map_or("", Place::source);
        let site = place.map(|place| place.site).unwrap_or_default();
        let start = source.floor_char_boundary(site.start as usize);
        let line_start = source[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let text = source[line_start..].lines().next().unwrap_or("");
        let column = |offset: u32| {
            let end = text.floor_char_boundary((offset as usize).saturating_sub(line_start));
            text[..end].chars().count() as u32
        };
        Self {
            kind,
            message,
            line: site.line,
            columns: column(site.start)..column(site.end),
            source_line: text.to_owned(),
            file: place.and_then(other_file),
            callers: Vec::new(),
        }
    }

    /// Blames the innermost place of a stack that is in the user's code.
    fn in_stack(vm: &Vm, kind: ProblemKind, message: String, stack: &[Place]) -> Self {
        let mut places = stack.iter().rev().filter(|place| place.origin().is_users());
        let blamed = places.next().cloned().or_else(|| vm.place());
        let caller = |place: &Place| Caller {
            file: other_file(place),
            line: place.line(),
            function: place.function().to_owned(),
        };
        let callers = places.take(MOST_CALLERS).map(caller).collect();
        Self { callers, ..Self::new(kind, message, blamed.as_ref()) }
    }

    /// What to tell the user of a fault that ended the program. `None` for a clean `SystemExit`.
    ///
    /// A module that could not be found is reported as not modelled, and such a refusal also lists
    /// whatever else the program's text shows to be missing. No other thread runs after this.
    pub async fn describe(vm: &Vm, fault: &Fault) -> Option<Self> {
        vm.end_threads();
        let mut problem = Self::of_fault(vm, fault).await?;
        let main = vm.main_file.borrow().clone();
        if let Some(main) =
            main.filter(|_| problem.kind == ProblemKind::Refused(Refusal::NotModelled))
        {
            let more = missing::other_missing(vm, &main.text, &problem.message).await;
            problem.message.extend(more);
        }
        Some(problem)
    }

    async fn of_fault(vm: &Vm, fault: &Fault) -> Option<Self> {
        let Some(error) = vm.exception_of(fault) else {
            let kind = match fault.0.cause {
                Cause::Fatal(name, _) => ProblemKind::Exception(name.to_owned()),
                _ => ProblemKind::Refused(fault.refusal()?),
            };
            return Some(Self::in_stack(vm, kind, fault.message()?, &blamed_stack(fault)));
        };
        if is_clean_exit(vm, &error).await {
            return None;
        }
        let stack = [fault.0.stack.clone(), traceback::places(&error)].concat();
        let class = error.class();
        if let Some(Value::Str(module)) =
            error.get("name").filter(|_| class.is_native(&ModuleNotFoundError))
        {
            let message = import::module_not_modelled(vm, &module).message()?;
            return Some(Self::in_stack(
                vm,
                ProblemKind::Refused(Refusal::NotModelled),
                message,
                &stack,
            ));
        }
        let text = ops::str(vm, &error.into()).await;
        let mut message = text.unwrap_or_else(|_| "<exception str() failed>".to_owned());
        if class.is_native(&NameError) {
            message.extend(import_hint(vm, &message));
        }
        Some(Self::in_stack(vm, ProblemKind::Exception(class.name().to_string()), message, &stack))
    }

    /// One line, as Python would end a traceback.
    pub fn headline(&self) -> String {
        match &self.kind {
            ProblemKind::Exception(class) if self.message.is_empty() => class.clone(),
            ProblemKind::Exception(class) => format!("{class}: {}", self.message),
            ProblemKind::Refused(Refusal::Syntax) => format!("SyntaxError: {}", self.message),
            ProblemKind::Refused(_) => self.message.clone(),
        }
    }

    /// The headline, the place as `file:line`, the line with carets under the culprit, and then the
    /// callers. `main` is the name of the main file.
    pub fn render(&self, main: &str) -> String {
        let headline = self.headline();
        let text = self.source_line.as_str();
        let file = self.file.as_deref().unwrap_or(main);
        if self.line == 0 {
            return format!("error: {headline}");
        }
        let offset =
            |column: u32| text.char_indices().nth(column as usize).map_or(text.len(), |(at, _)| at);
        let culprit =
            AnnotationKind::Primary.span(offset(self.columns.start)..offset(self.columns.end));
        let snippet =
            Snippet::source(text).line_start(self.line as usize).path(file).annotation(culprit);
        let report = [Level::ERROR.primary_title(headline).element(snippet)];
        let mut rendered = Renderer::plain().render(&report);
        for Caller { file, line, function } in &self.callers {
            let file = file.as_deref().unwrap_or(main);
            _ = write!(rendered, "\n  called from {file}:{line}, in {function}");
        }
        rendered
    }
}
