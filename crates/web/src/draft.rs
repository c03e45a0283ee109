//! A named text that this tab is editing, and that any other tab may be editing too.

use crate::storage::Shelf;
use std::cell::RefCell;

pub struct Draft {
    shelf: Shelf,
    name: RefCell<String>,
    /// The text as this tab last read or saved it. Anything else under the name is another tab's
    /// work.
    base: RefCell<String>,
}

/// What became of an edit.
pub struct Saved {
    pub name: String,
    pub is_safe: bool,
    /// For the visitor, if the text had to take another name.
    pub news: Option<String>,
}

impl Draft {
    pub fn new(shelf: Shelf, name: &str, text: &str) -> Self {
        Self { shelf, name: name.to_owned().into(), base: text.to_owned().into() }
    }

    pub fn name(&self) -> String {
        self.name.borrow().clone()
    }

    /// What another tab has saved under this name since.
    fn foreign_text(&self) -> Option<String> {
        self.shelf.saved(&self.name()).filter(|saved| *saved != *self.base.borrow())
    }

    /// Gives another tab's text, which the caller must show at once, since later edits will be
    /// saved over it.
    pub fn catch_up(&self) -> Option<String> {
        self.foreign_text().inspect(|text| self.base.borrow_mut().clone_from(text))
    }

    /// Where another tab has saved something else, both texts are kept.
    pub fn save(&self, text: &str) -> Saved {
        let news = self.foreign_text().filter(|foreign| foreign != text).map(|_| {
            let old = self.name.replace_with(|old| self.shelf.free_name(old, text));
            format!(
                "Another tab has changed “{old}”. Both texts are kept: this one is now “{}”.",
                self.name()
            )
        });
        let is_safe = self.shelf.save(&self.name(), text);
        if is_safe {
            self.base.replace(text.to_owned());
        }
        Saved { name: self.name(), is_safe, news: news.filter(|_| is_safe) }
    }

    /// Refuses to delete text that this tab has never shown.
    pub fn delete(&self) -> Result<(), String> {
        if self.foreign_text().is_some() {
            return Err(format!("Another tab has changed “{}”, so it was kept.", self.name()));
        }
        self.shelf.remove(&self.name());
        Ok(())
    }

    /// An example stays as it came, and another tab's text stays under the old name.
    pub fn rename(&self, name: &str, text: &str) -> Result<(), String> {
        if name == self.name() {
            return Ok(());
        }
        if !self.shelf.is_free(name, text) {
            return Err(format!("“{name}” is taken."));
        }
        if !self.shelf.save(name, text) {
            return Err("This browser would not save it.".to_owned());
        }
        _ = self.delete();
        self.name.replace(name.to_owned());
        self.base.replace(text.to_owned());
        Ok(())
    }
}
