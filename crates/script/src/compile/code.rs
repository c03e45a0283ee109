//! Bytecode for a stack machine.

use crate::value::Value;
use std::rc::Rc;

/// Where an instruction came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Site {
    pub line: u32,
    /// Byte offsets in the source.
    pub start: u32,
    pub end: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    MatMul,
    Div,
    Mod,
    Pow,
    LShift,
    RShift,
    Or,
    Xor,
    And,
    FloorDiv,
}

impl Binary {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "@", "/", "%", "**", "<<", ">>", "|", "^", "&", "//"][self as usize]
    }

    /// The stem of its special method's name.
    pub fn stem(self) -> &'static str {
        const STEMS: [&str; 13] = [
            "add", "sub", "mul", "matmul", "truediv", "mod", "pow", "lshift", "rshift", "or",
            "xor", "and", "floordiv",
        ];
        STEMS[self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    pub fn symbol(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }

    pub fn method(self) -> &'static str {
        ["__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"][self as usize]
    }

    /// The same question with its sides exchanged.
    pub fn reflected(self) -> Self {
        [Self::Eq, Self::Ne, Self::Gt, Self::Ge, Self::Lt, Self::Le][self as usize]
    }

    /// `None` is the order of NaN.
    pub fn holds(self, order: Option<std::cmp::Ordering>) -> bool {
        order.map_or(self == Self::Ne, |order| match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unary {
    Negate,
    Plus,
    Invert,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Container {
    Tuple,
    List,
    Set,
    Dict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conversion {
    None,
    Str,
    Repr,
}

/// Where a variable lives. A local that an inner function uses holds a cell, which loads and stores look through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Variable {
    Local(u32),
    Global(u32),
}

/// A `u32` that is not a count is the index of an instruction, or of a constant; names are string constants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Instruction {
    Constant(u32),
    Load(Variable),
    Store(Variable),
    Delete(Variable),
    /// Deletes a variable if it is bound.
    Unbind(Variable),
    /// Unbinds a local, leaving closures that captured it with the value that it had.
    Detach(u32),
    Pop,
    /// Pushes a copy of the value this far below the top.
    Pick(u32),
    /// Moves the top value this far down.
    Bury(u32),

    Jump(u32),
    /// Pops a value and jumps if its truth is the flag.
    JumpIf(bool, u32),
    Not,
    Is,
    In,
    Unary(Unary),
    Binary(Binary),
    InPlace(Binary),
    Compare(Comparison),

    GetAttribute(u32),
    SetAttribute(u32),
    DeleteAttribute(u32),
    GetItem,
    SetItem,
    DeleteItem,

    /// From this many values; a dict or a set is built empty.
    Build(Container, u32),
    BuildSlice,
    /// Pops an item into the list or set this far below it.
    Insert(u32),
    /// Pops a key and a value into the dict this far below them.
    InsertPair(u32),
    /// Pops an iterable or a mapping into the container below it.
    Extend,
    /// As `Extend` for a call's keywords, where a repeated key is an error.
    ExtendKeywords,
    ListToTuple,
    /// Replaces an iterable by this many values, the first on top. The one at the second index gathers the rest.
    Unpack(u32, Option<u16>),
    /// Pops a format specification and a value.
    Format(Conversion),
    Concatenate(u32),

    GetIterator,
    /// Pushes the next item, or pops the iterator and jumps.
    Next(u32),
    /// Calls with this many positional arguments.
    Call(u32),
    /// As `Call`, followed by a value for each name in a constant tuple.
    CallWithKeywords(u32, u32),
    /// Calls with a list of positional arguments and a dict of keywords.
    CallUnpacking,
    /// Pops the defaults of the function with this index.
    MakeFunction(u32),
    /// Ends a class body, whose first local holds its base or `None`.
    MakeClass,
    Return,
    Yield,
    /// Pops a value to send to the iterator below. Pushes what that yields, or replaces it by its result and jumps.
    Delegate(u32),
    Import(u32),

    PushHandler(u32),
    PopHandler,
    /// Pushes the exception being handled.
    CurrentException,
    /// Pops a class, and pushes whether the exception being handled is one.
    MatchException,
    EndHandling,
    /// Pops a cause if the flag is set, then an exception.
    Raise(bool),
    Reraise,
    FailAssertion(bool),
    /// Replaces a context manager by its exit method and the result of entering it.
    Enter,
    /// Calls the exit method on top; with the flag, about the exception being handled.
    Exit(bool),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CodeKind {
    #[default]
    Function,
    Generator,
    Class,
}

/// The first locals are the positional parameters, the keyword-only ones, then `*args` and `**kwargs` if present.
#[derive(Debug, Default)]
pub(crate) struct Signature {
    pub positional_only: usize,
    pub positional: usize,
    pub keyword_only: usize,
    pub gathers_positional: bool,
    pub gathers_keywords: bool,
    /// The parameters that have a default.
    pub defaulted: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Code {
    pub name: Rc<str>,
    /// With the classes and functions around it.
    pub qualified_name: String,
    pub kind: CodeKind,
    pub signature: Signature,
    pub instructions: Vec<Instruction>,
    pub sites: Vec<Site>,
    pub constants: Vec<Value>,
    pub functions: Vec<Rc<Code>>,
    /// The compiler's own temporaries have empty names.
    pub locals: Vec<Rc<str>>,
    /// The locals that inner functions use.
    pub cells: Vec<u32>,
    /// For each cell that this function takes from the enclosing one: its local there, and its local here.
    pub captures: Vec<(u32, u32)>,
}

#[derive(Default)]
pub(crate) struct Program {
    pub main: Rc<Code>,
    pub globals: Vec<Rc<str>>,
}
