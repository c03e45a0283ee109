//! The page on a projector, a small laptop and a phone.

use fantoccini::key::Key;
use millpond_lessons::course;
use millpond_tests::browser::{Browser, Page, with_page, with_page_in};
use serde_json::json;

/// The start of each of these that has more in it than it shows: sideways, or for a sentence
/// downwards.
async fn cut_off(page: &Page, selector: &str) -> serde_json::Value {
    let find = "const isCut = (own) => own.scrollWidth > own.clientWidth || (own.matches('p') && \
        own.scrollHeight > own.clientHeight);
        return [...document.querySelectorAll(arguments[0])].filter(isCut).map((own) => \
        own.outerHTML.slice(0, 80))";
    page.script(find, vec![selector.into()]).await
}

#[test]
fn presenting_cuts_off_no_code_and_no_sentence() {
    with_page_in(Browser::SizedChromium(1280, 720), async |page| {
        let examples = (1..=26).map(|number| format!("example={number}"));
        for place in examples.chain(course().iter().map(|(id, _)| format!("lesson={id}"))) {
            page.follow(&format!("{place}&present")).await;
            assert_eq!(cut_off(&page, "#source, .narration p").await, json!([]), "{place}");
        }
        page.follow("example=10").await;
        page.press(".hazard .show").await;
        assert_eq!(cut_off(&page, ".narration p").await, json!([]));
    });
}

#[test]
fn presenting_ends_only_on_an_escape_that_has_nothing_else_to_do() {
    with_page(async |page| {
        page.follow("example=10&present").await;
        page.reload().await;
        for opener in [".hazard .show", "#open-settings", "#open-view", "#source", "#sentence a"] {
            page.click(opener).await;
            page.0
                .active_element()
                .await
                .unwrap()
                .send_keys(&Key::Escape.to_string())
                .await
                .unwrap();
            page.settle().await;
            let dismissed = "#selection, #settings, :popover-open, #source:focus, dialog";
            assert_eq!(
                [page.count(".presenting").await, page.count(dismissed).await],
                [1, 0],
                "{opener}"
            );
        }
        page.keys("#scrubber", &Key::Escape.to_string()).await;
        page.reload().await;
        assert_eq!(page.count(".presenting").await, 0);
    });
}

#[test]
fn the_toolbar_keeps_to_one_row_on_a_small_laptop() {
    for width in [1152, 1280, 1366] {
        with_page_in(Browser::SizedChromium(width, 720), async |page| {
            page.retype("#memory", "2 GiB").await;
            assert!(page.bounds(".toolbar").await.3 < 50.0, "{width}");
        });
    }
}

#[test]
fn a_phone_shows_a_lesson_in_the_order_that_it_is_read() {
    with_page_in(Browser::SizedChromium(360, 740), async |page| {
        page.follow("course").await;
        page.press(".topics a[href='#lesson=training-memory']").await;
        assert_eq!(page.script("return scrollY", vec![]).await, 0);
        page.press("#run-and-see").await;
        let mut tops = Vec::new();
        for part in
            ["#lesson h2", "#program", "#predict", "#challenge", "#check", "#console", "#map"]
        {
            tops.push(page.bounds(part).await.1);
        }
        assert!(tops.is_sorted(), "{tops:?}");

        page.follow("example=1").await;
        page.click("#open-settings").await;
        for allocator in ["caching", "bfc", "split"] {
            page.choose("#allocator", allocator).await;
            assert_eq!(cut_off(&page, "html, #settings").await, json!([]), "{allocator}");
            assert!(page.bounds("#steps").await.2 > 200.0);
        }
    });
}
