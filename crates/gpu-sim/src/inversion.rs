//! Inverting matrices for their own sake, as fast as this machine can, and judging the results.

use crate::gpu::HEAP_SPACING;
use crate::{DType, Gpu, GpuError};
use millpond_core::linalg::{Elements, Matrices, Scalar, Verdict};
use millpond_core::with_elements;
use millpond_kernels::{Accuracy, Effort, Element};
use num_complex::Complex64;

/// Inverses as the kernels left them.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Inversion {
    /// In the shape and the type of the input. One whose info is not 0 means nothing.
    pub inverses: Matrices,
    /// For each matrix, 0 or the number of its first zero pivot.
    pub infos: Vec<i32>,
    /// Why the CPU did what was asked of the GPU.
    pub notice: Option<String>,
}

fn zeros_like<T: Scalar>(values: &[T]) -> Vec<T> {
    bytemuck::zeroed_vec(values.len())
}

impl Inversion {
    fn of(matrices: &Matrices, inverses: Elements, infos: Vec<i32>) -> Self {
        let inverses =
            Matrices::new(matrices.shape().to_vec(), inverses).expect("the shape is the input's");
        Self { inverses, infos, notice: None }
    }

    /// Inverts with vector instructions, on the threads that `effort` allows.
    pub fn on_cpu(matrices: &Matrices, effort: Effort<'_>) -> Self {
        let mut infos = vec![0; matrices.count()];
        let inverses = with_elements!(matrices.elements(), values => {
            let mut inverses = zeros_like(values);
            Element::invert(values, matrices.order(), &mut inverses, &mut infos, effort);
            Scalar::wrap(inverses)
        });
        Self::of(matrices, inverses, infos)
    }

    /// Gives the inverses and a verdict on each. Where a matrix is singular or not finite, its
    /// inverse is all NaN.
    ///
    /// # Panics
    /// If these are not the inverses of `matrices`.
    pub fn judge(self, matrices: &Matrices, effort: Effort<'_>) -> (Matrices, Vec<Verdict>) {
        let n = matrices.order();
        let infos = &self.infos;
        let (inverses, verdicts) = match (matrices.elements(), self.inverses.into_elements()) {
            (Elements::F32(given), Elements::F32(inverses)) => {
                judge(given, n, inverses, infos, effort)
            }
            (Elements::F64(given), Elements::F64(inverses)) => {
                judge(given, n, inverses, infos, effort)
            }
            (Elements::C64(given), Elements::C64(inverses)) => {
                judge(given, n, inverses, infos, effort)
            }
            (Elements::C128(given), Elements::C128(inverses)) => {
                judge(given, n, inverses, infos, effort)
            }
            _ => panic!("inverses have the type of their matrices"),
        };
        (
            Matrices::new(matrices.shape().to_vec(), inverses).expect("the shape is the input's"),
            verdicts,
        )
    }
}

fn judge<T: Scalar + Element>(
    matrices: &[T],
    n: usize,
    mut inverses: Vec<T>,
    infos: &[i32],
    effort: Effort<'_>,
) -> (Elements, Vec<Verdict>) {
    let mut accuracy = vec![Accuracy::default(); infos.len()];
    T::measure(matrices, n, &inverses, &mut accuracy, effort);
    let is_finite = |values: &[T]| values.iter().all(|value| value.widened().is_finite());
    let verdicts = infos.iter().zip(accuracy).enumerate().map(|(index, (&info, accuracy))| {
        let matrix = &matrices[index * n * n..][..n * n];
        let inverse = &mut inverses[index * n * n..][..n * n];
        let verdict = match info {
            0 if accuracy.condition.is_finite() || (is_finite(matrix) && is_finite(inverse)) => {
                let verdict =
                    |residual: f64| Verdict::measured(accuracy.condition, residual, T::PRECISION);
                // An inverse that solves A·X = I is accurate from that side, and either side shows
                // that A has one.
                let mut other_side = [accuracy];
                if verdict(accuracy.residual).status != verdict(0.0).status {
                    T::measure(inverse, n, matrix, &mut other_side, effort);
                }
                return verdict(accuracy.residual.min(other_side[0].residual));
            }
            1.. if is_finite(matrix) => Verdict::singular(info),
            _ => Verdict::NON_FINITE,
        };
        inverse.fill(T::narrowed(Complex64::new(f64::NAN, f64::NAN)));
        verdict
    });
    let verdicts = verdicts.collect();
    (T::wrap(inverses), verdicts)
}

impl Gpu {
    /// Inverts by the path that the order and the batch size choose. `on_progress` gets the
    /// fraction that is done. What the adapter cannot do, the CPU does, with a notice.
    pub async fn invert(
        &self,
        matrices: &Matrices,
        on_progress: &dyn Fn(f64),
    ) -> Result<Inversion, GpuError> {
        let problem = matrices.problem();
        let mut infos = vec![0; matrices.count()];
        let dtype = match matrices.elements() {
            Elements::F32(_) => DType::F32,
            Elements::F64(_) => DType::F64,
            Elements::C64(_) => DType::C64,
            Elements::C128(_) => DType::C128,
        };
        let obstacle = match problem.n.saturating_mul(problem.n).saturating_mul(dtype.size()) {
            _ if !self.has_type(dtype) => Some(format!("This adapter has no {}", dtype.name())),
            bytes if bytes > HEAP_SPACING => {
                Some("The matrix passes the GPU's limit of 128 MiB a binding".to_owned())
            }
            _ => None,
        };
        if obstacle.is_some() || problem.is_empty() {
            let notice = obstacle.map(|obstacle| format!("{obstacle}, so the CPU did the work."));
            return Ok(Inversion {
                notice,
                ..Inversion::on_cpu(matrices, Effort::on_all_threads().reporting(on_progress))
            });
        }
        let inverses = with_elements!(matrices.elements(), values => {
            let mut inverses = zeros_like(values);
            let outputs = (bytemuck::cast_slice_mut(&mut inverses), &mut infos[..]);
            let input = bytemuck::cast_slice(values);
            self.invert_bytes((problem, dtype), input, outputs, on_progress).await?;
            Scalar::wrap(inverses)
        });
        Ok(Inversion::of(matrices, inverses, infos))
    }
}
