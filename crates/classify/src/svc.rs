//! The linear models. One SVC for each label asks whether a passage states such a fact, of anyone. One more asks
//! whether it is about a named, real person; all labels share it, so the rare ones learn linking from the common.

use hairyo_core::{Calibration, Label, PerLabel};
use serde::{Deserialize, Serialize};

use crate::{link::Link, model::best, page::Page, tfidf::Vector};

/// An n-gram has a weight for each label, then three for the link: for when it is in the passage itself, in its
/// context, and in the passage that holds the name. So one pass over a page serves every model.
pub(crate) const LANES: usize = 16;
pub(crate) const LINK_LANE: usize = Label::ALL.len();
/// The last lane is for a fact with any label.
pub(crate) const ANY_LANE: usize = LANES - 1;
/// How much each of those three weighs, and how much the link's own features do.
const OWN: f32 = 1.0;
const CONTEXT: f32 = 0.8;
const NAME: f32 = 0.6;
pub(crate) const LINK_FEATURE: f32 = 0.25;

pub(crate) type Lanes = [f32; LANES];

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Svc {
    /// For each n-gram.
    pub weights: Vec<Lanes>,
    /// For each of a link's features.
    pub link_weights: Vec<f32>,
    /// For each lane that starts a model.
    pub biases: Lanes,
    /// From margins to probabilities, in the same order.
    pub calibration: [Calibration; LANES],
}

/// The passages whose n-grams count toward a link: each with the lane after [`LINK_LANE`] to read, and its weight.
pub(crate) fn link_terms(page: &Page, index: usize, link: &Link) -> impl Iterator<Item = (usize, usize, f32)> {
    let context = page.context(index);
    let share = CONTEXT / (context.len() as f32).sqrt();
    let context = context.map(move |other| (other, 1, share));
    [(index, 0, OWN), (link.name_passage, 2, NAME)].into_iter().chain(context)
}

impl Svc {
    /// A passage's sum in each lane.
    pub fn sums(&self, vector: &Vector) -> Lanes {
        #[multiversion::multiversion(targets("x86_64+avx2"))]
        fn sums(weights: &[Lanes], vector: &Vector) -> Lanes {
            let mut sums = [0.0; LANES];
            for &(gram, value) in vector {
                sums.iter_mut().zip(&weights[gram as usize]).for_each(|(sum, weight)| *sum += value * weight);
            }
            sums
        }
        sums(&self.weights, vector)
    }

    fn log_odds(&self, lane: usize, sum: f32) -> f32 {
        self.calibration[lane].log_odds(sum + self.biases[lane])
    }

    /// For each label, the log odds that the passage with these `sums` states such a fact.
    pub fn facts(&self, sums: &Lanes) -> PerLabel<f32> {
        std::array::from_fn(|label| self.log_odds(label, sums[label]))
    }

    /// The log odds that it states any of them. Neighbouring labels share a passage's probability, so the likeliest
    /// label alone says too little.
    pub fn any_fact(&self, sums: &Lanes) -> f32 {
        (best(&self.facts(sums)) + self.log_odds(ANY_LANE, sums[ANY_LANE])) / 2.0
    }

    /// The log odds that a passage is about a named, real person. `sums` is for every passage of the page.
    pub fn link(&self, page: &Page, sums: &[Lanes], index: usize, link: &Link) -> f32 {
        let grams = link_terms(page, index, link).map(|(other, lane, weight)| weight * sums[other][LINK_LANE + lane]);
        let features =
            link.features.iter().zip(&self.link_weights).map(|(value, weight)| LINK_FEATURE * value * weight);
        self.log_odds(LINK_LANE, grams.chain(features).sum())
    }
}
