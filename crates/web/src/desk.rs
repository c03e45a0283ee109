//! What goes with the text in the editor: where it is saved, and its undo history.

use crate::app::{Store, news};
use crate::components::editor::History;
use crate::course::Notebook;
use crate::draft::Draft;
use crate::state::{Action, Shared};
use crate::storage::Shelf;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use yew::prelude::*;

enum Keeper {
    Program(Draft),
    Lesson(Box<Notebook>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Program(String),
    Lesson(String),
}

/// The last desk of each text, for as long as the page is open, wherever the visitor goes
/// meanwhile.
type Desks = RefCell<BTreeMap<Owner, Rc<Desk>>>;

pub struct Desk {
    keeper: Keeper,
    pub history: Shared<RefCell<History>>,
}

impl Keeper {
    fn owner(&self) -> Owner {
        match self {
            Self::Program(draft) => Owner::Program(draft.name()),
            Self::Lesson(notebook) => Owner::Lesson(notebook.key().to_owned()),
        }
    }
}

impl Desk {
    fn open(store: &Store, desks: &Desks) -> Rc<Self> {
        let keeper = match &store.study {
            Some(study) => Keeper::Lesson(Box::new(Notebook::new(study))),
            None => Keeper::Program(Draft::new(
                Shelf::Programs,
                &store.program.document,
                &store.program.source,
            )),
        };
        let history = match desks.borrow().get(&keeper.owner()) {
            // The program comes back as it was left, and only its own draft knows how much of it
            // was saved.
            Some(last)
                if !store.program.is_saved
                    && last.draft().is_some()
                    && last.history.borrow().text() == &*store.program.source =>
            {
                return last.clone();
            }
            Some(last) => last.history.clone(),
            None => Shared::new(History::new(&store.program.source).into()),
        };
        Rc::new(Self { keeper, history })
    }

    /// `None` in a lesson.
    pub fn draft(&self) -> Option<&Draft> {
        match &self.keeper {
            Keeper::Program(draft) => Some(draft),
            Keeper::Lesson(_) => None,
        }
    }

    /// `None` outside a lesson.
    pub fn notebook(&self) -> Option<&Notebook> {
        match &self.keeper {
            Keeper::Program(_) => None,
            Keeper::Lesson(notebook) => Some(notebook),
        }
    }

    /// The text that another tab has saved in this one's place.
    pub fn catch_up(&self) -> Option<String> {
        match &self.keeper {
            Keeper::Program(draft) => draft.catch_up(),
            Keeper::Lesson(notebook) => notebook.catch_up(),
        }
    }

    /// Saves a program. A lesson's is saved with the rest of the work on that lesson.
    pub fn edit(&self, source: String) -> Action {
        Action::Edit { saved: self.draft().map(|draft| draft.save(&source)), source: source.into() }
    }
}

#[hook]
pub fn use_desk(store: &Store) -> Rc<Desk> {
    let desks = use_memo((), |()| Desks::default());
    let desk = Rc::clone(&*use_memo(store.requests.loads, |_| Desk::open(store, &desks)));
    // A program's name may have changed since it was loaded.
    desks.borrow_mut().retain(|_, other| !Rc::ptr_eq(other, &desk));
    desks.borrow_mut().insert(desk.keeper.owner(), desk.clone());

    let dispatcher = store.dispatcher();
    let record = store.study.as_ref().map(|study| study.record_in(store));
    use_effect_with((Shared(desk.clone()), record), move |(desk, record)| {
        let Some((notebook, record)) = desk.notebook().zip(record.as_ref()) else { return };
        match notebook.save(record) {
            Ok(remark) => remark.into_iter().for_each(|remark| dispatcher.dispatch(news(remark))),
            Err(_) => dispatcher.dispatch(Action::NotSaved),
        }
    });
    desk
}
