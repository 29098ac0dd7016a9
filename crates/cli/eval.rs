use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use clap::Args;
use hairyo_classify::Mode;
use hairyo_core::{Example, Findings, Label, SpanType};
use hairyo_pipeline::{Action, Config, Pipeline};
use hairyo_report::{DocumentScores, Outcomes, SpanScores, Threshold, calibration_error, threshold_for};
use rayon::prelude::*;
use serde::Serialize;

use crate::{ConfigArgs, train::read_with};

/// Measure each stage's precision and recall on labelled documents
#[derive(Args)]
#[command(after_help = "Example: hairyo eval labelled.jsonl --recall 0.95")]
pub struct Eval {
    /// JSON Lines or Parquet with `text`, and `labels` or `spans` or both
    #[arg(required = true, value_name = "GOLD")]
    gold: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigArgs,
    /// Also find the highest thresholds that give this recall
    #[arg(long, value_name = "SHARE")]
    recall: Option<f64>,
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Scores {
    examples: usize,
    documents: Option<DocumentScores>,
    /// The drops of each classifier.
    classifiers: BTreeMap<&'static str, Outcomes>,
    /// For each label, and as `drop` for one threshold on all labels that are not only tagged.
    thresholds: BTreeMap<String, Option<Threshold>>,
    spans: Option<SpanScores>,
    /// The share of labelled spans that no candidate touches, however unlikely.
    never_proposed: Option<f64>,
    /// Of the person candidates' scores.
    calibration_error: Option<f64>,
}

fn findings(pipeline: &Pipeline, examples: &[Example]) -> Vec<Findings> {
    examples
        .par_iter()
        .map_init(|| pipeline.worker(), |worker, example| worker.judge(&example.text).findings(&example.text))
        .collect()
}

impl Eval {
    pub fn run(self) -> Result<()> {
        ensure!(
            self.recall.is_none_or(|recall| recall > 0.0 && recall <= 1.0),
            "--recall must be above 0 and at most 1"
        );
        let has_gold = |example: &Example| example.labels.is_some() || example.spans.is_some();
        let (config, examples) = (self.config.load()?, read_with(&self.gold, "`labels` or `spans`", has_gold)?);
        let pipeline = Pipeline::new(&config)?;
        let found = findings(&pipeline, &examples);
        let (documents, spans) = (DocumentScores::new(&examples, &found), SpanScores::new(&examples, &found));
        let mut scores = Scores { examples: examples.len(), documents, spans, ..Scores::default() };
        if scores.documents.is_some() && config.classify.enabled {
            let modes = [("svc", Mode::Svc), ("lightgbm", Mode::Lightgbm), ("cascade", Mode::Cascade)];
            for (name, mode) in modes.into_iter().filter(|&(_, mode)| mode == Mode::Svc || pipeline.has_trees()) {
                let mut config = config.clone();
                config.classify.mode = mode;
                let alone = DocumentScores::new(&examples, &findings(&Pipeline::new(&config)?, &examples));
                scores.classifiers.extend(alone.map(|alone| (name, alone.drop)));
            }
            scores.thresholds =
                self.recall.map(|recall| thresholds(recall, &config, &examples, &found)).unwrap_or_default();
        }
        if scores.spans.is_some() {
            scores.add_candidates(config, &examples)?;
        }
        let mut out = io::stdout().lock();
        Ok(if self.json { writeln!(out, "{}", serde_json::to_string(&scores)?) } else { scores.print(&mut out) }?)
    }
}

fn thresholds(
    recall: f64,
    config: &Config,
    examples: &[Example],
    found: &[Findings],
) -> BTreeMap<String, Option<Threshold>> {
    let pick = |labels: &[Label]| {
        let pair = |(example, found): (&Example, &Findings)| {
            let score =
                labels.iter().filter_map(|label| found.scores.get(label)).fold(0.0, |best, &score| score.max(best));
            let gold = example.labels.filter(|_| !example.is_borderline())?;
            Some((score, labels.iter().any(|&label| gold.contains(label))))
        };
        let pairs: Vec<_> = examples.iter().zip(found).filter_map(pair).collect();
        pairs.iter().any(|pair| pair.1).then(|| threshold_for(recall, &pairs))
    };
    let acting: Vec<Label> =
        Label::ALL.into_iter().filter(|label| config.classify.labels[label].action != Action::Tag).collect();
    let all = Label::ALL
        .map(|label| (label.to_string(), pick(&[label])))
        .into_iter()
        .chain([("drop".to_owned(), pick(&acting))]);
    all.filter_map(|(name, picked)| Some((name, picked?))).collect()
}

fn shown(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{share:.3}"))
}

fn table<N: Display>(
    out: &mut dyn Write,
    title: &str,
    rows: impl IntoIterator<Item = (N, Outcomes)>,
) -> io::Result<()> {
    writeln!(out, "\n{title:<34} precision  recall     F1    hits  misses  false alarms")?;
    for (name, outcomes @ Outcomes { hits, misses, false_alarms }) in rows {
        let [precision, recall, f1] = outcomes.scores().map(shown);
        writeln!(
            out,
            "  {:<32} {precision:>9} {recall:>7} {f1:>6} {hits:>7} {misses:>7} {false_alarms:>13}",
            name.to_string()
        )?;
    }
    Ok(())
}

fn figures(out: &mut dyn Write, rows: &[(&str, Option<f64>)]) -> io::Result<()> {
    rows.iter()
        .filter(|row| row.1.is_some())
        .try_for_each(|(name, share)| writeln!(out, "  {name:<32} {:>9}", shown(*share)))
}

impl Scores {
    /// Scores every candidate span, also those too unlikely to mask.
    fn add_candidates(&mut self, mut config: Config, examples: &[Example]) -> Result<()> {
        let thresholds = &mut config.find.thresholds;
        (thresholds.person, thresholds.company, thresholds.address, config.classify.enabled) = (0.0, 0.0, 0.0, false);
        let found = findings(&Pipeline::new(&config)?, examples);
        self.never_proposed = SpanScores::new(examples, &found).and_then(|scores| scores.untouched);
        let mut pairs = Vec::new();
        for (gold, found) in
            examples.iter().zip(&found).filter_map(|(example, found)| Some((example.spans.as_ref()?, found)))
        {
            for span in found.spans.iter().filter(|span| span.kind == SpanType::Person) {
                let mut touched = gold.iter().filter(|gold| gold.start < span.at.end && span.at.start < gold.end);
                if !touched.clone().any(|gold| gold.is_optional()) {
                    pairs.push((span.score, touched.any(|gold| gold.kind == "person")));
                }
            }
        }
        self.calibration_error = calibration_error(&pairs);
        Ok(())
    }

    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{} examples", self.examples)?;
        if let Some(scores) = &self.documents {
            let classifiers = self.classifiers.iter().rev().map(|(name, outcomes)| (*name, *outcomes));
            let stages = [("prefilter", scores.prefilter)]
                .into_iter()
                .chain(classifiers)
                .chain([("drop, as configured", scores.drop)]);
            table(out, "documents with SCPI, by stage", stages)?;
            let shares = [
                ("recall where the name is far", scores.far_recall),
                ("negatives dropped", scores.negatives_dropped),
                ("borderline dropped", scores.borderline_dropped),
            ];
            figures(out, &shares)?;
            table(out, "documents, by label", scores.labels.clone())?;
            figures(out, &[("macro F1", scores.label_macro_f1)])?;
        }
        if !self.thresholds.is_empty() {
            let row = |(name, picked): (&String, &Option<Threshold>)| {
                Some((format!("{name} {:.3}", picked.as_ref()?.threshold), picked.as_ref()?.outcomes))
            };
            table(out, "thresholds for the recall", self.thresholds.iter().filter_map(row))?;
            for (name, _) in self.thresholds.iter().filter(|(_, picked)| picked.is_none()) {
                writeln!(out, "  {name}: no threshold gives it")?;
            }
        }
        if let Some(scores) = &self.spans {
            table(out, "documents with a name", [("prefilter", scores.has_name)])?;
            table(out, "characters, by span type", scores.characters.clone())?;
            writeln!(out, "\nspans hidden whole")?;
            for (kind, (covered, total)) in &scores.covered {
                writeln!(
                    out,
                    "  {:<32} {:>9.3}  {covered} of {total}",
                    kind.to_string(),
                    *covered as f64 / *total as f64
                )?;
            }
            let shares = [
                ("all types", scores.coverage),
                ("never proposed", self.never_proposed),
                ("over-masked characters", scores.over_masked),
                ("calibration error for people", self.calibration_error),
            ];
            figures(out, &shares)?;
        }
        Ok(())
    }
}
