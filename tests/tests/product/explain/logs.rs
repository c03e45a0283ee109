//! Logs as people paste them: numbered, folded, written by several ranks, and with more than one
//! failure.

use super::{GIB, MIB, answer, printed, recorded};
use millpond_files::{Verdict, decode_text};
use millpond_tests::millpond;

const WARNING: &str =
    "W tensorflow/bfc_allocator.cc:485] Allocator (GPU_0_bfc) ran out of memory trying to allocate";

fn pytorch(request: &str, allocated: &str, cached: &str) -> String {
    format!(
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {request} GiB. GPU 0 has a \
         total capacity of 20.00 GiB of which 768.00 MiB is free. Process 41 has 19.25 GiB memory \
         in use. Of the allocated memory {allocated} GiB is allocated by PyTorch, and {cached} GiB \
         is reserved by PyTorch but unallocated."
    )
}

fn fragmented() -> String {
    pytorch("2.50", "14.25", "4.50")
}

fn dump(name: &str) -> String {
    decode_text(&recorded(&format!("{name}.log.gz"))).unwrap()
}

/// Broken anywhere, and broken between words.
fn wrapped(text: &str, width: usize) -> [Vec<String>; 2] {
    let anywhere = text.lines().flat_map(|line| line.as_bytes().chunks(width));
    let mut at_spaces = Vec::new();
    for line in text.lines() {
        at_spaces.push(String::new());
        for word in line.split(' ') {
            match at_spaces.last_mut().filter(|last| last.len() + word.len() < width) {
                Some(last) => *last += &format!(" {word}"),
                None => at_spaces.push(word.to_owned()),
            }
        }
    }
    [anywhere.map(|line| String::from_utf8_lossy(line).into_owned()).collect(), at_spaces]
}

type Prefix = fn(usize) -> String;

const NUMBERS: [Prefix; 4] = [
    |line| format!("{} ", 97 + line),
    |line| format!("{:6}\t", 1 + line),
    |line| format!("{}.25 ", 1_700_000_000 + line),
    |_| "3 ".to_owned(),
];

fn behind(prefix: Prefix, lines: &[String]) -> String {
    lines.iter().enumerate().map(|(index, line)| prefix(index) + line + "\n").collect()
}

#[test]
fn a_number_before_each_line_is_no_part_of_a_figure_whatever_surrounds_the_message() {
    let plain = answer(fragmented());
    assert_eq!((plain.request, plain.usage.unwrap().in_use), (Some(2_560 * MIB), 14_592 * MIB));
    let chatter = "INFO: step done\n".repeat(30);
    for width in 12..160 {
        for lines in wrapped(&fragmented(), width) {
            for prefix in NUMBERS.into_iter().chain([(|_| String::new()) as Prefix]) {
                let message = behind(prefix, &lines);
                for log in [
                    format!("My job fails.\nThe log:\n{message}Thanks"),
                    format!("{chatter}{message}"),
                ] {
                    assert_eq!(answer(&log), plain, "\n{log}");
                }
            }
        }
        // A terminal breaks a line after the logger has stamped it.
        let [lines, _] =
            wrapped(&format!("1700000000.25 start\n1700000001.25 {}", fragmented()), width + 8);
        assert_eq!(answer(lines.join("\n")), plain, "{lines:?}");
    }
}

#[test]
fn many_times_the_card_is_no_spill() {
    assert!(answer(pytorch("2.50", "44.00", "1.00")).summary.contains("spill"));
    let found = answer(pytorch("2.50", "9814.25", "1.00"));
    assert_eq!((found.verdict, found.request, found.usage), (Verdict::Unexplained, None, None));
    assert!(
        found.summary.contains("contradict") && !found.summary.contains("spill"),
        "{}",
        found.summary
    );
    for name in ["training_1_oom.pickle.gz", "blame.pickle"] {
        assert!(!printed(name, &["--what-if=", "--memory=100MiB"]).stdout.contains("spill"));
    }
}

#[test]
fn a_dump_is_the_same_however_it_is_wrapped() {
    for log in ["oom_exhausted_growing_pool", "oom_fragmented_fixed_pool"].map(dump) {
        let plain = answer(&log);
        assert!(plain.usage.is_some());
        for width in (40..140).step_by(4).chain([1_000]) {
            for lines in wrapped(&log, width) {
                for prefix in [|_| String::new(), |_| "> ".to_owned(), NUMBERS[0], NUMBERS[2]] {
                    assert_eq!(answer(behind(prefix, &lines)), plain, "{width}, {:?}", prefix(0));
                }
            }
        }
    }
}

#[test]
fn a_dump_of_another_request_is_not_used() {
    let error = "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate \
        3221225472 bytes.";
    let found = answer(dump("oom_fragmented_fixed_pool") + error);
    assert_eq!(
        (found.verdict, found.request, found.usage),
        (Verdict::Unexplained, Some(3 * GIB), None)
    );
}

#[test]
fn ranks_that_write_at_once_are_not_mixed() {
    let messages = [fragmented(), pytorch("6.00", "18.50", "0.25")];
    for width in 30..120 {
        let [first, second] = messages.each_ref().map(|message| wrapped(message, width)[0].clone());
        let log: String = first
            .iter()
            .zip(&second)
            .map(|(own, other)| format!("[rank1]: {own}\n[rank0]: {other}\n"))
            .collect();
        assert_eq!(answer(&log), answer(&messages[1]), "\n{log}");
    }
    let log = format!("[rank0]: {}\n[rank1]: {}\n[rank0]: closing", messages[0], messages[1]);
    assert_eq!(answer(log), answer(&messages[1]));
}

#[test]
fn the_last_failure_is_explained_though_an_earlier_one_says_more() {
    for last in
        ["RuntimeError: CUDA error: out of memory", "Out of memory: Killed process 7 (python)"]
    {
        let found = answer(format!("{}\nretrying with batch 4\n{last}", fragmented()));
        assert_eq!((found.verdict, found.request), (Verdict::Unexplained, None));
        let earlier = found.summary.strip_prefix(&answer(last).summary).unwrap();
        assert!(earlier.contains("earlier failure") && earlier.contains("2.5 GiB"), "{earlier}");
    }
    let refusal = "failed to allocate 2.00G (2147483648 bytes) from device: \
        CUDA_ERROR_OUT_OF_MEMORY: out of memory";
    let log = dump("oom_fragmented_fixed_pool");
    assert_eq!(answer(format!("{log}\n{refusal}")), answer(log));
}

#[test]
fn the_next_step_suits_the_memory_and_the_framework() {
    let warning = format!("{WARNING} 2.00GiB (rounded to 2147483648)requested by op Conv2D");
    for (log, next_step) in [
        (
            "failed to alloc 2147483648 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory"
                .to_owned(),
            "RAM",
        ),
        (
            "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 2147483648 bytes."
                .to_owned(),
            "RAM",
        ),
        (warning.replace("GPU_0_bfc", "mklcpu"), "RAM"),
        (warning.replace("GPU_0_bfc", "gpu_host_bfc"), "RAM"),
        (format!("/home/ajax/a.py\n/home/jax/b.py\n{warning}"), "TensorFlow's whole log"),
        (format!("File \"/env/site-packages/jax/_src/api.py\"\n{warning}"), "JAX prints"),
    ] {
        let found = answer(&log);
        assert!(
            found.request == Some(2 * GIB) && found.summary.contains(next_step),
            "{log}: {}",
            found.summary
        );
    }
    assert_eq!(answer(fragmented().replace("CUDA out", "on this chip\nOut")), answer(fragmented()));
}

#[test]
fn a_warning_that_calls_itself_no_failure_is_none() {
    for end in [" with freed_by_count=0.", ". The caller indicates that this is not a failure"] {
        let log = format!("{WARNING} 2.00GiB{end}");
        assert_eq!((answer(&log).verdict, answer(&log).request), (Verdict::NoFailure, None));
        for lines in (20..120).flat_map(|width| wrapped(&log, width)) {
            assert_eq!(answer(behind(NUMBERS[0], &lines)), answer(&log), "{lines:?}");
        }
        assert_eq!(
            answer(format!("{log}\ncudaMalloc failed: out of memory")).verdict,
            Verdict::Unexplained
        );
    }
}

#[test]
fn utf_16_without_its_mark_is_refused_by_name() {
    for log in [fragmented(), fragmented() + &"\nstep done".repeat(2_000)] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let wide: Vec<u8> = log.encode_utf16().flat_map(order).collect();
            millpond("explain", "job.log", wide, &[])
                .assert_refused(&["UTF-16 without a byte order mark"]);
        }
    }
    assert_eq!(answer("\0".repeat(4_000) + &fragmented()), answer(fragmented()));
}
