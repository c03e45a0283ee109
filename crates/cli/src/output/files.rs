//! Writing files, so that nothing of the user's is lost: not an input, and not an old result to
//! half a new one.

use anyhow::{Context, Result, bail};
use millpond_core::recording::Recording;
use same_file::Handle;
use signal_hook::consts::TERM_SIGNALS;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::{fs, io};

/// Far more than a command that writes files ever reads. Each one is held open.
const MOST_PROTECTED: usize = 64;

/// The files that this command has read or written, whatever names or links lead to them, and why
/// each must stay.
static PROTECTED: LazyLock<Mutex<HashMap<Handle, String>>> = LazyLock::new(Mutex::default);

fn protect(file: Handle, reason: String) {
    let mut protected = PROTECTED.lock().expect("nothing panics while it holds this");
    if protected.len() < MOST_PROTECTED {
        protected.insert(file, reason);
    }
}

/// From now on, no result may take this file's place.
pub fn protect_input(file: Handle, name: &str) {
    protect(file, format!("it is the input {name}, which would be lost"));
}

/// Refuses a path that leads to an input of this command, or to another of its results.
pub fn ensure_replaceable(path: &Path) -> Result<()> {
    // Opening a pipe would wait for its other end.
    let Some(file) = path.is_file().then(|| Handle::from_path(path).ok()).flatten() else {
        return Ok(());
    };
    match PROTECTED.lock().expect("nothing panics while it holds this").get(&file) {
        Some(reason) => bail!("cannot write {}: {reason}. Choose another name", path.display()),
        None => Ok(()),
    }
}

/// Ctrl+C and its like end the program at once, unless they are being held.
#[derive(Default)]
struct Interrupts {
    are_obeyed: Arc<AtomicBool>,
    /// The signal's number, or 0.
    pending: Arc<AtomicUsize>,
}

impl Interrupts {
    fn catch() -> Self {
        let interrupts = Self::default();
        for &signal in TERM_SIGNALS {
            _ = signal_hook::flag::register_usize(
                signal,
                interrupts.pending.clone(),
                signal as usize,
            );
            _ = signal_hook::flag::register_conditional_default(
                signal,
                interrupts.are_obeyed.clone(),
            );
        }
        interrupts
    }

    fn held_during<T>(work: impl FnOnce() -> T) -> T {
        static INTERRUPTS: LazyLock<Interrupts> = LazyLock::new(Interrupts::catch);
        INTERRUPTS.are_obeyed.store(false, Ordering::SeqCst);
        let outcome = work();
        INTERRUPTS.are_obeyed.store(true, Ordering::SeqCst);
        if let signal @ 1.. = INTERRUPTS.pending.load(Ordering::SeqCst) {
            _ = signal_hook::low_level::emulate_default_handler(signal as i32);
        }
        outcome
    }
}

fn write_beside_and_rename(path: &Path, content: &[u8]) -> io::Result<()> {
    let create = |path: &Path| fs::File::create_new(path);
    let mut file =
        tempfile::Builder::new().make_in(path.parent().unwrap_or(Path::new(".")), create)?;
    file.write_all(content)?;
    if let Ok(old) = fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    let written = file.persist(path).map_err(|failure| failure.error)?;
    protect(Handle::from_file(written)?, "another result of this command is in it".to_owned());
    Ok(())
}

/// A failure leaves an existing file as it was, and neither that nor Ctrl+C leaves a temporary
/// file.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    ensure_replaceable(path)?;
    // A link is followed, and a device or a pipe cannot be renamed over.
    let dangling = |_| fs::read_link(path).map(|target| path.with_file_name("").join(target));
    let target = fs::canonicalize(path).or_else(dangling).unwrap_or_else(|_| path.to_owned());
    let outcome = match target.exists() && !target.is_file() {
        true => fs::write(&target, content),
        false => Interrupts::held_during(|| write_beside_and_rename(&target, content)),
    };
    outcome.with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_chrome_trace(recording: &Recording, file: &Path) -> Result<()> {
    replace_file(file, millpond_files::chrome_trace(recording).as_bytes())
}
