//! The parts of complex numbers.

use super::Unary;
use crate::layout::Layout;
use crate::prelude::*;
use num_complex::Complex64;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("real", TORCH, "A view of the real parts.", (input: Tensor) => input.real()),
    operator!("real", PROPERTY, "", (input: Tensor) => input.real()),
    operator!("imag", TORCH, "A view of the imaginary parts.", (input: Tensor) => input.imag()),
    operator!("imag", PROPERTY, "", (input: Tensor) => input.imag()),
    operator!("view_as_real", TORCH, "A view with the two parts along a new last dimension.",
        (input: Tensor) => input.view_as_real()),
    operator!("view_as_complex", TORCH, "A view of a last dimension of 2 as complex numbers.",
        (input: Tensor) => input.view_as_complex())
    .autocast_on_cpu(Cast::Float),
    operator!("conj", BOTH, "The conjugate. Of complex numbers it is a copy, and not a view.",
        (input: Tensor) => input.conj()),
    operator!("conj_physical", BOTH, "The conjugate, as a copy.",
        (input: Tensor) => input.conjugated()),
    operator!("resolve_conj" | "resolve_neg", BOTH, "The tensor itself.",
        (input: Tensor) => Ok(input)),
    operator!("angle", BOTH, "The phase, in radians.",
        (input: Tensor; out: Destination) => angle(&input, &out)),
    operator!("isreal", BOTH, "Whether each element has no imaginary part.", (input: Tensor) =>
        if input.is_complex() { input.imag()?.eq(0) } else { input.flags_like(true) }),
    operator!("complex", TORCH, "Complex numbers from their parts.",
        (real: Tensor, imag: Tensor; out: Destination) => complex(&real, &imag, &out)),
    operator!("polar", TORCH, "Complex numbers from their magnitudes and phases.",
        (abs: Tensor, angle: Tensor; out: Destination) => polar(&abs, &angle, &out))
    .autocast_on_cpu(Cast::Float),
];

impl Tensor {
    pub fn real(&self) -> Result {
        if self.is_complex() { self.view_as_real()?.select(-1, 0) } else { Ok(self.clone()) }
    }

    pub fn imag(&self) -> Result {
        if !self.is_complex() {
            fail!(Type, "imag is not implemented for tensors with non-complex dtypes.");
        }
        self.view_as_real()?.select(-1, 1)
    }

    /// PyTorch only marks a view as conjugated, and copies it in each operator that reads it.
    pub fn conj(&self) -> Result {
        if self.is_complex() && self.is_cuda() {
            let note = "`conj` copies here. PyTorch's is a view, which is copied when it is used.";
            self.context().simulation().note(note);
        }
        self.conjugate_as("ConjBackward0")
    }

    /// PyTorch's `conj_physical`.
    pub(crate) fn conjugated(&self) -> Result {
        self.conjugate_as("ConjPhysicalBackward0")
    }

    fn conjugate_as(&self, node: &'static str) -> Result {
        if !self.is_complex() {
            return Ok(self.clone());
        }
        let call = Unary::new("conj", node, self, &Destination::New);
        call.saving_nothing(|kernel| kernel.like_input()?.map(MapOp::Conj), Self::conjugated)
    }

    pub fn view_as_real(&self) -> Result {
        if !self.is_complex() {
            fail!(Type, "view_as_real is only supported for complex tensors");
        }
        let own = self.layout();
        let layout = Layout {
            offset: 2 * own.offset,
            shape: own.shape.iter().copied().chain([2]).collect(),
            strides: own.strides.iter().map(|stride| stride.saturating_mul(2)).chain([1]).collect(),
        };
        let dtype = self.dtype().real();
        layout::check_size(&layout.shape, dtype)?;
        let op = Op::new("ViewAsRealBackward0", &[self])?.viewing(self);
        op.finish(
            || Ok(self.alias(dtype, layout)),
            |back| back.grad().contiguous()?.view_as_complex(),
        )
    }

    pub fn view_as_complex(&self) -> Result {
        let dtype = match self.dtype() {
            DType::C64 | DType::C128 => {
                fail!(Type, "view_as_complex is not supported for complex tensors")
            }
            DType::F16 | DType::F32 | DType::F64 => pair_of(self.dtype())?,
            other => fail!(
                NotImplemented,
                "view_as_complex is only supported for half, float and double tensors, but got a \
                 tensor of scalar type: {}",
                types::scalar_name(other)
            ),
        };
        let layout = paired(self.layout())?;
        let op = Op::new("ViewAsComplexBackward0", &[self])?.viewing(self);
        op.finish(|| Ok(self.alias(dtype, layout)), |back| back.grad().contiguous()?.view_as_real())
    }
}

fn pair_of(dtype: DType) -> Result<DType> {
    match dtype {
        DType::F16 => Err(Error::not_modelled("`complex32`", "Convert to `float32` first.")),
        _ => Ok(dtype.promote(DType::C64)),
    }
}

fn paired(mut layout: Layout) -> Result<Layout> {
    match (layout.shape.pop(), layout.strides.pop()) {
        (Some(2), Some(1)) => {}
        (Some(2), _) => fail!(Runtime, "Tensor must have a last dimension with stride 1"),
        (Some(_), _) => fail!(Runtime, "Tensor must have a last dimension of size 2"),
        (None, _) => fail!(Runtime, "Input tensor must have one or more dimensions"),
    }
    if layout.dims().any(|(size, stride)| size != 1 && stride % 2 != 0) {
        fail!(Runtime, "Tensor must have a stride divisible by 2 for all but last dimension");
    }
    if !layout.offset.is_multiple_of(2) {
        fail!(Runtime, "Tensor must have a storage_offset divisible by 2");
    }
    layout.strides.iter_mut().chain([&mut layout.offset]).for_each(|measure| *measure /= 2);
    Ok(layout)
}

fn angle(input: &Tensor, to: &Destination) -> Result {
    let forward = |kernel: Elementwise| match input.is_complex() {
        true => {
            // PyTorch computes into a complex tensor, and then copies the real parts.
            let _complex = input.empty_like()?;
            kernel.giving(input.dtype().real()).row_major().map(MapOp::Angle)
        }
        false => kernel.floating().map(MapOp::Angle),
    };
    Unary::new("angle", "AngleBackward0", input, to).saving_input(forward, |grad, z| {
        if !z.is_complex() {
            return z.zeros_like();
        }
        let squared = z.abs()?;
        let squared = squared.pow(2)?;
        let product = grad.mul(z)?;
        let quotient = product.div(&squared)?;
        let slope = quotient.mul(Number::Complex(Complex64::I))?;
        let zero = z.scalar_zero()?;
        z.eq(0.0)?.choose(&zero, &slope)
    })
}

/// A kernel that makes complex numbers of two real ones.
fn joining(name: &'static str, parts: [&Tensor; 2], to: &Destination) -> Result<Elementwise> {
    let dtypes = parts.map(Tensor::dtype);
    let [first, second] = dtypes.map(types::scalar_name);
    if !dtypes.iter().all(|dtype| matches!(dtype, DType::F16 | DType::F32 | DType::F64)) {
        fail!(
            NotImplemented,
            "Expected both inputs to be Half, Float or Double tensors but got {first} and {second}"
        );
    }
    if first != second {
        fail!(
            Runtime,
            "Expected object of scalar type {first} but got scalar type {second} for second \
             argument"
        );
    }
    Ok(Elementwise::new(name, &[parts[0], parts[1]])?.computing_in(pair_of(dtypes[0])?).to(to))
}

fn complex(real: &Tensor, imag: &Tensor, to: &Destination) -> Result {
    let mut op = Op::new("ComplexBackward0", &[real, imag])?.to(to)?;
    // PyTorch keeps each part that needs a gradient, though it never reads it.
    op.save_for(0, real)?;
    op.save_for(1, imag)?;
    op.finish(
        || joining("complex", [real, imag], to)?.map(MapOp::Complex),
        |back| Ok([back.when(0, || back.grad().real())?, back.when(1, || back.grad().imag())?]),
    )
}

fn polar(abs: &Tensor, angle: &Tensor, to: &Destination) -> Result {
    let mut op = Op::new("PolarBackward0", &[abs, angle])?.to(to)?;
    let result = op.save_output(0);
    op.finish(
        || joining("polar", [abs, angle], to)?.map(MapOp::Polar),
        move |back| {
            let result = back.tensor(result)?;
            let along = |direction: Tensor| back.grad().conjugated()?.mul(direction)?.real();
            let of_abs = along(result.sgn()?)?;
            Ok([Some(of_abs), Some(along(result.mul(Number::Complex(Complex64::I))?)?)])
        },
    )
}
