//! Cross entropy, which is made of other operators.

use super::Summary;
use super::classes::{Rules, nll_loss};
use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[operator!("cross_entropy_loss", NN, "",
(input: Tensor, target: Tensor, weight: Option<Tensor> = None, reduction: i64 = 1,
 ignore_index: i64 = -100, label_smoothing: f64 = 0.0) => async {
    let rules = Rules { summary: Summary::new(reduction)?, ignored: ignore_index };
    let class_dim = i64::from(input.rank() != 1);
    let loss = CrossEntropy { input, target, weight, rules, smoothing: label_smoothing, class_dim };
    if loss.input.shape() == loss.target.shape() {
        loss.against_probabilities()
    } else {
        loss.against_classes().await
    }
})
.autocast_on_cpu(Cast::Float)];

struct CrossEntropy {
    input: Tensor,
    target: Tensor,
    weight: Option<Tensor>,
    rules: Rules,
    /// How much of each target is spread evenly over all classes.
    smoothing: f64,
    class_dim: i64,
}

impl CrossEntropy {
    fn is_smoothed(&self) -> Result<bool> {
        if self.smoothing > 1.0 {
            fail!(Runtime, "label_smoothing must be between 0.0 and 1.0. Got: {}", self.smoothing);
        }
        Ok(self.smoothing > 0.0)
    }

    fn classes(&self) -> Result<u64> {
        self.input.size(self.class_dim)
    }

    /// Multiplies each class's terms by its weight.
    fn weighted(&self, terms: &Tensor) -> Result {
        let Some(weight) = &self.weight else { return Ok(terms.clone()) };
        let mut sizes = Ints::from_elem(1, terms.rank());
        sizes[self.class_dim as usize] = weight.size(0)? as i64;
        terms.mul(weight.view(&sizes)?)
    }

    fn check_probabilities(&self) -> Result<()> {
        if !self.target.is_floating_point() {
            let given = types::scalar_name(self.target.dtype());
            fail!(
                Runtime,
                "Expected floating point type for target with class probabilities, got {given}"
            );
        }
        if self.rules.ignored >= 0 {
            fail!(Runtime, "ignore_index is not supported for floating point target");
        }
        let classes = self.classes()?;
        let shape = self.weight.as_ref().map(Tensor::shape);
        if let Some(shape) = shape.filter(|shape| shape[..] != [classes]) {
            fail!(
                Runtime,
                "cross_entropy: weight tensor should be defined either for all {classes} classes \
                 or no classes but got weight tensor of shape: {shape:?}"
            );
        }
        Ok(())
    }

    fn against_probabilities(&self) -> Result {
        self.check_probabilities()?;
        let classes = self.classes()?;
        let logarithms = self.input.log_softmax(self.class_dim)?;
        let target = match self.is_smoothed()? {
            true => self.target.mul(1.0 - self.smoothing)?.add(self.smoothing / classes as f64)?,
            false => self.target.clone(),
        };
        if self.rules.summary == Summary::Mean && self.input.numel() == 0 {
            return logarithms.sum()?.fill_(f64::NAN);
        }
        let products = logarithms.mul(&target)?;
        let terms = self.weighted(&products)?;
        let total = match self.rules.summary {
            Summary::Each => terms.sum_over(&[self.class_dim], false)?,
            _ => terms.sum()?,
        };
        let loss = total.neg()?;
        match self.rules.summary {
            Summary::Mean => loss.div_scalar((self.input.numel() / classes) as i64),
            _ => Ok(loss),
        }
    }

    async fn against_classes(&self) -> Result {
        let is_smoothed = self.is_smoothed()?;
        let logarithms = self.input.log_softmax(self.class_dim)?;
        let sharp = nll_loss(&logarithms, &self.target, self.weight.as_ref(), self.rules)?;
        if !is_smoothed {
            return Ok(sharp);
        }
        let even = self.weighted(&logarithms)?.sum_over(&[self.class_dim], false)?.neg()?;
        let is_ignored = self.target.eq(self.rules.ignored)?;
        even.masked_fill_(&is_ignored, 0.0)?;
        let smooth = match self.rules.summary {
            Summary::Mean => self.weighted_mean(&even, &is_ignored).await?,
            summary => summary.of(&even)?,
        };
        let smooth_part = smooth.mul(self.smoothing / self.classes()? as f64)?;
        sharp.mul(1.0 - self.smoothing)?.add(&smooth_part)
    }

    /// Divides by the weight of the samples that count.
    async fn weighted_mean(&self, losses: &Tensor, is_ignored: &Tensor) -> Result {
        let counts = is_ignored.bitwise_not()?;
        let Some(weight) = &self.weight else {
            let count = counts.sum()?;
            return losses.sum()?.div(&count);
        };
        let classes = self.target.masked_select(&counts).await?;
        let weights = weight.gather(0, &classes)?;
        let total_weight = weights.sum()?;
        losses.sum()?.div(&total_weight)
    }
}
