//! Named work that this tab is editing, and that any other tab may be editing too.

use crate::shelf::Shelf;
use std::cell::RefCell;

pub struct Draft<S: Shelf> {
    name: RefCell<String>,
    /// The work as this tab last read or saved it. Anything else under the name is another tab's.
    base: RefCell<S::Work>,
}

/// What became of an edit.
pub struct Saved {
    pub name: String,
    pub is_safe: bool,
    /// For the visitor, if the work had to take another name.
    pub news: Option<String>,
}

impl<S: Shelf> Draft<S> {
    pub fn new(name: &str, work: S::Work) -> Self {
        Self { name: name.to_owned().into(), base: work.into() }
    }

    pub fn name(&self) -> String {
        self.name.borrow().clone()
    }

    /// What another tab has saved under this name since.
    fn foreign_work(&self) -> Option<S::Work> {
        S::saved(&self.name()).filter(|saved| *saved != *self.base.borrow())
    }

    /// Gives another tab's work, which the caller must show at once, since later edits will be
    /// saved over it.
    pub fn catch_up(&self) -> Option<S::Work> {
        self.foreign_work().inspect(|work| self.base.borrow_mut().clone_from(work))
    }

    /// Where another tab has saved something else, both are kept.
    pub fn save(&self, work: &S::Work) -> Saved {
        let news = self.foreign_work().filter(|foreign| foreign != work).map(|_| {
            let old = self.name.replace_with(|old| S::free_name(old, work));
            format!(
                "Another tab has changed “{old}”. Both texts are kept: this one is now “{}”.",
                self.name()
            )
        });
        let is_safe = S::save(&self.name(), work);
        if is_safe {
            self.base.replace(work.clone());
        }
        Saved { name: self.name(), is_safe, news: news.filter(|_| is_safe) }
    }

    /// Refuses to delete work that this tab has never shown.
    pub fn delete(&self) -> Result<(), String> {
        if self.foreign_work().is_some() {
            return Err(format!("Another tab has changed “{}”, so it was kept.", self.name()));
        }
        S::put(&self.name(), None);
        Ok(())
    }

    /// An example stays as it came, and another tab's work stays under the old name.
    pub fn rename(&self, name: &str, work: &S::Work) -> Result<(), String> {
        if name == self.name() {
            return Ok(());
        }
        if !S::is_free(name, work) {
            return Err(format!("“{name}” is taken."));
        }
        if !S::save(name, work) {
            return Err("This browser would not save it.".to_owned());
        }
        _ = self.delete();
        self.name.replace(name.to_owned());
        self.base.replace(work.clone());
        Ok(())
    }
}
