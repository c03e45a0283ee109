//! Which file the editor shows, and where in it to look. Nothing here touches the browser.

mod calls;
mod search;

pub use calls::Call;
pub use search::Search;

use crate::state::Shared;
use millpond_files::Project;
use millpond_script::library_source;
use std::ops::Range;
use std::rc::Rc;

/// A text that can have a tab, by its path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Own(String),
    /// It can only be read.
    Library(String),
}

impl Source {
    pub fn main_of(project: &Project) -> Self {
        Self::Own(project.main().to_owned())
    }

    /// One of the user's files as a run names it, which for the main one is with no name.
    pub fn of_run(file: &str, project: &Project) -> Self {
        if file.is_empty() { Self::main_of(project) } else { Self::Own(file.to_owned()) }
    }

    /// The reverse of [`Self::of_run`].
    pub fn name_in_run(&self, project: &Project) -> &str {
        if *self == Self::main_of(project) { "" } else { self.path() }
    }

    pub fn path(&self) -> &str {
        let (Self::Own(path) | Self::Library(path)) = self;
        path
    }

    pub fn text<'a>(&self, project: &'a Project) -> Option<&'a str> {
        match self {
            Self::Own(path) => project.text(path).map(|text| &**text),
            Self::Library(path) => library_source(path),
        }
    }
}

/// What the editor is to bring into view.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Spot {
    /// From 1.
    Line(u32),
    /// Bytes, which it selects.
    Text(Range<usize>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Back,
}

/// What the visitor can do among the files.
pub enum Browse {
    To(Source),
    ToLine(Source, u32),
    CloseLibrary,
    /// The text that is shown has been replaced, other than by typing.
    Reread,
    /// With what is selected in the editor, and the byte at which that starts.
    OpenSearch {
        selected: String,
        from: usize,
    },
    SearchFor(String),
    NextMatch(Direction),
    CloseSearch,
}

#[derive(Clone)]
pub struct Browsing {
    pub shown: Source,
    /// The one file of the library that has a tab, and its text.
    pub library: Option<(String, Rc<str>)>,
    /// Each request is a new one, even for the same place.
    pub spot: Option<Shared<Spot>>,
    pub search: Option<Search>,
    /// Counts the times that the search has been asked for.
    pub search_requests: u32,
    pub rereads: u32,
    /// Whether the next run's problem may take the editor to its line. Never under someone who is
    /// typing, or who has gone elsewhere since the run began.
    pub follows_problem: bool,
}

impl Browsing {
    pub fn new(project: &Project) -> Self {
        Self {
            shown: Source::main_of(project),
            library: None,
            spot: None,
            search: None,
            search_requests: 0,
            rereads: 0,
            follows_problem: true,
        }
    }

    /// The text of the file that is shown.
    pub fn text(&self, project: &Project) -> Rc<str> {
        let text = match &self.shown {
            Source::Own(path) => project.text(path),
            Source::Library(_) => self.library.as_ref().map(|(_, text)| text),
        };
        text.cloned().unwrap_or_default()
    }

    /// A file that is not there, such as one that was deleted after the run, is not gone to.
    fn show(&mut self, source: Source, spot: Option<Spot>, project: &Project) {
        let Some(text) = source.text(project) else { return };
        if let Source::Library(path) = &source
            && self.library.as_ref().is_none_or(|(open, _)| open != path)
        {
            self.library = Some((path.clone(), text.into()));
        }
        let has_moved = self.shown != source;
        self.shown = source;
        self.spot = spot.map(Shared::new);
        self.follows_problem = false;
        if has_moved {
            self.search_again(project);
        }
    }

    fn search_again(&mut self, project: &Project) {
        self.search.iter_mut().for_each(|search| search.refresh(&self.shown, project));
    }

    fn show_match(&mut self, project: &Project) {
        let Some(search) = self.search.take() else { return };
        if let Some(found) = search.chosen() {
            self.show(found.source.clone(), Some(Spot::Text(found.bytes.clone())), project);
        }
        self.search = Some(search);
    }

    /// Keeps up with a change to the program.
    pub fn edited(&mut self, project: &Project) {
        if self.shown.text(project).is_none() {
            self.shown = Source::main_of(project);
        }
        self.spot = None;
        self.search_again(project);
    }

    pub fn apply(&mut self, browse: Browse, project: &Project) {
        match browse {
            Browse::To(source) => self.show(source, None, project),
            Browse::ToLine(source, line) => self.show(source, Some(Spot::Line(line)), project),
            Browse::CloseLibrary => {
                self.library = None;
                if matches!(self.shown, Source::Library(_)) {
                    self.show(Source::main_of(project), None, project);
                }
            }
            Browse::Reread => self.rereads += 1,
            Browse::OpenSearch { selected, from } => {
                let earlier = self.search.take().map(|search| search.query).unwrap_or_default();
                let is_query = !selected.is_empty() && !selected.contains('\n');
                let query = if is_query { selected } else { earlier };
                self.search = Some(Search::new(query, &self.shown, from, project));
                self.search_requests += 1;
                self.show_match(project);
            }
            Browse::SearchFor(query) => {
                self.search.iter_mut().for_each(|search| search.change(&query, project));
                self.show_match(project);
            }
            Browse::NextMatch(direction) => {
                self.search.iter_mut().for_each(|search| search.advance(direction));
                self.show_match(project);
            }
            Browse::CloseSearch => self.search = None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn project(files: &[(&str, &str)]) -> Project {
        let texts = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned()));
        Project::new(files[0].0, texts).unwrap()
    }

    pub(super) fn own(path: &str) -> Source {
        Source::Own(path.to_owned())
    }

    #[test]
    fn what_is_shown_is_always_there() {
        let mut project = project(&[("a.py", "A"), ("b.py", "B")]);
        let mut browsing = Browsing::new(&project);
        for source in [own("b.py"), own("gone.py"), Source::Library("<string>".into())] {
            browsing.apply(Browse::ToLine(source, 1), &project);
            assert_eq!(&*browsing.text(&project), "B");
        }
        project.remove("b.py").unwrap();
        browsing.edited(&project);
        assert_eq!(&*browsing.text(&project), "A");

        browsing.apply(Browse::To(Source::Library("copy.py".into())), &project);
        assert!(browsing.text(&project).contains("def deepcopy"));
        browsing.apply(Browse::CloseLibrary, &project);
        assert_eq!((&browsing.shown, &browsing.library), (&own("a.py"), &None));
    }

    #[test]
    fn a_search_leads_from_file_to_file_and_an_edit_moves_nothing() {
        let mut project = project(&[("a.py", "x = 1"), ("b.py", "y = x")]);
        let mut browsing = Browsing::new(&project);
        browsing.apply(Browse::OpenSearch { selected: "x".into(), from: 0 }, &project);
        browsing.apply(Browse::NextMatch(Direction::Forward), &project);
        assert_eq!(browsing.shown, own("b.py"));
        assert_eq!(browsing.spot.as_deref(), Some(&Spot::Text(4..5)));

        project.write("b.py", "y = 2");
        browsing.edited(&project);
        assert_eq!((&browsing.shown, browsing.spot.as_deref()), (&own("b.py"), None));
        assert_eq!(browsing.search.unwrap().tally(), "1 match");
    }
}
