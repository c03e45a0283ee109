//! From Python source to bytecode. Nothing outside this module sees the parser's tree.

pub(crate) mod changes;
pub(crate) mod code;
mod definitions;
mod expressions;
mod nesting;
mod scopes;
mod statements;

use crate::fault::{Fault, Refusal};
use crate::value::Value;
use code::{Instruction, Program, Site};
use indexmap::IndexSet;
use ruff_text_size::{Ranged, TextRange, TextSize};
use scopes::Scope;
use std::rc::Rc;

/// A longer program is refused.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;
/// Nested `finally` blocks are copied at each way out, so code can grow faster than its source.
const MAX_INSTRUCTIONS: usize = 2_000_000;

type Compiled<T = ()> = Result<T, Fault>;

struct Compiler<'a> {
    source: &'a str,
    line_starts: Vec<u32>,
    scopes: Vec<Scope>,
    globals: IndexSet<Rc<str>, rustc_hash::FxBuildHasher>,
    emitted: usize,
}

pub(crate) fn compile(source: &str) -> Compiled<Program> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Fault::limit("the program is longer than the limit of 1 MiB").at(Site {
            line: 1,
            start: 0,
            end: 0,
        }));
    }
    let line_starts =
        [0].into_iter().chain(source.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
    let mut compiler = Compiler {
        source,
        line_starts,
        scopes: vec![Scope::default()],
        globals: IndexSet::default(),
        emitted: 0,
    };
    if let Some(offset) = nesting::too_deep_at(source) {
        let site = compiler.site(TextRange::empty(TextSize::new(offset as u32)));
        return Err(Fault::limit(
            "this passes the nesting limit of about 200 brackets or 1,000 chained operators",
        )
        .at(site));
    }
    let parsed = ruff_python_parser::parse_module(source);
    let module = parsed
        .map_err(|error| {
            match nesting::unclosed_bracket(source, error.location.start().to_usize()) {
                Some(at) => compiler.syntax_error(
                    TextRange::at(TextSize::new(at as u32), TextSize::new(1)),
                    format!("'{}' was never closed", &source[at..=at]),
                ),
                None => compiler.syntax_error(error.location, error.error.to_string()),
            }
        })?
        .into_syntax();
    compiler.block(&module.body)?;
    compiler.return_none(
        module.body.last().map_or(TextRange::default(), |last| TextRange::empty(last.end())),
    );
    let mut main = compiler.scopes.swap_remove(0).code;
    main.name = "<module>".into();
    Ok(Program { main: Rc::new(main), globals: compiler.globals.into_iter().collect() })
}

impl Compiler<'_> {
    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the module's scope is never closed")
    }

    fn site(&self, range: TextRange) -> Site {
        // An error at the very end belongs to the last line that has text.
        let start = range.start().to_u32().min(self.source.trim_end().len() as u32);
        let line = self.line_starts.partition_point(|&line_start| line_start <= start) as u32;
        Site { line, start, end: range.end().to_u32().max(start) }
    }

    fn syntax_error(&self, range: TextRange, message: impl Into<String>) -> Fault {
        Fault::refused(Refusal::Syntax, message).at(self.site(range))
    }

    fn not_modelled<T>(&self, node: impl Ranged, what: &str, instead: &str) -> Compiled<T> {
        Err(Fault::not_modelled(what, instead).at(self.site(node.range())))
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
        use Instruction::{Delegate, Jump, JumpIf, Next, PushHandler};
        let here = self.here();
        match &mut self.scope().code.instructions[jump] {
            Jump(target)
            | JumpIf(_, target)
            | Next(target)
            | PushHandler(target)
            | Delegate(target) => *target = here,
            other => unreachable!("{other:?} does not jump"),
        }
    }

    fn constant(&mut self, value: Value) -> u32 {
        let constants = &mut self.scope().code.constants;
        constants.push(value);
        constants.len() as u32 - 1
    }

    fn push(&mut self, value: impl Into<Value>, node: impl Ranged) {
        let index = self.constant(value.into());
        self.emit(Instruction::Constant(index), node);
    }

    fn return_none(&mut self, range: TextRange) {
        self.push(Value::None, range);
        self.emit(Instruction::Return, range);
    }

    fn store_name(&mut self, name: &str, node: impl Ranged) {
        let variable = self.variable(name);
        self.emit(Instruction::Store(variable), node);
    }

    fn check_size(&self, node: impl Ranged) -> Compiled {
        if self.emitted > MAX_INSTRUCTIONS {
            return Err(Fault::limit("the program passes the limit of 2,000,000 instructions")
                .at(self.site(node.range())));
        }
        Ok(())
    }
}
