//! A batch of matrices in host memory.

use super::{InverseError, Job, Problem, Verdict};
use num_complex::{Complex, Complex64};
use num_traits::NumAssign;

/// A real or complex floating-point type.
pub trait Scalar: NumAssign + bytemuck::Pod {
    /// That of each part.
    const PRECISION: Precision;
    /// Whether it has an imaginary part.
    const IS_COMPLEX: bool;

    /// The same value, exactly.
    fn widened(self) -> Complex64;

    /// Rounds, and drops the imaginary part if this type has none.
    fn narrowed(value: Complex64) -> Self;

    /// Puts values in the variant for their type.
    fn wrap(elements: Vec<Self>) -> Elements;

    /// The size by which pivots are chosen: |re| + |im|.
    fn pivot_size(self) -> f64;

    /// Division that does not overflow where the quotient is in range.
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }
}

macro_rules! scalars {
    ($($real:ty: $precision:ident, $as_real:ident, $as_complex:ident);*) => {$(
        impl Scalar for $real {
            const PRECISION: Precision = Precision::$precision;
            const IS_COMPLEX: bool = false;

            fn widened(self) -> Complex64 {
                f64::from(self).into()
            }

            fn narrowed(value: Complex64) -> Self {
                value.re as Self
            }

            fn wrap(elements: Vec<Self>) -> Elements {
                Elements::$as_real(elements)
            }

            fn pivot_size(self) -> f64 {
                self.abs().into()
            }
        }

        impl Scalar for Complex<$real> {
            const PRECISION: Precision = Precision::$precision;
            const IS_COMPLEX: bool = true;

            fn widened(self) -> Complex64 {
                Complex::new(self.re.into(), self.im.into())
            }

            fn narrowed(value: Complex64) -> Self {
                Complex::new(value.re as $real, value.im as $real)
            }

            fn wrap(elements: Vec<Self>) -> Elements {
                Elements::$as_complex(elements)
            }

            fn pivot_size(self) -> f64 {
                (self.re.abs() + self.im.abs()).into()
            }

            fn over(self, divisor: Self) -> Self {
                let scale = divisor.re.abs().max(divisor.im.abs());
                self.unscale(scale) / divisor.unscale(scale)
            }
        }
    )*};
}
scalars!(f32: Single, F32, C64; f64: Double, F64, C128);

/// The width of a real number, or of each part of a complex one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Precision {
    /// 32 bits.
    Single,
    /// 64 bits.
    Double,
}

impl Precision {
    /// The unit roundoff: 2⁻²⁴ or 2⁻⁵³.
    pub fn epsilon(self) -> f64 {
        if self == Self::Single { f64::from(f32::EPSILON) / 2.0 } else { f64::EPSILON / 2.0 }
    }
}

/// Numbers of one of the four types that can be inverted.
#[derive(Debug, Clone, PartialEq)]
pub enum Elements {
    /// `float32`.
    F32(Vec<f32>),
    /// `float64`.
    F64(Vec<f64>),
    /// `complex64`: two `f32`.
    C64(Vec<Complex<f32>>),
    /// `complex128`: two `f64`.
    C128(Vec<Complex64>),
}

/// Evaluates an expression with `$values` bound to the vector inside some [`Elements`], whatever
/// its type.
#[macro_export]
macro_rules! with_elements {
    ($elements:expr, $values:ident => $body:expr) => {
        match $elements {
            $crate::linalg::Elements::F32($values) => $body,
            $crate::linalg::Elements::F64($values) => $body,
            $crate::linalg::Elements::C64($values) => $body,
            $crate::linalg::Elements::C128($values) => $body,
        }
    };
}

/// Square matrices in row-major order, with any leading dimensions.
#[derive(Debug, Clone, PartialEq)]
pub struct Matrices {
    shape: Vec<u64>,
    elements: Elements,
}

fn converted<T: Scalar, U: Scalar>(values: &[T]) -> Elements {
    U::wrap(values.iter().map(|value| U::narrowed(value.widened())).collect())
}

fn adjoints<T: Scalar>(values: &[T], n: usize) -> Elements {
    let mirrored = |index: usize| values[index - index % (n * n) + index % n * n + index / n % n];
    T::wrap((0..values.len()).map(|index| T::narrowed(mirrored(index).widened().conj())).collect())
}

impl Matrices {
    /// Fails unless there are at least two dimensions, and the last two are equal.
    pub fn check_shape(shape: &[u64]) -> Result<(), InverseError> {
        Problem::new(Job::Inverse, shape, 0).map(drop)
    }

    /// Fails where [`Self::check_shape`] does.
    ///
    /// # Panics
    /// If the shape does not have as many elements as are given.
    pub fn new(shape: Vec<u64>, elements: Elements) -> Result<Self, InverseError> {
        let problem = Problem::new(Job::Inverse, &shape, 0)?;
        let length = with_elements!(&elements, values => values.len()) as u64;
        assert_eq!(
            problem.batch.saturating_mul(problem.n).saturating_mul(problem.n),
            length,
            "the shape fits"
        );
        Ok(Self { shape, elements })
    }

    /// The leading dimensions, and then the order twice.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Matrix after matrix, each row after row.
    pub fn elements(&self) -> &Elements {
        &self.elements
    }

    /// As [`Self::elements`], without a copy.
    pub fn into_elements(self) -> Elements {
        self.elements
    }

    /// The work of inverting them.
    pub fn problem(&self) -> Problem {
        let element_size =
            4 << (u8::from(self.is_complex()) + u8::from(self.precision() == Precision::Double));
        Problem::new(Job::Inverse, &self.shape, element_size).expect("the shape was checked")
    }

    /// The rows in each matrix.
    pub fn order(&self) -> usize {
        self.problem().n as usize
    }

    /// How many matrices there are: the product of the leading dimensions.
    pub fn count(&self) -> usize {
        self.problem().batch as usize
    }

    /// By their type, whatever their values.
    pub fn is_complex(&self) -> bool {
        matches!(self.elements, Elements::C64(_) | Elements::C128(_))
    }

    /// That of their type.
    pub fn precision(&self) -> Precision {
        if matches!(self.elements, Elements::F32(_) | Elements::C64(_)) {
            Precision::Single
        } else {
            Precision::Double
        }
    }

    /// As NumPy and PyTorch name it.
    pub fn type_name(&self) -> &'static str {
        let names =
            if self.is_complex() { ["complex64", "complex128"] } else { ["float32", "float64"] };
        names[self.precision() as usize]
    }

    /// The element at a place in row-major order.
    pub fn at(&self, index: usize) -> Complex64 {
        with_elements!(&self.elements, values => values[index].widened())
    }

    /// One matrix of the batch.
    pub fn matrix(&self, index: usize) -> Self {
        let n = self.order();
        let elements = with_elements!(&self.elements, values => {
            Scalar::wrap(values[index * n * n..][..n * n].to_vec())
        });
        Self { shape: vec![n as u64; 2], elements }
    }

    /// Rounded or widened. What is out of range becomes zero or infinite.
    #[must_use]
    pub fn in_precision(self, precision: Precision) -> Self {
        let elements = match (&self.elements, precision) {
            (Elements::F32(values), Precision::Double) => converted::<_, f64>(values),
            (Elements::F64(values), Precision::Single) => converted::<_, f32>(values),
            (Elements::C64(values), Precision::Double) => converted::<_, Complex64>(values),
            (Elements::C128(values), Precision::Single) => converted::<_, Complex<f32>>(values),
            _ => self.elements,
        };
        Self { elements, ..self }
    }

    /// Fills with NaN each of these inverses whose verdict says that it cannot be trusted.
    pub fn blank_untrustworthy(&mut self, verdicts: &[Verdict]) {
        let length = self.order().pow(2);
        for (index, _) in
            verdicts.iter().enumerate().filter(|(_, verdict)| !verdict.is_trustworthy())
        {
            with_elements!(&mut self.elements, values => {
                let blank = Scalar::narrowed(Complex64::new(f64::NAN, f64::NAN));
                values[index * length..][..length].fill(blank);
            });
        }
    }

    /// The conjugate transpose of each.
    #[must_use]
    pub fn adjoint(&self) -> Self {
        let elements = with_elements!(&self.elements, values => adjoints(values, self.order()));
        Self { shape: self.shape.clone(), elements }
    }
}
