//! Finding text in all of a program's files, or in the file of the library that is shown.

use super::{Direction, Source};
use millpond_core::units::count;
use millpond_files::Project;
use std::ops::Range;
use std::rc::Rc;

/// In each file. Later ones are not found.
const MOST_MATCHES: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Match {
    pub source: Source,
    pub bytes: Range<usize>,
}

#[derive(Clone)]
pub struct Search {
    pub query: String,
    /// In the order of the tabs.
    matches: Rc<[Match]>,
    chosen: Option<usize>,
    /// The file and the byte from which a new query is looked for.
    start: (Source, usize),
}

/// Case matters only to a query with a capital in it.
fn ranges(text: &str, query: &str) -> Vec<Range<usize>> {
    if query.is_empty() {
        return Vec::new();
    }
    let folded = (!query.contains(char::is_uppercase)).then(|| text.to_ascii_lowercase());
    let found = folded.as_deref().unwrap_or(text).match_indices(query);
    found.take(MOST_MATCHES).map(|(at, _)| at..at + query.len()).collect()
}

fn matches(query: &str, shown: &Source, project: &Project) -> Rc<[Match]> {
    let sources = match shown {
        Source::Own(_) => project.files().map(|(path, _)| Source::Own(path.to_owned())).collect(),
        Source::Library(_) => vec![shown.clone()],
    };
    let within = |source: Source| {
        let ranges = ranges(source.text(project).unwrap_or(""), query);
        ranges.into_iter().map(move |bytes| Match { source: source.clone(), bytes })
    };
    sources.into_iter().flat_map(within).collect()
}

impl Search {
    pub fn new(query: String, shown: &Source, from: usize, project: &Project) -> Self {
        let matches = matches(&query, shown, project);
        let mut search = Self { query, matches, chosen: None, start: (shown.clone(), from) };
        search.chosen = search.nearest();
        search
    }

    /// The first from the start on, in the file of the start if that has any.
    fn nearest(&self) -> Option<usize> {
        let (source, from) = &self.start;
        let first = |test: &dyn Fn(&Match) -> bool| self.matches.iter().position(test);
        first(&|own| own.source == *source && own.bytes.start >= *from)
            .or_else(|| first(&|own| own.source == *source))
            .or_else(|| first(&|_| true))
    }

    pub fn change(&mut self, query: &str, project: &Project) {
        *self = Self::new(query.to_owned(), &self.start.0, self.start.1, project);
    }

    /// After an edit or a move to another file. No match is chosen until the visitor asks.
    pub fn refresh(&mut self, shown: &Source, project: &Project) {
        self.matches = matches(&self.query, shown, project);
        self.chosen = None;
        if self.start.0 != *shown {
            self.start = (shown.clone(), 0);
        }
    }

    pub fn advance(&mut self, direction: Direction) {
        let total = self.matches.len();
        self.chosen = match (self.chosen, direction) {
            (None, Direction::Forward) => self.nearest(),
            (Some(index), Direction::Forward) => Some((index + 1) % total),
            (chosen, Direction::Back) => {
                chosen.or_else(|| self.nearest()).map(|index| (index + total - 1) % total)
            }
        };
        if let Some(found) = self.chosen() {
            self.start = (found.source.clone(), found.bytes.start);
        }
    }

    pub fn chosen(&self) -> Option<&Match> {
        self.matches.get(self.chosen?)
    }

    /// The matches in one file, in order.
    pub fn ranges_in(&self, source: &Source) -> Vec<Range<usize>> {
        let own = self.matches.iter().filter(|found| found.source == *source);
        own.map(|found| found.bytes.clone()).collect()
    }

    /// Such as `3 of 12`.
    pub fn tally(&self) -> String {
        let total = count(self.matches.len() as u64);
        match (self.chosen, self.matches.len()) {
            _ if self.query.is_empty() => String::new(),
            (Some(index), _) => format!("{} of {total}", count(index as u64 + 1)),
            (None, 0) => "No match".to_owned(),
            (None, 1) => "1 match".to_owned(),
            (None, _) => format!("{total} matches"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{own, project};
    use super::*;

    #[test]
    fn case_matters_only_to_a_query_with_a_capital() {
        assert_eq!(ranges("é Net net", "net"), [3..6, 7..10]);
        assert_eq!(ranges("é Net net Net", "Net"), [3..6, 11..14]);
        assert!(ranges("a.c", "").is_empty() && ranges("abc", "a.c").is_empty());
    }

    #[test]
    fn it_starts_at_the_caret_and_goes_round_both_ways() {
        let project = project(&[("m.py", "ab"), ("a.py", "ab ab a")]);
        let mut search = Search::new("ab".into(), &own("a.py"), 1, &project);
        let mut seen = vec![search.tally()];
        for direction in [Direction::Forward, Direction::Back, Direction::Back] {
            search.advance(direction);
            seen.push(search.tally());
        }
        assert_eq!(seen, ["3 of 3", "1 of 3", "3 of 3", "2 of 3"]);

        // It stays in its file for as long as that has a match.
        assert_eq!(Search::new("ab".into(), &own("a.py"), 6, &project).tally(), "2 of 3");
        search.change("abc", &project);
        search.advance(Direction::Back);
        assert_eq!((search.tally().as_str(), search.chosen()), ("No match", None));
    }
}
