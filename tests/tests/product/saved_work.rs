//! No text is lost, whatever the tabs do and wherever the visitor goes.

use fantoccini::key::Key;
use millpond_tests::browser::{Page, in_both_browsers, with_page};
use serde_json::Value;

/// As a tab that is never told of its return to the front.
pub const MISS_THE_RETURN: &str = "for (const kind of ['focus', 'visibilitychange'])
    addEventListener(kind, (event) => event.target instanceof Element || \
    event.stopImmediatePropagation(), true)";

async fn texts(page: &Page, prefix: &str) -> Vec<(String, String)> {
    let Value::Object(stored) = page.stored().await else { panic!("storage is an object") };
    let named = |(key, text): (String, Value)| {
        Some((key.strip_prefix(prefix)?.to_owned(), text.as_str()?.to_owned()))
    };
    let mut texts: Vec<_> = stored.into_iter().filter_map(named).collect();
    texts.sort();
    texts
}

async fn assert_programs(page: &Page, wanted: &[(&str, &str)]) {
    let wanted: Vec<_> =
        wanted.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
    assert_eq!(texts(page, "millpond.v1.text.").await, wanted);
}

/// Another tab's saves take a moment to reach this one.
pub async fn wait_for_saved(page: &Page, text: &str) {
    let wait =
        "while (!Object.values({ ...localStorage }).some((saved) => saved.includes(arguments[0])))
        await new Promise((resolve) => setTimeout(resolve, 20))";
    page.script(wait, vec![text.into()]).await;
}

/// Types in a second tab at the same place, and comes back.
async fn type_in_another_tab(page: &Page, fragment: &str, field: &str, text: &str) {
    let older = page.open_tab(&format!("{}#{fragment}", page.address().await)).await;
    page.retype(field, text).await;
    page.switch_to(older).await;
    wait_for_saved(page, text).await;
}

#[test]
fn an_older_tab_catches_up_before_it_is_typed_in() {
    in_both_browsers(async |page| {
        for (fragment, field) in [
            ("program=My%20program", "#source"),
            ("lesson=rounding", "#source"),
            ("matrices", "#matrix-text"),
        ] {
            page.follow(fragment).await;
            if fragment.starts_with("lesson") {
                page.press("#run-and-see").await;
            }
            page.retype(field, "1").await;
            let newer = format!("2{}", fragment.len());
            type_in_another_tab(&page, fragment, field, &format!("{newer}009")).await;
            // A headless window gets no focus.
            page.script("dispatchEvent(new Event('focus'))", vec![]).await;
            page.settle().await;
            page.keys(field, &format!("{}3", Key::End)).await;
            page.reload().await;
            assert_eq!(page.value(field).await, format!("{newer}0093"), "{fragment}");
        }
        assert_eq!(texts(&page, "millpond.v1.text.").await.len(), 1);
    });
}

#[test]
fn tabs_that_disagree_keep_both_texts() {
    with_page(async |page| {
        page.script(MISS_THE_RETURN, vec![]).await;
        page.follow("program=My%20program").await;
        page.run("a").await;
        type_in_another_tab(&page, "program=My%20program", "#source", "newer").await;
        page.keys("#source", "bc").await;
        assert_programs(&page, &[("My program", "newer"), ("My program (2)", "abc")]).await;
        assert!(page.text("#notice").await.contains("Both texts are kept"));
        page.settle().await;
        assert_eq!(page.value("#document").await, "My program (2)");

        page.follow("lesson=rounding").await;
        page.press("#run-and-see").await;
        type_in_another_tab(&page, "lesson=rounding", "#source", "solved").await;
        page.run("older").await;
        assert!(page.text("#notice").await.contains("Rounding (other version)"));
        assert_eq!(page.stored().await["millpond.v1.text.Rounding (other version)"], "solved");

        page.follow("matrices").await;
        type_in_another_tab(&page, "matrices", "#matrix-text", "7654").await;
        page.retype("#matrix-text", "8").await;
        assert_eq!(page.value("#matrix-document").await, "Pivoting (2)");
        page.choose("#matrix-document", "Pivoting").await;
        assert_eq!(page.value("#matrix-text").await, "7654");
        page.choose("#matrix-document", "Pivoting (2)").await;
        assert_eq!(page.value("#matrix-text").await, "8");
    });
}

#[test]
fn each_tab_keeps_its_own_settings() {
    in_both_browsers(async |page| {
        page.retype("#memory", "2 GiB").await;
        let first = page.open_tab(&format!("{}#example=1", page.address().await)).await;
        assert_eq!(page.value("#memory").await, "");
        page.choose("#allocator", "bfc").await;
        let second = page.switch_to(first).await;
        page.reload().await;
        assert_eq!(
            [page.value("#memory").await, page.value("#allocator").await],
            ["2 GiB", "caching"]
        );
        page.switch_to(second).await;
        page.reload().await;
        assert_eq!([page.value("#memory").await, page.value("#allocator").await], ["", "bfc"]);
        page.follow("example=2").await;
        page.back().await;
        assert_eq!(page.value("#allocator").await, "bfc");
    });
}

#[test]
fn programs_are_made_renamed_downloaded_and_deleted() {
    with_page(async |page| {
        page.script(
            "window.confirm = () => true; navigator.storage.persist = () => (window.asked = true)",
            vec![],
        )
        .await;
        let choose = async |item: &str| {
            page.click("#open-program-menu").await;
            page.press(item).await;
        };
        let rename = async |name: &str| {
            choose("#rename-program").await;
            page.retype("#program-name", &format!("{name}{}", Key::Enter)).await;
        };
        choose("#new-program").await;
        page.run("print(1)").await;
        assert_eq!(page.script("return window.asked", vec![]).await, true);
        rename("week <1>").await;
        choose("#new-program").await;
        page.run("print(2)").await;
        rename("week <1>").await;
        assert_eq!(page.text("#rename [role=alert]").await, "“week <1>” is taken.");
        page.click("#close-rename").await;
        assert_programs(&page, &[("Untitled", "print(2)"), ("week <1>", "print(1)")]).await;

        choose("#delete-program").await;
        page.back().await;
        let saved = page.download(&["#open-program-menu", "#download-program"]).await;
        assert_eq!(saved, ("week <1>.py".to_owned(), b"print(1)".to_vec()));
        assert_programs(&page, &[("week <1>", "print(1)")]).await;

        page.script("localStorage['millpond.v1.text.week <1>'] = 'from another tab'", vec![]).await;
        choose("#delete-program").await;
        assert_programs(&page, &[("week <1>", "from another tab")]).await;

        page.follow("example=2").await;
        page.run("print(3)").await;
        rename("mine").await;
        assert_programs(&page, &[("mine", "print(3)"), ("week <1>", "from another tab")]).await;
    });
}

#[test]
fn a_shared_program_is_still_there_after_a_detour() {
    with_page(async |page| {
        page.run("print('shared')").await;
        page.retype("#memory", "2 GiB").await;
        let link = page.link("#link").await;
        page.script("localStorage.clear()", vec![]).await;
        let assert_shared = async || {
            let shown = [page.text("#output").await, page.value("#memory").await];
            assert_eq!(
                (shown, page.count("#notice").await),
                (["shared\n", "2 GiB"].map(str::to_owned), 0)
            );
        };
        page.visit(&link).await;
        page.follow("lesson=rounding").await;
        page.press("#show-programs").await;
        assert_shared().await;
        page.choose("#document", "A race: freed too early").await;
        page.back().await;
        assert_shared().await;
        page.reload().await;
        assert_shared().await;

        page.drop_file("lab.rep", "1\n1\na 0 72\n").await;
        page.find("#trace").await;
        page.reload().await;
        assert_shared().await;
    });
}

#[test]
fn text_that_the_browser_would_not_save_stays_in_sight() {
    with_page(async |page| {
        page.run("print('saved')").await;
        let fill = "window.setItem = Storage.prototype.setItem; Storage.prototype.setItem = () => \
            { throw new Error('full') }";
        page.script(fill, vec![]).await;
        page.run("print('unsaved')").await;
        page.script("Storage.prototype.setItem = window.setItem", vec![]).await;
        page.follow("lesson=rounding").await;
        page.press("#run-and-see").await;
        page.run("pass").await;
        page.press("#show-programs").await;
        assert_eq!(page.text("#output").await, "unsaved\n");
        page.follow("example=2").await;
        page.back().await;
        assert_eq!(page.text("#output").await, "unsaved\n");
        assert!(page.text(".note").await.contains("would not save"));
        page.run("print('saved again')").await;
        assert_eq!(
            (page.count(".note, #notice").await, texts(&page, "millpond.v1.text.").await.len()),
            (0, 1)
        );
    });
}
