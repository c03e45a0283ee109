//! Compiling expressions. Each leaves one value on the stack.

use super::code::Instruction::{self, *};
use super::code::{self, CodeKind, Comparison, Container, Conversion, Variable};
use super::scopes::CLASS_CELL;
use super::{Compiled, Compiler};
use crate::value::{Value, numbers};
use num_complex::Complex64;
use ruff_python_ast::{
    self as ast, CmpOp, ConversionFlag, Expr, InterpolatedStringElement, Operator, UnaryOp,
};
use ruff_text_size::{Ranged, TextRange};

pub(super) fn binary(operator: Operator) -> code::Binary {
    use code::Binary::*;
    match operator {
        Operator::Add => Add,
        Operator::Sub => Sub,
        Operator::Mult => Mul,
        Operator::MatMult => MatMul,
        Operator::Div => Div,
        Operator::Mod => Mod,
        Operator::Pow => Pow,
        Operator::LShift => LShift,
        Operator::RShift => RShift,
        Operator::BitOr => Or,
        Operator::BitXor => Xor,
        Operator::BitAnd => And,
        Operator::FloorDiv => FloorDiv,
    }
}

fn comparison(operator: CmpOp) -> &'static [Instruction] {
    match operator {
        CmpOp::Eq => &[Compare(Comparison::Eq)],
        CmpOp::NotEq => &[Compare(Comparison::Ne)],
        CmpOp::Lt => &[Compare(Comparison::Lt)],
        CmpOp::LtE => &[Compare(Comparison::Le)],
        CmpOp::Gt => &[Compare(Comparison::Gt)],
        CmpOp::GtE => &[Compare(Comparison::Ge)],
        CmpOp::Is => &[Is],
        CmpOp::IsNot => &[Is, Not],
        CmpOp::In => &[In],
        CmpOp::NotIn => &[In, Not],
    }
}

impl Compiler<'_> {
    /// Pushes `None` in place of a missing expression.
    pub(super) fn optional(&mut self, expression: Option<&Expr>, node: TextRange) -> Compiled {
        match expression {
            Some(expression) => self.expression(expression)?,
            None => self.push(Value::None, node),
        }
        Ok(())
    }

    pub(super) fn expression(&mut self, node: &Expr) -> Compiled {
        match node {
            Expr::Name(name) => {
                let variable = self.variable(&name.id);
                self.emit(Load(variable), node);
            }
            Expr::BinOp(operation) => {
                self.expression(&operation.left)?;
                self.expression(&operation.right)?;
                self.emit(Binary(binary(operation.op)), node);
            }
            Expr::UnaryOp(operation) => {
                self.expression(&operation.operand)?;
                let instruction = match operation.op {
                    UnaryOp::Not => Not,
                    UnaryOp::USub => Unary(code::Unary::Negate),
                    UnaryOp::UAdd => Unary(code::Unary::Plus),
                    UnaryOp::Invert => Unary(code::Unary::Invert),
                };
                self.emit(instruction, node);
            }
            Expr::Attribute(_) | Expr::Subscript(_) => self.access(node, GetAttribute, GetItem)?,
            Expr::Call(call) => self.call(call)?,
            Expr::Tuple(tuple) => self.display(Container::Tuple, &tuple.elts, node.range())?,
            Expr::List(list) => self.display(Container::List, &list.elts, node.range())?,
            _ => self.rarer_expression(node)?,
        }
        Ok(())
    }

    /// Kept apart so that the frames of deep recursion through [`Self::expression`] stay small.
    #[inline(never)]
    fn rarer_expression(&mut self, node: &Expr) -> Compiled {
        match node {
            Expr::NumberLiteral(literal) => self.number(literal)?,
            Expr::StringLiteral(literal) => self.push(literal.value.to_str(), node),
            Expr::BooleanLiteral(literal) => self.push(literal.value, node),
            Expr::NoneLiteral(_) => self.push(Value::None, node),
            Expr::EllipsisLiteral(_) => self.push(Value::Ellipsis, node),
            Expr::FString(string) => self.f_string(string)?,
            Expr::BoolOp(operation) => self.short_circuit(operation)?,
            Expr::Compare(chain) => self.comparisons(chain)?,
            Expr::If(choice) => {
                let otherwise = self.jump_unless(&choice.test)?;
                self.expression(&choice.body)?;
                let done = self.emit(Jump(0), node);
                self.land(otherwise);
                self.expression(&choice.orelse)?;
                self.land(done);
            }
            Expr::Named(named) => {
                self.expression(&named.value)?;
                self.emit(Pick(0), node);
                self.assign(&named.target)?;
            }
            Expr::Slice(slice) => {
                let parts = [&slice.lower, &slice.upper, &slice.step];
                parts
                    .into_iter()
                    .try_for_each(|part| self.optional(part.as_deref(), slice.range))?;
                self.emit(BuildSlice, node);
            }
            Expr::Set(set) => self.display(Container::Set, &set.elts, set.range)?,
            Expr::Dict(dict) => {
                self.emit(Build(Container::Dict, 0), node);
                for item in &dict.items {
                    item.key
                        .iter()
                        .chain([&item.value])
                        .try_for_each(|part| self.expression(part))?;
                    self.emit(if item.key.is_some() { InsertPair(0) } else { Extend }, item);
                }
            }
            Expr::ListComp(list) => {
                self.comprehension(Container::List, &[&list.elt], &list.generators, node)?
            }
            Expr::SetComp(set) => {
                self.comprehension(Container::Set, &[&set.elt], &set.generators, node)?
            }
            Expr::DictComp(ast::ExprDictComp { key: Some(key), value, generators, .. }) => {
                self.comprehension(Container::Dict, &[key, value], generators, node)?;
            }
            Expr::Generator(generator) => self.generator_expression(generator)?,
            Expr::Lambda(lambda) => self.lambda(lambda)?,
            Expr::Yield(pause) => {
                self.become_generator(node)?;
                self.optional(pause.value.as_deref(), pause.range)?;
                self.emit(Yield, node);
            }
            Expr::YieldFrom(pause) => {
                self.become_generator(node)?;
                self.expression(&pause.value)?;
                self.emit(GetIterator, node);
                self.push(Value::None, node);
                let resume = self.emit(Delegate(0), node);
                self.emit_all([Yield, Jump(resume as u32)], node);
                self.land(resume);
            }
            Expr::Starred(_) => {
                return Err(self.syntax_error(node.range(), "can't use starred expression here"));
            }
            Expr::BytesLiteral(_) => {
                return self.not_modelled(node, "`bytes`", "Use a string, or a uint8 tensor.");
            }
            _ => return self.not_modelled(node, "This kind of expression", ""),
        }
        Ok(())
    }

    fn become_generator(&mut self, node: &Expr) -> Compiled {
        if self.scopes.len() == 1 || self.scope().code.kind == CodeKind::Class {
            return Err(self.syntax_error(node.range(), "'yield' outside function"));
        }
        self.scope().code.kind = CodeKind::Generator;
        Ok(())
    }

    fn number(&mut self, literal: &ast::ExprNumberLiteral) -> Compiled {
        let value = match &literal.value {
            ast::Number::Int(whole) => match whole.as_i64() {
                Some(small) => Value::Int(small),
                None => numbers::parse_int(&self.source[literal.range], 0)
                    .map_err(|fault| fault.at(self.site(literal.range)))?,
            },
            ast::Number::Float(real) => Value::Float(*real),
            ast::Number::Complex { real, imag } => Value::Complex(Complex64::new(*real, *imag)),
        };
        self.push(value, literal);
        Ok(())
    }

    fn short_circuit(&mut self, operation: &ast::ExprBoolOp) -> Compiled {
        let mut exits = Vec::new();
        for (index, value) in operation.values.iter().enumerate() {
            self.expression(value)?;
            if index + 1 < operation.values.len() {
                exits.push(self.leave_with_top_if(operation.op.is_or(), value.range()));
            }
        }
        exits.into_iter().for_each(|exit| self.land(exit));
        Ok(())
    }

    /// Jumps, keeping the top value, if its truth is `truth`; otherwise drops it.
    fn leave_with_top_if(&mut self, truth: bool, node: TextRange) -> usize {
        self.emit(Pick(0), node);
        let exit = self.emit(JumpIf(truth, 0), node);
        self.emit(Pop, node);
        exit
    }

    fn comparisons(&mut self, chain: &ast::ExprCompare) -> Compiled {
        self.expression(&chain.left)?;
        let mut failures = Vec::new();
        for (index, (&operator, right)) in chain.ops.iter().zip(&chain.comparators).enumerate() {
            self.expression(right)?;
            let goes_on = index + 1 < chain.ops.len();
            self.emit_all(goes_on.then_some([Pick(0), Bury(2)]).into_iter().flatten(), chain);
            self.emit_all(comparison(operator).iter().copied(), chain);
            if goes_on {
                failures.push(self.leave_with_top_if(false, chain.range));
            }
        }
        if !failures.is_empty() {
            let done = self.emit(Jump(0), chain);
            failures.into_iter().for_each(|failure| self.land(failure));
            self.emit_all([Bury(1), Pop], chain);
            self.land(done);
        }
        Ok(())
    }

    fn display(&mut self, kind: Container, items: &[Expr], node: TextRange) -> Compiled {
        if kind != Container::Set && !items.iter().any(Expr::is_starred_expr) {
            items.iter().try_for_each(|item| self.expression(item))?;
            self.emit(Build(kind, items.len() as u32), node);
            return Ok(());
        }
        self.emit(Build(if kind == Container::Set { kind } else { Container::List }, 0), node);
        for item in items {
            self.expression(item.as_starred_expr().map_or(item, |starred| &starred.value))?;
            self.emit(if item.is_starred_expr() { Extend } else { Insert(0) }, item);
        }
        self.emit_all((kind == Container::Tuple).then_some(ListToTuple), node);
        Ok(())
    }

    fn call(&mut self, call: &ast::ExprCall) -> Compiled {
        let ast::Arguments { args, keywords, .. } = &call.arguments;
        self.expression(&call.func)?;
        if args.is_empty()
            && call.func.as_name_expr().is_some_and(|name| name.id == "super")
            && self.scope().code.signature.positional > 0
        {
            let class = self.variable(CLASS_CELL);
            self.emit_all([Load(class), Load(Variable::Local(0)), Call(2)], call);
        } else if keywords.is_empty() && !args.iter().any(Expr::is_starred_expr) {
            args.iter().try_for_each(|argument| self.expression(argument))?;
            self.emit(Call(args.len() as u32), call);
        } else if !args.iter().any(Expr::is_starred_expr)
            && keywords.iter().all(|keyword| keyword.arg.is_some())
        {
            args.iter()
                .chain(keywords.iter().map(|keyword| &keyword.value))
                .try_for_each(|value| self.expression(value))?;
            let names = keywords
                .iter()
                .filter_map(|keyword| Some(keyword.arg.as_deref()?.into()))
                .collect();
            let names = self.constant(Value::tuple(names));
            self.emit(CallWithKeywords(args.len() as u32, names), call);
        } else {
            self.display(Container::List, args, call.range())?;
            self.emit(Build(Container::Dict, 0), call);
            for keyword in keywords {
                if let Some(name) = &keyword.arg {
                    self.emit(Build(Container::Dict, 0), keyword);
                    self.push(name.as_str(), keyword);
                }
                self.expression(&keyword.value)?;
                self.emit_all(
                    keyword.arg.as_ref().map(|_| InsertPair(0)).into_iter().chain([ExtendKeywords]),
                    keyword,
                );
            }
            self.emit(CallUnpacking, call);
        }
        Ok(())
    }

    fn f_string(&mut self, string: &ast::ExprFString) -> Compiled {
        for part in &string.value {
            match part {
                ast::FStringPart::Literal(literal) => self.push(literal.as_str(), literal),
                ast::FStringPart::FString(inner) => {
                    self.interpolate(&inner.elements, inner.range)?
                }
            }
        }
        self.emit(Concatenate(string.value.iter().count() as u32), string);
        Ok(())
    }

    fn interpolate(&mut self, elements: &[InterpolatedStringElement], node: TextRange) -> Compiled {
        let mut pieces = elements.len() as u32;
        for element in elements {
            let field = match element {
                InterpolatedStringElement::Interpolation(field) => field,
                InterpolatedStringElement::Literal(literal) => {
                    self.push(&*literal.value, literal);
                    continue;
                }
            };
            if let Some(echo) = &field.debug_text {
                self.push(echo.as_str(), field);
                pieces += 1;
            }
            self.expression(&field.expression)?;
            self.interpolate(
                field.format_spec.as_ref().map_or(&[], |spec| &spec.elements),
                field.range,
            )?;
            let conversion = match field.conversion {
                ConversionFlag::None
                    if field.debug_text.is_none() || field.format_spec.is_some() =>
                {
                    Conversion::None
                }
                ConversionFlag::Str => Conversion::Str,
                _ => Conversion::Repr,
            };
            self.emit(Format(conversion), field);
        }
        self.emit(Concatenate(pieces), node);
        Ok(())
    }
}
