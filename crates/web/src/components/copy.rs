//! A button that puts a text on the clipboard, and says whether it got there.

use wasm_bindgen_futures::JsFuture;
use yew::prelude::*;

/// A page that is not served securely has no clipboard, and an iframe may be refused it.
async fn copy(text: &str) -> bool {
    let clipboard = crate::window().navigator().clipboard();
    !clipboard.is_undefined() && JsFuture::from(clipboard.write_text(text)).await.is_ok()
}

#[derive(Properties, PartialEq)]
pub struct Props {
    /// It must be shown beside the button, so that it can also be copied by hand.
    pub text: String,
}

#[function_component]
pub fn CopyButton(Props { text }: &Props) -> Html {
    // The text that was last tried, and whether it was copied.
    let attempt = use_state(|| None::<(String, bool)>);
    let (label, title) = match attempt.as_ref().filter(|(tried, _)| tried == text) {
        Some((_, true)) => ("Copied", None),
        Some((_, false)) => {
            ("Copy by hand", Some("The browser refused. Select the text, and copy it."))
        }
        None => ("Copy", None),
    };
    let text = text.clone();
    let onclick = move |_| {
        let text = text.clone();
        let attempt = attempt.clone();
        wasm_bindgen_futures::spawn_local(async move {
            let is_copied = copy(&text).await;
            attempt.set(Some((text, is_copied)));
        });
    };
    html! {
        <button class={classes!("copy", title.map(|_| "bad"))} aria-live="polite" {title} {onclick}>
            { label }
        </button>
    }
}
