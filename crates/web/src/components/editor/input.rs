//! What keys and typing do to the text and to the menu of completions.

use super::completions::{Menu, suggest};
use super::edits::{self, Edit};
use super::{Editor, Message, buffer, textarea};
use std::ops::Range;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

/// Ctrl+F or Cmd+F. The code names the Latin letter on every layout.
pub fn asks_to_find(event: &KeyboardEvent) -> bool {
    (event.ctrl_key() || event.meta_key())
        && !event.alt_key()
        && !event.shift_key()
        && event.key_code() == u32::from(b'F')
}

impl Editor {
    pub(super) fn on_key(&self, context: &Context<Self>) -> Callback<KeyboardEvent> {
        let link = context.link().clone();
        let shared = self.menu.clone();
        let buffer = self.buffer(context);
        let on_browse = context.props().on_browse.clone();
        Callback::from(move |event: KeyboardEvent| {
            let area: HtmlTextAreaElement = event.target_unchecked_into();
            let edit = |make: &dyn Fn(&str, Range<usize>) -> Option<Edit>| {
                let (text, selection) = textarea::read(&area);
                make(&text, selection).map(|edit| textarea::apply(&area, &edit)).is_some()
            };
            let show = |menu: Option<Menu>| {
                shared.replace(menu);
                link.send_message(Message::Redraw);
                true
            };
            let moved = |menu: &Menu, by: usize| {
                Some(Menu {
                    chosen: (menu.chosen + by) % menu.items.len(),
                    is_wanted: true,
                    ..menu.clone()
                })
            };
            let menu = shared.borrow().clone();
            let is_handled = match (event.key().as_str(), &menu) {
                _ if asks_to_find(&event) => {
                    on_browse.emit(textarea::search_request());
                    true
                }
                // Tab indents, so this is the keyboard's way out.
                ("Escape", None) if !event.is_composing() => area.blur().is_ok(),
                _ if area.read_only() => false,
                _ if let Some(way) = buffer::way_of(&event) => {
                    buffer.go(way);
                    show(None)
                }
                (" ", _) if event.ctrl_key() => show(suggest(&area, true)),
                _ if event.is_composing()
                    || event.ctrl_key()
                    || event.meta_key()
                    || event.alt_key() =>
                {
                    false
                }
                ("ArrowDown", Some(menu)) => show(moved(menu, 1)),
                ("ArrowUp", Some(menu)) => show(moved(menu, menu.items.len() - 1)),
                (key @ ("Enter" | "Tab"), Some(menu)) if key == "Tab" || menu.is_wanted => {
                    edit(&|_, _| Some(menu.edit(menu.chosen))) | show(None)
                }
                ("Escape", Some(_)) => show(None),
                ("Enter", _) => {
                    edit(&|text, selection| Some(edits::new_line(text, selection))) | show(None)
                }
                ("Tab", None) => {
                    edit(&|text, selection| Some(edits::shift(text, selection, event.shift_key())))
                }
                ("Backspace", _) => edit(&edits::delete_level),
                ("ArrowLeft" | "ArrowRight" | "Home" | "End" | "PageUp" | "PageDown", Some(_)) => {
                    !show(None)
                }
                _ => false,
            };
            if is_handled {
                event.prevent_default();
            }
        })
    }

    pub(super) fn on_input(&self, context: &Context<Self>) -> Callback<InputEvent> {
        let buffer = self.buffer(context);
        let menu = self.menu.clone();
        context.link().callback(move |event: InputEvent| {
            let area: HtmlTextAreaElement = event.target_unchecked_into();
            menu.replace_with(|old| {
                // A wish for completions lasts to the end of its word.
                let wanted = old.as_ref().filter(|old| old.is_wanted);
                let narrowed = wanted.and_then(|old| {
                    suggest(&area, true).filter(|new| new.word.start == old.word.start)
                });
                let is_typing = event.input_type() == "insertText" || old.is_some();
                narrowed.or_else(|| is_typing.then(|| suggest(&area, false))?)
            });
            buffer.edited();
            Message::Redraw
        })
    }

    pub(super) fn on_leave<E>(&self, context: &Context<Self>) -> Callback<E> {
        let menu = self.menu.clone();
        context.link().callback(move |_| {
            menu.take();
            Message::Redraw
        })
    }
}
