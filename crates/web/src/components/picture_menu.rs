//! What every picture offers: to be saved, and to be read as text.

use super::dialog::Dialog;
use super::menu::Menu;
use super::picture::{draw_on, themed};
use crate::download::{download, download_from};
use crate::state::Shared;
use millpond_views::{Scene, Subject, Viewer};
use wasm_bindgen::JsCast;
use web_sys::HtmlCanvasElement;
use yew::prelude::*;

/// Enough for a slide.
const PNG_SCALE: f64 = 3.0;
const MOST_LISTED: usize = 500;

#[derive(Properties, PartialEq)]
pub struct Props {
    pub label: AttrValue,
    /// Makes the whole picture, as it now stands.
    pub scene: Callback<(), Option<Scene>>,
    /// What describes the things in it, and at which step.
    #[prop_or_default]
    pub viewer: Option<(Shared<Viewer>, u32)>,
    #[prop_or_default]
    pub on_select: Callback<Option<Subject>>,
    /// Says in words what its shapes show. Without this, a picture with nothing to select gives its
    /// labels.
    #[prop_or_default]
    pub summary: Option<Callback<(), Vec<String>>>,
}

fn save_png(name: &str, scene: &Scene) -> Option<()> {
    let canvas: HtmlCanvasElement =
        crate::document().create_element("canvas").ok()?.unchecked_into();
    draw_on(canvas.clone(), scene, PNG_SCALE)?;
    download_from(&format!("{name}.png"), &canvas.to_data_url().ok()?)
}

fn as_text(props: &Props, close: &Callback<()>) -> Option<Html> {
    let scene = props.scene.emit(())?;
    let mut subjects = Vec::new();
    for (subject, _) in scene.subjects() {
        if subjects.len() <= MOST_LISTED && !subjects.contains(&subject) {
            subjects.push(subject);
        }
    }
    let lines = match &props.summary {
        Some(summary) => summary.emit(()),
        None if subjects.is_empty() => scene.rows_of_text(),
        None => Vec::new(),
    };
    let entry = |subject: Subject| {
        let on_select = props.on_select.clone();
        let close = close.clone();
        let (viewer, step) = props.viewer.as_ref()?;
        let onclick = move |_| {
            close.emit(());
            on_select.emit(Some(subject));
        };
        Some(html! {
            <li><button class="link" {onclick}>{ viewer.describe(subject, *step) }</button></li>
        })
    };
    Some(html! {
        <>
            if !subjects.is_empty() { <p class="quiet">{ "Choose an entry to select it." }</p> }
            <ul>
                for line in lines { <li>{ line }</li> }
                { for subjects.iter().copied().take(MOST_LISTED).filter_map(entry) }
            </ul>
            if subjects.len() > MOST_LISTED {
                <p>{ format!("These are the first {MOST_LISTED}.") }</p>
            }
        </>
    })
}

#[function_component]
pub fn PictureMenu(props: &Props) -> Html {
    let is_read = use_state_eq(|| false);
    let name = props.label.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-");
    let save = |write: fn(&str, &Scene) -> Option<()>| {
        let scene = props.scene.clone();
        let name = name.clone();
        move |_| _ = scene.emit(()).and_then(|scene| write(&name, &themed(scene)))
    };
    let open = is_read.setter();
    let setter = is_read.setter();
    let close = Callback::from(move |()| setter.set(false));
    html! {
        <div class="picture-menu">
            <Menu
                id={format!("picture-{name}")}
                label="⋯"
                name={format!("{}: save, or show as text", props.label)}
            >
                <button class="as-text" onclick={move |_| open.set(true)}>
                    { "Show as text" }
                </button>
                <button
                    class="as-svg"
                    onclick={
                        save(|name, scene| {
                            download(&format!("{name}.svg"), scene.to_svg().as_bytes())
                        })
                    }
                >
                    { "Save as SVG" }
                </button>
                <button class="as-png" onclick={save(save_png)}>{ "Save as PNG" }</button>
            </Menu>
            if *is_read {
                <Dialog id="as-text" title={props.label.clone()} on_close={close.clone()}>
                    { for as_text(props, &close) }
                </Dialog>
            }
        </div>
    }
}
