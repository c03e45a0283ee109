//! The kinds of number that a kernel has code for.

use millpond_gpu_sim::Category::{self, Bool, Complex, Float, Integer};
use std::ops::RangeInclusive;

pub(crate) type Domain = RangeInclusive<Category>;

pub(crate) const WHOLE: Domain = Bool..=Integer;
pub(crate) const REALS: Domain = Bool..=Float;
pub(crate) const INTEGERS: Domain = Integer..=Integer;
pub(crate) const REAL_NUMBERS: Domain = Integer..=Float;
pub(crate) const NUMBERS: Domain = Integer..=Complex;
pub(crate) const FLOATS: Domain = Float..=Float;
pub(crate) const INEXACT: Domain = Float..=Complex;
