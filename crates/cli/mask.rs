use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use hairyo_mask::{Mapping, Masked};
use hairyo_pipeline::{Pipeline, read_text};

use crate::{ConfigArgs, read_stdin};

/// Mask one UTF-8 text, from standard input to standard output. Drops nothing
#[derive(Args)]
#[command(after_help = "Example: hairyo mask --mapping names.json < mail.txt > masked.txt")]
pub struct Mask {
    /// Write what each placeholder stands for to this file, which only you can read
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigArgs,
}

/// Put back what `mask` replaced, from standard input to standard output
#[derive(Args)]
#[command(after_help = "Example: hairyo restore --mapping names.json < masked.txt")]
pub struct Restore {
    /// The file that `mask` wrote, or one line of a mapping file from `filter`
    #[arg(long, value_name = "FILE")]
    mapping: PathBuf,
}

/// Writes a whole file or nothing. Only its owner can read it.
fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A rename would replace a pipe or a device, such as /dev/null, instead of writing to it.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, bytes);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

fn print(text: &str) -> Result<()> {
    let mut out = io::stdout();
    Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?)
}

impl Mask {
    pub fn run(self) -> Result<()> {
        let mut config = self.config.load()?;
        config.classify.enabled = false;
        let pipeline = Pipeline::new(&config)?;
        if self.mapping.is_some() {
            pipeline.check_reversible()?;
        }
        let (text, mut worker) = (read_stdin()?, pipeline.worker());
        let verdict = worker.judge(&text);
        let Masked { text: masked, mapping, .. } = worker.mask(&text, &verdict);
        if let Some(path) = &self.mapping {
            write_private(path, &serde_json::to_vec_pretty(&mapping)?).with_context(|| path.display().to_string())?;
        }
        print(&masked)
    }
}

impl Restore {
    pub fn run(self) -> Result<()> {
        // The text comes first: in a pipe from `mask`, the mapping is there only once the text is.
        let masked = read_stdin()?;
        let mapping: Mapping = serde_json::from_str(&read_text(&self.mapping)?)
            .with_context(|| format!("{}: not the mapping of one document", self.mapping.display()))?;
        print(&mapping.restore(&masked))
    }
}
