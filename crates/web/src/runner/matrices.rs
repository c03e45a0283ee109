//! The worker's jobs on matrices: inverting a file, and timing the kernels.

use super::worker::{forget_gpu, now, open_gpu, post};
use super::{Inverted, MatrixOptions, Reply};
use millpond_core::linalg::{Elements, Matrices, Verdict};
use millpond_core::units::duration;
use millpond_files::{Choice, MatrixError, read_matrices_as, write_npy};
use millpond_gpu_sim::{Effort, Gpu, Inversion};
use millpond_views::{batch_sentence, shortfall_sentence, tally_sentence};
use std::cell::Cell;

/// The table lists this many matrices from the start, and as many more that have a problem.
const LISTED: usize = 50;
const PROGRESS_MILLISECONDS: f64 = 100.0;
/// Browsers round their clocks, so a quick job is repeated until this much has passed.
const SHORTEST_SAMPLE_MILLISECONDS: f64 = 20.0;
const SAMPLES: usize = 5;

fn reporter(doing: &'static str) -> impl Fn(f64) {
    let last = Cell::new(now());
    move |done| {
        if now() - last.get() > PROGRESS_MILLISECONDS {
            last.set(now());
            post(&Reply::Progress { doing: doing.to_owned(), done }, []);
        }
    }
}

async fn invert_on(
    gpu: Option<&Gpu>,
    matrices: &Matrices,
    report: &dyn Fn(f64),
) -> Result<Inversion, String> {
    let Some(gpu) = gpu else {
        return Ok(Inversion::on_cpu(matrices, Effort::on_threads(1).reporting(report)));
    };
    gpu.invert(matrices, report).await.map_err(|error| {
        forget_gpu();
        format!("{error}. Try again, or turn the GPU switch off.")
    })
}

/// `name` is empty for typed text.
fn refusal(name: &str, MatrixError { cause, choice, .. }: MatrixError) -> String {
    let help = match choice {
        Some(Choice::Decimal) => " Choose the Decimal mark above.",
        Some(Choice::Labels) => " Say where the Labels are, above.",
        None => "",
    };
    match (name, cause.line) {
        ("", 0) => format!("The text cannot be read: {cause}.{help}"),
        ("", line) => format!("Line {line}: {cause}.{help}"),
        _ => format!("{}.{help}", cause.in_file(name)),
    }
}

async fn try_invert(
    name: &str,
    file: Vec<u8>,
    options: MatrixOptions,
) -> Result<(Reply, [Vec<u8>; 2]), String> {
    let read = read_matrices_as(&file, options.reading).map_err(|error| refusal(name, error))?;
    drop(file);
    let read = read.converted(options.precision, options.adjoint);
    let matrices = &read.matrices;
    let opened = if options.use_gpu { Some(open_gpu().await) } else { None };
    let gpu = opened.as_ref().and_then(|opened| opened.as_ref().ok());
    let start = now();
    let inversion = invert_on(gpu.map(|(gpu, _)| gpu), matrices, &reporter("Inverting")).await?;
    let elapsed = match now() - start {
        ..0.2 => "under a millisecond".to_owned(),
        milliseconds => duration((milliseconds * 1e6) as u64),
    };
    let place = gpu
        .filter(|_| inversion.notice.is_none())
        .map_or("the CPU".to_owned(), |(_, name)| format!("the GPU ({name})"));
    let refusal =
        opened.and_then(Result::err).map(|why| format!("{why}, so the CPU did the work."));
    let notes = read.notes.iter().cloned().chain(refusal.or(inversion.notice.clone())).collect();
    let (mut inverses, mut verdicts) =
        inversion.judge(matrices, Effort::on_threads(1).reporting(&reporter("Checking")));
    read.decide_exactly(&mut verdicts);
    inverses.blank_untrustworthy(&verdicts);
    let all = verdicts.iter().copied().enumerate();
    let later_problems =
        all.clone().skip(LISTED).filter(|(_, verdict)| !verdict.is_trustworthy()).take(LISTED);
    let tally = if verdicts.len() > 1 { tally_sentence(&verdicts) } else { String::new() };
    let inverted = Inverted {
        has_inverse: verdicts.iter().any(Verdict::is_trustworthy),
        shortfall: shortfall_sentence(&verdicts),
        summary: format!("{}: {elapsed} on {place}. {tally}", batch_sentence(matrices)),
        notes,
        listed: all.take(LISTED).chain(later_problems).collect(),
    };
    Ok((Reply::Inverted(inverted), [write_npy(matrices), write_npy(&inverses)]))
}

pub async fn invert(name: String, file: Vec<u8>, options: MatrixOptions) {
    match try_invert(&name, file, options).await {
        Ok((reply, files)) => post(&reply, files),
        Err(message) => post(&Reply::Failed { message }, []),
    }
}

/// The median in milliseconds, from host memory to host memory, after one round to compile and warm
/// up.
async fn time(gpu: Option<&Gpu>, matrices: &Matrices) -> Result<f64, String> {
    let mut samples = Vec::new();
    for _ in 0..=SAMPLES {
        let start = now();
        let mut rounds = 0.0;
        while rounds == 0.0 || now() - start < SHORTEST_SAMPLE_MILLISECONDS {
            std::hint::black_box(invert_on(gpu, matrices, &|_| {}).await?);
            rounds += 1.0;
        }
        samples.push((now() - start) / rounds);
    }
    samples[1..].sort_by(f64::total_cmp);
    Ok(samples[1 + SAMPLES / 2])
}

pub async fn measure(batch: u64, n: u64) {
    let entries = (0..batch * n * n).map(|_| js_sys::Math::random() as f32 * 2.0 - 1.0).collect();
    let matrices =
        Matrices::new(vec![batch, n, n], Elements::F32(entries)).expect("they are square");
    let cpu = time(None, &matrices).await.expect("the CPU does not fail");
    let gpu = match open_gpu().await {
        Ok((gpu, name)) => time(Some(&gpu), &matrices).await.map(|time| (time, name)),
        Err(why) => Err(why),
    };
    post(&Reply::Measured { cpu, gpu }, []);
}
