//! Decides the spans that the tagger is unsure of. This crate alone knows Burn.
//!
//! A [`Judge`] is one ModernBERT encoder under one of two heads. The compact one reads characters and scores all of a
//! window's candidates at once. Laya's reads a question and one marked span in each row.

mod batch;
mod compact;
mod device;
mod encoder;
mod kernels;
mod laya;
mod ops;
mod stored;
mod train;
mod weights;

use std::{
    fmt::Display,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use burn::tensor::Tensor;
use hairyo_core::{Example, View, model, normalise};
use hairyo_spans::{Candidate, TYPES, can_be};
use rayon::prelude::*;

use batch::{Batch, Row};
use compact::Compact;
pub use device::Device;
use laya::Laya;
pub use laya::{Question, is_hub_id};
pub use train::{Event, Outcome, Training};
use weights::Weights;

/// A span is one of the tagger's types or, last, something else.
const CHOICES: usize = TYPES.len() + 1;
/// The tagger alone decides a longer candidate.
const LONGEST_SPAN: usize = 64;

/// Why a judge cannot be used or trained.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something is wrong with a file, or with getting it.
    #[error("{0}: {1}")]
    File(String, String),
    /// The back end was left out of the build.
    #[error("this hairyo was built without the device `{0}`; build it with `--features {0}`")]
    NotBuilt(&'static str),
    /// The GPU back end has nothing to run on.
    #[error("no GPU with a Vulkan driver was found")]
    NoGpu,
    /// The examples have nothing to learn from.
    #[error("the tagger proposes only {0} spans to learn from, and training needs {least}", least = train::LEAST_ASKS)]
    TooFew(usize),
    /// The weights ran away.
    #[error("the loss is not finite at step {0}; lower the learning rate")]
    Diverged(usize),
}

impl Error {
    fn file(path: &Path, cause: impl Display) -> Error {
        Error::File(path.display().to_string(), cause.to_string())
    }
}

enum Network {
    Compact(Compact),
    Laya(Box<Laya>),
}

/// A model that says what a candidate span is. All threads share one.
pub struct Judge {
    network: Network,
    weights: Weights,
    device: Device,
}

/// A document, and the tagger's candidates in it.
pub type Case<'a, 't> = (&'a View<'t>, &'a mut [Candidate]);

impl Judge {
    /// The file of the compact judge inside the binary.
    pub const BUILT_IN: &[u8] = include_bytes!("../../../data/models/judge.bin");

    /// The compact judge in a file, or the built-in one if `path` is empty.
    pub fn compact(path: &Path, device: Device) -> Result<Judge, Error> {
        let opened = device.open()?;
        let (compact, weights) = match path.as_os_str().is_empty() {
            true => Compact::from_bytes(Judge::BUILT_IN, &opened),
            false => Compact::from_bytes(&fs::read(path).map_err(|error| Error::file(path, error))?, &opened),
        }
        .map_err(|error: model::Error| Error::file(path, error))?;
        Ok(Judge { network: Network::Compact(compact), weights, device })
    }

    /// An untrained compact judge that knows the characters of `examples`.
    pub fn untrained(examples: &[Example], device: Device) -> Result<Judge, Error> {
        let text = examples.iter().flat_map(|example| normalise(&example.text));
        let (compact, weights) = Compact::new(text, &device.open()?);
        Ok(Judge { network: Network::Compact(compact), weights, device })
    }

    /// The Laya checkpoint in a folder or on the Hub. With `or_encoder` it may be a bare encoder, which gets a new
    /// head. `questions` is a file to use instead of the checkpoint's own, unless it is empty.
    pub fn laya(source: &Path, questions: &Path, or_encoder: bool, device: Device) -> Result<Judge, Error> {
        let (laya, weights) = Laya::open(source, questions, or_encoder, &device.open()?)?;
        Ok(Judge { network: Network::Laya(Box::new(laya)), weights, device })
    }

    /// The files that a Laya checkpoint was read from.
    pub fn files(&self) -> &[PathBuf] {
        if let Network::Laya(laya) = &self.network { &laya.files } else { &[] }
    }

    /// Whether it has the gate question.
    pub fn has_gate(&self) -> bool {
        matches!(&self.network, Network::Laya(laya) if laya.questions.gate.is_some())
    }

    /// Writes a compact judge as a file, and a Laya checkpoint as a new folder. It is whole or not there.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let saved = || match &self.network {
            Network::Compact(compact) => {
                let mut draft =
                    tempfile::Builder::new().make_in(path.with_file_name("."), |path| fs::File::create_new(path))?;
                draft.write_all(&compact.to_bytes(&self.weights)?)?;
                draft.persist(path).map(drop).map_err(Into::into)
            }
            Network::Laya(laya) => laya.save(&self.weights, path),
        };
        saved().map_err(|error: std::io::Error| Error::file(path, error))
    }

    /// Gives each candidate whose score is in `band` the judge's type and score instead. One whose probability of
    /// being something else is `tau` or more gets no score. A document's result does not depend on the other cases.
    pub fn decide(&self, finder: &mut hairyo_spans::Worker, cases: &mut [Case], band: [f32; 2], tau: f32) {
        let mut rows: Vec<(usize, Row)> = Vec::new();
        for (case, (view, candidates)) in cases.iter().enumerate() {
            rows.extend(self.rows(finder, view, candidates, band).into_iter().map(|row| (case, row)));
        }
        let answers = self.answers(&rows.iter().map(|(_, row)| row).collect::<Vec<_>>());
        for ((case, row), answers) in rows.iter().zip(answers) {
            let (view, candidates) = &mut cases[*case];
            for (ask, answer) in row.asks.iter().zip(answers) {
                let mention = &mut candidates[ask.candidate.expect("only the gate is about no span")].mention;
                let mut choices = [0.0; CHOICES];
                answer.iter().zip(self.choices()).for_each(|(p, &choice)| choices[choice] += p);
                let name = &view.chars()[mention.chars.clone()];
                let types = TYPES.into_iter().zip(choices).filter(|&(kind, _)| can_be(kind, name));
                let score: f32 = types.clone().map(|(_, p)| p).sum();
                // If the network overflowed, the tagger's word stands.
                if let Some((kind, _)) = types.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| score.is_finite()) {
                    (mention.kind, mention.score) = (kind, if 1.0 - score < tau { score.min(1.0) } else { 0.0 });
                }
            }
        }
    }

    /// The probability that `text` identifies someone: the gate's highest answer on any piece of it.
    pub fn gate(&self, text: &str) -> Option<f32> {
        let Network::Laya(laya) = &self.network else { return None };
        let rows: Vec<Row> = laya.gate_rows(text).into_iter().map(|(_, row)| row).collect();
        let answers = self.answers(&rows.iter().collect::<Vec<_>>());
        self.has_gate().then(|| answers.iter().map(|answers| answers[0][1]).fold(0.0, f32::max))
    }

    /// The token ids of each question about its state, and the probability of each option, as `laya` gives them.
    /// A compact judge takes no questions.
    pub fn ask(&self, asked: &[(Question, serde_json::Value)]) -> Option<Vec<(Vec<u32>, Vec<f32>)>> {
        let Network::Laya(laya) = &self.network else { return None };
        let rows: Vec<Row> =
            asked.iter().map(|(question, state)| Some(laya.row(question, state)?.0)).collect::<Option<_>>()?;
        let answers = self.answers(&rows.iter().collect::<Vec<_>>());
        Some(rows.into_iter().zip(answers).map(|(row, mut answers)| (row.ids, answers.remove(0))).collect())
    }

    /// The rows that ask about the candidates whose scores are in `band`.
    fn rows(
        &self,
        finder: &mut hairyo_spans::Worker,
        view: &View,
        candidates: &[Candidate],
        band: [f32; 2],
    ) -> Vec<Row> {
        let is_asked = |&index: &usize| {
            let found = &candidates[index].mention;
            (band[0]..=band[1]).contains(&found.score)
                && found.chars.len() <= LONGEST_SPAN
                && can_be(found.kind, &view.chars()[found.chars.clone()])
        };
        let asked: Vec<usize> = (0..candidates.len()).filter(is_asked).collect();
        match &self.network {
            _ if asked.is_empty() => Vec::new(),
            Network::Compact(compact) => compact.rows(finder, view.chars(), candidates, &asked),
            Network::Laya(laya) => {
                let row = |&index: &usize| {
                    laya.span_row(view.original(), view.bytes(&candidates[index].mention.chars), index)
                };
                asked.iter().filter_map(row).collect()
            }
        }
    }

    /// For each option of the question about a span, the choice that it stands for.
    fn choices(&self) -> &[usize] {
        match &self.network {
            Network::Compact(_) => &[0, 1, 2, 3],
            Network::Laya(laya) => &laya.choices,
        }
    }

    /// A line for each ask of `batch`, with a logit for each option.
    fn logits(&self, weights: &Weights, batch: &Batch) -> Tensor<2> {
        match &self.network {
            Network::Compact(compact) => compact.logits(weights, batch),
            Network::Laya(laya) => laya.logits(weights, batch),
        }
    }

    /// For each ask of each row, its logits.
    fn run(&self, rows: &[&Row]) -> Vec<Vec<Vec<f32>>> {
        let run = |bucket: &Vec<usize>| {
            let mut rows: Vec<&Row> = bucket.iter().map(|&index| rows[index]).collect();
            // A product with one line is summed in another order, and would round differently.
            if let (Network::Compact(_), &[only]) = (&self.network, &rows[..]) {
                rows.push(only);
            }
            let logits = self.logits(&self.weights, &Batch::new(&rows, &self.weights.device));
            (logits.dims()[1], logits.try_into_vec_as::<f32>().expect("the device has the result"))
        };
        // A compact batch stays in the cache. Laya's are so slow that one document's are worth spreading.
        let is_compact = matches!(self.network, Network::Compact(_));
        let buckets = batch::buckets(
            rows,
            if self.is_on_gpu() {
                16_384
            } else if is_compact {
                512
            } else {
                1024
            },
        );
        let results: Vec<_> = match is_compact || self.is_on_gpu() {
            true => buckets.iter().map(run).collect(),
            false => buckets.par_iter().map(run).collect(),
        };
        let mut all = vec![Vec::new(); rows.len()];
        for (bucket, (columns, logits)) in buckets.iter().zip(results) {
            let mut lines = logits.chunks(columns);
            for &index in bucket {
                let asks = rows[index].asks.iter().zip(&mut lines);
                all[index] = asks
                    .map(|(ask, line)| line[..if is_compact { CHOICES } else { ask.picks.len() }].to_vec())
                    .collect();
            }
        }
        all
    }

    fn is_on_gpu(&self) -> bool {
        self.device == Device::Gpu
    }

    /// For each ask of each row, the probability of each option.
    fn answers(&self, rows: &[&Row]) -> Vec<Vec<Vec<f32>>> {
        let mut all = self.run(rows);
        for (row, asks) in rows.iter().zip(&mut all) {
            for logits in asks {
                let temperature = match &self.network {
                    Network::Compact(compact) => compact.temperature,
                    Network::Laya(laya) => laya.settings.temperature(row.kind, logits.len()),
                };
                softmax(logits, temperature);
            }
        }
        all
    }
}

fn softmax(logits: &mut [f32], temperature: f32) {
    let most = logits.iter().copied().fold(f32::MIN, f32::max);
    logits.iter_mut().for_each(|logit| *logit = ((*logit - most) / temperature).exp());
    let total: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|weight| *weight /= total);
}
