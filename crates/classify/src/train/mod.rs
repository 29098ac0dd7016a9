//! Trains a [`Classifier`]. The same documents give the same model on any number of threads.
//!
//! Each later model learns from the scores of earlier ones, and those must be as uncertain as they will be on new
//! text. So the documents are split into folds by group, and each is scored by the models that did not see it. The
//! stored SVCs are the mean of the folds'.

#[cfg(feature = "lightgbm")]
mod boost;
mod corpus;
mod svm;

use hairyo_core::{Calibration, Label, Labels, hash, logit};
use rayon::prelude::*;

use crate::{
    Classifier, GATE,
    link::{self, Link, Linker},
    model::{Lists, Reading},
    svc::{ANY_LANE, LANES, LINK_FEATURE, LINK_LANE, Lanes, Svc, link_terms},
    tfidf::{self, Vector, Vocabulary},
};
pub use corpus::Document;
use corpus::Sample;

const FOLDS: usize = 4;
const FACT_SLACK: f32 = 0.5;
const LINK_SLACK: f32 = 1.5;
/// Where calibration starts from, and stays when a label has few examples.
const MARGIN: Calibration = Calibration { slope: 4.0, offset: -1.0 };

/// Why training failed.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    /// There is nothing to tell apart.
    #[error("training needs documents that name a person, both with labels and without")]
    OneClass,
    /// The SVC solver failed.
    #[error("linfa-svm failed: {0}")]
    Svm(#[from] linfa_svm::SvmError),
    /// LightGBM failed.
    #[error("LightGBM failed: {0}")]
    Lightgbm(String),
    /// The program was built without LightGBM.
    #[error(
        "this hairyo cannot train LightGBM. Build it with `cargo build --release --features lightgbm`, which needs \
         cmake 3.28, libclang and a C++ compiler (`scripts/setup` installs them), or train the SVCs alone with --svc-only"
    )]
    NoLightgbm,
}

impl TrainError {
    /// Fails if this program cannot train trees, so that a caller can find out before it reads any data.
    pub fn check_lightgbm() -> Result<(), TrainError> {
        if cfg!(feature = "lightgbm") { Ok(()) } else { Err(TrainError::NoLightgbm) }
    }
}

fn fold(sample: &Sample) -> usize {
    sample.group % FOLDS
}

/// A passage that the later models learn from.
struct Candidate {
    sample: usize,
    index: usize,
    is_positive: bool,
}

/// Trains on `documents`, with LightGBM's trees if `with_trees`. `progress` gets the name of each step.
pub fn train(documents: &[Document], with_trees: bool, progress: &dyn Fn(&str)) -> Result<Classifier, TrainError> {
    let lists = Lists::current();
    progress("counting n-grams");
    let (vocabulary, samples) = corpus::prepare(documents, &lists.terms);
    let named = || samples.iter().filter(|sample| !sample.page.names.is_empty());
    if named().all(|sample| sample.facts.iter().all(|(fact, _)| !fact.is_named))
        || named().all(|sample| !sample.labels.is_empty())
    {
        return Err(TrainError::OneClass);
    }
    let empty = Svc {
        weights: vec![[0.0; LANES]; vocabulary.keys.len()],
        link_weights: vec![0.0; link::FEATURES],
        biases: [0.0; LANES],
        calibration: [MARGIN; LANES],
    };
    let mut svcs = vec![empty; FOLDS];
    progress("fitting an SVC for each label");
    fit_facts(&samples, &vocabulary, &mut svcs)?;

    progress("fitting the link SVC");
    let sums_of = |svcs: &[Svc]| -> Vec<Vec<Lanes>> {
        samples
            .par_iter()
            .map(|sample| sample.vectors.iter().map(|vector| svcs[fold(sample)].sums(vector)).collect())
            .collect()
    };
    let any_facts = samples
        .iter()
        .zip(sums_of(&svcs))
        .map(|(sample, sums)| sums.iter().map(|sums| svcs[fold(sample)].any_fact(sums)).collect());
    let any_facts: Vec<Vec<f32>> = any_facts.collect();
    let (candidates, links): (Vec<Candidate>, Vec<Link>) = (0..samples.len())
        .into_par_iter()
        .flat_map_iter(|at| candidates(at, &samples[at], &any_facts[at], &lists))
        .unzip();
    fit_link(&samples, &candidates, &links, &any_facts, &mut svcs)?;
    let sums = sums_of(&svcs);
    let readings = candidates.iter().zip(links).map(|(&Candidate { sample, index, .. }, link)| {
        Reading::new(&svcs[fold(&samples[sample])], &samples[sample].page, &sums[sample], index, link)
    });
    let readings: Vec<Reading> = readings.collect();

    let svc_calibration = calibrate(&candidates, readings.iter().map(Reading::log_odds));
    let boosted = match with_trees {
        false => None,
        #[cfg(not(feature = "lightgbm"))]
        true => return Err(TrainError::NoLightgbm),
        #[cfg(feature = "lightgbm")]
        true => {
            progress("fitting LightGBM");
            Some(
                boost::train(&samples, &candidates, &readings, &any_facts)
                    .map_err(|e| TrainError::Lightgbm(e.to_string()))?,
            )
        }
    };
    Ok(Classifier { lists, vocabulary, svc: mean(&svcs), svc_calibration, boosted })
}

/// Fits each fold's model on the other folds' `(row, truth, fold)`, and calibrates them all on their own.
fn cross_fit(
    rows: &[(&Vector, bool, usize)],
    fit: impl Fn(&[(&Vector, bool)]) -> Result<svm::Linear, linfa_svm::SvmError> + Sync,
) -> Result<(Vec<svm::Linear>, Calibration), TrainError> {
    let others = |fold| rows.iter().filter(|row| row.2 != fold).map(|row| (row.0, row.1)).collect::<Vec<_>>();
    let models: Vec<_> = (0..FOLDS).into_par_iter().map(|fold| fit(&others(fold))).collect::<Result<_, _>>()?;
    let pairs: Vec<_> = rows.iter().map(|&(row, truth, fold)| (models[fold].margin(row), truth)).collect();
    let has_both = [true, false].iter().all(|side| pairs.iter().any(|pair| pair.1 == *side));
    let never = Calibration { slope: 0.0, offset: -20.0 };
    Ok((models, if has_both { Calibration::fit(&pairs, MARGIN) } else { never }))
}

fn fit_facts(samples: &[Sample], vocabulary: &Vocabulary, svcs: &mut [Svc]) -> Result<(), TrainError> {
    // Whose fact it is, is the link's question.
    let is_about_fact: Vec<bool> = vocabulary.keys.iter().map(|&key| !tfidf::has_name(key)).collect();
    let fit_lane = |lane: usize| {
        let fits = |labels: Labels| Label::ALL.get(lane).map_or(!labels.is_empty(), |&label| labels.contains(label));
        let mut rows = Vec::new();
        for sample in samples {
            let has_label = fits(sample.labels) || sample.facts.iter().any(|(fact, _)| fits(fact.labels));
            let facts = sample.facts.iter().filter(|(fact, _)| fits(fact.labels));
            rows.extend(facts.map(|(_, vector)| (vector, true, fold(sample))));
            // A document often says its fact again where no mark is, so its other passages are no sure negatives.
            rows.extend(sample.vectors.iter().filter(|_| !has_label).map(|vector| (vector, false, fold(sample))));
        }
        // Augmented copies repeat passages, and a repeat is no further evidence for an n-gram.
        let mut seen = foldhash::HashSet::default();
        rows.retain(|(row, ..)| seen.insert(row.iter().fold(1, |key, &(gram, _)| hash::mix(key, gram.into()))));
        cross_fit(&rows, |rows| svm::fit(rows, &svm::ratio_scales(rows, &is_about_fact), FACT_SLACK))
    };
    let lanes: Vec<usize> = (0..Label::ALL.len()).chain([ANY_LANE]).collect();
    let fitted: Vec<_> = lanes.par_iter().map(|&lane| fit_lane(lane)).collect::<Result<_, _>>()?;
    for (lane, (models, calibration)) in lanes.into_iter().zip(fitted) {
        for (svc, model) in svcs.iter_mut().zip(models) {
            svc.weights.iter_mut().zip(model.weights).for_each(|(lanes, weight)| lanes[lane] = weight);
            (svc.biases[lane], svc.calibration[lane]) = (model.bias, calibration);
        }
    }
    Ok(())
}

/// A document's passages whose truth is known: the best of each fact, and the negatives that the SVCs do not
/// clear. A few cleared ones are added, for when the trees read every passage.
fn candidates(at: usize, sample: &Sample, any_facts: &[f32], lists: &Lists) -> Vec<(Candidate, Link)> {
    let linker = Linker::new(&sample.page, lists);
    let is_best_of = |index: usize, fact: &corpus::Fact| {
        sample.page.passages_in(&fact.chars).all(|other| any_facts[other] <= any_facts[index])
    };
    let truth = |index: usize| match sample.facts_at(index).find(|fact| fact.is_named) {
        Some(fact) => is_best_of(index, fact).then_some(true),
        None => (sample.labels.is_empty() || sample.facts_at(index).next().is_some()).then_some(false),
    };
    let indices =
        (0..any_facts.len()).filter(|&index| any_facts[index] >= logit(GATE) || (at + index).is_multiple_of(50));
    let known = indices.filter(|_| !sample.page.names.is_empty()).filter_map(|index| Some((index, truth(index)?)));
    known.map(|(index, is_positive)| (Candidate { sample: at, index, is_positive }, linker.link(index))).collect()
}

fn fit_link(
    samples: &[Sample],
    candidates: &[Candidate],
    links: &[Link],
    any_facts: &[Vec<f32>],
    svcs: &mut [Svc],
) -> Result<(), TrainError> {
    let width = svcs[0].weights.len();
    let is_fact = |(candidate, _): &(&Candidate, &Link)| any_facts[candidate.sample][candidate.index] >= logit(0.1);
    let row = |(candidate, link): (&Candidate, &Link)| {
        let sample = &samples[candidate.sample];
        let mut row: Vector =
            (3 * width as u32..).zip(link.features.iter().map(|value| LINK_FEATURE * value)).collect();
        for (other, lane, weight) in link_terms(&sample.page, candidate.index, link) {
            row.extend(
                sample.vectors[other].iter().map(|&(gram, value)| ((lane * width) as u32 + gram, weight * value)),
            );
        }
        row.sort_by_key(|&(feature, _)| feature);
        let row = row.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|(_, value)| value).sum()));
        (row.collect::<Vector>(), candidate.is_positive, fold(sample))
    };
    let rows: Vec<_> = candidates.par_iter().zip(links).filter(is_fact).map(row).collect();
    let rows: Vec<_> = rows.iter().map(|(row, truth, fold)| (row, *truth, *fold)).collect();
    let (models, calibration) =
        cross_fit(&rows, |rows| svm::fit(rows, &vec![1.0; 3 * width + link::FEATURES], LINK_SLACK))?;
    for (svc, model) in svcs.iter_mut().zip(models) {
        let (grams, features) = model.weights.split_at(3 * width);
        grams.iter().enumerate().for_each(|(at, &weight)| svc.weights[at % width][LINK_LANE + at / width] = weight);
        (svc.link_weights, svc.biases[LINK_LANE]) = (features.to_vec(), model.bias);
        svc.calibration[LINK_LANE] = if calibration.slope == 0.0 { MARGIN } else { calibration };
    }
    Ok(())
}

/// Fits the way from a document's best score, among the `scores` of its `candidates`, to its probability.
fn calibrate(candidates: &[Candidate], scores: impl Iterator<Item = f32>) -> Calibration {
    let scored: Vec<_> = candidates.iter().zip(scores).collect();
    let documents = scored.chunk_by(|a, b| a.0.sample == b.0.sample).map(|document| {
        let best = document.iter().map(|(_, score)| *score).fold(f32::MIN, f32::max);
        (best, document.iter().any(|(candidate, _)| candidate.is_positive))
    });
    Calibration::fit(&documents.collect::<Vec<_>>(), Calibration::IDENTITY)
}

fn mean(svcs: &[Svc]) -> Svc {
    let mean = |value: &dyn Fn(&Svc) -> f32| svcs.iter().map(value).sum::<f32>() / svcs.len() as f32;
    // Twelve bits of a weight are plenty, and the rest would only fill the model file with noise.
    let rounded = |weight: f32| (weight * 512.0).round() / 512.0;
    let lanes = |gram: usize| std::array::from_fn(|lane| rounded(mean(&|svc| svc.weights[gram][lane])));
    Svc {
        weights: (0..svcs[0].weights.len()).map(lanes).collect(),
        link_weights: (0..link::FEATURES).map(|feature| mean(&|svc| svc.link_weights[feature])).collect(),
        biases: std::array::from_fn(|lane| mean(&|svc| svc.biases[lane])),
        calibration: svcs[0].calibration,
    }
}
