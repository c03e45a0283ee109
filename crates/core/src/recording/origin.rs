//! Whose code a frame is, so that a block is blamed on a line that its owner can change.

/// Where a frame's code comes from. A stack is named by its innermost frame of the earliest kind
/// here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Origin {
    /// The user's own Python.
    User,
    /// Python that is probably not theirs: text given to `exec`, or a file under a folder named
    /// `torch`.
    Doubtful,
    /// An installed package.
    Package,
    /// Python's standard library, or a file that a compiler wrote.
    Plumbing,
    /// A node of the backward pass, which runs on a thread with no Python.
    BackwardNode,
    /// The engine that runs those nodes.
    BackwardEngine,
    /// Other compiled code.
    Compiled,
    /// The allocator, and the code that records stacks.
    Allocator,
}

/// What shells and notebooks call the code that is typed into them.
const TYPED_CODE: [&str; 5] =
    ["<stdin", "<ipython-input", "<python-input", "<console", "<command-"];
const GENERATED_FOLDERS: [&str; 3] =
    ["torchinductor", "torch_compile_cache", "unsloth_compiled_cache"];
/// Windows keeps the standard library in `Lib`, straight under a folder whose name begins so.
const INSTALLATIONS: [&str; 6] =
    ["python", "cpython", "anaconda", "miniconda", "miniforge", "mambaforge"];
const ALLOCATOR: [&str; 5] =
    ["torch::unwind", "CapturedTraceback", "gather_with_cpp", "CachingAllocator", "at::detail::"];

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

fn is_standard_library(path: &[&str]) -> bool {
    (0..path.len()).any(|end| match path[..end] {
        [.., "lib" | "lib64", version]
            if starts_with_any(version, &["python2.", "python3.", "pypy3"]) =>
        {
            true
        }
        [.., "envs", _, "lib"] => true,
        [.., home, "lib"] => starts_with_any(home, &INSTALLATIONS),
        _ => false,
    })
}

fn is_generated(path: &[&str]) -> bool {
    // Wherever its cache is, Inductor files `cab….py` under `ab`.
    const HASH_LENGTH: usize = 50;
    let is_hashed = matches!(
        path,
        [.., folder, name] if name.len() > HASH_LENGTH && name.get(1..3) == Some(folder)
    );
    is_hashed || path.iter().rev().skip(1).any(|folder| starts_with_any(folder, &GENERATED_FOLDERS))
}

impl Origin {
    /// Judges by the names alone, since the files are on another machine.
    pub fn of(file: &str, function: &str) -> Self {
        if file.starts_with('<') {
            Self::of_fileless(file)
        } else if file.ends_with(".py") {
            Self::of_python(file)
        } else {
            Self::of_compiled(function)
        }
    }

    /// Whether it is Python, rather than compiled code.
    pub fn is_python(self) -> bool {
        self < Self::BackwardNode
    }

    fn of_fileless(name: &str) -> Self {
        if starts_with_any(name, &TYPED_CODE) {
            Self::User
        } else if starts_with_any(name, &["<frozen", "<eval_with_key"]) {
            Self::Plumbing
        } else {
            Self::Doubtful
        }
    }

    fn of_python(file: &str) -> Self {
        let file = file.to_ascii_lowercase();
        let path: Vec<&str> = file.split(['/', '\\']).collect();
        if path.iter().any(|folder| matches!(*folder, "site-packages" | "dist-packages")) {
            Self::Package
        } else if is_standard_library(&path) || is_generated(&path) {
            Self::Plumbing
        } else if path.contains(&"torch") {
            Self::Doubtful
        } else {
            Self::User
        }
    }

    fn of_compiled(function: &str) -> Self {
        if function.starts_with("torch::autograd::") && function.contains("::apply(") {
            Self::BackwardNode
        } else if function.starts_with("torch::autograd::Engine::evaluate_function") {
            Self::BackwardEngine
        } else if ALLOCATOR.iter().any(|part| function.contains(part)) {
            Self::Allocator
        } else {
            Self::Compiled
        }
    }
}

#[test]
fn python_is_told_apart_by_its_path() {
    let hashed = format!("/scratch/cache/zm/czm{}.py", "x".repeat(49));
    let users = [
        "train.py",
        "/home/me/lib/python/net.py",
        r"D:\work\lib\net.py",
        "/tmp/ipykernel_7/12.py",
        "<stdin>",
    ];
    let plumbing = [
        "/usr/lib/python3.12/copy.py",
        "/opt/conda/envs/a/lib/python3.10/concurrent/futures/thread.py",
        r"C:\Users\me\AppData\Local\Programs\Python\Python311\Lib\copy.py",
        r"C:\Users\me\miniconda3\envs\ml\lib\contextlib.py",
        "/tmp/torchinductor_me/ab/cabxyz.py",
        &hashed,
        "<eval_with_key>.12",
        "<frozen runpy>",
    ];
    let packages = [
        "/v/lib/python3.12/site-packages/torch/nn/parameter.py",
        r"C:\v\Lib\site-packages\einops\a.py",
    ];
    for (files, origin) in
        [(&users[..], Origin::User), (&plumbing, Origin::Plumbing), (&packages, Origin::Package)]
    {
        files.iter().for_each(|file| assert_eq!(Origin::of(file, "f"), origin, "{file}"));
    }
}
