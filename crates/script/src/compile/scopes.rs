//! Which variable a name means.

use super::code::{Code, CodeKind, Variable};
use super::statements::Cleanup;
use super::{Compiled, Compiler};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{ExceptHandler, Expr, ExprContext, Stmt};
use ruff_text_size::TextRange;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The cell through which methods reach their class.
pub(super) const CLASS_CELL: &str = "__class__";

/// A module, function or class body that is being compiled.
#[derive(Default)]
pub(super) struct Scope {
    pub code: Code,
    pub names: FxHashMap<Rc<str>, Variable>,
    /// The variables of the comprehensions being compiled, innermost last. They hide `names`.
    pub overlay: Vec<(Rc<str>, u32)>,
    pub cleanups: Vec<Cleanup>,
}

impl Scope {
    pub fn add_local(&mut self, name: &str) -> u32 {
        self.code.locals.push(name.into());
        self.code.locals.len() as u32 - 1
    }

    /// Says whether the name is new.
    pub fn declare(&mut self, name: &str) -> bool {
        let is_new = !self.names.contains_key(name);
        if is_new {
            let slot = self.add_local(name);
            self.names.insert(name.into(), Variable::Local(slot));
        }
        is_new
    }

    fn find(&self, name: &str) -> Option<Variable> {
        let overlaid = self.overlay.iter().rfind(|(other, _)| &**other == name);
        overlaid.map(|&(_, slot)| Variable::Local(slot)).or_else(|| self.names.get(name).copied())
    }
}

/// The names that a body binds, not counting those of the functions, classes and comprehensions inside it.
#[derive(Default)]
pub(super) struct Bindings<'a> {
    pub bound: Vec<&'a str>,
    globals: Vec<&'a str>,
    nonlocals: Vec<(&'a str, TextRange)>,
}

impl<'a> Visitor<'a> for Bindings<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let imported = |alias: &'a ruff_python_ast::Alias| {
            alias
                .asname
                .as_ref()
                .map_or_else(|| alias.name.split('.').next().unwrap_or(""), |name| name.as_str())
        };
        match statement {
            Stmt::FunctionDef(function) => self.bound.push(&function.name),
            Stmt::ClassDef(class) => self.bound.push(&class.name),
            Stmt::Import(import) => self.bound.extend(import.names.iter().map(imported)),
            Stmt::ImportFrom(import) => self.bound.extend(import.names.iter().map(imported)),
            Stmt::Global(global) => {
                self.globals.extend(global.names.iter().map(|name| name.as_str()))
            }
            Stmt::Nonlocal(nonlocal) => {
                self.nonlocals.extend(nonlocal.names.iter().map(|name| (name.as_str(), name.range)))
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx != ExprContext::Load => self.bound.push(&name.id),
            Expr::Lambda(_) | Expr::Generator(_) => {}
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_comprehension(&mut self, comprehension: &'a ruff_python_ast::Comprehension) {
        comprehension.ifs.iter().for_each(|condition| self.visit_expr(condition));
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        self.bound.extend(clause.name.as_deref());
        self.visit_body(&clause.body);
    }
}

impl Compiler<'_> {
    /// Makes locals of what the current function binds.
    pub(super) fn declare_all(&mut self, bindings: Bindings<'_>) -> Compiled {
        for name in bindings.globals {
            let global = self.global(name);
            self.scope().names.insert(name.into(), global);
        }
        for (name, range) in bindings.nonlocals {
            if matches!(self.variable(name), Variable::Global(_)) {
                return Err(
                    self.syntax_error(range, format!("no binding for nonlocal '{name}' found"))
                );
            }
        }
        bindings.bound.into_iter().for_each(|name| _ = self.scope().declare(name));
        Ok(())
    }

    pub(super) fn variable(&mut self, name: &str) -> Variable {
        let depth = self.scopes.len() - 1;
        let visible = |(level, scope): (usize, &Scope)| {
            let hidden = level < depth && scope.code.kind == CodeKind::Class && name != CLASS_CELL;
            let overlaid = scope.overlay.iter().any(|(other, _)| &**other == name);
            scope.find(name).filter(|_| !hidden || overlaid).map(|variable| (level, variable))
        };
        match self.scopes.iter().enumerate().rev().find_map(visible) {
            Some((level, Variable::Local(slot))) => {
                Variable::Local(self.capture(name, level, slot))
            }
            Some((_, global)) => global,
            None => self.global(name),
        }
    }

    /// Passes a local of the scope at `level` down to the current one, and gives its slot there.
    fn capture(&mut self, name: &str, level: usize, mut slot: u32) -> u32 {
        let owner = &mut self.scopes[level..];
        if owner.len() > 1
            && owner[0].code.captures.iter().all(|&(_, own)| own != slot)
            && !owner[0].code.cells.contains(&slot)
        {
            owner[0].code.cells.push(slot);
        }
        for scope in &mut self.scopes[level + 1..] {
            let known =
                scope.code.captures.iter().find(|&&(outer, _)| outer == slot).map(|&(_, own)| own);
            slot = known.unwrap_or_else(|| {
                let own = scope.add_local(name);
                scope.code.captures.push((slot, own));
                own
            });
            if scope.code.kind != CodeKind::Class {
                scope.names.entry(name.into()).or_insert(Variable::Local(slot));
            }
        }
        slot
    }

    fn global(&mut self, name: &str) -> Variable {
        Variable::Global(self.globals.insert_full(name.into()).0 as u32)
    }
}
