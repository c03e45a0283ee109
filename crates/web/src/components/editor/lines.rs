//! The coloured copy of a line, and the marks on what is found or wrong in it.

use super::highlight::{Carry, scan};
use millpond_script::Problem;
use std::ops::Range;
use yew::prelude::*;

/// Longer lines are shown in one colour.
const LONGEST_COLOURED_LINE: usize = 2_000;

pub fn split_lines(source: &str) -> Vec<(Range<usize>, Carry)> {
    let mut start = 0;
    let mut carry = None;
    let lines = source.split('\n').map(|line| {
        let entry = (start..start + line.len(), carry);
        start = start + line.len() + 1;
        // This is done for every key, and few lines can open or close such a string.
        if line.contains("\"\"\"") || line.contains("'''") {
            carry = scan(line, carry, |_, _| {});
        }
        entry
    });
    lines.collect()
}

#[derive(Properties, PartialEq)]
pub struct LineProps {
    pub text: String,
    pub carry: Carry,
}

#[function_component]
pub fn Line(LineProps { text, carry }: &LineProps) -> Html {
    if text.len() > LONGEST_COLOURED_LINE {
        return text.into();
    }
    let mut pieces = Vec::new();
    scan(text, *carry, |class, piece| pieces.push(html! { <span {class}>{ piece }</span> }));
    pieces.into_iter().collect()
}

/// An unseen copy of a line with a mark over each match, if it has any. `chosen` is where one of
/// them starts.
pub fn marked(
    source: &str,
    line: &Range<usize>,
    matches: &[Range<usize>],
    chosen: Option<usize>,
) -> Option<Html> {
    let later = &matches[matches.partition_point(|own| own.start < line.start)..];
    let own = &later[..later.partition_point(|own| own.end <= line.end)];
    let mut done = line.start;
    let mark = |found: &Range<usize>| {
        let before = &source[std::mem::replace(&mut done, found.end)..found.start];
        html! {
            <>
                <span class="indent">{ before }</span>
                <mark class={classes!((chosen == Some(found.start)).then_some("chosen"))}>
                    { &source[found.clone()] }
                </mark>
            </>
        }
    };
    (!own.is_empty()).then(|| own.iter().map(mark).collect())
}

pub fn squiggle(problem: &Problem) -> Html {
    let start = problem.columns.start as usize;
    let length = problem.columns.len().max(1);
    let mut characters = problem.source_line.chars().chain([' '; 2]);
    let [before, culprit, after]: [String; 3] =
        [start, length, usize::MAX].map(|count| characters.by_ref().take(count).collect());
    html! {
        <>
            <span class="indent">{ before }</span>
            <span class="squiggle">{ culprit }</span>
            <span class="indent">{ after.trim_end() }</span>
            <span class="aside">
                {
                    problem
                        .headline()
                        .split([':', '.'])
                        .next()
                        .filter(|start| start.ends_with("Error"))
                        .unwrap_or("see below")
                }
            </span>
        </>
    }
}
