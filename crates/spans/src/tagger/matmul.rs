//! Products of small matrices. A general library spends longer packing a window than multiplying it.
//!
//! Every sum runs in one fixed order with fused multiply-add, so all processors give the same bits.

use multiversion::{multiversion, target::target_cfg_f};

/// Rows are worked on this many at a time, so callers round their count up to it.
pub(crate) const TILE: usize = 4;

/// `out += left × right`, where `left` yields the columns of a tile of rows. `is_wide` says that registers hold
/// sixteen floats.
#[inline(always)]
fn add_tile<const N: usize, I: Iterator<Item = [f32; TILE]>>(
    is_wide: bool,
    out: &mut [[f32; N]; TILE],
    left: impl Fn() -> I,
    right: &[[f32; N]],
) {
    if is_wide && N.is_multiple_of(64) {
        add_blocks::<N, 64, I>(out, left, right)
    } else {
        add_blocks::<N, 16, I>(out, left, right)
    }
}

#[inline(always)]
fn add_blocks<const N: usize, const COLUMNS: usize, I: Iterator<Item = [f32; TILE]>>(
    out: &mut [[f32; N]; TILE],
    left: impl Fn() -> I,
    right: &[[f32; N]],
) {
    for block in 0..N / COLUMNS {
        let mut sums: [[f32; COLUMNS]; TILE] = std::array::from_fn(|row| out[row].as_chunks().0[block]);
        for (factors, row) in left().zip(right) {
            let row: &[f32; COLUMNS] = &row.as_chunks().0[block];
            for (sums, factor) in sums.iter_mut().zip(factors) {
                for (sum, value) in sums.iter_mut().zip(row) {
                    *sum = factor.mul_add(*value, *sum);
                }
            }
        }
        for (out, sums) in out.iter_mut().zip(sums) {
            out.as_chunks_mut().0[block] = sums;
        }
    }
}

/// `out += left × right`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn add_product<const K: usize, const N: usize>(out: &mut [[f32; N]], left: &[[f32; K]], right: &[[f32; N]]) {
    for (out, [a, b, c, d]) in out.as_chunks_mut().0.iter_mut().zip(left.as_chunks().0) {
        add_tile(
            target_cfg_f!(target_feature = "avx512f"),
            out,
            || (0..K).map(|k| [a[k], b[k], c[k], d[k]]),
            &right[..K],
        );
    }
}

/// `out += leftᵀ × right`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn add_transposed_product<const K: usize, const N: usize>(
    out: &mut [[f32; N]],
    left: &[[f32; K]],
    right: &[[f32; N]],
) {
    for (tile, out) in out[..K].as_chunks_mut().0.iter_mut().enumerate() {
        add_tile(
            target_cfg_f!(target_feature = "avx512f"),
            out,
            || left.iter().map(|row| row.as_chunks().0[tile]),
            right,
        );
    }
}
