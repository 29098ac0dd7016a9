use std::{
    io::{self, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use hairyo_pipeline::{Event, Extras, Folder, Job, JobError, Pipeline, Plan};
use hairyo_report::{Counts, Report};
use hairyo_shard::{Error, STANDARD, Shard};

use crate::{
    BadInput, ShardArgs,
    progress::{Progress, note},
    status,
};

/// Drop the documents that hold sensitive facts about named people, and mask the rest
#[derive(Args)]
#[command(after_help = "Examples:
  hairyo filter crawl/ --out filtered/
  zcat part-0.jsonl.gz | hairyo filter - --out - > kept.jsonl")]
pub struct Filter {
    /// Parquet, JSON Lines or WET files (plain, gzip or zstd), folders of them, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The folder for kept/, audit/ and the report, or - to write one shard to standard output
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    shard: ShardArgs,
    /// Also write these to DIR/private/. They hold personal text
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    save: Vec<Extra>,
    /// Say which shards would be filtered and why, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Filter only the shards of this rank, counted from 0
    #[arg(long, value_name = "R", requires = "world_size")]
    rank: Option<u64>,
    /// How many ranks share the work
    #[arg(long, value_name = "W", requires = "rank")]
    world_size: Option<u64>,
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
        note(format_args!("{}: passed over, as it is not a shard", path.display()));
    }
    Ok(shards)
}

/// Shows what happens in a run. `spooled` is called by the name that the user gave it.
pub fn show(progress: &Progress, event: Event, spooled: Option<&Path>) {
    let name = |path: &Path| {
        if Some(path) == spooled || path == STANDARD { "standard input".into() } else { path.display().to_string() }
    };
    match event {
        Event::Progress(file_bytes, text_bytes) => progress.advance(file_bytes, text_bytes),
        Event::BadRecord(path, bad) => progress.note(format_args!("{}: {bad}", name(path))),
        Event::BadShard(path, cause) => progress.note(format_args!("{}: no output: {cause}", name(path))),
    }
}

fn note_counts(counts: &Counts) {
    let Counts { read, kept, dropped, blocked, bad, without_url, .. } = counts;
    let blocked = if *blocked > 0 { format!(" ({blocked} by a block list)") } else { String::new() };
    note(format_args!("{read} records read: {kept} kept, {dropped} dropped{blocked}, {bad} bad"));
    note(format_args!(
        "{} spans masked, {:.1}% of the kept text",
        counts.masks.values().sum::<u64>(),
        counts.percent_masked()
    ));
    if *without_url > 0 {
        note(format_args!(
            "{without_url} records have no URL, so no block list applies to them; see `input.url_field`"
        ));
    }
}

fn print_plan(plan: &Plan) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    plan.work.iter().try_for_each(|(shard, reason)| writeln!(out, "{}\t{reason}", shard.path.display()))?;
    out.flush()?;
    note(format_args!("{} shards would be filtered, and {} are up to date", plan.work.len(), plan.current));
    Ok(())
}

impl Filter {
    pub fn run(self) -> Result<ExitCode> {
        let start = Instant::now();
        let rank = self.rank.zip(self.world_size).unwrap_or((0, 1));
        ensure!(rank.0 < rank.1, "--rank counts from 0, so it must be less than --world-size");
        let (config, mut shards) = (self.shard.load()?, find_shards(&self.inputs)?);
        let [mappings, dropped, most_masked] =
            [Extra::Mappings, Extra::Dropped, Extra::MostMasked].map(|extra| self.save.contains(&extra));
        let pipeline = Pipeline::new(&config)?;
        if mappings {
            pipeline.check_reversible()?;
        }
        if self.out == Path::new(STANDARD) {
            return self.stream(&pipeline, &shards);
        }
        let (folder, mut spool) = (Folder::at(&self.out), None);
        if shards.iter().any(|shard| shard.path == Path::new(STANDARD)) {
            ensure!(
                shards.len() == 1 && self.rank.is_none() && !self.dry_run,
                "`-` goes with no other input, --rank or --dry-run"
            );
            let (shard, claim) = folder.spool()?;
            (shards, spool) = (vec![shard], Some(claim));
        }
        let (setup, spooled) = (pipeline.setup()?, spool.as_ref().map(|_| shards[0].path.as_path()));
        let extras = Extras { mappings, dropped, most_masked };
        let job = Job {
            pipeline: &pipeline,
            setup: &setup,
            inputs: &self.inputs,
            shards: &shards,
            spooled,
            folder: &folder,
            extras,
            rank,
        };
        job.check_paths()?;
        if self.dry_run {
            return Ok(print_plan(&job.plan()?).map(|()| ExitCode::SUCCESS)?);
        }
        // A wrong command must not leave an empty folder behind.
        if !self.out.exists() {
            job.check_field()?;
        }
        let (_claim, plan) = (job.claim()?, job.plan()?);
        let progress = Progress::new(plan.work.iter().map(|(shard, _)| shard.bytes).sum());
        let Report { counts, shards, failed_shards, .. } = job.run(&plan, &|event| show(&progress, event, spooled))?;
        drop(progress);

        if !plan.work.is_empty() {
            note_counts(&counts);
            let (megabytes, seconds) = (counts.text_bytes as f64 / 1e6, start.elapsed().as_secs_f64());
            note(format_args!(
                "{shards} of {} shards written, {megabytes:.1} MB of text in {seconds:.1} s",
                plan.work.len()
            ));
        }
        if plan.current > 0 || plan.work.is_empty() {
            note(format_args!("{} shards were up to date", plan.current));
        }
        note(format_args!("see {} and {}", self.out.join("kept").display(), self.out.join("report.html").display()));
        Ok(status(counts.bad + failed_shards.len() as u64))
    }

    fn stream(&self, pipeline: &Pipeline, shards: &[Shard]) -> Result<ExitCode> {
        let [Shard { path, bytes, .. }] = shards else {
            bail!("standard output takes one shard, and the inputs hold {}", shards.len())
        };
        ensure!(
            self.save.is_empty() && self.rank.is_none() && !self.dry_run,
            "`--out -` goes with no --save, --rank or --dry-run"
        );
        let (progress, out) = (Progress::new(*bytes), io::stdout().as_fd().try_clone_to_owned()?.into());
        let counts = pipeline.stream(path, out, &|event| show(&progress, event, None));
        drop(progress);
        match counts {
            Ok(counts) => {
                note_counts(&counts);
                Ok(status(counts.bad))
            }
            Err(error @ Error::NoField { .. }) => bail!(JobError::Field(path.clone(), error)),
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => bail!(error),
            Err(error) => bail!(BadInput(format!("{}: {error}; the output is not whole", path.display()))),
        }
    }
}
