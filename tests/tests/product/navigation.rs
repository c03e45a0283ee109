//! Moving between the parts of the page.

use millpond_tests::browser::with_page;

/// A fragment, and what only that place has.
const PLACES: [(&str, &str); 5] = [
    ("course", "#course"),
    ("lesson=practice-pools", "#lesson"),
    ("example=1", "main:not(.with-lesson) #program"),
    ("sample=message", "#jobs"),
    ("matrices", "#workbench"),
];

#[test]
fn every_part_opens_from_every_other_over_a_dialog() {
    with_page(async |page| {
        for (from, _) in PLACES {
            for (to, mark) in PLACES.into_iter().filter(|(to, _)| *to != from) {
                page.follow(&format!("{from}&term=block")).await;
                assert_eq!(page.count("dialog[open]").await, 1, "{from}");
                page.follow(to).await;
                let found = [
                    page.count(mark).await,
                    page.count("main").await,
                    page.count("dialog[open]").await,
                ];
                assert_eq!(found, [1, 1, 0], "{from} to {to}");
            }
        }
    });
}
