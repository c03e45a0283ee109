//! Refusing source that nests deeply enough to exhaust the stack, before anything recursive sees
//! it.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};

/// An operator counts 1 and a bracket or an indent 5, so that Python's own 200 brackets about reach
/// it.
const DEEPEST: usize = 1_000;
const LEVEL: usize = 5;

/// One level of brackets.
#[derive(Default)]
struct Level {
    /// The operators in the item now being read.
    operators: usize,
    /// A lambda's commas do not end it.
    lambdas: usize,
    /// The depth of the deepest brackets closed in this item, and of the deepest earlier item.
    inner: usize,
    earlier: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.operators + self.lambdas + self.inner
    }
}

/// Bounds the depth of the syntax tree from the tokens alone.
pub(super) fn is_too_deep(source: &str) -> bool {
    use TokenKind::*;
    let mut lexer = lexer::lex(source, Mode::Module);
    let mut level = Level::default();
    let mut outer = Vec::new();
    // What the enclosing indents and brackets contribute.
    let mut enclosing = 0;
    loop {
        match lexer.next_token() {
            EndOfFile => return false,
            Indent => enclosing += LEVEL,
            Dedent => enclosing = enclosing.saturating_sub(LEVEL),
            Lpar | Lsqb | Lbrace => {
                enclosing += level.operators + level.lambdas + LEVEL;
                outer.push(std::mem::take(&mut level));
            }
            Rpar | Rsqb | Rbrace => {
                let closed = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                enclosing = enclosing.saturating_sub(level.operators + level.lambdas + LEVEL);
                level.inner = level.inner.max(closed.depth().max(closed.earlier));
                level.operators += 1;
            }
            Comma => {
                level = Level {
                    earlier: level.earlier.max(level.depth()),
                    lambdas: level.lambdas,
                    ..Level::default()
                }
            }
            Newline | Semi => level = Level::default(),
            Lambda | For | Yield => level.lambdas += 2,
            Name | Int | Float | Complex | String | Comment | NonLogicalNewline | FStringMiddle => {
            }
            _ => level.operators += 1,
        }
        if enclosing + level.depth() > DEEPEST {
            return true;
        }
    }
}

/// The offset at which the source becomes too deep. The lexer gives no positions, so prefixes are
/// tried.
pub(super) fn too_deep_at(source: &str) -> Option<usize> {
    is_too_deep(source).then_some(())?;
    let mut fine = 0;
    let mut deep = source.len();
    while deep - fine > 1 {
        let middle = fine.midpoint(deep);
        *(if is_too_deep(&source[..source.floor_char_boundary(middle)]) {
            &mut deep
        } else {
            &mut fine
        }) = middle;
    }
    Some(source.floor_char_boundary(fine))
}

/// The offset of the innermost bracket that opens before `before` and is never closed.
pub(super) fn unclosed_bracket(source: &str, before: usize) -> Option<usize> {
    use ruff_text_size::Ranged;
    let mut open = Vec::new();
    for token in ruff_python_parser::parse_unchecked(source, Mode::Module.into()).tokens().iter() {
        match token.kind() {
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                open.push(token.start().to_usize())
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => _ = open.pop(),
            TokenKind::Unknown
                if token.start().to_usize() <= before && !token.range().is_empty() =>
            {
                return None;
            }
            _ => {}
        }
    }
    open.into_iter().rfind(|&at| at <= before)
}
