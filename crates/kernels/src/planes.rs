//! Working storage: one plane of real numbers for each part, with lines that begin on cache lines.

use crate::lanes::{MAX_LANES, Real};
use bytemuck::{Pod, Zeroable};
use std::marker::PhantomData;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

pub struct Planes<R, const P: usize> {
    parts: [Vec<CacheLine>; P],
    pub stride: usize,
    real: PhantomData<R>,
}

/// An order rounded up to whole vectors.
pub fn padded(n: usize) -> usize {
    n.next_multiple_of(MAX_LANES)
}

impl<R: Real, const P: usize> Planes<R, P> {
    /// Zeros, in lines that hold `n` numbers and their padding.
    pub fn new(lines: usize, n: usize) -> Self {
        // Lines a power of two apart would compete for the same few places in the cache.
        let stride = padded(n) + if padded(n).is_multiple_of(128) { MAX_LANES } else { 0 };
        let length = lines * stride * size_of::<R>() / size_of::<CacheLine>();
        Self {
            parts: std::array::from_fn(|_| bytemuck::zeroed_vec(length)),
            stride,
            real: PhantomData,
        }
    }

    pub fn parts(&self) -> [&[R]; P] {
        self.parts.each_ref().map(|part| bytemuck::cast_slice(part))
    }

    pub fn parts_mut(&mut self) -> [&mut [R]; P] {
        self.parts.each_mut().map(|part| bytemuck::cast_slice_mut(part))
    }

    /// Takes a matrix of order `n` whose parts alternate, and clears the padding.
    pub fn load(&mut self, matrix: &[R], n: usize) {
        let stride = self.stride;
        for (part, plane) in self.parts_mut().into_iter().enumerate() {
            for (line, row) in plane.chunks_exact_mut(stride).zip(matrix.chunks_exact(n * P)) {
                line.iter_mut().zip(row.as_chunks::<P>().0).for_each(|(to, from)| *to = from[part]);
                line[n..].fill(R::zero());
            }
            plane[n * stride..].fill(R::zero());
        }
    }
}
