//! The solver's routines, by the reference LU.

use super::Elements;
use super::arithmetic::Arithmetic;
use crate::SolverCall;
use crate::values::Located;
use millpond_core::linalg::{Routine, Scalar, lu};

/// Computes in `T`, and moves elements through `C`, the type that other kernels compute in.
pub(super) fn run<T: Scalar, C: Arithmetic + Scalar>(
    call: &SolverCall,
    reads: &[Located],
    writes: &[Located],
) {
    let n = call.order() as usize;
    let length = (call.out.numel() / call.info.numel()) as usize;
    let open = |views: &[&crate::View], located| -> Vec<Elements<'_>> {
        views.iter().zip(located).map(|(view, located)| Elements::new(view, located)).collect()
    };
    let mut inputs = open(&call.reads(), reads);
    let mut outputs = open(&call.writes(), writes);
    let load = |from: &mut Elements<'_>, length: usize| {
        let mut values = vec![C::default(); length];
        from.load(&mut values);
        values.into_iter().map(|value| T::narrowed(value.widened())).collect::<Vec<T>>()
    };
    let mut pivots = vec![0i32; n];
    let mut stored_pivots = vec![0i64; n];
    for _ in 0..call.info.numel() {
        let mut factors = load(&mut inputs[0], n * n);
        if matches!(call.routine, Routine::Getrf | Routine::Matinv) {
            lu::getrf(&mut factors, &mut pivots);
        } else {
            inputs[1].load(&mut stored_pivots);
            // A race can leave anything in the pivots.
            pivots = stored_pivots.iter().map(|&stored| stored.clamp(1, n as i64) as i32).collect();
        }
        let info =
            if call.routine == Routine::Getrs { 0 } else { lu::first_zero_pivot(&factors, n) };
        let result = match call.routine {
            Routine::Getrf => {
                outputs[2].store(&pivots.iter().map(|&pivot| i64::from(pivot)).collect::<Vec<_>>());
                factors
            }
            Routine::Getrs => {
                let mut right = load(&mut inputs[2], length);
                lu::getrs(&factors, &pivots, &mut right);
                right
            }
            _ => {
                let mut inverse = vec![T::zero(); length];
                lu::getri(&factors, &pivots, &mut inverse);
                inverse
            }
        };
        outputs[0].store(
            &result.into_iter().map(|value| C::narrowed(value.widened())).collect::<Vec<C>>(),
        );
        outputs[1].store(&[i64::from(info)]);
    }
}
