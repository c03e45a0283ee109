//! Whatever holds a program holds all of it, and loses none of it. The files in `data` are frozen.

use super::{new_file, open, shown, tab, tabs};
use crate::saved_work::{MISS_THE_RETURN, wait_for_saved};
use millpond_lessons::Submission;
use millpond_tests::browser::{Page, with_page};
use millpond_tests::read;

const PAIR: [(&str, &str); 2] =
    [("main.py", "import sys, part\nprint(part.N, sys.argv[1:])"), ("part.py", "N = 1")];

async fn forget_all(page: &Page) {
    page.script("localStorage.clear()", vec![]).await;
    page.visit(&page.address().await).await;
}

#[test]
fn saved_work_links_and_progress_of_version_2_open() {
    let links = read("tests/data/links-v2.txt");
    let [moment, work] = links.lines().collect::<Vec<_>>()[..] else { panic!("two are frozen") };
    with_page(async |page| {
        let assert_program = async || {
            assert_eq!(page.text("#output").await, "6 ['--name', 'two words']\n");
            assert_eq!(page.value("#optimiser-steps").await, "2");
        };
        let assert_lesson = async |fragment: &str| {
            page.follow(fragment).await;
            assert_eq!(page.text("#output").await, "kept too\n");
            forget_all(&page).await;
        };
        let stored = read("tests/data/saved-work-v2.json").into();
        page.script("Object.assign(localStorage, JSON.parse(arguments[0]))", vec![stored]).await;
        page.visit(&page.address().await).await;
        assert_program().await;
        assert_lesson("lesson=rounding").await;

        page.follow(moment).await;
        assert_program().await;
        assert_eq!(shown(&page).await, "net/size.py");
        assert_lesson(work).await;

        page.drop_file("progress.json", &read("tests/data/progress-v2.json")).await;
        page.find("#tally").await;
        assert_lesson("lesson=rounding").await;
    });
}

#[test]
fn a_link_and_a_download_bring_everything_back() {
    let folder = tempfile::tempdir().unwrap();
    with_page(async |page| {
        open(&page, &PAIR).await;
        page.retype("#arguments", "'a b'").await;
        page.retype("#optimiser-steps", "7").await;
        let link = page.link("#link").await;
        let (name, archive) = page.download(&["#open-program-menu", "#download-program"]).await;
        assert_eq!(name, "main.zip");
        let file = folder.path().join(name);
        std::fs::write(&file, archive).unwrap();

        for is_link in [true, false] {
            forget_all(&page).await;
            if is_link {
                page.visit(&link).await
            } else {
                page.open_file(&file).await
            }
            page.find(&tab("part.py")).await;
            page.settle().await;
            let shown = [page.text("#output").await, page.value("#optimiser-steps").await];
            assert_eq!(shown, ["1 ['a b']\n", "7"]);
        }
    });
}

#[test]
fn work_on_a_lesson_is_saved_and_handed_in_with_its_files() {
    with_page(async |page| {
        page.follow("lesson=rounding").await;
        page.press("#run-and-see").await;
        page.run(PAIR[0].1).await;
        new_file(&page, "part", "N = 5").await;
        page.retype("#arguments", "x").await;
        page.reload().await;
        assert_eq!(page.text("#output").await, "5 ['x']\n");

        let (_, file) = page.download(&["#open-lesson-menu", "#hand-in"]).await;
        let file = String::from_utf8(file).unwrap();
        assert_eq!(Submission::from_json(&file).unwrap().files["part.py"], "N = 5");
        forget_all(&page).await;
        page.drop_file("work.json", &file).await;
        page.find(&tab("part.py")).await;
        page.settle().await;
        assert_eq!(page.text("#output").await, "5 ['x']\n");
    });
}

#[test]
fn tabs_catch_up_on_every_file_or_else_keep_both_programs() {
    with_page(async |page| {
        open(&page, &PAIR).await;
        let elsewhere = async |text: &str| {
            let older = page.open_tab(&format!("{}#program=main.py", page.address().await)).await;
            page.click(&tab("part.py")).await;
            page.run(text).await;
            page.switch_to(older).await;
            wait_for_saved(&page, text).await;
        };
        elsewhere("N = 22").await;
        // A headless window gets no focus.
        page.script("dispatchEvent(new Event('focus'))", vec![]).await;
        page.run("import part\nprint(part.N)").await;
        assert_eq!(
            [page.value("#document").await, page.text("#output").await],
            ["main.py", "22\n"]
        );

        page.script(MISS_THE_RETURN, vec![]).await;
        // A window's listeners run in the order that they were added, and the editor adds its own
        // anew for each file.
        page.click(&tab("part.py")).await;
        page.click(&tab("main.py")).await;
        elsewhere("N = 333").await;
        page.run("import part\nprint(-part.N)").await;
        assert!(page.text("#notice").await.contains("Both texts are kept"));
        for (document, output) in [("main.py", "333\n"), ("main.py (2)", "-22\n")] {
            page.choose("#document", document).await;
            assert_eq!(page.text("#output").await, output);
        }
    });
}

#[test]
fn a_full_store_keeps_what_it_had_and_the_page_keeps_the_rest() {
    with_page(async |page| {
        page.follow("program=My%20program").await;
        page.run("import part").await;
        let fill = "window.setItem = Storage.prototype.setItem;
            Storage.prototype.setItem = () => { throw new Error('full') }";
        page.script(fill, vec![]).await;
        new_file(&page, "part", "print('unsaved')").await;
        assert_eq!(page.stored().await["millpond.v1.text.My program"], "import part");
        page.follow("example=2").await;
        page.back().await;
        assert_eq!(page.text("#output").await, "unsaved\n");
        assert!(page.text(".note").await.contains("would not save"));

        page.script("Storage.prototype.setItem = window.setItem", vec![]).await;
        page.run("import part  # again").await;
        assert!(page.stored().await["millpond.v1.text.My program"].is_null());
        page.reload().await;
        assert_eq!(page.text("#output").await, "unsaved\n");
    });
}

#[test]
fn what_a_tab_of_an_earlier_release_saves_under_the_same_name_is_kept() {
    with_page(async |page| {
        open(&page, &PAIR).await;
        page.script("localStorage['millpond.v1.text.main.py'] = 'print(\"old\")'", vec![]).await;
        page.run("print('new')").await;
        page.reload().await;
        assert_eq!((tabs(&page).await.len(), page.text("#output").await.as_str()), (2, "new\n"));
        page.choose("#document", "main.py (other version)").await;
        assert_eq!(page.text("#output").await, "old\n");
    });
}
