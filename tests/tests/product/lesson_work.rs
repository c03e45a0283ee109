//! Work on a lesson is found again, and what is said of it is true.

use millpond_lessons::{Lesson, Submission, course, seed_of};
use millpond_tests::browser::{Page, in_both_browsers, with_page};
use millpond_tests::host::Host;
use serde_json::json;

fn lesson(id: &str, seed: u64) -> Lesson {
    Lesson::parse(course().iter().find(|(own, _)| *own == id).unwrap().1, seed).unwrap()
}

async fn begin(page: &Page, fragment: &str) {
    page.follow(fragment).await;
    page.press("#run-and-see").await;
}

async fn handed_in(page: &Page) -> (String, Submission) {
    let (name, work) = page.download(&["#open-lesson-menu", "#hand-in"]).await;
    (name, Submission::from_json(str::from_utf8(&work).unwrap()).unwrap())
}

#[test]
fn the_version_that_passed_is_kept_and_handed_in() {
    let solution = lesson("rounding", 0).solution.unwrap().program;
    with_page(async |page| {
        begin(&page, "lesson=rounding").await;
        page.run(&solution).await;
        page.press("#check").await;
        page.reload().await;
        assert_eq!(page.text("#check-result").await, "You have passed this.");

        page.run("print('broken')").await;
        for _ in 0..2 {
            assert_eq!(page.text("#check-result").await, "Not checked.");
            assert_eq!(handed_in(&page).await.1.program, solution);
            page.reload().await;
        }
        page.press("#bring-back").await;
        assert_eq!(
            [page.value("#source").await, page.text("#check-result").await],
            [&solution, "You have passed this."]
        );
        assert_eq!(
            page.stored().await["millpond.v1.text.Rounding (other version)"],
            "print('broken')"
        );
    });
}

#[test]
fn an_imported_pass_belongs_to_the_program_that_passes() {
    let solution = lesson("rounding", 0).solution.unwrap().program;
    with_page(async |page| {
        let import = async |id: &str, program: &str| {
            let records = json!({ id: { "has_run": true, "passed": true, "program": program } });
            let progress =
                json!({ "format": "millpond-progress", "version": 1, "records": records });
            page.drop_file("progress.json", &progress.to_string()).await;
            page.press(&format!(".topics a[href='#lesson={id}']")).await;
        };
        begin(&page, "lesson=rounding").await;
        page.run("print('broken')").await;
        import("rounding", &solution).await;
        assert_eq!(
            [page.value("#source").await, page.text("#check-result").await],
            ["print('broken')", "Not checked."]
        );
        assert_eq!(handed_in(&page).await.1.program, solution);

        import("why-pool", "print('edited after its pass')").await;
        assert!(
            page.text("#check-result").await.ends_with("was not kept.")
                && page.count("#earlier-pass").await == 0
        );
        let in_place = lesson("why-pool", 0).solution.unwrap().program;
        import("why-pool", &in_place).await;
        assert_eq!(handed_in(&page).await.1.program, in_place);
        import("why-pool", "print('a third')").await;
        assert_eq!(
            page.stored().await["millpond.v1.text.Why pool memory (other version) (2)"],
            "print('a third')"
        );
    });
}

#[test]
fn work_on_a_lesson_that_was_rewritten_is_kept_beside_the_new_one() {
    let new = lesson("training-memory", 0);
    with_page(async |page| {
        let old = json!({
            "program": "BATCH = 2", "answers": ["949 MiB"], "has_run": true, "passed": true,
        });
        let store = "localStorage['millpond.v1.progress.training-memory'] = arguments[0]";
        page.script(store, vec![old.to_string().into()]).await;
        page.follow("course").await;
        assert!(page.text("#tally").await.starts_with("1 of"));
        begin(&page, "lesson=training-memory").await;
        assert_eq!(page.value("#source").await, new.program);

        page.run(&new.solution.as_ref().unwrap().program).await;
        page.press("#check").await;
        page.reload().await;
        assert_eq!(page.text("#check-result").await, "You have passed this.");
        page.press("#earlier-work summary").await;
        let earlier = page.text("#earlier-work").await;
        assert!(earlier.contains("949 MiB") && earlier.contains("BATCH = 2"), "{earlier}");
    });
}

#[test]
fn work_under_a_seed_is_found_from_the_list() {
    with_page(async |page| {
        for name in ["bob", "Zo%C3%AB%20%26%20co"] {
            begin(&page, &format!("lesson=practice-pools&seed={name}")).await;
            page.run(&format!("print('{name}')")).await;
        }
        for (name, printed) in [("bob", "bob\n"), ("Zoë & co", "Zo%C3%AB%20%26%20co\n")] {
            page.visit(&format!("{}#course", page.address().await)).await;
            page.0.find(fantoccini::Locator::LinkText(name)).await.unwrap().click().await.unwrap();
            page.settle().await;
            assert_eq!([page.value("#student").await, page.text("#output").await], [name, printed]);
        }
        page.press("#show-lessons").await;
        page.press(".topics li > a[href^='#lesson=practice-pools']").await;
        assert!(page.value("#source").await.starts_with("print("));
    });
}

#[test]
fn a_name_takes_effect_without_swallowing_the_next_click() {
    in_both_browsers(async |page| {
        let name = "A/B \"Ada\"";
        page.follow("lesson=practice-pools").await;
        page.keys("#student", name).await;
        page.press("#run-and-see").await;
        assert_eq!(page.count("#check").await, 1);
        assert_eq!(page.value("#source").await, lesson("practice-pools", seed_of(name)).program);
        let (file, work) = handed_in(&page).await;
        assert_eq!(
            (file.as_str(), work.seed),
            ("A=2FB =22Ada=22.practice-pools.json", seed_of(name))
        );
    });
}

#[test]
fn open_in_a_tab_takes_the_lesson_and_the_work_on_it() {
    with_page(async |page| {
        let at_home =
            r#"localStorage['millpond.v1.progress.rounding'] = `{"program": "print('at home')"}`"#;
        page.script(at_home, vec![]).await;
        page.visit(&format!("{}#lesson=rounding&embed", page.address().await)).await;
        page.keys("#answer-0", "10 KiB").await;
        page.press("#run-and-see").await;
        page.run("print('in the notes')").await;
        page.script("window.open = (address) => { window.opened = address }", vec![]).await;
        page.click("#pop-out").await;
        page.visit(page.script("return window.opened", vec![]).await.as_str().unwrap()).await;
        for _ in 0..2 {
            let shown = [
                page.text("#lesson h2").await,
                page.value("#answer-0").await,
                page.text("#output").await,
            ];
            assert_eq!(shown, ["Rounding", "10 KiB", "in the notes\n"]);
            page.reload().await;
        }
        assert_eq!(
            page.stored().await["millpond.v1.text.Rounding (other version)"],
            "print('at home')"
        );
    });
}

#[test]
fn check_says_what_it_takes_no_notice_of() {
    with_page(async |page| {
        begin(&page, "lesson=shared-generators").await;
        assert_eq!(page.count(".unjudged").await, 0);
        page.choose("#random-copies", "4").await;
        assert!(page.text(".unjudged").await.contains("Graph panel"));
        page.press(".unjudged button").await;
        assert_eq!(
            (page.count(".unjudged").await, page.value("#random-copies").await.as_str()),
            (0, "as written")
        );

        begin(&page, "lesson=why-pool").await;
        assert_eq!(page.count(".unjudged").await, 0);
        page.run(&page.value("#source").await.replace("direct", "caching")).await;
        assert!(page.text(".unjudged").await.contains("fixes an allocator setting"));
    });
}

#[test]
fn a_hosted_lesson_opens_offline() {
    in_both_browsers(async |page| {
        let host = Host::mirroring(&page.address().await);
        let text = course()[1].1.replace("# Rounding", "# Hosted");
        host.contents.lock().unwrap().other_files.push(("own.md".to_owned(), text));
        let address = format!("{}#lesson=own.md", host.address);
        page.visit(&address).await;
        page.find("#lesson").await;
        page.script("await navigator.serviceWorker.ready", vec![]).await;
        host.contents.lock().unwrap().is_offline = true;
        page.visit(&address).await;
        assert_eq!(page.text("#lesson h2").await, "Hosted");
    });
}

#[test]
fn a_pass_in_another_tab_is_the_one_handed_in() {
    let solution = lesson("rounding", 0).solution.unwrap().program;
    with_page(async |page| {
        begin(&page, "lesson=rounding").await;
        let older = page.open_tab(&format!("{}#lesson=rounding", page.address().await)).await;
        page.run(&solution).await;
        page.press("#check").await;
        page.run("print('broken')").await;
        page.switch_to(older).await;
        page.script("dispatchEvent(new Event('focus'))", vec![]).await;
        page.find("#earlier-pass").await;
        assert_eq!(
            [page.value("#source").await, handed_in(&page).await.1.program],
            ["print('broken')", &solution]
        );
    });
}

#[test]
fn work_on_a_stored_lesson_that_has_an_error_can_be_got_out() {
    with_page(async |page| {
        let text = course()[1].1.replace("## Solution", "### Model solution");
        let store = r#"localStorage['millpond.v1.lesson.rounding~1'] = arguments[0];
            localStorage['millpond.v1.progress.rounding~1'] = '{"program": "mine"}'"#;
        page.script(store, vec![text.as_str().into()]).await;
        page.follow("course").await;
        assert_eq!(page.download(&[".rescue"]).await.1, text.as_bytes());
        assert_eq!(page.stored().await["millpond.v1.text.rounding~1 (other version)"], "mine");
    });
}
