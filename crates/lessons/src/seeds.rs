//! Practice problems: numbers drawn from a seed, and put in place of `{{…}}`.

use crate::error::quoted;
use unicode_normalization::UnicodeNormalization;

const MAX_EXPRESSION_BYTES: usize = 200;

/// FNV-1a and SplitMix64's finaliser. Saved submissions depend on these very numbers, so they must
/// never change.
pub(crate) fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let all = seed.to_le_bytes().into_iter().chain(bytes.iter().copied());
    let sum = all.fold(0xcbf2_9ce4_8422_2325, |sum: u64, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    let sum = (sum ^ (sum >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let sum = (sum ^ (sum >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    sum ^ (sum >> 31)
}

/// The seed that a text stands for: a number is itself, and a name gives up to nine digits,
/// whatever its case.
pub fn seed_of(text: &str) -> u64 {
    // In a file's name, macOS may keep an accent apart from its letter.
    let text: String = text.trim().to_lowercase().nfc().collect();
    text.parse().unwrap_or_else(|_| hash(0, text.as_bytes()) % 1_000_000_000)
}

/// What each of a lesson's variables came to.
#[derive(Default)]
pub(crate) struct Variables(Vec<(String, String)>);

impl Variables {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `range` is `2 to 9`, `100 to 900 by 50`, or a list between commas.
    pub fn draw(&mut self, name: &str, range: &str, seed: u64) -> Result<(), String> {
        if !name.starts_with(char::is_alphabetic)
            || !name.chars().all(is_word)
            || self.get(name).is_some()
        {
            return Err(format!(
                "{} cannot name a variable: use one word, and each only once",
                quoted(name)
            ));
        }
        let luck = hash(seed, name.as_bytes());
        let words = range.split_whitespace().collect::<Vec<_>>();
        let between = |low: &str, high: &str, step: &str| {
            let [low, high, step] =
                [low, high, step].map(|number| number.parse::<u32>().ok().map(u64::from));
            Some(
                (low? + luck % (high?.checked_sub(low?)?.checked_div(step?)? + 1) * step?)
                    .to_string(),
            )
        };
        let options: Vec<&str> = range.split(',').map(str::trim).collect();
        let value = match words[..] {
            [low, "to", high] => between(low, high, "1"),
            [low, "to", high, "by", step] => between(low, high, step),
            _ if options.len() < 2 || options.contains(&"") => None,
            _ => Some(options[(luck % options.len() as u64) as usize].to_owned()),
        };
        let advice =
            "write `2 to 9`, `100 to 900 by 50`, or values between commas, of up to 200 bytes";
        let value = value.filter(|value| value.len() <= MAX_EXPRESSION_BYTES);
        self.0.push((
            name.to_owned(),
            value.ok_or_else(|| format!("{} is not a range: {advice}", quoted(range)))?,
        ));
        Ok(())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// A lesson with no variables keeps its braces, which Python's f-strings use too.
    pub fn fill(&self, line: &str) -> Result<String, String> {
        let mut filled = String::new();
        let mut rest = line;
        while let Some((before, after)) = rest.split_once("{{").filter(|_| !self.is_empty()) {
            let (expression, after) =
                after.split_once("}}").ok_or("`{{` has no `}}` on its line")?;
            let value = self
                .get(expression.trim())
                .map(str::to_owned)
                .or_else(|| self.evaluate(expression));
            let complaint =
                "is neither a variable of this lesson nor arithmetic on its whole numbers";
            filled += before;
            filled += &value.ok_or_else(|| format!("{} {complaint}", quoted(expression)))?;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn evaluate(&self, expression: &str) -> Option<String> {
        let mut rest = Some(expression.trim()).filter(|text| text.len() <= MAX_EXPRESSION_BYTES)?;
        self.sum(&mut rest).filter(|_| rest.is_empty()).map(|value| value.to_string())
    }

    fn sum(&self, rest: &mut &str) -> Option<i64> {
        let mut value = self.product(rest)?;
        while let Some(sign) = take(rest, "+-") {
            value = value.checked_add(self.product(rest)?.checked_mul(if sign == '+' {
                1
            } else {
                -1
            })?)?;
        }
        Some(value)
    }

    fn product(&self, rest: &mut &str) -> Option<i64> {
        let mut value = self.factor(rest)?;
        while let Some(sign) = take(rest, "*/") {
            let factor = self.factor(rest)?;
            value = if sign == '*' {
                value.checked_mul(factor)
            } else {
                value.checked_div_euclid(factor)
            }?;
        }
        Some(value)
    }

    fn factor(&self, rest: &mut &str) -> Option<i64> {
        if take(rest, "(").is_some() {
            return self.sum(rest).filter(|_| take(rest, ")").is_some());
        }
        let (word, after) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        *rest = after.trim_start();
        self.get(word).unwrap_or(word).parse().ok()
    }
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Moves past the next character if it is one of `signs`.
fn take(rest: &mut &str, signs: &str) -> Option<char> {
    let sign = rest.chars().next().filter(|&next| signs.contains(next))?;
    *rest = rest[1..].trim_start();
    Some(sign)
}
