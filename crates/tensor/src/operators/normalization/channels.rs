//! The arithmetic of batch normalisation.

use super::batch::{Norm, Settings};
use super::kernels::{at, present, read, write};
use crate::prelude::*;

/// How a tensor's elements, in row-major order, fall into channels.
#[derive(Clone, Copy)]
pub(super) struct Channels {
    samples: u64,
    count: u64,
    pixels: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Spread {
    /// One over the standard deviation.
    Inverse,
    Variance {
        eps: f64,
    },
}

/// What each channel was normalised by.
#[derive(Clone, Copy)]
pub(super) struct Moments<'a> {
    pub mean: &'a Tensor,
    pub spread: &'a Tensor,
    pub kind: Spread,
    /// Whether they are the input's own, so that its gradient passes through them.
    pub are_own: bool,
}

impl Channels {
    pub fn of(input: &Tensor) -> Self {
        let shape = input.shape();
        Self { samples: shape[0], count: shape[1], pixels: layout::numel(&shape[2..]) }
    }

    fn work(self) -> u64 {
        layout::numel(&[self.samples, self.count, self.pixels, 4])
    }

    fn elements(self, channel: usize) -> impl Iterator<Item = usize> + Clone {
        let pixels = self.pixels as usize;
        let planes = (channel..(self.samples * self.count) as usize).step_by(self.count as usize);
        planes.flat_map(move |plane| plane * pixels..(plane + 1) * pixels)
    }

    /// Writes the result, and unless they are empty, each channel's mean and inverse deviation.
    pub fn normalise(self, norm: &Norm, [result, mean, rstd]: &[Tensor; 3]) -> Result<()> {
        let Settings { measures, momentum, eps } = norm.settings;
        let [old_mean, old_variance] = norm.running.each_ref().map(Option::as_ref);
        let given =
            [Some(&norm.input), norm.weight.as_ref(), norm.bias.as_ref(), old_mean, old_variance];
        let (reads, read_places) = present(given);
        let [mean, rstd] = [mean, rstd].map(|own| Some(own).filter(|own| own.numel() > 0));
        let [new_mean, new_variance] = [old_mean, old_variance].map(|own| own.filter(|_| measures));
        let (writes, places) = present([Some(result), mean, rstd, new_mean, new_variance]);
        Launch::new("batch_norm", &reads, &writes).costing(self.work()).run(move |operands| {
            let [mut values, weight, bias, mut running_mean, mut running_variance] =
                read(operands, read_places);
            let count = (self.samples * self.pixels) as f64;
            let mut means = Vec::new();
            let mut rstds = Vec::new();
            for channel in 0..self.count as usize {
                let own = self.elements(channel).map(|index| values[index]);
                let mean =
                    if measures { own.clone().sum::<f64>() / count } else { running_mean[channel] };
                let variance = match measures {
                    true => own.map(|x| (x - mean) * (x - mean)).sum::<f64>() / count,
                    false => running_variance[channel],
                };
                if measures && !running_mean.is_empty() {
                    running_mean[channel] += momentum * (mean - running_mean[channel]);
                    let unbiased = variance * count / (count - 1.0);
                    running_variance[channel] += momentum * (unbiased - running_variance[channel]);
                }
                let rstd = 1.0 / (variance + eps).sqrt();
                let scale = rstd * at(&weight, channel, 1.0);
                for index in self.elements(channel) {
                    values[index] = (values[index] - mean) * scale + at(&bias, channel, 0.0);
                }
                means.push(mean);
                rstds.push(rstd);
            }
            write(operands, places, [&values, &means, &rstds, &running_mean, &running_variance]);
        })
    }

    /// `slopes` are those of the input, the weight and the bias.
    pub fn differentiate(
        self,
        [grad, input]: [&Tensor; 2],
        weight: Option<&Tensor>,
        moments: Moments<'_>,
        slopes: &[Option<Tensor>; 3],
    ) -> Result<()> {
        let Moments { mean, spread, kind, are_own } = moments;
        let (reads, read_places) =
            present([Some(grad), Some(input), weight, Some(mean), Some(spread)]);
        let (writes, places) = present(slopes.each_ref().map(Option::as_ref));
        let launch = Launch::new("batch_norm_backward", &reads, &writes);
        launch.costing(self.work()).run(move |operands| {
            let [mut grads, values, weight, means, spreads] = read(operands, read_places);
            let count = (self.samples * self.pixels) as f64;
            let mut of_weight = Vec::new();
            let mut of_bias = Vec::new();
            for (channel, (mean, spread)) in means.into_iter().zip(spreads).enumerate() {
                let rstd = match kind {
                    Spread::Inverse => spread,
                    Spread::Variance { eps } => 1.0 / (spread + eps).sqrt(),
                };
                let plain = |index: usize| (values[index] - mean) * rstd;
                let own = self.elements(channel);
                let total: f64 = own.clone().map(|index| grads[index]).sum();
                let stretch: f64 = own.clone().map(|index| grads[index] * plain(index)).sum();
                for index in own {
                    let shared =
                        if are_own { (total + plain(index) * stretch) / count } else { 0.0 };
                    grads[index] = (grads[index] - shared) * rstd * at(&weight, channel, 1.0);
                }
                of_weight.push(stretch);
                of_bias.push(total);
            }
            write(operands, places, [&grads, &of_weight, &of_bias]);
        })
    }
}
