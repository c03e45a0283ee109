//! A button that opens a short list of others. The browser closes it on Escape, and on a click
//! elsewhere.

use web_sys::HtmlElement;
use yew::prelude::*;

#[derive(Properties, PartialEq)]
pub struct Props {
    pub id: AttrValue,
    pub label: AttrValue,
    /// For a label that is only a sign.
    #[prop_or_default]
    pub name: Option<AttrValue>,
    pub children: Html,
}

#[function_component]
pub fn Menu(Props { id, label, name, children }: &Props) -> Html {
    let list = use_node_ref();
    let list_id = format!("{id}-list");
    let own = list.clone();
    let place = move |event: MouseEvent| {
        let button = event.target_unchecked_into::<HtmlElement>().get_bounding_client_rect();
        let screen = crate::window();
        let is_low = screen
            .inner_height()
            .ok()
            .and_then(|height| height.as_f64())
            .is_some_and(|height| button.top() > height / 2.0);
        let edge = if is_low {
            format!("bottom:calc(100% - {}px)", button.top())
        } else {
            format!("top:{}px", button.bottom())
        };
        let style = format!("{edge};right:clamp(4px, 100% - {}px, 100% - 290px)", button.right());
        own.cast::<HtmlElement>().into_iter().for_each(|list| list.style().set_css_text(&style));
    };
    let own = list.clone();
    let close = move |event: MouseEvent| {
        let is_button =
            event.target_unchecked_into::<HtmlElement>().matches("button").unwrap_or(false);
        own.cast::<HtmlElement>()
            .filter(|_| is_button)
            .into_iter()
            .for_each(|list| _ = list.hide_popover());
    };
    html! {
        <>
            <button
                {id}
                popovertarget={list_id.clone()}
                aria-label={name}
                title={name}
                onclick={place}
            >
                { label }
                if name.is_none() { <span aria-hidden="true">{ "▾" }</span> }
            </button>
            <div id={list_id} class="menu" popover="auto" ref={list} onclick={close}>
                { children.clone() }
            </div>
        </>
    }
}
