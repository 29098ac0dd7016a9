//! The convolutions' products, in bytes. They are most of a run's arithmetic.
//!
//! Inputs and weights have seven bits each, so no processor's partial sums saturate, and all give the same result.

use super::{matmul::TILE, network::WIDTH};

/// The largest weight and the largest input.
pub(crate) const MOST_WEIGHT: f32 = 63.0;
pub(crate) const MOST_INPUT: f32 = 127.0;

/// A matrix, as the processors want it: for each four inputs, their four weights in each column.
#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct Matrix(pub [[[i8; 4]; WIDTH]; WIDTH / 4]);

pub(crate) type Inputs = [[u8; WIDTH]; TILE];
pub(crate) type Sums = [[i32; WIDTH]; TILE];

/// A processor's vector of sums.
pub(crate) trait Vector: bytemuck::Pod {
    /// How many of them a row of a tile keeps in registers.
    const HELD: usize;

    /// Adds two groups of four `inputs` times each lane's `weights` for that group.
    ///
    /// # Safety
    /// The processor must have the instructions of this type.
    unsafe fn add_products(self, inputs: [[u8; 4]; 2], weights: [Self; 2]) -> Self;
}

/// For any processor. The compiler vectorises it as far as it can.
impl Vector for [i32; 8] {
    const HELD: usize = 1;

    #[inline(always)]
    unsafe fn add_products(self, inputs: [[u8; 4]; 2], weights: [Self; 2]) -> Self {
        let weights: [[[i8; 4]; 8]; 2] = bytemuck::cast(weights);
        let product =
            |lane: usize, at: usize| i32::from(inputs[at / 4][at % 4]) * i32::from(weights[at / 4][lane][at % 4]);
        std::array::from_fn(|lane| self[lane] + (0..8).map(|at| product(lane, at)).sum::<i32>())
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    impl super::Vector for __m256i {
        const HELD: usize = 2;

        #[inline(always)]
        unsafe fn add_products(self, [a, b]: [[u8; 4]; 2], [for_a, for_b]: [Self; 2]) -> Self {
            // SAFETY: the caller has checked for AVX2.
            unsafe {
                let a = _mm256_maddubs_epi16(_mm256_set1_epi32(i32::from_le_bytes(a)), for_a);
                let b = _mm256_maddubs_epi16(_mm256_set1_epi32(i32::from_le_bytes(b)), for_b);
                _mm256_add_epi32(self, _mm256_madd_epi16(_mm256_add_epi16(a, b), _mm256_set1_epi16(1)))
            }
        }
    }

    impl super::Vector for __m512i {
        const HELD: usize = 4;

        #[inline(always)]
        unsafe fn add_products(self, [a, b]: [[u8; 4]; 2], [for_a, for_b]: [Self; 2]) -> Self {
            // SAFETY: the caller has checked for AVX-512 with VNNI.
            unsafe {
                let sum = _mm512_dpbusd_epi32(self, _mm512_set1_epi32(i32::from_le_bytes(a)), for_a);
                _mm512_dpbusd_epi32(sum, _mm512_set1_epi32(i32::from_le_bytes(b)), for_b)
            }
        }
    }
}

/// The sum of each tap's inputs times its matrix.
///
/// # Safety
/// The processor must have the instructions of `V`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are unrolled into registers")]
unsafe fn products_in<V: Vector>(inputs: [&Inputs; 3], matrices: &[Matrix; 3], out: &mut Sums) {
    let lanes = size_of::<V>() / 4;
    for first in (0..WIDTH).step_by(lanes * V::HELD) {
        let mut sums = [[V::zeroed(); 4]; TILE];
        for (inputs, matrix) in inputs.iter().zip(matrices) {
            for (pair, [a, b]) in matrix.0.as_chunks().0.iter().enumerate() {
                for held in 0..V::HELD {
                    let columns = first + held * lanes..first + (held + 1) * lanes;
                    let (a, b) = (bytemuck::cast_slice(&a[columns.clone()]), bytemuck::cast_slice(&b[columns]));
                    let weights = [bytemuck::pod_read_unaligned(a), bytemuck::pod_read_unaligned(b)];
                    for row in 0..TILE {
                        let groups = inputs[row].as_chunks().0;
                        // SAFETY: this function's caller has checked.
                        sums[row][held] =
                            unsafe { sums[row][held].add_products([groups[2 * pair], groups[2 * pair + 1]], weights) };
                    }
                }
            }
        }
        for row in 0..TILE {
            out[row][first..][..lanes * V::HELD].copy_from_slice(bytemuck::cast_slice(&sums[row][..V::HELD]));
        }
    }
}

/// The sum of each tap's inputs times its matrix.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+avx512vnni", "x86_64+avx2+fma"))]
pub(crate) fn products(inputs: [&Inputs; 3], matrices: &[Matrix; 3], out: &mut Sums) {
    // SAFETY: each version is run only on a processor that has its features.
    unsafe {
        multiversion::target::match_target! {
            "x86_64+avx512vnni" => products_in::<std::arch::x86_64::__m512i>(inputs, matrices, out),
            "x86_64+avx2" => products_in::<std::arch::x86_64::__m256i>(inputs, matrices, out),
            _ => products_in::<[i32; 8]>(inputs, matrices, out),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    #[test]
    fn every_processor_gives_the_plain_sums() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (least_input, least_weight) in [(0, -63), (127, 63)] {
            let inputs: [Inputs; 3] = from_fn(|_| from_fn(|_| from_fn(|_| rng.u8(least_input..=127))));
            let matrices = from_fn(|_| Matrix(from_fn(|_| from_fn(|_| from_fn(|_| rng.i8(least_weight..=63))))));
            let term = |tap: usize, row: usize, at: usize, column: usize| {
                i32::from(inputs[tap][row][at]) * i32::from(matrices[tap].0[at / 4][column][at % 4])
            };
            let plain: Sums = from_fn(|row| {
                from_fn(|column| (0..3 * WIDTH).map(|at| term(at / WIDTH, row, at % WIDTH, column)).sum())
            });
            let check = |products: unsafe fn([&Inputs; 3], &[Matrix; 3], &mut Sums)| {
                let mut sums = [[0; WIDTH]; TILE];
                // SAFETY: each function below is portable or checked for.
                unsafe { products(inputs.each_ref(), &matrices, &mut sums) };
                assert_eq!(sums, plain);
            };
            check(products);
            check(products_in::<[i32; 8]>);
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                check(products_in::<std::arch::x86_64::__m256i>);
            }
        }
    }
}
