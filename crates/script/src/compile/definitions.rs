//! Compiling functions, classes and comprehensions: whatever has variables of its own.

use super::code::Instruction::*;
use super::code::{Code, CodeKind, Container, Signature, Variable};
use super::scopes::{Bindings, CLASS_CELL, Scope};
use super::{Compiled, Compiler};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Comprehension, Decorator, Expr};
use ruff_text_size::{Ranged, TextRange};
use std::rc::Rc;

const MAX_CLAUSES: usize = 100;

impl Compiler<'_> {
    /// Compiles `body` in a new scope, and pushes it as a function. Its defaults must be on the stack.
    fn nested(
        &mut self,
        name: &str,
        node: TextRange,
        body: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled {
        let outer = &self.scope().code;
        let qualified_name = match (&*outer.qualified_name, outer.kind) {
            ("", _) => name.to_owned(),
            (class, CodeKind::Class) => format!("{class}.{name}"),
            (function, _) => format!("{function}.<locals>.{name}"),
        };
        self.scopes.push(Scope {
            code: Code { name: name.into(), qualified_name, ..Code::default() },
            ..Scope::default()
        });
        body(self)?;
        let code = Rc::new(self.scopes.pop().expect("it was just pushed").code);
        let functions = &mut self.scope().code.functions;
        functions.push(code);
        let index = functions.len() as u32 - 1;
        self.emit(MakeFunction(index), node);
        Ok(())
    }

    fn function(
        &mut self,
        name: &str,
        node: TextRange,
        parameters: &ast::Parameters,
        body: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled {
        let named =
            || parameters.posonlyargs.iter().chain(&parameters.args).chain(&parameters.kwonlyargs);
        named()
            .filter_map(|parameter| parameter.default.as_deref())
            .try_for_each(|default| self.expression(default))?;
        self.nested(name, node, |this| {
            this.scope().code.signature = Signature {
                positional_only: parameters.posonlyargs.len(),
                positional: parameters.posonlyargs.len() + parameters.args.len(),
                keyword_only: parameters.kwonlyargs.len(),
                gathers_positional: parameters.vararg.is_some(),
                gathers_keywords: parameters.kwarg.is_some(),
                defaulted: named()
                    .enumerate()
                    .filter(|(_, it)| it.default.is_some())
                    .map(|(slot, _)| slot)
                    .collect(),
            };
            let gatherers =
                [&parameters.vararg, &parameters.kwarg].into_iter().filter_map(Option::as_deref);
            for parameter in named().map(|named| &named.parameter).chain(gatherers) {
                if !this.scope().declare(&parameter.name) {
                    return Err(this.syntax_error(
                        parameter.range,
                        format!("duplicate argument '{}'", parameter.name),
                    ));
                }
            }
            body(this)
        })
    }

    fn decorated(
        &mut self,
        name: &ast::Identifier,
        decorators: &[Decorator],
        make: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled {
        decorators.iter().try_for_each(|decorator| self.expression(&decorator.expression))?;
        make(self)?;
        decorators.iter().rev().for_each(|decorator| _ = self.emit(Call(1), decorator));
        self.store_name(name, name);
        Ok(())
    }

    fn body(&mut self, statements: &[ast::Stmt]) -> Compiled {
        let mut bindings = Bindings::default();
        bindings.visit_body(statements);
        self.declare_all(bindings)?;
        self.block(statements)
    }

    pub(super) fn function_definition(&mut self, function: &ast::StmtFunctionDef) -> Compiled {
        self.decorated(&function.name, &function.decorator_list, |this| {
            this.function(&function.name, function.name.range, &function.parameters, |this| {
                this.body(&function.body)?;
                this.return_none(TextRange::empty(function.end()));
                Ok(())
            })
        })
    }

    pub(super) fn lambda(&mut self, lambda: &ast::ExprLambda) -> Compiled {
        self.function(
            "<lambda>",
            lambda.range,
            lambda.parameters.as_deref().unwrap_or(&Default::default()),
            |this| {
                let mut bindings = Bindings::default();
                bindings.visit_expr(&lambda.body);
                this.declare_all(bindings)?;
                this.expression(&lambda.body)?;
                this.emit(Return, lambda);
                Ok(())
            },
        )
    }

    pub(super) fn class_definition(&mut self, class: &ast::StmtClassDef) -> Compiled {
        if class.bases().len() > 1 || !class.keywords().is_empty() {
            return self.not_modelled(
                &class.name,
                "A class with several bases or a metaclass",
                "Use one base class.",
            );
        }
        self.decorated(&class.name, &class.decorator_list, |this| {
            this.nested(&class.name, class.name.range, |this| {
                let scope = this.scope();
                (scope.code.kind, scope.code.signature.positional) = (CodeKind::Class, 1);
                scope.add_local("");
                scope.declare(CLASS_CELL);
                this.body(&class.body)?;
                let cell = this.variable(CLASS_CELL);
                this.emit_all([MakeClass, Pick(0), Store(cell), Return], &class.name);
                Ok(())
            })?;
            this.optional(class.bases().first(), class.name.range)?;
            this.emit(Call(1), &class.name);
            Ok(())
        })
    }

    /// A list, set or dict comprehension runs in the enclosing frame, as it does from Python 3.12.
    pub(super) fn comprehension(
        &mut self,
        kind: Container,
        item: &[&Expr],
        clauses: &[Comprehension],
        node: &Expr,
    ) -> Compiled {
        self.emit(Build(kind, 0), node);
        self.first_iterator(clauses)?;
        self.clauses(clauses, |this| {
            item.iter().try_for_each(|part| this.expression(part))?;
            let insert = if kind == Container::Dict { InsertPair } else { Insert };
            this.emit(insert(clauses.len() as u32), node);
            Ok(())
        })
    }

    pub(super) fn generator_expression(&mut self, generator: &ast::ExprGenerator) -> Compiled {
        self.nested("<genexpr>", generator.range, |this| {
            let scope = this.scope();
            (scope.code.kind, scope.code.signature.positional) = (CodeKind::Generator, 1);
            let iterator = Variable::Local(scope.add_local(""));
            this.emit(Load(iterator), generator);
            this.clauses(&generator.generators, |this| {
                this.expression(&generator.elt)?;
                this.emit_all([Yield, Pop], generator);
                Ok(())
            })?;
            this.return_none(generator.range);
            Ok(())
        })?;
        self.first_iterator(&generator.generators)?;
        self.emit(Call(1), generator);
        Ok(())
    }

    /// The first iterable is evaluated outside the comprehension's scope.
    fn first_iterator(&mut self, clauses: &[Comprehension]) -> Compiled {
        if clauses.len() > MAX_CLAUSES || clauses.iter().any(|clause| clause.is_async) {
            return self.not_modelled(
                &clauses[0],
                "A comprehension with `async`, or past the limit of 100 clauses,",
                "Use a loop.",
            );
        }
        self.expression(&clauses[0].iter)?;
        self.emit(GetIterator, &clauses[0].iter);
        Ok(())
    }

    /// Loops over the iterator on the stack and the later clauses, running `innermost` for each item.
    fn clauses(
        &mut self,
        clauses: &[Comprehension],
        innermost: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled {
        let mut targets = Bindings::default();
        clauses.iter().for_each(|clause| targets.visit_expr(&clause.target));
        let outside = self.scope().overlay.len();
        for name in targets.bound {
            let slot = self.scope().add_local("");
            self.scope().overlay.push((name.into(), slot));
        }
        let mut loops = Vec::new();
        for (index, clause) in clauses.iter().enumerate() {
            if index > 0 {
                self.first_iterator(&clauses[index..])?;
            }
            let next = self.emit(Next(0), &clause.iter);
            self.assign(&clause.target)?;
            for condition in &clause.ifs {
                self.expression(condition)?;
                self.emit(JumpIf(false, next as u32), condition);
            }
            loops.push((next, clause));
        }
        innermost(self)?;
        for (next, clause) in loops.into_iter().rev() {
            self.emit(Jump(next as u32), clause);
            self.land(next);
        }
        let own = self.scope().overlay.split_off(outside);
        self.emit_all(own.into_iter().map(|(_, slot)| Detach(slot)), &clauses[0]);
        Ok(())
    }
}
