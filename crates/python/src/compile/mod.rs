//! From Python source to bytecode. Nothing outside this module sees the parser's tree.

mod calls;
pub(crate) mod changes;
pub(crate) mod code;
pub(crate) mod declarations;
mod definitions;
mod expressions;
mod handlers;
mod imports;
mod nesting;
mod patterns;
mod scopes;
mod statements;
pub(crate) mod uses;

use crate::fault::{Fault, Refusal};
use crate::progress::Place;
use crate::value::{Str, Value};
use code::{Code, CodeKind, Instruction, Name, Origin, Site, SourceFile};
use ruff_python_ast::{Expr, Mod};
use ruff_python_parser::{LexicalErrorType, Mode, ParseErrorType};
use ruff_text_size::{Ranged, TextRange, TextSize};
use rustc_hash::FxHashSet;
use scopes::Scope;
use std::cell::Cell;
use std::rc::Rc;

/// A longer file is refused.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;
/// Nested `finally` blocks are copied at each way out, so code can grow faster than its source.
const MAX_INSTRUCTIONS: usize = 2_000_000;

type Compiled<T = ()> = Result<T, Fault>;

/// What a text is compiled as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Module,
    /// For `exec`.
    Statements,
    /// For `eval`.
    Expression,
}

struct Compiler<'a> {
    file: &'a Rc<SourceFile>,
    source: &'a str,
    line_starts: Vec<u32>,
    /// Where the last line that has text ends.
    text_end: u32,
    scopes: Vec<Scope>,
    annotations_stay_text: bool,
    /// The names that the import statements so far have bound.
    imported: FxHashSet<String>,
    emitted: usize,
}

pub(crate) fn compile(name: &str, text: &str, origin: Origin, unit: Unit) -> Compiled<Rc<Code>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let file = Rc::new(SourceFile { name: name.to_owned(), text, origin });
    let mut compiler = Compiler::new(&file, unit);
    match compiler.parse(unit)? {
        Mod::Module(module) => {
            compiler.body(&module.body)?;
            let end = module.body.last().map_or(TextSize::new(0), Ranged::end);
            compiler.return_none(TextRange::empty(end));
        }
        Mod::Expression(expression) => compiler.expression_body(&expression.body)?,
    }
    Ok(Rc::new(compiler.scopes.swap_remove(0).finish()))
}

impl<'a> Compiler<'a> {
    fn new(file: &'a Rc<SourceFile>, unit: Unit) -> Self {
        let source = &file.text[..];
        let later_lines = source.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let kind = if unit == Unit::Module { CodeKind::Module } else { CodeKind::Snippet };
        Self {
            file,
            source,
            line_starts: [0].into_iter().chain(later_lines).collect(),
            text_end: source.trim_end().len() as u32,
            scopes: vec![Scope::new(file, "<module>", kind)],
            annotations_stay_text: file.origin == Origin::Library,
            imported: FxHashSet::default(),
            emitted: 0,
        }
    }

    fn parse(&self, unit: Unit) -> Compiled<Mod> {
        let source = self.source;
        let at = |offset: usize| TextRange::empty(TextSize::new(offset as u32));
        if source.len() > MAX_SOURCE_BYTES {
            let fault = Fault::limit("the program is longer than the limit of 1 MiB");
            return Err(fault.at(self.place(at(0))));
        }
        let is_trusted = self.file.origin == Origin::Library;
        if let Some(offset) = (!is_trusted).then(|| nesting::too_deep_at(source)).flatten() {
            let message =
                "this passes the nesting limit of about 200 brackets or 1,000 chained operators";
            return Err(Fault::limit(message).at(self.place(at(offset))));
        }
        let mode = if unit == Unit::Expression { Mode::Expression } else { Mode::Module };
        let parsed = ruff_python_parser::parse(source, mode.into()).map_err(|error| {
            let is_indentation = matches!(
                error.error,
                ParseErrorType::UnexpectedIndentation
                    | ParseErrorType::Lexical(LexicalErrorType::IndentationError)
            );
            if is_indentation && self.file.origin == Origin::Generated {
                return crate::exception!(IndentationError, "{}", error.error);
            }
            match nesting::unclosed_bracket(source, error.location.start().to_usize()) {
                Some(offset) => self.syntax_error(
                    at(offset).add_end(TextSize::new(1)),
                    format!("'{}' was never closed", &source[offset..=offset]),
                ),
                None => self.syntax_error(error.location, error.error.to_string()),
            }
        })?;
        Ok(parsed.into_syntax())
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the module's scope is never closed")
    }

    fn site(&self, range: TextRange) -> Site {
        // An error at the very end belongs to the last line that has text.
        let start = range.start().to_u32().min(self.text_end);
        let line = self.line_starts.partition_point(|&line_start| line_start <= start) as u32;
        Site { line, start, end: range.end().to_u32().max(start) }
    }

    fn place(&self, range: TextRange) -> Place {
        let code = Scope::new(self.file, "<module>", CodeKind::Module).finish();
        Place { code: Rc::new(code), site: self.site(range) }
    }

    fn syntax_error(&self, range: TextRange, message: impl Into<String>) -> Fault {
        Fault::refused(Refusal::Syntax, message).at(self.place(range))
    }

    fn not_modelled<T>(&self, node: impl Ranged, what: &str, instead: &str) -> Compiled<T> {
        Err(Fault::not_modelled(what, instead).at(self.place(node.range())))
    }

    /// An annotation as it was written, on one line.
    fn text_of(&self, annotation: &Expr) -> Str {
        match annotation {
            Expr::StringLiteral(literal) => crate::text::quoted(literal.value.to_str()).into(),
            _ => {
                let lines: Vec<&str> =
                    self.source[annotation.range()].lines().map(str::trim).collect();
                lines.join(" ").into()
            }
        }
    }

    /// Gives the instruction's index.
    fn emit(&mut self, instruction: Instruction, node: impl Ranged) -> usize {
        let site = self.site(node.range());
        self.emitted += 1;
        let code = &mut self.scope().code;
        code.instructions.push(instruction);
        code.sites.push(site);
        code.instructions.len() - 1
    }

    fn emit_all(&mut self, instructions: impl IntoIterator<Item = Instruction>, node: impl Ranged) {
        instructions.into_iter().for_each(|instruction| _ = self.emit(instruction, node.range()));
    }

    fn here(&mut self) -> u32 {
        self.scope().code.instructions.len() as u32
    }

    /// Points an earlier jump at the next instruction.
    fn land(&mut self, jump: usize) {
        let here = self.here();
        self.point(jump, here);
    }

    fn land_all(&mut self, jumps: impl IntoIterator<Item = usize>) {
        jumps.into_iter().for_each(|jump| self.land(jump));
    }

    fn point(&mut self, jump: usize, at: u32) {
        use Instruction::{Delegate, Jump, JumpIf, Next, PushHandler};
        match &mut self.scope().code.instructions[jump] {
            Jump(target)
            | JumpIf(_, target)
            | Next(target)
            | PushHandler(target, _)
            | Delegate(target) => *target = at,
            other => unreachable!("{other:?} does not jump"),
        }
    }

    fn constant(&mut self, value: Value) -> u32 {
        let constants = &mut self.scope().code.constants;
        constants.push(value);
        constants.len() as u32 - 1
    }

    /// A new entry in the table of names, for one instruction.
    fn name(&mut self, name: &str) -> u32 {
        self.exact_name(&self.mangled(name))
    }

    fn exact_name(&mut self, name: &str) -> u32 {
        let names = &mut self.scope().code.names;
        let text = Str::interned(name);
        names.push(Name { text, position: Cell::new(0), plain_class: Cell::new(0) });
        names.len() as u32 - 1
    }

    fn push(&mut self, value: impl Into<Value>, node: impl Ranged) {
        let index = self.constant(value.into());
        self.emit(Instruction::Constant(index), node);
    }

    fn return_none(&mut self, range: TextRange) {
        self.push(Value::None, range);
        self.emit(Instruction::Return, range);
    }

    fn check_size(&self, node: impl Ranged) -> Compiled {
        if self.emitted > MAX_INSTRUCTIONS {
            return Err(Fault::limit("the program passes the limit of 2,000,000 instructions")
                .at(self.place(node.range())));
        }
        Ok(())
    }
}
