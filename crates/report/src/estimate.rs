//! A ratio of two totals from a stratified sample, with its 95% interval.
//!
//! The interval comes from a Bayesian bootstrap within each stratum. That alone would call a stratum certain when its
//! few labels agree, and the largest strata nearly always agree. So each bound is taken with one more, imagined label
//! against it, where a label weighs most. With a single stratum of yes and no this is the Clopper-Pearson interval.

use std::fmt;

use serde::{Deserialize, Serialize};

const DRAWS: usize = 1000;

/// A value, and the bounds of its 95% interval.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[allow(missing_docs)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let decimals = f.precision().unwrap_or(2);
        write!(f, "{:.decimals$} ({:.decimals$} to {:.decimals$})", self.value, self.low, self.high)
    }
}

/// What a document adds to the numerator and to the denominator.
pub(crate) type Pair = [f64; 2];

/// One stratum.
pub(crate) struct Group {
    pub population: u64,
    pub labelled: Vec<Pair>,
    /// The document of it that would lower the ratio most, and the one that would raise it most.
    pub extremes: [Pair; 2],
}

impl Group {
    fn unlabelled(&self) -> f64 {
        self.population.saturating_sub(self.labelled.len() as u64) as f64
    }

    fn heft(&self) -> f64 {
        self.unlabelled() / (self.labelled.len() + 1) as f64
    }
}

/// The weighted sum of `pairs`, and the sum of their weights.
fn weighed(pairs: &[Pair], mut weight: impl FnMut() -> f64) -> [f64; 3] {
    pairs.iter().fold([0.0; 3], |[a, b, total], pair| {
        let weight = weight();
        [a + weight * pair[0], b + weight * pair[1], total + weight]
    })
}

/// None if no labelled document adds to the denominator.
pub(crate) fn ratio(groups: &[Group]) -> Option<Estimate> {
    let known: Vec<[f64; 3]> = groups.iter().map(|group| weighed(&group.labelled, || 1.0)).collect();
    let quotient = |means: &[[f64; 3]]| {
        let total = |side: usize| -> f64 {
            let parts = groups.iter().zip(&known).zip(means).filter(|(_, mean)| mean[2] > 0.0);
            parts.map(|((group, known), mean)| known[side] + group.unlabelled() * mean[side] / mean[2]).sum()
        };
        (total(1) > 0.0).then(|| total(0) / total(1))
    };
    let value = quotient(&known)?;
    let is_doubted = |(at, group): (usize, &Group)| {
        let alike = groups
            .iter()
            .enumerate()
            .filter(|(_, other)| other.extremes == group.extremes && !other.labelled.is_empty());
        group.labelled.is_empty()
            || alike.max_by(|a, b| a.1.heft().total_cmp(&b.1.heft())).is_some_and(|(most, _)| most == at)
    };
    let doubted: Vec<bool> = groups.iter().enumerate().map(is_doubted).collect();
    let (mut rng, mut draws) = (fastrand::Rng::with_seed(1), [Vec::new(), Vec::new()]);
    for _ in 0..DRAWS {
        let draw = |group: &Group| {
            // How many unlabelled documents are like each labelled one. Whole numbers, so that a stratum with few
            // left varies as much as those few can. The rest only keeps the weights from being all zero.
            let rate = group.heft().recip().ln_1p();
            let mut weight = || {
                let exponential = f64::from(-(1.0 - rng.f32()).ln());
                (exponential / rate).floor() + 1e-6 * exponential + 1e-12
            };
            (weighed(&group.labelled, &mut weight), weight())
        };
        let drawn: Vec<_> = groups.iter().map(draw).collect();
        for (side, draws) in draws.iter_mut().enumerate() {
            let means =
                groups.iter().zip(&drawn).zip(&doubted).map(|((group, &([a, b, total], weight)), &is_doubted)| {
                    let (weight, extreme) = (if is_doubted { weight } else { 0.0 }, group.extremes[side]);
                    [a + weight * extreme[0], b + weight * extreme[1], total + weight]
                });
            draws.push(quotient(&means.collect::<Vec<_>>()).unwrap_or(side as f64));
        }
    }
    draws.iter_mut().for_each(|draws| draws.sort_by(f64::total_cmp));
    Some(Estimate { value, low: draws[0][DRAWS / 40].min(value), high: draws[1][DRAWS - 1 - DRAWS / 40].max(value) })
}

/// The share of yes in some strata, given each one's size and its labels.
pub fn share_of_yes(strata: impl IntoIterator<Item = (u64, Vec<bool>)>) -> Option<Estimate> {
    let group = |(population, labels): (u64, Vec<bool>)| Group {
        population,
        labelled: labels.into_iter().map(|yes| [f64::from(yes), 1.0]).collect(),
        extremes: [[0.0, 1.0], [1.0, 1.0]],
    };
    ratio(&strata.into_iter().map(group).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stratum_gives_clopper_pearson_and_a_census_no_doubt() {
        let labels = |yes: usize| (0..50).map(|index| index < yes).collect::<Vec<_>>();
        for (yes, low, high) in [(0, 0.0, 0.071), (10, 0.100, 0.337), (50, 0.929, 1.0)] {
            let estimate = share_of_yes([(1 << 40, labels(yes))]).unwrap();
            assert!((estimate.low - low).abs() < 0.012 && (estimate.high - high).abs() < 0.012, "{estimate:?}");
        }
        let Estimate { value, low, high } = share_of_yes([(50, labels(10))]).unwrap();
        assert_eq!([value, low, high], [0.2; 3]);
    }
}
