//! Well-formed snapshots that contradict themselves. Their addresses collide, which changing bytes
//! seldom achieves.

#![no_main]

use serde_json::{Value, json};

const MIB: u64 = 1 << 20;
const CONFS: [&str; 4] =
    ["", "expandable_segments:True", "max_split_size_mb:21", "roundup_power2_divisions:2"];
const STATES: [&str; 3] = ["active_allocated", "active_pending_free", "inactive"];
const ACTIONS: [&str; 8] = [
    "alloc",
    "free_requested",
    "free_completed",
    "segment_alloc",
    "segment_free",
    "segment_map",
    "segment_unmap",
    "oom",
];

/// The high bits choose a unit, and the low ones say how many.
fn amount(byte: u8) -> u64 {
    [1, 512, MIB / 2, MIB, 2 * MIB, 20 * MIB, 1 << 30, 1 << 35][usize::from(byte >> 5)]
        * u64::from(byte & 31)
}

fn snapshot(conf: u8, rows: &[[u8; 4]]) -> Value {
    let mut segments = Vec::<Value>::new();
    let mut history = Vec::new();
    for &[kind, address, size, other] in rows {
        let address = amount(address);
        let size = amount(size);
        let stream = other & 1;
        let choice = usize::from(other >> 1);
        let frames = [json!({"filename": "job.py", "name": "f", "line": choice % 3})];
        match (
            usize::from(kind % 12),
            segments.last_mut().and_then(|last| last["blocks"].as_array_mut()),
        ) {
            (action @ ..8, _) => history.push(json!({
                "action": ACTIONS[action],
                "addr": address,
                "device_free": address,
                "size": size,
                "stream": stream,
                "frames": frames,
            })),
            (8, Some(blocks)) => blocks.push(json!({
                "address": address,
                "size": size,
                "state": STATES[choice % 3],
            })),
            (9 | 10, Some(blocks)) => blocks.push(json!({
                "size": size,
                "requested_size": address,
                "state": STATES[choice % 3],
                "frames": frames,
            })),
            _ => segments.push(json!({
                "address": address, "total_size": size, "stream": stream, "blocks": [],
                "segment_type": if choice % 2 == 0 { "large" } else { "small" },
            })),
        }
    }
    let settings = json!({"PYTORCH_CUDA_ALLOC_CONF": CONFS[usize::from(conf) % CONFS.len()]});
    json!({"segments": segments, "device_traces": [history], "allocator_settings": settings})
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&conf, rows)) = bytes.split_first() else { return };
    let text = snapshot(conf, rows.as_chunks().0).to_string();
    if std::env::var_os("MILLPOND_PRINT_SNAPSHOT").is_some() {
        println!("{text}");
    }
    millpond_fuzz::explain(text.as_bytes());
});
