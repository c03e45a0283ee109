//! Compiling statements.

use super::code::Instruction::{self, *};
use super::code::{CodeKind, Variable};
use super::expressions::binary;
use super::{Compiled, Compiler};
use ruff_python_ast::{self as ast, ExceptHandler, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};
use std::rc::Rc;

/// What `break`, `continue` and `return` must do on their way out of an enclosing construct.
#[derive(Clone)]
pub(super) enum Cleanup {
    Loop { start: u32, breaks: Vec<usize>, has_iterator: bool },
    Run(Vec<Instruction>),
    Finally(Rc<[Stmt]>),
}

impl Compiler<'_> {
    pub(super) fn block(&mut self, statements: &[Stmt]) -> Compiled {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> Compiled {
        self.check_size(statement)?;
        match statement {
            Stmt::Expr(line) => {
                self.expression(&line.value)?;
                self.emit(Pop, line);
            }
            Stmt::Assign(assign) => {
                self.expression(&assign.value)?;
                for (index, target) in assign.targets.iter().enumerate() {
                    self.emit_all((index + 1 < assign.targets.len()).then_some(Pick(0)), assign);
                    self.assign(target)?;
                }
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.expression(value)?;
                self.assign(target)?;
            }
            Stmt::AugAssign(assign) => self.augmented(assign)?,
            Stmt::Delete(delete) => {
                delete.targets.iter().try_for_each(|target| self.delete(target))?
            }
            Stmt::If(branch) => self.branches(branch)?,
            Stmt::While(repeat) => self.while_loop(repeat)?,
            Stmt::For(repeat) if !repeat.is_async => self.for_loop(repeat)?,
            Stmt::Break(_) | Stmt::Continue(_) => self.leave_iteration(statement)?,
            Stmt::Return(exit) => self.return_from_function(exit)?,
            Stmt::With(with) if !with.is_async => self.with(&with.items, &with.body)?,
            Stmt::Try(attempt) if !attempt.is_star => self.attempt(attempt)?,
            Stmt::Raise(raise) => {
                [&raise.exc, &raise.cause]
                    .into_iter()
                    .flatten()
                    .try_for_each(|part| self.expression(part))?;
                self.emit(
                    if raise.exc.is_some() { Raise(raise.cause.is_some()) } else { Reraise },
                    raise,
                );
            }
            Stmt::Assert(assert) => {
                self.expression(&assert.test)?;
                let passed = self.emit(JumpIf(true, 0), assert);
                assert.msg.iter().try_for_each(|message| self.expression(message))?;
                self.emit(FailAssertion(assert.msg.is_some()), assert);
                self.land(passed);
            }
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.import(alias)),
            Stmt::ImportFrom(import) => self.import_from(import)?,
            Stmt::FunctionDef(function) if !function.is_async => {
                self.function_definition(function)?
            }
            Stmt::ClassDef(class) => self.class_definition(class)?,
            Stmt::Nonlocal(_) if self.scopes.len() == 1 => {
                return Err(self.syntax_error(
                    statement.range(),
                    "nonlocal declaration not allowed at module level",
                ));
            }
            Stmt::Pass(_)
            | Stmt::Global(_)
            | Stmt::Nonlocal(_)
            | Stmt::AnnAssign(_)
            | Stmt::TypeAlias(_) => {}
            Stmt::Match(choice) => {
                return self.not_modelled(&*choice.subject, "`match`", "Use `if` and `elif`.");
            }
            Stmt::Try(_) => return self.not_modelled(statement, "`except*`", "Use `except`."),
            _ => {
                return self.not_modelled(
                    statement,
                    "`async`",
                    "Streams already run beside the host.",
                );
            }
        }
        Ok(())
    }

    /// Pops the top value into a target.
    pub(super) fn assign(&mut self, target: &Expr) -> Compiled {
        match target {
            Expr::Name(name) => self.store_name(&name.id, name),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                let mut stars =
                    elts.iter().enumerate().filter(|(_, target)| target.is_starred_expr());
                let star = stars.next().map(|(index, _)| u16::try_from(index)).transpose();
                let (Ok(star), None) = (star, stars.next()) else {
                    return Err(self.syntax_error(
                        target.range(),
                        "multiple starred expressions in assignment",
                    ));
                };
                self.emit(Unpack(elts.len() as u32, star), target);
                elts.iter().try_for_each(|item| {
                    self.assign(item.as_starred_expr().map_or(item, |star| &star.value))
                })?;
            }
            _ => self.access(target, SetAttribute, SetItem)?,
        }
        Ok(())
    }

    fn delete(&mut self, target: &Expr) -> Compiled {
        match target {
            Expr::Name(name) => {
                let variable = self.variable(&name.id);
                self.emit(Delete(variable), name);
                Ok(())
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().try_for_each(|item| self.delete(item))
            }
            _ => self.access(target, DeleteAttribute, DeleteItem),
        }
    }

    /// Evaluates the parts of `a.b` or `a[b]`, then applies the instruction that fits.
    pub(super) fn access(
        &mut self,
        target: &Expr,
        on_attribute: fn(u32) -> Instruction,
        on_item: Instruction,
    ) -> Compiled {
        let name = self.access_parts(target)?;
        self.emit(name.map_or(on_item, on_attribute), target);
        Ok(())
    }

    /// Pushes the object and any subscript. Gives the name of an attribute.
    fn access_parts(&mut self, target: &Expr) -> Compiled<Option<u32>> {
        match target {
            Expr::Attribute(attribute) => {
                self.expression(&attribute.value)?;
                Ok(Some(self.constant(attribute.attr.as_str().into())))
            }
            Expr::Subscript(subscript) => {
                self.expression(&subscript.value)?;
                self.expression(&subscript.slice).map(|()| None)
            }
            _ => Err(self.syntax_error(target.range(), "cannot assign to this expression")),
        }
    }

    fn augmented(&mut self, assign: &ast::StmtAugAssign) -> Compiled {
        let (load, store) = match &*assign.target {
            Expr::Name(name) => {
                let variable = self.variable(&name.id);
                (vec![Load(variable)], vec![Store(variable)])
            }
            target => match self.access_parts(target)? {
                Some(name) => {
                    (vec![Pick(0), GetAttribute(name)], vec![Bury(1), SetAttribute(name)])
                }
                None => (vec![Pick(1), Pick(1), GetItem], vec![Bury(2), SetItem]),
            },
        };
        self.emit_all(load, &*assign.target);
        self.expression(&assign.value)?;
        self.emit(InPlace(binary(assign.op)), assign);
        self.emit_all(store, &*assign.target);
        Ok(())
    }

    fn branches(&mut self, branch: &ast::StmtIf) -> Compiled {
        let later =
            branch.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
        let mut exits = Vec::new();
        for (test, body) in [(Some(&*branch.test), &branch.body[..])].into_iter().chain(later) {
            let skip = test.map(|test| self.jump_unless(test)).transpose()?;
            self.block(body)?;
            if let Some(skip) = skip {
                exits.push(self.emit(Jump(0), &*branch.test));
                self.land(skip);
            }
        }
        exits.into_iter().for_each(|exit| self.land(exit));
        Ok(())
    }

    pub(super) fn jump_unless(&mut self, test: &Expr) -> Compiled<usize> {
        self.expression(test)?;
        Ok(self.emit(JumpIf(false, 0), test))
    }

    fn while_loop(&mut self, repeat: &ast::StmtWhile) -> Compiled {
        let start = self.here();
        let done = self.jump_unless(&repeat.test)?;
        self.loop_body(start, done, false, [&repeat.body, &repeat.orelse], repeat.test.range())
    }

    fn for_loop(&mut self, repeat: &ast::StmtFor) -> Compiled {
        self.expression(&repeat.iter)?;
        self.emit(GetIterator, &*repeat.iter);
        let done = self.emit(Next(0), &*repeat.iter);
        self.assign(&repeat.target)?;
        self.loop_body(done as u32, done, true, [&repeat.body, &repeat.orelse], repeat.iter.range())
    }

    fn loop_body(
        &mut self,
        start: u32,
        done: usize,
        has_iterator: bool,
        [body, orelse]: [&[Stmt]; 2],
        head: TextRange,
    ) -> Compiled {
        let ended = self
            .within(Cleanup::Loop { start, breaks: Vec::new(), has_iterator }, |this| {
                this.block(body)
            })?;
        self.emit(Jump(start), head);
        self.land(done);
        self.block(orelse)?;
        if let Cleanup::Loop { breaks, .. } = ended {
            breaks.into_iter().for_each(|jump| self.land(jump));
        }
        Ok(())
    }

    fn within(
        &mut self,
        cleanup: Cleanup,
        body: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled<Cleanup> {
        self.scope().cleanups.push(cleanup);
        body(self)?;
        Ok(self.scope().cleanups.pop().expect("it was just pushed"))
    }

    /// Emits the cleanups of every construct from the innermost down to the one at `depth`.
    fn unwind_to(&mut self, depth: usize, node: TextRange) -> Compiled {
        let mut left = Vec::new();
        while self.scope().cleanups.len() > depth {
            let cleanup = self.scope().cleanups.pop().expect("the length was just checked");
            match &cleanup {
                Cleanup::Loop { has_iterator, .. } => {
                    self.emit_all(has_iterator.then_some(Pop), node)
                }
                Cleanup::Run(instructions) => self.emit_all(instructions.iter().copied(), node),
                Cleanup::Finally(body) => {
                    self.emit(PopHandler, node);
                    self.block(body)?;
                }
            }
            left.push(cleanup);
        }
        self.scope().cleanups.extend(left.into_iter().rev());
        Ok(())
    }

    fn leave_iteration(&mut self, statement: &Stmt) -> Compiled {
        let Some(depth) = self
            .scope()
            .cleanups
            .iter()
            .rposition(|cleanup| matches!(cleanup, Cleanup::Loop { .. }))
        else {
            return Err(self.syntax_error(
                statement.range(),
                format!("'{}' outside loop", &self.source[statement.range()]),
            ));
        };
        self.unwind_to(depth + usize::from(statement.is_continue_stmt()), statement.range())?;
        let jump = self.emit(Jump(0), statement);
        let scope = self.scope();
        match &mut scope.cleanups[depth] {
            Cleanup::Loop { breaks, .. } if statement.is_break_stmt() => breaks.push(jump),
            Cleanup::Loop { start, .. } => scope.code.instructions[jump] = Jump(*start),
            _ => unreachable!("the depth is that of a loop"),
        }
        Ok(())
    }

    fn return_from_function(&mut self, exit: &ast::StmtReturn) -> Compiled {
        if self.scopes.len() == 1 || self.scope().code.kind == CodeKind::Class {
            return Err(self.syntax_error(exit.range, "'return' outside function"));
        }
        self.optional(exit.value.as_deref(), exit.range)?;
        if !self.scope().cleanups.is_empty() {
            let result = Variable::Local(self.scope().add_local(""));
            self.emit(Store(result), exit);
            self.unwind_to(0, exit.range)?;
            self.emit(Load(result), exit);
        }
        self.emit(Return, exit);
        Ok(())
    }

    fn with(&mut self, items: &[ast::WithItem], body: &[Stmt]) -> Compiled {
        let Some((item, inner)) = items.split_first() else { return self.block(body) };
        if inner.len() > 100 {
            return self.not_modelled(
                item,
                "A `with` past the limit of 100 items",
                "Nest several.",
            );
        }
        let head = &item.context_expr;
        self.expression(head)?;
        self.emit(Enter, head);
        match &item.optional_vars {
            Some(target) => self.assign(target)?,
            None => _ = self.emit(Pop, head),
        }
        let (handler, leave) = (self.emit(PushHandler(0), head), [PopHandler, Exit(false), Pop]);
        self.within(Cleanup::Run(leave.into()), |this| this.with(inner, body))?;
        self.emit_all(leave, head);
        let done = self.emit(Jump(0), head);
        self.land(handler);
        self.emit(Exit(true), head);
        let swallowed = self.emit(JumpIf(true, 0), head);
        self.emit(Reraise, head);
        self.land(swallowed);
        self.emit(EndHandling, head);
        self.land(done);
        Ok(())
    }

    fn attempt(&mut self, attempt: &ast::StmtTry) -> Compiled {
        let Some(last) = attempt.finalbody.last().map(Ranged::range) else {
            return self.attempt_and_catch(attempt);
        };
        let handler = self.emit(PushHandler(0), attempt);
        self.within(Cleanup::Finally(attempt.finalbody[..].into()), |this| {
            this.attempt_and_catch(attempt)
        })?;
        self.emit(PopHandler, last);
        self.block(&attempt.finalbody)?;
        let done = self.emit(Jump(0), last);
        self.land(handler);
        self.within(Cleanup::Run(vec![EndHandling]), |this| this.block(&attempt.finalbody))?;
        self.emit(Reraise, last);
        self.land(done);
        Ok(())
    }

    fn attempt_and_catch(&mut self, attempt: &ast::StmtTry) -> Compiled {
        if attempt.handlers.is_empty() {
            return self.block(&attempt.body);
        }
        let handler = self.emit(PushHandler(0), attempt);
        self.within(Cleanup::Run(vec![PopHandler]), |this| this.block(&attempt.body))?;
        self.emit(PopHandler, attempt);
        self.block(&attempt.orelse)?;
        let mut exits = vec![self.emit(Jump(0), attempt)];
        self.land(handler);
        for ExceptHandler::ExceptHandler(clause) in &attempt.handlers {
            let mut mismatch = None;
            if let Some(class) = &clause.type_ {
                self.expression(class)?;
                self.emit(MatchException, &**class);
                mismatch = Some(self.emit(JumpIf(false, 0), &**class));
            }
            exits.push(self.except_clause(clause)?);
            mismatch.into_iter().for_each(|jump| self.land(jump));
        }
        self.emit(Reraise, attempt);
        exits.into_iter().for_each(|exit| self.land(exit));
        Ok(())
    }

    /// Gives the jump that leaves the clause. Its name is unbound on every way out, which frees the traceback.
    fn except_clause(&mut self, clause: &ast::ExceptHandlerExceptHandler) -> Compiled<usize> {
        let last = clause.body.last().map_or(clause.range, Ranged::range);
        let named = clause.name.as_ref().map(|name| {
            let variable = self.variable(name);
            self.emit_all([CurrentException, Store(variable)], clause);
            (variable, self.emit(PushHandler(0), clause))
        });
        let leave = named.map_or(vec![EndHandling], |(variable, _)| {
            vec![PopHandler, EndHandling, Unbind(variable)]
        });
        self.within(Cleanup::Run(leave.clone()), |this| this.block(&clause.body))?;
        self.emit_all(leave, last);
        let exit = self.emit(Jump(0), last);
        if let Some((variable, handler)) = named {
            self.land(handler);
            self.emit_all([Unbind(variable), Reraise], last);
        }
        Ok(exit)
    }

    fn import_module(&mut self, path: &str, node: TextRange) {
        let path = self.constant(path.into());
        self.emit(Import(path), node);
    }

    fn import(&mut self, alias: &ast::Alias) {
        self.import_module(&alias.name, alias.range);
        let root = alias.name.split('.').next().unwrap_or("");
        if alias.asname.is_none() && root != alias.name.as_str() {
            self.emit(Pop, alias);
            self.import_module(root, alias.range);
        }
        self.store_name(alias.asname.as_deref().unwrap_or(root), alias);
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom) -> Compiled {
        let Some(module) = import.module.as_deref().filter(|_| import.level == 0) else {
            return self.not_modelled(import, "A relative import", "A scenario is one file.");
        };
        for alias in &import.names {
            if alias.name.as_str() == "*" {
                return self.not_modelled(alias, "`import *`", "Name what to import.");
            }
            // These names serve annotations, which are never evaluated.
            if matches!(module, "typing" | "__future__" | "collections.abc") {
                self.push(false, alias);
            } else {
                self.import_module(module, import.range);
                let name = self.constant(alias.name.as_str().into());
                self.emit(GetAttribute(name), alias);
            }
            self.store_name(alias.asname.as_ref().unwrap_or(&alias.name), alias);
        }
        Ok(())
    }
}
