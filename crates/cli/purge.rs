use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Args;
use hairyo_pipeline::{BlockList, Event, Folder, Purged};

use crate::{ShardArgs, progress::note, status};

/// Remove the pages on a block list from an output folder, for good. Needs no input
#[derive(Args)]
#[command(after_help = "Example: hairyo purge filtered/ --block-list requests.txt")]
pub struct Purge {
    /// The folder that `filter` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    shard: ShardArgs,
    /// Count what would be removed, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Purge {
    pub fn run(self) -> Result<ExitCode> {
        let (config, folder) = (self.shard.load()?, Folder::existing(&self.folder)?);
        ensure!(!config.block.lists.is_empty(), "name the list with --block-list, or as `block.lists` in a config");
        let list = BlockList::read(&config.block.lists)?;
        let purge =
            hairyo_pipeline::Purge { folder: &folder, list: &list, fields: &config.input, is_dry: self.dry_run };
        let Purged { documents, shards, without_url, failed } = purge.run(&|event| {
            if let Event::BadShard(path, cause) = event {
                note(format_args!("{}: not purged: {cause}", path.display()));
            }
        })?;
        note(format_args!(
            "{documents} documents {} from {shards} shards",
            if self.dry_run { "would be removed" } else { "removed" }
        ));
        if without_url > 0 {
            note(format_args!(
                "{without_url} documents have no URL, so they could not be checked; see `input.url_field`"
            ));
        }
        Ok(status(failed + without_url))
    }
}
