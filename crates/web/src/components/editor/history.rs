//! Undo and redo. The browser's own history would end with the textarea, at each visit to another
//! part of the page.

use std::collections::VecDeque;

/// The oldest steps are forgotten beyond this many.
const MOST_STEPS: usize = 1_000;

/// At a byte offset, `old` became `new`.
struct Step {
    at: usize,
    old: String,
    new: String,
}

impl Step {
    /// The caret, which is where the change ends, settles which of several like characters was
    /// typed.
    fn between(old: &str, new: &str, caret: usize) -> Self {
        let like = |(a, b): (char, char)| (a == b).then(|| a.len_utf8());
        let tail: usize = old.chars().rev().zip(new[caret..].chars().rev()).map_while(like).sum();
        let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);
        let at: usize = old.chars().zip(new.chars()).map_while(like).sum();
        Self { at, old: old[at..].to_owned(), new: new[at..].to_owned() }
    }

    /// Takes in a key that goes on typing the same word, or rubbing out the same line.
    fn absorb(&mut self, next: &Self) -> bool {
        let is_key = |text: &str| text.chars().count() == 1 && text != "\n";
        let types_on =
            next.old.is_empty() && is_key(&next.new) && next.at == self.at + self.new.len();
        let rubs_on =
            next.new.is_empty() && is_key(&next.old) && next.at + next.old.len() == self.at;
        if types_on && !self.new.is_empty() && !self.new.ends_with(char::is_whitespace) {
            self.new += &next.new;
        } else if rubs_on && self.new.is_empty() {
            self.at = next.at;
            self.old.insert_str(0, &next.old);
        } else {
            return false;
        }
        true
    }

    /// Takes itself back, and gives the step that would repeat it.
    fn revert(self, text: &mut String) -> Self {
        text.replace_range(self.at..self.at + self.new.len(), &self.old);
        Self { at: self.at, old: self.new, new: self.old }
    }
}

/// Which way to go through a history.
#[derive(Clone, Copy)]
pub enum Way {
    Undo,
    Redo,
}

pub struct History {
    text: String,
    done: VecDeque<Step>,
    undone: VecDeque<Step>,
    /// Whether the last step was a key, which the next may join.
    is_typing: bool,
}

impl History {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            done: VecDeque::new(),
            undone: VecDeque::new(),
            is_typing: false,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Notes that the text has become this.
    pub fn record(&mut self, text: &str, caret: usize) {
        if text == self.text {
            return;
        }
        let step = Step::between(&self.text, text, caret);
        let is_absorbed =
            self.is_typing && self.done.back_mut().is_some_and(|last| last.absorb(&step));
        self.is_typing = step.new.chars().nth(1).is_none();
        if !is_absorbed {
            self.done.push_back(step);
        }
        if self.done.len() > MOST_STEPS {
            self.done.pop_front();
        }
        self.undone.clear();
        text.clone_into(&mut self.text);
    }

    /// The text and the caret one step that way, if there is one.
    pub fn go(&mut self, way: Way) -> Option<(String, usize)> {
        let (from, to) = match way {
            Way::Undo => (&mut self.done, &mut self.undone),
            Way::Redo => (&mut self.undone, &mut self.done),
        };
        let step = from.pop_back()?.revert(&mut self.text);
        let caret = step.at + step.new.len();
        to.push_back(step);
        self.is_typing = false;
        Some((self.text.clone(), caret))
    }
}

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn texts(history: &mut History, way: Way) -> Vec<String> {
        std::iter::from_fn(|| history.go(way)).map(|(text, _)| text).collect()
    }

    #[test]
    fn typing_is_undone_by_words_and_a_paste_whole() {
        let mut history = History::new("");
        for text in
            ["a", "aa", "aa ", "aa é", "aa éb", "aa éb = 1", "aa éb = 12", "aa éb = 1", "aa éb = "]
        {
            history.record(text, text.len());
        }
        assert_eq!(texts(&mut history, Way::Undo), ["aa éb = 12", "aa éb = 1", "aa éb", "aa ", ""]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn undo_passes_only_through_texts_that_were_there(
            edits in prop::collection::vec(("[aé \n]{0,3}", 0..8_usize), 1..30),
        ) {
            let mut history = History::new("start");
            for (text, caret) in &edits {
                history.record(text, text.floor_char_boundary(*caret));
            }
            let earlier = texts(&mut history, Way::Undo);
            prop_assert_eq!(earlier.last().map(String::as_str), Some("start"));
            prop_assert!(
                earlier
                    .iter()
                    .all(|text| text == "start" || edits.iter().any(|(own, _)| own == text))
            );
            prop_assert_eq!(
                texts(&mut history, Way::Redo).pop(),
                edits.last().map(|(text, _)| text.clone())
            );
        }
    }
}
