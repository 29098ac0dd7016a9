use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{Label, Labels, SpanType};

/// What hairyo found in one document, as `scan` prints it. Its offsets count code points.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Findings {
    /// Whether it may name a person, and so went to the classifier.
    pub has_name: bool,
    /// Whether `filter` drops it.
    pub drop: bool,
    /// The labels whose scores reach their thresholds.
    pub labels: Labels,
    /// Each label's probability, where it is 0.01 or more.
    pub scores: BTreeMap<Label, f32>,
    /// Its names and contact details, in order and without overlap.
    pub spans: Vec<FoundSpan>,
    /// For each of `labels`, the passage that scored highest.
    pub evidence: Vec<Evidence>,
    /// The judge's probability that it identifies someone, if the config asks. Nothing acts on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<f32>,
    /// The passages that `filter` cuts out instead of dropping the document.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<Offsets>,
}

/// A range of code points.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Offsets {
    /// The first code point.
    pub start: usize,
    /// The code point after the last.
    pub end: usize,
}

impl From<Range<usize>> for Offsets {
    fn from(range: Range<usize>) -> Offsets {
        Offsets { start: range.start, end: range.end }
    }
}

/// A name or a contact detail.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct FoundSpan {
    /// Where it is.
    #[serde(flatten)]
    pub at: Offsets,
    /// What it is taken for.
    #[serde(rename = "type")]
    pub kind: SpanType,
    /// The probability that it is that.
    pub score: f32,
    /// Whether `filter` replaces it.
    pub masked: bool,
}

/// Why a document has a label.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Evidence {
    /// The label.
    pub label: Label,
    /// The name of the person whom the passage is taken to be about.
    pub person: Offsets,
    /// The passage that states the fact.
    pub passage: Offsets,
}
