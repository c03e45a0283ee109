//! What every backend of convolution computes.
//!
//! A convolution takes *images* to *features*, and its transpose takes features to images. So
//! three kernels serve both, forwards and backwards.

use crate::prelude::*;
use smallvec::SmallVec;
use std::ops::Range;

/// One dimension along which a filter slides.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    /// The image's size.
    pub pixels: u64,
    /// Where the filter stops, which is the features' size.
    pub positions: u64,
    /// The filter's size.
    pub taps: u64,
    pub stride: u64,
    pub padding: u64,
    pub dilation: u64,
}

impl Axis {
    pub const SINGLE: Self =
        Self { pixels: 1, positions: 1, taps: 1, stride: 1, padding: 0, dilation: 1 };

    /// `None` in the padding.
    fn pixel(self, position: u64, tap: u64) -> Option<usize> {
        let padded = (position * self.stride).saturating_add(tap.saturating_mul(self.dilation));
        let pixel = padded.checked_sub(self.padding).filter(|&pixel| pixel < self.pixels)?;
        Some(pixel as usize)
    }
}

pub(super) fn product(axes: &[Axis], size: fn(&Axis) -> u64) -> u64 {
    axes.iter().map(size).fold(1, u64::saturating_mul)
}

/// The pixel that one tap of the filter lies on, at each position.
pub(super) fn pixels_under(axes: &[Axis], tap: usize) -> Vec<Option<usize>> {
    let mut found = vec![Some(0)];
    for (dim, axis) in axes.iter().enumerate() {
        let own = tap as u64 / product(&axes[dim + 1..], |axis| axis.taps) % axis.taps;
        let along = |outer: Option<usize>| {
            let pixel = move |at| Some(outer? * axis.pixels as usize + axis.pixel(at, own)?);
            (0..axis.positions).map(pixel)
        };
        found = found.into_iter().flat_map(along).collect();
    }
    found
}

#[derive(Clone)]
pub(super) struct Geometry {
    pub batch: u64,
    pub groups: u64,
    pub image_channels: u64,
    pub feature_channels: u64,
    pub axes: SmallVec<[Axis; 3]>,
    pub is_transposed: bool,
    /// Whether `output_padding` reaches the stride, which cuDNN cannot do.
    pub pads_past_stride: bool,
}

/// One tap on one plane of the images, with the planes of the features that it is joined to.
struct Link<'a> {
    pixels: &'a [Option<usize>],
    image: Range<usize>,
    /// Each plane, and the element of the weight that joins it.
    features: &'a [(Range<usize>, usize)],
}

impl Link<'_> {
    fn gather(&self, images: &[f64]) -> Vec<f64> {
        let plane = &images[self.image.clone()];
        self.pixels.iter().map(|pixel| pixel.map_or(0.0, |pixel| plane[pixel])).collect()
    }
}

fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(sum, term)| *sum += factor * term);
}

impl Geometry {
    pub fn taps(&self) -> u64 {
        product(&self.axes, |axis| axis.taps)
    }

    pub fn positions(&self) -> u64 {
        product(&self.axes, |axis| axis.positions)
    }

    pub fn result_shape(&self) -> Dims {
        let size = |axis: &Axis| if self.is_transposed { axis.pixels } else { axis.positions };
        let channels = if self.is_transposed { self.image_channels } else { self.feature_channels };
        [self.batch, channels].into_iter().chain(self.axes.iter().map(size)).collect()
    }

    pub fn is_dilated(&self) -> bool {
        self.axes.iter().any(|axis| axis.dilation > 1)
    }

    pub fn of_one_group(&self) -> Self {
        Self {
            groups: 1,
            image_channels: self.image_channels / self.groups,
            feature_channels: self.feature_channels / self.groups,
            ..self.clone()
        }
    }

    pub fn convolve(&self, input: &Tensor, weight: &Tensor, result: &Tensor) -> Result<()> {
        match self.is_transposed {
            false => self.to_features("convolution", input, weight, result),
            true => self.to_images("convolution", input, weight, result),
        }
    }

    pub fn input_gradient(&self, grad: &Tensor, weight: &Tensor, slopes: &Tensor) -> Result<()> {
        match self.is_transposed {
            false => self.to_images("convolution_backward_input", grad, weight, slopes),
            true => self.to_features("convolution_backward_input", grad, weight, slopes),
        }
    }

    pub fn weight_gradient(&self, grad: &Tensor, input: &Tensor, slopes: &Tensor) -> Result<()> {
        let reads = if self.is_transposed { [grad, input] } else { [input, grad] };
        self.launch("convolution_backward_weight", reads, slopes, |link, given, slopes| {
            let [images, features] = given;
            let seen = link.gather(images);
            for (plane, weight) in link.features {
                let terms = features[plane.clone()].iter().zip(&seen).map(|(a, b)| a * b);
                slopes[*weight] += terms.sum::<f64>();
            }
        })
    }

    fn to_features(
        &self,
        name: &'static str,
        images: &Tensor,
        weight: &Tensor,
        features: &Tensor,
    ) -> Result<()> {
        self.launch(name, [images, weight], features, |link, [images, weights], features| {
            let seen = link.gather(images);
            for (plane, weight) in link.features {
                add_scaled(&mut features[plane.clone()], weights[*weight], &seen);
            }
        })
    }

    fn to_images(
        &self,
        name: &'static str,
        features: &Tensor,
        weight: &Tensor,
        images: &Tensor,
    ) -> Result<()> {
        self.launch(name, [features, weight], images, |link, [features, weights], images| {
            let mut sums = vec![0.0; link.pixels.len()];
            for (plane, weight) in link.features {
                add_scaled(&mut sums, weights[*weight], &features[plane.clone()]);
            }
            let plane = &mut images[link.image.clone()];
            for (pixel, sum) in link.pixels.iter().zip(sums) {
                pixel.iter().for_each(|&pixel| plane[pixel] += sum);
            }
        })
    }

    /// `step` adds each link's share to a result that starts as zeros.
    fn launch(
        &self,
        name: &'static str,
        reads: [&Tensor; 2],
        result: &Tensor,
        step: fn(&Link<'_>, [&[f64]; 2], &mut [f64]),
    ) -> Result<()> {
        /// What starting a row costs the budget of arithmetic, in elements.
        const START: u64 = 16;
        let links = layout::numel(&[self.batch, self.image_channels, self.taps()]);
        let joined = self.feature_channels / self.groups;
        let work = layout::numel(&[links, joined / 2 + 3, self.positions().saturating_add(START)]);
        let count = result.numel() as usize;
        let geometry = self.clone();
        Launch::new(name, &reads, &[result])
            .multiplying(layout::numel(&[links, joined, self.positions()]))
            .costing(work)
            .run(move |operands| {
                let given = [0, 1].map(|input| operands.read::<f64>(input));
                let mut made = vec![0.0; count];
                geometry.each_link(|link| step(link, [&given[0], &given[1]], &mut made));
                operands.write(0, &made);
            })
    }

    fn each_link(&self, mut visit: impl FnMut(&Link<'_>)) {
        let taps = self.taps() as usize;
        let positions = self.positions() as usize;
        let area = product(&self.axes, |axis| axis.pixels) as usize;
        let taken = (self.image_channels / self.groups) as usize;
        let made = (self.feature_channels / self.groups) as usize;
        let mut features = Vec::with_capacity(made);
        for tap in 0..taps {
            let pixels = pixels_under(&self.axes, tap);
            for plane in 0..(self.batch * self.image_channels) as usize {
                let first = plane / taken * made;
                features.clear();
                features.extend((first..first + made).map(|other| {
                    let filter = other % self.feature_channels as usize;
                    let weight = (filter * taken + plane % taken) * taps + tap;
                    (other * positions..(other + 1) * positions, weight)
                }));
                let image = plane * area..(plane + 1) * area;
                visit(&Link { pixels: &pixels, image, features: &features });
            }
        }
    }
}
