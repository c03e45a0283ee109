//! The selected block's card.

use super::background;
use crate::app::{Store, act};
use crate::state::Action;
use millpond_views::{Fact, Lead, Subject, Viewer};
use yew::prelude::*;

fn entry(store: &Store, Fact { label, text, lead }: Fact) -> Html {
    let follow = |lead| {
        act(store, move |_| match lead {
            Lead::Subject(subject) => Action::Find(subject),
            Lead::Step(step) => Action::Seek(step),
        })
    };
    html! {
        <>
            <dt>{ label }</dt>
            <dd>
                if let Some(lead) = lead {
                    <button class="link" onclick={follow(lead)}>{ text }</button>
                } else {
                    { text }
                }
            </dd>
        </>
    }
}

/// Nothing, unless a block of a training run is selected.
pub fn card(store: &Store, viewer: &Viewer) -> Html {
    let focus = store.view.focus;
    let Some(Subject::Allocation(block)) = focus.selection.filter(|_| viewer.is_training()) else {
        return Html::default();
    };
    let card = viewer.card(block, focus.step);
    html! {
        <aside id="block-card" aria-label="The selected block">
            <div>
                <h3><i class="swatch" style={background(card.role)} />{ card.title }</h3>
                <button
                    id="close-card"
                    aria-label="Close the card"
                    title="Close the card (Esc)"
                    onclick={act(store, |_| Action::Select(None))}
                >
                    { "✕" }
                </button>
            </div>
            <dl>{ for card.facts.into_iter().map(|fact| entry(store, fact)) }</dl>
        </aside>
    }
}
