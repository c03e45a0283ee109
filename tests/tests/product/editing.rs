//! The editor and the fields do what their keys say.

use fantoccini::key::Key;
use millpond_tests::browser::{Page, in_both_browsers, with_page};
use millpond_tests::host::Host;

#[test]
fn enter_takes_only_a_completion_that_was_asked_for() {
    with_page(async |page| {
        let enter = Key::Enter;
        for (typed, text) in [
            (format!("m = self.w{enter}n"), "m = self.w\nn"),
            (format!("torch.zer{}", Key::Tab), "torch.zeros"),
            (format!("torch.zer{}{}{enter}", Key::Down, Key::Up), "torch.zeros"),
            (format!("pri{} {}n{enter}", Key::Control, Key::Null), "print"),
        ] {
            page.retype("#source", &typed).await;
            assert_eq!(page.value("#source").await, text);
        }
    });
}

/// How far the textarea is from its left, its right and its bottom, and whether the coloured copy
/// has moved with it.
async fn view(page: &Page) -> (f64, f64, f64, bool) {
    let measure = "const area = document.querySelector('#source'), row = \
        document.querySelector('.rows > div');
        return [area.scrollLeft, area.scrollWidth - area.clientWidth - area.scrollLeft,
            area.scrollHeight - area.clientHeight - area.scrollTop, \
        Math.abs(parseFloat(row.style.textIndent) + area.scrollLeft) < 1]";
    serde_json::from_value(page.script(measure, vec![]).await).unwrap()
}

#[test]
fn the_view_follows_the_caret() {
    in_both_browsers(async |page| {
        page.retype(
            "#source",
            &format!("pass{}# {}", Key::Enter.to_string().repeat(60), "wide ".repeat(30)),
        )
        .await;
        let (left, right, bottom, is_in_step) = view(&page).await;
        assert!(
            left > 300.0 && right < 10.0 && bottom < 10.0 && is_in_step,
            "{left} {right} {bottom}"
        );
        page.keys("#source", &Key::Enter.to_string()).await;
        let (left, _, bottom, is_in_step) = view(&page).await;
        assert!(left == 0.0 && bottom < 10.0 && is_in_step, "{left} {bottom}");
    });
}

#[test]
fn undo_outlasts_a_visit_to_another_part() {
    in_both_browsers(async |page| {
        let with_control = async |keys: &str| {
            page.keys("#source", &format!("{}{keys}{}", Key::Control, Key::Null)).await;
            page.settle().await;
            page.value("#source").await
        };
        page.follow("example=1").await;
        page.run("print(1)").await;
        page.run("print(1, 'two')").await;
        for away in ["matrices", "course", "lesson=rounding", "example=2"] {
            page.follow(away).await;
            page.follow("example=1").await;
            assert_eq!(
                [with_control("z").await, page.text("#output").await],
                ["print(1)", "1\n"],
                "{away}"
            );
            assert_eq!(with_control("y").await, "print(1, 'two')");
        }
    });
}

#[test]
fn a_rejected_size_leaves_the_old_one_in_force() {
    with_page(async |page| {
        page.run("import torch\nprint(torch.cuda.mem_get_info()[1] // 2**30)").await;
        page.retype("#memory", "1,5 GiB").await;
        assert_eq!(
            (page.text("#output").await.as_str(), page.count(".complaint").await),
            ("80\n", 1)
        );
        page.retype("#memory", "24").await;
        page.click("#source").await;
        page.retype("#memory", "16 apples").await;
        page.press("#source").await;
        assert_eq!([page.text("#output").await, page.value("#memory").await], ["24\n", "24 GiB"]);
    });
}

#[test]
fn stop_works_at_once_after_run_or_a_key() {
    with_page(async |page| {
        page.click("#open-settings").await;
        page.keys("#steps", "1000000000000").await;
        page.press("#open-settings").await;
        let stop_at_once =
            "const find = (id) => document.getElementById(id), area = find('source');
            area.value = 'while True: pass';
            arguments[0] ? find('run').click() : area.dispatchEvent(new InputEvent('input', { \
             bubbles: true }));
            while (!find('stop')) await new Promise((resolve) => setTimeout(resolve));
            find('stop').click()";
        for by_run in [false, true] {
            page.script(stop_at_once, vec![by_run.into()]).await;
            page.settle().await;
            assert!(page.text("#problem").await.contains("stopped"));
        }
    });
}

#[test]
fn copied_is_said_only_if_the_copy_worked() {
    with_page(async |page| {
        let copy = async || {
            page.click("#open-share").await;
            page.click("#share .copy").await;
            let answer = "const button = document.querySelector('#share .copy');
                while (button.textContent === 'Copy') await new Promise((resolve) => \
                setTimeout(resolve, 20));
                return button.textContent";
            page.script(answer, vec![]).await
        };
        let site = page.address().await;
        assert_eq!(copy().await, "Copied");
        assert!(page.value("#iframe").await.contains(r#"allow="clipboard-write""#));

        let host = Host::mirroring(&site);
        let notes = format!(r#"<iframe src="{site}" width="1300" height="700"></iframe>"#);
        host.contents
            .lock()
            .unwrap()
            .other_files
            .push(("notes.html".to_owned(), format!("<!doctype html>{notes}")));
        page.0.goto(&format!("{}notes.html", host.address)).await.unwrap();
        page.0.enter_frame(0).await.unwrap();
        assert_eq!(copy().await, "Copy by hand");
    });
}

#[test]
fn messages_show_code_without_its_backticks() {
    with_page(async |page| {
        let assert_plain = async |selector: &str| {
            page.find(&format!("{selector} code")).await;
            let shown = page.script("return document.body.innerText", vec![]).await;
            assert!(!shown.as_str().unwrap().contains('`'), "{shown}");
        };
        page.drop_file("new.json", r#"{"format": "millpond-submission", "version": 1}"#).await;
        assert_plain("#notice").await;
        page.run("import torch\ntorch.ones(3, names=None)").await;
        assert_plain("#problem").await;
        page.retype("#memory", "much").await;
        assert_plain(".complaint").await;
        page.drop_file("bad.rep", "1\n1\nq 0\n").await;
        page.find("#trace").await;
        assert_plain("#problem").await;
        page.follow("matrices").await;
        page.retype("#matrix-text", "1 2\n3 4x").await;
        assert_plain("#problem").await;
    });
}
