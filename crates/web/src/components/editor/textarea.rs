//! A textarea in terms of Rust strings: the browser counts UTF-16 units, and Rust counts bytes.

use super::edits::Edit;
use std::ops::Range;
use wasm_bindgen::JsCast;
use web_sys::{HtmlDocument, HtmlTextAreaElement};

fn byte_offset(text: &str, units: u32) -> usize {
    let mut offset_of_each_unit =
        text.char_indices().flat_map(|(at, character)| std::iter::repeat_n(at, character.len_utf16()));
    offset_of_each_unit.nth(units as usize).unwrap_or(text.len())
}

fn units(text: &str) -> u32 {
    text.encode_utf16().count() as u32
}

/// The text and what is selected in it.
pub fn read(area: &HtmlTextAreaElement) -> (String, Range<usize>) {
    let text = area.value();
    let [start, end] = [area.selection_start(), area.selection_end()]
        .map(|units| byte_offset(&text, units.ok().flatten().unwrap_or(0)));
    (text, start..end)
}

/// Edits as typing would, which is the only way to keep the browser's undo history.
pub fn apply(area: &HtmlTextAreaElement, edit: &Edit) {
    let text = area.value();
    if text.get(edit.replaced.clone()).is_none_or(|old| old == edit.text) {
        return;
    }
    let start = units(&text[..edit.replaced.start]);
    _ = area.focus();
    _ = area.set_selection_range(start, units(&text[..edit.replaced.end]));
    let command = if edit.text.is_empty() { "delete" } else { "insertText" };
    _ = crate::document()
        .unchecked_into::<HtmlDocument>()
        .exec_command_with_show_ui_and_value(command, false, &edit.text);
    if edit.selects {
        _ = area.set_selection_range(start, start + units(&edit.text));
    }
}
