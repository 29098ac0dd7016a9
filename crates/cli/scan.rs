use std::{
    borrow::Cow,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Result, bail};
use clap::Args;
use hairyo_core::Findings;
use hairyo_pipeline::{CRASHED, JobError, Pipeline, Verdict, Worker, guarded, in_order, isolated};
use hairyo_shard::{Batch, Error, Reader, Record};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::{ShardArgs, filter::find_shards, progress::note, status};

/// Print what is found in each document, as JSON lines. Changes nothing
#[derive(Args)]
#[command(after_help = "Example: hairyo scan crawl/part-0.parquet | jq 'select(.drop)'")]
pub struct Scan {
    /// Parquet, JSON Lines or WET files (plain, gzip or zstd), folders of them, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    shard: ShardArgs,
}

#[derive(Serialize)]
struct Line<'a> {
    id: &'a RawValue,
    #[serde(flatten)]
    findings: Findings,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    blocked: bool,
}

/// A record, with its `FILE:ROW` and whether a block list drops it.
pub struct Document<'a> {
    /// Its own id, or else its place.
    pub id: Cow<'a, RawValue>,
    pub place: String,
    pub is_blocked: bool,
    record: Record<'a>,
    index: usize,
}

impl Document<'_> {
    /// No model sees a blocked text, so it is empty.
    pub fn text(&self) -> &str {
        if self.is_blocked { "" } else { self.record.text() }
    }
}

impl Scan {
    pub fn run(self) -> Result<ExitCode> {
        let pipeline = Pipeline::new(&self.shard.load()?)?;
        let lines = |worker: &mut Worker, documents: &[Document]| {
            let line = |(document, verdict): (&Document, Verdict)| {
                let (text, blocked) = (document.text(), document.is_blocked);
                let findings =
                    Findings { gate: pipeline.gate(text), drop: verdict.drop || blocked, ..verdict.findings(text) };
                serde_json::to_string(&Line { id: &document.id, findings, blocked }).expect("every key is a string")
                    + "\n"
            };
            let verdicts = worker.judge_all(&documents.iter().map(Document::text).collect::<Vec<_>>());
            documents.iter().zip(verdicts).map(line).collect()
        };
        let print = |lines: Vec<String>| Ok(io::stdout().write_all(lines.concat().as_bytes())?);
        each_batch(&self.inputs, &pipeline, lines, print).map(status)
    }
}

/// Gives each batch's documents to `work` on any thread, and its result for each to `done` in order. It names what
/// cannot be read, goes on, and says how much that was.
pub fn each_batch<R: Send>(
    inputs: &[PathBuf],
    pipeline: &Pipeline,
    work: impl Fn(&mut Worker, &[Document]) -> Vec<R> + Sync,
    mut done: impl FnMut(Vec<R>) -> Result<()>,
) -> Result<u64> {
    let (shards, mut bad, mut without_field) = (find_shards(inputs)?, 0, 0);
    for shard in &shards {
        let batch = |batch: Batch| {
            let (mut documents, mut refused) = (Vec::new(), Vec::new());
            for (index, record) in batch.records().into_iter().enumerate() {
                let Ok(mut record) = record.map_err(|error| refused.push(error)) else { continue };
                let place = format!("{}:{}", shard.name.display(), batch.first_row() + index as u64);
                let id = record.id.take().unwrap_or_else(|| Cow::Owned(to_raw_value(&place).expect("it is a string")));
                let is_blocked = record.url.as_deref().is_some_and(|url| pipeline.blocks(url));
                documents.push(Document { id, place, is_blocked, record, index });
            }
            let results = isolated(&documents, |documents| work(&mut pipeline.worker(), documents));
            let crashed = documents.iter().zip(&results).filter(|(_, result)| result.is_none());
            refused.extend(crashed.map(|(document, _)| batch.bad(document.index, CRASHED.into())));
            (results.into_iter().flatten().collect(), refused)
        };
        let mut taken = Ok(());
        let read = guarded(|| {
            let mut reader = Reader::open(&shard.path, pipeline.fields())?;
            in_order(
                || reader.next_batch(),
                batch,
                |(results, refused)| {
                    bad += refused.len() as u64;
                    refused.iter().for_each(|error| note(format_args!("{}: {error}", shard.path.display())));
                    taken = done(results);
                    if taken.is_ok() { Ok(()) } else { Err(Error::Malformed("stopped")) }
                },
            )
        });
        taken?;
        if let Err(error) = read {
            without_field += usize::from(matches!(error, Error::NoField { .. }));
            if without_field == shards.len() {
                bail!(JobError::Field(shard.path.clone(), error));
            }
            note(format_args!("{}: {error}", shard.path.display()));
            bad += 1;
        }
    }
    Ok(bad)
}
