//! The manual agrees with the product.

use millpond_tests::{read, root, run};

#[test]
fn the_library_reference_is_current() {
    if std::env::var_os("MILLPOND_WRITE_DOCS").is_some() {
        std::fs::write(root().join("docs/library.md"), millpond_script::reference()).unwrap();
    }
    assert!(read("docs/library.md") == millpond_script::reference(), "run `cargo xtask docs`");
}

fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let blocks: Vec<String> = read(page)
        .split("```")
        .filter_map(|block| Some(block.strip_prefix(language)?.to_owned()))
        .collect();
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn the_programs_in_the_manual_run() {
    for source in ["docs/scenarios.md", "docs/races.md", "docs/training.md"]
        .into_iter()
        .flat_map(|page| code_blocks(page, "python\n"))
    {
        assert_eq!(run(&source).report.problem, None);
    }
}

#[test]
fn the_trace_in_the_manual_replays() {
    for text in code_blocks("docs/formats.md", "json\n") {
        assert_eq!(millpond_files::Trace::read(&text).unwrap().verify(), Ok(None));
    }
}

#[test]
fn a_matrix_is_inverted_from_rust_as_the_manual_shows() {
    let file = millpond_files::read_matrices(b"2 0\n0 4").unwrap();
    let effort = millpond_gpu_sim::Effort::on_all_threads();
    let inversion = millpond_gpu_sim::Inversion::on_cpu(&file.matrices, effort);
    let (mut inverses, mut verdicts) = inversion.judge(&file.matrices, effort);
    file.decide_exactly(&mut verdicts);
    inverses.blank_untrustworthy(&verdicts);
    assert_eq!(inverses, millpond_files::read_matrices(b"0.5 0\n0 0.25").unwrap().matrices);
}
