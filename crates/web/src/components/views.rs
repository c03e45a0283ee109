//! The panels of pictures.

use super::canvas::{Canvas, Kind};
use crate::app::{Store, act};
use crate::state::{Action, OpenFile, Shared, Tab};
use millpond_core::units::bytes;
use millpond_views::{Scale, Viewer, Window};
use std::rc::Rc;
use yew::prelude::*;

pub fn zoom_buttons(
    viewer: Option<&Shared<Viewer>>,
    window: Window,
    step: u32,
    send: &Callback<Action>,
) -> Html {
    let zoom = |factor: f64| {
        let viewer = viewer.cloned();
        send.reform(move |_| {
            let zoomed = window.zoomed(factor, 500.0, 1_000.0);
            Action::Look(
                viewer.as_ref().map_or(zoomed, |viewer| viewer.window_showing(zoomed, step)),
            )
        })
    };
    html! {
        <>
            <button
                id="zoom-out"
                aria-label="Zoom out"
                title="Zoom out"
                disabled={window.is_whole()}
                onclick={zoom(0.5)}
            >
                { "−" }
            </button>
            <button id="zoom-in" aria-label="Zoom in" title="Zoom in" onclick={zoom(2.0)}>
                { "+" }
            </button>
            <button
                id="fit"
                disabled={window.is_whole()}
                onclick={send.reform(move |_| Action::Look(Window::whole(window.scale)))}
            >
                { "Fit" }
            </button>
        </>
    }
}

fn scale_button(store: &Store, scale: Scale, label: &'static str, title: &'static str) -> Html {
    let is_pressed = (store.window.scale == scale).to_string();
    html! {
        <button
            aria-pressed={is_pressed}
            {title}
            onclick={act(store, move |_| Action::ChooseScale(scale))}
        >
            { label }
        </button>
    }
}

/// Takes a solve's first matrix to the workbench, if its values were kept.
fn factor_button(store: &Store, solve: u32) -> Html {
    let samples = store.samples.clone();
    let place = store.samples.iter().position(|(id, _)| *id == solve);
    let open = act(store, move |_| {
        let bytes = samples[place.unwrap_or(0)].1[..].into();
        Action::OpenMatrices(Shared(Rc::new(OpenFile {
            name: "From the program".to_owned(),
            bytes,
        })))
    });
    let title = "Step through the factorisation of its first matrices. The first 32 solves of \
        order 128 or less keep one.";
    html! {
        <button id="factor" {title} disabled={place.is_none()} onclick={open}>
            { "Step through LU" }
        </button>
    }
}

/// The heading of the top panel: a choice of views, if the run has more than its memory to show.
pub fn tabs(store: &Store) -> Html {
    let button = |tab: Tab| {
        let (id, label) = [
            ("show-service", "Data service"),
            ("show-graph", "Graph"),
            ("show-map", "Allocation map"),
        ][tab as usize];
        html! {
            <button
                {id}
                aria-pressed={(tab == store.tab()).to_string()}
                onclick={act(store, move |_| Action::ChooseTab(tab))}
            >
                { label }
            </button>
        }
    };
    match store.tabs() {
        only if only.len() == 1 => html! { <h2>{ "Allocation map" }</h2> },
        several => {
            html! {
                <nav class="modes" aria-label="View">{ for several.into_iter().map(button) }</nav>
            }
        }
    }
}

pub fn timeline_controls(store: &Store) -> Html {
    html! {
        <>
            { scale_button(store, Scale::Steps, "By step", "Give each step the same room") }
            { scale_button(store, Scale::Time, "By time", "Draw to scale in modelled time") }
            { zoom_buttons(
                store.viewer.as_ref(),
                store.window,
                store.focus.step,
                &act(store, |action| action),
            ) }
        </>
    }
}

pub fn views(store: &Store) -> Html {
    let is_timed = store.viewer.as_ref().is_none_or(|viewer| viewer.recording().is_timed());
    let lanes = store.viewer.as_ref().map_or(3, |viewer| viewer.recording().lanes().count());
    let timeline_share = (1.9 + 0.65 * lanes as f64).min(7.0);
    let panel =
        |id: &'static str, kind: Kind, title: &'static str, hint: String, controls: Html| {
            html! {
                <section
                    class="panel"
                    {id}
                    key={id}
                    style={(kind == Kind::Timeline).then(|| format!("flex-grow:{timeline_share}"))}
                >
                    <header>
                        if matches!(kind, Kind::Map | Kind::Service) {
                            { tabs(store) }
                        } else {
                            <h2>{ title }</h2>
                        }
                        <span class="quiet">{ hint }</span>
                        <span class="spacer" />
                        { controls }
                    </header>
                    if let Some(viewer) = &store.viewer {
                        <div class="with-controls">
                            <Canvas
                                {kind}
                                label={title}
                                viewer={viewer.clone()}
                                focus={store.focus}
                                window={store.window}
                                on_select={act(store, Action::Select)}
                                on_seek={act(store, Action::Seek)}
                                on_look={act(store, Action::Look)}
                            />
                            if kind == Kind::Service { { super::faults::controls(store, viewer) } }
                        </div>
                    }
                </section>
            }
        };
    let device = store.viewer.as_ref().map_or(String::new(), |viewer| {
        let reserved = viewer.recording().step(store.focus.step).reserved;
        let capacity = viewer.recording().capacity();
        format!(
            "{} of the device's {} reserved · click a block to follow it",
            bytes(reserved),
            bytes(capacity)
        )
    });
    let zoom = || {
        zoom_buttons(
            store.viewer.as_ref(),
            store.window,
            store.focus.step,
            &act(store, |action| action),
        )
    };
    let peaks = store.viewer.as_ref().map_or(String::new(), |viewer| {
        let [reserved, allocated, _] = viewer.peaks().map(bytes);
        format!("peaks: {reserved} reserved, {allocated} allocated")
    });
    // Where the manager only carries the solver's callbacks, the solver's view says it all.
    let has_manager =
        store.viewer.as_ref().map(|viewer| viewer.recording()).is_some_and(|recording| {
            let batches = recording.manager_states().iter().any(|state| state.batch_tensors > 0);
            batches
                || recording.deferrals().len() > recording.solves().len()
                || (recording.solves().is_empty() && !recording.manager_states().is_empty())
        });
    let solver =
        store.viewer.as_ref().and_then(|viewer| viewer.solve_at(store.focus.step)).map(|solve| {
            panel(
                "solver",
                Kind::Solver,
                "Solver",
                "its path and its temporaries (alive/all)".to_owned(),
                factor_button(store, solve),
            )
        });
    let manager = has_manager.then(|| {
        panel(
            "manager",
            Kind::Manager,
            "Event manager",
            "hatched: pending · solid: done · hollow: released".to_owned(),
            Html::default(),
        )
    });
    let is_training = store.viewer.as_ref().is_some_and(|viewer| viewer.is_training());
    let panels = [
        Some(match (store.tab(), &store.viewer) {
            (Tab::Graph, Some(viewer)) => super::graph::panel(store, viewer),
            (Tab::Service, _) => panel(
                "service",
                Kind::Service,
                "Data service",
                "hatched in the buffer: in flight".to_owned(),
                Html::default(),
            ),
            _ => panel("map", Kind::Map, "Allocation map", device, Html::default()),
        }),
        is_timed.then(|| {
            panel(
                "timeline",
                Kind::Timeline,
                "Streams",
                "◆ event · hatched: waiting · hollow: queued · scroll to zoom".to_owned(),
                timeline_controls(store),
            )
        }),
        (store.tab() == Tab::Memory).then(|| {
            html! {
                <div class={classes!("beside", is_training.then_some("tall"))} key="beside">
                    { panel(
                        "chart",
                        Kind::Chart,
                        "Memory",
                        peaks,
                        if is_timed { Html::default() } else { zoom() },
                    ) }
                    { for manager }
                    { for solver }
                </div>
            }
        }),
    ];
    panels.into_iter().flatten().collect()
}
