//! The editor: a transparent textarea over coloured copies of the lines in view.

mod edits;
mod highlight;
mod textarea;

use crate::state::Shared;
use edits::Edit;
use highlight::{Carry, scan};
use millpond_script::{Completion, Problem};
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

/// As `--line` and `--inset` in the style sheet.
const LINE_HEIGHT: i32 = 19;
const INSET: i32 = 8;
/// Enough for the tallest screen.
const LINES_DRAWN: usize = 120;
/// Longer lines are shown in one colour.
const LONGEST_COLOURED_LINE: usize = 2_000;

#[derive(Properties, PartialEq)]
pub struct Props {
    /// The textarea owns its text after the first render, so give the editor a new key to replace it.
    pub source: Shared<str>,
    /// From 1; 0 for none.
    pub current_line: u32,
    pub lit_lines: Vec<u32>,
    pub hazard_lines: Vec<u32>,
    pub problem: Option<Problem>,
    pub is_locked: bool,
    pub on_edit: Callback<String>,
    pub on_pick_line: Callback<u32>,
}

#[derive(Clone)]
struct Menu {
    word: Range<usize>,
    items: Vec<Completion>,
    chosen: usize,
}

impl Menu {
    fn edit(&self, index: usize) -> Edit {
        Edit { replaced: self.word.clone(), text: self.items[index].name.to_owned(), selects: false }
    }
}

/// The event handlers change the menu themselves. Yew may put off an update, and the next key would not wait for it.
type SharedMenu = Rc<RefCell<Option<Menu>>>;

fn suggest(area: &HtmlTextAreaElement, is_asked: bool) -> Option<Menu> {
    let (text, selection) = textarea::read(area);
    edits::suggestions(&text, selection.end, is_asked).map(|(word, items)| Menu { word, items, chosen: 0 })
}

pub struct Editor {
    area: NodeRef,
    /// Each line's bytes, and the string that is open at its start.
    lines: Vec<(Range<usize>, Carry)>,
    scroll: (i32, i32),
    menu: SharedMenu,
    /// A line to bring into view after the next render.
    wanted_line: Option<u32>,
}

fn split_lines(source: &str) -> Vec<(Range<usize>, Carry)> {
    let (mut start, mut carry) = (0, None);
    let lines = source.split('\n').map(|line| {
        let entry = (start..start + line.len(), carry);
        (start, carry) = (start + line.len() + 1, scan(line, carry, |_, _| {}));
        entry
    });
    lines.collect()
}

#[derive(Properties, PartialEq)]
struct LineProps {
    text: String,
    carry: Carry,
}

#[function_component]
fn Line(LineProps { text, carry }: &LineProps) -> Html {
    if text.len() > LONGEST_COLOURED_LINE {
        return text.into();
    }
    let mut pieces = Vec::new();
    scan(text, *carry, |class, piece| pieces.push(html! { <span {class}>{ piece }</span> }));
    pieces.into_iter().collect()
}

fn squiggle(problem: &Problem) -> Html {
    let (start, length) = (problem.columns.start as usize, problem.columns.len().max(1));
    let mut characters = problem.source_line.chars().chain([' '; 2]);
    let [before, culprit, after]: [String; 3] =
        [start, length, usize::MAX].map(|count| characters.by_ref().take(count).collect());
    html! { <><span class="indent">{ before }</span><span class="squiggle">{ culprit }</span><span class="indent">{ after.trim_end() }</span><span class="aside">{ problem.headline().split([':', '.']).next().filter(|start| start.ends_with("Error")).unwrap_or("see below") }</span></> }
}

impl Editor {
    fn top_of(&self, index: usize) -> i32 {
        INSET + index as i32 * LINE_HEIGHT - self.scroll.1
    }

    fn on_key(&self, context: &Context<Self>) -> Callback<KeyboardEvent> {
        let (link, shared) = (context.link().clone(), self.menu.clone());
        Callback::from(move |event: KeyboardEvent| {
            let area: HtmlTextAreaElement = event.target_unchecked_into();
            let edit = |make: &dyn Fn(&str, Range<usize>) -> Option<Edit>| {
                let (text, selection) = textarea::read(&area);
                make(&text, selection).map(|edit| textarea::apply(&area, &edit)).is_some()
            };
            let show = |menu: Option<Menu>| {
                shared.replace(menu);
                link.send_message(());
                true
            };
            let moved =
                |menu: &Menu, by: usize| Some(Menu { chosen: (menu.chosen + by) % menu.items.len(), ..menu.clone() });
            let menu = shared.borrow().clone();
            let is_handled = match (event.key().as_str(), &menu) {
                _ if area.read_only() => false,
                (" ", _) if event.ctrl_key() => show(suggest(&area, true)),
                _ if event.is_composing() || event.ctrl_key() || event.meta_key() || event.alt_key() => false,
                ("ArrowDown", Some(menu)) => show(moved(menu, 1)),
                ("ArrowUp", Some(menu)) => show(moved(menu, menu.items.len() - 1)),
                ("Enter" | "Tab", Some(menu)) => edit(&|_, _| Some(menu.edit(menu.chosen))) | show(None),
                ("Escape", Some(_)) => show(None),
                // Tab indents, so this is the keyboard's way out.
                ("Escape", None) => area.blur().is_ok(),
                ("Enter", None) => edit(&|text, selection| Some(edits::new_line(text, selection))),
                ("Tab", None) => edit(&|text, selection| Some(edits::shift(text, selection, event.shift_key()))),
                ("Backspace", _) => edit(&edits::delete_level),
                ("ArrowLeft" | "ArrowRight" | "Home" | "End" | "PageUp" | "PageDown", Some(_)) => !show(None),
                _ => false,
            };
            if is_handled {
                event.prevent_default();
            }
        })
    }

    fn on_input(&self, context: &Context<Self>) -> Callback<InputEvent> {
        let (on_edit, menu) = (context.props().on_edit.clone(), self.menu.clone());
        context.link().callback(move |event: InputEvent| {
            let area: HtmlTextAreaElement = event.target_unchecked_into();
            menu.replace_with(|old| {
                (event.input_type() == "insertText" || old.is_some()).then(|| suggest(&area, false)).flatten()
            });
            on_edit.emit(area.value());
        })
    }

    fn on_leave<E>(&self, context: &Context<Self>) -> Callback<E> {
        let menu = self.menu.clone();
        context.link().callback(move |_| drop(menu.take()))
    }

    fn menu(&self, menu: &Menu, source: &str) -> Option<Html> {
        let index = self.lines.partition_point(|(line, _)| line.start <= menu.word.start).checked_sub(1)?;
        let column = source.get(self.lines[index].0.start..menu.word.start)?.chars().count();
        let (top, room) = (self.top_of(index), self.area.cast::<HtmlTextAreaElement>()?.offset_height());
        let vertical =
            if top > room / 2 { format!("bottom:{}px", room - top) } else { format!("top:{}px", top + LINE_HEIGHT) };
        let style = format!("{vertical};left:max(0px, min({column}ch - {}px, 100% - 304px))", self.scroll.0);
        let option = |(index, item): (usize, &Completion)| {
            let (area, edit) = (self.area.clone(), menu.edit(index));
            let onmousedown = move |event: MouseEvent| {
                event.prevent_default();
                area.cast().into_iter().for_each(|area| textarea::apply(&area, &edit));
            };
            html! { <div role="option" aria-selected={(index == menu.chosen).to_string()} {onmousedown}>{ item.name }<span class="quiet">{ &item.usage[item.name.len()..] }</span></div> }
        };
        let doc = menu.items[menu.chosen].doc.replace('`', "");
        Some(html! {
            <div class="completions" {style}>
                <div role="listbox" aria-label="Completions">{ for menu.items.iter().enumerate().map(option) }</div>
                if !doc.is_empty() { <p>{ doc }</p> }
            </div>
        })
    }
}

impl Component for Editor {
    type Message = ();
    type Properties = Props;

    fn create(context: &Context<Self>) -> Self {
        Self {
            area: NodeRef::default(),
            lines: split_lines(&context.props().source),
            scroll: (0, 0),
            menu: Rc::default(),
            wanted_line: None,
        }
    }

    fn changed(&mut self, context: &Context<Self>, old: &Props) -> bool {
        let new = context.props();
        if new.source != old.source {
            self.lines = split_lines(&new.source);
        }
        if new.current_line != old.current_line && new.current_line > 0 {
            self.wanted_line = Some(new.current_line);
        }
        true
    }

    fn update(&mut self, _: &Context<Self>, (): ()) -> bool {
        self.area
            .cast::<HtmlTextAreaElement>()
            .into_iter()
            .for_each(|area| self.scroll = (area.scroll_left(), area.scroll_top()));
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let (props, link) = (context.props(), context.link());
        let first = ((self.scroll.1 / LINE_HEIGHT - 1).max(0) as usize).min(self.lines.len());
        let (mut numbers, mut rows, mut mark) = (Vec::new(), Vec::new(), Html::default());
        for (index, (bytes, carry)) in self.lines.iter().enumerate().skip(first).take(LINES_DRAWN) {
            let number = index as u32 + 1;
            let problem = props.problem.as_ref().filter(|problem| problem.line == number);
            let is_lit = props.lit_lines.binary_search(&number).is_ok();
            let class = classes!(
                (props.current_line == number).then_some("current"),
                is_lit.then_some("lit"),
                props.hazard_lines.contains(&number).then_some("risky"),
                problem.map(|_| "faulty")
            );
            let (top, shift) = (format!("top:{}px", self.top_of(index)), format!(";text-indent:{}px", -self.scroll.0));
            let onclick = props.on_pick_line.reform(move |_| number);
            numbers.push(html! { <div key={number} class={class.clone()} style={top.clone()} title="Show what this line does" {onclick}>{ number }</div> });
            rows.push(html! { <div key={number} {class} style={top.clone() + &shift}><Line text={props.source[bytes.clone()].to_owned()} carry={*carry} /></div> });
            if let Some(problem) = problem {
                mark = html! { <div style={top + &shift}>{ squiggle(problem) }</div> };
            }
        }
        html! {
            <div class="editor">
                <div class="gutter" aria-hidden="true" style={format!("width:calc({}ch + 22px)", self.lines.len().max(10).ilog10() + 1)}>{ for numbers }</div>
                <div class="sheet">
                    <div class="rows" aria-hidden="true">{ for rows }</div>
                    <div class="rows" aria-hidden="true">{ mark }</div>
                    <textarea
                        id="source"
                        ref={&self.area}
                        aria-label="Program. Tab indents; Escape leaves the editor."
                        readonly={props.is_locked}
                        wrap="off"
                        spellcheck="false"
                        autocapitalize="off"
                        autocomplete="off"
                        oninput={self.on_input(context)}
                        onscroll={link.callback(|_| ())}
                        onblur={self.on_leave(context)}
                        onmousedown={self.on_leave(context)}
                        onkeydown={self.on_key(context)}
                    />
                    { self.menu.borrow().as_ref().and_then(|menu| self.menu(menu, &props.source)).unwrap_or_default() }
                </div>
            </div>
        }
    }

    fn rendered(&mut self, context: &Context<Self>, is_first: bool) {
        let Some(area) = self.area.cast::<HtmlTextAreaElement>() else { return };
        if is_first {
            area.set_value(&context.props().source);
            _ = area.set_selection_range(0, 0);
        }
        // The text must not move under someone who is typing.
        if let Some(line) = self.wanted_line.take().filter(|_| !area.matches(":focus").unwrap_or(false)) {
            let top = INSET + (line as i32 - 1) * LINE_HEIGHT;
            area.set_scroll_top(
                area.scroll_top().max(top + 2 * LINE_HEIGHT - area.client_height()).min(top - LINE_HEIGHT),
            );
        }
    }
}
