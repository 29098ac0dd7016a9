//! Fits the trees with LightGBM, and reads its text model.

use std::str::FromStr;

use lightgbm3::{Booster, Dataset, Error};
use rayon::prelude::*;

use super::{Candidate, FOLDS, calibrate, corpus::Sample, fold};
use crate::{
    Mode,
    model::{Boosted, Reading, SVC_INPUTS},
    trees::{Node, Trees},
};

/// The trees see this many n-grams: the commonest in the passages that they learn from.
const GRAMS: usize = 100;
/// The SVCs' scores for the passage itself can only raise the trees' score.
const RISING: usize = SVC_INPUTS.len() - 2;

pub(super) fn train(
    samples: &[Sample],
    candidates: &[Candidate],
    readings: &[Reading],
    any_facts: &[Vec<f32>],
) -> Result<Boosted, Error> {
    let vector = |candidate: &Candidate| &samples[candidate.sample].vectors[candidate.index];
    let mut all: Vec<u32> = candidates.iter().flat_map(vector).map(|&(gram, _)| gram).collect();
    all.sort_unstable();
    let mut runs: Vec<&[u32]> = all.chunk_by(|a, b| a == b).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let mut grams: Vec<u32> = runs.iter().take(GRAMS).map(|run| run[0]).collect();
    grams.sort_unstable();

    let row = |(candidate, reading): (&Candidate, &Reading)| {
        let sample = &samples[candidate.sample];
        let inputs =
            reading.inputs(&sample.page, &any_facts[candidate.sample], candidate.index, vector(candidate), &grams);
        (inputs, candidate.is_positive, fold(sample))
    };
    let rows: Vec<_> = candidates.iter().zip(readings).map(row).collect();
    // The last fit leaves no fold out, and is the one that is kept.
    let fit = |left_out: usize| {
        let rows: Vec<_> = rows.iter().filter(|row| row.2 != left_out).map(|row| (&row.0[..], row.1)).collect();
        Ok(read(&boost(&rows, RISING)?.save_string()?).expect("LightGBM writes its own format"))
    };
    let mut fits: Vec<Trees> = (0..=FOLDS).into_par_iter().map(fit).collect::<Result<_, Error>>()?;
    let calibrations = [Mode::Lightgbm, Mode::Cascade].map(|mode| {
        calibrate(
            candidates,
            rows.iter()
                .zip(readings)
                .map(|((inputs, _, fold), reading)| mode.blend(fits[*fold].log_odds(inputs), reading)),
        )
    });
    Ok(Boosted { grams, trees: fits.swap_remove(FOLDS), calibrations })
}

/// Fits `rows` of equal length. The first `rising` inputs can only raise the score.
fn boost(rows: &[(&[f32], bool)], rising: usize) -> Result<Booster, Error> {
    let width = rows.first().map_or(0, |row| row.0.len());
    let values: Vec<f32> = rows.iter().flat_map(|row| row.0).copied().collect();
    let truths: Vec<f32> = rows.iter().map(|row| row.1.into()).collect();
    let directions = (0..width).map(|input| if input < rising { "1" } else { "0" }).collect::<Vec<_>>().join(",");
    let parameters = serde_json::json!({
        "objective": "binary", "num_iterations": 350, "learning_rate": 0.05, "num_leaves": 16, "min_data_in_leaf": 30,
        "feature_fraction": 0.4, "lambda_l2": 5.0, "monotone_constraints": directions,
        "deterministic": true, "force_col_wise": true, "num_threads": 1, "seed": 0, "verbose": -1,
    });
    Booster::train(Dataset::from_slice(&values, &truths, width as i32, true)?, &parameters)
}

fn list<T: FromStr>(tree: &str, key: &str) -> Option<Vec<T>> {
    let line = tree.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
    line.split_whitespace().map(|item| item.parse().ok()).collect()
}

fn read(model: &str) -> Option<Trees> {
    let tree = |tree: &str| {
        let inputs: Vec<u32> = list(tree, "split_feature")?;
        let [left, right] = [list::<i32>(tree, "left_child")?, list(tree, "right_child")?];
        // LightGBM numbers splits from 0 up and leaves from -1 down. Here the leaves follow the splits.
        let place = |child: i32| if child < 0 { inputs.len() as u32 + !child as u32 } else { child as u32 };
        let splits = (0..inputs.len()).map(|at| Some((inputs[at], [place(left[at]), place(right[at])])));
        let values = [list(tree, "threshold")?, list(tree, "leaf_value")?].concat();
        let rows = [list(tree, "internal_count")?, list(tree, "leaf_count")?].concat();
        let nodes = values.into_iter().zip(splits.chain(std::iter::repeat(None))).zip(rows.into_iter().chain([1.0]));
        Some(nodes.map(|((value, split), rows)| Node { split, value, rows }).collect())
    };
    model.split("\nTree=").skip(1).map(tree).collect::<Option<_>>().map(Trees)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_and_shap_values_equal_lightgbms_own() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut value = || if rng.u8(..4) == 0 { 0.0 } else { rng.f32() - 0.3 };
        let inputs: Vec<[f32; 6]> = (0..1500).map(|_| std::array::from_fn(|_| value())).collect();
        let rows: Vec<_> = inputs.iter().map(|x| (&x[..], x[0] + x[1] * x[2] * 4.0 - x[3].abs() > value())).collect();
        let booster = boost(&rows, 1).unwrap();
        let trees = read(&booster.save_string().unwrap()).unwrap();
        assert!(trees.is_sound(6) && trees.0.len() > 100);
        for row in &inputs[..40] {
            let theirs = booster.predict_contrib(row, 6, true).unwrap();
            assert!((f64::from(trees.log_odds(row)) - booster.raw_scores(row, 6, true).unwrap()[0]).abs() < 1e-5);
            assert!(trees.shap(row).iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-9));
        }
    }
}
