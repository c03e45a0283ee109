//! Reading snapshots: however they arrive, and whatever is wrong with them.

use millpond_files::{Explanation, FileError, Job, Verdict};
use serde_json::{Value, json};
use std::io::{self, Read, Write};

const MIB: u64 = 1 << 20;

/// A failed run, whose one segment is pinned by a small block.
fn snapshot() -> Value {
    let base = 0x7f00_0000_0000_u64;
    let frames = json!([{"filename": "données/job.py", "line": 7, "name": "keep"}]);
    let event = |action, size| {
        json!({
            "action": action,
            "addr": base,
            "size": size,
            "stream": 0,
            "frames": frames,
        })
    };
    let history = [
        event("segment_alloc", 100 * MIB),
        event("alloc", 100 * MIB),
        event("free_requested", 100 * MIB),
        event("free_completed", 100 * MIB),
        event("alloc", 2 * MIB),
        json!({"action": "oom", "size": 120 * MIB, "device_free": 50 * MIB}),
    ];
    let blocks = json!([
        {"size": 2 * MIB, "state": "active_allocated", "frames": frames},
        {"size": 98 * MIB, "state": "inactive"},
    ]);
    json!({
        "segments": [{"address": base, "total_size": 100 * MIB, "blocks": blocks}],
        "device_traces": [history],
    })
}

fn opcodes(value: &Value) -> Vec<u8> {
    match value {
        Value::String(text) => {
            [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
        }
        Value::Number(number) => {
            [b"\x8a\x08", &number.as_i64().unwrap().to_le_bytes()[..]].concat()
        }
        Value::Array(items) => {
            [&b"]\x94("[..], &items.iter().flat_map(opcodes).collect::<Vec<_>>(), b"e"].concat()
        }
        Value::Object(members) => {
            let pairs = members
                .iter()
                .flat_map(|(key, value)| [opcodes(&json!(key)), opcodes(value)].concat());
            [&b"}\x94("[..], &pairs.collect::<Vec<_>>(), b"u"].concat()
        }
        _ => b"N".to_vec(),
    }
}

fn pickle(parts: &[&[u8]]) -> Vec<u8> {
    [&b"\x80\x04"[..], &parts.concat(), b"."].concat()
}

fn zipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn every_form() -> [Vec<u8>; 4] {
    let pickled = pickle(&[&opcodes(&snapshot())]);
    let text = snapshot().to_string().into_bytes();
    [zipped(&pickled), zipped(&text), pickled, text]
}

/// Gives at most `chunk` bytes a call, and is interrupted before each, as a pipe may be.
struct Trickle<'a> {
    rest: &'a [u8],
    chunk: usize,
    is_due: bool,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_due = !self.is_due;
        let length = self.chunk.min(buffer.len());
        if self.is_due {
            self.rest.read(&mut buffer[..length])
        } else {
            Err(io::ErrorKind::Interrupted.into())
        }
    }
}

/// All that can be learnt from a file.
fn findings(mut source: impl Read) -> Result<(Explanation, String), FileError> {
    let job = Job::read(&mut source, None)?;
    Ok((job.explain(&Default::default(), &|_| {})?, job.to_trace(&Default::default())?))
}

fn refusal(file: &[u8]) -> String {
    findings(file).unwrap_err().message
}

#[test]
fn the_size_of_the_chunks_changes_nothing() {
    let whole = findings(snapshot().to_string().as_bytes()).unwrap();
    assert_eq!(whole.0.verdict, Verdict::Fragmented);
    assert_eq!(whole.0.culprits[0].site.as_deref(), Some("données/job.py:7 in keep"));
    for file in every_form() {
        for chunk in [1, 2, 3, 7, 64, 1_000, usize::MAX] {
            assert_eq!(
                findings(Trickle { rest: &file, chunk, is_due: true }).as_ref(),
                Ok(&whole),
                "{chunk}"
            );
        }
    }
}

#[test]
fn the_readers_buffer_may_end_at_any_byte_of_a_pickle() {
    let content = opcodes(&snapshot());
    let whole = findings(snapshot().to_string().as_bytes());
    // The reader takes 1 MiB at a time, and stops about 1,000 bytes short of the end of it.
    let first = (1 << 20) - content.len() - 1_100;
    for length in first..(1 << 20) + 10 {
        let padding = [b"B", &(length as u32).to_le_bytes()[..], &vec![b'.'; length]].concat();
        assert_eq!(findings(&pickle(&[&padding, &content])[..]), whole, "{length}");
    }
}

#[test]
fn a_snapshot_that_is_cut_short_anywhere_is_refused() {
    for (form, file) in every_form().iter().enumerate() {
        for end in 0..file.len() {
            assert!(findings(&file[..end]).is_err(), "form {form}, at {end} of {}", file.len());
        }
    }
    let file = pickle(&[&opcodes(&snapshot())]);
    (2..file.len()).for_each(|end| assert!(refusal(&file[..end]).contains("cut short"), "{end}"));
}

#[test]
fn a_gzipped_snapshot_that_fails_its_checksum_is_refused() {
    let long = pickle(&[&opcodes(&json!(" ".repeat(1 << 20))), &opcodes(&snapshot())]);
    let exact =
        pickle(&[&opcodes(&json!(" ".repeat((2 << 20) - long.len()))), &opcodes(&snapshot())]);
    assert_eq!(exact.len(), 1 << 20);
    for mut file in every_form().into_iter().take(2).chain([zipped(&long), zipped(&exact)]) {
        let place = file.len() - 8;
        file[place] ^= 1;
        assert!(refusal(&file).contains("gzip data is damaged"));
    }
}

#[test]
fn a_pickle_that_refers_to_itself_is_refused() {
    let segments = opcodes(&json!("segments"));
    for (file, cause) in [
        (pickle(&[b"]\x94h\x00a"]), "no list of `segments`"),
        (pickle(&[b"}\x94", &segments, b"h\x00s"]), "no list of `segments`"),
        (pickle(&[b"}\x94", &segments, b"]h\x00as"]), "in segment 0"),
        (pickle(&[b"}", &segments, b"]\x94h\x00ah\x00ah\x00as"]), "in segment 0"),
        // As Python writes `t = ([],); t[0].append(t)`.
        (pickle(&[b"]\x94h\x00\x85\x94a0h\x01"]), "holds itself"),
        (pickle(&[b"h\x00"]), "damaged"),
    ] {
        assert!(refusal(&file).contains(cause), "{}: {}", file.escape_ascii(), refusal(&file));
    }
}

#[test]
fn absurd_nesting_is_refused_without_recursion() {
    let deep = 200_000;
    for file in
        [pickle(&[&vec![b']'; deep], &vec![b'a'; deep - 1]]), pickle(&[b")", &vec![0x85; deep]])]
    {
        assert!(refusal(&file).contains("no list of `segments`"));
    }
    // Each list holds the one before it twice, which makes 2²⁰⁰ items in all.
    let doubling: Vec<u8> = (0..200).flat_map(|index| [b'h', index, 0x86, 0x94]).collect();
    assert!(refusal(&pickle(&[b"]\x94", &doubling])).contains("no list of `segments`"));
    let endless = b"\x80\x04".chain(io::repeat(b'('));
    assert!(findings(endless).unwrap_err().message.contains("20,000,000 open items"));
    assert!(
        refusal(format!("{{\"segments\": {}", "[".repeat(deep)).as_bytes())
            .contains("recursion limit")
    );
}

#[test]
fn lengths_that_lie_are_refused_before_anything_is_allocated_for_them() {
    let widths: [(&[u8], usize); 3] = [(b"\x8cUC\x8a", 1), (b"XTB\x8b", 4), (b"\x8d\x8e\x96", 8)];
    for (opcodes, width) in widths {
        for &opcode in opcodes {
            assert!(
                refusal(&pickle(&[&[opcode], &vec![0xff; width], b"short"])).contains("cut short")
            );
            assert!(
                width == 1
                    || refusal(&pickle(&[&[opcode], &vec![0x7f; width], &[0; 5_000]]))
                        .contains("cut short")
            );
        }
    }
    for memo in [&b"]r\xff\xff\xff\xff"[..], b"]q\x09", b"j\xff\xff\xff\xff"] {
        assert!(refusal(&pickle(&[memo])).contains("damaged"));
    }
    let mut huge = snapshot();
    huge["segments"][0]["total_size"] = json!(1_u64 << 62);
    assert!(refusal(&pickle(&[&opcodes(&huge)])).contains("`total_size` should be"));
}
