//! Choosing who moves next: the clock, chance, or the visitor.

use super::fields::{Choice, TextField};
use crate::app::{Store, act};
use crate::runner::Move;
use crate::screen::take_lost_focus;
use crate::state::Action;
use millpond_gpu_sim::Schedule;
use wasm_bindgen::JsCast;
use yew::prelude::*;

pub fn choice(store: &Store) -> Html {
    let value = match store.schedule {
        Schedule::Random(_) => "random",
        Schedule::Moves(_) | Schedule::ByHand(_) => "hand",
        _ => "timed",
    };
    let options: Vec<(String, String)> =
        [("timed", "timed"), ("random", "random"), ("hand", "by hand")]
            .map(|(value, label)| (value.into(), label.into()))
            .into();
    let on_choice = act(store, |value: String| {
        Action::Steer(match value.as_str() {
            "random" => Schedule::Random(1),
            "hand" => Schedule::ByHand(Vec::new()),
            _ => Schedule::Timed,
        })
    });
    html! { <Choice id="schedule" {value} {options} {on_choice} /> }
}

fn move_button(store: &Store, Move { actor, text, can_move }: &Move) -> Html {
    let moves = |schedule: &Schedule| {
        if let Schedule::Moves(moves) | Schedule::ByHand(moves) = schedule {
            moves.clone()
        } else {
            Vec::new()
        }
    };
    let next = Schedule::ByHand(
        [moves(&store.schedule), moves(&format!("v1:{actor}").parse().unwrap_or_default())]
            .concat(),
    );
    html! {
        <button
            class="move"
            data-actor={actor.clone()}
            disabled={!can_move || store.run.is_running}
            onclick={act(store, move |_| Action::Steer(next.clone()))}
        >
            { text }
        </button>
    }
}

#[derive(Properties, PartialEq)]
struct MovesProps {
    moves: Vec<Move>,
    is_running: bool,
    children: Html,
}

/// The buttons are off while a move is made. Afterwards the focus goes back to the one that made
/// it, or else the first.
#[function_component]
fn Moves(MovesProps { moves, is_running, children }: &MovesProps) -> Html {
    let mover = use_mut_ref(|| None::<String>);
    let own = mover.clone();
    use_effect_with((moves.clone(), *is_running), move |(_, is_running)| {
        let find = |selector: &str| crate::document().query_selector(selector).ok()?;
        let actor = own.borrow_mut().take_if(|_| !is_running);
        let button = actor.and_then(|actor| {
            find(&format!(".move:enabled[data-actor='{actor}']")).or_else(|| find(".move:enabled"))
        });
        button.into_iter().for_each(|button| take_lost_focus(button.unchecked_into()));
    });
    let onclick = move |event: MouseEvent| {
        mover
            .replace(event.target_unchecked_into::<web_sys::Element>().get_attribute("data-actor"));
    };
    html! { <div class="moves" {onclick}>{ children.clone() }</div> }
}

/// The strip under the pictures, for any schedule but the timed one.
pub fn controls(store: &Store) -> Html {
    let own = store.dispatcher();
    let on_text = Callback::from(move |text: String| {
        text.parse()
            .map(|schedule| own.dispatch(Action::Steer(schedule)))
            .map_err(|error| error.to_string())
    });
    let field = html! {
        <label>
            <span class="quiet">{ "Schedule" }</span>
            <TextField
                id="schedule-text"
                value={store.schedule.to_string()}
                placeholder=""
                {on_text}
            />
        </label>
    };
    let steer = |schedule: Schedule| act(store, move |_| Action::Steer(schedule.clone()));
    // After Finish, Undo takes back only the finishing.
    let is_by_hand = matches!(store.schedule, Schedule::ByHand(_));
    let body = match &store.schedule {
        &Schedule::Random(seed) => {
            html! {
                <button id="reroll" onclick={steer(Schedule::Random(seed.wrapping_add(1)))}>
                    { "Next seed" }
                </button>
            }
        }
        Schedule::Moves(moves) | Schedule::ByHand(moves) => html! {
            <>
                <button
                    id="undo"
                    disabled={moves.is_empty() && is_by_hand}
                    onclick={
                        steer(Schedule::ByHand(
                            moves[..moves.len().saturating_sub(is_by_hand.into())].to_vec(),
                        ))
                    }
                >
                    { "Undo" }
                </button>
                <button
                    id="finish"
                    disabled={store.run.moves.is_empty()}
                    title="Run the rest in the program's order"
                    onclick={steer(Schedule::Moves(moves.clone()))}
                >
                    { "Finish" }
                </button>
                <b>
                    { if store.run.moves.is_empty() { "No moves are left." } else { "Who moves?" } }
                </b>
                <Moves moves={store.run.moves.clone()} is_running={store.run.is_running}>
                    { for store.run.moves.iter().map(|offer| move_button(store, offer)) }
                </Moves>
            </>
        },
        _ => return Html::default(),
    };
    html! { <div class="steering" id="steering">{ field }{ body }</div> }
}
