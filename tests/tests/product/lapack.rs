//! The accuracy of every kernel, path and type, and the GPU's limits and failures.

use millpond_core::linalg::{Elements, Matrices, Precision, Status};
use millpond_engine_tests::matrices::{Dense, Random, Type};
use millpond_engine_tests::{check_inverses, check_routines, check_verdicts};
use millpond_gpu_sim::{Effort, Gpu, GpuError, Inversion};
use pollster::block_on;
use std::cell::RefCell;

fn gpu() -> Gpu {
    block_on(Gpu::open()).unwrap()
}

fn uniform(batch: usize, n: usize, seed: u64) -> Matrices {
    let mut random = Random(seed);
    let entries = (0..batch * n * n).map(|_| random.real() as f32).collect();
    Matrices::new(vec![batch as u64, n as u64, n as u64], Elements::F32(entries)).unwrap()
}

#[test]
fn the_cpu_passes() {
    block_on(check_inverses(None));
    block_on(check_verdicts(None));
    block_on(check_routines(None));
}

#[test]
fn the_gpu_passes() {
    let gpu = gpu();
    let left = block_on(check_inverses(Some(&gpu)));
    assert!(left.is_empty() || left == ["float64", "complex128"], "{left:?}");
    block_on(check_verdicts(Some(&gpu)));
    assert_eq!(block_on(check_routines(Some(&gpu))), 84 * (4 - left.len() as u64));
}

#[test]
fn hilberts_matrix_has_no_zero_pivot_but_needs_double_precision() {
    let hilbert = Dense::from_fn(8, 8, |i, j| (1.0 / (i + j + 1) as f64).into());
    let [single, double] = [Precision::Single, Precision::Double].map(|precision| {
        let matrices =
            Type { precision, is_complex: false }.batch(8, std::slice::from_ref(&hilbert));
        Inversion::on_cpu(&matrices, Effort::on_threads(1))
            .judge(&matrices, Effort::on_threads(1))
            .1[0]
    });
    assert_eq!(
        [(single.status, single.info), (double.status, double.info)],
        [(Status::IllConditioned, 0), (Status::Ok, 0)]
    );
    assert!(single.residual > Some(0.1) && double.residual < Some(1e-5), "{single:?} {double:?}");
    assert!((double.condition.unwrap() / 33_872_791_095.0 - 1.0).abs() < 1e-5);
}

#[test]
fn a_verdict_does_not_depend_on_the_path() {
    let smooth =
        Dense::from_fn(40, 40, |i, j| (-(i.abs_diff(j).pow(2) as f64) / 5.78).exp().into());
    for batch in [1, 41] {
        let matrices = Type { precision: Precision::Single, is_complex: false }
            .batch(40, &vec![smooth.clone(); batch]);
        let verdicts = block_on(gpu().invert(&matrices, &|_| {}))
            .unwrap()
            .judge(&matrices, Effort::on_threads(1))
            .1;
        assert_eq!(verdicts[0].status, Status::Ok, "{batch} {:?}", verdicts[0]);
    }
}

#[test]
fn threads_change_nothing_and_progress_rises_to_the_end() {
    for matrices in [uniform(40_000, 5, 1), uniform(90, 70, 2), uniform(1, 700, 3)] {
        let reports = RefCell::new(Vec::new());
        let report = |done| reports.borrow_mut().push(done);
        let alone = Inversion::on_cpu(&matrices, Effort::on_threads(1).reporting(&report));
        assert!(alone == Inversion::on_cpu(&matrices, Effort::on_threads(4)));
        let reports = reports.take();
        assert!(
            reports.len() > 2 && reports.is_sorted() && reports.last() == Some(&1.0),
            "{reports:?}"
        );
    }
}

#[test]
fn a_batch_beyond_the_limits_of_a_binding_and_a_dispatch_is_split() {
    let gpu = gpu();
    let count = 34_000_000;
    let values: Vec<f32> = (0..count).map(|index| f32::from(1u8 << (index % 7))).collect();
    let found =
        block_on(gpu.invert(
            &Matrices::new(vec![count as u64, 1, 1], Elements::F32(values)).unwrap(),
            &|_| {},
        ))
        .unwrap();
    let Elements::F32(inverses) = found.inverses.elements() else { panic!("the type changed") };
    assert!(
        inverses
            .iter()
            .enumerate()
            .all(|(index, inverse)| inverse * f32::from(1u8 << (index % 7)) == 1.0)
    );
    assert!(gpu.reserved_bytes() < 256 << 20, "{}", gpu.reserved_bytes());
}

#[test]
fn a_lost_device_is_an_error_and_a_new_one_works() {
    let lost = gpu();
    let matrices = uniform(3, 5, 4);
    let before = block_on(lost.invert(&matrices, &|_| {})).unwrap();
    lost.close();
    for _ in 0..2 {
        assert!(matches!(block_on(lost.invert(&matrices, &|_| {})), Err(GpuError::Failed(_))));
    }
    assert_eq!(block_on(gpu().invert(&matrices, &|_| {})).unwrap(), before);
}

#[test]
fn threads_that_share_a_gpu_get_identical_results_a_thousand_times() {
    let gpu = gpu();
    let work = [uniform(1, 5, 5), uniform(7, 3, 6), uniform(33, 32, 7), uniform(2, 33, 8)];
    let expected = work.each_ref().map(|matrices| block_on(gpu.invert(matrices, &|_| {})).unwrap());
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let gpu = gpu.clone();
            let work = &work;
            let expected = &expected;
            scope.spawn(move || {
                for round in 0..1_000 {
                    // Paths B and C are slow on a software adapter, so they come up less often.
                    let which = if round % 10 == thread { 2 + round / 10 % 2 } else { round % 2 };
                    assert!(
                        block_on(gpu.invert(&work[which], &|_| {})).unwrap() == expected[which]
                    );
                }
            });
        }
    });
    assert!(gpu.reserved_bytes() <= 64 << 20, "{}", gpu.reserved_bytes());
}
