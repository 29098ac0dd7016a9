use std::{num::NonZeroU32, path::PathBuf};

use anyhow::Result;
use clap::Args;
use hairyo_annotate::Row;
use hairyo_pipeline::{Folder, Pipeline};

use crate::{ShardArgs, progress::note};

/// Draw a stratified sample of a run's documents, to measure each stage on. It holds their unmasked text
#[derive(Args)]
#[command(after_help = "Example: hairyo sample filtered/ --size 500")]
pub struct Sample {
    /// The folder that `filter` wrote. Its inputs must still be where they were
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How many documents
    #[arg(long, value_name = "N", default_value = "500")]
    size: NonZeroU32,
    /// The same seed gives the same documents, and a larger sample starts with those of a smaller one
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    shard: ShardArgs,
}

impl Sample {
    pub fn run(self) -> Result<()> {
        let (folder, pipeline) = (Folder::existing(&self.folder)?, Pipeline::new(&self.shard.load()?)?);
        let (sample, skipped) = folder.sample(&pipeline, self.size.get() as usize, self.seed)?;
        if skipped.other_setup + skipped.no_input > 0 {
            note(format_args!("some shards are left out: {skipped}"));
        }
        let (count, mut lines) = (sample.len(), Vec::new());
        for sampled in sample {
            serde_json::to_writer(&mut lines, &Row::from(sampled))?;
            lines.push(b'\n');
        }
        let path = folder.write("private/sample.jsonl", &lines)?;
        note(format_args!("wrote {count} documents to {}; label them with `annotate` or `review`", path.display()));
        Ok(())
    }
}
