//! The arithmetic of layer, RMS and group normalisation, which differ only in how elements are
//! grouped and in whether the mean is taken out.

use crate::prelude::*;
use millpond_gpu_sim::Operands;

/// How a tensor's elements, in row-major order, fall into runs that are normalised apart.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grouping {
    pub runs: u64,
    /// The elements in each run.
    pub length: u64,
    /// How many runs in a row have different weights.
    pub groups: u64,
    /// How many elements in a row share one weight.
    pub pixels: u64,
}

/// Of each run. RMS normalisation has no mean.
#[derive(Clone, Copy)]
pub(super) struct Statistics<'a> {
    pub mean: Option<&'a Tensor>,
    /// One over the standard deviation.
    pub rstd: &'a Tensor,
}

/// Those that are present, and where each stands among them.
pub(super) fn present<const N: usize>(
    tensors: [Option<&Tensor>; N],
) -> (Vec<&Tensor>, [Option<usize>; N]) {
    let mut found = Vec::new();
    let places = tensors.map(|tensor| {
        found.push(tensor?);
        Some(found.len() - 1)
    });
    (found, places)
}

/// An absent tensor reads as empty.
pub(super) fn read<const N: usize>(
    operands: &Operands<'_>,
    places: [Option<usize>; N],
) -> [Vec<f64>; N] {
    places.map(|place| place.map(|place| operands.read(place)).unwrap_or_default())
}

pub(super) fn write<const N: usize>(
    operands: &Operands<'_>,
    places: [Option<usize>; N],
    all: [&[f64]; N],
) {
    for (place, values) in places.into_iter().zip(all) {
        place.into_iter().for_each(|place| operands.write(place, values));
    }
}

pub(super) fn at(values: &[f64], index: usize, if_absent: f64) -> f64 {
    values.get(index).copied().unwrap_or(if_absent)
}

impl Grouping {
    fn work(self) -> u64 {
        self.runs.saturating_mul(self.length).saturating_mul(4)
    }

    /// The place of each of a run's elements, and that of its weight.
    fn elements(self, run: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        let length = self.length as usize;
        let pixels = self.pixels as usize;
        let first_weight = run % self.groups as usize * (length / pixels);
        (0..length).map(move |step| (run * length + step, first_weight + step / pixels))
    }

    pub fn normalise(
        self,
        name: &'static str,
        input: &Tensor,
        [weight, bias]: [Option<&Tensor>; 2],
        eps: f64,
        result: &Tensor,
        statistics: Statistics<'_>,
    ) -> Result<()> {
        let (reads, read_places) = present([Some(input), weight, bias]);
        let (writes, places) = present([Some(result), statistics.mean, Some(statistics.rstd)]);
        let is_centred = statistics.mean.is_some();
        Launch::new(name, &reads, &writes).costing(self.work()).run(move |operands| {
            let [mut values, weight, bias] = read(operands, read_places);
            let mut means = Vec::new();
            let mut rstds = Vec::new();
            let count = self.length as f64;
            for run in 0..self.runs as usize {
                let own = self.elements(run).map(|(index, _)| values[index]);
                let mean = if is_centred { own.clone().sum::<f64>() / count } else { 0.0 };
                let variance = own.map(|x| (x - mean) * (x - mean)).sum::<f64>() / count;
                let rstd = 1.0 / (variance + eps).sqrt();
                for (index, channel) in self.elements(run) {
                    let plain = (values[index] - mean) * rstd;
                    values[index] = plain * at(&weight, channel, 1.0) + at(&bias, channel, 0.0);
                }
                means.push(mean);
                rstds.push(rstd);
            }
            write(operands, places, [&values, &means, &rstds]);
        })
    }

    pub fn input_gradient(
        self,
        name: &'static str,
        [grad, input]: [&Tensor; 2],
        statistics: Statistics<'_>,
        weight: Option<&Tensor>,
        slopes: &Tensor,
    ) -> Result<()> {
        let Statistics { mean, rstd } = statistics;
        let (reads, places) = present([Some(grad), Some(input), mean, Some(rstd), weight]);
        let is_centred = mean.is_some();
        Launch::new(name, &reads, &[slopes]).costing(self.work()).run(move |operands| {
            let [grads, values, means, rstds, weight] = read(operands, places);
            let mut slopes = Vec::with_capacity(values.len());
            let count = self.length as f64;
            for (run, &rstd) in rstds.iter().enumerate() {
                let pairs = self.elements(run).map(|(index, channel)| {
                    let plain = (values[index] - at(&means, run, 0.0)) * rstd;
                    (grads[index] * at(&weight, channel, 1.0), plain)
                });
                let total: f64 = pairs.clone().map(|(grad, _)| grad).sum();
                let shift = if is_centred { total / count } else { 0.0 };
                let stretch = pairs.clone().map(|(grad, plain)| grad * plain).sum::<f64>() / count;
                slopes.extend(pairs.map(|(grad, plain)| (grad - shift - plain * stretch) * rstd));
            }
            operands.write(0, &slopes);
        })
    }

    /// Each of `sums` is a gradient, or several rows that add up to it.
    pub fn parameter_gradients(
        self,
        name: &'static str,
        [grad, input]: [&Tensor; 2],
        statistics: Statistics<'_>,
        sums: [Option<&Tensor>; 2],
    ) -> Result<()> {
        let Statistics { mean, rstd } = statistics;
        let (reads, read_places) = present([Some(grad), Some(input), mean, Some(rstd)]);
        let (writes, places) = present(sums);
        let Some(slots) = writes.first().map(|sums| sums.numel()) else { return Ok(()) };
        Launch::new(name, &reads, &writes).costing(self.work()).run(move |operands| {
            let [grads, values, means, rstds] = read(operands, read_places);
            let mut of_weight = vec![0.0; slots as usize];
            let mut of_bias = of_weight.clone();
            for (run, &rstd) in rstds.iter().enumerate() {
                for (index, channel) in self.elements(run) {
                    let plain = (values[index] - at(&means, run, 0.0)) * rstd;
                    of_weight[channel] += grads[index] * plain;
                    of_bias[channel] += grads[index];
                }
            }
            write(operands, places, [&of_weight, &of_bias]);
        })
    }
}
