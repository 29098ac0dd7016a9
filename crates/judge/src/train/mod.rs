//! Trains a [`Judge`]. The same examples give the same weights on any number of threads, with or without a stop.

mod lessons;
mod optimiser;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use burn::tensor::activation::log_softmax;
use hairyo_core::{Example, hash};
use hairyo_spans::Finder;
use rayon::prelude::*;

use crate::{Error, Judge, Network, batch::Batch, encoder::EMBEDDINGS, softmax};
pub(crate) use lessons::Lesson;
use optimiser::{Gradients, Optimiser};

pub(crate) const LEAST_ASKS: usize = 20;
/// One group of examples in this many is held out, until [`MOST_HELD_OUT`] steps' worth of rows are.
const HELD_OUT: usize = 10;
const MOST_HELD_OUT: usize = 64;
/// On the CPU a step's rows are split into this many parts, each for one thread.
const PARTS: usize = 4;
const BETWEEN_SAVES: Duration = Duration::from_secs(300);

/// How to train. What is `None` is left to the recipe for the kind of judge.
pub struct Training<'a> {
    /// Proposes the spans to learn from.
    pub finder: &'a Finder,
    /// A compact judge learns from the candidates with these scores. A Laya checkpoint learns from all.
    pub band: [f32; 2],
    /// Whether a Laya checkpoint learns the gate too.
    pub gate: bool,
    /// How many times each row is read.
    pub epochs: Option<usize>,
    /// The highest learning rate.
    pub rate: Option<f64>,
    /// The file that the state is saved to now and then. If it exists, training goes on from it.
    pub state: &'a Path,
    /// Stop and save the state after this many steps.
    pub stop_after: Option<usize>,
    /// Told how far training is.
    pub notify: &'a dyn Fn(Event),
}

/// What training tells while it runs.
#[allow(missing_docs)]
pub enum Event {
    Started { rows: usize, held_out: usize, step: usize, steps: usize },
    Stepped { step: usize, steps: usize, loss: f32 },
}

/// How training went. Each share is of the held-out spans that got their right type.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Outcome {
    pub held_out: usize,
    pub tagger: f32,
    /// By always giving one answer.
    pub constant: f32,
    pub before: f32,
    pub after: f32,
    pub temperature: f32,
}

struct Recipe {
    rows: usize,
    epochs: usize,
    rate: f64,
    smoothing: f32,
    trains_embeddings: bool,
}

/// That of the laya-pii-ja model card.
const LAYA: Recipe = Recipe { rows: 16, epochs: 2, rate: 2e-5, smoothing: 0.05, trains_embeddings: false };
const COMPACT: Recipe = Recipe { rows: 128, epochs: 2, rate: 3e-3, smoothing: 0.0, trains_embeddings: true };
const WARM_UP: usize = 200;
/// The card starts from a trained head. A new one learns this much faster than the encoder.
const NEW_HEAD: f64 = 5.0;

impl Judge {
    fn recipe(&self) -> Recipe {
        if let Network::Laya(_) = self.network { LAYA } else { COMPACT }
    }

    /// Trains on `examples`, and calibrates on those that it holds out. Gives nothing if it was told to stop early.
    pub fn train(&mut self, examples: &[Example], training: &Training) -> Result<Option<Outcome>, Error> {
        let (recipe, is_laya) = (self.recipe(), matches!(self.network, Network::Laya(_)));
        let (finder, gate, band) = (training.finder, training.gate, if is_laya { [0.0, 1.0] } else { training.band });
        let all = examples.par_iter().map_init(
            || finder.worker(),
            |finder, example| (example.split_key(), self.lessons(finder, example, band, gate)),
        );
        let mut all: Vec<_> = all.collect();
        // The held-out groups are the first by their keys, so that they come from all the files.
        all.sort_by_key(|&(key, _)| key);
        let most = (all.iter().map(|(_, some)| some.len()).sum::<usize>() / HELD_OUT).min(MOST_HELD_OUT * recipe.rows);
        let (mut held_out, mut lessons, mut last_key) = (Vec::new(), Vec::new(), None);
        for (key, some) in all {
            last_key = if held_out.len() < most { Some(key) } else { last_key };
            if last_key == Some(key) { &mut held_out } else { &mut lessons }.extend(some);
        }
        let asks = lessons.iter().map(|lesson| lesson.truths.len()).sum();
        if asks < LEAST_ASKS {
            return Err(Error::TooFew(asks));
        }
        let before = accuracy(&self.examine(&held_out, 0));
        if !self.fit(&lessons, held_out.len(), training)? {
            return Ok(None);
        }

        let spans = self.examine(&held_out, 0);
        let (temperature, gate_temperature) = (best_temperature(&spans), best_temperature(&self.examine(&held_out, 2)));
        match &mut self.network {
            Network::Compact(compact) => compact.temperature = temperature,
            Network::Laya(laya) => {
                laya.settings.set_temperature(0, temperature);
                if gate {
                    laya.settings.set_temperature(2, gate_temperature);
                } else if laya.is_new {
                    laya.questions.gate = None;
                }
            }
        }
        let tagger =
            held_out.iter().map(|lesson| lesson.tagger_right).sum::<usize>() as f32 / spans.len().max(1) as f32;
        let always = |option: usize| spans.iter().filter(|(_, truth)| lessons::is_right(truth, option)).count();
        let constant = (0..self.choices().len()).map(always).max().unwrap_or(0) as f32 / spans.len().max(1) as f32;
        Ok(Some(Outcome { held_out: spans.len(), tagger, constant, before, after: accuracy(&spans), temperature }))
    }

    /// Takes the steps that are left, and says whether that was all of them.
    fn fit(&mut self, lessons: &[Lesson], held_out: usize, training: &Training) -> Result<bool, Error> {
        let recipe = self.recipe();
        let (epochs, rate) = (training.epochs.unwrap_or(recipe.epochs), training.rate.unwrap_or(recipe.rate));
        let (mut rng, mut order) = (fastrand::Rng::with_seed(1), Vec::new());
        for epoch in 0..epochs {
            order.extend(lessons);
            rng.shuffle(&mut order[epoch * lessons.len()..]);
        }
        let (job, steps) =
            (self.fingerprint(lessons, [epochs as u64, rate.to_bits()]), order.len().div_ceil(recipe.rows));
        let (mut optimiser, state) = (Optimiser::new(), training.state);
        if state.exists() {
            optimiser.load(&mut self.weights, job, state).map_err(|cause| Error::file(state, cause))?;
        }
        (training.notify)(Event::Started { rows: lessons.len(), held_out, step: optimiser.step, steps });
        let (first, warm_up, mut saved) = (optimiser.step, WARM_UP.min(steps.div_ceil(10)), Instant::now());
        let head_rate = if matches!(&self.network, Network::Laya(laya) if laya.is_new) { NEW_HEAD } else { 1.0 };
        for (step, some) in order.chunks_mut(recipe.rows).enumerate().skip(first) {
            let stops = training.stop_after == Some(step - first);
            if stops || saved.elapsed() >= BETWEEN_SAVES {
                optimiser.save(&self.weights, job, state)?;
                saved = Instant::now();
            }
            if stops {
                return Ok(false);
            }
            let (loss, gradients) = self.gradients(some);
            if !loss.is_finite() {
                return Err(Error::Diverged(step + 1));
            }
            let share = ((step + 1) as f64 / warm_up as f64).min((steps - step) as f64 / (steps + 1 - warm_up) as f64);
            let rate = |name: &str| rate * share * if name.starts_with("encoder.") { 1.0 } else { head_rate };
            optimiser.update(&mut self.weights, gradients, rate);
            (training.notify)(Event::Stepped { step: step + 1, steps, loss });
        }
        Ok(true)
    }

    /// A number that differs when the lessons, the `settings` or the starting weights do.
    fn fingerprint(&self, lessons: &[Lesson], settings: [u64; 2]) -> u64 {
        let corners = self.weights.tensors.values().map(|(_, tensor)| tensor.clone().narrow(0, 0, 1).narrow(1, 0, 1));
        let truths = lessons.iter().flat_map(|lesson| lesson.truths.iter().flatten().copied());
        let floats = corners.map(|corner| corner.into_scalar::<f32>()).chain(truths).map(f32::to_bits);
        let ids = lessons.iter().flat_map(|lesson| lesson.row.ids.iter().copied());
        floats.chain(ids).map(u64::from).chain(settings).fold(1, hash::mix)
    }

    /// The mean loss over the asks of `lessons`, and its gradient for each tensor that is trained.
    pub(crate) fn gradients(&self, lessons: &mut [&Lesson]) -> (f32, Gradients) {
        let Recipe { smoothing, trains_embeddings, .. } = self.recipe();
        let asks = lessons.iter().map(|lesson| lesson.truths.len()).sum::<usize>() as f32;
        let part = |lessons: &[&Lesson]| {
            let mut weights = self.weights.clone();
            weights.device = weights.device.autodiff();
            for (name, (_, tensor)) in &mut weights.tensors {
                *tensor = tensor.clone().autodiff().set_require_grad(trains_embeddings || name != EMBEDDINGS);
            }
            let rows: Vec<_> = lessons.iter().map(|lesson| &lesson.row).collect();
            let batch = Batch::new(&rows, &weights.device);
            let logits = self.logits(&weights, &batch);
            let (columns, mut targets) = (logits.dims()[1], Vec::new());
            for truth in lessons.iter().flat_map(|lesson| &lesson.truths) {
                let smoothed = truth.iter().map(|share| (1.0 - smoothing) * share + smoothing / truth.len() as f32);
                targets.extend(smoothed.chain(std::iter::repeat(0.0)).take(columns));
            }
            let loss = (log_softmax(logits, 1) * batch.lines(targets, columns)).sum() / -asks;
            let mut all = loss.backward();
            let gradients = weights
                .tensors
                .into_iter()
                .filter_map(|(name, (_, tensor))| Some((name, tensor.grad_remove(&mut all)?)));
            (loss.into_scalar::<f32>(), gradients.collect::<Gradients>())
        };
        // Rows of like length share a part, which saves padding.
        lessons.sort_by_key(|lesson| lesson.row.length);
        let size = lessons.len().div_ceil(if self.is_on_gpu() { 1 } else { PARTS });
        let parts: Vec<_> = lessons.par_chunks(size).map(part).collect();
        let sum = parts.into_iter().reduce(|(loss, gradients), (more_loss, more)| {
            (
                loss + more_loss,
                gradients.into_iter().zip(more.into_values()).map(|((name, a), b)| (name, a + b)).collect(),
            )
        });
        sum.expect("a step has a row")
    }

    /// The logits and the truth for each ask of the `lessons` with one type of question.
    fn examine<'a>(&self, lessons: &'a [Lesson], kind: usize) -> Vec<(Vec<f32>, &'a [f32])> {
        let (rows, truths): (Vec<_>, Vec<_>) =
            lessons.iter().filter(|lesson| lesson.row.kind == kind).map(|lesson| (&lesson.row, &lesson.truths)).unzip();
        self.run(&rows).into_iter().flatten().zip(truths.into_iter().flatten().map(Vec::as_slice)).collect()
    }
}

fn accuracy(answers: &[(Vec<f32>, &[f32])]) -> f32 {
    let is_right = |(logits, truth): &&(Vec<f32>, &[f32])| {
        (0..logits.len())
            .max_by(|&a, &b| logits[a].total_cmp(&logits[b]))
            .is_some_and(|best| lessons::is_right(truth, best))
    };
    answers.iter().filter(is_right).count() as f32 / answers.len().max(1) as f32
}

/// The temperature in Laya's range with the least log loss. Too few answers leave it at 1.
fn best_temperature(answers: &[(Vec<f32>, &[f32])]) -> f32 {
    let loss = |temperature: f32| -> f32 {
        let one = |(logits, truth): &(Vec<f32>, &[f32])| {
            let mut probabilities = logits.clone();
            softmax(&mut probabilities, temperature);
            probabilities.iter().zip(*truth).map(|(p, share)| -share * p.max(1e-12).ln()).sum::<f32>()
        };
        answers.iter().map(one).sum()
    };
    let tried = (25..=250).map(|step| step as f32 / 50.0).map(|temperature| (loss(temperature), temperature));
    tried.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| answers.len() >= 10).map_or(1.0, |(_, best)| best)
}
