//! A second run, or a found schedule, gives no false comfort.

use millpond_tests::browser::{Page, with_page};

async fn compare(page: &Page) {
    page.click("#open-view").await;
    page.press("#compare").await;
}

#[test]
fn the_toolbar_sets_both_sides_until_b_says_otherwise() {
    with_page(async |page| {
        page.run("import torch\nx = torch.empty(3 * 2**28, device='cuda')\nprint('fits')").await;
        compare(&page).await;
        page.retype("#memory", "2 GiB").await;
        for side in ["#side-a .bad", "#side-b .bad", "#problem-b"] {
            assert!(page.text(side).await.contains("OutOfMemoryError"), "{side}");
        }
        page.retype("#trial-memory", "2 GiB").await;
        page.retype("#trial-memory", "4 GiB").await;
        assert_eq!([page.text("#output").await, page.text("#output-b").await], ["", "fits\n"]);
    });
}

#[test]
fn b_shows_its_own_hazards() {
    with_page(async |page| {
        page.follow("example=10").await;
        compare(&page).await;
        page.choose("#allocator", "direct").await;
        page.choose("#trial-allocator", "caching").await;
        assert_eq!(
            [page.text("#side-a .outcome b").await, page.text("#side-b .outcome b").await],
            ["Runs to its end", "Ends with 1 hazard"]
        );
        assert!(page.text("#console-b .hazard").await.starts_with("reuse-race"));
    });
}

#[test]
fn a_found_schedule_outlasts_an_edit() {
    with_page(async |page| {
        page.follow("example=10").await;
        page.click(".hazard .happen").await;
        page.press("#search .panel:last-child .adopt").await;
        let program = page.value("#source").await;
        page.run(&format!("{program}print('end')")).await;
        assert_eq!(
            (page.text("#output").await.as_str(), page.count(".hazard").await),
            ("0.0\nend\n", 1)
        );

        page.run("print('another program')").await;
        assert_eq!(page.text("#output").await, "another program\n");
        page.run(&program.replace("# x.record_stream", "x.record_stream")).await;
        assert_eq!(
            (page.text("#output").await.as_str(), page.count(".hazard, #problem").await),
            ("2048.0\n", 0)
        );
        page.run(&program).await;
        assert_eq!(page.text("#output").await, "0.0\n");
    });
}

#[test]
fn a_long_list_of_hazards_says_that_it_is_cut() {
    with_page(async |page| {
        let race = "x = torch.ones(9, device='cuda'); kept.append(x)\n\
            with torch.cuda.stream(side): x += 1\n";
        page.run(&format!(
            "import torch\nside, kept = torch.cuda.Stream(), []\n{}",
            race.repeat(23)
        ))
        .await;
        assert_eq!(page.count(".hazard").await, 20);
        assert_eq!(page.text(".rest").await, "These are the first 20 of 23 hazards.");
    });
}

#[test]
fn a_program_that_fails_is_not_called_safe() {
    with_page(async |page| {
        page.follow("example=10").await;
        let program = page.value("#source").await;
        for (broken, cause) in [
            (format!("{program}x = ("), "SyntaxError"),
            (program.replace("# x.record_stream", "x.record_steam"), "record_steam"),
        ] {
            page.run(&broken).await;
            page.press("#explore").await;
            assert_eq!(
                page.text("#search h2").await,
                "The program fails, so it could not be searched."
            );
            assert!(page.text("#search-failure").await.contains(cause));
            page.click("#close-search").await;
        }
    });
}
