//! The methods of text and bytes that look for a part, or replace it.

use super::subject::Subject;
use crate::fault::Outcome;
use crate::native::{Coercion, FromArgument};
use crate::value::Value;
use crate::vm::Vm;
use crate::{natives, raise};
use num_bigint::BigInt;

/// A `start` or an `end`. One too large for `i64` is simply far away.
#[derive(Clone, Copy)]
pub(super) struct Bound(pub Option<i64>);

impl<'a> FromArgument<'a> for Bound {
    const COERCION: Coercion = Coercion::Index;
    const IS_OPTIONAL: bool = true;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        Ok(Self(match slot.base() {
            Value::BigInt(whole) => Some(if **whole < BigInt::ZERO { -i64::MAX } else { i64::MAX }),
            _ => FromArgument::from_argument(vm, slot)?,
        }))
    }
}

type Search = fn(&str, &str) -> Option<usize>;

const FIRST: Search = |text, needle| text.find(needle);
const LAST: Search = |text, needle| text.rfind(needle);

impl Subject<'_> {
    fn search(&self, vm: &Vm, how: Search, sub: &Value, bounds: [Bound; 2]) -> Outcome<i64> {
        let needle = self.needle(sub)?;
        let Some(window) = self.window(bounds[0].0, bounds[1].0)? else { return Ok(-1) };
        let found = how(&self.text[window.clone()], &needle);
        vm.charge_text(window.len())?;
        Ok(found.map_or(-1, |offset| self.index_at(window.start + offset) as i64))
    }

    fn required(&self, index: i64) -> Outcome<i64> {
        let part = if self.is_str() { "substring" } else { "subsection" };
        if index < 0 { raise!(ValueError, "{part} not found") } else { Ok(index) }
    }

    fn has_affix(&self, method: &str, affixes: &Value, bounds: [Bound; 2]) -> Outcome<bool> {
        let window = self.window(bounds[0].0, bounds[1].0)?.map(|window| &self.text[window]);
        let affixes = match affixes.base() {
            Value::Tuple(tuple) => &tuple.items,
            _ => std::slice::from_ref(affixes),
        };
        for affix in affixes {
            if self.is_str() != affix.str().is_ok() {
                let wanted = if self.is_str() { "str" } else { "bytes" };
                return raise!(
                    TypeError,
                    "{method} first arg must be {wanted} or a tuple of {wanted}, not {}",
                    affix.type_name()
                );
            }
            let affix = self.like(affix)?;
            let fits = |text: &str| match method {
                "startswith" => text.starts_with(&*affix),
                _ => text.ends_with(&*affix),
            };
            if window.is_some_and(fits) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

natives!(
    pub(super) const METHODS: Natives;

    fn find(vm: &Vm, this: Subject, sub: &Value, start: Bound, end: Bound) -> Outcome<i64> {
        this.search(vm, FIRST, sub, [start, end])
    }

    fn rfind(vm: &Vm, this: Subject, sub: &Value, start: Bound, end: Bound) -> Outcome<i64> {
        this.search(vm, LAST, sub, [start, end])
    }

    fn index(vm: &Vm, this: Subject, sub: &Value, start: Bound, end: Bound) -> Outcome<i64> {
        this.required(this.search(vm, FIRST, sub, [start, end])?)
    }

    fn rindex(vm: &Vm, this: Subject, sub: &Value, start: Bound, end: Bound) -> Outcome<i64> {
        this.required(this.search(vm, LAST, sub, [start, end])?)
    }

    fn count(_: &Vm, this: Subject, sub: &Value, start: Bound, end: Bound) -> Outcome<usize> {
        let needle = this.needle(sub)?;
        let text = this.scanned()?;
        Ok(this.window(start.0, end.0)?.map_or(0, |window| text[window].matches(&*needle).count()))
    }

    fn startswith(
        _: &Vm,
        this: Subject,
        prefix: &Value,
        start: Bound,
        end: Bound,
    ) -> Outcome<bool> {
        this.has_affix("startswith", prefix, [start, end])
    }

    fn endswith(_: &Vm, this: Subject, suffix: &Value, start: Bound, end: Bound) -> Outcome<bool> {
        this.has_affix("endswith", suffix, [start, end])
    }

    fn removeprefix(_: &Vm, this: Subject, #[positional] prefix: &Value) -> Outcome {
        this.make(this.text.strip_prefix(&*this.like(prefix)?).unwrap_or(&this.text))
    }

    fn removesuffix(_: &Vm, this: Subject, #[positional] suffix: &Value) -> Outcome {
        this.make(this.text.strip_suffix(&*this.like(suffix)?).unwrap_or(&this.text))
    }

    fn replace(
        vm: &Vm,
        this: Subject,
        old: &Value,
        new: &Value,
        #[default(-1)]
        #[positional]
        count: i64,
    ) -> Outcome {
        let old = this.like(old)?;
        let new = this.like(new)?;
        let text = this.scanned()?;
        let count = text.matches(&*old).take(usize::try_from(count).unwrap_or(usize::MAX)).count();
        vm.charge_text(count.saturating_mul(new.len()))?;
        this.make(&text.replacen(&*old, &new, count))
    }
);
