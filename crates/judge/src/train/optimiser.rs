//! AdamW over a network's weights, and the file that lets a stopped run go on.

use std::{collections::BTreeMap, path::Path};

use burn::{
    optim::{AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, Optimizer},
    tensor::Tensor,
};
use rayon::prelude::*;
use safetensors::Dtype;

use crate::{Error, stored::Stored, weights::Weights};

/// The version of the file's format.
const VERSION: &str = "1";
/// The longest that the gradient may be, as in `laya`.
const CLIP: f32 = 1.0;

pub(crate) type Gradients = BTreeMap<String, Tensor<2>>;

pub(super) struct Optimiser {
    adam: AdamW,
    moments: BTreeMap<String, AdamWState<2>>,
    /// The steps taken.
    pub step: usize,
}

impl Optimiser {
    pub fn new() -> Optimiser {
        let adam = AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(0.01).build();
        Optimiser { adam, moments: BTreeMap::new(), step: 0 }
    }

    /// Takes a step, with a learning rate for each tensor's name.
    pub fn update(&mut self, weights: &mut Weights, gradients: Gradients, rate: impl Fn(&str) -> f64 + Sync) {
        let squares = gradients.values().map(|gradient| gradient.clone().square().sum());
        let length = Tensor::cat(squares.collect(), 0).sum().into_scalar::<f32>().sqrt();
        let scale = (CLIP / (length + 1e-6)).min(1.0);
        let work: Vec<_> =
            gradients.into_iter().map(|(name, gradient)| (self.moments.remove(&name), name, gradient)).collect();
        let updated = work.into_par_iter().map(|(moments, name, gradient)| {
            (self.adam.step(rate(&name), weights.get(&name), gradient * scale, moments), name)
        });
        for ((tensor, moments), name) in updated.collect::<Vec<_>>() {
            weights.tensors.entry(name.clone()).and_modify(|(_, old)| *old = tensor);
            self.moments.extend(moments.map(|moments| (name, moments)));
        }
        self.step += 1;
    }

    /// Writes the trained tensors and their moments, whole or not at all. `job` says what they were trained on.
    pub fn save(&self, weights: &Weights, job: u64, path: &Path) -> Result<(), Error> {
        let tensors = self.moments.iter().flat_map(|(name, AdamWState { momentum })| {
            let (shape, weight) = &weights.tensors[name];
            let parts = [("weight", weight), ("mean", &momentum.moment_1), ("square", &momentum.moment_2)];
            parts.map(|(part, tensor)| (format!("{part}/{name}"), shape.written(tensor, Dtype::F32)))
        });
        let notes = [("hairyo_version", VERSION.into()), ("job", job.to_string()), ("step", self.step.to_string())];
        let notes = notes.map(|(key, value)| (key.to_owned(), value)).into();
        safetensors::serialize_to_file(tensors, Some(notes), path).map_err(|error| Error::file(path, error))
    }

    /// Goes on from a file that [`Optimiser::save`] wrote for the same `job`.
    pub fn load(&mut self, weights: &mut Weights, job: u64, path: &Path) -> Result<(), String> {
        let mut stored = Stored::open(path)?;
        let note = |key: &str| stored.notes.get(key).map_or("", String::as_str);
        if note("hairyo_version") != VERSION {
            return Err(format!("not a training state of format version {VERSION}"));
        }
        if note("job") != job.to_string() {
            return Err("it is from a run with other examples or settings; delete it to start again".into());
        }
        self.step = note("step").parse().map_err(|_| "it names no step")?;
        for (name, (shape, weight)) in weights.tensors.iter_mut() {
            if stored.has(&format!("weight/{name}")) {
                let mut take = |part: &str| shape.take(&mut stored, &format!("{part}/{name}"), &weights.device);
                *weight = take("weight")?;
                let momentum = AdaptiveMomentumState::new(self.step, take("mean")?, take("square")?);
                self.moments.insert(name.clone(), AdamWState { momentum });
            }
        }
        stored.finish()
    }
}
