//! Moving through steps by keyboard and by the clock.

use crate::screen::is_presenting;
use crate::state::Action;
use gloo_events::{EventListener, EventListenerOptions};
use gloo_timers::callback::Interval;
use wasm_bindgen::JsCast;
use web_sys::Element;
use yew::prelude::*;

const BEAT_MILLISECONDS: u32 = 700;
/// Playing a long run takes about this many beats.
const MOST_BEATS: u32 = 400;

/// The steps that one beat covers.
pub fn stride(last_step: u32) -> i64 {
    last_step.div_ceil(MOST_BEATS).into()
}

fn is_within(event: &KeyboardEvent, selector: &str) -> bool {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    target.is_some_and(|target| target.closest(selector).is_ok_and(|found| found.is_some()))
}

/// Whether the key is for a control, a menu or a dialog, and not for the page.
pub fn is_typed_into_field(event: &KeyboardEvent) -> bool {
    is_within(event, "textarea, select, input[type=text], input[type=radio], dialog")
        || crate::document().query_selector(":popover-open").is_ok_and(|menu| menu.is_some())
}

fn key_action(event: &KeyboardEvent) -> Option<Action> {
    (!event.ctrl_key() && !event.meta_key() && !event.alt_key()).then_some(())?;
    let stride = if event.shift_key() { 10 } else { 1 };
    Some(match event.key().as_str() {
        // A clicker must work wherever the focus was left.
        "PageUp" if is_presenting() => Action::Step(-stride),
        "PageDown" if is_presenting() => Action::Step(stride),
        _ if is_typed_into_field(event) => return None,
        "ArrowLeft" => Action::Step(-stride),
        "ArrowRight" => Action::Step(stride),
        "Home" => Action::Seek(0),
        "End" => Action::Seek(u32::MAX),
        " " if !is_within(event, "button, summary, input[type=checkbox], input[type=file]") => {
            Action::TogglePlay
        }
        "Escape" => Action::Select(None),
        _ => return None,
    })
}

/// Sends the actions of keys and beats, while `is_shown`.
#[hook]
pub fn use_playback(send: Callback<Action>, is_shown: bool, is_playing: bool, steps: u32) {
    let on_key = send.clone();
    use_effect_with(is_shown, move |is_shown| {
        let listen = move |event: &Event| {
            if let Some(action) = event.dyn_ref().and_then(key_action) {
                event.prevent_default();
                on_key.emit(action);
            }
        };
        let options = EventListenerOptions::enable_prevent_default();
        let listener = is_shown
            .then(|| EventListener::new_with_options(&crate::window(), "keydown", options, listen));
        move || drop(listener)
    });
    use_effect_with((is_shown && is_playing, steps), move |&(is_playing, steps)| {
        // A long run is watched rather than read, so it plays faster.
        let beat = (BEAT_MILLISECONDS * 100 / steps.max(100)).max(60);
        let timer = is_playing.then(|| Interval::new(beat, move || send.emit(Action::Tick)));
        move || drop(timer)
    });
}
