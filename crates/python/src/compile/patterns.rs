//! Compiling `match`.

use super::code::Instruction::{self, *};
use super::code::{Comparison, Container};
use super::{Compiled, Compiler};
use crate::value::Value;
use ruff_python_ast::{self as ast, Pattern, Singleton};
use ruff_text_size::{Ranged, TextRange};

impl Compiler<'_> {
    pub(super) fn match_statement(&mut self, choice: &ast::StmtMatch) -> Compiled {
        self.expression(&choice.subject)?;
        let mark = self.mark_stack(choice.subject.range());
        let mut exits = Vec::new();
        for case in &choice.cases {
            let mut failures = Vec::new();
            self.emit(Pick(0), &case.pattern);
            self.pattern(&case.pattern, &mut failures)?;
            if let Some(guard) = &case.guard {
                failures.extend(self.jump_if(false, guard)?);
            }
            self.emit(Pop, &case.pattern);
            self.block(&case.body)?;
            exits.push(self.emit(Jump(0), &case.pattern));
            self.land_all(failures);
            self.emit(RestoreStack(mark), &case.pattern);
        }
        self.emit(Pop, &*choice.subject);
        self.land_all(exits);
        Ok(())
    }

    fn mark_stack(&mut self, node: TextRange) -> u32 {
        let slot = self.scope().add_local("");
        self.emit(MarkStack(slot), node);
        slot
    }

    /// Pops the subject. The jumps in `failures` may leave anything on the stack.
    fn pattern(&mut self, pattern: &Pattern, failures: &mut Vec<usize>) -> Compiled {
        match pattern {
            Pattern::MatchValue(expected) => {
                self.expression(&expected.value)?;
                self.emit(Compare(Comparison::Eq), pattern);
                failures.push(self.emit(JumpIf(false, 0), pattern));
            }
            Pattern::MatchSingleton(expected) => {
                let is_none = expected.value == Singleton::None;
                let flag = Value::Bool(expected.value == Singleton::True);
                self.push(if is_none { Value::None } else { flag }, pattern);
                self.emit(Is(false), pattern);
                failures.push(self.emit(JumpIf(false, 0), pattern));
            }
            Pattern::MatchAs(capture) => {
                if let Some(inner) = &capture.pattern {
                    self.emit(Pick(0), pattern);
                    self.pattern(inner, failures)?;
                }
                self.capture_into(capture.name.as_ref(), pattern.range());
            }
            Pattern::MatchStar(star) => self.capture_into(star.name.as_ref(), star.range),
            Pattern::MatchOr(options) => self.alternatives(options, failures)?,
            Pattern::MatchSequence(sequence) => {
                let parts = &sequence.patterns;
                let star = parts.iter().position(Pattern::is_match_star).map(|at| at as u16);
                let count = parts.len() as u32;
                self.take_apart(MatchSequence(count, star), count, sequence.range, failures);
                parts.iter().try_for_each(|part| self.pattern(part, failures))?;
            }
            Pattern::MatchMapping(mapping) => {
                self.display(Container::Tuple, &mapping.keys, mapping.range)?;
                let has_rest = mapping.rest.is_some();
                let count = mapping.keys.len() as u32 + u32::from(has_rest);
                self.take_apart(MatchMapping(has_rest), count, mapping.range, failures);
                mapping.patterns.iter().try_for_each(|part| self.pattern(part, failures))?;
                mapping.rest.iter().for_each(|rest| self.store_name(rest, rest));
            }
            Pattern::MatchClass(class) => {
                let ast::PatternArguments { patterns, keywords: named, .. } = &class.arguments;
                self.expression(&class.cls)?;
                let keywords = self.keyword_list(named.iter().map(|keyword| &keyword.attr))?;
                let positional = patterns.len() as u32;
                let count = positional + named.len() as u32;
                self.take_apart(MatchClass { positional, keywords }, count, class.range, failures);
                let mut parts = patterns.iter().chain(named.iter().map(|named| &named.pattern));
                parts.try_for_each(|part| self.pattern(part, failures))?;
            }
        }
        Ok(())
    }

    fn capture_into(&mut self, name: Option<&ast::Identifier>, node: TextRange) {
        match name {
            Some(name) => self.store_name(name, node),
            None => _ = self.emit(Pop, node),
        }
    }

    /// Replaces the subject by its `count` parts, the first on top.
    fn take_apart(
        &mut self,
        how: Instruction,
        count: u32,
        node: TextRange,
        failures: &mut Vec<usize>,
    ) {
        self.emit_all([how, Pick(0)], node);
        self.push(Value::None, node);
        self.emit(Is(false), node);
        failures.push(self.emit(JumpIf(true, 0), node));
        self.emit(Unpack(count, None), node);
    }

    fn alternatives(
        &mut self,
        options: &ast::PatternMatchOr,
        failures: &mut Vec<usize>,
    ) -> Compiled {
        let mark = self.mark_stack(options.range);
        let mut matched = Vec::new();
        for option in &options.patterns {
            let mut missed = Vec::new();
            self.emit(Pick(0), option);
            self.pattern(option, &mut missed)?;
            matched.push(self.emit(Jump(0), option));
            self.land_all(missed);
            self.emit(RestoreStack(mark), option);
        }
        failures.push(self.emit(Jump(0), options));
        self.land_all(matched);
        self.emit(Pop, options);
        Ok(())
    }
}
