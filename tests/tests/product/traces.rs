//! `millpond replay`, and the traces recorded from the real allocators.

use millpond_files::{Trace, decode_text};
use millpond_tests::{files, millpond};
use serde_json::{Value, json};

const HEADER: &str =
    r#"{"format":"alloc-trace","version":1,"allocator":"caching","capacity":4194304}"#;

#[test]
fn every_address_and_counter_is_the_real_allocators() {
    let recorded = files("tests/data/golden", ".jsonl.gz");
    assert_eq!(recorded.len(), 35);
    for file in recorded {
        let text = decode_text(&std::fs::read(&file).unwrap()).unwrap();
        let ops = |text: &str| {
            text.lines()
                .skip(1)
                .map(|line| serde_json::from_str::<Value>(line).unwrap()["expect"].take())
                .collect::<Vec<_>>()
        };
        let emitted = Trace::read(&text).unwrap().emit(&Default::default()).unwrap();
        assert!(
            ops(&emitted) == ops(&text),
            "{file:?}: {:?}",
            Trace::read(&text).unwrap().verify()
        );
        assert_eq!(Trace::read(&emitted).unwrap().verify(), Ok(None), "{file:?}");
    }
}

#[test]
fn a_wrong_expectation_is_named_by_its_line() {
    let trace =
        format!("{HEADER}\n\n{}\n", r#"{"op":"alloc","id":7,"size":4,"expect":{"block":4}}"#);
    let answer = millpond("replay", "t.jsonl", &trace, &["--json"]);
    assert_eq!(
        (answer.status, &answer.json()["mismatch"]),
        (1, &json!({"line": 3, "member": "block", "expected": 4, "got": 512}))
    );
    let direct = millpond("replay", "t.jsonl", &trace, &["--json", "--allocator", "direct"]);
    assert_eq!(direct.json()["peak_reserved"], 4);
}

#[test]
fn whole_numbers_may_have_a_point() {
    let trace = format!("{HEADER}\n{}", r#"{"op":"alloc","id":1.0,"size":4096.0,"stream":null}"#);
    assert_eq!(millpond("replay", "t.jsonl", trace, &["--json"]).json()["peak_requested"], 4096);
}

#[test]
fn both_rep_headers_give_the_labs_utilisation() {
    for header in ["2\r\n5\r\n", "20000\n2\n5\n1\n"] {
        let trace = format!("{header}a 0 1000\na 1 24\nr 0 3048 # grows\nf -1\nf 0");
        let result =
            millpond("replay", "t.rep", trace, &["--json", "--allocator", "first-fit"]).json();
        assert_eq!(
            [
                &result["ops"],
                &result["peak_requested"],
                &result["peak_reserved"],
                &result["utilisation"]
            ],
            [&json!(5), &json!(3072), &json!(4096), &json!(0.75)]
        );
    }
}

#[test]
fn malformed_traces_are_refused_at_their_line() {
    let json = |ops: &str| format!("{HEADER}\n{ops}");
    for (trace, place, cause) in [
        (json(r#"{"op":"alloc","id":0,"si"#), ":2", "cut short"),
        (json(r#"{"op":"alloc","id":0}"#), ":2", "`size`"),
        (json(r#"{"op":"alloc","id":0,"size":-1}"#), ":2", "-1"),
        (json(r#"{"op":"melt"}"#), ":2", "melt"),
        (json(r#"{"op":"free","id":3}"#), ":2", "never allocated"),
        (json(&"[".repeat(100_000)), ":2", "expected"),
        (HEADER.replace(":1,", ":2,"), ":1", "version 2"),
        (HEADER.replace('}', r#","options":{"conf":"colour:red"}}"#), ":1", "colour"),
        ("1\n3\na 0 8\nf 0\nf 0".to_owned(), ":5", "already freed"),
        ("1\n2\na 0 8\na 0 8".to_owned(), ":4", "allocated again"),
        ("1\n9\na 0 8".to_owned(), ":3", "1 of the 9"),
        ("1\n2\n3\na 0 8".to_owned(), ":3", "header"),
        ("import torch".to_owned(), ":1", "not an allocation trace"),
        (String::new(), "", "empty"),
    ] {
        millpond("replay", "bad.txt", trace, &[])
            .assert_refused(&[&format!("bad.txt{place}: "), cause]);
    }
}
