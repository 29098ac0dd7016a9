//! What a run did. Each batch is counted alone; counts add up to a shard's summary, and summaries to the report.

use std::{collections::BTreeMap, ops::AddAssign};

use hairyo_core::{Label, SpanType, Version};
use serde::{Deserialize, Serialize};

/// What went into one stage and came out of it. Characters are code points.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[allow(missing_docs)]
pub struct Stage {
    pub documents_in: u64,
    pub documents_out: u64,
    pub characters_in: u64,
    pub characters_out: u64,
    /// Summed over threads.
    pub seconds: f64,
}

impl Stage {
    /// Counts a document of `characters`, and what came out of it, if anything did.
    pub fn count(&mut self, characters: u64, out: Option<u64>) {
        self.documents_in += 1;
        self.characters_in += characters;
        self.documents_out += u64::from(out.is_some());
        self.characters_out += out.unwrap_or(0);
    }
}

impl AddAssign for Stage {
    fn add_assign(&mut self, other: Stage) {
        self.documents_in += other.documents_in;
        self.documents_out += other.documents_out;
        self.characters_in += other.characters_in;
        self.characters_out += other.characters_out;
        self.seconds += other.seconds;
    }
}

/// The stages, in a document's order.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Stages {
    /// Records in, those that can be judged out.
    pub read: Stage,
    /// Span finding. The documents that name a person come out.
    pub prefilter: Stage,
    /// Those go in, and the ones that are not dropped come out.
    pub classify: Stage,
    /// Deciding the unsure spans. Every survivor goes in, with a name or without.
    pub judge: Stage,
    /// Replacing the spans.
    pub mask: Stage,
    /// Encoding, compressing and writing.
    pub write: Stage,
}

impl Stages {
    /// Each with its name.
    pub fn named(&self) -> [(&'static str, Stage); 6] {
        let Stages { read, prefilter, classify, judge, mask, write } = *self;
        [
            ("read", read),
            ("prefilter", prefilter),
            ("classify", classify),
            ("judge", judge),
            ("mask", mask),
            ("write", write),
        ]
    }
}

/// The counts for some records. Always, read = kept + dropped + bad.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[allow(missing_docs)]
pub struct Counts {
    pub read: u64,
    pub kept: u64,
    pub dropped: u64,
    pub bad: u64,
    /// Kept documents that lost a passage.
    pub cut: u64,
    /// The UTF-8 bytes of the text that was read.
    pub text_bytes: u64,
    /// The code points that masking replaced.
    pub masked_characters: u64,
    pub stages: Stages,
    /// Documents with each label, dropped or not.
    pub labels: BTreeMap<Label, u64>,
    /// Masked spans in kept documents.
    pub masks: BTreeMap<SpanType, u64>,
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        self.read += other.read;
        self.kept += other.kept;
        self.dropped += other.dropped;
        self.bad += other.bad;
        self.cut += other.cut;
        self.text_bytes += other.text_bytes;
        self.masked_characters += other.masked_characters;
        self.stages.read += other.stages.read;
        self.stages.prefilter += other.stages.prefilter;
        self.stages.classify += other.stages.classify;
        self.stages.judge += other.stages.judge;
        self.stages.mask += other.stages.mask;
        self.stages.write += other.stages.write;
        other.labels.iter().for_each(|(&label, count)| *self.labels.entry(label).or_default() += count);
        other.masks.iter().for_each(|(&kind, count)| *self.masks.entry(kind).or_default() += count);
    }
}

/// What became of one shard, as it is stored.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Summary {
    /// Of this format.
    pub version: Version<1>,
    /// Its path below `kept/`.
    pub shard: String,
    /// The input that it was made from, and that file's size.
    pub source: (String, u64),
    /// Why it has no output. Its counts are then all zero.
    pub error: Option<String>,
    /// Of its records.
    pub counts: Counts,
}

/// The sum of an output folder's summaries.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    version: Version<1>,
    /// Of all shards.
    #[serde(flatten)]
    pub counts: Counts,
    /// How many shards have output.
    pub shards: u64,
    /// The others, and why.
    pub failed_shards: BTreeMap<String, String>,
}

impl Report {
    /// Adds a shard.
    pub fn add(&mut self, summary: &Summary) {
        self.counts += &summary.counts;
        match &summary.error {
            Some(error) => drop(self.failed_shards.insert(summary.shard.clone(), error.clone())),
            None => self.shards += 1,
        }
    }
}
