//! Compiling functions, classes and comprehensions: whatever has variables of its own.

use super::calls::plain_call;
use super::code::Instruction::*;
use super::code::{CodeKind, Container, Signature};
use super::scopes::{Bindings, Scope};
use super::{Compiled, Compiler};
use crate::value::Str;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Comprehension, Decorator, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};
use std::rc::Rc;

const MAX_CLAUSES: usize = 100;

fn docstring(statements: &[Stmt]) -> Option<Str> {
    let literal = statements.first()?.as_expr_stmt()?.value.as_string_literal_expr()?;
    Some(literal.value.to_str().into())
}

impl Compiler<'_> {
    /// Compiles `body` in a new scope, and pushes it as a function.
    fn nested(
        &mut self,
        name: &str,
        kind: CodeKind,
        node: TextRange,
        body: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled {
        let mut scope = Scope::new(self.file, name, kind);
        scope.code.first_line = self.site(node).line;
        let outer = &self.scope().code;
        scope.code.qualified_name = match outer.kind {
            CodeKind::Module | CodeKind::Snippet => name.into(),
            CodeKind::Class => format!("{}.{name}", outer.qualified_name).into(),
            _ => format!("{}.<locals>.{name}", outer.qualified_name).into(),
        };
        self.scopes.push(scope);
        body(self)?;
        let code = Rc::new(self.scopes.pop().expect("it was just pushed").finish());
        let functions = &mut self.scope().code.functions;
        functions.push(code);
        let index = functions.len() as u32 - 1;
        self.emit(MakeFunction(index), node);
        Ok(())
    }

    /// Pushes the defaults and the annotations.
    fn signature(
        &mut self,
        parameters: &ast::Parameters,
        returns: Option<&Expr>,
    ) -> Compiled<Signature> {
        let mut signature = Signature {
            positional_only: parameters.posonlyargs.len(),
            positional: parameters.posonlyargs.len() + parameters.args.len(),
            keyword_only: parameters.kwonlyargs.len(),
            gathers_positional: parameters.vararg.is_some(),
            gathers_keywords: parameters.kwarg.is_some(),
            ..Signature::default()
        };
        for (index, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let Some(default) = &parameter.default else { continue };
            self.expression(default)?;
            if index < signature.positional {
                signature.defaults += 1;
            } else {
                signature.keyword_defaults.push(self.mangled(parameter.name()));
            }
        }
        let annotated = parameters.iter().map(|it| (it.name().as_str(), it.annotation()));
        for (name, annotation) in annotated.chain([("return", returns)]) {
            let Some(annotation) = annotation else { continue };
            if self.annotations_stay_text || annotation.is_starred_expr() {
                signature.text_annotations.push((self.mangled(name), self.text_of(annotation)));
            } else {
                self.annotation(annotation)?;
                signature.evaluated_annotations.push(self.mangled(name));
            }
        }
        Ok(signature)
    }

    fn declare_parameters(
        &mut self,
        parameters: &ast::Parameters,
        signature: Signature,
    ) -> Compiled {
        self.scope().code.signature = signature;
        let named = parameters.iter_non_variadic_params().map(|named| &named.parameter);
        let gatherers =
            [&parameters.vararg, &parameters.kwarg].into_iter().filter_map(Option::as_deref);
        for parameter in named.chain(gatherers) {
            let name = self.mangled(&parameter.name);
            if !self.scope().declare(name) {
                let message =
                    format!("duplicate argument '{}' in function definition", parameter.name);
                return Err(self.syntax_error(parameter.range, message));
            }
        }
        Ok(())
    }

    fn decorated(
        &mut self,
        name: &ast::Identifier,
        decorators: &[Decorator],
        type_parameters: Option<&ast::TypeParams>,
        make: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled {
        if let Some(parameters) = type_parameters {
            return self.not_modelled(parameters, "A list of type parameters", "Use `TypeVar`.");
        }
        decorators.iter().try_for_each(|decorator| self.expression(&decorator.expression))?;
        make(self)?;
        decorators.iter().rev().for_each(|decorator| _ = self.emit(plain_call(1), decorator));
        self.store_name(name, name);
        Ok(())
    }

    /// The statements of a module, a class or a function.
    pub(super) fn body(&mut self, statements: &[Stmt]) -> Compiled {
        let mut bindings = Bindings::default();
        bindings.visit_body(statements);
        self.declare_all(&bindings)?;
        let start = statements.first().map_or(TextRange::default(), Ranged::range);
        if bindings.has_annotations && self.keeps_annotations() {
            self.emit(Build(Container::Dict, 0), start);
            self.store_special("__annotations__", start);
        }
        let Some(doc) = docstring(statements) else { return self.block(statements) };
        if self.scope().code.kind.is_function() {
            self.scope().code.doc = Some(doc);
        } else {
            self.push(doc, start);
            self.store_special("__doc__", start);
        }
        self.block(&statements[1..])
    }

    /// A lambda's body, or the text given to `eval`.
    pub(super) fn expression_body(&mut self, expression: &Expr) -> Compiled {
        let mut bindings = Bindings::default();
        bindings.visit_expr(expression);
        self.declare_all(&bindings)?;
        self.expression(expression)?;
        self.emit(Return, expression);
        Ok(())
    }

    pub(super) fn function_definition(&mut self, function: &ast::StmtFunctionDef) -> Compiled {
        let ast::StmtFunctionDef { name, decorator_list, type_params, parameters, .. } = function;
        self.decorated(name, decorator_list, type_params.as_deref(), |this| {
            let signature = this.signature(parameters, function.returns.as_deref())?;
            this.nested(name, CodeKind::Function, name.range, |this| {
                this.declare_parameters(parameters, signature)?;
                this.body(&function.body)?;
                this.return_none(TextRange::empty(function.end()));
                Ok(())
            })
        })
    }

    pub(super) fn lambda(&mut self, lambda: &ast::ExprLambda) -> Compiled {
        let none = ast::Parameters::default();
        let parameters = lambda.parameters.as_deref().unwrap_or(&none);
        let signature = self.signature(parameters, None)?;
        self.nested("<lambda>", CodeKind::Function, lambda.range, |this| {
            this.declare_parameters(parameters, signature)?;
            this.expression_body(&lambda.body)
        })
    }

    pub(super) fn class_definition(&mut self, class: &ast::StmtClassDef) -> Compiled {
        let name = &class.name;
        self.decorated(name, &class.decorator_list, class.type_params.as_deref(), |this| {
            this.emit(LoadClassBuilder, name);
            this.nested(name, CodeKind::Class, name.range, |this| this.class_body(class))?;
            this.push(Str::interned(name), name);
            this.finish_call(2, class.bases(), class.keywords(), name.range)
        })
    }

    fn class_body(&mut self, class: &ast::StmtClassDef) -> Compiled {
        let node = class.name.range;
        self.load_name("__name__", node);
        self.store_special("__module__", node);
        let qualified_name = self.scope().code.qualified_name.clone();
        self.push(qualified_name, node);
        self.store_special("__qualname__", node);
        self.body(&class.body)?;
        if let Some(slot) = self.scope().class_cell {
            self.emit(LoadCell(slot), node);
            self.store_special("__classcell__", node);
        }
        self.return_none(node);
        Ok(())
    }

    /// A list, set or dict comprehension runs in the enclosing frame.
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
        self.nested("<genexpr>", CodeKind::Generator, generator.range, |this| {
            this.scope().code.signature.positional = 1;
            let iterator = this.scope().add_local("");
            this.emit(LoadLocal(iterator), generator);
            this.clauses(&generator.generators, |this| {
                this.expression(&generator.elt)?;
                this.emit_all([Yield, Pop], generator);
                Ok(())
            })?;
            this.return_none(generator.range);
            Ok(())
        })?;
        self.first_iterator(&generator.generators)?;
        self.emit(plain_call(1), generator);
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

    /// Loops over the iterator on the stack and the later clauses, running `innermost` for each
    /// item.
    fn clauses(
        &mut self,
        clauses: &[Comprehension],
        innermost: impl FnOnce(&mut Self) -> Compiled,
    ) -> Compiled {
        let mut targets = Bindings::default();
        clauses.iter().for_each(|clause| targets.visit_expr(&clause.target));
        let outside = self.scope().overlay.len();
        for name in targets.bound {
            let name = self.mangled(name);
            let slot = self.scope().add_local(&name);
            self.scope().overlay.push((name, slot));
        }
        let mut loops = Vec::new();
        for (index, clause) in clauses.iter().enumerate() {
            if index > 0 {
                self.first_iterator(&clauses[index..])?;
            }
            let next = self.emit(Next(0), &clause.iter);
            self.assign(&clause.target)?;
            for condition in &clause.ifs {
                let skips = self.jump_if(false, condition)?;
                skips.into_iter().for_each(|skip| self.point(skip, next as u32));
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
