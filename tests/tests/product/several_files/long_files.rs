//! Finding text, and the editor on a long file.

use super::{open, shown, tab, with_control};
use fantoccini::key::Key;
use millpond_tests::browser::{Page, in_both_browsers};
use serde_json::json;

fn long_text() -> String {
    (1..=1_200).map(|line| format!("name_{line} = {line}  # é 🦆\n")).collect()
}

/// The caret's line, and what is selected.
async fn caret(page: &Page) -> serde_json::Value {
    let look = "const { value, selectionStart, selectionEnd } = document.querySelector('#source');
        return [value.slice(0, selectionStart).split('\\n').length,
            value.slice(selectionStart, selectionEnd)]";
    page.script(look, vec![]).await
}

#[test]
fn a_search_goes_through_every_file_and_leaves_its_match_selected() {
    let text = long_text();
    in_both_browsers(async |page| {
        let main = "import table\nprint(table.name_987)";
        open(&page, &[("main.py", main), ("table.py", &text)]).await;
        with_control(&page, "f").await;
        page.keys("#find-text:focus", "name_987").await;
        assert_eq!([page.text("#find-tally").await, shown(&page).await], ["1 of 2", "main.py"]);
        page.keys("#find-text:focus", &Key::Enter.to_string()).await;
        assert_eq!([page.text("#find-tally").await, shown(&page).await], ["2 of 2", "table.py"]);
        let (_, top, _, height) = page.bounds("#source").await;
        assert!((top..top + height).contains(&page.bounds("mark.chosen").await.1));

        page.keys("#find-text:focus", &Key::Escape.to_string()).await;
        page.find("#source:focus").await;
        assert_eq!((caret(&page).await, page.count("mark").await), (json!([987, "name_987"]), 0));

        page.click(&tab("main.py")).await;
        page.click(&tab("table.py")).await;
        assert_eq!(caret(&page).await, json!([987, "name_987"]));
        assert!(page.text(".rows").await.contains("name_987 "));
    });
}

#[test]
fn the_coloured_copy_lies_over_the_text_at_the_end_of_a_long_file() {
    let text = long_text();
    in_both_browsers(async |page| {
        // As a browser's zoom does, this makes a line's height a fraction that is rounded.
        let zoom = "document.querySelector('#app').style.setProperty('--line', '18.99px')";
        page.script(zoom, vec![]).await;
        page.run(&text).await;
        page.script("document.querySelector('#source').scrollTop = 1e6", vec![]).await;
        page.settle().await;
        assert!(page.count(".gutter div").await < 200);
        let row = "return [...document.querySelectorAll('.rows > div')]
            .find((row) => row.textContent.startsWith('name_1198 ')).offsetTop";
        let top = page.script(row, vec![]).await.as_f64().unwrap();
        for down in [3.0, 16.0] {
            page.click_at("#source", (30.0 + 4.0 * down, top + down)).await;
            assert_eq!(caret(&page).await[0], 1_198, "{down}");
        }
    });
}
