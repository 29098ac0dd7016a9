use std::{
    cell::Cell,
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use clap::Args;
use hairyo_core::Example;
use hairyo_judge::{Error, Event, Judge, Outcome, Training};
use hairyo_pipeline::{JudgeKind, Pipeline};
use hairyo_synth::{DOMAINS, Generator, Lexicon, Split};

use crate::{
    BadInput, ConfigArgs,
    progress::{Progress, note},
    train::{STEPS, check_out, read_labelled},
};

/// As many as the laya-pii-ja model card trained on.
const GENERATED: usize = 9000;

/// Train the judge of unsure spans: a compact one, or a Laya checkpoint
#[derive(Args)]
#[command(after_help = "Examples:
  hairyo train judge labelled.jsonl --from built-in --out judge.bin
  hairyo train judge --from jhu-clsp/mmBERT-base --out judge/")]
pub struct TrainJudge {
    /// JSON Lines or Parquet with `spans` [default: 9,000 documents from `synth`, and its hard cases]
    #[arg(value_name = "EXAMPLES")]
    examples: Vec<PathBuf>,
    /// The file for a compact judge, or a new folder for a Laya checkpoint
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Start from a compact judge (a file, or `built-in`), or from a Laya checkpoint or a bare encoder (a folder or a
    /// Hub id) [default: a new compact judge]
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// How many times each span is read [default: 2]
    #[arg(long, value_name = "N")]
    epochs: Option<NonZeroUsize>,
    /// The highest learning rate [default: 3e-3 for a compact judge, else 2e-5]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
    /// Stop after this many steps. The same command then goes on, as it does after a kill
    #[arg(long, value_name = "STEPS")]
    stop_after: Option<NonZeroUsize>,
    #[command(flatten)]
    config: ConfigArgs,
}

impl TrainJudge {
    fn examples(&self) -> Result<Vec<Example>> {
        if !self.examples.is_empty() {
            return read_labelled(&self.examples, "spans", |example| example.spans.is_some());
        }
        note(format_args!("training on {GENERATED} generated examples and the hard cases"));
        let lexicon = Lexicon::built_in()?;
        let mut generator = Generator::new(&lexicon, Split::Train, 0);
        Ok((0..GENERATED)
            .map(|index| generator.document(index % DOMAINS.len()))
            .chain(hairyo_synth::hard_cases())
            .collect())
    }

    pub fn run(self) -> Result<()> {
        ensure!(
            self.learning_rate.is_none_or(|rate| rate > 0.0 && rate < 1.0),
            "--learning-rate must be between 0 and 1"
        );
        let mut config = self.config.load()?;
        let from = self.from.as_deref().map(|from| if from == "built-in" { Path::new("") } else { from });
        let is_laya = from.is_some_and(|from| !from.is_file() && from != "");
        // Without its final slash, the path names the folder and not what is in it.
        let out: PathBuf = self.out.components().collect();
        ensure!(!is_laya || !out.exists(), "{}: it exists, and a checkpoint is written to a new folder", out.display());
        check_out(&out)?;

        let (examples, judging) = (self.examples()?, config.judge.clone());
        let mut judge = match from {
            Some(from) if is_laya => Judge::laya(from, &judging.questions, true, judging.device)?,
            Some(from) => Judge::compact(from, judging.device)?,
            None => Judge::untrained(&examples, judging.device)?,
        };
        ensure!(!judging.gate || judge.has_gate(), hairyo_pipeline::ConfigError::NoGate);
        (config.classify.enabled, config.judge.kind, config.judge.gate) = (false, JudgeKind::None, false);
        let (pipeline, progress, losses) = (Pipeline::new(&config)?, Progress::new(STEPS), Cell::new((0.0, 0.0)));
        let notify = |event: Event| match event {
            Event::Started { rows, held_out, step, steps } => {
                progress.note(format_args!("{rows} rows, and {held_out} held out; {step} of {steps} steps are done"))
            }
            Event::Stepped { step, steps, loss } => {
                progress.reach(|_| STEPS * step as u64 / steps as u64);
                let (total, count) = losses.take();
                match step % steps.div_ceil(10) {
                    0 => progress.note(format_args!("step {step}: loss {:.3}", (total + loss) / (count + 1.0))),
                    _ => losses.set((total + loss, count + 1.0)),
                }
            }
        };
        let state = out.with_added_extension("state");
        let training = Training {
            finder: pipeline.finder(),
            band: judging.band,
            gate: judging.gate,
            epochs: self.epochs.map(usize::from),
            rate: self.learning_rate,
            state: &state,
            stop_after: self.stop_after.map(usize::from),
            notify: &notify,
        };
        let outcome = judge.train(&examples, &training);
        drop(progress);
        match outcome {
            Err(error @ Error::TooFew(_)) => bail!(BadInput(error.to_string())),
            Err(error) => bail!(error),
            Ok(None) => note(format_args!("stopped; the same command goes on from {}", state.display())),
            Ok(Some(Outcome { held_out, tagger, constant, before, after, temperature })) => {
                judge.save(&out)?;
                let _ = fs::remove_file(state);
                note(format_args!(
                    "accuracy on {held_out} held-out spans: {before:.3} before, {after:.3} after, {tagger:.3} for the \
                     tagger alone, {constant:.3} for the commonest answer; temperature {temperature:.2}"
                ));
                let preset = if is_laya { "--config mmbert " } else { "" };
                note(format_args!("wrote {0}; use it with {preset}--judge {0}", out.display()));
            }
        }
        Ok(())
    }
}
