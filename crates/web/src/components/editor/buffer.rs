//! The textarea with its history. Every change to the text, whoever makes it, is reported from
//! here.

use super::history::{History, Way};
use super::textarea;
use crate::state::Shared;
use gloo_events::{EventListener, EventListenerOptions};
use std::cell::RefCell;
use wasm_bindgen::JsCast;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

#[derive(Clone)]
pub struct Buffer {
    pub area: NodeRef,
    pub ruler: NodeRef,
    pub history: Shared<RefCell<History>>,
    pub on_edit: Callback<String>,
}

impl Buffer {
    /// Shows the first text. If it is not the one that the history ends in, Undo leads back to
    /// that.
    pub fn open(&self, text: &str) {
        let Some(area) = self.area.cast() else { return };
        textarea::write(&area, text, 0);
        self.history.borrow_mut().record(&area.value(), 0);
    }

    fn report(&self, area: &HtmlTextAreaElement) {
        let (text, selection) = textarea::read(area);
        self.history.borrow_mut().record(&text, selection.end);
        self.on_edit.emit(text);
    }

    /// Takes in what the visitor has just done to the text.
    pub fn edited(&self) {
        let Some((area, ruler)) = self.area.cast().zip(self.ruler.cast()) else { return };
        textarea::reveal_caret(&area, &ruler);
        self.report(&area);
    }

    /// Shows a text from elsewhere, as a step that can be undone.
    pub fn replace(&self, text: &str) {
        let Some(area) = self.area.cast() else { return };
        textarea::write(&area, text, textarea::read(&area).1.end);
        self.report(&area);
    }

    pub fn go(&self, way: Way) {
        let moved = self.history.borrow_mut().go(way);
        if let Some((area, (text, caret))) = self.area.cast().zip(moved) {
            textarea::write(&area, &text, caret);
            self.edited();
        }
    }
}

/// What a key with Ctrl or Cmd asks of the history.
pub fn way_of(event: &KeyboardEvent) -> Option<Way> {
    ((event.ctrl_key() || event.meta_key()) && !event.alt_key()).then_some(())?;
    // The code names the Latin letter on every layout.
    match u8::try_from(event.key_code()).ok()? {
        b'Z' if event.shift_key() => Some(Way::Redo),
        b'Z' => Some(Way::Undo),
        b'Y' => Some(Way::Redo),
        _ => None,
    }
}

/// Takes over Undo and Redo from the browser's menus, and from a phone's gestures.
pub fn listen_to_menus(area: &HtmlTextAreaElement, on_way: Callback<Way>) -> EventListener {
    EventListener::new_with_options(
        area,
        "beforeinput",
        EventListenerOptions::enable_prevent_default(),
        move |event| {
            let way = match event.unchecked_ref::<InputEvent>().input_type().as_str() {
                "historyUndo" => Way::Undo,
                "historyRedo" => Way::Redo,
                _ => return,
            };
            event.prevent_default();
            on_way.emit(way);
        },
    )
}
