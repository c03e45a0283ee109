//! What an installed program offers besides its commands: completions, and a way to get a missing
//! site.

use std::path::Path;
use std::process::{Command, Output};

const PROGRAM: &str = env!("CARGO_BIN_EXE_millpond");

fn run(program: impl AsRef<Path>, arguments: &[&str]) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } =
        Command::new(program.as_ref()).args(arguments).output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn every_shell_gets_the_commands_and_their_flags() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let (status, script, _) = run(PROGRAM, &["completions", shell]);
        assert_eq!(status, Some(0), "{shell}");
        assert!(
            ["millpond", "explain", "what-if", "grade"].iter().all(|word| script.contains(word)),
            "{shell}"
        );

        let json: serde_json::Value =
            run(PROGRAM, &["completions", shell, "--json"]).1.parse().unwrap();
        assert_eq!(json, serde_json::json!({ "shell": shell, "script": script }));
    }
}

#[test]
fn an_unknown_shell_is_refused_with_the_known_ones() {
    let (status, script, complaint) = run(PROGRAM, &["completions", "tcsh"]);
    assert_eq!((status, script.as_str()), (Some(2), ""));
    assert!(complaint.contains("bash") && complaint.contains("zsh"), "{complaint}");
}

#[test]
fn without_the_site_serve_says_how_to_install_again() {
    // A build that has the site would serve it for ever.
    if option_env!("MILLPOND_NO_SITE").is_none_or(str::is_empty) {
        return;
    }
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = root.path().join("bin").join(Path::new(PROGRAM).file_name().unwrap());
    std::fs::create_dir(root.path().join("bin")).unwrap();
    std::fs::hard_link(PROGRAM, &program).unwrap();
    let commands = "\n  rustup target add wasm32-unknown-unknown\n  cargo install --force";

    let (status, _, complaint) = run(&program, &["serve"]);
    assert_eq!(status, Some(2));
    assert!(complaint.contains(&format!("{commands} --path ")), "{complaint}");

    let record = "[v1]\n\"millpond 0.1.0 (git+file:///srv/millpond?branch=main#0123abc)\" = \
        [\"millpond\"]\n";
    std::fs::write(root.path().join(".crates.toml"), record).unwrap();
    let source = "--git file:///srv/millpond --rev 0123abc millpond\n";
    let (_, _, complaint) = run(&program, &["serve"]);
    let folder = root.path().file_name().unwrap().to_str().unwrap();
    let (_, own_root) = complaint.split_once(&format!("{commands} --root ")).expect(&complaint);
    assert!(own_root.contains(folder) && own_root.ends_with(source), "{complaint}");

    let at_home =
        Command::new(&program).arg("serve").env("CARGO_HOME", root.path()).output().unwrap();
    let complaint = String::from_utf8(at_home.stderr).unwrap();
    assert!(complaint.ends_with(&format!("{commands} {source}")), "{complaint}");
}
