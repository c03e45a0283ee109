//! Compiling expressions. Each leaves one value on the stack.

use super::code::Instruction::{self, *};
use super::code::{self, CodeKind, Comparison, Container, Conversion};
use super::{Compiled, Compiler};
use crate::value::{Key, Set, Str, Value};
use num_complex::Complex64;
use ruff_python_ast::{
    self as ast, CmpOp, ConversionFlag, Expr, InterpolatedStringElement, Operator, UnaryOp,
};
use ruff_text_size::{Ranged, TextRange};
use std::rc::Rc;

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

fn comparison(operator: CmpOp) -> Instruction {
    match operator {
        CmpOp::Eq => Compare(Comparison::Eq),
        CmpOp::NotEq => Compare(Comparison::Ne),
        CmpOp::Lt => Compare(Comparison::Lt),
        CmpOp::LtE => Compare(Comparison::Le),
        CmpOp::Gt => Compare(Comparison::Gt),
        CmpOp::GtE => Compare(Comparison::Ge),
        CmpOp::Is => Is(false),
        CmpOp::IsNot => Is(true),
        CmpOp::In => In(false),
        CmpOp::NotIn => In(true),
    }
}

/// The value of a literal, perhaps negated, that needs no checking.
fn simple_constant(node: &Expr) -> Option<Value> {
    let number = |node: &Expr, sign: i64| match &node.as_number_literal_expr()?.value {
        ast::Number::Int(whole) => Some(Value::Int(sign * whole.as_i64()?)),
        ast::Number::Float(real) => Some(Value::Float(sign as f64 * real)),
        ast::Number::Complex { .. } => None,
    };
    match node {
        Expr::StringLiteral(literal) => Some(string_constant(literal.value.to_str()).into()),
        Expr::BooleanLiteral(literal) => Some(literal.value.into()),
        Expr::NoneLiteral(_) => Some(Value::None),
        Expr::EllipsisLiteral(_) => Some(Value::Ellipsis),
        Expr::UnaryOp(negated) if negated.op == UnaryOp::USub => number(&negated.operand, -1),
        _ => number(node, 1),
    }
}

/// One that could be a name is interned, since it may well be used as one.
fn string_constant(text: &str) -> Str {
    let is_name = text.len() <= 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name { Str::interned(text) } else { text.into() }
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
        if let Some(constant) = simple_constant(node) {
            self.push(constant, node);
            return Ok(());
        }
        match node {
            Expr::Name(name) => self.load_name(&name.id, node),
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
            Expr::FString(string) => self.f_string(string)?,
            Expr::BoolOp(operation) => self.short_circuit(operation)?,
            Expr::Compare(chain) => self.comparisons(chain)?,
            Expr::If(choice) => {
                let otherwise = self.jump_if(false, &choice.test)?;
                self.expression(&choice.body)?;
                let done = self.emit(Jump(0), node);
                self.land_all(otherwise);
                self.expression(&choice.orelse)?;
                self.land(done);
            }
            Expr::Await(_) => {
                return Err(self.syntax_error(node.range(), "'await' outside async function"));
            }
            Expr::Named(named) => {
                let name = self.mangled(&self.source[named.target.range()]);
                if self.scope().overlay.iter().any(|(own, _)| *own == name) {
                    let message = format!(
                        "assignment expression cannot rebind comprehension iteration variable \
                         '{name}'"
                    );
                    return Err(self.syntax_error(node.range(), message));
                }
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
                self.emit_all([YieldDelegated, Jump(resume as u32)], node);
                self.land(resume);
            }
            Expr::Starred(_) => {
                return Err(self.syntax_error(node.range(), "can't use starred expression here"));
            }
            Expr::BytesLiteral(literal) => {
                self.push(Value::Bytes(Rc::new(literal.value.bytes().collect())), node);
            }
            _ => return self.not_modelled(node, "This kind of expression", ""),
        }
        Ok(())
    }

    fn become_generator(&mut self, node: &Expr) -> Compiled {
        if !self.scope().code.kind.is_function() {
            return Err(self.syntax_error(node.range(), "'yield' outside function"));
        }
        self.scope().code.kind = CodeKind::Generator;
        Ok(())
    }

    fn number(&mut self, literal: &ast::ExprNumberLiteral) -> Compiled {
        let value = match &literal.value {
            ast::Number::Int(whole) => match whole.as_i64() {
                Some(small) => Value::Int(small),
                None => crate::types::integer_literal(&self.source[literal.range])
                    .map_err(|fault| fault.at(self.place(literal.range)))?,
            },
            ast::Number::Float(real) => Value::Float(*real),
            ast::Number::Complex { real, imag } => Complex64::new(*real, *imag).into(),
        };
        self.push(value, literal);
        Ok(())
    }

    /// Gives the jumps that are taken if the test's truth is `wanted`. No value is asked for its
    /// truth twice.
    pub(super) fn jump_if(&mut self, wanted: bool, test: &Expr) -> Compiled<Vec<usize>> {
        match test {
            Expr::UnaryOp(not) if not.op == UnaryOp::Not => self.jump_if(!wanted, &not.operand),
            Expr::BooleanLiteral(literal) if literal.value != wanted => Ok(Vec::new()),
            Expr::BoolOp(operation) if let [earlier @ .., last] = &operation.values[..] => {
                let decisive = operation.op.is_or();
                let mut decided = Vec::new();
                for value in earlier {
                    decided.extend(self.jump_if(decisive, value)?);
                }
                let mut jumps = self.jump_if(wanted, last)?;
                if decisive == wanted {
                    jumps.extend(decided);
                } else {
                    self.land_all(decided);
                }
                Ok(jumps)
            }
            _ => {
                self.expression(test)?;
                Ok(vec![self.emit(JumpIf(wanted, 0), test)])
            }
        }
    }

    fn short_circuit(&mut self, operation: &ast::ExprBoolOp) -> Compiled {
        let mut exits = Vec::new();
        for (index, value) in operation.values.iter().enumerate() {
            self.expression(value)?;
            if index + 1 < operation.values.len() {
                exits.push(self.leave_with_top_if(operation.op.is_or(), value.range()));
            }
        }
        self.land_all(exits);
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
            self.emit_all(goes_on.then_some([Pick(0), Sink(2)]).into_iter().flatten(), chain);
            self.emit(comparison(operator), chain);
            if goes_on {
                failures.push(self.leave_with_top_if(false, chain.range));
            }
        }
        if !failures.is_empty() {
            let done = self.emit(Jump(0), chain);
            self.land_all(failures);
            self.emit_all([Sink(1), Pop], chain);
            self.land(done);
        }
        Ok(())
    }

    pub(super) fn display(&mut self, kind: Container, items: &[Expr], node: TextRange) -> Compiled {
        let constants = || items.iter().map(simple_constant).collect::<Option<Vec<Value>>>();
        match kind {
            Container::Tuple if let Some(constants) = constants() => {
                self.push(Value::tuple(constants), node);
                return Ok(());
            }
            // CPython copies such a set from a constant one that it has built twice, which shows in
            // its order.
            Container::Set if let Some(constants) = constants().filter(|_| items.len() > 2) => {
                let first = Set::default();
                constants.iter().filter_map(Key::plain).for_each(|key| _ = first.insert(key));
                self.emit_all([Build(kind, 0), Build(kind, 0)], node);
                self.push(Value::tuple(first.members()), node);
                self.emit_all([Extend, Extend], node);
                return Ok(());
            }
            _ => {}
        }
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

    fn f_string(&mut self, string: &ast::ExprFString) -> Compiled {
        for part in &string.value {
            match part {
                ast::FStringPart::Literal(literal) => self.push(literal.as_str(), literal),
                ast::FStringPart::FString(inner) => {
                    self.interpolate(&inner.elements, inner.range)?
                }
            }
        }
        let parts = string.value.iter().count() as u32;
        self.emit_all((parts != 1).then_some(Concatenate(parts)), string);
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
            if let Some(spec) = &field.format_spec {
                self.interpolate(&spec.elements, field.range)?;
            }
            let conversion = match field.conversion {
                ConversionFlag::None
                    if field.debug_text.is_none() || field.format_spec.is_some() =>
                {
                    Conversion::None
                }
                ConversionFlag::Str => Conversion::Str,
                ConversionFlag::Ascii => Conversion::Ascii,
                _ => Conversion::Repr,
            };
            self.emit(Format(conversion, field.format_spec.is_some()), field);
        }
        self.emit_all((pieces != 1).then_some(Concatenate(pieces)), node);
        Ok(())
    }
}
