//! A static host that has the site under a sub-path. It can publish another version, stall, and go
//! off the network.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

const FOLDER: &str = "/courses/ml/";

/// The name whose next answer stops halfway, and what ends the wait.
type Stall = (String, Receiver<()>);

#[derive(Clone, Default)]
pub struct Contents {
    pub is_offline: bool,
    /// Each old text and its new one, in every file that is text.
    pub changes: Vec<(String, String)>,
    /// Names and texts.
    pub other_files: Vec<(String, String)>,
    stall: Arc<Mutex<Option<Stall>>>,
}

pub struct Host {
    pub address: String,
    pub contents: Arc<Mutex<Contents>>,
}

/// The head of the origin's answer, without its length, and its body.
fn fetch(origin: &str, name: &str) -> std::io::Result<(String, Vec<u8>)> {
    let mut stream = TcpStream::connect(origin)?;
    let mut answer = Vec::new();
    stream.write_all(format!("GET /{name} HTTP/1.0\r\n\r\n").as_bytes())?;
    stream.read_to_end(&mut answer)?;
    let body =
        answer.split_off(answer.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8_lossy(&answer);
    let kept = head
        .lines()
        .filter(|line| !line.is_empty() && !line.to_lowercase().starts_with("content-length"));
    Ok((kept.collect::<Vec<_>>().join("\r\n"), body))
}

fn answer(mut stream: TcpStream, origin: &str, contents: &Mutex<Contents>) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let contents = contents.lock().unwrap().clone();
    let Some(path) =
        request.first().and_then(|line| line.split(' ').nth(1)).filter(|_| !contents.is_offline)
    else {
        return Ok(());
    };
    let name = path.strip_prefix(FOLDER).unwrap_or("outside-the-folder");
    let (mut head, mut body) = match contents.other_files.iter().find(|(own, _)| own == name) {
        Some((_, text)) => ("HTTP/1.0 200 OK".to_owned(), text.clone().into_bytes()),
        None => fetch(origin, name)?,
    };
    if let Ok(text) = str::from_utf8(&body) {
        body = contents
            .changes
            .iter()
            .fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
            .into_bytes();
    }
    let stall = contents.stall.lock().unwrap().take_if(|(stalled, _)| stalled == name);
    if stall.is_some() {
        // Or the browser would make other requests for the file wait for this one.
        head += "\r\nCache-Control: no-store";
    }
    stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes())?;
    let (first, second) = body.split_at(body.len() / 2);
    stream.write_all(first)?;
    if let Some((_, end)) = stall {
        _ = end.recv();
    }
    stream.write_all(second)
}

impl Host {
    /// Serves what the program at this address serves.
    pub fn mirroring(site: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let contents = Arc::<Mutex<Contents>>::default();
        let address = format!("http://{}{FOLDER}", listener.local_addr().unwrap());
        let origin = site.trim_start_matches("http://").trim_end_matches('/').to_owned();
        let shared = contents.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let origin = origin.clone();
                let contents = shared.clone();
                std::thread::spawn(move || answer(stream, &origin, &contents));
            }
        });
        Self { address, contents }
    }

    /// Stops halfway through the next answer for this name, until the result is dropped.
    pub fn stall(&self, name: &str) -> Sender<()> {
        let (guard, end) = channel();
        *self.contents.lock().unwrap().stall.lock().unwrap() = Some((name.to_owned(), end));
        guard
    }
}
