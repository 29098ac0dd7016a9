//! Attention and the gated GELU as single passes on the CPU. [`crate::ops`] says what they compute.

use multiversion::multiversion;

use crate::ops::{Attention, Turns};

pub(crate) const LANES: usize = 16;
type Lanes = [f32; LANES];

/// eˣ for x ≤ 0, to the precision of f32. Unlike the C library's, it vectorises.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this rounds a float into its own low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // Less would lead to subnormal numbers, which are very slow.
    let x = if x > -50.0 { x } else { -50.0 };
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let rest = (shifted - ROUNDER).mul_add(-std::f32::consts::LN_2, x);
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = terms.iter().fold(1.0 / 720.0, |sum: f32, &term| sum.mul_add(rest, term));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// With erfc from formula 7.1.26 of Abramowitz and Stegun, whose error is under 1.5e-7.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    let t = 1.0 / x.abs().mul_add(0.327_591_1 * std::f32::consts::FRAC_1_SQRT_2, 1.0);
    let terms = [-1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6, 0.0];
    let tail = 0.5 * terms.iter().fold(1.061_405_4, |sum: f32, &term| sum.mul_add(t, term)) * exp(-0.5 * x * x);
    x * if x > 0.0 { 1.0 - tail } else { tail }
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn gate(input: &[f32], half: usize, output: &mut [f32]) {
    for (input, output) in input.chunks_exact(2 * half).zip(output.chunks_exact_mut(half)) {
        let (first, second) = input.split_at(half);
        let ((firsts, first_rest), (seconds, second_rest)) = (first.as_chunks::<LANES>(), second.as_chunks::<LANES>());
        let (outputs, output_rest) = output.as_chunks_mut::<LANES>();
        for ((output, first), second) in outputs.iter_mut().zip(firsts).zip(seconds) {
            for lane in 0..LANES {
                output[lane] = gelu(first[lane]) * second[lane];
            }
        }
        for ((output, first), second) in output_rest.iter_mut().zip(first_rest).zip(second_rest) {
            *output = gelu(*first) * second;
        }
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    /// One head's queries, and then its keys, turned.
    turned: Vec<f32>,
    /// A lane for each of some queries: a line for each dimension, and one for each key.
    queries: Vec<Lanes>,
    weights: Vec<Lanes>,
}

/// Attends within one row. A lane holds one query, so the softmax needs no sums across lanes.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn attend(
    attention: &Attention,
    turns: &Turns,
    packed: &[f32],
    width: usize,
    scratch: &mut Scratch,
    output: &mut [f32],
) {
    let (length, size, reach) = (packed.len() / (3 * width), width / attention.heads, attention.reach);
    let (scale, reach) = ((size as f32).sqrt().recip(), reach.unwrap_or(length).min(length));
    let Scratch { turned, queries, weights } = scratch;
    turned.resize(2 * length * size, 0.0);
    queries.resize(size, [0.0; LANES]);
    for head in (0..width).step_by(size) {
        for (part, turned) in turned.chunks_exact_mut(length * size).enumerate() {
            for (at, turned) in turned.chunks_exact_mut(size).enumerate() {
                let plain = packed[(3 * at + part) * width + head..][..size].as_chunks::<{ LANES / 2 }>().0;
                let cosines = turns.cosines[at * size..][..size].as_chunks::<{ LANES / 2 }>().0;
                let sines = turns.sines[at * size..][..size].as_chunks::<{ LANES / 2 }>().0;
                for (block, turned) in turned.as_chunks_mut::<{ LANES / 2 }>().0.iter_mut().enumerate() {
                    let half = plain.len() / 2;
                    let other = &plain[if block < half { block + half } else { block - half }];
                    let (own, other, cosines, sines) = (plain[block], *other, cosines[block], sines[block]);
                    for i in 0..LANES / 2 {
                        turned[i] = own[i].mul_add(cosines[i], other[i] * sines[i]);
                    }
                }
            }
        }
        let (all_queries, keys) = turned.split_at(length * size);
        for (first, some) in (0..length).step_by(LANES).zip(all_queries.chunks(LANES * size)) {
            for (lane, query) in some.chunks_exact(size).enumerate() {
                queries.iter_mut().zip(query).for_each(|(lanes, value)| lanes[lane] = value * scale);
            }
            let seen = first.saturating_sub(reach)..length.min(first + LANES + reach);
            let mut most = [f32::MIN; LANES];
            weights.clear();
            for (at, key) in seen.clone().zip(keys[seen.start * size..].chunks_exact(size)) {
                let mut sums = [[0.0; LANES]; 2];
                for (queries, key) in queries.as_chunks::<LANES>().0.iter().zip(key.as_chunks::<LANES>().0) {
                    for i in 0..LANES {
                        add_times(&mut sums[i % 2], &queries[i], key[i]);
                    }
                }
                let mut scores = [0.0; LANES];
                for lane in 0..LANES {
                    let is_seen = (first as i32 - at as i32 + lane as i32).abs() <= reach as i32;
                    scores[lane] = if is_seen { sums[0][lane] + sums[1][lane] } else { f32::MIN };
                    most[lane] = if scores[lane] > most[lane] { scores[lane] } else { most[lane] };
                }
                weights.push(scores);
            }
            let mut total = [0.0; LANES];
            for weights in weights.iter_mut() {
                for lane in 0..LANES {
                    weights[lane] = exp(weights[lane] - most[lane]);
                    total[lane] += weights[lane];
                }
            }
            for column in (head..head + size).step_by(LANES) {
                // From here a line holds one query, and a lane one dimension.
                for lanes in (0..some.len() / size).step_by(QUERIES) {
                    let mut sums = [[0.0; LANES]; QUERIES];
                    for (at, weights) in seen.clone().zip(weights.iter()) {
                        let values = packed[(3 * at + 2) * width + column..].first_chunk().expect("heads are whole");
                        let weights: &[f32; QUERIES] = &weights.as_chunks().0[lanes / QUERIES];
                        for query in 0..QUERIES {
                            add_times(&mut sums[query], values, weights[query]);
                        }
                    }
                    for (lane, sum) in (lanes..some.len() / size).zip(std::hint::black_box(&sums)) {
                        let mut mixed = [0.0; LANES];
                        add_times(&mut mixed, sum, total[lane].recip());
                        output[(first + lane) * width + column..][..LANES].copy_from_slice(&mixed);
                    }
                }
            }
        }
    }
}

/// The values are mixed for this many queries at a time, whose sums then stay in registers.
const QUERIES: usize = 4;

#[inline(always)]
fn add_times(sums: &mut Lanes, values: &Lanes, factor: f32) {
    for lane in 0..LANES {
        sums[lane] = values[lane].mul_add(factor, sums[lane]);
    }
}
