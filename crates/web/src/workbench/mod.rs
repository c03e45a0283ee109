//! The matrix workbench: invert a file or pasted text, step through its factorisation, and time the
//! kernels.

mod documents;
mod options;
mod result;
mod speed;
mod state;

pub use documents::{BLANK, example};

use crate::components::{fields::Choice, picture::Picture, placeholder, transport};
use crate::draft::Draft;
use crate::playback::use_playback;
use crate::runner::client::Runner;
use crate::runner::{MatrixOptions, Request};
use crate::shelf::Matrices;
use crate::state::{OpenFile, Shared};
use crate::{screen, storage};
use millpond_views::{Scene, draw_stage, path_sentence, stage_sentence};
use state::{Bench, Change, Input, MAX_STEPPED_ORDER};
use std::rc::Rc;
use wasm_bindgen::JsCast;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

const TYPING_PAUSE_MILLISECONDS: u32 = 120;

type Handle = UseReducerHandle<Bench>;

#[derive(Properties, PartialEq)]
pub struct Props {
    /// While it is not, the workbench keeps its state and does nothing.
    pub is_shown: bool,
    pub use_gpu: bool,
    /// The latest file to have been opened here.
    pub file: Option<Shared<OpenFile>>,
    /// Takes a line for the visitor.
    pub on_news: Callback<String>,
}

fn change<E>(bench: &Handle, change: impl Fn(E) -> Change + 'static) -> Callback<E> {
    let dispatcher = bench.dispatcher();
    Callback::from(move |event| dispatcher.dispatch(change(event)))
}

fn open_document(title: String) -> Change {
    storage::save_matrix_title(&title);
    Change::Open(documents::open(&title))
}

fn edit(draft: &Draft<Matrices>, text: String, on_news: &Callback<String>) -> Change {
    let saved = draft.save(&text);
    if let Some(news) = saved.news {
        storage::save_matrix_title(&saved.name);
        on_news.emit(news);
    }
    Change::Edit { is_saved: saved.is_safe, text: text.into() }
}

/// Shows what another tab has saved meanwhile, whenever the visitor comes back to the text.
#[hook]
fn use_catching_up(bench: &Handle, is_shown: bool) {
    let draft = match &bench.input {
        Input::Text(draft, _) if is_shown && bench.is_saved => Some(draft.clone()),
        _ => None,
    };
    let dispatcher = bench.dispatcher();
    use_effect_with(draft, move |draft| {
        let draft = draft.clone();
        let catch_up = Callback::from(move |()| {
            let Some(text) = draft.as_ref().and_then(|draft| draft.catch_up()) else { return };
            // The next key may come before the next render.
            let area = crate::document().get_element_by_id("matrix-text");
            area.into_iter()
                .for_each(|area| area.unchecked_into::<HtmlTextAreaElement>().set_value(&text));
            dispatcher.dispatch(Change::Edit { text: text.into(), is_saved: true });
        });
        catch_up.emit(());
        let listeners = screen::on_return(catch_up);
        move || drop(listeners)
    });
}

fn input_panel(bench: &Handle, runner: Rc<Runner>, on_news: &Callback<String>) -> Html {
    let mut choices: Vec<(String, String)> =
        documents::titles().into_iter().map(|title| (title.clone(), title)).collect();
    let (title, body) = match &bench.input {
        Input::File(file) => {
            choices.push((String::new(), file.name.clone()));
            let body = html! {
                <div class="trace"><h3>{ &file.name }</h3><p class="quiet">{ "It is not uploaded, \
                    nor kept over a reload. Choose from the list above to type a matrix \
                    instead." }</p></div>
            };
            (String::new(), body)
        }
        Input::Text(draft, text) => {
            let own = draft.clone();
            let on_news = on_news.clone();
            let oninput = change(bench, move |event: InputEvent| {
                edit(&own, event.target_unchecked_into::<HtmlTextAreaElement>().value(), &on_news)
            });
            let hint = "Type or paste rows of numbers, cells from a spreadsheet or a printed \
                array; or drop a .npy, .mtx or .csv file.";
            let body = html! {
                <textarea
                    id="matrix-text"
                    aria-label="The matrix"
                    placeholder={hint}
                    wrap="off"
                    spellcheck="false"
                    value={text.0.clone()}
                    {oninput}
                />
            };
            (draft.name(), body)
        }
    };
    let input = bench.input.clone();
    let dispatcher = bench.dispatcher();
    let on_news = on_news.clone();
    let restore = move |_| {
        let Input::Text(draft, _) = &input else { return };
        if crate::window()
            .confirm_with_message("Throw away your changes to this example?")
            .unwrap_or(false)
        {
            draft.delete().unwrap_or_else(|cause| on_news.emit(cause));
            dispatcher.dispatch(Change::Open(documents::open(&draft.name())));
        }
    };
    html! {
        <section class="panel" id="matrix" aria-busy={bench.is_running.to_string()}>
            <header>
                <h2>{ "Matrix A" }</h2>
                <label>
                    <span class="unseen">{ "Example" }</span>
                    <Choice
                        id="matrix-document"
                        value={title.clone()}
                        options={choices}
                        on_choice={change(bench, open_document)}
                    />
                </label>
                <span class="spacer" />
                if bench.progress.is_some() {
                    <button id="stop" onclick={move |_| runner.stop()}>{ "Stop" }</button>
                } else if documents::is_edited_example(&title) {
                    <button onclick={restore}>{ "Restore example" }</button>
                } else {
                    <span class="quiet">{ "type, paste or drop\u{a0}" }</span>
                }
            </header>
            { body }
            { options::options(bench) }
        </section>
    }
}

fn factorisation(bench: &Bench, draw: Option<&Callback<(f64, f64), Scene>>) -> Html {
    let problem = bench
        .outcome
        .as_ref()
        .map(|outcome| outcome.matrices.problem())
        .filter(|problem| !problem.is_empty());
    let which = if problem.is_some_and(|problem| problem.batch > 1) {
        format!(
            " of matrix {}",
            bench.outcome.as_ref().map_or(String::new(), |outcome| millpond_views::matrix_label(
                &outcome.matrices,
                bench.chosen
            ))
        )
    } else {
        String::new()
    };
    let too_large = problem.map(|_| {
        format!(
            "Only matrices up to {MAX_STEPPED_ORDER} × {MAX_STEPPED_ORDER} can be stepped through."
        )
    });
    html! {
        <section
            class={classes!("panel", bench.failure.is_some().then_some("stale"))}
            id="factorisation"
        >
            <header>
                <h2>{ format!("LU factorisation{which}") }</h2>
                <span class="quiet">
                    { "with partial pivoting · step through it below" }
                </span>
            </header>
            if let Some(draw) = draw {
                <Picture label="The factorisation at this step" draw={draw.clone()} />
            } else {
                <p class="trace quiet">{ too_large.unwrap_or_default() }</p>
            }
            if let Some(problem) = problem {
                <p id="path">
                    <span class="quiet">{ "On a GPU: " }</span>
                    { path_sentence(problem) }
                </p>
            }
        </section>
    }
}

#[function_component]
pub fn Workbench(&Props { is_shown, use_gpu, ref file, ref on_news }: &Props) -> Html {
    let first = || storage::matrix_title().unwrap_or_else(|| documents::TITLES[0].to_owned());
    let bench = use_reducer(|| Bench::new(documents::open(&first())));
    let runner = Rc::clone(&*use_memo((), |()| {
        Runner::new(change(&bench, |(reply, files): (_, Vec<js_sys::Uint8Array>)| {
            Change::Answered(reply, files.iter().map(js_sys::Uint8Array::to_vec).collect())
        }))
    }));
    let dispatcher = bench.dispatcher();
    use_effect_with(file.clone(), move |file| {
        file.iter().for_each(|file| dispatcher.dispatch(Change::Open(Input::File(file.clone()))))
    });
    let own = runner.clone();
    let dispatcher = bench.dispatcher();
    use_effect_with(
        (is_shown, bench.input.clone(), MatrixOptions { use_gpu, ..bench.options }),
        move |(is_shown, input, options)| {
            if !is_shown {
                return own.abandon();
            }
            let (name, bytes): (_, js_sys::Uint8Array) = match input {
                Input::Text(_, text) => (String::new(), text.as_bytes().into()),
                Input::File(file) => (file.name.clone(), file.bytes.clone()),
            };
            let job = (Request::Invert { name, options: *options }, Some(bytes.into()));
            dispatcher.dispatch(Change::Began);
            own.submit_after(TYPING_PAUSE_MILLISECONDS, job);
        },
    );
    use_catching_up(&bench, is_shown);
    use_playback(change(&bench, Change::Move), is_shown, bench.is_playing, bench.last_stage());
    let stage = use_memo((bench.stages.clone(), bench.stage), |(stages, stage)| {
        let stage = stages.as_ref()?.borrow_mut().at(*stage as usize);
        Some((stage_sentence(&stage), Callback::from(move |size| draw_stage(&stage, size))))
    });
    if !is_shown {
        return placeholder();
    }
    let position = format!("step {} of {}", bench.stage, bench.last_stage());
    html! {
        <>
            <main id="workbench">
                <div class="column">
                    { input_panel(&bench, runner, on_news) }
                    { result::result(&bench) }
                </div>
                <div class="column">
                    { factorisation(&bench, stage.as_ref().as_ref().map(|(_, draw)| draw)) }
                    <speed::Speed />
                </div>
            </main>
            <footer>
                <div class="narration">
                    <p
                        id="sentence"
                        tabindex="0"
                        aria-live={if bench.is_playing { "off" } else { "polite" }}
                    >
                        { for stage.as_ref().as_ref().map(|(sentence, _)| sentence.clone()) }
                    </p>
                </div>
                { transport::controls(
                    &change(&bench, Change::Move),
                    (bench.stage, bench.last_stage()),
                    bench.is_playing,
                    position,
                    Html::default(),
                ) }
            </footer>
        </>
    }
}
