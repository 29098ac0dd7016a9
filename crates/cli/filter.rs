use std::{path::PathBuf, process::ExitCode, time::Instant};

use anyhow::Result;
use clap::{Args, ValueEnum};
use hairyo_pipeline::{Event, Extras, Job, Pipeline};
use hairyo_report::{Counts, Report};
use hairyo_shard::Shard;

use crate::{
    ShardArgs,
    progress::{Progress, note},
    status,
};

/// Drop the documents that hold sensitive facts about named people, and mask the rest
#[derive(Args)]
#[command(after_help = "Example: hairyo filter crawl/ --out filtered/")]
pub struct Filter {
    /// Parquet or JSON Lines files (plain, gzip or zstd), or folders of them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The folder for kept/, audit/ and the report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    shard: ShardArgs,
    /// Also write these to DIR/private/. They hold personal text
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    save: Vec<Extra>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Extra {
    /// What each placeholder stands for
    Mappings,
    /// The dropped documents, with their evidence
    Dropped,
    /// The names masked most often, to choose a keep list from
    MostMasked,
}

/// The shards among `inputs`. It says which other files it passes over.
pub fn find_shards(inputs: &[PathBuf]) -> Result<Vec<Shard>> {
    let (shards, others) = hairyo_shard::find(inputs)?;
    for path in others {
        note(format_args!("{}: passed over, as its name is not that of a shard", path.display()));
    }
    Ok(shards)
}

impl Filter {
    pub fn run(self) -> Result<ExitCode> {
        let start = Instant::now();
        let (config, shards) = (self.shard.load()?, find_shards(&self.inputs)?);
        let [mappings, dropped, most_masked] =
            [Extra::Mappings, Extra::Dropped, Extra::MostMasked].map(|extra| self.save.contains(&extra));
        let pipeline = Pipeline::new(&config)?;
        if mappings {
            pipeline.check_reversible()?;
        }
        let progress = Progress::new(shards.iter().map(|shard| shard.bytes).sum());
        let notify = |event: Event| match event {
            Event::Progress(file_bytes, text_bytes) => progress.advance(file_bytes, text_bytes),
            Event::BadRecord(shard, bad) => progress.note(format_args!("{}: {bad}", shard.path.display())),
            Event::BadShard(shard, cause) => {
                progress.note(format_args!("{}: no output: {cause}", shard.path.display()))
            }
        };
        let extras = Extras { mappings, dropped, most_masked };
        let job = Job {
            pipeline: &pipeline,
            inputs: &self.inputs,
            shards: &shards,
            fields: &config.input,
            out: &self.out,
            extras,
            notify: &notify,
        };
        let Report { counts, shards, failed_shards, .. } = job.run()?;
        drop(progress);

        let (Counts { read, kept, dropped, bad, .. }, failed) = (&counts, failed_shards.len() as u64);
        let (megabytes, seconds) = (counts.text_bytes as f64 / 1e6, start.elapsed().as_secs_f64());
        note(format_args!("{read} records read: {kept} kept, {dropped} dropped, {bad} bad"));
        note(format_args!(
            "{} spans masked, {:.1}% of the kept text",
            counts.masks.values().sum::<u64>(),
            counts.percent_masked()
        ));
        note(format_args!(
            "{shards} of {} shards written, {megabytes:.1} MB of text in {seconds:.1} s",
            shards + failed
        ));
        note(format_args!("see {} and {}", self.out.join("kept").display(), self.out.join("report.html").display()));
        Ok(status(bad + failed))
    }
}
