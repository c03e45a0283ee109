//! A kernel that computes each element from the same element of its inputs: broadcasting, type
//! promotion, and the result's strides.

use crate::Options;
use crate::autograd::refuse_derivative;
use crate::layout::Layout;
use crate::prelude::*;
use millpond_gpu_sim::{self as sim, Formula, View};
use std::rc::Rc;

/// Where an operator puts its result.
#[derive(Debug, Clone)]
pub enum Destination {
    New,
    /// As in `x.add_(y)`.
    InPlace(Tensor),
    /// As in `torch.add(x, y, out=z)`. It is resized if need be.
    Out(Tensor),
}

impl Destination {
    pub fn tensor(&self) -> Option<&Tensor> {
        match self {
            Self::New => None,
            Self::InPlace(tensor) | Self::Out(tensor) => Some(tensor),
        }
    }

    /// The tensor that takes a result. A new or resized one has this layout.
    pub(crate) fn prepare(&self, options: &Options, layout: Layout) -> Result {
        let Some(target) = self.tensor() else { return options.empty_in(layout) };
        if target.device() != options.device {
            return Err(Error::mixed_devices());
        }
        if options.dtype.category() > target.dtype().category() {
            let [result, wanted] = [options.dtype, target.dtype()].map(types::scalar_name);
            fail!(
                Runtime,
                "result type {result} can't be cast to the desired output type {wanted}"
            );
        }
        match self {
            _ if target.shape() == layout.shape => {}
            Self::Out(_) => {
                target.set_layout(Layout { offset: target.layout().offset, ..layout })?
            }
            _ => return Err(does_not_match(&target.shape(), &layout.shape)),
        }
        Ok(target.clone())
    }
}

impl Error {
    pub(crate) fn mixed_devices() -> Self {
        let message = "Expected all tensors to be on the same device, but found at least two \
                       devices, cuda:0 and cpu!";
        Self::Operator(crate::ErrorKind::Runtime, message.to_owned())
    }
}

fn does_not_match(own: &[u64], wanted: &[u64]) -> Error {
    let message = format!("output with shape {own:?} doesn't match the broadcast shape {wanted:?}");
    Error::Operator(crate::ErrorKind::Runtime, message)
}

/// An input as the kernel that writes this shape reads it.
pub(crate) fn expanded(view: &View, shape: &[u64]) -> Result<View> {
    match view.broadcast_to(shape) {
        Some(expanded) => Ok(expanded),
        None => Err(does_not_match(shape, &layout::broadcast(shape, &view.shape)?)),
    }
}

/// PyTorch refuses the overlaps that it can see cheaply.
pub(crate) fn check_writable(out: &Tensor, inputs: &[&Tensor]) -> Result<()> {
    const ADVICE: &str = "Please clone() the tensor before performing the operation.";
    if out.layout().repeats_elements() {
        fail!(
            Runtime,
            "unsupported operation: more than one element of the written-to tensor refers to a \
             single memory location. {ADVICE}"
        );
    }
    for input in inputs.iter().filter(|input| input.shares_storage(out)) {
        let (read, written) = (input.elements()?.span(), out.elements()?.span());
        let is_same = read == written && input.strides() == out.strides();
        let overlaps = read.start < written.end && written.start < read.end;
        if overlaps && !is_same && input.is_dense() && out.is_dense() {
            fail!(
                Runtime,
                "unsupported operation: some elements of the input tensor and the written-to \
                 tensor refer to a single memory location. {ADVICE}"
            );
        }
    }
    Ok(())
}

/// On a GPU, inputs of another type are converted as they are read, so that takes no memory.
pub(crate) struct Elementwise {
    name: &'static str,
    inputs: Vec<Operand>,
    shape: Dims,
    /// Those of the result.
    options: Options,
    compute: DType,
    destination: Destination,
}

impl Elementwise {
    /// By default it computes in the inputs' common type, and gives a new tensor of that.
    pub fn new(name: &'static str, inputs: &[&dyn Source]) -> Result<Self> {
        let inputs: Vec<Operand> = inputs.iter().filter_map(Source::operand).collect();
        let tensors = || inputs.iter().filter_map(Source::tensor);
        let Some(leader) = tensors().max_by_key(Tensor::is_cuda) else {
            fail!(Type, "{name}(): argument 'input' (position 1) must be Tensor, not a number");
        };
        let shape = tensors()
            .try_fold(Dims::new(), |shape, tensor| layout::broadcast(&shape, &tensor.shape()))?;
        if tensors().any(|tensor| tensor.device() != leader.device() && tensor.rank() > 0) {
            return Err(Error::mixed_devices());
        }
        let compute = types::common(&inputs, leader.context());
        let options = leader.options().of(compute);
        Ok(Self { name, inputs, shape, options, compute, destination: Destination::New })
    }

    /// The type that it computes in.
    pub fn dtype(&self) -> DType {
        self.compute
    }

    pub fn device(&self) -> Device {
        self.options.device
    }

    /// Sets the result's type too.
    pub fn computing_in(self, dtype: DType) -> Self {
        Self { compute: dtype, ..self.giving(dtype) }
    }

    /// Whole numbers become the default floating-point type.
    pub fn floating(self) -> Self {
        let default = self.options.context.default_dtype();
        if self.compute.category() < Category::Float { self.computing_in(default) } else { self }
    }

    pub fn giving(mut self, dtype: DType) -> Self {
        self.options.dtype = dtype;
        self
    }

    /// A further input, which has no say in the type.
    pub fn with(mut self, number: Number) -> Self {
        self.inputs.push(Operand::Number(number));
        self
    }

    pub fn to(self, destination: &Destination) -> Self {
        Self { destination: destination.clone(), ..self }
    }

    /// Runs one of the device's own operations, which a real GPU may be able to compute.
    pub fn map(self, op: MapOp) -> Result {
        let compute = self.compute;
        self.run(|inputs, out| Kernel::Map { op, compute, inputs, out })
    }

    /// Runs a function of real numbers. Integers beyond 2⁵³ are rounded.
    pub fn formula<const N: usize>(self, function: impl Fn([f64; N]) -> f64 + 'static) -> Result {
        assert_eq!(self.inputs.len(), N, "{} has a parameter for each input", self.name);
        if self.compute.category() == Category::Complex {
            let what = format!("`{}` of complex numbers", self.name);
            return Err(Error::not_modelled(&what, "Work on the real and imaginary parts."));
        }
        self.run(|inputs, out| Kernel::Formula { formula: Formula::new(function), inputs, out })
    }

    fn run(self, kernel: impl FnOnce(Vec<sim::Operand>, View) -> Kernel) -> Result {
        let tensors: Vec<Tensor> = self.inputs.iter().filter_map(Source::tensor).collect();
        let tensors: Vec<&Tensor> = tensors.iter().collect();
        let out = self.destination.prepare(&self.options, self.result_layout(&tensors)?)?;
        if self.destination.tensor().is_some() {
            check_writable(&out, &tensors)?;
        }
        let inputs = self.inputs.iter().map(|input| self.argument(input));
        let kernel = kernel(inputs.collect::<Result<_>>()?, out.elements()?);
        match self.destination {
            Destination::InPlace(_) => out.context().launch(&format!("{}_", self.name), kernel),
            _ => out.context().launch(self.name, kernel),
        }
        refuse_derivative(self.name, &tensors, &out)?;
        Ok(out)
    }

    fn argument(&self, input: &Operand) -> Result<sim::Operand> {
        let view = match input {
            Operand::Number(number) => return Ok(sim::Operand::Number(*number)),
            Operand::Tensor(tensor) if tensor.device() == self.device() => tensor.elements()?,
            // A 0-d CPU tensor is passed by value, so a later change to it must not show.
            Operand::Tensor(tensor) => {
                let copy = tensor.options().empty(&[])?.elements()?;
                let context = Rc::clone(tensor.context());
                context.launch(self.name, Kernel::copy(tensor.elements()?, copy.clone()));
                copy
            }
        };
        expanded(&view, &self.shape).map(sim::Operand::Tensor)
    }

    /// The result's elements lie in the order that its inputs' do.
    fn result_layout(&self, tensors: &[&Tensor]) -> Result<Layout> {
        let layouts: Vec<Layout> = tensors.iter().map(|tensor| tensor.layout()).collect();
        let is_alike = layouts.iter().all(|layout| layout.shape == self.shape);
        // A number counts as a 0-d tensor, but a last one may be a mere parameter.
        let has_number = self.inputs.iter().take(2).any(|input| input.tensor().is_none());
        if is_alike && (!has_number || self.shape.is_empty()) {
            if layouts.iter().all(Layout::is_contiguous) {
                return Ok(Layout::row_major(&self.shape));
            }
            if layouts.iter().all(Layout::is_channels_last) {
                return Layout::channels_last(&self.shape);
            }
            if layouts[0].is_dense() && layouts.iter().all(|own| own.strides == layouts[0].strides)
            {
                return layouts[0].like(MemoryFormat::Preserve);
            }
        }
        let broadcast = |tensor: &&Tensor| Ok(expanded(&tensor.elements()?, &self.shape)?.strides);
        let strides: Vec<Dims> = tensors.iter().map(broadcast).collect::<Result<_>>()?;
        let strides: Vec<&[u64]> = strides.iter().map(|strides| &strides[..]).collect();
        Ok(Layout::in_order(&self.shape, layout::stride_order(&self.shape, &strides)))
    }
}
