//! Fits one linear SVC, with the squared hinge loss, with linfa-svm.
//!
//! linfa-svm takes dense rows and keeps the whole kernel, so it cannot take a large problem whole. It gets a block of
//! rows at a time instead: those that the rest of the model does not yet place right. Going round like this ends at
//! the SVC of all rows. Each row goes in as its line of the Cholesky factor of the block's Gram matrix, which has the
//! same inner products in as few columns as there are rows.

use fastrand::Rng;
use linfa::{Dataset, traits::Fit};
use linfa_svm::{Svm, SvmError};
use ndarray::{Array1, Array2, s};

use crate::tfidf::Vector;

const BLOCK: usize = 24;
const PASSES: usize = 18;
/// Rows that are well clear of the margin are looked at again only in one pass of this many.
const FULL_PASS: usize = 5;
/// The square of a constant feature, whose weight is the bias.
const CONSTANT: f32 = 0.25;
/// At the optimum, a row's share is what it lacks of its margin, over the slack. The difference pulls at the share,
/// and a smaller pull than this is left alone.
const LEAST_PULL: f32 = 0.02;
/// A row counts as lacking at most this much, so that one wrong label cannot pull without limit.
const MOST_LACK: f32 = 2.5;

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

struct Solver<'a> {
    rows: &'a [(&'a Vector, bool)],
    /// The square of each feature's scale.
    squares: Vec<f32>,
    slack: f32,
    /// Each row's share in the model.
    alphas: Vec<f32>,
    model: Linear,
    /// All zeros between uses.
    dense: Vec<f32>,
}

/// Fits `rows`, whose features are multiplied by `scales` first. A larger `slack` fits them less closely.
pub(super) fn fit(rows: &[(&Vector, bool)], scales: &[f32], slack: f32) -> Result<Linear, SvmError> {
    let (squares, zeros) = (scales.iter().map(|scale| scale * scale).collect(), vec![0.0; scales.len()]);
    let model = Linear { weights: zeros.clone(), bias: 0.0 };
    let mut solver = Solver { rows, squares, slack, alphas: vec![0.0; rows.len()], model, dense: zeros };
    let (mut rng, mut near, mut block) = (Rng::with_seed(0), Vec::new(), Vec::new());
    for pass in 0..PASSES {
        let mut order = if pass % FULL_PASS == 0 { (0..rows.len()).collect() } else { near };
        rng.shuffle(&mut order);
        near = Vec::new();
        for row in order {
            let (lack, alpha) = (solver.lack(row), solver.alphas[row]);
            near.extend((lack > -0.2 || alpha > 0.0).then_some(row));
            let pull = lack - slack * alpha;
            if (pull > LEAST_PULL && alpha < MOST_LACK / slack) || (pull < -LEAST_PULL && alpha > 0.0) {
                block.push((row, pull));
            }
            if block.len() == BLOCK {
                solver.solve(&std::mem::take(&mut block))?;
            }
        }
        solver.solve(&std::mem::take(&mut block))?;
    }
    Ok(solver.model)
}

impl Solver<'_> {
    fn sign(&self, row: usize) -> f32 {
        if self.rows[row].1 { 1.0 } else { -1.0 }
    }

    /// How far a row is from a margin of 1 on its own side.
    fn lack(&self, row: usize) -> f32 {
        1.0 - self.sign(row) * self.model.margin(self.rows[row].0)
    }

    fn set_alpha(&mut self, row: usize, alpha: f32) {
        let step = self.sign(row) * (alpha - std::mem::replace(&mut self.alphas[row], alpha));
        for &(feature, value) in self.rows[row].0 {
            self.model.weights[feature as usize] += step * value * self.squares[feature as usize];
        }
        self.model.bias += step * CONSTANT;
    }

    /// Moves the shares of some rows, each the way that it is pulled, with all others held as they are.
    fn solve(&mut self, block: &[(usize, f32)]) -> Result<(), SvmError> {
        if block.is_empty() {
            return Ok(());
        }
        // linfa-svm asks a margin of 1 of every row, so each is divided by its pull. It also fits a bias of its own,
        // which is zero when each row comes with its mirror image.
        let (factor, count) = (self.factor(block), block.len());
        let lines = Array2::from_shape_fn((2 * count, count), |(line, column)| {
            let (row, pull) = block[line / 2];
            factor[[line / 2, column]] * self.sign(row) / pull * [1.0, -1.0][line % 2]
        });
        let data = Dataset::new(lines, Array1::from_shape_fn(2 * count, |line| line % 2 == 0));
        let steps = Svm::<f32, bool>::params().pos_neg_weights(1e3, 1e3).eps(1e-2).linear_kernel().fit(&data)?.alpha;
        for (&(row, pull), [step, mirrored]) in block.iter().zip(steps.as_chunks().0) {
            self.set_alpha(row, (self.alphas[row] + (step - mirrored) / pull).clamp(0.0, MOST_LACK / self.slack));
        }
        Ok(())
    }

    /// The Cholesky factor of the Gram matrix of `block`. Slack on its diagonal turns a hard margin into the squared
    /// hinge loss.
    fn factor(&mut self, block: &[(usize, f32)]) -> Array2<f32> {
        let Solver { rows, squares, slack, dense, .. } = self;
        let mut factor = Array2::<f32>::zeros((block.len(), block.len()));
        for (i, row) in block.iter().map(|&(row, _)| rows[row].0).enumerate() {
            row.iter().for_each(|&(feature, value)| dense[feature as usize] = value * squares[feature as usize]);
            for (j, other) in block[..=i].iter().map(|&(row, _)| rows[row].0).enumerate() {
                let product: f32 = other.iter().map(|&(feature, value)| value * dense[feature as usize]).sum();
                let rest = product + CONSTANT - factor.slice(s![i, ..j]).dot(&factor.slice(s![j, ..j]));
                factor[[i, j]] = if i == j { (rest + *slack).max(*slack / 2.0).sqrt() } else { rest / factor[[j, j]] };
            }
            row.iter().for_each(|&(feature, _)| dense[feature as usize] = 0.0);
        }
        factor
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_end_near_the_optimum_of_all_rows() {
        let mut rng = Rng::with_seed(1);
        let vectors: Vec<Vector> =
            (0..600).map(|_| (0..8).map(|at| (at * 40 + rng.u32(..40), 0.35)).collect()).collect();
        let rows: Vec<_> = vectors.iter().map(|row| (row, (row[0].0 < 10) != (rng.u8(..20) == 0))).collect();
        let model = fit(&rows, &[1.0; 320], 1.0).unwrap();
        let sign = |truth: bool| if truth { 1.0 } else { -1.0 };
        let lack = |model: &Linear, (row, truth): (&Vector, bool)| (1.0 - sign(truth) * model.margin(row)).max(0.0);
        let cost = |model: &Linear| {
            let terms = model.weights.iter().copied().chain(rows.iter().map(|&row| lack(model, row)));
            terms.map(|term| term * term).sum::<f32>() + model.bias.powi(2) / CONSTANT
        };
        // Plain gradient descent on that cost.
        let mut best = Linear { weights: vec![0.0; 320], bias: 0.0 };
        for _ in 0..3000 {
            let mut next =
                Linear { weights: best.weights.iter().map(|weight| weight * 0.997).collect(), bias: best.bias * 0.997 };
            for &(row, truth) in &rows {
                let step = 0.003 * sign(truth) * lack(&best, (row, truth));
                row.iter().for_each(|&(feature, value)| next.weights[feature as usize] += step * value);
                next.bias += step * CONSTANT;
            }
            best = next;
        }
        assert!(cost(&model) < 1.02 * cost(&best), "{} {}", cost(&model), cost(&best));
    }
}
