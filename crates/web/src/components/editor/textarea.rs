//! A textarea in terms of Rust strings: the browser counts UTF-16 units, and Rust counts bytes.

use super::edits::{Edit, line_start};
use super::memory::Viewpoint;
use super::{INSET, LINE_HEIGHT};
use crate::sources::Browse;
use std::ops::Range;
use wasm_bindgen::JsCast;
use web_sys::{HtmlDocument, HtmlElement, HtmlTextAreaElement};

pub const ID: &str = "source";
/// In a shorter text, rounding adds up to less than a pixel.
const LEAST_MEASURED_LINES: usize = 50;

fn find() -> Option<HtmlTextAreaElement> {
    crate::document().get_element_by_id(ID).map(JsCast::unchecked_into)
}

pub fn focus() {
    find().into_iter().for_each(|area| _ = area.focus());
}

/// A search for what is selected, from where the caret is.
pub fn search_request() -> Browse {
    let (text, selection) = find().as_ref().map(read).unwrap_or_default();
    Browse::OpenSearch { from: selection.start, selected: text[selection].to_owned() }
}

fn byte_offset(text: &str, units: u32) -> usize {
    let mut offset_of_each_unit = text
        .char_indices()
        .flat_map(|(at, character)| std::iter::repeat_n(at, character.len_utf16()));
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

/// Replaces the whole text, and leaves the view where it is.
pub fn write(area: &HtmlTextAreaElement, text: &str, caret: usize) {
    let (left, top) = (area.scroll_left(), area.scroll_top());
    area.set_value(text);
    select(area, text, caret..caret);
    area.scroll_to_with_x_and_y(left.into(), top.into());
}

pub fn select(area: &HtmlTextAreaElement, text: &str, bytes: Range<usize>) {
    let [start, end] =
        [bytes.start, bytes.end].map(|at| units(&text[..text.floor_char_boundary(at)]));
    _ = area.set_selection_range(start, end);
}

pub fn viewpoint(area: &HtmlTextAreaElement) -> Viewpoint {
    let selection = [area.selection_start(), area.selection_end()];
    let selection = selection.map(|units| units.ok().flatten().unwrap_or(0)).into();
    Viewpoint { left: area.scroll_left(), top: area.scroll_top(), selection }
}

pub fn restore(area: &HtmlTextAreaElement, Viewpoint { left, top, selection }: Viewpoint) {
    _ = area.set_selection_range(selection.0, selection.1);
    area.scroll_to_with_x_and_y(left.into(), top.into());
}

/// The distance between the lines of the textarea, which holds this text. Under a zoom the browser
/// rounds each line's height, and over a thousand lines that adds up.
pub fn pitch(area: &HtmlTextAreaElement, text: &str) -> f64 {
    let lines = text.matches('\n').count() + 1;
    let height = area.scroll_height();
    if lines < LEAST_MEASURED_LINES || height <= area.client_height() {
        return LINE_HEIGHT.into();
    }
    f64::from(height - 2 * INSET) / lines as f64
}

/// How far down the whole text a line is, counted from 0.
pub fn top_of(index: usize, pitch: f64) -> i32 {
    INSET + (index as f64 * pitch).round() as i32
}

/// Brings the caret's line to the middle, unless it is in view.
pub fn centre_caret(area: &HtmlTextAreaElement) {
    let (text, selection) = read(area);
    let top = top_of(text[..selection.end].matches('\n').count(), pitch(area, &text));
    if !(0..area.client_height() - LINE_HEIGHT).contains(&(top - area.scroll_top())) {
        area.set_scroll_top(top - area.client_height() / 2);
    }
}

/// Scrolls just enough to show a line, counted from 0, with its neighbours.
pub fn reveal_line(area: &HtmlTextAreaElement, index: usize, pitch: f64) {
    let top = top_of(index, pitch);
    area.set_scroll_top(
        area.scroll_top().max(top + 2 * LINE_HEIGHT - area.client_height()).min(top - LINE_HEIGHT),
    );
}

/// A browser follows the caret for its own edits only. The ruler is an unseen element in the
/// textarea's font.
pub fn reveal_caret(area: &HtmlTextAreaElement, ruler: &HtmlElement) {
    let (text, selection) = read(area);
    let before = &text[..selection.end];
    reveal_line(area, before.matches('\n').count(), pitch(area, &text));
    ruler.set_text_content(Some(&before[line_start(before, before.len())..]));
    let left = INSET + ruler.offset_width();
    ruler.set_text_content(None);
    // The start of the lines is shown whenever the caret leaves room for it.
    let least = left + 3 * INSET - area.client_width();
    area.set_scroll_left(if least <= 0 {
        0
    } else {
        area.scroll_left().max(least).min(left - 3 * INSET)
    });
}

/// Edits as typing would, with an `input` event.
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
