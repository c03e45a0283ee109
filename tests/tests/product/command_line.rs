//! What every command owes to the user's files and terminal, and the server to a browser.

use millpond_tests::{PROGRAM, millpond, read};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

const SCENARIO: &str = "import torch\nx = torch.ones(9, device='cuda')\nprint(x.sum().item())\n";

fn command(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.current_dir(folder).args(line.split(' '));
    command
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = entries.collect();
    names.sort();
    names
}

#[cfg(unix)]
#[test]
fn no_result_takes_the_place_of_an_input_or_of_another_result() {
    let made = millpond("run", "p.py", SCENARIO, &["--snapshot", "job.pickle"]);
    let folder = made.folder.path();
    fs::write(folder.join("lab.rep"), "1\n1\na 0 72\n").unwrap();
    fs::write(folder.join("m.csv"), "2,0\n0,2\n").unwrap();
    std::os::unix::fs::symlink("p.py", folder.join("map.svg")).unwrap();
    fs::hard_link(folder.join("p.py"), folder.join("twin")).unwrap();
    let inputs = || {
        ["p.py", "job.pickle", "lab.rep", "m.csv"].map(|name| fs::read(folder.join(name)).unwrap())
    };
    let before = inputs();
    for (line, cause) in [
        ("run p.py --snapshot p.py", "the input p.py"),
        ("run p.py --chrome-trace ./map.svg", "the input p.py"),
        ("run map.svg --snapshot twin", "the input map.svg"),
        ("run p.py --svg .", "the input p.py"),
        ("run - --snapshot p.py", "the input <stdin>"),
        ("run p.py --snapshot both --chrome-trace both", "both name both"),
        ("run p.py --snapshot ./both --chrome-trace both", "another result"),
        ("explain job.pickle --trace job.pickle", "the input job.pickle"),
        ("replay lab.rep --chrome-trace lab.rep", "the input lab.rep"),
        ("invert m.csv -o m.csv --force", "the input m.csv"),
    ] {
        let output =
            command(folder, line).stdin(File::open(folder.join("p.py")).unwrap()).output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(2) && complaint.contains(cause),
            "{line}: {complaint}"
        );
        assert_eq!(inputs(), before, "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn files_are_written_though_no_one_reads_the_output() {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(File::create("/dev/full").unwrap());
    for (sink, status) in [(&closed as &dyn Fn() -> Stdio, 0), (&full, 2)] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("p.py"), SCENARIO).unwrap();
        let mut run = command(folder.path(), "run p.py --snapshot s --chrome-trace t --svg v");
        assert_eq!(run.stdout(sink()).stderr(sink()).status().unwrap().code(), Some(status));
        assert_eq!(names_in(folder.path()), ["p.py", "s", "t", "v"]);
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_during_a_write_leaves_no_temporary_file() {
    let folder = tempfile::tempdir().unwrap();
    let long = "import torch\nfor i in range(20000): x = torch.ones(9, device='cuda')\n";
    fs::write(folder.path().join("p.py"), long).unwrap();
    // The write is brief, so the signal may miss it.
    let is_caught_writing = (0..20).any(|_| {
        _ = fs::remove_file(folder.path().join("t"));
        let mut run = command(folder.path(), "run p.py --chrome-trace t")
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut shell = Command::new("sh").stdin(Stdio::piped()).spawn().unwrap();
        while names_in(folder.path()).len() == 1 && run.try_wait().unwrap().is_none() {}
        let was_writing = names_in(folder.path())[0].starts_with(".tmp");
        writeln!(shell.stdin.take().unwrap(), "kill -TERM {} 2>/dev/null", run.id()).unwrap();
        shell.wait().unwrap();
        let was_ended = run.wait().unwrap().code().is_none();
        assert_eq!(names_in(folder.path()), ["p.py", "t"]);
        was_writing && was_ended
    });
    assert!(is_caught_writing);
}

#[test]
fn control_characters_in_names_are_shown_and_not_obeyed() {
    let graph = r#"{"nodes": [{"op": "null", "name": "a\u001b[2J\u009b\u202e\nb", "inputs": []},
        {"op": "relu", "name": "y", "inputs": [[0, 0, 0]]}], "heads": [[1, 0, 0]]}"#;
    let answers = [
        millpond("graph", "g-symbol.json", graph, &[]),
        millpond("run", "a\u{1b}[2J.py", "raise ValueError('\\x9b')", &[]),
        millpond("replay", "lab.rep", "1\n1\n\u{1b}[2J 0\n", &[]),
        millpond("invert", "m.csv", "1,2\n3,\u{1b}[2J\n", &[]),
    ];
    for answer in &answers {
        let shown = format!("{}{}", answer.stdout, answer.stderr);
        assert!(
            shown.contains("[2J") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{shown:?}"
        );
    }
    assert!(answers[0].stderr.contains(r"a\u001b[2J\u009b\u202e\u000ab"), "{}", answers[0].stderr);
    let as_json = millpond("graph", "g-symbol.json", graph, &["--json"]).json();
    assert_eq!(as_json["nodes"][0]["name"], "a\u{1b}[2J\u{9b}\u{202e}\nb");
    assert_eq!(millpond("run", "p.py", "print('\\x1b[1m', end='\\r')", &[]).stdout, "\u{1b}[1m\r");
}

#[test]
fn a_size_with_no_unit_is_shown_as_it_was_read() {
    for (typed, read) in [("24", "24 GiB"), ("24576", "24 KiB")] {
        let told = millpond("run", "p.py", "pass", &["--memory", typed]).stderr;
        assert!(told.contains(&format!("the size {typed} is read as {read}")), "{told}");
    }
}

struct Server(Child);

impl Server {
    /// Gives its host and port too.
    fn start(line: &str) -> (Self, String) {
        let mut serve = command(Path::new("."), line);
        let mut server = Self(serve.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let told = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (server, told.split('/').nth(2).unwrap().to_owned())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn every_connection_that_a_browser_keeps_alive_is_answered() {
    let (_server, address) = Server::start("serve --port 0");
    let icon = read("crates/web/static/icon.svg");
    for _ in 0..20 {
        let connections: Vec<TcpStream> =
            (0..12).map(|_| TcpStream::connect(&address).unwrap()).collect();
        for mut connection in connections.iter().chain(&connections) {
            connection.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
            connection.write_all(b"GET /icon.svg?v=1 HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
            assert!(
                BufReader::new(connection).lines().any(|line| line.unwrap() == icon.trim_end())
            );
        }
    }
}

#[test]
fn another_port_is_said_to_have_other_saved_work() {
    // If this fails, something else has the port, which does as well.
    let _usual = TcpListener::bind("127.0.0.1:8080");
    let (mut server, address) = Server::start("serve");
    let note = BufReader::new(server.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(
        !address.ends_with(":8080")
            && note.contains("what you saved on port 8080 belongs to that port"),
        "{note}"
    );
}
