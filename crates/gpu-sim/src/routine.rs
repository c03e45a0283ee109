//! Kernels whose arithmetic is given by whoever launches them. They always run on the CPU.

use crate::View;
use crate::cpu::Operands;
use std::fmt;
use std::rc::Rc;

type Chunks = dyn Fn(&[&[f64]], &mut [f64]);

/// A function of real numbers, applied to each element.
#[derive(Clone)]
pub struct Formula(Rc<Chunks>);

impl Formula {
    /// The kernel must have `N` inputs.
    pub fn new<const N: usize>(function: impl Fn([f64; N]) -> f64 + 'static) -> Self {
        Self(Rc::new(move |inputs, results| {
            for (index, result) in results.iter_mut().enumerate() {
                *result = function(std::array::from_fn(|input| inputs[input][index]));
            }
        }))
    }

    pub(crate) fn apply(&self, inputs: &[&[f64]], results: &mut [f64]) {
        (self.0)(inputs, results);
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Formula")
    }
}

/// What a [`Procedure`] does with its views.
pub type Body = Rc<dyn Fn(&Operands<'_>)>;

/// A kernel that takes its inputs whole.
#[derive(Clone)]
pub struct Procedure {
    /// What it may read. An output that it changes only in part belongs here too.
    pub reads: Vec<View>,
    /// What it writes. There must be something.
    pub writes: Vec<View>,
    /// What it costs the budget of arithmetic, beyond reading and writing each element once.
    pub work: u64,
    /// The arithmetic that it is timed for.
    pub multiply_adds: u64,
    /// Without one, what it writes is unknown.
    pub body: Option<Body>,
}

impl fmt::Debug for Procedure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Procedure");
        fields.field("reads", &self.reads).field("writes", &self.writes).finish_non_exhaustive()
    }
}
