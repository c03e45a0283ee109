//! The methods of text and bytes that split, join, trim and pad.

use super::subject::Subject;
use crate::fault::Outcome;
use crate::native::Omittable;
use crate::value::{Str, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Left,
    Right,
    Both,
}

impl Subject<'_> {
    fn separator(&self, separator: &Value) -> Outcome<Str> {
        let separator = self.like(separator)?;
        if separator.is_empty() { raise!(ValueError, "empty separator") } else { Ok(separator) }
    }

    /// The words, starting from one side.
    fn words<'t>(&self, mut rest: &'t str, from: Side, mut splits: usize) -> Vec<&'t str> {
        let is_space = |character| self.is_space(character);
        let mut words = Vec::new();
        loop {
            let next = if from == Side::Left {
                rest = rest.trim_start_matches(is_space);
                rest.split_once(is_space)
            } else {
                rest = rest.trim_end_matches(is_space);
                rest.rsplit_once(is_space).map(|(others, word)| (word, others))
            };
            let Some((word, others)) = next.filter(|_| splits > 0) else {
                words.extend((!rest.is_empty()).then_some(rest));
                return words;
            };
            words.push(word);
            rest = others;
            splits -= 1;
        }
    }

    fn split(&self, from: Side, separator: Option<&Value>, most: i64) -> Outcome<Vec<Value>> {
        let text = self.scanned()?;
        let splits = usize::try_from(most).unwrap_or(usize::MAX);
        let count = splits.saturating_add(1);
        let mut parts = match separator.map(|given| self.separator(given)).transpose()? {
            None => self.make_each(self.words(text, from, splits)),
            Some(mark) if from == Side::Left => self.make_each(text.splitn(count, &*mark)),
            Some(mark) => self.make_each(text.rsplitn(count, &*mark)),
        }?;
        if from == Side::Right {
            parts.reverse();
        }
        Ok(parts)
    }

    fn partition(&self, from: Side, separator: &Value) -> Outcome {
        let text = self.scanned()?;
        let mark = &*self.separator(separator)?;
        let found = if from == Side::Left { text.split_once(mark) } else { text.rsplit_once(mark) };
        let parts = match found {
            Some((before, after)) => [before, mark, after],
            None if from == Side::Left => [text, "", ""],
            None => ["", "", text],
        };
        self.make_each(parts).map(Value::tuple)
    }

    fn strip(&self, vm: &Vm, side: Side, characters: Option<&Value>) -> Outcome {
        if self.is_str() && characters.is_some_and(|given| given.str().is_err()) {
            return raise!(TypeError, "strip arg must be None or str");
        }
        let characters = characters.map(|given| self.like(given)).transpose()?;
        let mut text = self.scanned()?;
        vm.charge(text.len() as u64 * characters.as_ref().map_or(0, |set| set.len() as u64 / 64))?;
        let is_unwanted = |character| match &characters {
            Some(characters) => characters.contains(character),
            None => self.is_space(character),
        };
        if side != Side::Right {
            text = text.trim_start_matches(is_unwanted);
        }
        if side != Side::Left {
            text = text.trim_end_matches(is_unwanted);
        }
        self.make(text)
    }

    /// How many characters must be added to reach a width, charged for.
    fn room(&self, vm: &Vm, width: i64) -> Outcome<usize> {
        let room = (width.max(0) as u64).saturating_sub(self.text.length() as u64);
        let room = usize::try_from(room).unwrap_or(usize::MAX);
        vm.charge_text(room).map(|()| room)
    }

    fn pad(&self, vm: &Vm, side: Side, width: i64, fill: Omittable<&Value>) -> Outcome {
        let fill = fill.0.map_or(Ok(" ".into()), |given| self.like(given))?;
        if fill.length() != 1 {
            return raise!(TypeError, "The fill character must be exactly one character long");
        }
        let room = self.room(vm, width)?;
        let before = match side {
            Side::Left => room,
            Side::Right => 0,
            // An odd character goes before the text only when the width is odd.
            Side::Both => room / 2 + (room & width as usize & 1),
        };
        self.make(&[&fill.repeat(before), &*self.text, &fill.repeat(room - before)].concat())
    }

    fn ends_line(&self, character: char) -> bool {
        let is_rare = matches!(
            character,
            '\x0b' | '\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}'
        );
        matches!(character, '\n' | '\r') || (is_rare && self.is_str())
    }
}

natives!(
    pub(super) const METHODS: Natives;

    fn split(
        _: &Vm,
        this: Subject,
        sep: Option<&Value>,
        #[default(-1)] maxsplit: i64,
    ) -> Outcome<Vec<Value>> {
        this.split(Side::Left, sep, maxsplit)
    }

    fn rsplit(
        _: &Vm,
        this: Subject,
        sep: Option<&Value>,
        #[default(-1)] maxsplit: i64,
    ) -> Outcome<Vec<Value>> {
        this.split(Side::Right, sep, maxsplit)
    }

    fn splitlines(_: &Vm, this: Subject, #[default(false)] keepends: bool) -> Outcome<Vec<Value>> {
        let mut rest = this.scanned()?;
        let lines = std::iter::from_fn(|| {
            let found = rest.char_indices().find(|&(_, character)| this.ends_line(character));
            let (end, next) = match found {
                Some((at, _)) if rest[at..].starts_with("\r\n") => (at, at + 2),
                Some((at, character)) => (at, at + character.len_utf8()),
                None if rest.is_empty() => return None,
                None => (rest.len(), rest.len()),
            };
            let line = &rest[..if keepends { next } else { end }];
            rest = &rest[next..];
            Some(line)
        });
        this.make_each(lines)
    }

    fn partition(_: &Vm, this: Subject, #[positional] sep: &Value) -> Outcome {
        this.partition(Side::Left, sep)
    }

    fn rpartition(_: &Vm, this: Subject, #[positional] sep: &Value) -> Outcome {
        this.partition(Side::Right, sep)
    }

    async fn join(vm: &Vm, this: Subject<'_>, #[positional] iterable: &Value) -> Outcome {
        if !ops::is_iterable(vm, iterable) {
            return raise!(TypeError, "can only join an iterable");
        }
        let items = ops::collect(vm, iterable).await?;
        let mut text = String::new();
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                vm.charge_text(this.text.len())?;
                text += &this.text;
            }
            text += &match this.like(item) {
                Err(fault) if fault.is_exception() => {
                    let wanted = if this.is_str() { "str instance" } else { "a bytes-like object" };
                    let found = item.type_name();
                    return raise!(
                        TypeError,
                        "sequence item {index}: expected {wanted}, {found} found"
                    );
                }
                part => part?,
            };
        }
        this.make(&text)
    }

    fn strip(vm: &Vm, this: Subject, #[positional] chars: Option<&Value>) -> Outcome {
        this.strip(vm, Side::Both, chars)
    }

    fn lstrip(vm: &Vm, this: Subject, #[positional] chars: Option<&Value>) -> Outcome {
        this.strip(vm, Side::Left, chars)
    }

    fn rstrip(vm: &Vm, this: Subject, #[positional] chars: Option<&Value>) -> Outcome {
        this.strip(vm, Side::Right, chars)
    }

    fn center(vm: &Vm, this: Subject, width: i64, fillchar: Omittable<&Value>) -> Outcome {
        this.pad(vm, Side::Both, width, fillchar)
    }

    fn ljust(vm: &Vm, this: Subject, width: i64, fillchar: Omittable<&Value>) -> Outcome {
        this.pad(vm, Side::Right, width, fillchar)
    }

    fn rjust(vm: &Vm, this: Subject, width: i64, fillchar: Omittable<&Value>) -> Outcome {
        this.pad(vm, Side::Left, width, fillchar)
    }

    fn zfill(vm: &Vm, this: Subject, #[positional] width: i64) -> Outcome {
        let (sign, digits) = this.text.split_at(this.text.starts_with(['+', '-']).into());
        this.make(&[sign, &"0".repeat(this.room(vm, width)?), digits].concat())
    }

    fn expandtabs(vm: &Vm, this: Subject, #[default(8)] tabsize: i64) -> Outcome {
        let size = usize::try_from(tabsize.max(0)).unwrap_or(usize::MAX);
        vm.charge_text(size.saturating_mul(this.scanned()?.matches('\t').count()))?;
        let mut text = String::new();
        let mut column = 0;
        for character in this.text.chars() {
            if character == '\t' {
                text += &" ".repeat(if size == 0 { 0 } else { size - column % size });
            } else {
                text.push(character);
            }
            column = if matches!(character, '\t' | '\n' | '\r') { 0 } else { column + 1 };
        }
        this.make(&text)
    }
);
