//! `millpond serve`: the site inside this program, on loopback only.

use crate::{Status, output};
use anyhow::{Context, Result, anyhow, ensure};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::{env, fs};
use tiny_http::{Header, Method, Request, Response, Server};

static SITE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/site.rs"));
const USUAL_PORT: u16 = 8080;

#[derive(clap::Args)]
pub struct Arguments {
    /// The port; 0 takes any free one [default: 8080, or any free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub fn serve(arguments: &Arguments, as_json: bool) -> Result<Status> {
    ensure!(!SITE.is_empty(), "this program was built without the site, {}", remedy());
    let listen = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = match arguments.port {
        Some(port) => {
            listen(port).with_context(|| format!("cannot listen on port {port}; choose another with --port"))?
        }
        None => listen(USUAL_PORT).or_else(|_| listen(0)).context("cannot listen on this machine")?,
    };
    let url = format!("http://{}/", listener.local_addr()?);
    let server = Server::from_listener(listener, None).map_err(|error| anyhow!(error))?;
    match as_json {
        true => output::print_json(&serde_json::json!({ "url": url }))?,
        false => output::print(&format!("Millpond is at {url} (Ctrl+C stops it)\n"))?,
    }
    // A thread for each answer keeps one slow reader from holding up the others.
    server.incoming_requests().for_each(|request| drop(std::thread::spawn(|| answer(request))));
    Ok(Status::Fine)
}

/// Why the site is missing, and the commands that install this program again with it.
fn remedy() -> String {
    let folder = env!("CARGO_MANIFEST_DIR");
    let (root, record) = installation().unzip();
    let (place, source) = match record.as_deref().and_then(git_source) {
        Some(source) => ("Run", source),
        None if Path::new(folder).join("../web").is_dir() => ("Run", format!("--path {}", quoted(folder))),
        None => ("In a checkout of Millpond's repository, run", "--path crates/cli".to_owned()),
    };
    // Without this, a second program would be installed and this one would stay as it is.
    let root =
        root.filter(|root| !is_cargo_home(root)).map(|root| format!(" --root {}", quoted(&root.to_string_lossy())));
    let install = format!("cargo install --force{} {source}", root.unwrap_or_default());
    format!("because {}. {place}:\n  rustup target add wasm32-unknown-unknown\n  {install}", env!("MILLPOND_NO_SITE"))
}

/// The folder that `cargo install` put this program under, and Cargo's line about it, such as
/// `"millpond 0.1.0 (git+URL?branch=main#COMMIT)" = ["millpond"]`.
fn installation() -> Option<(PathBuf, String)> {
    let root = env::current_exe().ok()?.ancestors().nth(2)?.to_owned();
    let installed = fs::read_to_string(root.join(".crates.toml")).ok()?;
    Some((root, installed.lines().find(|line| line.starts_with("\"millpond "))?.to_owned()))
}

fn is_cargo_home(folder: &Path) -> bool {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    home.is_some_and(|home| home.canonicalize().ok() == folder.canonicalize().ok())
}

/// The arguments that name the repository and the commit in Cargo's line, if it has them.
fn git_source(record: &str) -> Option<String> {
    let (url, commit) = record.split_once("(git+")?.1.split_once(")\"")?.0.rsplit_once('#')?;
    Some(format!("--git {} --rev {commit} millpond", quoted(url.split('?').next()?)))
}

/// As one word for a shell.
fn quoted(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "/:@._-".contains(c)) {
        true => word.to_owned(),
        false if cfg!(windows) => format!("\"{word}\""),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn answer(request: Request) -> std::io::Result<()> {
    let path = request.url().split('?').next().unwrap_or("").trim_start_matches('/');
    let wanted = if path.is_empty() { "index.html" } else { path };
    let (status, name, body) = match SITE.iter().find(|(name, _)| *name == wanted) {
        _ if !matches!(request.method(), Method::Get | Method::Head) => (405, "", &b"Method not allowed\n"[..]),
        Some(&(name, body)) => (200, name, body),
        None => (404, "", &b"Not found\n"[..]),
    };
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [("Content-Type", media_type), ("Cache-Control", "no-cache"), ("X-Content-Type-Options", "nosniff")];
    let headers = headers.into_iter().filter_map(|(name, value)| Header::from_bytes(name, value).ok()).collect();
    request
        .respond(Response::new(status.into(), headers, body, Some(body.len()), None).with_chunked_threshold(usize::MAX))
}
