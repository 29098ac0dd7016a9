//! What is stored about a shard, and the sum for an output folder.

use std::collections::{BTreeMap, BTreeSet};

use hairyo_core::{Version, digest};
use serde::{Deserialize, Serialize};

use crate::{Counts, Precision};

/// Everything that decides a document's result, other than its text.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Setup {
    /// The program's version.
    pub hairyo: String,
    /// The SHA-256 of the config, and of each model and list.
    pub sha256: BTreeMap<String, String>,
}

impl Setup {
    /// A short name that differs when anything in it does.
    pub fn id(&self) -> String {
        digest::of(serde_json::to_vec(self).expect("every key is a string"))[..12].to_owned()
    }
}

/// A file's size and SHA-256.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct FileDigest {
    pub bytes: u64,
    pub sha256: String,
}

/// The input that a shard was made from.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Source {
    /// Where it was, with links resolved.
    pub path: String,
    /// What it held.
    #[serde(flatten)]
    pub digest: FileDigest,
    /// Its size, inode and times of change. While they are the same, it is not read again.
    pub stamp: String,
}

/// What became of one shard, as it is stored.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Summary {
    /// Of this format.
    pub version: Version<1>,
    /// Its path below `kept/`.
    pub shard: String,
    /// What went in.
    pub source: Source,
    /// What is in `kept/`.
    pub output: FileDigest,
    /// How it was filtered.
    pub setup: Setup,
    /// What `--save` was asked for.
    pub saved: BTreeSet<String>,
    /// Why it has no output. Its counts are then all zero.
    pub error: Option<String>,
    /// Of its records.
    pub counts: Counts,
}

/// The sum of some summaries.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Report {
    version: Version<1>,
    /// Of all shards.
    #[serde(flatten)]
    pub counts: Counts,
    /// How many shards have output.
    pub shards: u64,
    /// The others, and why.
    pub failed_shards: BTreeMap<String, String>,
    /// By its id, each setup and how many shards it filtered.
    pub setups: BTreeMap<String, (Setup, u64)>,
    /// What a labelled sample says.
    pub precision: Option<Precision>,
}

impl Report {
    /// Adds a shard.
    pub fn add(&mut self, summary: &Summary) {
        self.counts += &summary.counts;
        if let Some(error) = &summary.error {
            self.failed_shards.insert(summary.shard.clone(), error.clone());
        } else {
            self.shards += 1;
            self.setups.entry(summary.setup.id()).or_insert_with(|| (summary.setup.clone(), 0)).1 += 1;
        }
    }

    /// Adds the sum of other shards.
    pub fn merge(&mut self, other: Report) {
        self.counts += &other.counts;
        self.shards += other.shards;
        self.failed_shards.extend(other.failed_shards);
        for (id, (setup, shards)) in other.setups {
            self.setups.entry(id).or_insert((setup, 0)).1 += shards;
        }
    }
}
