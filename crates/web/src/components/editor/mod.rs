//! The editor: a transparent textarea over coloured copies of the lines in view.

mod buffer;
mod completions;
mod edits;
mod highlight;
mod history;
mod input;
mod lines;
mod memory;
mod textarea;

pub use input::asks_to_find;
pub use memory::Memory;
pub use textarea::{focus, search_request};

use crate::sources::{Browse, Spot};
use crate::state::Shared;
use buffer::Buffer;
use completions::SharedMenu;
use gloo_events::EventListener;
use highlight::Carry;
use history::{History, Way};
use lines::{Line, marked, split_lines, squiggle};
use millpond_script::Problem;
use std::ops::Range;
use std::rc::Rc;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

/// As `--line` and `--inset` in the style sheet.
const LINE_HEIGHT: i32 = 19;
const INSET: i32 = 8;
/// Enough for the tallest screen.
const LINES_DRAWN: usize = 120;

#[derive(Properties, PartialEq)]
pub struct Props {
    /// The path of the file.
    pub name: String,
    /// The textarea owns its text after the first render, so give the editor a new key to replace
    /// it.
    pub source: Shared<str>,
    /// From 1; 0 for none.
    pub current_line: u32,
    pub lit_lines: Vec<u32>,
    pub hazard_lines: Vec<u32>,
    pub problem: Option<Problem>,
    pub spot: Option<Shared<Spot>>,
    /// The bytes that a search has found, in order; and where its chosen match starts.
    pub matches: Vec<Range<usize>>,
    pub chosen_match: Option<usize>,
    pub is_locked: bool,
    pub is_magnified: bool,
    pub memory: Shared<Memory>,
    /// Gives the text that another tab has saved in this one's place, if one has.
    pub catch_up: Callback<(), Option<String>>,
    pub on_edit: Callback<String>,
    pub on_pick_line: Callback<u32>,
    pub on_browse: Callback<Browse>,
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
    /// The distance between lines, as the browser has laid them out.
    pitch: f64,
    menu: SharedMenu,
    /// A line to bring into view after the next render.
    wanted_line: Option<u32>,
    /// So is this, wherever the focus is.
    wanted_spot: Option<Shared<Spot>>,
}

impl Editor {
    fn buffer(&self, context: &Context<Self>) -> Buffer {
        let Props { memory, on_edit, .. } = context.props();
        Buffer {
            area: self.area.clone(),
            ruler: self.ruler.clone(),
            memory: memory.clone(),
            on_edit: on_edit.clone(),
        }
    }

    fn top_of(&self, index: usize) -> i32 {
        textarea::top_of(index, self.pitch) - self.scroll.1
    }

    /// Puts a row of a layer over a line of the textarea.
    fn row_style(&self, index: usize) -> String {
        format!("top:{}px;text-indent:{}px", self.top_of(index), -self.scroll.0)
    }
}

impl Component for Editor {
    type Message = Message;
    type Properties = Props;

    fn create(context: &Context<Self>) -> Self {
        let props = context.props();
        // A file that has been shown before comes back as it was left.
        let is_new = props.memory.viewpoint.get().is_none();
        Self {
            area: NodeRef::default(),
            ruler: NodeRef::default(),
            listeners: Vec::new(),
            lines: split_lines(&props.source),
            scroll: (0, 0),
            pitch: LINE_HEIGHT.into(),
            menu: Rc::default(),
            wanted_line: Some(props.current_line).filter(|&line| is_new && line > 0),
            wanted_spot: props.spot.clone(),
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
        if new.spot != old.spot {
            self.wanted_spot.clone_from(&new.spot);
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
        if let Some(area) = self.area.cast::<HtmlTextAreaElement>() {
            let viewpoint = textarea::viewpoint(&area);
            self.scroll = (viewpoint.left, viewpoint.top);
            self.pitch = self.buffer(context).pitch(&area);
            context.props().memory.viewpoint.set(Some(viewpoint));
        }
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let props = context.props();
        let link = context.link();
        let first = ((f64::from(self.scroll.1) / self.pitch - 1.0) as usize).min(self.lines.len());
        let mut numbers = Vec::new();
        let mut rows = Vec::new();
        let mut marks = Vec::new();
        for (index, (bytes, carry)) in self.lines.iter().enumerate().skip(first).take(LINES_DRAWN) {
            let number = index as u32 + 1;
            let problem = props.problem.as_ref().filter(|problem| problem.line == number);
            let is_lit = props.lit_lines.binary_search(&number).is_ok();
            let class = classes!(
                (props.current_line == number).then_some("current"),
                is_lit.then_some("lit"),
                props.hazard_lines.contains(&number).then_some("risky"),
                problem.map(|_| "faulty"),
                (props.spot.as_deref() == Some(&Spot::Line(number))).then_some("visited")
            );
            let top = format!("top:{}px", self.top_of(index));
            let onclick = props.on_pick_line.reform(move |_| number);
            numbers.push(html! {
                <div
                    key={number}
                    class={class.clone()}
                    style={top}
                    title="Show what this line does"
                    {onclick}
                >
                    { number }
                </div>
            });
            rows.push(html! {
                <div key={number} {class} style={self.row_style(index)}>
                    <span class="line">
                        <Line text={props.source[bytes.clone()].to_owned()} carry={*carry} />
                    </span>
                </div>
            });
            let found = marked(&props.source, bytes, &props.matches, props.chosen_match);
            marks.extend(found.into_iter().chain(problem.map(squiggle)).map(|mark| {
                let style = self.row_style(index);
                html! { <div {style}><span class="line">{ mark }</span></div> }
            }));
        }
        let label = format!("{}. Tab indents; Escape leaves the editor.", props.name);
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
                    <div class="rows" aria-hidden="true">{ for marks }</div>
                    <span class="ruler" ref={&self.ruler} aria-hidden="true" />
                    <textarea
                        id={textarea::ID}
                        ref={&self.area}
                        aria-label={label}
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
            let redraw = link.callback(|()| Message::Redraw);
            self.listeners
                .push(EventListener::new(&crate::window(), "resize", move |_| redraw.emit(())));
        }
        // The text must not move under someone who is typing.
        if let Some(line) =
            self.wanted_line.take().filter(|_| !area.matches(":focus").unwrap_or(false))
        {
            textarea::reveal_line(&area, line as usize - 1, self.buffer(context).pitch(&area));
        }
        if let Some(spot) = self.wanted_spot.take() {
            self.buffer(context).visit(&spot);
        }
        if is_first {
            context.link().send_message(Message::CatchUp);
        }
    }
}
