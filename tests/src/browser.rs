//! The page in a headless browser, served by the program.

use crate::PROGRAM;
use fantoccini::actions::{InputSource, MOUSE_BUTTON_LEFT, MouseActions, PointerAction};
use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::wd::{Capabilities, WindowHandle};
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

struct Process(Child);

impl Process {
    /// Starts a server, and gives what follows `marker` in what it prints.
    fn start(command: &mut Command, marker: &str) -> (Self, String) {
        let mut printed = String::new();
        // chromedriver picks a port that is free for IPv6, and exits if it is taken for IPv4.
        for _ in 0..5 {
            let spawned = command.stdout(Stdio::piped()).spawn();
            let mut process =
                Self(spawned.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")));
            let mut lines =
                BufReader::new(process.0.stdout.take().unwrap()).lines().map_while(Result::ok);
            while let Some(line) = lines.next() {
                if let Some((_, rest)) = line.split_once(marker) {
                    std::thread::spawn(|| lines.count());
                    return (process, rest.to_owned());
                }
                printed += &(line + "\n");
            }
        }
        panic!("{command:?} did not start:\n{printed}")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Browser {
    /// With the density of its pixels.
    Chromium(f64),
    /// With the width and the height of its screen.
    SizedChromium(u32, u32),
    Firefox,
}

impl Browser {
    /// Its driver, the driver's port, and the capabilities of a headless window, of 1366×768 unless
    /// it is sized.
    fn start(self) -> (Process, String, Capabilities) {
        let mut all: Value =
            serde_json::from_str(&crate::read("tests/engine/webdriver.json")).unwrap();
        let name =
            if let Self::Firefox = self { "moz:firefoxOptions" } else { "goog:chromeOptions" };
        let mut options = all[name].take();
        let screen = match self {
            Self::Chromium(density) => Some((1366, 768, density)),
            Self::SizedChromium(width, height) => Some((width, height, 1.0)),
            Self::Firefox => None,
        };
        let (driver, port) = if let Some((width, height, density)) = screen {
            let flags = ["--headless", "--no-sandbox", "--disable-dev-shm-usage"];
            options["args"].as_array_mut().unwrap().extend(flags.map(Value::from));
            options["mobileEmulation"] = json!({
                "deviceMetrics": {
                    "width": width,
                    "height": height,
                    "pixelRatio": density,
                    "touch": false,
                    "mobile": false,
                },
            });
            Process::start(Command::new("chromedriver").arg("--port=0"), "successfully on port ")
        } else {
            options["args"] = json!(["-headless", "-width=1366", "-height=854"]);
            let mut command = Command::new("geckodriver");
            Process::start(
                command.args(["--port=0", "--websocket-port=0"]).stderr(Stdio::null()),
                "Listening on 127.0.0.1:",
            )
        };
        (driver, port, [(name.to_owned(), options)].into_iter().collect())
    }
}

#[derive(Clone)]
pub struct Page(pub Client);

/// Opens the page in Chromium on a dense screen.
pub fn with_page(test: impl AsyncFnOnce(Page)) {
    with_page_in(Browser::Chromium(2.0), test);
}

pub fn in_both_browsers(test: impl AsyncFn(Page)) {
    for browser in [Browser::Chromium(1.0), Browser::Firefox] {
        eprintln!("In {browser:?}:");
        with_page_in(browser, &test);
    }
}

/// Closes the browser however the test ends.
pub fn with_page_in(browser: Browser, test: impl AsyncFnOnce(Page)) {
    let (_server, address) =
        Process::start(Command::new(&*PROGRAM).args(["serve", "--port", "0"]), "is at ");
    let (_driver, port, capabilities) = browser.start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut builder = ClientBuilder::new(HttpConnector::new());
    builder.capabilities(capabilities);
    let page = Page(
        runtime
            .block_on(builder.connect(&format!("http://127.0.0.1:{}", port.trim_end_matches('.'))))
            .unwrap(),
    );
    let session = async {
        page.0.goto(address.split(' ').next().unwrap()).await.unwrap();
        page.settle().await;
        test(page.clone()).await;
    };
    let outcome =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(session)));
    _ = runtime.block_on(page.0.close());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

impl Page {
    pub async fn find(&self, selector: &str) -> Element {
        let waiting =
            self.0.wait().at_most(Duration::from_secs(120)).every(Duration::from_millis(20));
        match waiting.for_element(Locator::Css(selector)).await {
            Ok(element) => element,
            Err(error) => panic!("{selector}: {error}\nThe page shows {}", self.shown().await),
        }
    }

    /// What tells a page that never loaded from one that could not start, or is still running.
    async fn shown(&self) -> String {
        let look = "return {
            address: location.href, title: document.title,
            status: document.querySelector('#status:not([hidden])')?.textContent ?? null,
            busy: [...document.querySelectorAll('[aria-busy=true]')].map((part) => part.id) }";
        match self.0.execute(look, vec![]).await {
            Ok(shown) => format!("{shown:#}"),
            Err(error) => format!("nothing that can be read: {error}"),
        }
    }

    /// Runs the body of an async function, whose `arguments` are given.
    pub async fn script(&self, body: &str, arguments: Vec<Value>) -> Value {
        self.0.execute(&format!("return (async () => {{ {body} }})()"), arguments).await.unwrap()
    }

    pub async fn text(&self, selector: &str) -> String {
        self.find(selector).await.prop("textContent").await.unwrap().unwrap_or_default()
    }

    pub async fn click(&self, selector: &str) {
        self.find(selector).await.click().await.unwrap();
        self.let_it_draw().await;
    }

    /// Clicks, and waits for any run that follows.
    pub async fn press(&self, selector: &str) {
        self.click(selector).await;
        self.settle().await;
    }

    /// Selects all that a field holds, and types over it.
    pub async fn retype(&self, selector: &str, keys: &str) {
        // Firefox holds Ctrl down to the end of a call.
        self.keys(selector, &format!("{}a", Key::Control)).await;
        self.keys(selector, keys).await;
        self.settle().await;
    }

    pub async fn keys(&self, selector: &str, keys: &str) {
        self.find(selector).await.send_keys(keys).await.unwrap();
        self.let_it_draw().await;
    }

    /// Yew puts off work by a timer when it is slow, so an event's effects may take a few turns to
    /// show.
    async fn let_it_draw(&self) {
        let turns = "return (async () => { for (let turn = 0; turn < 4; turn++)
            await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))) })()";
        // This fails if the event loads another page, and then there is nothing to wait for.
        _ = self.0.execute(turns, vec![]).await;
    }

    /// Waits for the run to end and be drawn.
    pub async fn settle(&self) {
        self.let_it_draw().await;
        let status = self
            .script("return document.querySelector('#status:not([hidden])')?.textContent", vec![])
            .await;
        assert!(!status.as_str().is_some_and(|text| text.contains("hit a bug")), "{status}");
        self.find(".app:has(main):not(:has([aria-busy=true]))").await;
    }

    /// Puts text in the editor as pasting would, without waiting for its run.
    pub async fn paste(&self, source: &str) {
        self.paste_into("#source", source).await;
    }

    pub async fn paste_into(&self, selector: &str, source: &str) {
        let paste = "const area = document.querySelector(arguments[1]); area.value = arguments[0];
            area.dispatchEvent(new InputEvent('input', { bubbles: true, inputType: \
            'insertFromPaste' }))";
        self.script(paste, vec![source.into(), selector.into()]).await;
    }

    pub async fn run(&self, source: &str) {
        self.paste(source).await;
        self.settle().await;
    }

    pub async fn choose(&self, selector: &str, value: &str) {
        self.find(selector).await.select_by_value(value).await.unwrap();
        self.settle().await;
    }

    pub async fn drop_file(&self, name: &str, content: &str) {
        self.drop_files(&[(name, content)]).await;
    }

    /// Each file's name and content.
    pub async fn drop_files(&self, files: &[(&str, &str)]) {
        let drop = "const dataTransfer = new DataTransfer();
            for (const [name, text] of arguments[0]) dataTransfer.items.add(new File([text], name));
            document.querySelector('main').dispatchEvent(new DragEvent('drop', { dataTransfer, \
            bubbles: true, cancelable: true }))";
        self.script(drop, vec![json!(files)]).await;
    }

    /// Chooses a file with Open.
    pub async fn open_file(&self, path: &Path) {
        self.keys("#file", &path.to_string_lossy()).await;
    }

    pub async fn value(&self, selector: &str) -> String {
        self.find(selector).await.prop("value").await.unwrap().unwrap_or_default()
    }

    pub async fn count(&self, selector: &str) -> usize {
        self.0.find_all(Locator::Css(selector)).await.unwrap().len()
    }

    /// Follows a link within the page.
    pub async fn follow(&self, fragment: &str) {
        self.script("location.hash = arguments[0]", vec![fragment.into()]).await;
        self.settle().await;
    }

    /// Loads the page afresh at an address.
    pub async fn visit(&self, address: &str) {
        self.0.goto("about:blank").await.unwrap();
        self.0.goto(address).await.unwrap();
        self.settle().await;
    }

    pub async fn reload(&self) {
        self.0.refresh().await.unwrap();
        self.settle().await;
    }

    pub async fn back(&self) {
        self.0.back().await.unwrap();
        self.settle().await;
    }

    /// Opens an address in a new tab, goes there, and gives the tab that it left.
    pub async fn open_tab(&self, address: &str) -> WindowHandle {
        let left = self.switch_to(self.0.new_window(true).await.unwrap().handle).await;
        self.visit(address).await;
        left
    }

    /// Gives the tab that it left.
    pub async fn switch_to(&self, tab: WindowHandle) -> WindowHandle {
        let left = self.0.window().await.unwrap();
        self.0.switch_to_window(tab).await.unwrap();
        left
    }

    /// All that the browser has saved, by key.
    pub async fn stored(&self) -> Value {
        self.script("return { ...localStorage }", vec![]).await
    }

    /// One of the texts that Share offers.
    pub async fn link(&self, field: &str) -> String {
        self.click("#open-share").await;
        let link = self.value(field).await;
        self.click("#close-share").await;
        link
    }

    /// Without its fragment.
    pub async fn address(&self) -> String {
        self.0.current_url().await.unwrap().as_str().split('#').next().unwrap().to_owned()
    }

    /// Clicks each in turn, and gives the name and the bytes of the file that the page then saves.
    pub async fn download(&self, clicks: &[&str]) -> (String, Vec<u8>) {
        let catch =
            "window.saved = new Promise((resolve) => { HTMLAnchorElement.prototype.click = \
             function () {
            resolve(fetch(this.href).then(async (file) => [this.download, [...new Uint8Array(await \
             file.arrayBuffer())]])) } })";
        self.script(catch, vec![]).await;
        for selector in clicks {
            self.click(selector).await;
        }
        serde_json::from_value(self.script("return window.saved", vec![]).await).unwrap()
    }

    /// Left, top, width and height.
    pub async fn bounds(&self, selector: &str) -> (f64, f64, f64, f64) {
        self.find(selector).await.rectangle().await.unwrap()
    }

    /// Clicks at a point measured from an element's top left corner.
    pub async fn click_at(&self, selector: &str, (x, y): (f64, f64)) {
        let (left, top, ..) = self.bounds(selector).await;
        let button = MOUSE_BUTTON_LEFT;
        let moved = MouseActions::new("mouse".to_owned()).then(PointerAction::MoveTo {
            duration: None,
            x: left + x,
            y: top + y,
        });
        self.0
            .perform_actions(
                moved.then(PointerAction::Down { button }).then(PointerAction::Up { button }),
            )
            .await
            .unwrap();
        self.let_it_draw().await;
    }
}
