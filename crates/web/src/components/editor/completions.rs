//! The menu of completions under the caret.

use super::edits::{self, Edit};
use super::{Editor, LINE_HEIGHT, textarea};
use crate::components::prose::message;
use millpond_script::Completion;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

#[derive(Clone)]
pub struct Menu {
    pub word: Range<usize>,
    pub items: Vec<Completion>,
    pub chosen: usize,
    /// Whether the visitor opened it or moved in it. Until then, Enter starts a new line.
    pub is_wanted: bool,
}

impl Menu {
    pub fn edit(&self, index: usize) -> Edit {
        Edit { replaced: self.word.clone(), text: self.items[index].name.clone(), selects: false }
    }
}

/// The event handlers change the menu themselves. Yew may put off an update, and the next key would
/// not wait for it.
pub type SharedMenu = Rc<RefCell<Option<Menu>>>;

pub fn suggest(area: &HtmlTextAreaElement, is_asked: bool) -> Option<Menu> {
    let (text, selection) = textarea::read(area);
    edits::suggestions(&text, selection.end, is_asked).map(|(word, items)| Menu {
        word,
        items,
        chosen: 0,
        is_wanted: is_asked,
    })
}

impl Editor {
    pub(super) fn menu(&self, menu: &Menu, source: &str) -> Option<Html> {
        let index =
            self.lines.partition_point(|(line, _)| line.start <= menu.word.start).checked_sub(1)?;
        let column = source.get(self.lines[index].0.start..menu.word.start)?.chars().count();
        let top = self.top_of(index);
        let room = self.area.cast::<HtmlTextAreaElement>()?.offset_height();
        let vertical = if top > room / 2 {
            format!("bottom:{}px", room - top)
        } else {
            format!("top:{}px", top + LINE_HEIGHT)
        };
        let style = format!(
            "{vertical};left:max(0px, min({column}ch - {}px, 100% - 304px))",
            self.scroll.0
        );
        let option = |(index, item): (usize, &Completion)| {
            let area = self.area.clone();
            let edit = menu.edit(index);
            let onmousedown = move |event: MouseEvent| {
                event.prevent_default();
                area.cast().into_iter().for_each(|area| textarea::apply(&area, &edit));
            };
            html! {
                <div role="option" aria-selected={(index == menu.chosen).to_string()} {onmousedown}>
                    { &item.name }
                    <span class="quiet">{ &item.usage[item.name.len()..] }</span>
                </div>
            }
        };
        let doc = &menu.items[menu.chosen].doc;
        Some(html! {
            <div class={classes!("completions", menu.is_wanted.then_some("wanted"))} {style}>
                <div role="listbox" aria-label="Completions">
                    { for menu.items.iter().enumerate().map(option) }
                </div>
                if !doc.is_empty() { <p>{ message(doc) }</p> }
            </div>
        })
    }
}
