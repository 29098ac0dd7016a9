//! What a run did. Each batch is counted alone; counts add up to a shard's summary, and summaries to the report.

use std::{collections::BTreeMap, ops::AddAssign};

use hairyo_core::{Decision, Label, Said, SpanType};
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
    /// Records in. Those that are neither bad nor blocked come out.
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
    /// The dropped ones that a block list dropped.
    pub blocked: u64,
    /// Records that a block list could not be applied to.
    pub without_url: u64,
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
    /// The same by their scores, in tenths.
    pub mask_scores: [u64; SCORE_BINS],
    /// Dropped documents with each label.
    pub drops: BTreeMap<Label, u64>,
    pub bad_causes: BTreeMap<String, u64>,
    pub cells: Cells,
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        self.read += other.read;
        self.kept += other.kept;
        self.dropped += other.dropped;
        self.bad += other.bad;
        self.blocked += other.blocked;
        self.without_url += other.without_url;
        self.cut += other.cut;
        self.text_bytes += other.text_bytes;
        self.masked_characters += other.masked_characters;
        self.stages.read += other.stages.read;
        self.stages.prefilter += other.stages.prefilter;
        self.stages.classify += other.stages.classify;
        self.stages.judge += other.stages.judge;
        self.stages.mask += other.stages.mask;
        self.stages.write += other.stages.write;
        add_all(&mut self.labels, &other.labels);
        add_all(&mut self.masks, &other.masks);
        add_all(&mut self.drops, &other.drops);
        add_all(&mut self.bad_causes, &other.bad_causes);
        self.mask_scores.iter_mut().zip(other.mask_scores).for_each(|(sum, more)| *sum += more);
        other.cells.0.iter().for_each(|(&cell, &more)| self.cells.add(cell, more));
    }
}

fn add_all<K: Clone + Ord>(sums: &mut BTreeMap<K, u64>, more: &BTreeMap<K, u64>) {
    more.iter().for_each(|(key, count)| *sums.entry(key.clone()).or_default() += count);
}

impl Counts {
    /// Counts a record that ended as `said` tells.
    pub fn add_record(&mut self, said: &Said, characters: u64) {
        self.read += 1;
        self.kept += u64::from(said.decision == Decision::Kept);
        self.dropped += u64::from(matches!(said.decision, Decision::Dropped | Decision::Blocked));
        self.blocked += u64::from(said.decision == Decision::Blocked);
        self.bad += u64::from(said.decision == Decision::Bad);
        self.cells.add(cell(said, characters), [1, characters]);
    }

    /// Takes back a record that was counted as kept.
    pub fn remove_kept(&mut self, said: &Said, characters: u64) {
        (self.read, self.kept) = (self.read.saturating_sub(1), self.kept.saturating_sub(1));
        if let Some([documents, all]) = self.cells.0.get_mut(&cell(said, characters)) {
            (*documents, *all) = (documents.saturating_sub(1), all.saturating_sub(characters));
        }
    }

    /// Counts a masked span.
    pub fn add_mask(&mut self, kind: SpanType, score: f32, characters: u64) {
        *self.masks.entry(kind).or_default() += 1;
        self.mask_scores[score_bin(score)] += 1;
        self.masked_characters += characters;
    }

    /// The percentage of the kept documents' characters that masking replaced.
    pub fn percent_masked(&self) -> f64 {
        100.0 * self.masked_characters as f64 / self.stages.mask.characters_in.max(1) as f64
    }
}

/// The bounds of the bins of length, in characters.
pub(crate) const LENGTHS: [u64; 7] = [100, 300, 1000, 3000, 10_000, 30_000, 100_000];
pub(crate) const SCORE_BINS: usize = 10;

/// A decision, a bin of length, and one more than a bin of score, or 0 for a document without a name.
type Cell = (Decision, u8, u8);

fn score_bin(score: f32) -> usize {
    ((score * SCORE_BINS as f32) as usize).min(SCORE_BINS - 1)
}

fn cell(said: &Said, characters: u64) -> Cell {
    let score = if said.has_name { 1 + score_bin(said.scores[2]) } else { 0 };
    (said.decision, LENGTHS.partition_point(|&most| most <= characters) as u8, score as u8)
}

/// The documents and the characters in each bin of decision, length and score.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(from = "Vec<(Cell, [u64; 2])>", into = "Vec<(Cell, [u64; 2])>")]
pub struct Cells(pub(crate) BTreeMap<Cell, [u64; 2]>);

impl Cells {
    fn add(&mut self, cell: Cell, more: [u64; 2]) {
        let sums = self.0.entry(cell).or_default();
        *sums = [sums[0] + more[0], sums[1] + more[1]];
    }
}

impl From<Vec<(Cell, [u64; 2])>> for Cells {
    fn from(cells: Vec<(Cell, [u64; 2])>) -> Cells {
        Cells(cells.into_iter().collect())
    }
}

impl From<Cells> for Vec<(Cell, [u64; 2])> {
    fn from(cells: Cells) -> Vec<(Cell, [u64; 2])> {
        cells.0.into_iter().collect()
    }
}
