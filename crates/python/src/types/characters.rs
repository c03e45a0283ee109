//! The methods of text and bytes that classify characters or change their case.

use super::subject::Subject;
use crate::fault::{Fault, Outcome};
use crate::vm::Vm;
use crate::{natives, raise};
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

/// Python's `chr`.
pub(crate) fn character(code: i64) -> Outcome<char> {
    if !(0..0x11_0000).contains(&code) {
        return raise!(ValueError, "chr() arg not in range(0x110000)");
    }
    char::from_u32(code as u32).ok_or_else(|| Fault::not_modelled("A lone surrogate", ""))
}

fn is_letter(character: char) -> bool {
    match character.is_ascii() {
        true => character.is_ascii_alphabetic(),
        false => character.general_category_group() == GeneralCategoryGroup::Letter,
    }
}

pub(super) fn is_decimal(character: char) -> bool {
    character.general_category() == GeneralCategory::DecimalNumber
}

/// Decimal digits, and superscript, subscript and circled ones.
fn is_digit(character: char) -> bool {
    is_decimal(character)
        || matches!(character, '²' | '³' | '¹' | '⁰' | '⁴'..='⁹' | '₀'..='₉' | '①'..='⑨' | '⓪')
}

/// Writes the digits of any script in ASCII, for `int` and `float`.
pub(super) fn with_ascii_digits(text: &str) -> String {
    // Unicode lists each script's digits together, from zero.
    let value = |digit: char| ('\0'..digit).rev().take_while(|&it| is_decimal(it)).count() % 10;
    let convert = |character: char| match !character.is_ascii() && is_decimal(character) {
        true => char::from(b'0' + value(character) as u8),
        false => character,
    };
    text.chars().map(convert).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    Lower,
    Upper,
    /// Upper for the first letter of what the character becomes, as `ß` becomes `Ss`.
    Title,
}

impl Subject<'_> {
    fn case_of(&self, character: char) -> Option<Case> {
        let case = if character.is_lowercase() { Case::Lower } else { Case::Upper };
        let is_cased = character.is_lowercase() || character.is_uppercase();
        (is_cased && self.understands(character)).then_some(case)
    }

    /// `choose` is given the case of each character, and the character before it.
    fn recase(&self, choose: impl Fn(Option<Case>, Option<char>) -> Case) -> Outcome {
        let mut text = String::with_capacity(self.text.len());
        let mut characters = self.scanned()?.chars().peekable();
        let mut previous = None;
        while let Some(character) = characters.next() {
            let is_cased = |it: Option<char>| it.and_then(|it| self.case_of(it)).is_some();
            match choose(self.case_of(character), previous) {
                _ if !self.understands(character) => text.push(character),
                Case::Lower
                    if character == 'Σ'
                        && is_cased(previous)
                        && !is_cased(characters.peek().copied()) =>
                {
                    text.push('ς');
                }
                Case::Lower => text.extend(character.to_lowercase()),
                Case::Upper => text.extend(character.to_uppercase()),
                Case::Title => {
                    let mut upper = character.to_uppercase();
                    text.extend(upper.next());
                    text.extend(upper.flat_map(char::to_lowercase));
                }
            }
            previous = Some(character);
        }
        self.make(&text)
    }

    /// Whether there are characters, and all pass.
    pub(super) fn consists_of(&self, test: impl Fn(char) -> bool) -> Outcome<bool> {
        let passes = |character| self.understands(character) && test(character);
        Ok(!self.text.is_empty() && self.scanned()?.chars().all(passes))
    }

    fn is_in_case(&self, wanted: Case) -> Outcome<bool> {
        let mut cases = self.scanned()?.chars().filter_map(|it| self.case_of(it)).peekable();
        Ok(cases.peek().is_some() && cases.all(|case| case == wanted))
    }
}

natives!(
    pub(super) const METHODS: Natives;

    fn lower(_: &Vm, this: Subject) -> Outcome {
        this.recase(|_, _| Case::Lower)
    }

    fn upper(_: &Vm, this: Subject) -> Outcome {
        this.recase(|_, _| Case::Upper)
    }

    fn swapcase(_: &Vm, this: Subject) -> Outcome {
        this.recase(|case, _| if case == Some(Case::Lower) { Case::Upper } else { Case::Lower })
    }

    fn capitalize(_: &Vm, this: Subject) -> Outcome {
        this.recase(|_, previous| previous.map_or(Case::Title, |_| Case::Lower))
    }

    fn title(_: &Vm, this: Subject) -> Outcome {
        this.recase(|_, previous| {
            previous.and_then(|it| this.case_of(it)).map_or(Case::Title, |_| Case::Lower)
        })
    }

    fn islower(_: &Vm, this: Subject) -> Outcome<bool> {
        this.is_in_case(Case::Lower)
    }

    fn isupper(_: &Vm, this: Subject) -> Outcome<bool> {
        this.is_in_case(Case::Upper)
    }

    fn istitle(_: &Vm, this: Subject) -> Outcome<bool> {
        let cases = this.scanned()?.chars().map(|character| this.case_of(character));
        let before = std::iter::once(None).chain(cases.clone());
        let fits = |(case, before): (Option<Case>, Option<Case>)| {
            case.is_none_or(|case| (case == Case::Upper) == before.is_none())
        };
        Ok(cases.clone().any(|case| case.is_some()) && cases.zip(before).all(fits))
    }

    fn isalpha(_: &Vm, this: Subject) -> Outcome<bool> {
        this.consists_of(is_letter)
    }

    fn isdigit(_: &Vm, this: Subject) -> Outcome<bool> {
        this.consists_of(is_digit)
    }

    fn isalnum(_: &Vm, this: Subject) -> Outcome<bool> {
        this.consists_of(|character| is_letter(character) || character.is_numeric())
    }

    fn isspace(_: &Vm, this: Subject) -> Outcome<bool> {
        this.consists_of(|character| this.is_space(character))
    }

    fn isascii(_: &Vm, this: Subject) -> Outcome<bool> {
        Ok(this.scanned()?.is_ascii())
    }
);
