//! Formatted text as elements. Nothing is ever parsed as HTML, so a stranger's lesson can run no
//! script.

use millpond_lessons::{Block, Inline, Prose, glossary};
use std::sync::LazyLock;
use yew::prelude::*;

pub static GLOSSARY: LazyLock<Vec<(String, Prose)>> = LazyLock::new(glossary);

pub fn term_link(term: &str, text: Html) -> Html {
    html! {
        <a href={format!("#term={}", term.replace(' ', "-"))} data-term={term.to_owned()}>
            { text }
        </a>
    }
}

fn inlines(pieces: &[Inline]) -> Html {
    let piece = |piece: &Inline| match piece {
        Inline::Text(text) => text.into(),
        Inline::Code(text) => html! { <code>{ text }</code> },
        Inline::Emphasis(text) => html! { <em>{ inlines(text) }</em> },
        Inline::Strong(text) => html! { <strong>{ inlines(text) }</strong> },
        Inline::Term { term, text } => term_link(term, inlines(text)),
        Inline::Link { address, text } => {
            let target = (!address.starts_with('#')).then_some("_blank");
            html! {
                <a href={address.clone()} {target} rel="noopener noreferrer">{ inlines(text) }</a>
            }
        }
        _ => Html::default(),
    };
    pieces.iter().map(piece).collect()
}

fn block(block: &Block) -> Html {
    let items = |items: &[Prose]| {
        items.iter().map(|item| html! { <li>{ prose(item) }</li> }).collect::<Html>()
    };
    let row = |tag: &'static str, cells: &[Vec<Inline>]| {
        html! { <tr>for cell in cells { <@{tag}>{ inlines(cell) }</@> }</tr> }
    };
    match block {
        Block::Paragraph(text) => html! { <p>{ inlines(text) }</p> },
        // The page's own headings come above any of these.
        Block::Heading { level, text } => {
            html! { <@{format!("h{}", (level + 1).min(6))}>{ inlines(text) }</@> }
        }
        Block::List { start: Some(start), items: own } => {
            html! { <ol start={start.to_string()}>{ items(own) }</ol> }
        }
        Block::List { items: own, .. } => html! { <ul>{ items(own) }</ul> },
        Block::Code { text, .. } => html! { <pre>{ text }</pre> },
        Block::Quote(quoted) => html! { <blockquote>{ prose(quoted) }</blockquote> },
        Block::Table(rows) => html! {
            <table>
                <tbody>
                    for (index, cells) in rows.iter().enumerate() {
                        { row(if index == 0 { "th" } else { "td" }, cells) }
                    }
                </tbody>
            </table>
        },
        _ => Html::default(),
    }
}

pub fn prose(prose: &Prose) -> Html {
    prose.blocks.iter().map(block).collect()
}

/// The start and end of the first use of each term, as a whole word or its plural, in order.
fn uses<'a>(text: &str, terms: impl Iterator<Item = &'a str>) -> Vec<(usize, usize, &'a str)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let first_use = |term: &'a str| {
        text.match_indices(term).find_map(|(start, _)| {
            let end = start + term.len() + usize::from(text[start + term.len()..].starts_with('s'));
            (!text[..start].ends_with(is_word) && !text[end..].starts_with(is_word))
                .then_some((start, end, term))
        })
    };
    let mut uses: Vec<_> = terms.filter_map(first_use).collect();
    uses.sort_by_cached_key(|&(start, end, _)| (start, usize::MAX - end));
    uses.dedup_by(|later, earlier| later.0 < earlier.1);
    uses
}

/// What stands between backticks becomes code. A backtick with no partner stays as it is.
fn with_code(text: &str, plain: fn(&str) -> Html) -> Html {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some((before, (code, after))) =
        rest.split_once('`').and_then(|(before, after)| Some((before, after.split_once('`')?)))
    {
        pieces.extend([plain(before), html! { <code>{ code }</code> }]);
        rest = after;
    }
    pieces.into_iter().chain([plain(rest)]).collect()
}

/// A message as the engine words it, for a terminal as much as for the page.
pub fn message(text: &str) -> Html {
    with_code(text, |text| text.into())
}

/// A message whose terms lead to the glossary.
pub fn with_terms(text: &str) -> Html {
    with_code(text, linked)
}

fn linked(text: &str) -> Html {
    let mut pieces: Vec<Html> = Vec::new();
    let mut taken = 0;
    for (start, end, term) in uses(text, GLOSSARY.iter().map(|(term, _)| term.as_str())) {
        pieces.extend([text[taken..start].into(), term_link(term, text[start..end].into())]);
        taken = end;
    }
    pieces.into_iter().chain([text[taken..].into()]).collect()
}

#[test]
fn terms_are_whole_words_and_the_longest_wins() {
    let text = "The event manager frees my_block, 2 blocks and a block";
    let found = uses(text, ["event", "block", "event manager", "free"].into_iter());
    assert_eq!(
        found.iter().map(|&(start, end, _)| &text[start..end]).collect::<Vec<_>>(),
        ["event manager", "frees", "blocks"]
    );
}
