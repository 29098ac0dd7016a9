//! Fits one linear SVC with linfa-svm.
//!
//! linfa-svm takes dense rows and keeps the whole kernel, so two things keep its problem small. Rows are mined in
//! rounds, and only the hardest go in. And each row goes in as its line of the Cholesky factor of their Gram matrix:
//! that has the same inner products, in as many columns as there are rows, however large the vocabulary.

use fastrand::Rng;
use linfa::{Dataset, traits::Fit};
use linfa_svm::{Svm, SvmError};
use ndarray::{Array1, Array2, s};

use crate::tfidf::Vector;

/// The most rows in one fit, and in each round of mining.
const LARGEST: usize = 2200;
const ROUNDS: [usize; 3] = [600, 1400, LARGEST];

/// A fitted model. Its margin is the product of `weights` and a row, plus `bias`.
pub(super) struct Linear {
    pub weights: Vec<f32>,
    pub bias: f32,
}

impl Linear {
    pub fn margin(&self, row: &Vector) -> f32 {
        self.bias + row.iter().map(|&(feature, value)| value * self.weights[feature as usize]).sum::<f32>()
    }
}

/// Fits `rows`, whose features are multiplied by `scales` first. A larger `slack` fits them less closely.
pub(super) fn fit(rows: &[(&Vector, bool)], scales: &[f32], slack: f32) -> Result<Linear, SvmError> {
    let mut model = Linear { weights: vec![0.0; scales.len()], bias: -1.0 };
    let mut order: Vec<usize> = (0..rows.len()).collect();
    Rng::with_seed(0).shuffle(&mut order);
    let mut sides: [Vec<usize>; 2] =
        [true, false].map(|side| order.iter().copied().filter(|&row| rows[row].1 == side).collect());
    for size in ROUNDS {
        let positives = sides[0].len().min(size * 2 / 5);
        let counts = [positives, sides[1].len().min(size - positives)];
        let chosen: Vec<_> =
            sides.iter().zip(counts).flat_map(|(side, count)| &side[..count]).map(|&row| rows[row]).collect();
        let alphas;
        (model, alphas) = fit_exactly(&chosen, scales, slack)?;
        // The support vectors stay, and the rows furthest on the wrong side join them.
        let mut alphas = alphas.into_iter();
        for (side, count) in sides.iter_mut().zip(counts) {
            let is_support: Vec<bool> = alphas.by_ref().take(count).map(|alpha| alpha.abs() > 1e-4).collect();
            let ease = |(place, row): (usize, &usize)| match (is_support.get(place), rows[*row]) {
                (Some(true), _) => (f32::MIN, *row),
                (_, (vector, side)) => (model.margin(vector) * if side { 1.0 } else { -1.0 }, *row),
            };
            let mut ranked: Vec<_> = side.iter().enumerate().map(ease).collect();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            *side = ranked.into_iter().map(|(_, row)| row).collect();
        }
    }
    Ok(model)
}

fn fit_exactly(rows: &[(&Vector, bool)], scales: &[f32], slack: f32) -> Result<(Linear, Vec<f32>), SvmError> {
    if rows.iter().all(|row| row.1 == rows[0].1) {
        let bias = if rows.iter().any(|row| row.1) { 1.0 } else { -1.0 };
        return Ok((Linear { weights: vec![0.0; scales.len()], bias }, vec![0.0; rows.len()]));
    }
    let mut factor = Array2::<f32>::zeros((rows.len(), rows.len()));
    let mut dense = vec![0.0; scales.len()];
    for (i, (row, _)) in rows.iter().enumerate() {
        row.iter().for_each(|&(feature, value)| dense[feature as usize] = value * scales[feature as usize].powi(2));
        for (j, (other, _)) in rows[..=i].iter().enumerate() {
            let product: f32 = other.iter().map(|&(feature, value)| value * dense[feature as usize]).sum();
            let rest = product - factor.slice(s![i, ..j]).dot(&factor.slice(s![j, ..j]));
            // Slack on the diagonal turns a hard margin into the squared hinge loss.
            factor[[i, j]] = if i == j { (rest + slack).max(slack / 2.0).sqrt() } else { rest / factor[[j, j]] };
        }
        row.iter().for_each(|&(feature, _)| dense[feature as usize] = 0.0);
    }
    let data = Dataset::new(factor, rows.iter().map(|row| row.1).collect::<Array1<_>>());
    let cap = 2.5 / slack;
    let svm = Svm::<f32, bool>::params().pos_neg_weights(cap, cap).eps(1e-2).linear_kernel().fit(&data)?;
    for ((row, _), alpha) in rows.iter().zip(&svm.alpha) {
        row.iter()
            .for_each(|&(feature, value)| dense[feature as usize] += alpha * value * scales[feature as usize].powi(2));
    }
    Ok((Linear { weights: dense, bias: -svm.rho }, svm.alpha))
}

/// Scales that favour the features which tell the two classes apart: their naive Bayes log ratios. Rows keep about
/// the length that they had.
pub(super) fn ratio_scales(rows: &[(&Vector, bool)], is_used: &[bool]) -> Vec<f32> {
    let mut counts = vec![[0.0f32; 2]; is_used.len()];
    let mut totals = [1.0f32; 2];
    for &(row, side) in rows {
        totals[usize::from(side)] += row.len() as f32;
        row.iter().for_each(|&(feature, _)| counts[feature as usize][usize::from(side)] += 1.0);
    }
    let ratio = |[no, yes]: [f32; 2]| ((yes + 0.5) / (no * totals[1] / totals[0] + 0.5)).ln();
    counts
        .into_iter()
        .zip(is_used)
        .map(|(counts, &is_used)| f32::from(is_used) * (0.35 + 0.4 * ratio(counts).abs()))
        .collect()
}

/// The mean of models fitted on random parts of `rows`. Mining suits rows that are nearly all easy. Where the
/// classes overlap it would pick only the doubtful labels, and this does better.
pub(super) fn fit_in_parts(rows: &[(&Vector, bool)], scales: &[f32], slack: f32) -> Result<Linear, SvmError> {
    let mut rows = rows.to_vec();
    Rng::with_seed(0).shuffle(&mut rows);
    let parts = rows.len().div_ceil(LARGEST).max(1);
    let mut mean = Linear { weights: vec![0.0; scales.len()], bias: 0.0 };
    for part in rows.chunks(rows.len().div_ceil(parts).max(1)) {
        let model = fit_exactly(part, scales, slack / parts as f32)?.0;
        mean.weights.iter_mut().zip(model.weights).for_each(|(mean, weight)| *mean += weight / parts as f32);
        mean.bias += model.bias / parts as f32;
    }
    Ok(mean)
}
