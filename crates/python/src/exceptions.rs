//! The built-in exception classes, under their Python names.

#![allow(non_upper_case_globals)]

use crate::native::NativeClass;
use crate::objects::exception;

pub static BaseException: NativeClass =
    NativeClass::new("builtins", "BaseException", &[exception::BASE]).with_dict();

/// Each base, then the classes derived from it, with any members of their own.
macro_rules! families {
    ($($base:ident: $($name:ident $(($members:ident))?),+;)*) => {
        $($(
            pub static $name: NativeClass =
                NativeClass::new("builtins", stringify!($name), &[$(exception::$members)?])
                    .base(&$base);
        )+)*

        pub(crate) static ALL: &[&NativeClass] = &[&BaseException, $($(&$name),+),*];
    };
}

families! {
    BaseException: Exception, GeneratorExit, KeyboardInterrupt, SystemExit(SYSTEM_EXIT);
    Exception: ArithmeticError, AssertionError, AttributeError, BufferError, EOFError,
        ImportError(IMPORT_ERROR), LookupError, MemoryError, NameError, OSError(OS_ERROR),
        ReferenceError, RuntimeError, StopAsyncIteration, StopIteration(STOP_ITERATION),
        SyntaxError, SystemError, TypeError, ValueError, Warning;
    ArithmeticError: FloatingPointError, OverflowError, ZeroDivisionError;
    ImportError: ModuleNotFoundError;
    LookupError: IndexError, KeyError(KEY_ERROR);
    NameError: UnboundLocalError;
    OSError: BlockingIOError, ChildProcessError, ConnectionError, FileExistsError,
        FileNotFoundError, InterruptedError, IsADirectoryError, NotADirectoryError, PermissionError,
        ProcessLookupError, TimeoutError;
    ConnectionError: BrokenPipeError, ConnectionAbortedError, ConnectionRefusedError,
        ConnectionResetError;
    RuntimeError: NotImplementedError, RecursionError;
    SyntaxError: IndentationError;
    IndentationError: TabError;
    ValueError: UnicodeError;
    UnicodeError: UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError;
    Warning: BytesWarning, DeprecationWarning, EncodingWarning, FutureWarning, ImportWarning,
        PendingDeprecationWarning, ResourceWarning, RuntimeWarning, SyntaxWarning, UnicodeWarning,
        UserWarning;
}
