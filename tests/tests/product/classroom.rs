//! Lessons, links and offline use, driven in Chromium and Firefox.

use fantoccini::key::Key;
use millpond_lessons::{Lesson, course};
use millpond_tests::browser::{Browser, Page, in_both_browsers, with_page, with_page_in};
use millpond_tests::host::Host;
use millpond_tests::{PROGRAM, read};
use serde_json::Value;
use std::sync::mpsc::Sender;
use std::time::Duration;

const OWN_LESSON: &str = "---\r\nmillpond-lesson: 1\r\nid: rounding\r\n---\r\n\
    # Mine <img src=x onerror='window.ran=1'>\r\n\r\n<script>window.ran=1</script>\r\n\r\n\
    [go](javascript:window.ran=1) CUDA out of memory. Tried to allocate 2 GiB\r\n\r\n```python\r\n\
    import torch\r\nx = torch.ones(9, device='cuda')\r\n```\r\n\r\n## Challenge\r\n\r\n```goals\r\n\
    kernels at least 2\r\n```\r\n\r\n## Solution\r\n\r\n```python\r\nsecret = 1\r\n```\r\n";

#[test]
fn a_lesson_is_completed_kept_and_handed_in() {
    let lesson = Lesson::parse(course()[1].1, 0).unwrap();
    in_both_browsers(async |page| {
        page.press("#show-lessons").await;
        page.press(".topics a[href='#lesson=rounding']").await;
        assert_eq!(
            (page.value("#source").await, page.count("canvas, #output").await),
            (lesson.program.clone(), 0)
        );
        page.keys("#answer-0", "10240").await;
        page.click("input[name=answer-1]").await;
        page.press("#run-and-see").await;
        assert!(page.text(".mark .good").await.contains("Right"));
        assert_eq!(page.text(".mark .bad").await, "✗ The run says: 2 MiB");

        for (program, verdict) in [
            ("print(190.0)", "Not yet"),
            (&lesson.solution.as_ref().unwrap().program, "Every goal is met"),
        ] {
            page.run(program).await;
            page.press("#check").await;
            assert!(page.text("#check-result").await.contains(verdict), "{program}");
        }
        page.press("#hint").await;
        assert_eq!(page.count(".hint").await, 1);

        page.0.refresh().await.unwrap();
        page.settle().await;
        let (name, work) = page.download(&["#open-lesson-menu", "#hand-in"]).await;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(&name), work).unwrap();
        let graded = std::process::Command::new(&*PROGRAM)
            .args(["grade", "rounding", "--json"])
            .arg(folder.path())
            .output();
        let marks =
            &serde_json::from_slice::<Value>(&graded.unwrap().stdout).unwrap()["submissions"][0];
        assert_eq!((&marks["passed"], &marks["correct"]), (&true.into(), &1.into()));

        page.press("#show-lessons").await;
        let (_, progress) = page.download(&["#save-progress"]).await;
        page.script("localStorage.clear()", vec![]).await;
        page.0.refresh().await.unwrap();
        assert!(page.text("#tally").await.starts_with("0 of"));
        page.drop_file("progress.json", str::from_utf8(&progress).unwrap()).await;
        page.find("#notice").await;
        assert!(page.text("#tally").await.starts_with("1 of"));
    });
}

async fn moment(page: &Page) -> Vec<String> {
    let mut shown = vec![
        page.value("#source").await,
        page.value("#allocator").await,
        page.value("#schedule-text").await,
    ];
    for part in ["#position", "#sentence", "#selection", "#output"] {
        shown.push(page.text(part).await);
    }
    shown
}

#[test]
fn a_link_reopens_the_same_state_and_overwrites_nothing() {
    in_both_browsers(async |page| {
        page.follow("example=10").await;
        page.run(&(page.value("#source").await + "print('é & #1')\n")).await;
        page.choose("#allocator", "bfc").await;
        page.choose("#schedule", "random").await;
        page.press("#reroll").await;
        page.keys("#scrubber", &format!("{}{}", Key::Left, Key::Left)).await;
        page.click("#picture-allocation-map").await;
        page.click("#map .as-text").await;
        page.press("#as-text li button").await;
        let shared = moment(&page).await;
        let link = page.link("#link").await;

        page.follow("example=1").await;
        page.follow("example=10").await;
        page.run("print('my own work')").await;
        let before = page.stored().await;
        page.visit(&link).await;
        assert_eq!((moment(&page).await, page.stored().await), (shared.clone(), before));

        page.run("print('edited')").await;
        page.choose("#document", "A race: freed too early").await;
        assert_eq!(page.text("#output").await, "my own work\n");
        page.back().await;
        assert_eq!(page.text("#output").await, "edited\n");
        page.back().await;
        assert_eq!(moment(&page).await, shared);
        page.0.forward().await.unwrap();
        page.settle().await;
        assert_eq!(page.text("#output").await, "edited\n");

        page.visit(&link[..link.len() - 30]).await;
        assert!(page.text("#notice").await.contains("damaged"));
        assert_eq!(page.text("#output").await, "edited\n");
    });
}

/// Opens an example from the host, and checks that it runs in the version with this title.
async fn shows(page: &Page, host: &Host, title: &str, is_offline: bool) {
    host.contents.lock().unwrap().is_offline = is_offline;
    page.visit(&format!("{}#example=10", host.address)).await;
    assert_eq!([page.0.title().await.unwrap(), page.text("#output").await], [title, "2048.0\n"]);
}

/// Waits until the version that the page shows is the one that would open offline.
async fn kept(page: &Page) {
    let is_kept = "const text = await (await caches.match('index.html'))?.text();
        const { active, installing } = (await navigator.serviceWorker.getRegistration()) ?? {};
        return text?.includes(document.querySelector('#worker').content)
            && active?.state === 'activated' && !installing";
    for _ in 0..600 {
        if page.script(is_kept, vec![]).await == true {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("{} was never kept", page.0.title().await.unwrap());
}

/// Has the browser look for a new version now, and waits until that is kept.
async fn update(page: &Page) {
    page.script("await (await navigator.serviceWorker.ready).update()", vec![]).await;
    kept(page).await;
}

/// Replaces the first version, which the page shows, by one with the title Next.
async fn publish_next(page: &Page, host: &Host) {
    let worker = page.find("#worker").await.attr("content").await.unwrap().unwrap();
    let version = worker.split_once("v=").unwrap().1;
    let changes = [(version, "next"), ("<title>Millpond", "<title>Next")];
    host.contents.lock().unwrap().changes =
        changes.map(|(old, new)| (old.to_owned(), new.to_owned())).into();
}

/// Opens that version through the service worker. It is loading until the result is dropped.
async fn half_load_next(page: &Page, host: &Host) -> Sender<()> {
    let stall = host.stall("millpond_web_bg.wasm?v=next");
    // Not by a refresh, which in Firefox's driver goes around the service worker.
    page.0.goto("about:blank").await.unwrap();
    page.0.goto(&format!("{}#example=10", host.address)).await.unwrap();
    assert_eq!(page.script("return !!navigator.serviceWorker.controller", vec![]).await, true);
    stall
}

#[test]
fn the_site_works_offline_from_a_sub_path_and_takes_updates() {
    in_both_browsers(async |page| {
        let host = Host::mirroring(&page.address().await);
        shows(&page, &host, "Millpond", false).await;
        kept(&page).await;
        shows(&page, &host, "Millpond", true).await;

        publish_next(&page, &host).await;
        shows(&page, &host, "Next", false).await;
        update(&page).await;
        shows(&page, &host, "Next", true).await;

        // The host goes back to the first version.
        host.contents.lock().unwrap().changes.clear();
        shows(&page, &host, "Millpond", false).await;
        update(&page).await;
        shows(&page, &host, "Millpond", true).await;
    });
}

#[test]
fn an_update_spares_a_page_that_is_loading_and_works_offline_beside_it() {
    in_both_browsers(async |page| {
        let host = Host::mirroring(&page.address().await);
        shows(&page, &host, "Millpond", false).await;
        kept(&page).await;

        publish_next(&page, &host).await;
        let stall = half_load_next(&page, &host).await;
        update(&page).await;
        // Time for a takeover, which must not come, to do its harm.
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(page.text("#status:not([hidden])").await, "Loading Millpond…");
        drop(stall);
        page.settle().await;
        assert_eq!(page.text("#output").await, "2048.0\n");

        // The open tab keeps the first version's service worker in charge.
        host.contents.lock().unwrap().is_offline = true;
        page.open_tab(&host.address).await;
        shows(&page, &host, "Next", true).await;
    });
}

#[test]
fn a_new_version_loads_on_a_network_so_slow_that_the_service_worker_idles() {
    with_page_in(Browser::Firefox, async |page| {
        let host = Host::mirroring(&page.address().await);
        shows(&page, &host, "Millpond", false).await;
        kept(&page).await;

        publish_next(&page, &host).await;
        let stall = half_load_next(&page, &host).await;
        // Firefox ends a service worker after 30 s without an event.
        tokio::time::sleep(Duration::from_secs(35)).await;
        assert_eq!(page.text("#status:not([hidden])").await, "Loading Millpond…");
        drop(stall);
        page.settle().await;
    });
}

#[test]
fn an_instructors_lesson_opens_from_a_file_or_a_link_and_runs_no_script() {
    with_page(async |page| {
        let host = Host::mirroring(&page.address().await);
        host.contents
            .lock()
            .unwrap()
            .other_files
            .push(("own.md".to_owned(), OWN_LESSON.to_owned()));
        let is_harmless = async || {
            assert!(page.text("#lesson h2").await.starts_with("Mine <img"));
            assert_eq!(page.count("#lesson :is(script, img, a[href^=java])").await, 0);
            assert_eq!(page.script("return window.ran", vec![]).await, Value::Null);
        };
        page.drop_file("own.txt", OWN_LESSON).await;
        is_harmless().await;
        page.visit(&page.link("#lesson-link").await).await;
        is_harmless().await;
        let (_, saved) = page.download(&["#open-lesson-menu", "#save-lesson"]).await;
        assert!(!String::from_utf8(saved).unwrap().contains("secret"));
        page.follow("lesson=rounding").await;
        assert_eq!(page.text("#lesson h2").await, "Rounding");

        page.drop_file("bad.md", &OWN_LESSON.replace("kernels", "kettles")).await;
        assert!(page.text("#notice").await.starts_with("bad.md:19: "));
        page.follow(&format!("lesson={}own.md", host.address)).await;
        assert!(page.text("#notice").await.contains("another site"));
        page.visit(&format!("{}#lesson=own.md", host.address)).await;
        is_harmless().await;
        page.settle().await;
        assert_eq!(page.0.current_url().await.unwrap().fragment(), Some("lesson=own.md"));
    });
}

#[test]
fn each_student_has_numbers_and_work_of_their_own() {
    with_page(async |page| {
        let text = course().iter().find(|(id, _)| *id == "practice-pools").unwrap().1;
        let program = |name| Lesson::parse(text, millpond_lessons::seed_of(name)).unwrap().program;
        page.follow("lesson=practice-pools").await;
        page.keys("#student", &format!("Ada{}", Key::Enter)).await;
        page.press("#run-and-see").await;
        assert_eq!(page.value("#source").await, program("ada"));
        page.run("print('by Ada')").await;
        page.follow("lesson=practice-pools&seed=bob").await;
        assert!(page.value("#source").await == program("bob") && program("bob") != program("ada"));
        page.follow("lesson=practice-pools").await;
        assert_eq!(page.text("#output").await, "by Ada\n");
    });
}

#[test]
fn links_and_progress_of_version_1_open() {
    with_page(async |page| {
        let links = read("tests/data/links-v1.txt");
        let [moment, lesson] = links.lines().collect::<Vec<_>>()[..] else {
            panic!("two links are frozen")
        };
        page.follow(moment).await;
        assert_eq!([page.value("#allocator").await, page.value("#memory").await], ["bfc", "1 GiB"]);
        assert_eq!(
            [page.value("#schedule-text").await, page.value("#trial-allocator").await],
            ["random:7", "caching"]
        );
        assert!(
            page.text("#position").await.starts_with("step 3 of")
                && page.text("#selection").await.starts_with("x: ")
        );
        page.follow(lesson).await;
        assert_eq!(page.text("#lesson h2").await, "Frozen");

        page.drop_file("progress.json", &read("tests/data/progress-v1.json")).await;
        assert!(page.text("#tally").await.starts_with("1 of"));
        page.follow("lesson=rounding").await;
        assert_eq!(
            [page.text("#output").await, page.value("#answer-0").await],
            ["kept\n", "10 KiB"]
        );
        assert_eq!(
            (page.count(".hint").await, page.value("#memory").await),
            (1, "1 GiB".to_owned())
        );
    });
}

#[test]
fn every_link_of_the_lecture_plans_leads_somewhere() {
    with_page(async |page| {
        page.follow("course").await;
        let all = "return [...document.querySelectorAll('#for-instructors \
            a:not([data-term])')].map((link) => link.hash)";
        let links: Vec<String> = serde_json::from_value(page.script(all, vec![]).await).unwrap();
        assert!(links.len() >= 18);
        for link in links {
            page.follow(&link).await;
            assert_eq!(
                (page.count("#notice").await, page.count("#lesson, #program, #verdict").await > 0),
                (0, true),
                "{link}"
            );
        }
    });
}

#[test]
fn a_comparison_goes_on_past_a_failure_and_a_clicker_steps_it() {
    with_page(async |page| {
        page.follow("example=3&present").await;
        page.click("#open-view").await;
        page.press("#compare").await;
        assert!(page.text("#side-a .bad").await.contains("OutOfMemoryError"));
        assert_eq!(page.text("#side-b .good").await, "Runs to its end");
        assert!(page.text("#other-sentence").await.starts_with("B: The run is over"));
        page.keys(
            "#scrubber",
            &format!("{}{}{}{}", Key::Home, Key::PageDown, Key::PageDown, Key::PageUp),
        )
        .await;
        assert!(page.text("#position").await.starts_with("step 1 of"));
        page.keys("#scrubber", "b").await;
        page.click("#blank").await;
        page.keys("#scrubber", &Key::Escape.to_string()).await;
        assert_eq!(page.count(".presenting, #blank").await, 0);
    });
}

#[test]
fn a_picture_is_saved_in_the_chosen_theme() {
    with_page(async |page| {
        page.follow("example=1").await;
        for (theme, paper) in [("#theme-dark", "#171B22"), ("#theme-light", "#FFFFFF")] {
            page.click("#open-view").await;
            page.click(theme).await;
            let (name, svg) = page.download(&["#picture-streams", "#timeline .as-svg"]).await;
            let svg = String::from_utf8(svg).unwrap();
            assert!(
                name == "streams.svg"
                    && svg.contains("stream 1")
                    && svg.lines().nth(1).unwrap().contains(paper),
                "{svg}"
            );
        }
        assert!(
            page.download(&["#picture-memory", "#chart .as-png"]).await.1.starts_with(b"\x89PNG")
        );
    });
}

#[test]
fn an_embedded_page_neither_reads_nor_writes_the_visitors_work() {
    with_page(async |page| {
        page.follow("example=1").await;
        page.run("print('my own work')").await;
        let before = page.stored().await;
        page.visit(&format!("{}#example=1&embed", page.address().await)).await;
        assert!(page.text("#output").await.starts_with("mean of z"));
        page.run("print('scribble')").await;
        assert_eq!((page.stored().await, page.count("#open-share, .note").await), (before, 0));

        page.visit(&page.address().await).await;
        page.drop_file("own.md", OWN_LESSON).await;
        page.find("#lesson").await;
        let notes =
            ("notes.html".to_owned(), format!("<!doctype html>{}", page.link("#iframe").await));
        let host = Host::mirroring(&page.address().await);
        host.contents.lock().unwrap().other_files.push(notes);
        page.0.goto(&format!("{}notes.html", host.address)).await.unwrap();
        page.0.enter_frame(0).await.unwrap();
        page.click("#run-and-see").await;
        page.find("#map canvas").await;
        let fits = "const { scrollWidth, scrollHeight } = document.documentElement;
            return [scrollWidth <= innerWidth && scrollHeight <= innerHeight, \
            location.hash.slice(0, 4)]";
        assert_eq!(page.script(fits, vec![]).await, serde_json::json!([true, "#v1="]));
    });
}

#[test]
fn no_way_out_of_a_lesson_or_a_link_writes_over_other_work() {
    with_page(async |page| {
        page.follow("program=My%20program").await;
        page.run("print('mine')").await;
        let link = page.link("#link").await;
        page.follow("lesson=rounding").await;
        page.drop_file("lab.rep", "1\n1\na 0 72\n").await;
        page.find("#trace").await;
        page.press("#program header button").await;
        assert_eq!(page.value("#source").await, "print('mine')");

        page.follow("lesson=rounding").await;
        page.drop_file("progress.json", &read("tests/data/progress-v1.json")).await;
        page.press(".topics a[href='#lesson=rounding']").await;
        assert_eq!(page.text("#output").await, "kept\n");

        page.visit(&link).await;
        let key = "millpond.v1.text.My program (shared)";
        page.script("localStorage[arguments[0]] = 'from another tab'", vec![key.into()]).await;
        page.run("print('edited')").await;
        let stored = page.stored().await;
        assert_eq!(
            [&stored[key], &stored[format!("{key} (2)")]],
            ["from another tab", "print('edited')"]
        );
    });
}
