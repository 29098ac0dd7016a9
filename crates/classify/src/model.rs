use hairyo_core::{
    Calibration, Label, PerLabel,
    model::{self, Model},
    sigmoid,
};
use serde::{Deserialize, Serialize};

use crate::{
    Mode,
    link::{self, Cues, Link},
    page::Page,
    svc::{Lanes, Svc},
    terms::Terms,
    tfidf::{Vector, Vocabulary},
    trees::Trees,
};

/// The trees' first inputs, which come from the SVCs. The link's features and then some n-grams follow.
pub(crate) const SVC_INPUTS: [&str; 7] = [
    "SVC: any fact",
    "SVC: likeliest fact",
    "SVC: second likeliest fact",
    "SVC: about a named person",
    "SVC: both",
    "SVC: likeliest fact next to the passage",
    "SVC: facts in the context",
];
pub(crate) const DENSE_INPUTS: usize = SVC_INPUTS.len() + Label::ALL.len() + link::FEATURES;

/// A trained classifier, as it is stored.
#[derive(Deserialize, Serialize)]
pub struct Classifier {
    pub(crate) lists: Lists,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) svc: Svc,
    /// From a document's best passage, by the SVCs alone, to the document's probability.
    pub(crate) svc_calibration: Calibration,
    pub(crate) boosted: Option<Boosted>,
}

/// The word lists that it was trained with. They are stored as their text.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "[String; 2]", into = "[String; 2]")]
pub(crate) struct Lists {
    texts: [String; 2],
    pub cues: Cues,
    pub terms: Terms,
}

impl Lists {
    /// The ones that training uses now.
    pub fn current() -> Lists {
        [include_str!("cues.txt"), include_str!("terms.txt")].map(String::from).try_into().expect("a test reads them")
    }
}

impl TryFrom<[String; 2]> for Lists {
    type Error = &'static str;

    fn try_from(texts: [String; 2]) -> Result<Lists, &'static str> {
        let (cues, terms) = Cues::new(&texts[0]).zip(Terms::new(&texts[1])).ok_or("a word list is malformed")?;
        Ok(Lists { texts, cues, terms })
    }
}

impl From<Lists> for [String; 2] {
    fn from(lists: Lists) -> [String; 2] {
        lists.texts
    }
}

/// The part that LightGBM trains.
#[derive(Deserialize, Serialize)]
pub(crate) struct Boosted {
    /// The n-grams that are inputs, in order.
    pub grams: Vec<u32>,
    pub trees: Trees,
    /// For the trees alone, and for the cascade.
    pub calibrations: [Calibration; 2],
}

impl Boosted {
    pub fn calibration(&self, mode: Mode) -> Calibration {
        self.calibrations[usize::from(mode == Mode::Cascade)]
    }
}

impl Model for Classifier {
    const KIND: &'static str = "classifier";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        let count = self.vocabulary.keys.len();
        self.svc.weights.len() == count
            && self.svc.link_weights.len() == link::FEATURES
            && self.boosted.as_ref().is_none_or(|Boosted { grams, trees, .. }| {
                grams.iter().all(|&gram| (gram as usize) < count) && trees.is_sound(DENSE_INPUTS + grams.len())
            })
    }
}

impl Classifier {
    /// The file of the model inside the binary.
    pub const BUILT_IN: &[u8] = include_bytes!("../../../data/models/classifier.bin");

    /// That model.
    pub fn built_in() -> Result<Classifier, model::Error> {
        Classifier::from_bytes(Classifier::BUILT_IN)
    }

    /// Whether it has LightGBM's trees as well as the SVCs.
    pub fn has_trees(&self) -> bool {
        self.boosted.is_some()
    }

    /// Every n-gram that it knows, with `<name>` where a name stood.
    pub fn features(&self) -> impl Iterator<Item = String> {
        self.vocabulary.keys.iter().map(|&key| crate::tfidf::spell(key, &self.lists.terms))
    }
}

/// The largest of some log odds.
pub(crate) fn best(log_odds: &PerLabel<f32>) -> f32 {
    log_odds.iter().copied().fold(f32::MIN, f32::max)
}

/// What the SVCs make of one passage.
pub(crate) struct Reading {
    /// For each label, the log odds that it states such a fact.
    pub facts: PerLabel<f32>,
    /// The log odds that it states any.
    pub any_fact: f32,
    /// The log odds that it is about a named, real person.
    pub named: f32,
    pub link: Link,
}

impl Reading {
    pub fn new(svc: &Svc, page: &Page, sums: &[Lanes], index: usize, link: Link) -> Reading {
        Reading {
            facts: svc.facts(&sums[index]),
            any_fact: svc.any_fact(&sums[index]),
            named: svc.link(page, sums, index, &link),
            link,
        }
    }

    /// The log odds of both: a fact, and about such a person.
    pub fn log_odds(&self) -> f32 {
        hairyo_core::logit(sigmoid(self.any_fact) * sigmoid(self.named))
    }

    /// The trees' inputs. `any_facts` holds each passage's log odds of any fact.
    pub fn inputs(&self, page: &Page, any_facts: &[f32], index: usize, vector: &Vector, grams: &[u32]) -> Vec<f32> {
        let mut sorted = self.facts;
        sorted.sort_by(|a, b| b.total_cmp(a));
        let others = page.context(index).filter(|&other| other != index);
        let beside = others
            .clone()
            .filter(|other| other.abs_diff(index) == 1)
            .map(|other| any_facts[other])
            .fold(-20.0, f32::max);
        let around = others.map(|other| sigmoid(any_facts[other])).sum();
        let from_svc: [f32; SVC_INPUTS.len()] =
            [self.any_fact, sorted[0], sorted[1], self.named, self.log_odds(), beside, around];
        let mut inputs = [&from_svc[..], &self.facts, &self.link.features].concat();
        inputs.resize(DENSE_INPUTS + grams.len(), 0.0);
        for (gram, value) in vector {
            if let Ok(place) = grams.binary_search(gram) {
                inputs[DENSE_INPUTS + place] = *value;
            }
        }
        inputs
    }
}
