//! Normalisation of each channel, over a batch or over each sample.

use super::channels::{Channels, Moments, Spread};
use super::{check_mixture, contiguous, native};
use crate::Switch;
use crate::autograd::Backward;
use crate::operators::convolution::note_cudnn_workspace;
use crate::operators::reductions::{check_real, check_same_device};
use crate::prelude::*;

macro_rules! entry {
    ($name:literal, $doc:literal, $flag:ident, $method:ident) => {
        operator!($name, TORCH, $doc,
            (input: Tensor, weight: Option<Tensor>, bias: Option<Tensor>,
             running_mean: Option<Tensor>, running_var: Option<Tensor>, $flag: bool, momentum: f64,
             eps: f64, cudnn_enabled: bool) => {
            let running = [running_mean, running_var];
            let settings = Settings { measures: $flag, momentum, eps };
            Norm { input, weight, bias, running, settings }.$method(cudnn_enabled)
        })
    };
}

pub(crate) const OPERATORS: &[Operator] = &[
    entry!(
        "batch_norm",
        "Gives each channel a mean of 0 and a variance of 1 over the batch, or by running figures.",
        training,
        over_batch
    ),
    entry!("instance_norm", "The same for each sample apart.", use_input_stats, over_samples),
];

#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// Whether it takes the input's own statistics, and moves the running ones towards them.
    pub measures: bool,
    pub momentum: f64,
    pub eps: f64,
}

pub(super) struct Norm {
    pub input: Tensor,
    pub weight: Option<Tensor>,
    pub bias: Option<Tensor>,
    /// The mean and the variance.
    pub running: [Option<Tensor>; 2],
    pub settings: Settings,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Backend {
    Cudnn,
    Native,
}

impl Norm {
    fn named(&self) -> [(&'static str, Option<&Tensor>); 4] {
        [
            ("weight", self.weight.as_ref()),
            ("bias", self.bias.as_ref()),
            ("running_mean", self.running[0].as_ref()),
            ("running_var", self.running[1].as_ref()),
        ]
    }

    fn over_samples(self, may_use_cudnn: bool) -> Result {
        if !self.settings.measures && self.running.iter().any(Option::is_none) {
            fail!(
                Runtime,
                "Expected running_mean and running_var to be defined when use_input_stats is false"
            );
        }
        let samples = self.input.size(0)? as i64;
        let channels = self.input.size(1)? as i64;
        let repeated =
            |own: &Option<Tensor>| own.as_ref().map(|own| own.repeat(&[samples])).transpose();
        let weight = repeated(&self.weight)?;
        let bias = repeated(&self.bias)?;
        let dtype = self.weight.as_ref().unwrap_or(&self.input).dtype();
        let converted = |own: &Option<Tensor>| {
            repeated(&own.as_ref().map(|own| own.to_dtype(dtype)).transpose()?)
        };
        let running = [converted(&self.running[0])?, converted(&self.running[1])?];
        let mut sizes = self.input.sizes();
        sizes[..2].copy_from_slice(&[1, samples * channels]);
        let input = self.input.contiguous()?.view(&sizes)?;
        let flat = Self { input, weight, bias, running, settings: self.settings };
        let result = flat.over_batch(may_use_cudnn)?;
        let pairs = self.running.iter().flatten().zip(flat.running.iter().flatten());
        for (own, each) in pairs.filter(|_| self.settings.measures) {
            let mean = each.view(&[samples, channels])?.mean_over(&[0], false)?;
            own.detach().copy_(&mean.to_dtype(own.dtype())?)?;
        }
        result.view(&self.input.sizes())
    }

    fn over_batch(&self, may_use_cudnn: bool) -> Result {
        let channels = self.input.size(1)?;
        check_real("batch_norm", &self.input)?;
        if self.input.numel() == 0 {
            return self.of_nothing();
        }
        let [weight, bias, mean, variance] = self.named();
        for (name, own) in [mean, variance, weight, bias] {
            match own.map(Tensor::numel) {
                Some(count) if count != channels => {
                    fail!(Runtime, "{name} should contain {channels} elements not {count}")
                }
                None if !self.settings.measures && name.starts_with("running") => {
                    fail!(Runtime, "{name} must be defined in evaluation mode")
                }
                _ => {}
            }
        }
        if !(may_use_cudnn && self.suits_cudnn()) {
            return self.record(Backend::Native);
        }
        let packed = Self {
            input: self.input.contiguous_in(self.input.layout().suggested_format())?,
            weight: contiguous(weight.1)?,
            bias: contiguous(bias.1)?,
            running: [contiguous(mean.1)?, contiguous(variance.1)?],
            settings: self.settings,
        };
        packed.record(Backend::Cudnn)
    }

    /// The input again, in a way that gives each parameter a gradient.
    fn of_nothing(&self) -> Result {
        let wide = self.input.options().of(types::accumulator(self.input.dtype()));
        let mean = wide.empty(&[self.input.size(1)?])?;
        let _rstd = mean.empty_like()?;
        let mut result = self.input.copy()?;
        if let Some(weight) = &self.weight {
            result = result.mul(weight.select(0, 0)?)?;
        }
        if let Some(bias) = &self.bias {
            result = result.add(bias.select(0, 0)?)?;
        }
        Ok(result)
    }

    fn suits_cudnn(&self) -> bool {
        let Self { input, weight: Some(weight), bias: Some(_), running, settings } = self else {
            return false;
        };
        let largest_batch = if settings.measures { 880_801 } else { 65_535 };
        input.is_cuda()
            && input.context().is_on(Switch::Cudnn)
            && ![input.dtype(), weight.dtype()].contains(&DType::BF16)
            && (input.dtype() != DType::F16 || weight.dtype() == DType::F32)
            && running[0].is_some() == running[1].is_some()
            && input.rank() >= 3
            && input.shape()[0] <= largest_batch
            && input.numel() < i32::MAX as u64
    }

    fn check(&self, backend: Backend) -> Result<()> {
        let method =
            if backend == Backend::Cudnn { "cudnn_batch_norm" } else { "native_batch_norm" };
        let named = self.named();
        let is_followed = |own: &Tensor| own.requires_grad() && own.context().is_grad_enabled();
        if let Some((name, _)) = named[2..].iter().find(|(_, own)| own.is_some_and(is_followed)) {
            fail!(
                Runtime,
                "The function '{method}' is not differentiable with respect to argument '{name}'. \
                 This input cannot have requires_grad True."
            );
        }
        check_same_device(&format!("_{method}"), &self.input, &named)?;
        if self.running[0].is_some() != self.running[1].is_some() {
            fail!(
                Value,
                "running_mean and running_var must either both be None or neither be None"
            );
        }
        let dtype = self.input.dtype();
        if !self.input.is_floating_point() {
            return types::not_implemented("batch_norm", dtype);
        }
        if !self.input.is_cuda() {
            return check_mixture(&self.input, &named.map(|(_, own)| own)).map(drop);
        }
        let fits = |own: DType| own == dtype || own == types::accumulator(dtype);
        let mut all = named.iter().zip(2..).filter_map(|(&(name, own), at)| Some((name, own?, at)));
        if let Some((name, own, place)) = all.find(|(_, own, _)| !fits(own.dtype())) {
            let [first, other] = [dtype, own.dtype()].map(types::scalar_name);
            fail!(
                Runtime,
                "Expected tensor for argument #1 'input' to have the same type as tensor for \
                 argument #{place} '{name}'; but type torch.cuda.{first}Tensor does not equal \
                 torch.cuda.{other}Tensor (while checking arguments for {method})"
            );
        }
        Ok(())
    }

    fn record(&self, backend: Backend) -> Result {
        self.check(backend)?;
        let Self { input, weight, bias, running, settings } = self;
        let node = match backend {
            Backend::Cudnn => "CudnnBatchNormBackward0",
            Backend::Native => "NativeBatchNormBackward0",
        };
        let mut op = Op::new(node, &[input, weight, bias])?.with_one_differentiable_output();
        let saved = op.save(input)?;
        let saved_running = [op.save(&running[0])?, op.save(&running[1])?];
        let saved_weight = op.save(weight)?;
        let measured = [1, 2].map(|output| op.save_output(output));
        let Settings { measures, eps, .. } = *settings;
        let forward = || match backend {
            Backend::Cudnn => self.forward_by_cudnn(),
            Backend::Native => native::forward(self),
        };
        let [result, ..] = op.finish(forward, move |back| {
            let input = back.tensor(saved)?;
            let weight = back.optional(saved_weight)?;
            let has_measured = back.tensor(measured[0])?.numel() > 0;
            let [mean, spread] = if has_measured { measured } else { saved_running };
            let moments = Moments {
                mean: &back.tensor(mean)?,
                spread: &back.tensor(spread)?,
                kind: if has_measured { Spread::Inverse } else { Spread::Variance { eps } },
                are_own: measures,
            };
            match (backend, &weight) {
                (Backend::Cudnn, Some(weight)) if measures => {
                    backward_by_cudnn(back, &input, weight, moments)
                }
                _ => native::backward(back, &input, weight.as_ref(), moments),
            }
        })?;
        Ok(result)
    }

    fn forward_by_cudnn(&self) -> Result<[Tensor; 3]> {
        let input = &self.input;
        let format = input.layout().suggested_format();
        if self.settings.measures && format != MemoryFormat::Contiguous {
            note_cudnn_workspace(input.context());
        }
        let result = input.options().empty_with(&input.shape(), format)?;
        let count = if self.settings.measures { input.size(1)? } else { 0 };
        let mean = input.options().of(types::accumulator(input.dtype())).empty(&[count])?;
        let results = [result, mean.clone(), mean.empty_like()?];
        Channels::of(input).normalise(self, &results)?;
        Ok(results)
    }
}

/// It makes all three gradients, needed or not.
fn backward_by_cudnn(
    back: &Backward<'_>,
    input: &Tensor,
    weight: &Tensor,
    moments: Moments<'_>,
) -> Result<[Option<Tensor>; 3]> {
    let format = input.layout().suggested_format();
    let grad = back.grad().contiguous_in(format)?;
    let of_input = input.options().empty_with(&input.shape(), format)?;
    let slopes = [of_input, weight.empty_like()?, weight.empty_like()?].map(Some);
    Channels::of(input).differentiate([&grad, input], Some(weight), moments, &slopes)?;
    Ok(slopes)
}
