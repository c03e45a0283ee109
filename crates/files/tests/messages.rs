//! Each framework's out-of-memory error, as people paste it.

use millpond_files::{Explanation, Job, Verdict};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

fn answer(text: &str) -> Explanation {
    let job =
        Job::read(&mut text.as_bytes(), None).unwrap_or_else(|error| panic!("{error}:\n{text}"));
    job.explain(&Default::default(), &|_| {}).unwrap()
}

/// The sizes are the request, and then the device's free, allocated and cached memory.
fn pytorch([request, free, allocated, cached]: [&str; 4]) -> String {
    format!(
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {request}. GPU 0 has a \
         total capacity of 20.00 GiB of which {free} is free. Process 41 has 18.55 GiB memory in \
         use. Of the allocated memory {allocated} is allocated by PyTorch, and {cached} is \
         reserved by PyTorch but unallocated."
    )
}

fn fragmented() -> String {
    pytorch(["2.50 GiB", "1.25 GiB", "14.12 GiB", "3.95 GiB"])
}

fn mps(allocated: &str, other: &str, request: &str) -> String {
    format!(
        "RuntimeError: MPS backend out of memory (MPS allocated: {allocated}, other allocations: \
         {other}, max allowed: 18.13 GB). Tried to allocate {request} on private pool."
    )
}

const TENSORFLOW: &str = "ResourceExhaustedError: OOM when allocating tensor with \
    shape[16,1024,512] and type half on /job:localhost/replica:0/task:0/device:GPU:0 by allocator \
    GPU_0_bfc";
const JAX: &str = "jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while \
    trying to allocate 4831838208 bytes.";
const HOST: &str = "RuntimeError: [enforce fail at alloc_cpu.cpp:127] err == 0. \
    DefaultCPUAllocator: can't allocate memory: you tried to allocate 4000000000000000 bytes. \
    Error code 12 (Cannot allocate memory)";

#[test]
fn a_small_cache_does_not_make_a_full_card_fragmented() {
    for (sizes, verdict) in [
        (["20.00 MiB", "18.00 MiB", "19.50 GiB", "5.87 MiB"], Verdict::Full),
        (["512.00 MiB", "18.00 MiB", "18.50 GiB", "1000.00 MiB"], Verdict::Full),
        (["512.00 MiB", "18.00 MiB", "18.50 GiB", "1.01 GiB"], Verdict::Fragmented),
        (["20.00 MiB", "9.25 MiB", "2.47 GiB", "45.10 MiB"], Verdict::OtherProcess),
        // Windows spills into system memory, and winning the cache back would not bring this job
        // within its card.
        (["2.00 GiB", "0 bytes", "29.00 GiB", "2.50 GiB"], Verdict::Full),
    ] {
        assert_eq!(answer(&pytorch(sizes)).verdict, verdict, "{sizes:?}");
    }
    let pools = fragmented().replace(
        "PyTorch, and",
        "PyTorch, with 4.00 GiB allocated in private pools (e.g., CUDA Graphs), and",
    );
    assert_eq!(answer(&pools).usage.unwrap().pooled, 4 * GIB);
}

#[test]
fn expandable_segments_are_advised_only_where_they_work() {
    assert!(answer(&fragmented()).summary.contains("expandable_segments:True"));
    for log in [
        format!("  File \"C:\\Users\\me\\train.py\", line 3\n{}", fragmented()),
        format!(
            "UserWarning: expandable_segments not supported on this platform\n{}",
            fragmented()
        ),
        fragmented().replace("CUDA out", "HIP out"),
        pytorch(["2.50 GiB", "0 bytes", "14.00 GiB", "9.00 GiB"]),
        "Tried to allocate 7.50 GiB (GPU 0; 15.78 GiB total capacity; 1.20 GiB already allocated; \
         6.10 GiB free; 8.90 GiB reserved in total by PyTorch)"
            .to_owned(),
    ] {
        let summary = answer(&log).summary;
        assert!(
            summary.contains("max_split_size_mb:128")
                && !summary.contains("expandable_segments:True"),
            "{log}"
        );
    }
}

#[test]
fn mps_is_judged_by_its_figures() {
    for (message, verdict) in [
        (mps("15.64 GiB", "2.73 MiB", "5.62 GiB"), Verdict::Full),
        (mps("1.00 GB", "2.73 MB", "40.00 GB"), Verdict::TooLarge),
        (mps("16.50 GB", "3.31 GB", "256 bytes"), Verdict::OtherProcess),
    ] {
        let found = answer(&message);
        assert_eq!(found.verdict, verdict, "{message}");
        assert!(
            !found.summary.contains("nvidia") && !found.summary.contains("Windows"),
            "{}",
            found.summary
        );
    }
}

#[test]
fn a_one_line_error_gives_its_request_and_a_next_step_for_its_framework() {
    let asynchronous = "torch.cuda.OutOfMemoryError: Allocation on device 0 would exceed allowed \
        memory. (out of memory)\nCurrently allocated     : 6.89 GiB\n\
        Requested               : 320.00 MiB\nDevice limit            : 7.00 GiB";
    let warning = "W external/xla/xla/tsl/framework/bfc_allocator.cc:501] Allocator (GPU_0_bfc) \
        ran out of memory trying to allocate 3.72GiB (rounded to 4000000000)requested by op";
    for (log, request, next_step) in [
        (TENSORFLOW, Some(16 * MIB), "TensorFlow's whole log"),
        (&TENSORFLOW.replace("half", "int64"), Some(64 * MIB), "TensorFlow's whole log"),
        (&TENSORFLOW.replace("half", "variant"), None, "TensorFlow's whole log"),
        (&TENSORFLOW.replace("GPU:0", "CPU:0"), Some(16 * MIB), "RAM"),
        (JAX, Some(4_831_838_208), "TF_CPP_MIN_LOG_LEVEL=0"),
        (
            &JAX.replace("4831838208 bytes", "1.50GiB"),
            Some(3 * GIB / 2),
            "XLA_PYTHON_CLIENT_MEM_FRACTION",
        ),
        (
            "XlaRuntimeError: RESOURCE_EXHAUSTED: Failed to allocate request for 3.73GiB \
             (4000000000B) on device ordinal 0",
            Some(4_000_000_000),
            "JAX",
        ),
        (warning, Some(4_000_000_000), "TF_CPP_MIN_LOG_LEVEL=0"),
        (asynchronous, Some(320 * MIB), "backend:cudaMallocAsync"),
        ("torch.OutOfMemoryError: Allocation on device ", None, "backend:cudaMallocAsync"),
        (
            "failed to allocate 17.79G (19104890880 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: \
             out of memory",
            Some(19_104_890_880),
            "TF_FORCE_GPU_ALLOW_GROWTH",
        ),
        (
            "failed to allocate 8.00G from device: hipError_t(1002)",
            Some(8 * GIB),
            "TF_FORCE_GPU_ALLOW_GROWTH",
        ),
        ("RuntimeError: CUDA driver error: out of memory", None, "nvidia-smi"),
        ("Out of memory: Killed process 123 (python)", None, "RAM"),
        ("RuntimeError: CUDA error: out of memory", None, "nvidia-smi"),
        (
            "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling \
             `cublasCreate(handle)`",
            None,
            "nvidia-smi",
        ),
        (HOST, Some(4_000_000_000_000_000), "RAM"),
        (
            "DefaultCPUAllocator: not enough memory: you tried to allocate 26214400 bytes.",
            Some(25 * MIB),
            "RAM",
        ),
    ] {
        let found = answer(log);
        assert_eq!((found.verdict, found.request), (Verdict::Unexplained, request), "{log}");
        assert!(found.summary.contains(next_step), "{log}: {}", found.summary);
        assert_eq!(
            Job::resembles(log.as_bytes()),
            request.is_some() || log.contains("Allocation on"),
            "{log}"
        );
    }
}

/// As `fold` does, and as `fold -s` does.
fn wrapped(message: &str, width: usize) -> [Vec<String>; 2] {
    let anywhere =
        message.as_bytes().chunks(width).map(|line| String::from_utf8_lossy(line).into_owned());
    let mut at_spaces = Vec::<String>::new();
    for word in message.split(' ') {
        match at_spaces.last_mut().filter(|line| line.len() + word.len() < width) {
            Some(line) => *line += &format!(" {word}"),
            None => at_spaces.push(word.to_owned()),
        }
    }
    [anywhere.collect(), at_spaces]
}

#[test]
fn neither_the_width_nor_the_prefix_changes_the_answer() {
    let prefixes: [fn(usize) -> String; 8] = [
        |_| String::new(),
        |_| "> ".to_owned(),
        |_| "[rank0]: ".to_owned(),
        |_| "[default3]:".to_owned(),
        |line| format!("2026-03-01 12:00:{:02},{} ", line % 60, 7 * line),
        |line| format!("{}.25 ", 1_700_000_000 + line),
        |line| format!("{:6}\t", 98 + line),
        |line| {
            format!("(Worker pid=77) ERROR 03-01 12:00:{:02} [core.py:{}] ", line % 60, 500 + line)
        },
    ];
    for message in [&fragmented(), &mps("15.64 GiB", "2.73 MiB", "5.62 GiB"), TENSORFLOW, JAX, HOST]
    {
        let plain = answer(message);
        for width in (7..60).chain((60..message.len()).step_by(3)) {
            for lines in wrapped(message, width) {
                for prefix in prefixes {
                    let log: String = lines
                        .iter()
                        .enumerate()
                        .map(|(index, line)| prefix(index) + line + "\n")
                        .collect();
                    assert_eq!(answer(&log), plain, "\n{log}");
                }
            }
        }
    }
}

#[test]
fn a_decimal_comma_is_a_decimal_point() {
    let with_commas = ["2.50", "20.00", "1.25", "14.12", "3.95"]
        .iter()
        .fold(fragmented(), |message, number| message.replace(number, &number.replace('.', ",")));
    assert_eq!(answer(&with_commas), answer(&fragmented()));
}

#[test]
fn the_last_failure_is_found_anywhere_in_a_long_log() {
    let noise = "12:00:01 step 100, loss 2.50, 9.00 GiB free\n".repeat(5_000);
    let lines: String = wrapped(&fragmented(), 33)[0]
        .iter()
        .map(|line| format!("12:00:02 [rank1]: {line}\n"))
        .collect();
    let log = format!("{noise}{HOST}\n{noise}{lines}{noise}The job ran out of memory.\n");
    assert_eq!(answer(&log), answer(&fragmented()));
    assert_eq!(answer(&format!("{log}{HOST}")), answer(HOST));
}
