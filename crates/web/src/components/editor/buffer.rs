//! The textarea with its history. Every change to the text, whoever makes it, is reported from
//! here.

use super::history::Way;
use super::{Memory, textarea};
use crate::sources::Spot;
use crate::state::Shared;
use gloo_events::{EventListener, EventListenerOptions};
use wasm_bindgen::JsCast;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

#[derive(Clone)]
pub struct Buffer {
    pub area: NodeRef,
    pub ruler: NodeRef,
    pub memory: Shared<Memory>,
    pub on_edit: Callback<String>,
}

impl Buffer {
    /// Shows the first text. If it is not the one that the history ends in, Undo leads back to
    /// that.
    pub fn open(&self, text: &str) {
        let Some(area) = self.area.cast() else { return };
        textarea::write(&area, text, 0);
        self.memory.history.borrow_mut().record(&area.value(), 0);
        self.memory.viewpoint.get().into_iter().for_each(|last| textarea::restore(&area, last));
    }

    /// The distance between the textarea's lines.
    pub fn pitch(&self, area: &HtmlTextAreaElement) -> f64 {
        textarea::pitch(area, self.memory.history.borrow().text())
    }

    /// Puts the caret at a line, or selects some text, and brings that into view.
    pub fn visit(&self, spot: &Spot) {
        let Some((area, ruler)) = self.area.cast().zip(self.ruler.cast()) else { return };
        let (text, _) = textarea::read(&area);
        let bytes = match spot {
            Spot::Text(bytes) => bytes.clone(),
            Spot::Line(line) => {
                let before = text.split_inclusive('\n').take(line.saturating_sub(1) as usize);
                let start = before.map(str::len).sum();
                start..start
            }
        };
        textarea::select(&area, &text, bytes);
        textarea::centre_caret(&area);
        textarea::reveal_caret(&area, &ruler);
    }

    fn report(&self, area: &HtmlTextAreaElement) {
        let (text, selection) = textarea::read(area);
        self.memory.history.borrow_mut().record(&text, selection.end);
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
        let moved = self.memory.history.borrow_mut().go(way);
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
