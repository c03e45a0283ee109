//! How the page sits on the screen: its theme, its narrow layout, and presenting.

use crate::app::Store;
use crate::playback::is_typed_into_field;
use crate::state::{Action, Sheet};
use crate::{document, links, window};
use gloo_events::{EventListener, EventListenerOptions, EventListenerPhase};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{FocusOptions, HtmlElement, MediaQueryList};
use yew::prelude::*;

/// At this width or less the panels are stacked: in a page of its own, and in an iframe.
const NARROW: [f64; 2] = [860.0, 560.0];
/// The least room that the panels need when they are magnified: alone, and beside a lesson or in a
/// comparison.
const LEAST_WIDTH: [f64; 2] = [1_020.0, 1_180.0];
const LEAST_HEIGHT: f64 = 600.0;

fn dark_preference() -> Option<MediaQueryList> {
    window().match_media("(prefers-color-scheme: dark)").ok()?
}

pub fn is_dark() -> bool {
    match document().document_element().and_then(|root| root.get_attribute("data-theme")).as_deref()
    {
        Some(chosen @ ("dark" | "light")) => chosen == "dark",
        _ => dark_preference().is_some_and(|query| query.matches()),
    }
}

/// Every canvas listens for this.
fn repaint() {
    _ = Event::new("resize").and_then(|event| window().dispatch_event(&event));
}

pub fn show_theme(theme: Option<String>) {
    let root = document().document_element();
    root.into_iter().for_each(|root| {
        _ = root.set_attribute("data-theme", theme.as_deref().unwrap_or("system"))
    });
    repaint();
}

pub fn is_presenting() -> bool {
    document().query_selector(".presenting").is_ok_and(|found| found.is_some())
}

#[derive(Clone, Copy, PartialEq)]
pub struct Screen {
    width: f64,
    /// How much larger everything is drawn, while presenting.
    magnification: Option<f64>,
}

impl Screen {
    pub fn classes(self) -> Classes {
        let is_narrow = self.width <= NARROW[usize::from(links::is_embedded())];
        classes!(
            is_narrow.then_some("narrow"),
            links::is_embedded().then_some("embedded"),
            self.magnification.map(|_| "presenting")
        )
    }

    pub fn style(self) -> Option<String> {
        self.magnification.map(|factor| format!("--magnify:{factor:.3}"))
    }
}

fn window_size() -> (f64, f64) {
    let length =
        |length: Result<JsValue, _>| length.ok().and_then(|length| length.as_f64()).unwrap_or(0.0);
    (length(window().inner_width()), length(window().inner_height()))
}

fn has_something_to_dismiss() -> bool {
    document()
        .query_selector("dialog[open], #settings, #selection")
        .is_ok_and(|found| found.is_some())
}

/// F5 and the full stop are what a clicker's other two buttons send.
fn key_action(event: &KeyboardEvent, is_presenting: bool, is_blank: bool) -> Option<Action> {
    (!event.ctrl_key() && !event.meta_key() && !event.alt_key()).then_some(())?;
    Some(match event.key().as_str() {
        _ if is_blank => Action::Blank(false),
        "F5" if is_presenting => Action::Present(true),
        _ if is_typed_into_field(event) => return None,
        "?" => Action::OpenSheet(Some(Sheet::Help)),
        "b" | "B" | "." if is_presenting => Action::Blank(true),
        "Escape" if is_presenting && !has_something_to_dismiss() => Action::Present(false),
        _ => return None,
    })
}

#[hook]
pub fn use_screen(store: &Store) -> Screen {
    let size = use_state_eq(window_size);
    let setter = size.setter();
    use_effect_with((), move |()| {
        let resizing = EventListener::new(&window(), "resize", move |_| setter.set(window_size()));
        let dimming =
            dark_preference().map(|query| EventListener::new(&query, "change", |_| repaint()));
        move || drop((resizing, dimming))
    });
    let dispatcher = store.dispatcher();
    use_effect_with(
        (store.page.is_presenting, store.page.is_blank),
        move |&(is_presenting, is_blank)| {
            // It must see the page before any other listener has dismissed something.
            let options =
                EventListenerOptions { phase: EventListenerPhase::Capture, passive: false };
            let listener =
                EventListener::new_with_options(&window(), "keydown", options, move |event| {
                    if let Some(action) =
                        event.dyn_ref().and_then(|event| key_action(event, is_presenting, is_blank))
                    {
                        event.prevent_default();
                        dispatcher.dispatch(action);
                    }
                });
            move || drop(listener)
        },
    );
    let (width, height) = *size;
    let is_crowded = store.study.is_some() || store.comparison.is_some();
    let factor = (width / LEAST_WIDTH[usize::from(is_crowded)]).min(height / LEAST_HEIGHT).max(1.0);
    Screen { width, magnification: store.page.is_presenting.then_some(factor) }
}

/// Calls back whenever the visitor returns from another tab or window.
pub fn on_return(callback: Callback<()>) -> [EventListener; 2] {
    let own = callback.clone();
    let if_shown = move |_: &Event| {
        if !document().hidden() {
            own.emit(());
        }
    };
    [
        EventListener::new(&window(), "focus", move |_| callback.emit(())),
        EventListener::new(&document(), "visibilitychange", if_shown),
    ]
}

/// Gives an element the focus, if what had it has gone from the page or been turned off.
pub fn take_lost_focus(element: HtmlElement) {
    let holder = document().active_element();
    let is_lost = holder.is_none_or(|holder| holder.matches("body, :disabled").unwrap_or(false));
    if is_lost && document().has_focus().unwrap_or(false) {
        let options = FocusOptions::new();
        options.set_prevent_scroll(true);
        _ = element.focus_with_options(&options);
    }
}
