//! A modal dialog. The browser keeps the focus inside it, and closes it on Escape.

use gloo_events::EventListener;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlDialogElement, HtmlElement};
use yew::prelude::*;

#[derive(Properties, PartialEq)]
pub struct Props {
    pub id: AttrValue,
    pub title: AttrValue,
    pub on_close: Callback<()>,
    pub children: Html,
}

#[function_component]
pub fn Dialog(Props { id, title, on_close, children }: &Props) -> Html {
    let dialog = use_node_ref();
    let close = on_close.clone();
    use_effect_with(dialog.clone(), move |dialog| {
        let opener = crate::document()
            .active_element()
            .and_then(|element| element.dyn_into::<HtmlElement>().ok());
        let listener = dialog.cast::<HtmlDialogElement>().map(|dialog| {
            _ = dialog.show_modal();
            (EventListener::new(&dialog, "close", move |_| close.emit(())), dialog)
        });
        move || {
            if let Some((listener, dialog)) = listener {
                drop(listener);
                dialog.close();
            }
            opener.into_iter().for_each(|opener| _ = opener.focus());
        }
    });
    // The content covers the dialog, so a press on the dialog itself is one on its backdrop.
    let onpointerdown = on_close.filter_reform(|event: PointerEvent| {
        (event.target_unchecked_into::<Element>().tag_name() == "DIALOG").then_some(())
    });
    html! {
        <dialog
            {id}
            ref={dialog}
            aria-label={title}
            onpointerdown={move |event| _ = onpointerdown.emit(event)}
        >
            <header>
                <h2>{ title }</h2>
                <span class="spacer" />
                <button id={format!("close-{id}")} onclick={on_close.reform(|_| ())}>
                    { "Close" }
                </button>
            </header>
            <div tabindex="0" role="group" aria-label={title}>{ children.clone() }</div>
        </dialog>
    }
}
