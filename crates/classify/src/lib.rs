//! Finds passages that state sensitive facts about named people.
//!
//! A document is cut into passages. For each, the SVCs ask which fact it states. Those that they do not clear are
//! linked to a name, and LightGBM's trees weigh the fact against the link. A document scores as its best passage.

mod explain;
mod link;
mod model;
mod page;
mod svc;
mod terms;
mod tfidf;
mod train;
mod trees;

use std::ops::Range;

use hairyo_core::{Mention, PerLabel, logit, sigmoid};
use serde::{Deserialize, Serialize};

pub use explain::Explanation;
use link::Linker;
pub use model::Classifier;
use model::{Reading, best};
use page::Page;
use tfidf::Vectoriser;
pub use train::{Document, TrainError, train};

/// The SVCs clear a passage that is less likely than this to state a fact.
const GATE: f32 = 0.04;

/// Which model has the last word.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The SVCs alone.
    Svc,
    /// The trees alone, on every passage.
    Lightgbm,
    /// Both, on the passages that the SVCs do not clear.
    Cascade,
}

impl Mode {
    /// How much of the last word the trees have. They make much of small chances in the training text, and the SVCs
    /// steady them.
    fn trees_share(self) -> f32 {
        if self == Mode::Cascade { 0.5 } else { 1.0 }
    }

    /// A passage's log odds before calibration.
    fn blend(self, by_trees: f32, reading: &Reading) -> f32 {
        self.trees_share() * by_trees + (1.0 - self.trees_share()) * reading.log_odds()
    }
}

/// A passage that may state a sensitive fact. Its places count the view's characters.
#[derive(Clone, Debug)]
pub struct Suspect {
    /// Where it is.
    pub passage: Range<usize>,
    /// The name of the person whom it seems to be about.
    pub person: Range<usize>,
    /// For each label, the probability that it states that fact about a named, real person.
    pub scores: PerLabel<f32>,
    /// The same by the SVCs alone, and by the trees alone. The trees' are zero if they were not asked.
    pub alone: [PerLabel<f32>; 2],
}

/// One thread's use of a [`Classifier`].
pub struct Worker<'a> {
    classifier: &'a Classifier,
    vectoriser: Vectoriser<'a>,
    text: Vec<char>,
}

impl Classifier {
    /// The buffers for one thread.
    pub fn worker(&self) -> Worker<'_> {
        Worker { classifier: self, vectoriser: Vectoriser::new(&self.vocabulary), text: Vec::new() }
    }
}

impl Worker<'_> {
    /// The suspect passages of a document, in order. A classifier without trees always works as [`Mode::Svc`].
    pub fn classify(&mut self, chars: &[char], names: &[Mention], mode: Mode) -> Vec<Suspect> {
        let mut suspects = Vec::new();
        self.read(chars, names, mode, |suspect, _| suspects.push(suspect));
        suspects
    }

    /// Calls `found` with each suspect passage and what its score was made from.
    fn read(&mut self, chars: &[char], names: &[Mention], mode: Mode, mut found: impl FnMut(Suspect, explain::Basis)) {
        if names.is_empty() {
            return;
        }
        let Classifier { lists, svc, svc_calibration, boosted, .. } = self.classifier;
        let page = Page::new(chars, names);
        let mut sums = Vec::with_capacity(page.passages.len());
        for passage in &page.passages {
            page.read_with_terms(passage, &lists.terms, &mut self.text);
            sums.push(svc.sums(self.vectoriser.vector(&self.text)));
        }
        let any_facts: Vec<f32> = sums.iter().map(|sums| svc.any_fact(sums)).collect();
        let gate = if mode == Mode::Lightgbm { f32::MIN } else { logit(GATE) };
        let linker = Linker::new(&page, lists);
        for index in (0..any_facts.len()).filter(|&index| any_facts[index] >= gate) {
            let reading = Reading::new(svc, &page, &sums, index, linker.link(index));
            if linker.is_nobody(reading.link.name) {
                continue;
            }
            page.read_with_terms(&page.passages[index], &lists.terms, &mut self.text);
            let vector = self.vectoriser.vector(&self.text);
            let trees = boosted.as_ref().filter(|_| mode != Mode::Svc);
            let inputs = trees.map(|trees| reading.inputs(&page, &any_facts, index, vector, &trees.grams));
            let by_trees = trees.zip(inputs.as_ref()).map(|(trees, inputs)| (trees, trees.trees.log_odds(inputs)));
            let with_trees = |mode| {
                by_trees.map(|(trees, odds)| trees.calibration(mode).probability(Mode::blend(mode, odds, &reading)))
            };
            let by_svc = svc_calibration.probability(reading.log_odds());
            let likeliest = sigmoid(best(&reading.facts)).max(1e-30);
            let scores_at = |probability: f32| {
                // Nearly every name in the training text is a true one, so the models heed a doubtful name too little.
                let probability = probability * names[reading.link.name].score.sqrt();
                // Neighbouring labels blur, so doubt about which one applies must not lower the likeliest one's score.
                reading.facts.map(|fact| probability * sigmoid(fact) / likeliest)
            };
            let scores = scores_at(with_trees(mode).unwrap_or(by_svc));
            let alone = [by_svc, with_trees(Mode::Lightgbm).unwrap_or(0.0)].map(scores_at);
            let (passage, person) = (page.passages[index].clone(), names[reading.link.name].chars.clone());
            let basis = explain::Basis { page: &page, sums: &sums, index, reading: &reading, vector, inputs };
            found(Suspect { passage, person, scores, alone }, basis);
        }
    }
}
