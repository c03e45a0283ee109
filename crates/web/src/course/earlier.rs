//! Work on the task that a lesson set before it was rewritten.

use super::Record;
use super::record::Attempt;
use yew::prelude::*;

fn attempt(attempt: &Attempt) -> Html {
    let answers: Vec<&str> = (attempt.answers.iter())
        .map(|answer| if answer.is_empty() { "no answer" } else { answer })
        .collect();
    html! {
        <>
            if !answers.is_empty() { <p>{ format!("You predicted: {}.", answers.join("; ")) }</p> }
            if let Some(program) = &attempt.program { <pre>{ program.source().to_string() }</pre> }
        </>
    }
}

pub fn earlier_work(record: &Record) -> Html {
    html! {
        if !record.earlier.is_empty() {
            <details id="earlier-work" class="seed">
                <summary>{ "This lesson was rewritten. See your work on the old one" }</summary>
                { for record.earlier.iter().map(attempt) }
            </details>
        }
    }
}
