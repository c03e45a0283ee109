//! What finding hazards adds to a run, and how that grows with the run's length.

use millpond_script::{Options, run};
use std::time::Instant;

const PRELUDE: &str =
    "import torch\nmain, side = torch.cuda.current_stream(), torch.cuda.Stream()\n";
const WORKLOADS: [(&str, &str); 3] = [
    (
        "two streams, blocks reused",
        "live = [None] * 200
for i in range(TURNS):
    x = torch.ones(16 + i * 37 % 400, device='cuda')
    side.wait_stream(main)
    with side: live[i * 7 % 200] = x * 2
    x.record_stream(side)",
    ),
    (
        "a race on every turn",
        "x = torch.ones(8, device='cuda')\nfor i in range(TURNS):\n    x += 1\n    \
         with side: x *= 2",
    ),
    (
        "one column at a time",
        "x = torch.zeros(4, TURNS, device='cuda')\nfor i in range(TURNS):\n    x[:, i] += 1",
    ),
];

fn median_milliseconds(source: &str, finds_hazards: bool) -> f64 {
    let mut options = Options::default();
    options.finds_hazards = finds_hazards;
    options.max_steps = 100_000_000;
    let mut times = [(); 5].map(|()| {
        let start = Instant::now();
        assert_eq!(pollster::block_on(run(source, &options)).report.problem, None);
        start.elapsed().as_secs_f64() * 1e3
    });
    times.sort_by(f64::total_cmp);
    times[2]
}

fn main() {
    println!("{:<28} {:>8} {:>13} {:>11}", "workload", "turns", "unchecked ms", "checked ms");
    for (name, body) in WORKLOADS {
        for turns in [5_000, 50_000] {
            let [unchecked, checked] = [false, true].map(|checks| {
                median_milliseconds(&format!("{PRELUDE}TURNS = {turns}\n{body}"), checks)
            });
            println!("{name:<28} {turns:>8} {unchecked:>13.1} {checked:>11.1}");
        }
    }
}
