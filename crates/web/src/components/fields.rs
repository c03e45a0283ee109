//! Form controls that follow the state, and keep what is typed while it cannot yet be understood.

use super::prose::message;
use web_sys::{HtmlInputElement, HtmlSelectElement};
use yew::prelude::*;

#[derive(Properties, PartialEq)]
pub struct TextProps {
    pub id: AttrValue,
    pub value: String,
    /// What applies while the field is empty.
    pub placeholder: String,
    /// Takes the text, or says what is wrong with it.
    pub on_text: Callback<String, Result<(), String>>,
}

#[function_component]
pub fn TextField(TextProps { id, value, placeholder, on_text }: &TextProps) -> Html {
    let typed = use_state(|| None::<String>);
    let complaint = use_state_eq(|| None::<String>);
    // What applied before this spell of typing.
    let before = use_mut_ref(|| None::<String>);
    let oninput = {
        let typed = typed.clone();
        let complaint = complaint.clone();
        let on_text = on_text.clone();
        let before = before.clone();
        let value = value.clone();
        move |event: InputEvent| {
            let text = event.target_unchecked_into::<HtmlInputElement>().value();
            let before = before.borrow_mut().get_or_insert_with(|| value.clone()).clone();
            // The start of a rejected text, such as the 1 of `1,5 GiB`, was never meant.
            complaint
                .set(on_text.emit(text.clone()).inspect_err(|_| _ = on_text.emit(before)).err());
            typed.set(Some(text));
        }
    };
    let onblur = {
        let typed = typed.clone();
        let complaint = complaint.clone();
        move |_| {
            before.take();
            typed.set(None);
            complaint.set(None);
        }
    };
    html! {
        <span class="field">
            <input
                {id}
                type="text"
                spellcheck="false"
                autocomplete="off"
                value={typed.as_ref().unwrap_or(value).clone()}
                placeholder={placeholder.clone()}
                aria-invalid={complaint.is_some().to_string()}
                {oninput}
                {onblur}
            />
            if let Some(complaint) = &*complaint {
                <span class="complaint" role="alert">{ message(complaint) }</span>
            }
        </span>
    }
}

#[derive(Properties, PartialEq)]
pub struct ChoiceProps {
    pub id: AttrValue,
    pub value: String,
    /// Each value and its label.
    pub options: Vec<(String, String)>,
    pub on_choice: Callback<String>,
}

#[function_component]
pub fn Choice(ChoiceProps { id, value, options, on_choice }: &ChoiceProps) -> Html {
    let select = use_node_ref();
    use_effect_with((select.clone(), value.clone(), options.clone()), |(select, value, _)| {
        select.cast::<HtmlSelectElement>().into_iter().for_each(|select| select.set_value(value));
    });
    let by_keyboard = use_mut_ref(|| false);
    let onkeydown = {
        let by_keyboard = by_keyboard.clone();
        move |_| _ = by_keyboard.replace(true)
    };
    let onchange = on_choice.reform(move |event: Event| {
        let select: HtmlSelectElement = event.target_unchecked_into();
        // After a choice by mouse, the arrow keys should step through the run and not through this
        // list.
        if !by_keyboard.take() {
            _ = select.blur();
        }
        select.value()
    });
    html! {
        <select {id} ref={select} {onchange} {onkeydown}>
            { for options.iter().map(
                |(value, label)| html! { <option value={value.clone()}>{ label }</option> },
            ) }
        </select>
    }
}
