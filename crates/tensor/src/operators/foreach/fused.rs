//! Whole optimiser steps in one kernel, which take no memory at all.

use super::lists::{Each, check_lists, is_alike};
use crate::prelude::*;
use std::cell::Cell;

macro_rules! adam {
    ($name:literal, $is_decoupled:literal) => {
        operator!($name, TORCH, "",
            (params: Vec<Tensor>, grads: Vec<Tensor>, exp_avgs: Vec<Tensor>,
             exp_avg_sqs: Vec<Tensor>, max_exp_avg_sqs: Vec<Tensor>, state_steps: Vec<Tensor>;
             lr: Operand, beta1: f64, beta2: f64, weight_decay: f64, eps: f64, amsgrad: bool,
             maximize: bool, grad_scale: Option<Tensor> = None, found_inf: Option<Tensor> = None)
        => {
            refuse_scaling([grad_scale, found_inf])?;
            let [coupled, decoupled] =
                if $is_decoupled { [0.0, weight_decay] } else { [weight_decay, 0.0] };
            let slope = Slope { maximize, weight_decay: coupled };
            let adam = Adam { slope, beta1, beta2, eps, decoupled };
            let peaks = amsgrad.then_some(&max_exp_avg_sqs[..]);
            adam.step($name, [&params, &grads, &exp_avgs, &exp_avg_sqs], peaks, &state_steps, &lr)
        })
    };
}

pub(crate) const OPERATORS: &[Operator] = &[
    adam!("_fused_adam_", false),
    adam!("_fused_adamw_", true),
    operator!("_fused_sgd_", TORCH, "",
        (params: Vec<Tensor>, grads: Vec<Tensor>, momentum_buffer_list: Vec<Tensor>;
         weight_decay: f64, momentum: f64, lr: Operand, dampening: f64, nesterov: bool,
         maximize: bool, is_first_step: bool,
         grad_scale: Option<Tensor> = None, found_inf: Option<Tensor> = None)
    => {
        refuse_scaling([grad_scale, found_inf])?;
        let slope = Slope { maximize, weight_decay };
        let sgd = Sgd { slope, momentum, dampening, nesterov, is_first_step };
        sgd.step(&params, &grads, &momentum_buffer_list, &lr)
    }),
];

fn refuse_scaling(tensors: [Option<Tensor>; 2]) -> Result<()> {
    match tensors {
        [None, None] => Ok(()),
        _ => Err(Error::not_modelled("A fused step with `grad_scale` or `found_inf`", "")),
    }
}

/// Whether the lists have one length, and tensors that one kernel can walk through together.
fn are_alike(params: &[Tensor], others: &[&[Tensor]]) -> Result<bool> {
    let lists: Vec<Each> = others.iter().map(|list| Each::Tensors(list.to_vec())).collect();
    check_lists(params, &lists)?;
    let suits = |(index, param): (usize, &Tensor)| {
        (param.dtype(), param.device()) == (params[0].dtype(), params[0].device())
            && param.is_floating_point()
            && others.iter().all(|list| !param.is_cuda() || is_alike(param, &list[index]))
    };
    Ok(params.iter().enumerate().all(suits))
}

/// Sets each element of `target` to a function of the inputs.
fn update<const N: usize>(
    target: &Tensor,
    inputs: [&dyn Source; N],
    function: impl Fn([f64; N]) -> f64 + 'static,
) -> Result<()> {
    let to = target.itself();
    let kernel = Elementwise::new("step", &inputs)?.to(&to);
    Op::untracked(&to, || kernel.formula(function)).map(drop)
}

/// What an optimiser makes of a gradient before it uses it.
#[derive(Clone, Copy)]
struct Slope {
    maximize: bool,
    weight_decay: f64,
}

impl Slope {
    fn at(self, param: f64, grad: f64) -> f64 {
        let grad = if self.maximize { -grad } else { grad };
        if self.weight_decay == 0.0 { grad } else { grad + self.weight_decay * param }
    }
}

#[derive(Clone, Copy)]
struct Adam {
    slope: Slope,
    beta1: f64,
    beta2: f64,
    eps: f64,
    /// AdamW's weight decay.
    decoupled: f64,
}

impl Adam {
    fn step(
        self,
        name: &str,
        [params, grads, means, squares]: [&[Tensor]; 4],
        peaks: Option<&[Tensor]>,
        steps: &[Tensor],
        rate: &Operand,
    ) -> Result<()> {
        check_lists(params, &[Each::Tensors(steps.to_vec())])?;
        if !are_alike(params, &[grads, means, squares, peaks.unwrap_or(squares)])? {
            fail!(
                Runtime,
                "params, grads, exp_avgs, and exp_avg_sqs must have same dtype, device, and layout"
            );
        }
        params[0].context().launch_as_one(name, || {
            for (index, param) in params.iter().enumerate() {
                self.average(param, &grads[index], &means[index], &squares[index])?;
                let square = peaks.map_or(Ok(squares[index].clone()), |peaks| {
                    peaks[index].clamp_min_(&squares[index])
                })?;
                update(
                    param,
                    [param, &means[index], &square, &steps[index], rate],
                    self.descent(),
                )?;
            }
            Ok(())
        })
    }

    fn average(self, param: &Tensor, grad: &Tensor, mean: &Tensor, square: &Tensor) -> Result<()> {
        let Self { slope, beta1, beta2, .. } = self;
        update(mean, [mean, param, grad], move |[mean, param, grad]| {
            beta1 * mean + (1.0 - beta1) * slope.at(param, grad)
        })?;
        update(square, [square, param, grad], move |[square, param, grad]| {
            let grad = slope.at(param, grad);
            beta2 * square + (1.0 - beta2) * grad * grad
        })
    }

    fn descent(self) -> impl Fn([f64; 5]) -> f64 {
        // Every element has the same step, so its powers are worked out once.
        let known = Cell::new([f64::NAN; 3]);
        move |[param, mean, square, step, rate]| {
            if known.get()[0] != step {
                let [first, second] =
                    [self.beta1, self.beta2].map(|beta| 1.0 - libm::pow(beta, step));
                known.set([step, first, second.sqrt()]);
            }
            let [_, mean_bias, spread_bias] = known.get();
            let spread = square.sqrt() / spread_bias + self.eps;
            param - rate * self.decoupled * param - rate / mean_bias * mean / spread
        }
    }
}

#[derive(Clone, Copy)]
struct Sgd {
    slope: Slope,
    momentum: f64,
    dampening: f64,
    nesterov: bool,
    is_first_step: bool,
}

impl Sgd {
    fn step(
        self,
        params: &[Tensor],
        grads: &[Tensor],
        buffers: &[Tensor],
        rate: &Operand,
    ) -> Result<()> {
        let Self { slope, momentum, dampening, nesterov, is_first_step } = self;
        if !are_alike(params, &[grads, if buffers.is_empty() { grads } else { buffers }])? {
            fail!(Runtime, "params, grads and buffers must have same dtype, device, and layout");
        }
        params[0].context().launch_as_one("_fused_sgd_", || {
            for (index, (param, grad)) in params.iter().zip(grads).enumerate() {
                let Some(buffer) = buffers.get(index) else {
                    update(param, [param, grad, rate], move |[param, grad, rate]| {
                        param - rate * slope.at(param, grad)
                    })?;
                    continue;
                };
                if is_first_step {
                    update(buffer, [param, grad], move |[param, grad]| slope.at(param, grad))?;
                } else {
                    update(buffer, [buffer, param, grad], move |[buffer, param, grad]| {
                        momentum * buffer + (1.0 - dampening) * slope.at(param, grad)
                    })?;
                }
                update(param, [param, grad, buffer, rate], move |[param, grad, buffer, rate]| {
                    let ahead = slope.at(param, grad) + momentum * buffer;
                    param - rate * if nesterov { ahead } else { buffer }
                })?;
            }
            Ok(())
        })
    }
}
