//! What the elementwise operators share in telling autograd about themselves.

use crate::autograd::{Backward, Saved};
use crate::prelude::*;

type Slope = Box<dyn Fn(&Tensor, &Tensor) -> Result>;

/// One call of an operator that has a single tensor for input.
pub(crate) struct Unary<'a> {
    name: &'static str,
    node: &'static str,
    input: &'a Tensor,
    to: &'a Destination,
}

impl<'a> Unary<'a> {
    pub fn new(
        name: &'static str,
        node: &'static str,
        input: &'a Tensor,
        to: &'a Destination,
    ) -> Self {
        Self { name, node, input, to }
    }

    /// `slope` is given the result's gradient and the input.
    pub fn saving_input(
        self,
        kernel: impl Fn(Elementwise) -> Result,
        slope: impl Fn(&Tensor, &Tensor) -> Result + 'static,
    ) -> Result {
        let mut op = self.op()?;
        let input = op.save(self.input)?;
        self.finish(op, input, &kernel, Box::new(slope))
    }

    /// The same, where PyTorch gives the in-place form this node and no derivative.
    pub fn saving_input_unless_in_place(
        self,
        node: &'static str,
        kernel: impl Fn(Elementwise) -> Result,
        slope: impl Fn(&Tensor, &Tensor) -> Result + 'static,
    ) -> Result {
        if !matches!(self.to, Destination::InPlace(_)) {
            return self.saving_input(kernel, slope);
        }
        let name = self.name;
        Self { node, ..self }.saving_nothing(kernel, move |_| {
            fail!(
                NotImplemented,
                "the derivative for 'inplace version of {name}' is not implemented."
            )
        })
    }

    /// `slope` is given the result's gradient and the result.
    pub fn saving_result(
        self,
        kernel: impl Fn(Elementwise) -> Result,
        slope: impl Fn(&Tensor, &Tensor) -> Result + 'static,
    ) -> Result {
        let mut op = self.op()?;
        let result = op.save_output(0);
        self.finish(op, result, &kernel, Box::new(slope))
    }

    pub fn saving_nothing(
        self,
        kernel: impl Fn(Elementwise) -> Result,
        slope: impl Fn(&Tensor) -> Result + 'static,
    ) -> Result {
        self.op()?.finish(|| kernel(self.start()?), move |back| slope(back.grad()))
    }

    fn op(&self) -> Result<Op> {
        Op::new(self.node, &[self.input])?.to(self.to)
    }

    fn start(&self) -> Result<Elementwise> {
        Ok(Elementwise::new(self.name, &[self.input])?.to(self.to))
    }

    fn finish(
        &self,
        op: Op,
        saved: Saved,
        kernel: &dyn Fn(Elementwise) -> Result,
        slope: Slope,
    ) -> Result {
        op.finish(|| kernel(self.start()?), move |back| slope(back.grad(), &back.tensor(saved)?))
    }
}

/// For an operator that PyTorch runs forwards only.
pub(crate) fn without_derivative(
    name: &'static str,
    inputs: &[&dyn Source],
    to: &Destination,
    forward: impl FnOnce() -> Result,
) -> Result {
    let ending = if matches!(to, Destination::InPlace(_)) { "_" } else { "" };
    let refusal = move |_: &Backward<'_>| -> Result {
        fail!(Runtime, "derivative for aten::{name}{ending} is not implemented")
    };
    Op::new("NotImplemented", inputs)?.to(to)?.finish(forward, refusal)
}

/// Makes a gradient of zeros for an input, without holding the input.
pub(crate) fn zeros_for(input: &dyn Source) -> impl Fn() -> Result + use<> {
    let model = input.tensor().map(|input| (input.options(), input.shape()));
    move || {
        let (options, shape) = model.as_ref().expect("only a tensor needs a gradient");
        options.zeros(shape)
    }
}

pub(super) fn conjugate(operand: Operand) -> Result<Operand> {
    Ok(match operand {
        Operand::Tensor(tensor) => Operand::Tensor(tensor.conjugated()?),
        Operand::Number(Number::Complex(number)) => Operand::Number(Number::Complex(number.conj())),
        real => real,
    })
}

impl Tensor {
    pub(crate) fn itself(&self) -> Destination {
        Destination::InPlace(self.clone())
    }

    /// `grad × conj(self)`, where this is a slope.
    pub(crate) fn scaling(&self, grad: &Tensor) -> Result {
        grad.mul(self.conjugated()?)
    }

    /// `grad / conj(self)`.
    pub(super) fn shrinking(&self, grad: &Tensor) -> Result {
        grad.div(self.conjugated()?)
    }

    /// `number - self` as C++ has it, in this tensor's type.
    pub fn subtracted_from(&self, number: impl Source) -> Result {
        self.empty_like()?.fill_(number)?.sub_(self)
    }

    /// `number / self` as C++ has it, in this tensor's type.
    pub fn dividing(&self, number: impl Source) -> Result {
        self.empty_like()?.fill_(number)?.div_(self)
    }

    /// A 0-d zero of its type, on its device.
    pub(super) fn scalar_zero(&self) -> Result {
        self.options().zeros(&[])
    }
}
