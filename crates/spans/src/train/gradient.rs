//! The gradient of one window's loss: how much less likely the allowed tag paths are than all paths.

use crate::tagger::{
    crf::{self, Chain, TAG_LANES, TAGS, Tags, Transitions},
    features::Features,
    matmul::{TILE, add_product, add_transposed_product},
    network::{Activations, DILATIONS, Embeddings, Layer, PAD, Row, WIDTH, Weights, as_seen, is_in_range},
};

/// The weights, with what the backward pass derives from them once a step.
pub(super) struct Network<'a> {
    tables: Embeddings<'a, f32>,
    layers: Vec<Layer>,
    head: &'a [Tags],
    transitions: Transitions,
    /// The transposes of the layers' matrices, then of the head.
    transposed: Vec<Row>,
}

impl<'a> Network<'a> {
    pub fn new(tables: Embeddings<'a, f32>, weights: &'a Weights) -> Network<'a> {
        let (layers, head, transitions) = weights.parts();
        let mut transposed: Vec<Row> = Vec::new();
        for matrix in layers.iter().flat_map(|layer| layer.as_chunks::<WIDTH>().0) {
            transposed.extend((0..WIDTH).map(|column| std::array::from_fn(|row| matrix[row][column])));
        }
        transposed.extend((0..TAG_LANES).map(|tag| std::array::from_fn(|row| head[row][tag])));
        Network {
            tables,
            layers: layers.iter().map(Layer::new).collect(),
            head,
            transitions: Transitions::new(transitions),
            transposed,
        }
    }
}

/// Gradients summed over windows, and the buffers to find them.
pub(super) struct Gradient {
    pub weights: Weights,
    /// Each character's features, and the gradient at their sum.
    pub inputs: Vec<(Features, Row)>,
    activations: Activations,
    chain: Chain,
}

impl Gradient {
    pub fn new() -> Gradient {
        let weights = Weights(vec![0.0; Weights::COUNT]);
        Gradient { weights, inputs: Vec::new(), activations: Activations::default(), chain: Chain::default() }
    }

    pub fn clear(&mut self) {
        self.weights.0.fill(0.0);
        self.inputs.clear();
    }

    #[inline(always)]
    fn add_inline(&mut self, network: &Network, features: &[Features], allowed: &[u16]) {
        let (length, tiled) = (features.len(), features.len().next_multiple_of(TILE));
        self.activations.forward(features, &network.tables, &network.layers, network.head);
        let Activations { rows, scores, .. } = &self.activations;
        let (layers, head, transitions) = self.weights.parts_mut();

        let mut at_scores = vec![[0.0; TAG_LANES]; tiled];
        for (sign, allowed) in [(1.0, None), (-1.0, Some(allowed))] {
            crf::run(&mut self.chain, scores, allowed, &network.transitions);
            let marginals = self.chain.marginals.as_flattened();
            at_scores.as_flattened_mut().iter_mut().zip(marginals).for_each(|(sum, p)| *sum += sign * p);
            add_pair_counts(transitions, &self.chain, &network.transitions, sign);
        }
        // Negligible errors would turn subnormal on their way down, and those are very slow.
        at_scores.as_flattened_mut().iter_mut().filter(|error| error.abs() < 1e-7).for_each(|error| *error = 0.0);

        let mut at_rows = vec![[0.0; WIDTH]; tiled];
        add_transposed_product(head, &rows[DILATIONS.len()], &at_scores);
        add_product(&mut at_rows, &at_scores, &network.transposed[3 * DILATIONS.len() * WIDTH..]);
        let [mut at_sums, mut seen] = [(); 2].map(|()| vec![[0.0; WIDTH]; tiled + 2 * PAD]);
        let mut at_seen = at_rows.clone();
        for (index, (layer, dilation)) in layers.iter_mut().zip(DILATIONS).enumerate().rev() {
            for at in 0..length {
                let (input, output) = (&rows[index][at], &rows[index + 1][at]);
                seen[PAD + at] = input.map(as_seen);
                at_sums[PAD + at] = std::array::from_fn(|i| if output[i] > input[i] { at_rows[at][i] } else { 0.0 });
                layer[3 * WIDTH].iter_mut().zip(&at_sums[PAD + at]).for_each(|(bias, error)| *bias += error);
            }
            at_seen.fill([0.0; WIDTH]);
            for tap in 0..3 {
                let shifted_input = &seen[PAD + tap * dilation - dilation..];
                add_transposed_product(&mut layer[tap * WIDTH..], shifted_input, &at_sums[PAD..PAD + length]);
                let matrix = &network.transposed[(3 * index + tap) * WIDTH..];
                add_product(&mut at_seen, &at_sums[PAD + dilation - tap * dilation..], matrix);
            }
            // The gradient passes through the rounding as if it were not there, but not through the limits.
            let through = at_seen.as_flattened().iter().zip(rows[index].as_flattened());
            for (sum, (&error, &input)) in at_rows.as_flattened_mut().iter_mut().zip(through) {
                *sum += if is_in_range(input) { error } else { 0.0 };
            }
        }
        self.inputs.extend(features.iter().copied().zip(at_rows));
    }
}

/// Adds the gradient of one window.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2+fma"))]
pub(super) fn add(gradient: &mut Gradient, network: &Network<'_>, features: &[Features], allowed: &[u16]) {
    gradient.add_inline(network, features, allowed);
}

/// Adds `sign` times the expected count of each transition.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn add_pair_counts(counts: &mut [Tags], chain: &Chain, transitions: &Transitions, sign: f32) {
    for (before, after) in chain.before.iter().zip(&chain.after[1..]) {
        let total: f32 = crf::step(before, &transitions.forward).iter().zip(after).map(|(a, b)| a * b).sum();
        for from in 0..TAGS {
            let share = sign * before[from] / total;
            counts[from] =
                std::array::from_fn(|to| counts[from][to] + share * transitions.forward[from][to] * after[to]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tagger::{features::PLAIN_ROWS, network::LANE};

    #[test]
    fn agrees_with_finite_differences() {
        let mut rng = fastrand::Rng::with_seed(1);
        let hashed: Vec<[f32; LANE]> = (0..20).map(|_| std::array::from_fn(|_| rng.f32() - 0.5)).collect();
        let plain = vec![[0.0; WIDTH]; PLAIN_ROWS];
        let weights = Weights((0..Weights::COUNT).map(|_| (rng.f32() - 0.5) * 0.2).collect());
        // The rounding in the forward pass is noise, which many windows average out.
        let mut windows = [[Features::default(); 7]; 400];
        windows.iter_mut().flatten().for_each(|features| features.hashed = std::array::from_fn(|_| rng.u32(..20)));
        // With one character's tag fixed, the loss is minus the log of that tag's probability.
        let allowed = [0x1FFF, 0x1FFF, 0x1FFF, 0b10, 0x1FFF, 0x1FFF, 0x1FFF];
        let run = |weights: &Weights| {
            let network = Network::new(Embeddings { plain: &plain, hashed: &hashed, scale: 1.0 }, weights);
            let mut gradient = Gradient::new();
            let losses = windows.iter().map(|features| {
                add(&mut gradient, &network, features, &allowed);
                crf::run(&mut gradient.chain, &gradient.activations.scores, None, &network.transitions);
                -gradient.chain.marginals[3][1].ln()
            });
            (losses.sum::<f32>(), gradient.weights.0)
        };
        let gradient = run(&weights).1;
        // Each slice of the weights is moved along its own gradient, so that every layer is checked.
        for start in (0..Weights::COUNT).step_by(2000) {
            let slice = start..Weights::COUNT.min(start + 2000);
            let norm = gradient[slice.clone()].iter().map(|g| g * g).sum::<f32>().sqrt();
            let [down, up] = [-0.1, 0.1].map(|step| {
                let mut moved = weights.clone();
                slice.clone().for_each(|at| moved.0[at] += step * gradient[at] / norm);
                run(&moved).0
            });
            assert!(
                ((up - down) / 0.2 - norm).abs() < 0.1 * norm + 0.005,
                "{slice:?}: {} and {norm}",
                (up - down) / 0.2
            );
        }
    }
}
