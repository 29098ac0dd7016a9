//! The network: summed feature rows, a few dilated convolutions, and a score for each tag.

use std::array::from_fn;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::{
    bytes::{MOST_INPUT, MOST_WEIGHT, Matrix, products},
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

impl<T> Embeddings<'_, T> {
    /// Starts to fetch a character's rows. Most are not in the cache, and waiting for each in turn would take longer
    /// than the layers do.
    #[inline(always)]
    fn prefetch(&self, _features: &Features) {
        #[cfg(target_arch = "x86_64")]
        for row in _features.hashed {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has the instruction, and it faults on no address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(self.hashed.as_ptr().wrapping_add(row as usize).cast()) }
        }
    }
}

/// The convolutions read their inputs in steps of this size, as bytes that count from [`ZERO`].
const STEP: f32 = 1.0 / 12.0;
const ZERO: u8 = 64;

#[inline(always)]
fn to_byte(input: f32) -> u8 {
    // Adding 2²³ rounds a float into its own low bits, which vectorises where a cast does not.
    ((input * (1.0 / STEP) + f32::from(ZERO)).clamp(0.0, MOST_INPUT) + 8_388_608.0).to_bits() as u8
}

/// An input as the convolutions see it.
#[inline(always)]
pub(crate) fn as_seen(input: f32) -> f32 {
    (f32::from(to_byte(input)) - f32::from(ZERO)) * STEP
}

/// Whether an input lies in the range that the convolutions can tell apart.
#[inline(always)]
pub(crate) fn is_in_range(input: f32) -> bool {
    input.abs() < f32::from(ZERO) * STEP
}

/// A layer with its weights as bytes. Training runs it this way too, so the network learns to bear the rounding.
pub(crate) struct Layer {
    matrices: [Matrix; 3],
    /// What a column's sum is multiplied by, and what is then added.
    scales: Row,
    biases: Row,
}

impl Layer {
    pub fn new(rows: &[Row; LAYER_ROWS]) -> Layer {
        let (matrix, biases) = (&rows[..3 * WIDTH], rows[3 * WIDTH]);
        let largest =
            matrix.iter().fold([1e-6; WIDTH], |most: Row, row| from_fn(|column| most[column].max(row[column].abs())));
        let (mut matrices, mut totals) = (from_fn(|_| Matrix([[[0; 4]; WIDTH]; WIDTH / 4])), [0.0; WIDTH]);
        for (at, row) in matrix.iter().enumerate() {
            for column in 0..WIDTH {
                let weight = (row[column] * MOST_WEIGHT / largest[column]).round();
                matrices[at / WIDTH].0[at % WIDTH / 4][column][at % 4] = weight as i8;
                totals[column] += weight;
            }
        }
        let scales = largest.map(|largest| largest / MOST_WEIGHT * STEP);
        Layer {
            matrices,
            scales,
            biases: from_fn(|column| biases[column] - f32::from(ZERO) * totals[column] * scales[column]),
        }
    }
}

/// One window's way through the network.
#[derive(Default)]
pub(crate) struct Activations {
    /// The input of each layer and the output of the last, in whole tiles.
    pub rows: [Vec<Row>; DILATIONS.len() + 1],
    pub scores: Vec<Tags>,
    /// The current layer's input, with [`PAD`] rows on each side.
    bytes: Vec<[u8; WIDTH]>,
}

impl Activations {
    /// Scores the tags of each character.
    pub fn forward<T: Copy + Default + Into<f32>>(
        &mut self,
        features: &[Features],
        tables: &Embeddings<T>,
        layers: &[Layer],
        head: &[Tags],
    ) {
        let (length, tiled) = (features.len(), features.len().next_multiple_of(TILE));
        features.iter().for_each(|features| tables.prefetch(features));
        for rows in &mut self.rows {
            rows.resize(rows.len().max(tiled), [0.0; WIDTH]);
        }
        embed(&mut self.rows[0], features, tables);
        self.rows[0][length..tiled].fill([0.0; WIDTH]);
        self.bytes.clear();
        self.bytes.resize(tiled + 2 * PAD, [ZERO; WIDTH]);
        for (index, (layer, dilation)) in layers.iter().zip(DILATIONS).enumerate() {
            let [input, output] =
                self.rows.get_disjoint_mut([index, index + 1]).expect("there is a row after each layer");
            convolve(&input[..tiled], length, &mut self.bytes, layer, dilation, output);
        }
        self.scores.clear();
        self.scores.resize(tiled, [0.0; TAG_LANES]);
        add_product(&mut self.scores, &self.rows[DILATIONS.len()], head);
        self.scores.truncate(length);
    }
}

/// `output` is `input` plus the positive part of its convolution. Only its first `length` rows are read as text.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2+fma"))]
fn convolve(
    input: &[Row],
    length: usize,
    bytes: &mut [[u8; WIDTH]],
    layer: &Layer,
    dilation: usize,
    output: &mut [Row],
) {
    for (byte, &input) in bytes[PAD..].as_flattened_mut().iter_mut().zip(input[..length].as_flattened()) {
        *byte = to_byte(input);
    }
    let mut sums = [[0; WIDTH]; TILE];
    for start in (0..input.len()).step_by(TILE) {
        let tap =
            |at: usize| bytes[PAD + start + at - dilation..].first_chunk().expect("the padding covers every dilation");
        products([tap(0), tap(dilation), tap(2 * dilation)], &layer.matrices, &mut sums);
        for ((output, input), sums) in output[start..].iter_mut().zip(&input[start..]).zip(&sums) {
            for column in 0..WIDTH {
                let sum = sums[column] as f32 * layer.scales[column] + layer.biases[column];
                output[column] = input[column] + if sum > 0.0 { sum } else { 0.0 };
            }
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2+fma"))]
fn embed<T: Copy + Default + Into<f32>>(rows: &mut [Row], features: &[Features], tables: &Embeddings<T>) {
    for (row, features) in rows.iter_mut().zip(features) {
        // Training hides a feature by pointing it outside the table.
        let mut lanes = [[T::default(); LANE]; LANES];
        for (lane, &row) in lanes.iter_mut().zip(&features.hashed) {
            *lane = tables.hashed.get(row as usize).copied().unwrap_or(*lane);
        }
        // Seen through, the copy would be converted one weight at a time.
        let mut sum = [0.0; WIDTH];
        sum.iter_mut().zip(std::hint::black_box(&lanes).as_flattened()).for_each(|(sum, &weight)| *sum = weight.into());
        for plain in features.plain() {
            let weights = &tables.plain[plain];
            for column in 0..WIDTH {
                sum[column] += weights[column].into();
            }
        }
        for column in 0..WIDTH {
            row[column] = sum[column] * tables.scale;
        }
    }
}
