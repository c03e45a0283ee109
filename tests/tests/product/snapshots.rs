//! Real jobs in the page, and runs written as snapshots.

use millpond_files::{Job, Question, Verdict, write_snapshot};
use millpond_tests::browser::{Page, with_page};
use millpond_tests::{look_everywhere, millpond, read, root, run};
use serde_json::json;

/// Opens a file of `tests/data/failures`, and waits for its verdict.
async fn open_recorded(page: &Page, name: &str) {
    let drop = "const dataTransfer = new DataTransfer(); dataTransfer.items.add(new File([new \
        Uint8Array(arguments[0])], arguments[1]));
        document.querySelector('main').dispatchEvent(new DragEvent('drop', { dataTransfer, \
        bubbles: true, cancelable: true }));
        while (!document.querySelector('#job')?.textContent.startsWith(arguments[1]) || \
        !document.querySelector('#verdict'))
            await new Promise((resolve) => setTimeout(resolve, 20))";
    let file = std::fs::read(root().join("tests/data/failures").join(name)).unwrap();
    page.script(drop, vec![json!(file), json!(name)]).await;
    page.settle().await;
}

/// Replaces what a field holds, and leaves it.
async fn fill(page: &Page, field: &str, text: &str) {
    page.paste_into(field, text).await;
    let leave = "document.querySelector(arguments[0]).dispatchEvent(new Event('change', { bubbles: \
        true }))";
    page.script(leave, vec![json!(field)]).await;
    page.settle().await;
}

#[test]
fn a_job_that_is_too_big_is_promised_nothing() {
    with_page(async |page| {
        open_recorded(&page, "needs_5.8GiB_on_2.5GiB.pickle.gz").await;
        page.click("#search-settings").await;
        let table = page.text("#ranking").await;
        assert!(
            table.contains("Needs at least") && table.contains("gets past this request, with "),
            "{table}"
        );
        let verdict = page.text("#verdict").await;
        assert!(verdict.starts_with("Full") && verdict.contains("needs at least"), "{verdict}");
        page.click("#ranking button").await;
        assert!(page.text("#outcome").await.contains("gets past this request"));
        assert_eq!(page.count("#shell, #ranking .good, #outcome.good").await, 0);
        let everything = page.text("#jobs").await.to_lowercase();
        assert!(
            !everything.contains("fits") && !everything.contains("smallest device"),
            "{everything}"
        );
    });
}

#[test]
fn the_card_to_try_is_not_the_card_that_the_job_had() {
    with_page(async |page| {
        open_recorded(&page, "training_1_oom.pickle.gz").await;
        fill(&page, "#capacity", "8").await;
        assert_eq!(page.text("#capacity-read").await, "= 8 GiB");
        page.click("#replay").await;
        assert_eq!(page.text("#outcome").await, "Fails");
        fill(&page, "#capacity", "").await;

        fill(&page, "#card", "4GB").await;
        let verdict = page.text("#verdict").await;
        let shortfall = "Card too small A card of 4 GiB is too small: the job needs at least 6.78 \
            GiB, which is 2.78 GiB more.";
        assert!(verdict.starts_with(shortfall), "{verdict}");
        fill(&page, "#card", "24").await;
        assert_eq!(page.text("#card-read").await, "= 24 GiB");
        let verdict = page.text("#verdict").await;
        assert!(
            verdict.contains("On a card of 24 GiB the job gets past this request"),
            "{verdict}"
        );
        assert!(verdict.contains("context takes"), "{verdict}");
        page.click("#replay").await;
        assert!(page.text("#outcome").await.contains("gets past this request"));
    });
}

#[test]
fn a_survived_failure_and_a_pasted_error_get_their_own_headlines() {
    with_page(async |page| {
        open_recorded(&page, "recovered.pickle").await;
        assert!(page.text("#verdict").await.starts_with("Survived a failure"));
        page.click("#close-job").await;
        page.paste_into(
            "#pasted",
            "> XlaRuntimeError: RESOURCE_EXHAUSTED: Out of mem\n\
             > ory while trying to allocate 1,50GiB.",
        )
        .await;
        page.click("#explain-pasted").await;
        let verdict = page.text("#verdict").await;
        assert!(
            verdict.contains("1.5 GiB") && verdict.contains("TF_CPP_MIN_LOG_LEVEL=0"),
            "{verdict}"
        );
    });
}

#[test]
fn piling_up_and_no_stack_say_only_what_the_file_shows() {
    with_page(async |page| {
        open_recorded(&page, "leak_in_five_steps.pickle.gz").await;
        assert!(page.text("#leak").await.starts_with("Memory piles up at train.py:13"));
        assert!(page.text("#no-stack").await.contains("backward pass"));
        assert!(page.text("#culprits").await.contains("no stack: the backward pass"));
        page.click("#show-piles").await;
        assert!(page.text("#piles tbody").await.starts_with("train.py:13 in train40 MiB"));
        open_recorded(&page, "steady_from_mid_run.pickle.gz").await;
        assert_eq!(page.text("#piles").await, "Nothing piles up.");

        let frames = json!([{ "filename": "train.py", "line": 1, "name": "build" }]);
        let block = json!({ "size": 2 << 20, "state": "active_allocated", "frames": frames });
        let file = json!({
            "segments": [{ "address": 1 << 30, "total_size": 2 << 20, "blocks": [block] }],
        });
        page.click("#close-job").await;
        page.drop_file("state.json", &file.to_string()).await;
        page.click("#show-piles").await;
        assert!(page.text("#piles").await.contains("no history"));
    });
}

#[test]
fn a_failed_run_is_dropped_explained_and_cured() {
    with_page(async |page| {
        open_recorded(&page, "training_2_oom.pickle.gz").await;
        assert!(page.text("#verdict").await.starts_with("Fragmented"));
        assert_eq!(
            page.text("#agreement").await,
            "Millpond predicts 651 of the 651 recorded addresses."
        );
        page.click("#replay").await;
        assert_eq!(page.text("#outcome").await, "Fails");
        page.click("#search-settings").await;
        assert_eq!(
            page.text("#shell").await,
            "export PYTORCH_CUDA_ALLOC_CONF='expandable_segments:True'"
        );
        page.click("#ranking button").await;
        assert!(page.text("#outcome.plain").await.starts_with("It gets past this request, with "));

        page.click("#close-job").await;
        page.paste_into("#pasted", "Traceback: nothing to do with memory").await;
        page.click("#explain-pasted").await;
        assert!(page.text("#problem").await.starts_with("Pasted text: "));
    });
}

#[test]
fn a_broken_or_cancelled_file_leaves_the_open_job() {
    with_page(async |page| {
        page.follow("snapshots").await;
        page.click("#sample-fragmented").await;
        page.click("#replay").await;
        page.keys("#find-frame", "train").await;
        let shown = async || {
            page.settle().await;
            let texts = [page.text("#verdict").await, page.text("#outcome").await];
            (
                texts,
                page.value("#job").await,
                page.value("#find-frame").await,
                page.0.current_url().await.unwrap(),
            )
        };
        let before = shown().await;
        for name in ["cut.json", "other.log"] {
            page.drop_file(name, r#"{"segments": ["#).await;
            let wait =
                "while (!document.querySelector('#problem')?.textContent.startsWith(arguments[0]))
                await new Promise((resolve) => setTimeout(resolve, 20))";
            page.script(wait, vec![json!(name)]).await;
            assert!(page.text("#problem").await.ends_with("The earlier job is still open."));
            assert_eq!(shown().await, before);
        }
        // The button is clicked as it appears, before the worker can answer.
        let cancel = "new MutationObserver((_, observer) => { const button = \
            document.querySelector('#cancel');
            if (button) { observer.disconnect(); button.click() } }).observe(document.body, { \
            childList: true, subtree: true })";
        page.script(cancel, vec![]).await;
        page.choose("#job", "leak").await;
        assert_eq!((shown().await, page.count("#problem").await), (before, 0));
        page.0.back().await.unwrap();
        page.settle().await;
        assert_eq!(page.value("#job").await, "fragmented");

        // Further questions go to the job that is shown.
        page.click("#search-settings").await;
        assert!(page.text("#shell").await.starts_with("export "));
        page.click("#close-job").await;
        page.settle().await;
        assert_eq!(page.count("#diagnosis").await, 0);
    });
}

#[test]
fn a_leak_is_found_by_its_pile_its_difference_and_its_frames() {
    with_page(async |page| {
        page.follow("snapshots").await;
        page.click("#sample-message").await;
        assert!(page.text("#assumptions").await.contains("likely rather than certain"));
        page.0.back().await.unwrap();
        page.click("#sample-leak").await;
        assert!(page.text("#verdict").await.starts_with("Full"));
        page.click("#show-piles").await;
        assert_eq!(
            (page.text("#piles button").await.as_str(), page.count("#piles button").await),
            ("train.py:18 in predict", 1)
        );
        page.click("#show-difference").await;
        page.click("#first").await;
        page.click("#mark").await;
        page.click("#to-failure").await;
        assert_eq!(page.count("#changes tbody tr").await, 3);
        page.click("#show-stacks").await;
        page.keys("#find-frame", "load_w").await;
        assert_eq!(page.text("#holdings tbody td").await, "train.py:9 in load_weights");
        let (_, trace) = page.download(&["#save-trace"]).await;
        assert!(trace.len() > 1_000 && !String::from_utf8(trace).unwrap().contains("predict"));
    });
}

#[test]
fn frame_names_stay_text() {
    let frames = json!([
        {
            "filename": "<img src=x onerror='window.ran=1'>",
            "line": 1,
            "name": "<script>ran=1&</script>",
        },
    ]);
    let block = json!({
        "address": 1 << 30,
        "size": 2 << 20,
        "requested_size": 2 << 20,
        "state": "active_allocated",
        "frames": frames,
    });
    let segment = json!({
        "device": 0,
        "address": 1 << 30,
        "total_size": 2 << 20,
        "stream": 0,
        "segment_type": "large",
        "blocks": [block],
    });
    let file = json!({ "segments": [segment], "device_traces": [[]] }).to_string();
    let flame = millpond("explain", "job.json", &file, &["--svg", "."]).folder;
    let flame = std::fs::read_to_string(flame.path().join("flame.svg")).unwrap();
    assert!(flame.contains("&lt;img") && !flame.contains("<img") && !flame.contains("<script"));
    with_page(async |page| {
        page.drop_file("job.json", &file).await;
        page.click("#holdings button").await;
        assert!(page.text("#stacks pre").await.contains("<script>ran=1&</script>"));
        assert_eq!(page.count("#app :is(img, script)").await, 0);
    });
}

#[test]
fn an_exported_run_names_the_line_that_pins_its_segment() {
    let source = read("tests/data/scenarios/pinned_segment.py");
    let line = source.lines().position(|line| line.starts_with("survivor")).unwrap() + 1;
    let ran =
        millpond("run", "pinned.py", &source, &["--memory", "20GiB", "--snapshot", "run.pickle"]);
    let found = millpond(
        "explain",
        "run.pickle",
        std::fs::read(ran.folder.path().join("run.pickle")).unwrap(),
        &["--json"],
    )
    .json();
    let site = format!("pinned.py:{line} in <module>");
    assert_eq!(
        (&found["verdict"], &found["culprits"][0]["site"]),
        (&json!("fragmented"), &json!(site))
    );
    assert!(found["summary"].as_str().unwrap().contains(&format!("Blocks from {site} pin")));
}

#[test]
fn the_samples_fail_as_their_titles_say() {
    for (name, verdict, is_curable) in
        [("fragmented", Verdict::Fragmented, true), ("leak", Verdict::Full, false)]
    {
        let ran = run(&read(format!("examples/jobs/{name}.py")));
        let job = Job::read(
            &mut &write_snapshot(&ran.recording, &ran.report.settings, "train.py")[..],
            None,
        )
        .unwrap();
        let mut question = Question::default();
        question.searches = true;
        let found = job.explain(&question, &|_| {}).unwrap();
        assert_eq!(
            (found.verdict, found.is_trusted, found.shell.is_some()),
            (verdict, true, is_curable)
        );
        look_everywhere(job.record(&question.settings).unwrap().unwrap());
    }
}
