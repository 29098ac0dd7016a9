//! What each step of the cascade kept, and how rightly.

use std::collections::BTreeMap;

use hairyo_report::{Estimate, share_of_yes};
use serde::{Deserialize, Serialize};

use crate::Row;

/// Whether each step kept a document, in order: the prefilter, each small model, their agreement, the large model.
#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Steps(pub(crate) Vec<bool>);

/// One step's result.
#[derive(Serialize)]
pub struct Step {
    /// What it is.
    pub name: String,
    /// How many documents it kept.
    pub kept: u64,
    /// The share of those with SCPI, by the reviewed ones.
    pub precision: Option<Estimate>,
}

/// Counts the documents that took each way through the steps.
#[derive(Default)]
pub struct Tally {
    /// The documents, and the reviewed ones' truths. A review seldom takes them evenly, so each way is a stratum.
    ways: BTreeMap<Steps, (u64, Vec<bool>)>,
    /// How many documents need a review, by cause.
    pub unusable: BTreeMap<String, u64>,
}

impl Tally {
    /// Counts a row, and what a review made of it.
    pub fn add(&mut self, row: &Row, reviewed: Option<&Row>) {
        let (count, truths) = self.ways.entry(row.steps.clone().unwrap_or_default()).or_default();
        *count += 1;
        let reviewed = reviewed.filter(|reviewed| !reviewed.example.is_borderline());
        truths.extend(reviewed.and_then(|reviewed| Some(reviewed.example.labels?.is_scpi())));
        row.needs_review.iter().for_each(|cause| *self.unusable.entry(cause.clone()).or_default() += 1);
    }

    /// How many documents there were.
    pub fn documents(&self) -> u64 {
        self.ways.values().map(|(count, _)| count).sum()
    }

    /// The result of each of the steps with these names.
    pub fn steps(&self, names: Vec<String>) -> Vec<Step> {
        let step = |(index, name)| {
            let kept =
                self.ways.iter().filter(|(way, _)| way.0.get(index) == Some(&true)).map(|(_, stratum)| stratum.clone());
            Step { name, kept: kept.clone().map(|(count, _)| count).sum(), precision: share_of_yes(kept) }
        };
        names.into_iter().enumerate().map(step).collect()
    }
}
