//! `millpond invert`.

use crate::settings::Backend;
use crate::{Status, input, output};
use anyhow::{Context, Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use millpond_core::linalg::{Matrices, Precision, Status as Outcome, Verdict};
use millpond_core::units::{count, duration};
use millpond_files::{MatrixFile, read_matrices, write_csv, write_npy};
use millpond_gpu_sim::{Effort, Inversion};
use millpond_views::{batch_sentence, matrix_label, matrix_text, verdict_sentence};
use serde_json::json;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Work that ends sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);
const MAX_LISTED: usize = 10;
const MAX_PRINTED_ORDER: usize = 12;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dtype {
    #[value(alias = "float32", alias = "complex64")]
    F32,
    #[value(alias = "float64", alias = "complex128")]
    F64,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A matrix or a batch: .npy, Matrix Market, CSV or a printed array; - reads standard input
    file: PathBuf,
    /// Write the inverses here, as .npy or .csv; - prints CSV. A matrix that has none gets NaN
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Where to invert
    #[arg(long, value_enum, default_value_t = Backend::Cpu)]
    backend: Backend,
    /// The precision, of complex parts too [default: the file's; f64 for text and integers]
    #[arg(long, value_enum)]
    dtype: Option<Dtype>,
    /// Invert the conjugate transpose
    #[arg(long)]
    adjoint: bool,
    /// Replace an existing output file even if some matrix has no trustworthy inverse
    #[arg(long, requires = "output")]
    force: bool,
    /// The CPU's threads [default: all]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

/// Gives `work` a way to report the fraction done. A terminal gets a bar, and a log a line for each quarter.
fn with_progress<T>(doing: &'static str, work: impl FnOnce(&dyn Fn(f64)) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left").expect("the template is valid");
    let bar = ProgressBar::hidden().with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.set_length(1_000);
    work(&|done| {
        let (before, now) = (bar.position(), (done * 1e3) as u64);
        bar.set_position(now);
        match std::io::stderr().is_terminal() {
            _ if bar.elapsed() < PATIENCE => {}
            true if bar.is_hidden() => bar.set_draw_target(ProgressDrawTarget::stderr()),
            false if now / 250 > before / 250 => eprintln!("{doing}: {}%", now / 10),
            _ => {}
        }
    })
}

fn encoder(path: &Path) -> Result<fn(&Matrices) -> Vec<u8>> {
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    match extension.as_deref() {
        Some("npy") => Ok(write_npy),
        Some("csv" | "txt") | None => Ok(|matrices| write_csv(matrices).into_bytes()),
        Some(other) => bail!("{}: cannot write .{other}. Name a .npy or a .csv file", path.display()),
    }
}

fn read(arguments: &Arguments) -> Result<MatrixFile> {
    let (name, bytes) = input::read_bytes(&arguments.file)?;
    let precision = arguments.dtype.map(|dtype| [Precision::Single, Precision::Double][dtype as usize]);
    Ok(read_matrices(&bytes).map_err(|error| anyhow!(error.in_file(&name)))?.converted(precision, arguments.adjoint))
}

pub fn invert(arguments: &Arguments, as_json: bool) -> Result<Status> {
    let target = arguments.output.as_deref().map(|path| encoder(path).map(|encode| (path, encode))).transpose()?;
    let is_piped = arguments.output.as_deref() == Some(Path::new("-"));
    if is_piped && as_json {
        bail!("--json and -o - both need standard output. Give -o a file");
    }
    let (MatrixFile { matrices, mut notes, .. }, gpu) = (read(arguments)?, arguments.backend.open()?);
    let effort = arguments.threads.map_or_else(Effort::on_all_threads, |threads| Effort::on_threads(threads.get()));
    let start = Instant::now();
    let inversion = with_progress("Inverting", |report| match &gpu {
        Some(gpu) => pollster::block_on(gpu.invert(&matrices, report)).context("try --backend cpu"),
        None => Ok(Inversion::on_cpu(&matrices, effort.reporting(report))),
    })?;
    let (elapsed, notice) = (start.elapsed(), inversion.notice.clone());
    let adapter = gpu.filter(|_| notice.is_none()).map(|gpu| gpu.name());
    let (inverses, verdicts) = with_progress("Checking", |report| inversion.judge(&matrices, effort.reporting(report)));
    let is_sound = verdicts.iter().all(|verdict| verdict.status == Outcome::Ok);

    notes.extend(notice);
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    // Doubtful results may go where they replace nothing.
    let written = target.filter(|(path, _)| is_sound || arguments.force || is_piped || !path.exists());
    match written {
        Some(_) if is_piped => output::print(&write_csv(&inverses))?,
        Some((path, encode)) => output::replace_file(path, &encode(&inverses))?,
        None => target.iter().for_each(|(path, _)| {
            eprintln!(
                "note: {} is left as it was, since not every inverse can be trusted. --force replaces it.",
                path.display()
            );
        }),
    }
    if as_json {
        let head = json!({
            "seconds": elapsed.as_secs_f64(),
            "shape": matrices.shape(),
            "dtype": matrices.type_name(),
            "adapter": adapter,
            "path": adapter.as_ref().map(|_| matrices.problem().path().letter()),
            "notes": notes,
            "written": written.is_some(),
        });
        // A tree of millions of verdicts would take far more memory than their text.
        let (head, verdicts) = (head.to_string(), serde_json::to_string(&verdicts)?);
        output::print(&format!("{{\"matrices\":{verdicts},{}\n", &head[1..]))?;
    } else {
        let place = adapter
            .map_or("the CPU".to_owned(), |name| format!("{name}, by path {}", matrices.problem().path().letter()));
        let heading = format!("{}: {} on {place}.", batch_sentence(&matrices), duration(elapsed.as_nanos() as u64));
        let text = report(heading, &inverses, &verdicts, target.is_none());
        if is_piped { eprint!("{text}") } else { output::print(&text)? }
    }
    Ok(if is_sound { Status::Fine } else { Status::Problem })
}

fn report(heading: String, inverses: &Matrices, verdicts: &[Verdict], shows_inverse: bool) -> String {
    let (mut lines, precision) = (vec![heading], inverses.precision());
    let is_listed = |(_, verdict): &(usize, &Verdict)| verdicts.len() <= MAX_LISTED || verdict.status != Outcome::Ok;
    for (index, verdict) in verdicts.iter().enumerate().filter(is_listed).take(MAX_LISTED) {
        let which =
            if verdicts.len() > 1 { format!("matrix {}: ", matrix_label(inverses, index)) } else { String::new() };
        lines.push(format!("{which}{}. {}", verdict.status.name(), verdict_sentence(verdict, precision)));
    }
    if verdicts.len() > MAX_LISTED {
        lines.push(format!(
            "{} --json lists all {}.",
            millpond_views::tally_sentence(verdicts),
            count(verdicts.len() as u64)
        ));
    }
    match verdicts {
        [only] if shows_inverse && only.condition.is_some() && inverses.order() <= MAX_PRINTED_ORDER => {
            lines.push(matrix_text(inverses, 0, MAX_PRINTED_ORDER));
        }
        _ if shows_inverse && verdicts.iter().any(|verdict| verdict.status == Outcome::Ok) => {
            lines.push("-o FILE writes the result as .npy or .csv.".to_owned());
        }
        _ => {}
    }
    lines.join("\n") + "\n"
}
