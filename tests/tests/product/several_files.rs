//! Programs of several files, in the page.

mod keeping;
mod long_files;

use crate::accessibility::{AUDIT, axe};
use fantoccini::key::Key;
use millpond_tests::browser::{Page, in_both_browsers, with_page};
use serde_json::json;

const MODEL: &str = "import torch

class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)

    def forward(self, x):
        return self.layer(x).relu()
";

const TRAIN: &str = "import sys, torch
from model import Net
net = Net(4).cuda()
optimiser = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(3):
    print(step, sys.argv[1:])
    net(torch.ones(2, 4, device='cuda')).sum().backward()
    optimiser.step()
";

fn tab(path: &str) -> String {
    format!("#files .tab[data-path='{path}']")
}

async fn tabs(page: &Page) -> Vec<String> {
    let paths =
        "return [...document.querySelectorAll('#files .tab')].map((tab) => tab.dataset.path)";
    serde_json::from_value(page.script(paths, vec![]).await).unwrap()
}

async fn shown(page: &Page) -> String {
    page.find(".tab[aria-current=true]").await.attr("data-path").await.unwrap().unwrap()
}

/// Drops the files, and waits for their run.
async fn open(page: &Page, files: &[(&str, &str)]) {
    page.drop_files(files).await;
    page.find(&tab(files[0].0)).await;
    page.settle().await;
}

async fn name_file(page: &Page, name: &str) {
    page.retype("#program-name", &format!("{name}{}", Key::Enter)).await;
}

async fn new_file(page: &Page, name: &str, text: &str) {
    page.click("#new-file").await;
    name_file(page, name).await;
    page.run(text).await;
}

async fn from_menu(page: &Page, item: &str) {
    page.click("#open-file-menu").await;
    page.press(item).await;
}

async fn with_control(page: &Page, keys: &str) {
    page.keys("#source", &format!("{}{keys}{}", Key::Control, Key::Null)).await;
    page.settle().await;
}

#[test]
fn dropped_files_run_as_one_program_with_its_arguments_and_its_steps() {
    in_both_browsers(async |page| {
        open(&page, &[("model.py", MODEL), ("notes.md", "# Notes"), ("train.py", TRAIN)]).await;
        assert_eq!(tabs(&page).await, ["train.py", "model.py"]);
        assert!(page.text("#notice").await.contains("1 file that is not Python"));
        assert_eq!(page.text("#output").await, "0 []\n1 []\n2 []\n");

        page.retype("#optimiser-steps", "1").await;
        page.retype("#arguments", "-n 'a b").await;
        assert!(page.text("#problem").await.contains("quote"));
        page.reload().await;
        page.keys("#arguments", &format!("{}'", Key::End)).await;
        page.settle().await;
        assert_eq!(page.text("#output").await, "0 ['-n', 'a b']\n");
    });
}

#[test]
fn files_are_made_renamed_chosen_and_deleted() {
    with_page(async |page| {
        page.script("window.confirm = () => true", vec![]).await;
        page.follow("program=My%20program").await;
        new_file(&page, "tools/size", "N = 1").await;
        page.run("N = 2\nprint('in', __name__)").await;
        page.click(&tab("program.py")).await;
        page.run("import sizes\nprint(sizes.N)").await;

        page.click(&tab("tools/size.py")).await;
        from_menu(&page, "#rename-file").await;
        for (name, complaint) in [("program.py", "taken"), ("../a.py", ".."), ("a.txt", ".py")] {
            name_file(&page, name).await;
            assert!(page.text("#rename [role=alert]").await.contains(complaint), "{name}");
        }
        name_file(&page, "sizes.py").await;
        assert_eq!(page.text("#output").await, "in sizes\n2\n");
        with_control(&page, "z").await;
        assert_eq!([page.value("#source").await, page.text("#output").await], ["N = 1", "1\n"]);
        with_control(&page, "y").await;

        from_menu(&page, "#make-main").await;
        assert_eq!(page.text("#output").await, "in __main__\n");
        assert_eq!(page.count("#delete-file:disabled").await, 1);
        page.click(&tab("program.py")).await;
        from_menu(&page, "#delete-file").await;
        page.reload().await;
        assert_eq!(tabs(&page).await, ["sizes.py"]);
    });
}

#[test]
fn a_folder_opens_with_its_packages_and_takes_more_files() {
    let home = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("repo/examples/train.py", "from net import size\nprint(size.N)"),
        ("repo/net/__init__.py", ""),
        ("repo/net/size.py", "N = 6"),
        ("repo/setup.py", "import setuptools"),
        ("repo/venv/junk.py", ""),
        ("repo/weights.bin", "\0"),
        ("more/setup.py", "# newer"),
        ("more/extra.py", ""),
    ] {
        let file = home.path().join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    let on_disk = |path: &str| home.path().join(path).to_string_lossy().into_owned();
    with_page(async |page| {
        page.keys("#folder", &on_disk("repo")).await;
        page.find(&tab("setup.py")).await;
        page.settle().await;
        let all = ["examples/train.py", "net/__init__.py", "net/size.py", "setup.py"];
        assert_eq!(tabs(&page).await, all);
        assert_eq!([page.value("#document").await, page.text("#output").await], ["repo", "6\n"]);

        page.click(&tab("setup.py")).await;
        let both = [on_disk("more/setup.py"), on_disk("more/extra.py")].join("\n");
        page.script("window.confirm = () => false", vec![]).await;
        page.keys("#add-files", &both).await;
        let refused = "while (!document.querySelector('#notice')?.textContent.includes('No file'))
            await new Promise((resolve) => setTimeout(resolve, 20))";
        page.script(refused, vec![]).await;
        page.script("window.confirm = () => true", vec![]).await;
        assert_eq!(page.value("#source").await, "import setuptools");
        page.keys("#add-files", &both).await;
        page.find(&tab("extra.py")).await;
        page.click(&tab("setup.py")).await;
        assert_eq!(page.value("#source").await, "# newer");
        with_control(&page, "z").await;
        assert_eq!(page.value("#source").await, "import setuptools");
    });
}

#[test]
fn an_error_opens_its_file_but_never_under_someone_who_is_typing() {
    let parts = format!("{}def fail():\n    return 1 / 0\n", "\n".repeat(300));
    with_page(async |page| {
        open(&page, &[("main.py", "import parts\nparts.fail()"), ("parts.py", &parts)]).await;
        assert_eq!([shown(&page).await, page.text(".gutter .faulty").await], ["parts.py", "302"]);
        assert!(page.text("#problem").await.starts_with("Line 302 of parts.py: ZeroDivision"));

        page.click("#trail [data-path='main.py']").await;
        assert_eq!([shown(&page).await, page.text(".gutter .current").await], ["main.py", "2"]);
        page.run("import parts\n\nparts.fail()").await;
        assert_eq!(
            (shown(&page).await.as_str(), page.count(".gutter .faulty").await),
            ("main.py", 0)
        );
        page.find(&format!("{} .faulty", tab("parts.py"))).await;
        page.click("#problem .link").await;
        assert_eq!(page.text(".gutter .faulty").await, "302");

        page.run("import torch\ntorch.compile(print)").await;
        page.click(&tab("main.py")).await;
        page.press("#run").await;
        assert_eq!([shown(&page).await, page.text(".gutter .faulty").await], ["parts.py", "2"]);
    });
}

/// The lines that are marked as the run is stepped through, each once.
async fn lines_stepped_on(page: &Page) -> Vec<u32> {
    let walk = "const slider = document.querySelector('#scrubber'), lines = new Set();
        for (let step = 0; step <= slider.max; step++) {
            slider.value = step;
            slider.dispatchEvent(new InputEvent('input', { bubbles: true }));
            while (!document.querySelector('#position').textContent.startsWith(`step ${step} `))
                await new Promise((resolve) => setTimeout(resolve));
            lines.add(document.querySelector('.gutter .current')?.textContent);
        }
        return [...lines].filter(Boolean).map(Number)";
    serde_json::from_value(page.script(walk, vec![]).await).unwrap()
}

#[test]
fn stepping_marks_the_line_in_whichever_file_is_shown() {
    let main = "import parts\nx = parts.make()\nparts.use(x)";
    let parts = "import torch\ndef make():\n    return torch.empty(4, device='cuda')\n\
        def use(x):\n    x.zero_()\n    print('done')";
    with_page(async |page| {
        open(&page, &[("main.py", main), ("parts.py", parts)]).await;
        assert_eq!(lines_stepped_on(&page).await, [2, 3]);
        page.click(&tab("parts.py")).await;
        assert_eq!(lines_stepped_on(&page).await, [3, 5, 6]);
        assert_eq!(shown(&page).await, "parts.py");
    });
}

#[test]
fn a_block_leads_to_every_file_of_its_stack_and_into_the_library() {
    let main = "import torch, model\ntorch.set_grad_enabled(False)\n\
        y = model.Net(4).cuda()(torch.ones(2, 4, device='cuda'))";
    with_page(async |page| {
        open(&page, &[("main.py", main), ("model.py", MODEL)]).await;
        let linear = "#trail [data-path$='linear.py']";
        while page.count(linear).await == 0 {
            assert!(!page.text("#position").await.starts_with("step 0 "));
            page.click("#back").await;
        }
        page.click(linear).await;
        assert!(page.text(".rows .current").await.contains("linear("));
        let library = page.value("#source").await;
        page.keys("#source", "typed").await;
        assert_eq!(page.value("#source").await, library);

        page.click("#trail [data-path='model.py']").await;
        assert_eq!([shown(&page).await, page.text(".gutter .current").await], ["model.py", "9"]);
        page.click("#open-find").await;
        page.keys("#find-text", "self").await;
        page.script(&axe(), vec![]).await;
        assert_eq!(page.script(AUDIT, vec![]).await, json!([]));
        page.click("#close-library").await;
        assert_eq!(tabs(&page).await, ["main.py", "model.py"]);
    });
}
