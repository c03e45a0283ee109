//! Times the page's inverse, by its own panel, and then the peers' in the same tab. The argument is
//! their bundle.

use fantoccini::wd::TimeoutConfiguration;
use millpond_tests::browser::{Browser, with_page_in};
use std::time::Duration;

const ROWS: &str = "return [...document.querySelectorAll('#speed tbody tr')].map((row) => \
    [...row.cells].map((cell) => +cell.textContent))";

fn main() {
    let peers =
        std::fs::read_to_string(std::env::args().nth(1).expect("name the peers' bundle")).unwrap();
    with_page_in(Browser::Chromium(1.0), async |page| {
        page.0
            .update_timeouts(TimeoutConfiguration::new(Some(Duration::from_secs(600)), None, None))
            .await
            .unwrap();
        page.click("#show-matrices").await;
        page.click("#measure").await;
        page.find("#speed[aria-busy=false]").await;
        println!("{}", page.text("#speed header .quiet").await);
        let ours: Vec<[f64; 4]> = serde_json::from_value(page.script(ROWS, vec![]).await).unwrap();
        page.script(&peers, vec![]).await;
        println!(
            "| Batch × n | wasm | jax-js wasm | ml-matrix | Lead | WebGPU | jax-js WebGPU | Lead \
             |\n|---{}|",
            "|--:".repeat(7)
        );
        for &[batch, n, cpu, gpu] in &ours[..4] {
            let time = async |peer: &str| {
                page.script(
                    "return timePeer(...arguments)",
                    vec![peer.into(), batch.into(), n.into()],
                )
                .await
                .as_f64()
                .unwrap()
            };
            let wasm = time("wasm").await;
            let plain = time("ml-matrix").await;
            let webgpu = time("webgpu").await;
            let cpu_lead = wasm.min(plain) / cpu;
            let gpu_lead = webgpu / gpu;
            println!(
                "| {batch} × {n} | {cpu:.2} | {wasm:.1} | {plain:.1} | {cpu_lead:.0}× | {gpu:.1} | \
                 {webgpu:.0} | {gpu_lead:.0}× |"
            );
        }
    });
}
