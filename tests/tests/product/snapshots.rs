//! Real jobs in the page, and runs written as snapshots.

use millpond_files::{Job, Question, Verdict, write_snapshot};
use millpond_tests::browser::with_page;
use millpond_tests::{look_everywhere, millpond, read, root, run};
use serde_json::json;

#[test]
fn a_failed_run_is_dropped_explained_and_cured() {
    with_page(async |page| {
        let drop = "const dataTransfer = new DataTransfer(); dataTransfer.items.add(new File([new Uint8Array(arguments[0])], 'job'));
            document.querySelector('main').dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }))";
        page.script(
            drop,
            vec![json!(std::fs::read(root().join("tests/data/failures/training_2_oom.pickle.gz")).unwrap())],
        )
        .await;
        assert!(page.text("#verdict").await.starts_with("Fragmented"));
        assert_eq!(page.text("#agreement").await, "Millpond predicts 651 of the 651 recorded addresses.");
        page.click("#replay").await;
        assert_eq!(page.text("#outcome").await, "Fails");
        page.click("#search-settings").await;
        assert_eq!(page.text("#shell").await, "export PYTORCH_CUDA_ALLOC_CONF='expandable_segments:True'");
        page.click("#ranking button").await;
        // The real allocator reserved 5,790,236,672 bytes.
        assert_eq!(page.text("#outcome.good").await, "Fits · peak 5.39 GiB");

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
            (texts, page.value("#job").await, page.value("#find-frame").await, page.0.current_url().await.unwrap())
        };
        let before = shown().await;
        for name in ["cut.json", "other.log"] {
            page.drop_file(name, r#"{"segments": ["#).await;
            let wait = "while (!document.querySelector('#problem')?.textContent.startsWith(arguments[0]))
                await new Promise((resolve) => setTimeout(resolve, 20))";
            page.script(wait, vec![json!(name)]).await;
            assert!(page.text("#problem").await.ends_with("The earlier job is still open."));
            assert_eq!(shown().await, before);
        }
        // The button is clicked as it appears, before the worker can answer.
        let cancel = "new MutationObserver((_, observer) => { const button = document.querySelector('#cancel');
            if (button) { observer.disconnect(); button.click() } }).observe(document.body, { childList: true, subtree: true })";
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
    let frames =
        json!([{ "filename": "<img src=x onerror='window.ran=1'>", "line": 1, "name": "<script>ran=1&</script>" }]);
    let block = json!({ "address": 1 << 30, "size": 2 << 20, "requested_size": 2 << 20, "state": "active_allocated", "frames": frames });
    let segment = json!({ "device": 0, "address": 1 << 30, "total_size": 2 << 20, "stream": 0, "segment_type": "large", "blocks": [block] });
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
    let ran = millpond("run", "pinned.py", &source, &["--memory", "20GiB", "--snapshot", "run.pickle"]);
    let found =
        millpond("explain", "run.pickle", std::fs::read(ran.folder.path().join("run.pickle")).unwrap(), &["--json"])
            .json();
    let site = format!("pinned.py:{line} in <module>");
    assert_eq!((&found["verdict"], &found["culprits"][0]["site"]), (&json!("fragmented"), &json!(site)));
    assert!(found["summary"].as_str().unwrap().contains(&format!("Blocks from {site} pin")));
}

#[test]
fn the_samples_fail_as_their_titles_say() {
    for (name, verdict, is_curable) in [("fragmented", Verdict::Fragmented, true), ("leak", Verdict::Full, false)] {
        let ran = run(&read(format!("examples/jobs/{name}.py")));
        let job = Job::read(&mut &write_snapshot(&ran.recording, &ran.report.settings, "train.py")[..], None).unwrap();
        let mut question = Question::default();
        question.searches = true;
        let found = job.explain(&question, &|_| {}).unwrap();
        assert_eq!((found.verdict, found.is_trusted, found.shell.is_some()), (verdict, true, is_curable));
        look_everywhere(job.record(&question.settings).unwrap().unwrap());
    }
}
