//! The address's fragment, which says where the page is. Back and forward move between such places.

mod format;

pub use format::{Content, Moment};

use crate::app::{Store, load, trouble};
use crate::jobs::{JobFile, samples};
use crate::opening::free_name;
use crate::state::{Action, Mode, Sheet, State};
use crate::{course, documents, storage, window};
use gloo_events::EventListener;
use std::sync::LazyLock;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Response, Url};
use yew::prelude::*;

/// A link has a place, and perhaps a seed and two flags.
const MOST_MEMBERS: usize = 6;

fn fragment() -> String {
    window().location().hash().unwrap_or_default().trim_start_matches('#').to_owned()
}

/// Each `name=value`, in order.
fn members() -> Vec<(String, String)> {
    let decoded = |text: &str| js_sys::decode_uri_component(text).map_or_else(|_| text.to_owned(), String::from);
    let member = |text: &str| {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        (name.to_owned(), decoded(value))
    };
    fragment().split('&').take(MOST_MEMBERS).map(member).collect()
}

fn member(wanted: &str) -> Option<String> {
    members().into_iter().find(|(name, _)| name == wanted).map(|(_, value)| value)
}

pub fn is_embedded() -> bool {
    static IS_EMBEDDED: LazyLock<bool> = LazyLock::new(|| member("embed").is_some());
    *IS_EMBEDDED
}

pub fn encoded(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

/// The whole address of a fragment.
pub fn address(fragment: &str) -> String {
    let here = window().location().href().unwrap_or_default();
    format!("{}#{fragment}", here.split('#').next().unwrap_or(""))
}

/// The fragment that leads back here, in this browser.
pub fn place(state: &State) -> String {
    match (state.mode, &state.study) {
        (Mode::Course, _) => "course".to_owned(),
        (Mode::Matrices, _) => "matrices".to_owned(),
        (Mode::Snapshots, _) => {
            let sample = state.job_file.as_ref().and_then(|file| file.sample());
            sample.map_or("snapshots".to_owned(), |sample| format!("sample={}", sample.id))
        }
        (Mode::Programs, Some(study)) => {
            state.link.as_deref().map_or_else(|| format!("lesson={}", study.key), str::to_owned) + &study.seed_member()
        }
        (Mode::Programs, None) if let Some(link) = &state.link => link.to_string(),
        (Mode::Programs, None) => match documents::example_titles().position(|title| title == state.document) {
            Some(index) => format!("example={}", index + 1),
            None => format!("program={}", encoded(&state.document)),
        },
    }
}

pub fn borrow(moment: Box<Moment>) -> Action {
    let name: String = moment.name.chars().filter(|c| !c.is_control()).take(60).collect();
    let name = format!("{} (shared)", name.trim_end_matches(" (shared)"));
    Action::Borrow { document: free_name(name.trim(), &moment.program), moment }
}

/// What is already open stays as it is.
fn document(state: &State, name: String) -> Action {
    let is_open = state.document == name && state.study.is_none() && state.file.is_none();
    if is_open { Action::Show(Mode::Programs) } else { load(name) }
}

fn lesson(state: &State, key: &str, text: &str) -> Result<Action, String> {
    let student = member("seed").unwrap_or_else(storage::student);
    let study = course::open(text, &student).map_err(|error| error.in_file(key))?;
    let is_open = state.study.as_ref().is_some_and(|open| open.record_key() == study.record_key());
    Ok(if is_open { Action::Show(Mode::Programs) } else { Action::Study(Box::new(study)) })
}

fn version_in(name: &str) -> Option<u32> {
    name.strip_prefix('v')?.parse().ok()
}

/// `None` for a member that names no place.
fn destination(state: &State, name: &str, value: &str) -> Option<Result<Action, String>> {
    let sample = state.job_file.as_ref().and_then(|file| file.sample());
    let missing = |what: &str| format!("This link names the {what} “{value}”, which is not here.");
    Some(match name {
        "" | "embed" | "seed" => return None,
        "present" => Ok(Action::Present(true)),
        "course" => Ok(Action::Show(Mode::Course)),
        "snapshots" if sample.is_some() => Ok(Action::OpenJob(None)),
        "sample" if sample.is_some_and(|sample| sample.id == value) => Ok(Action::Show(Mode::Snapshots)),
        "snapshots" => Ok(Action::Show(Mode::Snapshots)),
        "matrices" => Ok(Action::Show(Mode::Matrices)),
        "term" => Ok(Action::OpenSheet(Some(Sheet::Glossary(value.replace('-', " ").to_lowercase())))),
        "sample" => samples::find(value)
            .map(|sample| Action::OpenJob(Some(JobFile::of_sample(sample))))
            .ok_or_else(|| missing("sample")),
        "example" => (value.parse::<usize>().ok())
            .and_then(|number| documents::example_titles().nth(number.checked_sub(1)?))
            .map(|title| document(state, title.to_owned()))
            .ok_or_else(|| missing("example")),
        "program"
            if [documents::OWN_PROGRAM, &state.document].contains(&value) || storage::saved_text(value).is_some() =>
        {
            Ok(document(state, value.to_owned()))
        }
        "program" => Err(missing("program") + " It is saved in another browser: use Share there."),
        "lesson" if value.ends_with(".md") => return None,
        "lesson" => {
            course::text_of(value).ok_or_else(|| missing("lesson")).and_then(|text| lesson(state, value, &text))
        }
        _ => match version_in(name).map(|version| Content::read(version, value)) {
            Some(Ok(Content::Moment(moment))) => Ok(borrow(moment)),
            Some(Ok(Content::Lesson(text))) => lesson(state, "The link's lesson", &text),
            Some(Err(cause)) => Err(cause),
            None => Err("This link is damaged, or is not one of Millpond's, so it was not opened.".to_owned()),
        },
    })
}

/// What the address now asks for.
pub fn arrival(state: &State) -> Action {
    let members = members();
    let outcomes = members.iter().filter_map(|(name, value)| destination(state, name, value));
    let actions: Vec<Action> = outcomes.map(|outcome| outcome.unwrap_or_else(trouble)).collect();
    let link = members.iter().find(|(name, _)| version_in(name).is_some());
    let link = link.filter(|_| actions.iter().any(|action| matches!(action, Action::Borrow { .. } | Action::Study(_))));
    Action::Arrive { link: link.map(|(name, value)| format!("{name}={}", encoded(value)).into()), actions }
}

/// A lesson's file, which must be on the site that serves the page.
async fn fetch_lesson(path: &str) -> Result<String, String> {
    let url =
        Url::new_with_base(path, &address("")).ok().filter(|url| Ok(url.origin()) == window().location().origin());
    let url = url.ok_or("is on another site, and Millpond fetches only from its own. Save it, and use Open")?;
    let text = async {
        let response: Response = JsFuture::from(window().fetch_with_str(&url.href())).await.ok()?.unchecked_into();
        JsFuture::from(response.ok().then(|| response.text())?.ok()?).await.ok()?.as_string()
    };
    Ok(text.await.ok_or("could not be fetched")?)
}

fn fetch_if_asked(store: &Store) {
    let (Some(path), store) = (member("lesson").filter(|path| path.ends_with(".md")), store.clone()) else { return };
    let student = member("seed").unwrap_or_else(storage::student);
    wasm_bindgen_futures::spawn_local(async move {
        let text = fetch_lesson(&path).await.map_err(|cause| format!("The lesson {path} {cause}."));
        let study = text.and_then(|text| course::open(&text, &student).map_err(|error| error.in_file(&path)));
        let link = study.is_ok().then(|| format!("lesson={}", encoded(&path).replace("%2F", "/")).into());
        let action = study.map_or_else(trouble, |study| Action::Study(Box::new(study)));
        store.dispatch(Action::Arrive { actions: vec![action], link });
    });
}

/// Follows the address, and keeps it naming the place.
#[hook]
pub fn use_history(store: &Store) {
    let latest = use_mut_ref(|| store.clone());
    latest.replace(store.clone());
    use_effect_with((), move |()| {
        fetch_if_asked(&latest.borrow());
        let listener = EventListener::new(&window(), "hashchange", move |_| {
            let store = latest.borrow().clone();
            fetch_if_asked(&store);
            store.dispatch(arrival(&store));
        });
        move || drop(listener)
    });
    let seen = use_mut_ref(|| 0);
    let here = place(store);
    use_effect_with((here, store.arrivals), move |(here, arrivals)| {
        // An iframe shares its parent's history, which it should not fill.
        let replaces = seen.replace(*arrivals) != *arrivals || is_embedded();
        let address = address(&format!("{here}{}", if is_embedded() { "&embed" } else { "" }));
        _ = window().history().and_then(|history| match replaces {
            true => history.replace_state_with_url(&JsValue::NULL, "", Some(&address)),
            false => history.push_state_with_url(&JsValue::NULL, "", Some(&address)),
        });
    });
}
