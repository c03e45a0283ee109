//! The editor: a transparent textarea over coloured copies of the lines in view.

mod buffer;
mod edits;
mod highlight;
mod history;
mod textarea;

pub use history::History;

use super::prose::message;
use crate::state::Shared;
use buffer::Buffer;
use edits::Edit;
use gloo_events::EventListener;
use highlight::{Carry, scan};
use history::Way;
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
    /// The textarea owns its text after the first render, so give the editor a new key to replace
    /// it.
    pub source: Shared<str>,
    /// From 1; 0 for none.
    pub current_line: u32,
    pub lit_lines: Vec<u32>,
    pub hazard_lines: Vec<u32>,
    pub problem: Option<Problem>,
    pub is_locked: bool,
    pub is_magnified: bool,
    pub history: Shared<RefCell<History>>,
    /// Gives the text that another tab has saved in this one's place, if one has.
    pub catch_up: Callback<(), Option<String>>,
    pub on_edit: Callback<String>,
    pub on_pick_line: Callback<u32>,
}

#[derive(Clone)]
struct Menu {
    word: Range<usize>,
    items: Vec<Completion>,
    chosen: usize,
    /// Whether the visitor opened it or moved in it. Until then, Enter starts a new line.
    is_wanted: bool,
}

impl Menu {
    fn edit(&self, index: usize) -> Edit {
        Edit {
            replaced: self.word.clone(),
            text: self.items[index].name.to_owned(),
            selects: false,
        }
    }
}

/// The event handlers change the menu themselves. Yew may put off an update, and the next key would
/// not wait for it.
type SharedMenu = Rc<RefCell<Option<Menu>>>;

fn suggest(area: &HtmlTextAreaElement, is_asked: bool) -> Option<Menu> {
    let (text, selection) = textarea::read(area);
    edits::suggestions(&text, selection.end, is_asked).map(|(word, items)| Menu {
        word,
        items,
        chosen: 0,
        is_wanted: is_asked,
    })
}

pub enum Message {
    Redraw,
    CatchUp,
    Go(Way),
}

pub struct Editor {
    area: NodeRef,
    ruler: NodeRef,
    listeners: Vec<EventListener>,
    /// Each line's bytes, and the string that is open at its start.
    lines: Vec<(Range<usize>, Carry)>,
    scroll: (i32, i32),
    menu: SharedMenu,
    /// A line to bring into view after the next render.
    wanted_line: Option<u32>,
}

fn split_lines(source: &str) -> Vec<(Range<usize>, Carry)> {
    let mut start = 0;
    let mut carry = None;
    let lines = source.split('\n').map(|line| {
        let entry = (start..start + line.len(), carry);
        start = start + line.len() + 1;
        carry = scan(line, carry, |_, _| {});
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
    let start = problem.columns.start as usize;
    let length = problem.columns.len().max(1);
    let mut characters = problem.source_line.chars().chain([' '; 2]);
    let [before, culprit, after]: [String; 3] =
        [start, length, usize::MAX].map(|count| characters.by_ref().take(count).collect());
    html! {
        <>
            <span class="indent">{ before }</span>
            <span class="squiggle">{ culprit }</span>
            <span class="indent">{ after.trim_end() }</span>
            <span class="aside">
                {
                    problem
                        .headline()
                        .split([':', '.'])
                        .next()
                        .filter(|start| start.ends_with("Error"))
                        .unwrap_or("see below")
                }
            </span>
        </>
    }
}

impl Editor {
    fn buffer(&self, context: &Context<Self>) -> Buffer {
        let Props { history, on_edit, .. } = context.props();
        Buffer {
            area: self.area.clone(),
            ruler: self.ruler.clone(),
            history: history.clone(),
            on_edit: on_edit.clone(),
        }
    }

    fn top_of(&self, index: usize) -> i32 {
        INSET + index as i32 * LINE_HEIGHT - self.scroll.1
    }

    fn on_key(&self, context: &Context<Self>) -> Callback<KeyboardEvent> {
        let link = context.link().clone();
        let shared = self.menu.clone();
        let buffer = self.buffer(context);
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
                // Tab indents, so this is the keyboard's way out.
                ("Escape", None) => area.blur().is_ok(),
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

    fn on_input(&self, context: &Context<Self>) -> Callback<InputEvent> {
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

    fn on_leave<E>(&self, context: &Context<Self>) -> Callback<E> {
        let menu = self.menu.clone();
        context.link().callback(move |_| {
            menu.take();
            Message::Redraw
        })
    }

    fn menu(&self, menu: &Menu, source: &str) -> Option<Html> {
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
                    { item.name }
                    <span class="quiet">{ &item.usage[item.name.len()..] }</span>
                </div>
            }
        };
        let doc = menu.items[menu.chosen].doc;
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

impl Component for Editor {
    type Message = Message;
    type Properties = Props;

    fn create(context: &Context<Self>) -> Self {
        Self {
            area: NodeRef::default(),
            ruler: NodeRef::default(),
            listeners: Vec::new(),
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
        if (new.current_line, new.is_magnified) != (old.current_line, old.is_magnified)
            && new.current_line > 0
        {
            self.wanted_line = Some(new.current_line);
        }
        true
    }

    fn update(&mut self, context: &Context<Self>, message: Message) -> bool {
        match message {
            Message::Redraw => {}
            Message::CatchUp => context
                .props()
                .catch_up
                .emit(())
                .iter()
                .for_each(|text| self.buffer(context).replace(text)),
            Message::Go(way) => self.buffer(context).go(way),
        }
        self.area
            .cast::<HtmlTextAreaElement>()
            .into_iter()
            .for_each(|area| self.scroll = (area.scroll_left(), area.scroll_top()));
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let props = context.props();
        let link = context.link();
        let first = ((self.scroll.1 / LINE_HEIGHT - 1).max(0) as usize).min(self.lines.len());
        let mut numbers = Vec::new();
        let mut rows = Vec::new();
        let mut mark = Html::default();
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
            let top = format!("top:{}px", self.top_of(index));
            let shift = format!(";text-indent:{}px", -self.scroll.0);
            let onclick = props.on_pick_line.reform(move |_| number);
            numbers.push(html! {
                <div
                    key={number}
                    class={class.clone()}
                    style={top.clone()}
                    title="Show what this line does"
                    {onclick}
                >
                    { number }
                </div>
            });
            rows.push(html! {
                <div key={number} {class} style={top.clone() + &shift}>
                    <Line text={props.source[bytes.clone()].to_owned()} carry={*carry} />
                </div>
            });
            if let Some(problem) = problem {
                mark = html! { <div style={top + &shift}>{ squiggle(problem) }</div> };
            }
        }
        // For the layouts that make room for the whole text.
        let columns = self.lines.iter().map(|(bytes, _)| bytes.len()).max().unwrap_or(0);
        html! {
            <div class="editor" style={format!("--columns:{columns};--lines:{}", self.lines.len())}>
                <div
                    class="gutter"
                    aria-hidden="true"
                    style={
                        format!("width:calc({}ch + 22px)", self.lines.len().max(10).ilog10() + 1)
                    }
                >
                    { for numbers }
                </div>
                <div class="sheet">
                    <div class="rows" aria-hidden="true">{ for rows }</div>
                    <div class="rows" aria-hidden="true">{ mark }</div>
                    <span class="ruler" ref={&self.ruler} aria-hidden="true" />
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
                        onscroll={link.callback(|_| Message::Redraw)}
                        onblur={self.on_leave(context)}
                        onmousedown={self.on_leave(context)}
                        onkeydown={self.on_key(context)}
                    />
                    {
                        self.menu
                            .borrow()
                            .as_ref()
                            .and_then(|menu| self.menu(menu, &props.source))
                            .unwrap_or_default()
                    }
                </div>
            </div>
        }
    }

    fn rendered(&mut self, context: &Context<Self>, is_first: bool) {
        let Some(area) = self.area.cast::<HtmlTextAreaElement>() else { return };
        if is_first {
            let link = context.link();
            self.buffer(context).open(&context.props().source);
            self.listeners.extend(crate::screen::on_return(link.callback(|()| Message::CatchUp)));
            self.listeners.push(buffer::listen_to_menus(&area, link.callback(Message::Go)));
            link.send_message(Message::CatchUp);
        }
        // The text must not move under someone who is typing.
        if let Some(line) =
            self.wanted_line.take().filter(|_| !area.matches(":focus").unwrap_or(false))
        {
            textarea::reveal_line(&area, line as usize - 1);
        }
    }
}
