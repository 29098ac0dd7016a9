//! The `hairyo` command. Each subcommand has its own file; this one parses, dispatches and sets the exit status.

mod annotate;
mod eval;
mod explain;
mod filter;
mod mask;
mod progress;
mod purge;
mod report;
mod review;
mod sample;
mod scan;
mod synth;
mod train;
mod train_judge;

use std::{
    io::{self, Read},
    num::NonZeroU16,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, Parser, Subcommand};
use hairyo_core::{Example, MAX_RECORD_BYTES, latest};
use hairyo_judge::Device;
use hairyo_pipeline::{Config, JobError, JudgeKind, guarded};
use serde::{
    Deserialize,
    de::{
        DeserializeOwned,
        value::{self, StrDeserializer},
    },
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Takes sensitive personal information out of Japanese pre-training corpora.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done; 1 some input was bad; 2 wrong usage or config; 75 another run is at work."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How many threads work on the text [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroU16>,
}

#[derive(Subcommand)]
enum Command {
    Filter(filter::Filter),
    Scan(scan::Scan),
    Mask(mask::Mask),
    Restore(mask::Restore),
    Purge(purge::Purge),
    Sample(sample::Sample),
    Annotate(annotate::Annotate),
    Review(review::Review),
    Report(report::Report),
    Eval(eval::Eval),
    Explain(explain::Explain),
    Synth(synth::Synth),
    #[command(subcommand)]
    Train(train::Train),
}

#[derive(Args)]
struct ConfigArgs {
    /// A TOML file, or a preset: default, fast or mmbert
    #[arg(long, value_name = "FILE|PRESET", default_value = "default")]
    config: PathBuf,
    /// The judge: a file from `train judge`, or with mmbert a Laya checkpoint's folder or Hub id [default: the config's]
    #[arg(long, value_name = "MODEL")]
    judge: Option<PathBuf>,
    /// What the judge runs on: flex (the CPU), or ndarray or gpu if they were built in [default: the config's]
    #[arg(long, value_parser = |name: &str| Device::deserialize(StrDeserializer::<value::Error>::new(name)))]
    device: Option<Device>,
}

impl ConfigArgs {
    fn load(&self) -> Result<Config> {
        let mut config = Config::load(&self.config)?;
        ensure!(
            self.judge.is_none() || config.judge.kind != JudgeKind::None,
            "--judge has no use: the config has no judge"
        );
        config.judge.model = self.judge.clone().unwrap_or(config.judge.model);
        config.judge.device = self.device.unwrap_or(config.judge.device);
        Ok(config)
    }
}

#[derive(Args)]
struct ShardArgs {
    #[command(flatten)]
    config: ConfigArgs,
    /// The field that holds the text; dots lead into nested fields [default: the config's]
    #[arg(long, value_name = "a.b")]
    text_field: Option<String>,
    /// A file with a domain or a URL on each line, whose pages are dropped. It adds to the config's
    #[arg(long, value_name = "FILE")]
    block_list: Vec<PathBuf>,
}

impl ShardArgs {
    fn load(&self) -> Result<Config> {
        let mut config = self.config.load()?;
        config.input.text_field = self.text_field.clone().map_or(config.input.text_field, |field| vec![field]);
        config.block.lists.extend(self.block_list.iter().cloned());
        Ok(config)
    }
}

/// An error in the data, and not in the command or the config.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

/// Status 0 if nothing was bad, else 1.
fn status(bad: u64) -> ExitCode {
    ExitCode::from(u8::from(bad > 0))
}

/// All of standard input, byte for byte.
fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes).context("standard input")?;
    ensure!(
        bytes.len() <= MAX_RECORD_BYTES,
        BadInput(format!("standard input: longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20))
    );
    String::from_utf8(bytes).map_err(|error| {
        let line =
            1 + error.as_bytes()[..error.utf8_error().valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        anyhow!(BadInput(format!("standard input: line {line}: {}", hairyo_shard::NOT_UTF8)))
    })
}

/// The examples in a file, which must have some.
fn read_examples<T: DeserializeOwned + AsRef<Example>>(path: &Path) -> Result<Vec<T>> {
    path.metadata().with_context(|| path.display().to_string())?;
    let failed = |cause: &dyn std::fmt::Display| BadInput(format!("{}: {cause}", path.display()));
    let examples = guarded(|| hairyo_shard::read_examples(path)).map_err(|error| failed(&error))?;
    ensure!(!examples.is_empty(), failed(&"it holds no example"));
    Ok(examples)
}

/// The examples in some files. Of two for one document, only one counts.
fn read_all<T: DeserializeOwned + AsRef<Example>>(paths: &[PathBuf]) -> Result<Vec<T>> {
    let files = paths.iter().map(|path| read_examples(path)).collect::<Result<Vec<_>>>()?;
    Ok(latest(files.into_iter().flatten().collect()))
}

/// Fails if writing `out` would replace one of `inputs`.
fn check_apart(inputs: &[PathBuf], out: &Path) -> Result<()> {
    let is_input =
        |out: PathBuf| inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| out.starts_with(input)));
    let real = out.canonicalize().or_else(|_| out.with_file_name(".").canonicalize());
    ensure!(!real.is_ok_and(is_input), "{}: it is among the inputs; choose another --out", out.display());
    Ok(())
}

fn run(Cli { command, threads }: Cli) -> Result<ExitCode> {
    rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, |threads| threads.get().into())).build_global()?;
    let done = |()| ExitCode::SUCCESS;
    match command {
        Command::Filter(filter) => filter.run(),
        Command::Scan(scan) => scan.run(),
        Command::Mask(mask) => mask.run().map(done),
        Command::Restore(restore) => restore.run().map(done),
        Command::Purge(purge) => purge.run(),
        Command::Sample(sample) => sample.run().map(done),
        Command::Annotate(annotate) => annotate.run(),
        Command::Review(review) => review.run().map(done),
        Command::Report(report) => report.run().map(done),
        Command::Eval(eval) => eval.run().map(done),
        Command::Explain(explain) => explain.run(),
        Command::Synth(synth) => synth.run().map(done),
        Command::Train(train) => train.run().map(done),
    }
}

fn main() -> ExitCode {
    // A panic's own message can quote the text that was being read.
    std::panic::set_hook(Box::new(|panic| {
        progress::note(format_args!(
            "internal error at {}",
            panic.location().map(ToString::to_string).unwrap_or_default()
        ));
    }));
    run(Cli::parse()).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        progress::note(format_args!("{error:#}"));
        ExitCode::from(match error.downcast_ref() {
            Some(JobError::Busy(_)) => 75,
            _ if matches!(error.downcast_ref(), Some(hairyo_annotate::Error::Busy(_))) => 75,
            _ if error.is::<BadInput>() => 1,
            _ => 2,
        })
    })
}
