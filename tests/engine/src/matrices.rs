//! LAPACK's eleven kinds of test matrix, and the arithmetic to judge results by.

use millpond_core::linalg::{Elements, Matrices, Precision};
use num_complex::Complex64;

/// Row-major.
#[derive(Clone)]
pub struct Dense {
    pub columns: usize,
    pub entries: Vec<Complex64>,
}

impl Dense {
    pub fn from_fn(
        rows: usize,
        columns: usize,
        mut entry: impl FnMut(usize, usize) -> Complex64,
    ) -> Self {
        Self {
            columns,
            entries: (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect(),
        }
    }

    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| f64::from(u8::from(i == j)).into())
    }

    pub fn of(matrices: &Matrices, index: usize) -> Self {
        let n = matrices.order();
        Self::from_fn(n, n, |i, j| matrices.at((index * n + i) * n + j))
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut entries = vec![Complex64::ZERO; self.entries.len() / self.columns * other.columns];
        for (sums, row) in entries.chunks_mut(other.columns).zip(self.entries.chunks(self.columns))
        {
            for (a, others) in row.iter().zip(other.entries.chunks(other.columns)) {
                sums.iter_mut().zip(others).for_each(|(sum, b)| *sum += a * b);
            }
        }
        Self { columns: other.columns, entries }
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self {
            columns: self.columns,
            entries: self.entries.iter().zip(&other.entries).map(|(a, b)| a - b).collect(),
        }
    }

    pub fn moduli(&self, column: usize) -> impl Iterator<Item = f64> {
        self.entries.iter().skip(column).step_by(self.columns).map(|entry| entry.norm())
    }

    pub fn norm(&self) -> f64 {
        largest((0..self.columns).map(|column| self.moduli(column).sum()))
    }
}

/// NaN wins, so that it cannot pass for small.
pub fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, |most, value| if value > most || value.is_nan() { value } else { most })
}

#[derive(Debug, Clone, Copy)]
pub struct Type {
    pub precision: Precision,
    pub is_complex: bool,
}

impl Type {
    pub fn all() -> impl Iterator<Item = Self> {
        [Precision::Single, Precision::Double]
            .into_iter()
            .flat_map(|precision| [false, true].map(|is_complex| Self { precision, is_complex }))
    }

    pub fn batch(self, n: usize, all: &[Dense]) -> Matrices {
        let entries = all.iter().flat_map(|matrix| matrix.entries.iter().copied());
        let elements = if self.is_complex {
            Elements::C128(entries.collect())
        } else {
            Elements::F64(entries.map(|z| z.re).collect())
        };
        Matrices::new([all.len(), n, n].map(|size| size as u64).into(), elements)
            .unwrap()
            .in_precision(self.precision)
    }
}

pub struct Random(pub u64);

impl Random {
    /// In [-1, 1), and exact in single precision.
    pub fn real(&mut self) -> f64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 40) as f64 / 8_388_608.0 - 1.0
    }

    pub fn number(&mut self, of: Type) -> Complex64 {
        Complex64::new(self.real(), if of.is_complex { self.real() } else { 0.0 })
    }

    fn index(&mut self, n: usize) -> usize {
        ((self.real() + 1.0) / 2.0 * n as f64) as usize
    }

    /// Mixes rows and columns by plane rotations, which keep the singular values.
    fn rotate(&mut self, matrix: &mut Dense, of: Type) {
        let n = matrix.columns;
        for turn in 0..4 * n * (n.ilog2() as usize + 1) {
            let p = self.index(n);
            let q = self.index(n);
            let c = self.number(of);
            let s = self.number(of);
            let length = c.norm().hypot(s.norm());
            let (line, step) = if turn % 2 == 0 { (n, 1) } else { (1, n) };
            for k in (0..n).filter(|_| p != q) {
                let a = matrix.entries[p * line + k * step];
                let b = matrix.entries[q * line + k * step];
                matrix.entries[p * line + k * step] = (c * a + s * b) / length;
                matrix.entries[q * line + k * step] = (c.conj() * b - s.conj() * a) / length;
            }
        }
    }
}

/// A matrix of kind 1 to 11, and the info that it must give.
pub fn generate(kind: usize, n: usize, of: Type) -> (Dense, i32) {
    let mut random = Random((kind * 1_000 + n) as u64);
    let unit = 2.0 * of.precision.epsilon();
    let condition = [(8, (0.1 / unit).sqrt()), (9, 0.1 / unit)]
        .into_iter()
        .find(|(own, _)| *own == kind)
        .map_or(2.0, |(_, value)| value);
    let small = 0.25 / unit
        * if of.precision == Precision::Single {
            f32::MIN_POSITIVE.into()
        } else {
            f64::MIN_POSITIVE
        };
    let mut matrix = Dense::from_fn(n, n, |i, j| match (kind, i.cmp(&j)) {
        (_, std::cmp::Ordering::Equal) => {
            condition.powf(-(i as f64) / (n.max(2) - 1) as f64).into()
        }
        (2, std::cmp::Ordering::Less) | (3, std::cmp::Ordering::Greater) => {
            random.number(of) * 0.2 / (n as f64).sqrt()
        }
        _ => Complex64::ZERO,
    });
    if kind > 3 {
        random.rotate(&mut matrix, of);
    }
    let (zeroed, scale) = match kind {
        5 => (0..1, 1.0),
        6 => (n - 1..n, 1.0),
        7 => (n / 2..n, 1.0),
        10 => (0..0, small),
        11 => (0..0, 1.0 / small),
        _ => (0..0, 1.0),
    };
    for (at, entry) in matrix.entries.iter_mut().enumerate() {
        *entry *= if zeroed.contains(&(at % n)) { 0.0 } else { scale };
    }
    (matrix, if zeroed.is_empty() { 0 } else { zeroed.start as i32 + 1 })
}
