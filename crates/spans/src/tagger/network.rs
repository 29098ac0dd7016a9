//! The network: summed feature rows, a few dilated convolutions, and a score for each tag.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::{
    crf::{TAG_LANES, TAGS, Tags},
    features::{Features, LANES},
    matmul::{TILE, add_product},
};

pub(crate) const WIDTH: usize = 64;
pub(crate) const LANE: usize = WIDTH / LANES;
/// How far to each side each layer looks.
pub(crate) const DILATIONS: [usize; 4] = [1, 2, 4, 1];
/// Rows of zeros around a window.
pub(crate) const PAD: usize = 4;

pub(crate) type Row = [f32; WIDTH];

/// Every weight outside the feature tables, in one list so that training can treat them alike.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Weights(pub Vec<f32>);

/// A layer is a matrix for each of its three taps, then a bias.
pub(crate) const LAYER_ROWS: usize = 3 * WIDTH + 1;
const BODY: usize = DILATIONS.len() * LAYER_ROWS * WIDTH;

impl Weights {
    pub const COUNT: usize = BODY + (WIDTH + TAGS) * TAG_LANES;

    /// The layers, the matrix that scores the tags, and the scores of the transitions.
    pub fn parts(&self) -> (&[[Row; LAYER_ROWS]], &[Tags], &[Tags]) {
        let (body, rest) = self.0.split_at(BODY);
        let (head, transitions) = rest.as_chunks().0.split_at(WIDTH);
        (body.as_chunks().0.as_chunks().0, head, transitions)
    }

    pub fn parts_mut(&mut self) -> (&mut [[Row; LAYER_ROWS]], &mut [Tags], &mut [Tags]) {
        let (body, rest) = self.0.split_at_mut(BODY);
        let (head, transitions) = rest.as_chunks_mut().0.split_at_mut(WIDTH);
        (body.as_chunks_mut().0.as_chunks_mut().0, head, transitions)
    }
}

/// The tables of feature rows: floats in training, bytes afterwards.
pub(crate) struct Embeddings<'a, T> {
    pub plain: &'a [[T; WIDTH]],
    pub hashed: &'a [[T; LANE]],
    pub scale: f32,
}

/// One window's way through the network.
#[derive(Default)]
pub(crate) struct Activations {
    /// The input of each layer and the output of the last, with [`PAD`] rows before the first character.
    pub rows: [Vec<Row>; DILATIONS.len() + 1],
    pub scores: Vec<Tags>,
}

impl Activations {
    /// Scores the tags of each character.
    pub fn forward<T: Copy + Into<f32>>(&mut self, features: &[Features], tables: &Embeddings<T>, weights: &Weights) {
        let (length, tiled) = (features.len(), features.len().next_multiple_of(TILE));
        for rows in &mut self.rows {
            rows.resize(rows.len().max(tiled + 2 * PAD), [0.0; WIDTH]);
        }
        embed(&mut self.rows[0][PAD..], features, tables);
        self.rows[0][PAD + length..tiled + 2 * PAD].fill([0.0; WIDTH]);
        let (layers, head, _) = weights.parts();
        for (index, (layer, dilation)) in layers.iter().zip(DILATIONS).enumerate() {
            let [input, output] =
                self.rows.get_disjoint_mut([index, index + 1]).expect("there is a row after each layer");
            let sums = &mut output[PAD..PAD + tiled];
            sums.fill(layer[3 * WIDTH]);
            for tap in 0..3 {
                add_product(sums, &input[PAD + tap * dilation - dilation..], &layer[tap * WIDTH..]);
            }
            for (sum, input) in sums.as_flattened_mut().iter_mut().zip(input[PAD..].as_flattened()) {
                *sum = input + if *sum > 0.0 { *sum } else { 0.0 };
            }
            output[PAD + length..tiled + 2 * PAD].fill([0.0; WIDTH]);
        }
        self.scores.clear();
        self.scores.resize(tiled, [0.0; TAG_LANES]);
        add_product(&mut self.scores, &self.rows[DILATIONS.len()][PAD..], head);
        self.scores.truncate(length);
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn embed<T: Copy + Into<f32>>(rows: &mut [Row], features: &[Features], tables: &Embeddings<T>) {
    for (row, features) in rows.iter_mut().zip(features) {
        let mut sum = [0.0; WIDTH];
        for (lane, &hashed) in sum.as_chunks_mut::<LANE>().0.iter_mut().zip(&features.hashed) {
            // Training hides a feature by pointing it outside the table.
            if let Some(weights) = tables.hashed.get(hashed as usize) {
                *lane = std::array::from_fn(|column| weights[column].into());
            }
        }
        features
            .plain(|plain| sum.iter_mut().zip(&tables.plain[plain]).for_each(|(sum, &weight)| *sum += weight.into()));
        *row = std::array::from_fn(|column| sum[column] * tables.scale);
    }
}
