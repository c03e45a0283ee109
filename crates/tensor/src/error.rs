//! Why an operator gave no result.

use millpond_gpu_sim::Failure;

pub type Result<T = crate::Tensor> = std::result::Result<T, Error>;

/// The classes of error that PyTorch's C++ throws, and Millpond's own refusals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Runtime,
    Index,
    Value,
    Type,
    NotImplemented,
    LinAlg,
    /// A kernel's assertion failed.
    Accelerator,
    /// PyTorch would do this, and Millpond cannot.
    NotModelled,
    /// One of Millpond's own limits.
    Limit,
}

#[derive(Debug)]
pub enum Error {
    Operator(ErrorKind, String),
    /// Memory ran out, or the run is ending, or a callback failed.
    Simulation(Failure),
}

impl Error {
    /// `instead` is a sentence that names the nearest thing that is modelled.
    pub fn not_modelled(what: &str, instead: &str) -> Self {
        let message = format!("{what} is not modelled. {instead}");
        Self::Operator(ErrorKind::NotModelled, message.trim_end().to_owned())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Simulation(failure)
    }
}

/// Returns an error of an [`ErrorKind`], with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::Operator($crate::ErrorKind::$kind, format!($($message)*)))
    };
}
pub(crate) use fail;
