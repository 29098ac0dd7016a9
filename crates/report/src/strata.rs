//! How a sample is spread over a corpus, most of which is of no interest.

use std::collections::BTreeMap;

use hairyo_core::{Decision, Said};
use serde::{Deserialize, Serialize};

/// Documents of which every stage said the same, with like scores. Each stage's precision and recall then follow
/// from the share of SCPI in each stratum.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Stratum {
    /// Whether the prefilter, the SVCs, LightGBM and the cascade said yes.
    pub yes: [bool; 4],
    band: u8,
}

impl Stratum {
    /// None for a record that no model saw.
    pub fn of(said: &Said) -> Option<Stratum> {
        let (score, yes) =
            (said.scores[2], [said.has_name, said.drops[0], said.drops[1], said.decision == Decision::Dropped]);
        let band = match yes {
            [_, false, false, false] => u8::from(score >= 0.01) + u8::from(score >= 0.1),
            [_, true, true, true] => u8::from(score >= 0.8),
            _ => 0,
        };
        matches!(said.decision, Decision::Kept | Decision::Dropped).then_some(Stratum { yes, band })
    }

    /// The part of the sample that it draws on, and that part's share. Strata divide a part by their sizes.
    fn part(&self) -> (u8, f64) {
        match (self.yes, self.band) {
            // Of 500 labels, this many give the cascade's precision to within 0.08.
            ([.., true], _) => (0, 0.45),
            ([false, ..], _) => (1, 0.10),
            ([_, false, false, _], 0) => (2, 0.10),
            ([_, false, false, _], 1) => (3, 0.08),
            ([_, false, false, _], _) => (4, 0.12),
            _ => (5, 0.15),
        }
    }
}

/// The stratum of each document of a sample, in order. Any first part of it is itself well spread, so labelling can
/// stop early.
pub fn allocate(populations: &BTreeMap<Stratum, u64>, size: usize) -> Vec<Stratum> {
    let weight = |(stratum, &population): (&Stratum, &u64)| {
        let in_part = populations.iter().filter(|(other, _)| other.part().0 == stratum.part().0);
        (
            *stratum,
            population,
            stratum.part().1 * population as f64 / in_part.map(|(_, &count)| count).sum::<u64>() as f64,
            0,
        )
    };
    let mut strata: Vec<(Stratum, u64, f64, u64)> = populations.iter().map(weight).collect();
    let next = || {
        let claim = |&(_, _, weight, taken): &(Stratum, u64, f64, u64)| weight / (taken as f64 + 1e-9);
        let open = strata.iter_mut().filter(|(_, population, _, taken)| taken < population);
        let (stratum, _, _, taken) = open.max_by(|a, b| claim(a).total_cmp(&claim(b)))?;
        *taken += 1;
        Some(*stratum)
    };
    std::iter::from_fn(next).take(size).collect()
}
