//! Times the batched `f32` inverse on one thread, beside nalgebra, faer and NumPy. The argument is
//! a Python with NumPy.

use faer::linalg::solvers::DenseSolveCore;
use millpond_kernels::{Effort, Element};
use nalgebra::{DMatrix, SMatrix};
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

/// The batch size, the order, and how many times faster than the best peer we mean to be.
const WORK: [(usize, usize, u32); 7] = [
    (65_536, 4, 4),
    (16_384, 8, 4),
    (4_096, 16, 4),
    (1_024, 32, 4),
    (256, 64, 2),
    (8, 256, 1),
    (1, 1_024, 1),
];
const ROUNDS: usize = 15;

type Inverter = fn(&[f32], usize, &mut [f32]);

fn ours(matrices: &[f32], n: usize, inverses: &mut [f32]) {
    f32::invert(
        matrices,
        n,
        inverses,
        &mut vec![0; matrices.len() / (n * n)],
        Effort::on_threads(1),
    );
}

// The peers are column-major. They invert the transpose, which comes to the same and spares them a
// copy.
fn by_nalgebra(matrices: &[f32], n: usize, inverses: &mut [f32]) {
    macro_rules! inverse {
        ($matrix:expr, $out:expr) => {
            $matrix
                .try_inverse()
                .into_iter()
                .for_each(|inverse| $out.copy_from_slice(inverse.as_slice()))
        };
    }
    for (matrix, out) in matrices.chunks_exact(n * n).zip(inverses.chunks_exact_mut(n * n)) {
        match n {
            4 => inverse!(SMatrix::<f32, 4, 4>::from_column_slice(matrix), out),
            8 => inverse!(SMatrix::<f32, 8, 8>::from_column_slice(matrix), out),
            16 => inverse!(SMatrix::<f32, 16, 16>::from_column_slice(matrix), out),
            32 => inverse!(SMatrix::<f32, 32, 32>::from_column_slice(matrix), out),
            _ => inverse!(DMatrix::from_column_slice(n, n, matrix), out),
        }
    }
}

fn by_faer(matrices: &[f32], n: usize, inverses: &mut [f32]) {
    for (matrix, out) in matrices.chunks_exact(n * n).zip(inverses.chunks_exact_mut(n * n)) {
        let inverse =
            faer::MatRef::from_column_major_slice(matrix, n, n).partial_piv_lu().inverse();
        faer::MatMut::from_column_major_slice_mut(out, n, n).copy_from(inverse);
    }
}

fn time(invert: Inverter, matrices: &[f32], n: usize, inverses: &mut [f32]) -> f64 {
    inverses.fill(0.0);
    let start = Instant::now();
    invert(black_box(matrices), n, black_box(inverses));
    let elapsed = start.elapsed();
    let corner: f32 = (0..n).map(|k| matrices[k] * inverses[k * n]).sum();
    assert!((corner - 1.0).abs() < 0.05, "(A·X)[0,0] is {corner}");
    elapsed.as_secs_f64() * 1e3
}

/// Medians in milliseconds. The three take turns, so that a busy moment slows them all alike.
fn time_all(matrices: &[f32], n: usize) -> [f64; 3] {
    let mut inverses = vec![0.0; matrices.len()];
    let round = |_| {
        [ours as Inverter, by_nalgebra, by_faer]
            .map(|invert| time(invert, matrices, n, &mut inverses))
    };
    let mut rounds: Vec<[f64; 3]> = (0..ROUNDS).map(round).collect();
    [0, 1, 2].map(|which| {
        rounds.sort_by(|a, b| a[which].total_cmp(&b[which]));
        rounds[ROUNDS / 2][which]
    })
}

fn time_numpy(python: &str, batch: usize, n: usize) -> f64 {
    let arguments = ["-c", include_str!("../inverse_numpy.py"), &batch.to_string(), &n.to_string()];
    let output = Command::new(python).args(arguments).output().expect("Python starts");
    let text = String::from_utf8_lossy(&output.stdout);
    text.trim()
        .parse()
        .unwrap_or_else(|_| panic!("NumPy failed: {}", String::from_utf8_lossy(&output.stderr)))
}

fn main() {
    let python = std::env::args().nth(1).unwrap_or_else(|| "python3".to_owned());
    let mut state = 1u32;
    let mut uniform = || {
        state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        (((state >> 13) ^ state).wrapping_mul(277_803_737) >> 8) as f32 / 8_388_608.0 - 1.0
    };
    println!(
        "| Batch × n | Millpond | nalgebra | faer | NumPy | Lead | Target |\n\
         |---|--:|--:|--:|--:|--:|--:|"
    );
    for (batch, n, target) in WORK {
        let matrices: Vec<f32> = (0..batch * n * n).map(|_| uniform()).collect();
        let [ours, nalgebra, faer] = time_all(&matrices, n);
        let numpy = time_numpy(&python, batch, n);
        let lead = nalgebra.min(faer).min(numpy) / ours;
        println!(
            "| {batch} × {n} | {ours:.2} | {nalgebra:.2} | {faer:.2} | {numpy:.2} | {lead:.1}× | \
             {target}× |"
        );
    }
}
