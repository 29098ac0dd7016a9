use std::{
    borrow::Cow,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Result, bail};
use clap::Args;
use hairyo_core::Findings;
use hairyo_pipeline::{JobError, Pipeline, Verdict, Worker, guarded, in_order};
use hairyo_shard::{BadRecord, Batch, Error, Fields, Reader};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::{ShardArgs, filter::find_shards, progress::note, status};

/// Print what is found in each document, as JSON lines. Changes nothing
#[derive(Args)]
#[command(after_help = "Example: hairyo scan crawl/part-0.parquet | jq 'select(.drop)'")]
pub struct Scan {
    /// Parquet or JSON Lines files (plain, gzip or zstd), or folders of them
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
}

impl Scan {
    pub fn run(self) -> Result<ExitCode> {
        let config = self.shard.load()?;
        let pipeline = Pipeline::new(&config)?;
        let lines = |worker: &mut Worker, ids: &[&RawValue], texts: &[&str]| {
            let line = |((id, text), verdict): ((&&RawValue, &&str), Verdict)| {
                let findings = Findings { gate: pipeline.gate(text), ..verdict.findings(text) };
                serde_json::to_string(&Line { id, findings }).expect("every key is a string") + "\n"
            };
            ids.iter().zip(texts).zip(worker.judge_all(texts)).map(line).collect::<String>()
        };
        each_batch(&self.inputs, &config.input, &pipeline, lines, |lines| io::stdout().write_all(lines.as_bytes()))
    }
}

/// Gives each batch's ids and texts to `work` on any thread, and the results to `done` in order.
/// It names what cannot be read, and goes on. A record without an id is called `FILE:ROW`.
pub fn each_batch<R: Send>(
    inputs: &[PathBuf],
    fields: &Fields,
    pipeline: &Pipeline,
    work: impl Fn(&mut Worker, &[&RawValue], &[&str]) -> R + Sync,
    mut done: impl FnMut(R) -> io::Result<()>,
) -> Result<ExitCode> {
    let (shards, mut bad, mut without_field) = (find_shards(inputs)?, 0, 0);
    for shard in &shards {
        let batch = |batch: Batch| {
            let (mut records, mut refused) = (Vec::new(), Vec::<BadRecord>::new());
            for (record, row) in batch.records().into_iter().zip(batch.first_row()..) {
                let Ok(mut record) = record.map_err(|error| refused.push(error)) else { continue };
                let place =
                    || Cow::Owned(to_raw_value(&format!("{}:{row}", shard.name.display())).expect("it is a string"));
                records.push((record.id.take().unwrap_or_else(place), record));
            }
            let (ids, texts): (Vec<_>, Vec<_>) = records.iter().map(|(id, record)| (&**id, record.text())).unzip();
            (work(&mut pipeline.worker(), &ids, &texts), refused)
        };
        let mut written = Ok(());
        let read = guarded(|| {
            let mut reader = Reader::open(&shard.path, fields)?;
            in_order(
                || reader.next_batch(),
                batch,
                |(results, refused)| {
                    bad += refused.len() as u64;
                    refused.iter().for_each(|error| note(format_args!("{}: {error}", shard.path.display())));
                    written = done(results);
                    written.as_ref().map_or_else(|error| Err(Error::Io(error.kind().into())), |()| Ok(()))
                },
            )
        });
        written?;
        if let Err(error) = read {
            without_field += usize::from(matches!(error, Error::NoField { .. }));
            if without_field == shards.len() {
                bail!(JobError::Field(shard.path.clone(), error));
            }
            note(format_args!("{}: {error}", shard.path.display()));
            bad += 1;
        }
    }
    Ok(status(bad))
}
