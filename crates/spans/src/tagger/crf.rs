//! The chain of tags: from each character's scores to its tags' probabilities, given its neighbours.

use multiversion::multiversion;

/// Outside, then first, middle, last and only character for each of three types.
pub(crate) const TAGS: usize = 13;
/// [`TAGS`], rounded up to whole vectors.
pub(crate) const TAG_LANES: usize = 16;

/// One value for each tag.
pub(crate) type Tags = [f32; TAG_LANES];

/// The weight of each tag after each other one, and its transpose.
pub(crate) struct Transitions {
    pub forward: [Tags; TAGS],
    backward: [Tags; TAGS],
}

impl Transitions {
    pub fn new(scores: &[Tags]) -> Transitions {
        let weight = |from: usize, to: usize| if from.max(to) < TAGS { exp(scores[from][to]) } else { 0.0 };
        Transitions {
            forward: std::array::from_fn(|from| std::array::from_fn(|to| weight(from, to))),
            backward: std::array::from_fn(|to| std::array::from_fn(|from| weight(from, to))),
        }
    }
}

/// The forward-backward algorithm's buffers. Each row is known only up to a factor.
#[derive(Default)]
pub(crate) struct Chain {
    /// The weight of all paths up to and with each character.
    pub before: Vec<Tags>,
    /// The weight of all paths from and with each character.
    pub after: Vec<Tags>,
    /// Each character's tag probabilities.
    pub marginals: Vec<Tags>,
}

/// Fills `chain`, counting only the paths that keep to the tags in each character's `allowed` bits.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn run(chain: &mut Chain, scores: &[Tags], allowed: Option<&[u16]>, transitions: &Transitions) {
    let Chain { before, after, marginals } = chain;
    for rows in [&mut *before, after, marginals] {
        rows.resize(scores.len(), [0.0; TAG_LANES]);
    }
    // Until the last loop, `marginals` holds each character's own weights.
    for (at, (scores, own)) in scores.iter().zip(&mut *marginals).enumerate() {
        let bits = allowed.map_or((1 << TAGS) - 1, |allowed| u32::from(allowed[at]));
        for tag in 0..TAG_LANES {
            // Scores count from that of the outside tag, and are capped so that no weight overflows or vanishes.
            own[tag] = exp((scores[tag] - scores[0]).clamp(-25.0, 25.0)) * f32::from(u8::from(bits & 1 << tag != 0));
        }
    }
    // Each step waits for the one before, so the two directions are run together.
    let (mut forward, mut backward) = ([1.0; TAG_LANES], [1.0; TAG_LANES]);
    for (up, down) in (0..scores.len()).zip((0..scores.len()).rev()) {
        before[up] = normalised_product(&forward, &marginals[up]);
        after[down] = normalised_product(&backward, &marginals[down]);
        forward = step(&before[up], &transitions.forward);
        backward = step(&after[down], &transitions.backward);
    }
    for (at, marginals) in marginals.iter_mut().enumerate() {
        let rest = after.get(at + 1).map_or([1.0; TAG_LANES], |after| step(after, &transitions.backward));
        *marginals = normalised_product(&before[at], &rest);
    }
}

#[inline(always)]
fn normalised_product(a: &Tags, b: &Tags) -> Tags {
    let product: Tags = std::array::from_fn(|tag| a[tag] * b[tag]);
    let halves: [f32; 8] = std::array::from_fn(|tag| product[tag] + product[tag + 8]);
    let [a, b, c, d] = std::array::from_fn(|tag| halves[tag] + halves[tag + 4]);
    let scale = 1.0 / ((a + c) + (b + d));
    // The floor keeps the arithmetic clear of subnormal numbers, which are very slow.
    std::array::from_fn(|tag| (product[tag] * scale).max(1e-16))
}

#[inline(always)]
pub(crate) fn step(weights: &Tags, transitions: &[Tags; TAGS]) -> Tags {
    let mut sums = [[0.0; TAG_LANES]; 2];
    for from in 0..TAGS {
        for to in 0..TAG_LANES {
            sums[from % 2][to] = weights[from].mul_add(transitions[from][to], sums[from % 2][to]);
        }
    }
    std::array::from_fn(|to| sums[0][to] + sums[1][to])
}

/// eˣ to four digits. Unlike the C library's, it vectorises and is the same everywhere.
#[inline(always)]
fn exp(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    let power = x * std::f32::consts::LOG2_E;
    let shifted = power + ROUNDER;
    let rest = (power - (shifted - ROUNDER)) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0))));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marginals_equal_a_sum_over_all_paths() {
        let mut rng = fastrand::Rng::with_seed(1);
        let rows: Vec<Tags> = (0..TAGS + 3).map(|_| std::array::from_fn(|_| rng.f32() * 6.0 - 3.0)).collect();
        let (pairs, scores) = rows.split_at(TAGS);
        let mut chain = Chain::default();
        run(&mut chain, scores, Some(&[0x1FFF, 0x1FFF, 0b101]), &Transitions::new(pairs));
        let mut middle = [0.0; TAGS];
        for a in 0..TAGS {
            for (b, sum) in middle.iter_mut().enumerate() {
                let path = |c: usize| (scores[0][a] + pairs[a][b] + scores[1][b] + pairs[b][c] + scores[2][c]).exp();
                *sum += path(0) + path(2);
            }
        }
        let total: f32 = middle.iter().sum();
        assert!(middle.iter().zip(chain.marginals[1]).all(|(sum, found)| (sum / total - found).abs() < 1e-3));
    }
}
