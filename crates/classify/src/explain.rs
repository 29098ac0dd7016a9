//! Why a passage has its score: the exact Shapley value of each feature, in log odds.

use hairyo_core::{Label, Mention};

use crate::{
    Mode, Suspect, Worker,
    model::{Reading, SVC_INPUTS},
    page::Page,
    svc::{LINK_FEATURE, LINK_LANE, Lanes, link_terms},
    tfidf::{Vector, spell},
};

/// What a passage's score was made from.
pub(crate) struct Basis<'a> {
    pub page: &'a Page<'a>,
    pub sums: &'a [Lanes],
    pub index: usize,
    pub reading: &'a Reading,
    pub vector: &'a Vector,
    pub inputs: Option<Vec<f32>>,
}

/// The features behind a suspect passage, each list with the strongest first.
///
/// The SVCs are linear, so their values are exact against a passage with no features. The trees' values are
/// against the mean of their training rows.
#[derive(Debug)]
pub struct Explanation {
    /// The passage.
    pub suspect: Suspect,
    /// Its likeliest label.
    pub label: Label,
    /// For that label's SVC.
    pub fact: Vec<(String, f32)>,
    /// For the SVC that asks whether it is about a named, real person.
    pub link: Vec<(String, f32)>,
    /// For the trees. Empty when they are not used.
    pub trees: Vec<(String, f32)>,
}

fn strongest_first(values: impl Iterator<Item = (String, f32)>) -> Vec<(String, f32)> {
    let mut values: Vec<_> = values.filter(|(_, value)| *value != 0.0).collect();
    values.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    values
}

impl Worker<'_> {
    /// Explains the passages that score at least `least` for some label.
    pub fn explain(&mut self, chars: &[char], names: &[Mention], mode: Mode, least: f32) -> Vec<Explanation> {
        let (classifier, link_names) = (self.classifier, self.classifier.lists.cues.feature_names());
        let (svc, gram) = (&classifier.svc, |gram: u32| {
            format!("「{}」", spell(classifier.vocabulary.keys[gram as usize], &classifier.lists.terms))
        });
        let mut explanations = Vec::new();
        self.read(chars, names, mode, |suspect, Basis { page, sums, index, reading, vector, inputs }| {
            let Some(label) = suspect.likeliest().filter(|&label| suspect.scores[label as usize] >= least) else {
                return;
            };
            let grams = |lane: usize, scale: f32| {
                vector
                    .iter()
                    .map(move |&(index, value)| (gram(index), scale * value * svc.weights[index as usize][lane]))
            };
            let slope = svc.calibration[LINK_LANE].slope;
            let mut parts = [0.0; 3];
            for (other, lane, weight) in link_terms(page, index, &reading.link) {
                parts[lane] += slope * weight * if lane == 0 { 1.0 } else { sums[other][LINK_LANE + lane] };
            }
            let elsewhere =
                [("context: its words".to_owned(), parts[1]), ("name: its sentence's words".to_owned(), parts[2])];
            let features = reading
                .link
                .features
                .iter()
                .zip(&svc.link_weights)
                .map(|(value, weight)| slope * LINK_FEATURE * value * weight);
            let trees = classifier.boosted.iter().zip(&inputs).flat_map(|(boosted, inputs)| {
                let names = (SVC_INPUTS.into_iter().map(String::from))
                    .chain(Label::ALL.map(|label| format!("SVC: {label}")))
                    .chain(link_names.clone())
                    .chain(boosted.grams.iter().map(|&index| gram(index)));
                names.zip(
                    boosted
                        .trees
                        .shap(inputs)
                        .into_iter()
                        .map(|value| mode.trees_share() * boosted.calibration(mode).slope * value as f32),
                )
            });
            explanations.push(Explanation {
                fact: strongest_first(grams(label as usize, svc.calibration[label as usize].slope)),
                link: strongest_first(
                    grams(LINK_LANE, parts[0]).chain(elsewhere).chain(link_names.iter().cloned().zip(features)),
                ),
                trees: strongest_first(trees),
                suspect,
                label,
            });
        });
        explanations
    }
}

impl Suspect {
    fn likeliest(&self) -> Option<Label> {
        Label::ALL.into_iter().max_by(|&a, &b| self.scores[a as usize].total_cmp(&self.scores[b as usize]))
    }
}
