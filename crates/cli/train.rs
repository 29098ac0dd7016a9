use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, Subcommand};
use hairyo_classify::{Document, TrainError};
use hairyo_core::{Example, latest, model::Model};
use hairyo_pipeline::{JudgeKind, Pipeline, read_text};
use hairyo_spans::{Gazetteer, Tagger};
use rayon::prelude::*;

use crate::{
    BadInput, ConfigArgs,
    progress::{Progress, note},
    read_examples,
    train_judge::TrainJudge,
};

pub const STEPS: u64 = 1000;

/// Train a model on labelled documents. The same documents give the same file
#[derive(Subcommand)]
pub enum Train {
    /// Train the tagger that finds people, companies and addresses
    #[command(after_help = "Example: hairyo train spans labelled.jsonl generated.jsonl --out spans.bin")]
    Spans {
        #[command(flatten)]
        files: Files,
        /// Lines of a word, a tab and its class [default: the built-in model's]
        #[arg(long, value_name = "FILE")]
        gazetteer: Option<PathBuf>,
        /// How many times the tagger reads the examples
        #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
        epochs: u16,
    },
    /// Train the SVCs and the LightGBM trees that find sensitive facts
    #[command(after_help = "Example: hairyo train classifier labelled.parquet --out classifier.bin")]
    Classifier {
        #[command(flatten)]
        files: Files,
        /// Leave LightGBM out
        #[arg(long)]
        svc_only: bool,
        #[command(flatten)]
        config: ConfigArgs,
    },
    Judge(TrainJudge),
}

#[derive(Args)]
pub struct Files {
    /// JSON Lines or Parquet, as docs/training.md describes
    #[arg(required = true, value_name = "EXAMPLES")]
    examples: Vec<PathBuf>,
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

/// Training takes minutes, so a wrong --out must show before it.
pub fn check_out(out: &Path) -> Result<()> {
    tempfile::tempfile_in(out.with_file_name(".")).with_context(|| out.display().to_string())?;
    let mut start = [0; 7];
    let is_other = File::open(out).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start != b"hairyo ";
    ensure!(!is_other && !out.is_dir(), "{}: it exists and is not a model, so it is not overwritten", out.display());
    Ok(())
}

/// The examples that have `field`. Each must, unless it is on its way through `annotate` and `review`.
pub fn read_with(paths: &[PathBuf], field: &str, has_field: fn(&Example) -> bool) -> Result<Vec<Example>> {
    let mut all: Vec<Example> = Vec::new();
    for path in paths {
        let examples: Vec<Example> = read_examples(path)?;
        if let Some(index) = examples.iter().position(|example| !has_field(example) && example.document.is_none()) {
            let (path, number) = (path.display(), index + 1);
            Err(BadInput(format!("{path}: example {number} has no {field}; an empty list says that it has none")))?;
        }
        all.extend(examples);
    }
    let (labelled, waiting): (Vec<_>, Vec<_>) = latest(all).into_iter().partition(has_field);
    if !waiting.is_empty() {
        note(format_args!("{} documents are left out, as they have no {field} yet", waiting.len()));
    }
    ensure!(!labelled.is_empty(), BadInput(format!("no example has {field}")));
    Ok(labelled)
}

/// The same without the borderline ones.
pub fn read_labelled(paths: &[PathBuf], field: &str, has_field: fn(&Example) -> bool) -> Result<Vec<Example>> {
    let mut examples = read_with(paths, &format!("`{field}`"), has_field)?;
    examples.retain(|example| !example.is_borderline());
    note(format_args!("training on {} examples", examples.len()));
    Ok(examples)
}

impl Files {
    fn read(&self, field: &str, has_field: fn(&Example) -> bool) -> Result<Vec<Example>> {
        check_out(&self.out)?;
        read_labelled(&self.examples, field, has_field)
    }

    fn write(&self, model: &impl Model) -> Result<()> {
        fs::write(&self.out, model.to_bytes()?).with_context(|| self.out.display().to_string())?;
        note(format_args!("wrote {}; name it as `model` in a config to use it", self.out.display()));
        Ok(())
    }
}

impl Train {
    pub fn run(self) -> Result<()> {
        match self {
            Train::Judge(judge) => judge.run(),
            Train::Spans { files, gazetteer, epochs } => {
                let gazetteer = match gazetteer {
                    Some(path) => Gazetteer::compile(&read_text(&path)?)
                        .map_err(|cause| anyhow!("{}: {cause}", path.display()))?,
                    None => Tagger::built_in()?.into_gazetteer(),
                };
                let examples = files.read("spans", |example| example.spans.is_some())?;
                let has_person = examples
                    .iter()
                    .flat_map(|example| example.spans.iter().flatten())
                    .any(|span| span.kind == "person");
                ensure!(has_person, BadInput("no example has a span of the type `person`".into()));
                let progress = Progress::new(STEPS);
                let tagger = hairyo_spans::train(&examples, gazetteer, epochs.into(), &|done| {
                    progress.reach(|_| (done * STEPS as f32) as u64)
                })?;
                drop(progress);
                files.write(&tagger)
            }
            Train::Classifier { files, svc_only, config } => {
                if !svc_only {
                    TrainError::check_lightgbm()?;
                }
                let mut config = config.load()?;
                (config.classify.enabled, config.judge.kind, config.judge.gate) = (false, JudgeKind::None, false);
                let (pipeline, examples) =
                    (Pipeline::new(&config)?, files.read("labels", |example| example.labels.is_some())?);
                let documents = examples.par_iter().map_init(
                    || pipeline.worker(),
                    |worker, example| {
                        let (view, names) = worker.names(&example.text);
                        Document::new(example, &view, names)
                    },
                );
                files.write(&hairyo_classify::train(&documents.collect::<Vec<_>>(), !svc_only, &|step| note(step))?)
            }
        }
    }
}
