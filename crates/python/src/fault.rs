//! Why execution leaves its normal path: a Python exception, which the program can catch, or a
//! refusal, which it cannot.

use crate::native::NativeClass;
use crate::progress::Place;
use crate::value::{Object, Value};
use std::pin::Pin;
use std::rc::Rc;

/// What every operation gives.
pub type Outcome<T = Value> = Result<T, Fault>;

/// A boxed operation, for where an `async fn` cannot be named or would be recursive.
pub type Pending<'a, T = Value> = Pin<Box<dyn Future<Output = Outcome<T>> + 'a>>;

/// Why a program could not be run to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Refusal {
    /// It is not Python.
    Syntax,
    /// It uses a part of Python or of a library that Millpond lacks.
    NotModelled,
    /// It passed one of Millpond's fixed limits.
    Limit,
    /// It used up its steps, of which the user can allow more.
    StepLimit,
    /// A setting or the schedule is invalid, or came too late.
    BadSetting,
    /// The real GPU that was running the kernels failed.
    GpuFailed,
    /// The embedder asked for it.
    Stopped,
}

pub(crate) enum Cause {
    /// An exception that becomes an object only when the program could see it.
    Unmade(&'static NativeClass, String),
    Raised(Rc<Object>),
    Refused(Refusal, String),
    /// A refusal, unless the program only asked whether the attribute with this path exists.
    MissingAttribute {
        path: String,
        advice: String,
    },
    /// The program's own failure, under this name, but nothing can catch it.
    Fatal(&'static str, String),
}

pub(crate) struct FaultData {
    pub cause: Cause,
    /// The calls in progress, outermost first. An exception object has its traceback instead.
    pub stack: Vec<Place>,
    /// At the step limit: the user's loops in progress, innermost first, and the work of each.
    pub loops: Vec<(Place, i64)>,
    /// What the calls that a refusal has left were holding.
    pub kept: Vec<Value>,
}

/// An exception or a refusal on its way out.
pub struct Fault(pub(crate) Box<FaultData>);

impl Fault {
    #[cold]
    pub(crate) fn from_cause(cause: Cause) -> Self {
        Self(Box::new(FaultData { cause, stack: Vec::new(), loops: Vec::new(), kept: Vec::new() }))
    }

    /// An exception of one of [`crate::exceptions`], or of a native class derived from one.
    pub fn new(class: &'static NativeClass, message: impl Into<String>) -> Self {
        Self::from_cause(Cause::Unmade(class, message.into()))
    }

    /// Raises an instance of `BaseException`.
    pub fn raised(exception: Rc<Object>) -> Self {
        Self::from_cause(Cause::Raised(exception))
    }

    /// Ends the run.
    pub fn refused(kind: Refusal, message: impl Into<String>) -> Self {
        Self::from_cause(Cause::Refused(kind, message.into()))
    }

    /// A [`Refusal::Limit`].
    pub fn limit(message: impl Into<String>) -> Self {
        Self::refused(Refusal::Limit, message)
    }

    /// `instead` is a sentence that names the nearest thing that is modelled.
    pub fn not_modelled(what: &str, instead: &str) -> Self {
        Self::refused(Refusal::NotModelled, format!("{what} is not modelled. {instead}").trim_end())
    }

    /// Ends the run, and is reported as an exception of this name, such as `Deadlock`.
    pub fn fatal(name: &'static str, message: impl Into<String>) -> Self {
        Self::from_cause(Cause::Fatal(name, message.into()))
    }

    /// Blames a place. The first one given stays.
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        if self.0.stack.is_empty() {
            self.0.stack.extend(place.into());
        }
        self
    }

    /// Whether `except class` would catch it.
    pub fn is_a(&self, class: &'static NativeClass) -> bool {
        match &self.0.cause {
            Cause::Unmade(own, _) => own.derives_from(class),
            Cause::Raised(exception) => exception.class().derives_from_native(class),
            _ => false,
        }
    }

    /// Whether a program could catch it.
    pub fn is_exception(&self) -> bool {
        matches!(self.0.cause, Cause::Unmade(..) | Cause::Raised(_))
    }

    /// Its kind, if it is a refusal.
    pub fn refusal(&self) -> Option<Refusal> {
        match self.0.cause {
            Cause::Refused(kind, _) => Some(kind),
            Cause::MissingAttribute { .. } => Some(Refusal::NotModelled),
            _ => None,
        }
    }

    /// Its text, unless it is an exception object, whose text takes a call.
    pub fn message(&self) -> Option<String> {
        match &self.0.cause {
            Cause::Unmade(_, text) | Cause::Refused(_, text) | Cause::Fatal(_, text) => {
                Some(text.clone())
            }
            Cause::MissingAttribute { path, advice } => {
                Some(format!("`{path}` is not modelled. {advice}"))
            }
            Cause::Raised(_) => None,
        }
    }
}

impl std::fmt::Debug for Fault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0.cause {
            Cause::Raised(exception) => formatter.write_str(&exception.class().name()),
            _ => formatter.write_str(&self.message().unwrap_or_default()),
        }
    }
}

/// A [`Fault`] for a built-in exception with a formatted message.
#[macro_export]
macro_rules! exception {
    ($class:ident, $($message:tt)*) => {
        $crate::Fault::new(&$crate::exceptions::$class, format!($($message)*))
    };
}

/// An `Err` that holds an [`exception!`].
#[macro_export]
macro_rules! raise {
    ($($parts:tt)*) => {
        Err($crate::exception!($($parts)*))
    };
}
