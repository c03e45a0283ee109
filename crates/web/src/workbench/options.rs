//! The controls for how a matrix is read and inverted.

use super::state::{Change, Input};
use super::{Handle, change};
use crate::components::fields::Choice;
use crate::runner::MatrixOptions;
use millpond_core::linalg::Precision;
use millpond_files::{DecimalMark, Labels};
use yew::prelude::*;

/// A value in a list: its name in the form, its words, and itself.
type Entry<T> = (&'static str, &'static str, Option<T>);

const DECIMAL_MARKS: [Entry<DecimalMark>; 3] = [
    ("", "as found", None),
    ("point", "point: 1,234.5", Some(DecimalMark::Point)),
    ("comma", "comma: 1.234,5", Some(DecimalMark::Comma)),
];
const LABELS: [Entry<Labels>; 5] = [
    ("", "as found", None),
    ("none", "no numbers", Some(Labels::None)),
    ("top", "first row", Some(Labels::Top)),
    ("left", "first column", Some(Labels::Left)),
    ("both", "both", Some(Labels::Both)),
];

/// A list that sets one member of the options.
fn list<T: Copy + PartialEq + 'static>(
    bench: &Handle,
    id: &'static str,
    title: &'static str,
    entries: &[Entry<T>],
    member: fn(&mut MatrixOptions) -> &mut Option<T>,
) -> Html {
    let mut current = bench.options;
    let chosen = *member(&mut current);
    let value = entries.iter().find(|(.., value)| *value == chosen).map_or("", |(name, ..)| name);
    let options: Vec<_> =
        entries.iter().map(|&(name, words, _)| (name.to_owned(), words.to_owned())).collect();
    let entries = entries.to_vec();
    let on_choice = change(bench, move |name: String| {
        let mut next = current;
        *member(&mut next) =
            entries.iter().find(|(known, ..)| *known == name).and_then(|&(.., value)| value);
        Change::Configure(next)
    });
    html! {
        <label>
            <span class="quiet">{ title }</span>
            <Choice {id} value={value.to_owned()} {options} {on_choice} />
        </label>
    }
}

pub fn options(bench: &Handle) -> Html {
    let options = bench.options;
    let own = if matches!(bench.input, Input::File(_)) { "as given" } else { "f64, as text is" };
    let precisions = [
        ("", own, None),
        ("f32", "f32", Some(Precision::Single)),
        ("f64", "f64", Some(Precision::Double)),
    ];
    html! {
        <div class="options">
            { list(bench, "decimal-mark", "Decimal mark", &DECIMAL_MARKS, |options| {
                &mut options.reading.decimal
            }) }
            { list(bench, "labels", "Labels", &LABELS, |options| &mut options.reading.labels) }
            { list(bench, "precision", "Precision", &precisions, |options| &mut options.precision) }
            <label title="Invert the conjugate transpose">
                <input
                    id="adjoint"
                    type="checkbox"
                    checked={options.adjoint}
                    onchange={
                        change(bench, move |_| {
                            Change::Configure(MatrixOptions {
                                adjoint: !options.adjoint,
                                ..options
                            })
                        })
                    }
                />
                { "Adjoint" }
            </label>
            <span class="spacer" />
            if let Some((doing, done)) = &bench.progress {
                <label class="quiet">{ doing }<progress value={done.to_string()} /></label>
            }
        </div>
    }
}
