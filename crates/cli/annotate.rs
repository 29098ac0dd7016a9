use std::{
    collections::HashMap,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use clap::Args;
use hairyo_annotate::{Cascade, Row, RowWriter, Settings, Tally};
use hairyo_pipeline::{JudgeKind, Pipeline, Worker, guarded};
use hairyo_shard::{Fields, Reader};
use rayon::prelude::*;

use crate::{
    ShardArgs, check_apart,
    progress::{Progress, note},
    read_all,
    report::shown,
    scan::{Document, each_batch},
    status,
};

/// Label documents with language models: a name check, small models that must agree, then a large one
#[derive(Args)]
#[command(after_help = "Examples:
  hairyo annotate crawl/part-0.parquet --models models.toml --out annotated.jsonl
  hairyo annotate filtered/private/sample.jsonl --models models.toml --out annotated.jsonl")]
pub struct Annotate {
    /// Shards or folders of them; or a sample, all of which goes straight to the large model
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The file for the labelled documents. Replies are kept in FILE.cache, so a second run pays for none again
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// A TOML file with the keys of configs/annotate.toml that you change
    #[arg(long, value_name = "FILE")]
    models: Option<PathBuf>,
    /// A host other than this machine that the documents may be sent to
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// The output of `review`, to give each step's precision
    #[arg(long, value_name = "FILE")]
    reviewed: Vec<PathBuf>,
    #[command(flatten)]
    shard: ShardArgs,
}

/// Whether the first record of a file is a row of a sample.
fn is_sample(path: &Path) -> bool {
    path.is_file()
        && guarded(|| Reader::open(path, &Fields::only("sample.plan"))?.next_batch()).is_ok_and(|batch| batch.is_some())
}

impl Annotate {
    pub fn run(self) -> Result<ExitCode> {
        let (mut settings, mut config) = (Settings::load(self.models.as_deref())?, self.shard.load()?);
        settings.allowed_hosts.extend(self.allow_host.iter().cloned());
        let cache = self.out.with_added_extension("cache");
        check_apart(&[&self.inputs[..], &self.reviewed].concat(), &self.out)?;
        ensure!(
            !self.out.exists() || cache.exists(),
            "{}: it exists and is not from `annotate`, so it is not overwritten",
            self.out.display()
        );
        let samples = self.inputs.iter().filter(|path| is_sample(path)).count();
        ensure!(samples == 0 || samples == self.inputs.len(), "a sample goes with no other input");
        let reviewed: Vec<Row> = read_all(&self.reviewed)?;
        let reviewed: HashMap<_, _> =
            reviewed.iter().filter(|row| row.is_reviewed()).map(|row| (&row.example.document, row)).collect();

        let cascade = Cascade::new(&settings, &cache, samples == 0)?;
        // These threads only wait for servers, each for one request at a time.
        let waiters = rayon::ThreadPoolBuilder::new().num_threads(settings.concurrency.get().into()).build()?;
        let (mut writer, mut tally, progress) =
            (RowWriter::new(&self.out)?, Tally::default(), Progress::counter("documents"));
        let mut label = |mut rows: Vec<(Row, bool)>| -> Result<()> {
            let label =
                |(row, has_name): &mut (Row, bool)| cascade.label(row, *has_name).map(|()| progress.advance(1, 0));
            waiters.install(|| rows.par_iter_mut().with_max_len(1).try_for_each(label))?;
            for (row, _) in rows {
                tally.add(&row, reviewed.get(&row.example.document).copied());
                writer.write(&row)?;
            }
            Ok(())
        };
        let bad = if samples > 0 {
            // A label must not depend on the stages that it is to measure.
            label(read_all(&self.inputs)?.into_iter().map(|row| (row, true)).collect()).map(|()| 0)?
        } else {
            (config.classify.enabled, config.judge.kind, config.judge.gate) = (false, JudgeKind::None, false);
            let rows = |worker: &mut Worker, documents: &[Document]| {
                let row = |document: &Document| {
                    let (id, text) = (serde_json::from_str(document.id.get()).unwrap_or_default(), document.text());
                    (!document.is_blocked)
                        .then(|| (Row::new(&document.place, id, text.into()), !worker.names(text).1.is_empty()))
                };
                documents.iter().map(row).collect()
            };
            each_batch(&self.inputs, &Pipeline::new(&config)?, rows, |rows| {
                label(rows.into_iter().flatten().collect())
            })?
        };
        drop(progress);
        writer.finish()?;

        let mut out = io::stdout().lock();
        writeln!(out, "{:<52} {:>9}  precision\n{:<52} {:>9}", "step", "kept", "read", tally.documents())?;
        for step in tally.steps(cascade.step_names()).into_iter().skip(2 * usize::from(samples > 0)) {
            writeln!(out, "{:<52} {:>9}  {}", step.name, step.kept, shown(step.precision))?;
        }
        for (cause, count) in &tally.unusable {
            note(format_args!("{count} documents need review: {cause}"));
        }
        note(format_args!("wrote {0}; check it with `hairyo review {0} --out FILE`", self.out.display()));
        Ok(status(bad + tally.unusable.len() as u64))
    }
}
