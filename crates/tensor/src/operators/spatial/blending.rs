//! Averaging and interpolation: each result is a weighted sum of neighbours, and the weights are a
//! product of one factor for each dimension.

use crate::prelude::*;
use std::rc::Rc;

/// The elements along one dimension that make one result, each with its weight.
pub(super) type Taps = Vec<(usize, f64)>;

#[derive(Clone)]
pub(super) struct Blend {
    /// The sizes of the last dimensions, before and after.
    sizes: Vec<[u64; 2]>,
    /// The most taps that a result has along each.
    widths: Dims,
    /// Is given a dimension, counted from the first of those, and a result's place along it.
    taps: Rc<dyn Fn(usize, u64) -> Taps>,
}

impl Blend {
    pub fn new(
        before: &[u64],
        after: &[u64],
        widths: Dims,
        taps: impl Fn(usize, u64) -> Taps + 'static,
    ) -> Self {
        let sizes = before.iter().zip(after).map(|(&before, &after)| [before, after]).collect();
        Self { sizes, widths, taps: Rc::new(taps) }
    }

    pub fn apply(&self, name: &'static str, input: &Tensor, result: &Tensor) -> Result<()> {
        self.launch(name, input, result, false)
    }

    /// The transpose, which gives the gradient.
    pub fn spread(&self, name: &'static str, grad: &Tensor, slopes: &Tensor) -> Result<()> {
        self.launch(name, grad, slopes, true)
    }

    fn launch(&self, name: &'static str, from: &Tensor, to: &Tensor, is_back: bool) -> Result<()> {
        let shape = from.shape();
        let first = shape.len() - self.sizes.len();
        let largest = self.sizes.iter().map(|sizes| sizes[0].max(sizes[1]));
        let most = largest.fold(layout::numel(&shape[..first]), u64::saturating_mul);
        let visits = self.sizes.iter().zip(&self.widths).map(|(&[before, after], &width)| {
            (most / before.max(after).max(1)).saturating_mul(after).saturating_mul(width)
        });
        let work = visits.fold(most, u64::saturating_add).saturating_mul(2);
        let blend = self.clone();
        Launch::new(name, &[from], &[to]).costing(work).run(move |operands| {
            let mut values = operands.read::<f64>(0);
            let mut shape = shape.clone();
            for (dim, sizes) in blend.sizes.iter().enumerate() {
                shape[first + dim] = sizes[usize::from(!is_back)];
                let outer = layout::numel(&shape[..first + dim]) as usize;
                let inner = layout::numel(&shape[first + dim + 1..]) as usize;
                values = blend.along(dim, &values, [outer, inner], is_back);
            }
            operands.write(0, &values);
        })
    }

    fn along(
        &self,
        dim: usize,
        values: &[f64],
        [outer, inner]: [usize; 2],
        is_back: bool,
    ) -> Vec<f64> {
        let [before, after] = self.sizes[dim].map(|size| size as usize);
        let mut made = vec![0.0; outer * if is_back { before } else { after } * inner];
        for place in 0..after {
            let taps = (self.taps)(dim, place as u64);
            for row in 0..outer {
                for &(tap, weight) in &taps {
                    let mut starts = [(row * before + tap) * inner, (row * after + place) * inner];
                    if is_back {
                        starts.reverse();
                    }
                    let terms = &values[starts[0]..][..inner];
                    for (sum, term) in made[starts[1]..].iter_mut().zip(terms) {
                        *sum += weight * term;
                    }
                }
            }
        }
        made
    }
}
