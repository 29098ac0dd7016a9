//! Fits the network: Adam for its matrices, and Adagrad for the feature rows that a step touches.

use std::ops::Range;

use fastrand::Rng;
use rayon::prelude::*;

use super::{
    Document,
    gradient::{self, Gradient, Network},
};
use crate::{
    Gazetteer,
    dictionary::Analyser,
    table::Table,
    tagger::{
        features::{self, Features, HASHED_ROWS, PLAIN_ROWS},
        network::{Embeddings, LANE, WIDTH, Weights},
    },
};

/// A step's windows are split into a fixed number of shares, so that sums do not depend on the number of threads.
const SHARES: usize = 8;
const WINDOWS_A_SHARE: usize = 10;
const MATRIX_RATE: f32 = 0.003;
const ROW_RATE: f32 = 0.2;
/// The step of the stored feature rows.
const SCALE: f32 = 1.0 / 48.0;

/// A table of feature rows in training.
struct Rows<const N: usize> {
    weights: Vec<[f32; N]>,
    /// Each row's summed mean square gradient.
    squares: Vec<f32>,
    /// This step's rows and their gradients, and where each row is in that list, plus one.
    touched: Vec<(usize, [f32; N])>,
    places: Vec<u32>,
}

impl<const N: usize> Rows<N> {
    fn new(count: usize) -> Rows<N> {
        Rows { weights: vec![[0.0; N]; count], squares: vec![0.05; count], touched: Vec::new(), places: vec![0; count] }
    }

    fn add(&mut self, row: usize, gradient: &[f32; N]) {
        match self.places.get(row) {
            None => {}
            Some(0) => {
                self.touched.push((row, *gradient));
                self.places[row] = self.touched.len() as u32;
            }
            Some(&place) => self.touched[place as usize - 1].1.iter_mut().zip(gradient).for_each(|(sum, g)| *sum += g),
        }
    }

    fn step(&mut self, rate: f32) {
        for (row, gradient) in self.touched.drain(..) {
            self.places[row] = 0;
            self.squares[row] += gradient.iter().map(|g| g * g).sum::<f32>() / N as f32;
            let rate = rate / self.squares[row].sqrt();
            for (weight, gradient) in self.weights[row].iter_mut().zip(gradient) {
                *weight = (*weight - rate * gradient).clamp(-127.0 * SCALE, 127.0 * SCALE);
            }
        }
    }
}

/// Hides some features, as they are hidden from the model for a name that it has never seen.
fn hide(features: &mut [Features], rng: &mut Rng) {
    let hidden_from = [0, 2, 4, 4, 4, 4, 4, 4, 4, 4][usize::from(rng.u8(..10))];
    let hides_lists = rng.u8(..100) < 3;
    for features in features {
        features.hashed[hidden_from..].fill(u32::MAX);
        if hides_lists {
            features.unlist();
        }
    }
}

pub(super) fn train(
    mut windows: Vec<(&Document, Range<usize>)>,
    gazetteer: &Gazetteer,
    analyser: &Analyser,
    epochs: usize,
    progress: &dyn Fn(f32),
) -> (Table<WIDTH>, Table<LANE>, Weights) {
    let mut rng = Rng::with_seed(0);
    let (mut plain, mut hashed) = (Rows::<WIDTH>::new(PLAIN_ROWS), Rows::<LANE>::new(HASHED_ROWS));
    let mut weights = Weights((0..Weights::COUNT).map(|_| (rng.f32() - 0.5) * 0.2).collect());
    let (mut means, mut squares) = (vec![0.0f32; Weights::COUNT], vec![0.0f32; Weights::COUNT]);
    let mut shares: Vec<_> = (0..SHARES).map(|_| (Gradient::new(), analyser.worker(), rng.fork())).collect();
    let steps = epochs * windows.len().div_ceil(SHARES * WINDOWS_A_SHARE);
    let mut step = 0;
    for _ in 0..epochs {
        rng.shuffle(&mut windows);
        for batch in windows.chunks(SHARES * WINDOWS_A_SHARE) {
            let tables = Embeddings { plain: &plain.weights, hashed: &hashed.weights, scale: 1.0 };
            let network = Network::new(tables, &weights);
            shares.par_iter_mut().enumerate().for_each(|(share, (gradient, analyser, rng))| {
                gradient.clear();
                let mut features = Vec::new();
                for (document, window) in batch.iter().skip(share).step_by(SHARES) {
                    features::extract(&document.chars, window, gazetteer, &mut features);
                    if rng.bool() {
                        features::add_words(&document.chars[window.clone()], analyser, &mut features);
                    }
                    hide(&mut features, rng);
                    gradient::add(gradient, &network, &features, &document.allowed[window.clone()]);
                }
            });

            let done = step as f32 / steps as f32;
            step += 1;
            let pace = (1.0 - done).min(step as f32 / 100.0);
            let inputs = || shares.iter().flat_map(|(gradient, ..)| &gradient.inputs);
            let step_plain = || {
                inputs().for_each(|(features, gradient)| features.plain().for_each(|row| plain.add(row, gradient)));
                plain.step(ROW_RATE * pace);
            };
            let step_hashed = || {
                for (features, gradient) in inputs() {
                    features
                        .hashed
                        .iter()
                        .zip(gradient.as_chunks().0)
                        .for_each(|(&row, g)| hashed.add(row as usize, g));
                }
                hashed.step(ROW_RATE * pace);
            };
            let step_matrices = || {
                let mut total = vec![0.0; Weights::COUNT];
                for (gradient, ..) in &shares {
                    total.iter_mut().zip(&gradient.weights.0).for_each(|(sum, g)| *sum += g);
                }
                for (((weight, mean), square), g) in weights.0.iter_mut().zip(&mut means).zip(&mut squares).zip(total) {
                    // The tiny terms keep the averages of unused weights from turning subnormal.
                    *mean = 0.9 * *mean + 0.1 * g + 1e-20;
                    *square = 0.99 * *square + 0.01 * g * g + 1e-12;
                    *weight -= MATRIX_RATE * pace * (*mean / square.sqrt() + 0.1 * *weight);
                }
            };
            rayon::join(step_plain, || rayon::join(step_hashed, step_matrices));
            progress(done);
        }
    }
    (Table::new(&plain.weights, SCALE), Table::new(&hashed.weights, SCALE), weights)
}
