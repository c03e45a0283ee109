//! Times the first visit, long runs in the page, and scrubbing through them.

use millpond_tests::browser::{Browser, with_page_in};
use millpond_tests::host::Host;

const WORKLOADS: [(&str, &str); 2] = [
    (
        "kernels on two streams",
        "import torch
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
live = [None] * 200
for i in range(7_200):
    x = torch.ones(16 + i * 37 % 4000, device='cuda')
    side.wait_stream(main)
    with torch.cuda.stream(side):
        live[i * 7 % 200] = x * 2
    x.record_stream(side)",
    ),
    (
        "100,000 live blocks",
        "import torch\n\
         live = [torch.empty(1 + i * 37 % 4000, device='cuda') for i in range(100_000)]",
    ),
];

const FIRST_EXAMPLE: &str =
    "while (!document.querySelector('#chart canvas')) await new Promise((resolve) => \
     setTimeout(resolve, 2));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now()";

/// Each frame includes the browser's layout and its painting of the canvases, which reading a pixel
/// forces.
const MEASURE: &str = "
    const find = (selector) => document.querySelector(selector);
    const turn = () => new Promise((resolve) => { const c = new MessageChannel(); \
    c.port1.onmessage = resolve; c.port2.postMessage(0); });
    const paint = () => { document.body.offsetHeight; \
    document.querySelectorAll('canvas').forEach((c) => c.getContext('2d').getImageData(0, 0, 1, \
    1)); };
    const median = (times) => times.sort((a, b) => a - b)[times.length >> 1].toFixed(1);
    const runs = [], frames = [];
    for (let round = 0; round < 5; round++) {
        const start = performance.now();
        find('#run').click();
        do await new Promise((resolve) => setTimeout(resolve, 2)); while \
    (find('#program').ariaBusy === 'true');
        paint();
        runs.push(performance.now() - start);
    }
    const scrubber = find('#scrubber');
    for (let frame = 0; frame < 200; frame++) {
        await new Promise(requestAnimationFrame);
        await turn();
        const start = performance.now();
        scrubber.value = Math.round((scrubber.max * frame) / 199);
        scrubber.dispatchEvent(new Event('input', { bubbles: true }));
        for (let microtask = 0; microtask < 5; microtask++) await 0;
        if (!find('#position').textContent.startsWith(`step \
    ${Number(scrubber.value).toLocaleString('en')} `)) throw 'the frame was not drawn';
        paint();
        frames.push(performance.now() - start);
    }
    return `${scrubber.max} steps; run ${median(runs)} ms; frame ${median(frames)} ms (95th \
    percentile ${frames[189].toFixed(1)} ms)`";

fn main() {
    with_page_in(Browser::Chromium(1.0), async |page| {
        // Each visit is to a new origin, which the browser has nothing of.
        let mut firsts = Vec::new();
        for host in [(); 5].map({
            let site = page.address().await;
            move |()| Host::mirroring(&site)
        }) {
            page.0.goto("about:blank").await.unwrap();
            page.0.goto(&host.address).await.unwrap();
            firsts.push(page.script(FIRST_EXAMPLE, vec![]).await.as_f64().unwrap());
        }
        firsts.sort_by(f64::total_cmp);
        println!("first example: {:.0} ms", firsts[2]);
        page.settle().await;
        for (name, source) in WORKLOADS {
            page.run(source).await;
            println!("{name}: {}", page.script(MEASURE, vec![]).await.as_str().unwrap_or_default());
        }
    });
}
