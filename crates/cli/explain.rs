use std::{
    collections::{BTreeMap, HashMap},
    fs,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use hairyo_classify::Explanation;
use hairyo_core::View;
use hairyo_pipeline::{Pipeline, Worker};
use hairyo_report::{Panel, plot};
use serde_json::value::RawValue;

use crate::{
    ShardArgs, read_stdin,
    scan::{Document, each_batch},
    status,
};

/// The characters shown on each side of a passage.
const CONTEXT: usize = 60;

/// Show the features behind the classifier's scores, as SHAP values in log odds
#[derive(Args)]
#[command(after_help = "Examples:
  hairyo explain < page.txt
  hairyo explain crawl/part-0.parquet --id 1234
  hairyo explain crawl/ --plot features.svg")]
pub struct Explain {
    /// Shards, to list the top features of each label. With none, one text is read from standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Explain only the document with this id
    #[arg(long, requires = "inputs", conflicts_with = "plot")]
    id: Option<String>,
    /// Also draw the top features, as SVG
    #[arg(long, value_name = "FILE", requires = "inputs")]
    plot: Option<PathBuf>,
    /// Explain the passages that score at least this
    #[arg(long, value_name = "SCORE", default_value_t = 0.2)]
    least: f32,
    /// How many features to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    shard: ShardArgs,
}

/// The three models behind a passage's score: a name for each, and its values.
fn models(explanation: Explanation) -> [(String, Vec<(String, f32)>); 3] {
    let Explanation { label, fact, link, trees, .. } = explanation;
    [(format!("SVC for {label}"), fact), ("SVC for the link to a person".into(), link), ("trees".into(), trees)]
}

/// `text` on one line, with nothing that a terminal would act on.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl Explain {
    pub fn run(self) -> Result<ExitCode> {
        let config = self.shard.load()?;
        ensure!(config.classify.enabled, "the config turns the classifier off, so there is nothing to explain");
        let pipeline = Pipeline::new(&config)?;
        if self.inputs.is_empty() {
            io::stdout().write_all(self.document(&mut pipeline.worker(), &read_stdin()?).as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let Some(wanted) = &self.id else { return self.corpus(&pipeline) };
        let is_wanted = |id: &RawValue| {
            id.get() == wanted || serde_json::from_str::<String>(id.get()).is_ok_and(|id| id == *wanted)
        };
        let explain = |worker: &mut Worker, documents: &[Document]| {
            documents
                .iter()
                .map(|document| is_wanted(&document.id).then(|| self.document(worker, document.text())))
                .collect()
        };
        let mut found = 0;
        let print = |texts: Vec<Option<String>>| {
            texts
                .iter()
                .flatten()
                .inspect(|_| found += 1)
                .try_for_each(|text| Ok(io::stdout().write_all(text.as_bytes())?))
        };
        let status = each_batch(&self.inputs, &pipeline, explain, print).map(status)?;
        ensure!(found > 0, "no document has the id `{wanted}`");
        Ok(status)
    }

    fn document(&self, worker: &mut Worker, text: &str) -> String {
        let (view, explanations) = worker.explain(text, self.least);
        let passages: Vec<String> =
            explanations.into_iter().map(|explanation| self.passage(&view, explanation)).collect();
        match passages.is_empty() {
            false => passages.join("\n"),
            true if worker.names(text).1.is_empty() => {
                "No person's name was found, so the classifier does not read this text.\n".into()
            }
            true => format!("No passage scores {} or more; --least lowers that.\n", self.least),
        }
    }

    fn passage(&self, view: &View, explanation: Explanation) -> String {
        let (text, suspect, label) = (view.original(), &explanation.suspect, explanation.label);
        let around = view.bytes(
            &(suspect.passage.start.saturating_sub(CONTEXT)..view.chars().len().min(suspect.passage.end + CONTEXT)),
        );
        let at = view.bytes(&suspect.passage);
        let [before, passage, after, person] =
            [around.start..at.start, at.clone(), at.end..around.end, view.bytes(&suspect.person)]
                .map(|bytes| printable(&text[bytes]));
        let [on, off] = if io::stdout().is_terminal() { ["\x1b[7m", "\x1b[0m"] } else { ["⟦", "⟧"] };
        let mut shown = format!(
            "{label} {:.3}, about {person}\n  {before}{on}{passage}{off}{after}\n",
            suspect.scores[label as usize]
        );
        for (model, values) in models(explanation).into_iter().filter(|(_, values)| !values.is_empty()) {
            shown += &format!("  {model}\n");
            shown.extend(
                values
                    .iter()
                    .take(self.top)
                    .map(|(feature, value)| format!("    {value:+.2}  {}\n", printable(feature))),
            );
        }
        shown
    }

    /// For each model, the features with the largest mean absolute value over the passages that it explains.
    fn corpus(&self, pipeline: &Pipeline) -> Result<ExitCode> {
        let mut totals: BTreeMap<String, (u64, HashMap<String, f64>)> = BTreeMap::new();
        let add = |explanations: Vec<Vec<Explanation>>| {
            for (model, values) in
                explanations.into_iter().flatten().flat_map(models).filter(|(_, values)| !values.is_empty())
            {
                let (passages, sums) = totals.entry(model).or_default();
                *passages += 1;
                values
                    .into_iter()
                    .for_each(|(feature, value)| *sums.entry(feature).or_default() += f64::from(value.abs()));
            }
            Ok(())
        };
        let explain = |worker: &mut Worker, documents: &[Document]| {
            documents.iter().map(|document| worker.explain(document.text(), self.least).1).collect()
        };
        let status = each_batch(&self.inputs, pipeline, explain, add).map(status)?;
        let panels = totals.into_iter().map(|(model, (passages, sums))| {
            let mut bars: Vec<_> =
                sums.into_iter().map(|(feature, sum)| (printable(&feature), sum / passages as f64)).collect();
            bars.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            bars.truncate(self.top);
            Panel { title: format!("{model}: mean |SHAP| in {passages} passages"), bars, decimals: 2 }
        });
        let panels: Vec<Panel> = panels.collect();
        if let Some(path) = &self.plot {
            fs::write(path, plot(&panels, 3)).with_context(|| path.display().to_string())?;
        }
        let mut out = io::stdout().lock();
        if panels.is_empty() {
            writeln!(out, "No passage scores {} or more; --least lowers that.", self.least)?;
        }
        for Panel { title, bars, .. } in &panels {
            writeln!(out, "{title}")?;
            bars.iter().try_for_each(|(feature, value)| writeln!(out, "  {value:.2}  {feature}"))?;
        }
        Ok(status)
    }
}
