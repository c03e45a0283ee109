//! Times a large snapshot natively beside Python, and in the page beside PyTorch's viewer.
//!
//! The arguments are the snapshot and, for the peers to be timed, a bundle of the viewer. Memory is
//! read from Linux.

use fantoccini::wd::TimeoutConfiguration;
use millpond_tests::PROGRAM;
use millpond_tests::browser::{Browser, Page, with_page_in};
use millpond_tests::measuring::{renderer_mebibytes, time_command};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// Each is in a new browser.
const ROUNDS: u32 = 5;

/// Times from the choice of a file until `arguments[0]` is there and a frame has been drawn.
const WATCH: &str =
    "window.shown = new Promise((resolve) => addEventListener('change', async () => {
    const start = performance.now();
    while (!document.querySelector(arguments[0])) await new Promise((resolve) => \
     setTimeout(resolve, 5));
    requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
}, { capture: true, once: true }))";

const FRAMES: &str = "
    const find = (selector) => document.querySelector(selector);
    const turn = () => new Promise((resolve) => { const c = new MessageChannel(); \
    c.port1.onmessage = resolve; c.port2.postMessage(0); });
    const time = async (change) => {
        const times = [];
        for (let frame = 0; frame < 200; frame++) {
            await new Promise(requestAnimationFrame);
            await turn();
            const [before, start] = [find('#live canvas').toDataURL(), performance.now()];
            change(frame);
            for (let microtask = 0; microtask < 5; microtask++) await 0;
            document.body.offsetHeight;
            document.querySelectorAll('canvas').forEach((canvas) => \
    canvas.getContext('2d').getImageData(0, 0, 1, 1));
            times.push(performance.now() - start);
            if (before === find('#live canvas').toDataURL()) throw `frame ${frame} was not drawn`;
        }
        times.sort((a, b) => a - b);
        return `${times[100].toFixed(1)} ms (95th percentile ${times[189].toFixed(1)} ms)`;
    };
    const scrub = await time((frame) => {
        find('#scrubber').value = Math.round((find('#scrubber').max * (frame + 3)) / 210);
        find('#scrubber').dispatchEvent(new Event('input', { bubbles: true }));
    });
    const zoom = await time(() => find('#live canvas').dispatchEvent(new WheelEvent('wheel', { \
    deltaY: -10, clientX: 900, clientY: 200, cancelable: true })));
    return `${find('#scrubber').max} steps; ${find('#agreement').textContent} Scrubbing ${scrub}; \
    zooming ${zoom}`";

const FEED_THE_VIEWER: &str =
    "const input = Object.assign(document.createElement('input'), { type: 'file', id: 'file' });
    input.onchange = () => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(input.files[0]);
        document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, cancelable: true }));
    };
    document.body.append(input)";

async fn time_opening(page: &Page, name: &str, file: &Path, picture: &str) {
    let patience = Some(Duration::from_secs(600));
    page.0.update_timeouts(TimeoutConfiguration::new(patience, patience, None)).await.unwrap();
    let idle = renderer_mebibytes();
    page.script(WATCH, vec![picture.into()]).await;
    page.open_file(file).await;
    let seconds = page.script("return window.shown", vec![]).await.as_f64().unwrap();
    println!(
        "{name}: first picture in {seconds:.2} s; renderer at most {} MiB, from {idle} MiB",
        renderer_mebibytes()
    );
}

fn main() {
    let file = std::fs::canonicalize(std::env::args().nth(1).expect("name a snapshot")).unwrap();
    let what_if = "--what-if=expandable_segments:True";
    time_command(
        "explain, with one what-if",
        Command::new(&*PROGRAM).args(["explain", what_if]).arg(&file),
    );
    for round in 1..=ROUNDS {
        with_page_in(Browser::Chromium(1.0), async |page| {
            time_opening(&page, "Millpond", &file, "#live canvas").await;
            if round == ROUNDS {
                println!("{}", page.script(FRAMES, vec![]).await.as_str().unwrap());
            }
        });
    }
    let Some(viewer) = std::env::args().nth(2).map(|path| std::fs::read_to_string(path).unwrap())
    else {
        return;
    };
    let load = "import pickle, sys, os; kept = pickle.load(open(sys.argv[1], 'rb')); os._exit(0)";
    time_command("Python, only to load it", Command::new("python3").args(["-c", load]).arg(&file));
    with_page_in(Browser::Chromium(1.0), async |page| {
        page.0.goto("about:blank").await.unwrap();
        page.script(&viewer, vec![]).await;
        page.script(FEED_THE_VIEWER, vec![]).await;
        time_opening(&page, "PyTorch's viewer", &file, "svg polygon").await;
    });
}
