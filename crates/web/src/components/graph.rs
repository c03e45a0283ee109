//! The graph's panel: its search, what can be changed, and what each change cost.

use super::fields::Choice;
use super::graph_canvas::GraphCanvas;
use super::settings::change;
use crate::app::{Store, act};
use crate::state::{Action, Shared};
use millpond_core::graph::{Context, Mode, Placement};
use millpond_core::units::{bytes, duration};
use millpond_script::GraphSettings;
use millpond_views::{GraphKind, Subject, Viewer};
use std::num::NonZeroU32;
use web_sys::HtmlInputElement;
use yew::prelude::*;

const CONTEXTS: [Context; 4] = [Context::cpu(0), Context::cpu(1), Context::gpu(0), Context::gpu(1)];

#[derive(Properties, PartialEq)]
struct SearchProps {
    viewer: Shared<Viewer>,
    selection: Option<Subject>,
    on_find: Callback<Subject>,
}

#[function_component]
fn Search(SearchProps { viewer, selection, on_find }: &SearchProps) -> Html {
    let text = use_state(String::new);
    let found =
        use_memo((viewer.clone(), (*text).clone()), |(viewer, text)| viewer.find_nodes(text));
    let place = found.iter().position(|&node| *selection == Some(Subject::Node(node)));
    // Keys can come faster than a slow page draws, so they do not rely on what was last drawn.
    let shown = use_mut_ref(|| None);
    *shown.borrow_mut() = place.map(|place| found[place]);
    let own = viewer.clone();
    let on_find = on_find.clone();
    let setter = text.setter();
    let show = Callback::from(move |(field, is_next): (HtmlInputElement, bool)| {
        let found = own.find_nodes(&field.value());
        let place = found.iter().position(|&node| is_next && *shown.borrow() == Some(node));
        if let Some(&node) = found.get(place.map_or(0, |place| (place + 1) % found.len())) {
            *shown.borrow_mut() = Some(node);
            on_find.emit(Subject::Node(node));
        }
        setter.set(field.value());
    });
    let oninput = show.reform(|event: InputEvent| (event.target_unchecked_into(), false));
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            show.emit((event.target_unchecked_into(), true));
        }
    };
    html! {
        <>
            <span id="found" class="quiet">
                { if text.is_empty() {
                    String::new()
                } else if found.is_empty() {
                    "no match".to_owned()
                } else {
                    format!(
                        "{} of {} · Enter for the next",
                        place.map_or(0, |place| place + 1),
                        found.len()
                    )
                } }
            </span>
            <input
                id="find-node"
                type="text"
                aria-label="Find a node"
                placeholder="Find a name, an op or T1"
                spellcheck="false"
                {oninput}
                {onkeydown}
            />
        </>
    }
}

/// A labelled list whose choices change the graph's settings.
fn setting<T: Copy + PartialEq + 'static>(
    store: &Store,
    (id, label): (&'static str, &'static str),
    (current, choices): (T, Vec<(T, String)>),
    apply: impl Fn(&mut GraphSettings, T) + 'static,
) -> Html {
    let value = choices
        .iter()
        .find(|(choice, _)| *choice == current)
        .map_or(String::new(), |(_, name)| name.clone());
    let own = store.clone();
    let options: Vec<_> = choices.iter().map(|(_, name)| (name.clone(), name.clone())).collect();
    let on_choice = act(store, move |name: String| {
        change(&own, |settings| {
            choices
                .iter()
                .filter(|(_, known)| *known == name)
                .for_each(|&(choice, _)| apply(&mut settings.graphs, choice))
        })
    });
    html! {
        <label>
            <span class="quiet">{ label }</span>
            <Choice {id} {value} {options} {on_choice} />
        </label>
    }
}

fn or_program<T>(choices: impl IntoIterator<Item = (T, String)>) -> Vec<(Option<T>, String)> {
    [(None, "as written".to_owned())]
        .into_iter()
        .chain(choices.into_iter().map(|(choice, name)| (Some(choice), name)))
        .collect()
}

fn node_settings(store: &Store, (graph, name, placement): (String, String, Placement)) -> Html {
    let own = (graph, name.clone());
    let place = move |settings: &mut GraphSettings, placement: Placement| {
        settings.nodes.retain(|(graph, name, _)| (graph, name) != (&own.0, &own.1));
        settings.nodes.push((own.0.clone(), own.1.clone(), placement));
    };
    let again = place.clone();
    let modes =
        [Mode::Dense, Mode::SparseAware, Mode::Fallback].map(|mode| (mode, mode.name().to_owned()));
    let contexts = CONTEXTS.map(|context| (context, context.to_string()));
    html! {
        <>
            <h3>{ name }</h3>
            { setting(
                store,
                ("node-context", "Context"),
                (placement.context, contexts.into()),
                move |settings, context| place(settings, Placement { context, ..placement }),
            ) }
            { setting(
                store,
                ("node-mode", "Dispatch"),
                (placement.mode, modes.into()),
                move |settings, mode| again(settings, Placement { mode, ..placement }),
            ) }
        </>
    }
}

/// The latest totals, so that a change can be judged against what came before.
fn trials(store: &Store) -> Html {
    html! {
        <table id="trials">
            <thead>
                <tr>
                    for name in ["run", "time", "scratch", "grew"] {
                        <th>{ name }</th>
                    }
                </tr>
            </thead>
            <tbody>
                for (run, name) in store.run.trials.iter().rev().zip(["this", "last", "older"]) {
                    <tr title={format!("{} in all at the peak", bytes(run.peak))}>
                        <td>{ name }</td>
                        <td>{ duration(run.duration) }</td>
                        <td>{ bytes(run.scratch) }</td>
                        <td>{ format!("{}×", run.growths) }</td>
                    </tr>
                }
            </tbody>
        </table>
    }
}

fn controls(store: &Store, viewer: &Viewer) -> Html {
    let graphs = &store.settings.graphs;
    let counts = || {
        or_program(
            [1, 2, 4, 8]
                .into_iter()
                .filter_map(|count| Some((NonZeroU32::new(count)?, count.to_string()))),
        )
    };
    let sharing = or_program([(false, "shared".to_owned()), (true, "private".to_owned())]);
    let contexts = or_program(
        [("CPU", Context::cpu(0)), ("GPU", Context::gpu(0))]
            .map(|(name, context)| (context, name.to_owned())),
    );
    let node = if let Some(Subject::Node(node)) = store.view.focus.selection {
        viewer.node_placement(node)
    } else {
        None
    };
    let own = store.clone();
    html! {
        <aside>
            { setting(
                store,
                ("graph-context", "Context"),
                (graphs.context, contexts),
                |settings, context| settings.context = context,
            ) }
            { setting(
                store,
                ("scratch", "Scratch"),
                (graphs.private_scratch, sharing),
                |settings, choice| settings.private_scratch = choice,
            ) }
            { setting(
                store,
                ("temp-copies", "Temp copies"),
                (graphs.temp_copies, counts()),
                |settings, count| settings.temp_copies = count,
            ) }
            { setting(
                store,
                ("random-copies", "Random copies"),
                (graphs.parallel_random_copies, counts()),
                |settings, count| settings.parallel_random_copies = count,
            ) }
            {
                node.map_or_else(|| html! {
                    <p class="quiet">{ "Click a node to move it or change its dispatch mode." }</p>
                }, |node| node_settings(store, node))
            }
            if !store.run.trials.is_empty() { { trials(store) } }
            if *graphs != GraphSettings::default() {
                <button
                    id="reset-graph"
                    onclick={
                        act(store, move |_| {
                            change(&own, |settings| settings.graphs = GraphSettings::default())
                        })
                    }
                >
                    { "Undo all changes" }
                </button>
            }
        </aside>
    }
}

pub fn panel(store: &Store, viewer: &Shared<Viewer>) -> Html {
    html! {
        <section class="panel" id="graph" key="graph">
            <header>
                { super::views::tabs(store) }
                <span
                    class="quiet"
                    title="T: temp space. R: random. P: parallel random. D: dropout state. The \
                        number is the copy. ?: no rule is known."
                >
                    { "Badges: T scratch, R and P random" }
                </span>
                <span class="spacer" />
                <Search
                    viewer={viewer.clone()}
                    selection={store.view.focus.selection}
                    on_find={act(store, Action::Find)}
                />
            </header>
            <div class="with-controls">
                <GraphCanvas
                    kind={GraphKind::Operators}
                    viewer={viewer.clone()}
                    focus={store.view.focus}
                    on_select={act(store, Action::Select)}
                />
                { controls(store, viewer) }
            </div>
        </section>
    }
}
