//! Which variable a name means.

use super::code::{Code, CodeKind, Instruction, SourceFile};
use super::statements::Cleanup;
use super::{Compiled, Compiler};
use crate::value::Str;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, ExceptHandler, Expr, ExprContext, Pattern, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The cell through which methods reach their class.
pub(super) const CLASS_CELL: &str = "__class__";

/// What a scope says of a name.
#[derive(Clone, Copy)]
enum Binding {
    Local(u32),
    /// A comprehension's variable, which names no memory.
    Hidden(u32),
    Global,
    /// It is kept in the mapping of a class body or a snippet.
    Namespace,
    /// It belongs to an enclosing function.
    Nonlocal,
}

/// A module, function or class body that is being compiled.
pub(super) struct Scope {
    pub code: Code,
    names: FxHashMap<Str, Binding>,
    /// The variables of the comprehensions being compiled, innermost last. They hide `names`.
    pub overlay: Vec<(Str, u32)>,
    pub cleanups: Vec<Cleanup>,
    /// For a class body, the local that will hold the class, once a method has used it.
    pub class_cell: Option<u32>,
}

impl Scope {
    pub fn new(file: &Rc<SourceFile>, name: &str, kind: CodeKind) -> Self {
        let code = Code {
            file: file.clone(),
            name: Str::interned(name),
            kind,
            first_line: 1,
            keywords: vec![Vec::new()],
            ..Code::default()
        };
        let mut scope = Self {
            code,
            names: FxHashMap::default(),
            overlay: Vec::new(),
            cleanups: Vec::new(),
            class_cell: None,
        };
        if matches!(kind, CodeKind::Class | CodeKind::Snippet) {
            scope.code.signature.positional = 1;
            scope.add_local("");
        }
        scope
    }

    pub fn finish(self) -> Code {
        let mut code = self.code;
        let is_own = |&slot: &u32| {
            slot as usize >= code.signature.count()
                && code.captures.iter().all(|&(_, own)| own != slot)
        };
        let mut last: Vec<u32> =
            code.released_last.iter().chain(&code.cells).copied().filter(is_own).collect();
        last.sort_by_cached_key(|&slot| (code.locals[slot as usize].as_str(), slot));
        last.dedup();
        code.released_last = last;
        code
    }

    pub fn add_local(&mut self, name: &str) -> u32 {
        self.code.locals.push(Str::interned(name));
        self.code.locals.len() as u32 - 1
    }

    /// Says whether the name is new.
    pub fn declare(&mut self, name: Str) -> bool {
        let is_new = !self.names.contains_key(&name);
        if is_new {
            let binding = match self.code.kind {
                CodeKind::Module => Binding::Global,
                CodeKind::Class | CodeKind::Snippet => Binding::Namespace,
                CodeKind::Function | CodeKind::Generator => Binding::Local(self.add_local(&name)),
            };
            self.names.insert(name, binding);
        }
        is_new
    }

    /// What the name means here, to this scope's own code or else to code nested in it.
    fn find(&mut self, name: &Str, is_own_code: bool) -> Option<Binding> {
        if let Some(&(_, slot)) = self.overlay.iter().rfind(|(other, _)| other == name) {
            return Some(Binding::Hidden(slot));
        }
        if self.code.kind.is_function() || is_own_code {
            return self.names.get(name).copied();
        }
        (self.code.kind == CodeKind::Class && name.as_str() == CLASS_CELL).then(|| {
            let slot = self.class_cell.unwrap_or_else(|| self.add_local(""));
            self.class_cell = Some(slot);
            Binding::Local(slot)
        })
    }
}

/// The names that a body binds, not counting those of the functions, classes and comprehensions
/// inside it.
#[derive(Default)]
pub(super) struct Bindings<'a> {
    pub bound: Vec<&'a str>,
    globals: Vec<(&'a str, TextRange)>,
    nonlocals: Vec<(&'a str, TextRange)>,
    pub has_annotations: bool,
}

impl<'a> Visitor<'a> for Bindings<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let imported = |alias: &'a ast::Alias| {
            alias.asname.as_deref().unwrap_or(alias.name.split('.').next().unwrap_or(""))
        };
        self.has_annotations |= statement.is_ann_assign_stmt();
        match statement {
            Stmt::FunctionDef(function) => self.bound.push(&function.name),
            Stmt::ClassDef(class) => self.bound.push(&class.name),
            Stmt::Import(import) => self.bound.extend(import.names.iter().map(imported)),
            Stmt::ImportFrom(import) => self.bound.extend(import.names.iter().map(imported)),
            Stmt::Global(global) => {
                self.globals.extend(global.names.iter().map(|name| (name.as_str(), name.range)));
            }
            Stmt::Nonlocal(nonlocal) => {
                self.nonlocals
                    .extend(nonlocal.names.iter().map(|name| (name.as_str(), name.range)));
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx != ExprContext::Load => self.bound.push(&name.id),
            Expr::Lambda(_) => {}
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_comprehension(&mut self, comprehension: &'a ast::Comprehension) {
        comprehension.ifs.iter().for_each(|condition| self.visit_expr(condition));
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        self.bound.extend(clause.name.as_deref());
        self.visit_body(&clause.body);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        visitor::walk_pattern(self, pattern);
        self.bound.extend(match pattern {
            Pattern::MatchAs(capture) => capture.name.as_deref(),
            Pattern::MatchStar(star) => star.name.as_deref(),
            Pattern::MatchMapping(mapping) => mapping.rest.as_deref(),
            _ => None,
        });
    }
}

impl Compiler<'_> {
    /// Inside a class, `__name` stands for `_Class__name`.
    pub(super) fn mangled(&self, name: &str) -> Str {
        let class = self.scopes.iter().rfind(|scope| scope.code.kind == CodeKind::Class);
        match class.map(|class| class.code.name.trim_start_matches('_')) {
            Some(class) if name.starts_with("__") && !name.ends_with("__") && !class.is_empty() => {
                Str::interned(&format!("_{class}{name}"))
            }
            _ => Str::interned(name),
        }
    }

    /// Whether `super()` has a class and a first argument to work from.
    pub(super) fn is_in_method(&mut self) -> bool {
        let code = &self.scope().code;
        code.kind.is_function()
            && code.signature.positional > 0
            && self.scopes.iter().any(|scope| scope.code.kind == CodeKind::Class)
    }

    /// Gives the current scope the names that it binds.
    pub(super) fn declare_all(&mut self, bindings: &Bindings<'_>) -> Compiled {
        for &(name, range) in &bindings.globals {
            let name = self.mangled(name);
            self.redirect(name, Binding::Global, range)?;
        }
        for &(name, range) in &bindings.nonlocals {
            let name = self.mangled(name);
            if !matches!(self.resolve(&name), Binding::Local(_)) {
                let message = format!("no binding for nonlocal '{name}' found");
                return Err(self.syntax_error(range, message));
            }
            self.redirect(name, Binding::Nonlocal, range)?;
        }
        for name in &bindings.bound {
            let name = self.mangled(name);
            self.scope().declare(name);
        }
        Ok(())
    }

    /// Obeys a `global` or a `nonlocal` statement.
    fn redirect(&mut self, name: Str, binding: Binding, range: TextRange) -> Compiled {
        let clash = match (self.scope().names.insert(name.clone(), binding), binding) {
            (Some(Binding::Local(_)), Binding::Global) => "parameter and global",
            (Some(Binding::Local(_)), _) => "parameter and nonlocal",
            (Some(Binding::Global), Binding::Nonlocal) => "nonlocal and global",
            _ => return Ok(()),
        };
        Err(self.syntax_error(range, format!("name '{name}' is {clash}")))
    }

    fn resolve(&mut self, name: &Str) -> Binding {
        let depth = self.scopes.len() - 1;
        let is_in_comprehension = !self.scope().overlay.is_empty();
        for level in (0..=depth).rev() {
            let scope = &mut self.scopes[level];
            match scope.find(name, level == depth && !is_in_comprehension) {
                None | Some(Binding::Nonlocal) => {}
                Some(Binding::Local(slot) | Binding::Hidden(slot)) if level < depth => {
                    return Binding::Local(self.capture(name, level, slot));
                }
                Some(Binding::Local(slot)) if is_in_comprehension => {
                    scope.code.released_last.push(slot);
                    return Binding::Local(slot);
                }
                Some(binding) => return binding,
            }
        }
        Binding::Global
    }

    /// Passes a local of the scope at `level` down to the current one, and gives its slot there.
    fn capture(&mut self, name: &str, level: usize, mut slot: u32) -> u32 {
        let cells = &mut self.scopes[level].code.cells;
        if !cells.contains(&slot) {
            cells.push(slot);
        }
        for scope in &mut self.scopes[level + 1..] {
            let known = scope.code.captures.iter().find(|&&(outer, _)| outer == slot);
            slot = known.map(|&(_, own)| own).unwrap_or_else(|| {
                let own = scope.add_local(name);
                scope.code.captures.push((slot, own));
                own
            });
        }
        slot
    }

    pub(super) fn load_name(&mut self, name: &str, node: impl Ranged) {
        let binding = self.resolve(&self.mangled(name));
        let scope = self.scope();
        let has_namespace = matches!(scope.code.kind, CodeKind::Class | CodeKind::Snippet);
        if has_namespace && scope.overlay.is_empty() {
            let index = self.name(name);
            self.emit(Instruction::TryNamespace(index), node.range());
        }
        let instruction = match binding {
            Binding::Local(slot) | Binding::Hidden(slot) => Instruction::LoadLocal(slot),
            _ => Instruction::LoadGlobal(self.name(name)),
        };
        self.emit(instruction, node);
    }

    pub(super) fn store_instruction(&mut self, name: &str) -> Instruction {
        match self.resolve(&self.mangled(name)) {
            Binding::Local(slot) if self.file.origin.is_users() => Instruction::StoreNaming(slot),
            Binding::Local(slot) | Binding::Hidden(slot) => Instruction::StoreLocal(slot),
            Binding::Namespace => Instruction::StoreInNamespace(self.name(name)),
            Binding::Global | Binding::Nonlocal => Instruction::StoreGlobal(self.name(name)),
        }
    }

    pub(super) fn delete_instruction(&mut self, name: &str) -> Instruction {
        match self.resolve(&self.mangled(name)) {
            Binding::Local(slot) | Binding::Hidden(slot) => Instruction::DeleteLocal(slot),
            Binding::Namespace => Instruction::DeleteInNamespace(self.name(name)),
            Binding::Global | Binding::Nonlocal => Instruction::DeleteGlobal(self.name(name)),
        }
    }

    pub(super) fn store_name(&mut self, name: &str, node: impl Ranged) {
        let instruction = self.store_instruction(name);
        self.emit(instruction, node);
    }

    pub(super) fn delete_name(&mut self, name: &str, node: impl Ranged) {
        let instruction = self.delete_instruction(name);
        self.emit(instruction, node);
    }

    /// Pops a value into one of the entries that a module or a class has without asking.
    pub(super) fn store_special(&mut self, name: &str, node: impl Ranged) {
        self.scope().declare(Str::interned(name));
        self.store_name(name, node);
    }
}
