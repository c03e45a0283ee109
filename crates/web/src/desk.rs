//! What goes with the open program: where it is saved, and each file's undo history.

use crate::app::{Store, news};
use crate::components::editor::Memory;
use crate::course::Notebook;
use crate::draft::Draft;
use crate::shelf::Programs;
use crate::sources::Source;
use crate::state::{Action, Shared};
use millpond_files::{FileError, Project};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use yew::prelude::*;

enum Keeper {
    Program(Draft<Programs>),
    Lesson(Box<Notebook>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Program(String),
    Lesson(String),
}

/// The last desk of each program, for as long as the page is open, wherever the visitor goes
/// meanwhile.
type Desks = RefCell<BTreeMap<Owner, Rc<Desk>>>;

pub struct Desk {
    keeper: Keeper,
    /// Ahead of the page's, since the next key may come before the next render.
    project: RefCell<Project>,
    memories: Rc<RefCell<BTreeMap<Source, Shared<Memory>>>>,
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
        let project = Project::clone(&store.program.project);
        let keeper = match &store.study {
            Some(study) => Keeper::Lesson(Box::new(Notebook::new(study))),
            None => Keeper::Program(Draft::new(&store.program.document, project.clone())),
        };
        let memories = match desks.borrow().get(&keeper.owner()) {
            // The program comes back as it was left, and only its own draft knows how much of it
            // was saved.
            Some(last)
                if !store.program.is_saved
                    && last.draft().is_some()
                    && last.project() == project =>
            {
                return last.clone();
            }
            Some(last) => last.memories.clone(),
            None => Rc::default(),
        };
        Rc::new(Self { keeper, project: project.into(), memories })
    }

    pub fn project(&self) -> Project {
        self.project.borrow().clone()
    }

    /// What the editor has kept of a file, which begins with this text if it has kept nothing.
    pub fn memory(&self, source: &Source, text: &str) -> Shared<Memory> {
        let mut memories = self.memories.borrow_mut();
        memories.entry(source.clone()).or_insert_with(|| Shared::new(Memory::new(text))).clone()
    }

    /// `None` in a lesson.
    pub fn draft(&self) -> Option<&Draft<Programs>> {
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

    /// Takes in what another tab has saved in this one's place. The editor must show it at once.
    pub fn catch_up(&self) -> Option<Action> {
        let foreign = match &self.keeper {
            Keeper::Program(draft) => draft.catch_up(),
            Keeper::Lesson(notebook) => notebook.catch_up(),
        };
        foreign.map(|foreign| self.change(|project| *project = foreign))
    }

    /// Changes the program and saves it. A lesson's is saved with the rest of the work on that
    /// lesson.
    pub fn change(&self, change: impl FnOnce(&mut Project)) -> Action {
        change(&mut self.project.borrow_mut());
        let project = self.project();
        Action::Edit { saved: self.draft().map(|draft| draft.save(&project)), project }
    }

    pub fn try_change(
        &self,
        change: impl FnOnce(&mut Project) -> Result<(), FileError>,
    ) -> Result<Action, FileError> {
        let mut changed = self.project();
        change(&mut changed)?;
        Ok(self.change(|project| *project = changed))
    }

    /// Its undo history goes with it.
    pub fn rename_file(&self, old: &str, new: &str) -> Result<Action, FileError> {
        let edit = self.try_change(|project| project.rename(old, new))?;
        let mut memories = self.memories.borrow_mut();
        let memory = memories.remove(&Source::Own(old.to_owned()));
        memories.extend(memory.map(|memory| (Source::Own(new.to_owned()), memory)));
        Ok(edit)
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
