//! Why execution leaves its normal path: a Python exception, which the program can catch, or a refusal, which it cannot.

use crate::compile::code::Site;
use crate::value::Instance;
use std::rc::Rc;

pub(crate) type Outcome<T = crate::value::Value> = Result<T, Fault>;

/// Why a program could not be run to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Refusal {
    /// It is not Python.
    Syntax,
    /// It uses a part of Python or PyTorch that Millpond lacks.
    NotModelled,
    /// It passed one of Millpond's limits, such as that on steps.
    Limit,
    /// A setting or the schedule is invalid, or came too late.
    BadSetting,
    /// The real GPU that was running the kernels failed.
    GpuFailed,
    /// The [`crate::Host`] asked for it.
    Stopped,
}

pub(crate) enum Cause {
    /// An exception from the library, by class name. It becomes an object only if it is caught.
    Builtin(&'static str, String),
    Raised(Rc<Instance>),
    Refused(Refusal, String),
    /// No thread can ever go on. It is the program's fault, but nothing can catch it.
    Deadlock(String),
}

pub(crate) struct FaultData {
    pub cause: Cause,
    pub site: Option<Site>,
}

/// Boxed, so that results stay small.
pub(crate) struct Fault(pub Box<FaultData>);

impl Fault {
    pub fn new(cause: Cause) -> Self {
        Self(Box::new(FaultData { cause, site: None }))
    }

    #[cold]
    pub fn builtin(class: &'static str, message: impl Into<String>) -> Self {
        Self::new(Cause::Builtin(class, message.into()))
    }

    #[cold]
    pub fn refused(kind: Refusal, message: impl Into<String>) -> Self {
        Self::new(Cause::Refused(kind, message.into()))
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::refused(Refusal::Limit, message)
    }

    /// `instead` is a sentence that names the nearest thing that is modelled.
    pub fn not_modelled(what: &str, instead: &str) -> Self {
        Self::refused(Refusal::NotModelled, format!("{what} is not modelled. {instead}").trim_end())
    }

    /// The first place given is the innermost, and stays.
    pub fn at(mut self, site: Site) -> Self {
        self.0.site.get_or_insert(site);
        self
    }

    pub fn is_a(&self, class: &str) -> bool {
        match &self.0.cause {
            Cause::Builtin(name, _) => *name == class,
            Cause::Raised(exception) => exception.class.is_named(class),
            Cause::Refused(..) | Cause::Deadlock(_) => false,
        }
    }
}

/// A built-in exception with a formatted message.
macro_rules! exception {
    ($class:ident, $($message:tt)*) => {
        $crate::fault::Fault::builtin(stringify!($class), format!($($message)*))
    };
}

/// An `Err` that holds an [`exception`].
macro_rules! raise {
    ($($parts:tt)*) => {
        Err($crate::fault::exception!($($parts)*))
    };
}
pub(crate) use {exception, raise};
