//! How one program differs from another, judged on their syntax trees, so that layout and comments
//! do not count.

use super::{MAX_SOURCE_BYTES, nesting};
use ruff_python_ast::comparable::ComparableStmt;
use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::token::Token;
use ruff_python_ast::{Expr, ModModule, Stmt};
use ruff_python_parser::Parsed;
use ruff_text_size::{Ranged, TextSize};

/// A program that has been parsed, to be compared with another.
pub struct Outline<'a> {
    source: &'a str,
    parsed: Parsed<ModModule>,
}

/// The first thing that a program changes and should not. Lines count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// A statement after the original's last.
    Added {
        /// In the changed program.
        line: u32,
    },
    /// The program ends too soon.
    Missing {
        /// The line of the original's next statement.
        original: u32,
    },
    /// A statement is not what it was.
    Altered {
        /// In the changed program.
        line: u32,
        /// What it should be.
        original: u32,
    },
    /// A value that may change does more than name one.
    NotPlain {
        /// In the changed program.
        line: u32,
    },
}

/// The two sides of `name = value`.
fn assignment(statement: &Stmt) -> Option<(&str, &Expr)> {
    let assign = statement.as_assign_stmt()?;
    let [Expr::Name(target)] = &assign.targets[..] else { return None };
    Some((target.id.as_str(), &assign.value))
}

/// Whether it calls nothing, binds nothing and holds no code to run later.
fn is_plain(value: &Expr) -> bool {
    use Expr::*;
    !any_over_expr(value, |part| {
        let is_literal = part.is_literal_expr()
            || matches!(part, Tuple(_) | List(_) | Set(_) | Dict(_) | Starred(_));
        let is_lookup = matches!(part, Name(_) | Attribute(_) | Subscript(_) | Slice(_));
        !(is_literal
            || is_lookup
            || matches!(part, UnaryOp(_) | BinOp(_) | BoolOp(_) | Compare(_) | If(_)))
    })
}

impl<'a> Outline<'a> {
    /// `None` if it is not valid Python, or too large or too deep to run.
    pub fn parse(source: &'a str) -> Option<Self> {
        (source.len() <= MAX_SOURCE_BYTES && !nesting::is_too_deep(source)).then_some(())?;
        Some(Self { source, parsed: ruff_python_parser::parse_module(source).ok()? })
    }

    /// Whether a statement at the top level gives this name a plain value: one made of literals,
    /// names and operators.
    pub fn gives_plain_value(&self, name: &str) -> bool {
        self.statements()
            .iter()
            .filter_map(assignment)
            .any(|(own, value)| own == name && is_plain(value))
    }

    /// The text of each statement `name = value` at the top level.
    pub fn assignments_to(&self, name: &str) -> Vec<&'a str> {
        self.assignments(name).map(|statement| &self.source[statement.range()]).collect()
    }

    /// Whether those statements are the same in both programs.
    pub fn assigns_alike(&self, other: &Outline<'_>, name: &str) -> bool {
        let theirs = other.assignments(name).map(ComparableStmt::from);
        self.assignments(name).map(ComparableStmt::from).eq(theirs)
    }

    /// The program with other numbers in those statements. Every line keeps its number.
    pub fn with_values(&self, values: &[(String, u64)]) -> String {
        let mut text = String::new();
        let mut copied = 0;
        for (name, value) in self.statements().iter().filter_map(assignment) {
            if let Some((_, number)) = values.iter().find(|(own, _)| own == name) {
                let breaks = "\n".repeat(self.source[value.range()].matches('\n').count());
                text += &self.source[copied..value.start().to_usize()];
                text += &format!("({number}{breaks})");
                copied = value.end().to_usize();
            }
        }
        text + &self.source[copied..]
    }

    fn assignments(&self, name: &str) -> impl Iterator<Item = &Stmt> {
        let is_own = move |statement: &&Stmt| assignment(statement).is_some_and(|it| it.0 == name);
        self.statements().iter().filter(is_own)
    }

    /// The first difference from the original, other than new plain values for `names` at the top
    /// level.
    pub fn first_change(&self, original: &Outline<'_>, names: &[String]) -> Option<Change> {
        for (index, statement) in self.statements().iter().enumerate() {
            let line = || self.line(statement.start());
            let Some(expected) = original.statements().get(index) else {
                return Some(Change::Added { line: line() });
            };
            if ComparableStmt::from(statement) == ComparableStmt::from(expected) {
                continue;
            }
            let is_free = |name: &str| {
                names.iter().any(|own| own == name)
                    && assignment(expected).is_some_and(|(own, _)| own == name)
            };
            match assignment(statement).filter(|(name, _)| is_free(name)) {
                Some((_, value)) if is_plain(value) => {}
                Some(_) => return Some(Change::NotPlain { line: line() }),
                None => return Some(self.alteration(statement, original, expected)),
            }
        }
        let next = original.statements().get(self.statements().len())?;
        Some(Change::Missing { original: original.line(next.start()) })
    }

    /// A statement may be a long block, so this points at the first of its tokens that differs.
    fn alteration(&self, statement: &Stmt, original: &Outline<'_>, expected: &Stmt) -> Change {
        let differs = |(own, theirs): &(&Token, &Token)| {
            let has_text = !self.source[own.range()].trim().is_empty();
            own.kind() != theirs.kind()
                || (has_text && self.source[own.range()] != original.source[theirs.range()])
        };
        let pair = self.tokens_from(statement).zip(original.tokens_from(expected)).find(differs);
        let (own, theirs) = pair.map_or((statement.start(), expected.start()), |(own, theirs)| {
            (own.start(), theirs.start())
        });
        Change::Altered { line: self.line(own), original: original.line(theirs) }
    }

    fn statements(&self) -> &[Stmt] {
        &self.parsed.syntax().body
    }

    fn tokens_from(&self, statement: &Stmt) -> impl Iterator<Item = &Token> {
        let start = statement.start();
        let tokens = self
            .parsed
            .tokens()
            .iter()
            .skip_while(move |token| token.start() < start || token.range().is_empty());
        tokens.filter(|token| !token.kind().is_trivia())
    }

    /// A place at the very end belongs to the last line that has text.
    fn line(&self, offset: TextSize) -> u32 {
        let end = offset.to_usize().min(self.source.trim_end().len());
        1 + self.source[..end].matches('\n').count() as u32
    }
}
