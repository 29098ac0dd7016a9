//! The files that `sample`, `annotate` and `review` pass on. They are examples, so `train` and `eval` read them too.

use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use hairyo_core::{Example, Fact, GoldSpan, Version, digest};
use hairyo_pipeline::Sampled;
use hairyo_report::{Drawn, Labelled};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{Error, Steps};

/// A document on its way to being labelled.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Row {
    #[serde(default)]
    pub(crate) version: Version<1>,
    /// The record's own id, if it has one.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub id: Value,
    /// Its text, and its labels so far.
    #[serde(flatten)]
    pub example: Example,
    /// Why it has no labels, or no spans though they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_review: Option<String>,
    /// What a review starts from when it has no labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposed: Vec<Fact>,
    /// What each step of the cascade said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Steps>,
    /// What hairyo said, if it is from a sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Drawn>,
}

impl AsRef<Example> for Row {
    fn as_ref(&self) -> &Example {
        &self.example
    }
}

/// A name for the document at `place`. Every dump has a part-0, so the text is part of it.
pub(crate) fn document(place: &str, text: &str) -> Option<String> {
    Some(format!("{place}:{}", &digest::of(text)[..8]))
}

impl From<Sampled> for Row {
    fn from(Sampled { place, id, text, findings, drawn }: Sampled) -> Row {
        let fact = |evidence: &hairyo_core::Evidence| Fact::new(evidence.passage, evidence.label, evidence.person);
        let proposed = findings.evidence.iter().filter(|evidence| evidence.label.is_scpi()).map(fact).collect();
        Row { proposed, sample: Some(drawn), ..Row::new(&place, id.into(), text) }
    }
}

impl Row {
    /// An unlabelled row for the record at `place`.
    pub fn new(place: &str, id: Value, text: String) -> Row {
        Row { id, example: Example { document: document(place, &text), text, ..Example::default() }, ..Row::default() }
    }

    /// Whether a person confirmed it.
    pub fn is_reviewed(&self) -> bool {
        self.example.is_reviewed()
    }

    /// It as a row of a sample, if it is one.
    pub fn labelled(&self) -> Option<Labelled<'_>> {
        Some(Labelled { drawn: self.sample.as_ref()?, example: &self.example })
    }

    /// The spans that a review starts from, if it has none yet.
    pub(crate) fn found(&self) -> Option<Vec<GoldSpan>> {
        let found = &self.sample.as_ref()?.found;
        Some(found.iter().map(|span| GoldSpan::new(span.at.start, span.at.end, span.kind.to_string())).collect())
    }
}

/// Writes rows to a file that only its owner can read. It appears whole, or not at all.
pub struct RowWriter {
    draft: BufWriter<NamedTempFile>,
    path: PathBuf,
}

impl RowWriter {
    /// Starts a file for `path`.
    pub fn new(path: &Path) -> Result<RowWriter, Error> {
        // Under a fixed name, what a killed run leaves is replaced by the next.
        let name = format!(".{}.part", path.file_name().unwrap_or_default().display());
        let _ = std::fs::remove_file(path.with_file_name(&name));
        let draft = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(path.with_file_name("."));
        Ok(RowWriter { draft: BufWriter::new(draft.map_err(Error::file(path))?), path: path.into() })
    }

    /// Adds a row.
    pub fn write(&mut self, row: &Row) -> Result<(), Error> {
        let mut write = || {
            serde_json::to_writer(&mut self.draft, row)?;
            self.draft.write_all(b"\n")
        };
        write().map_err(Error::file(&self.path))
    }

    /// Puts the file in its place.
    pub fn finish(self) -> Result<(), Error> {
        let finish = || {
            let draft = self.draft.into_inner()?;
            draft.as_file().sync_data()?;
            draft.persist(&self.path)?;
            Ok(())
        };
        finish().map_err(Error::file(&self.path))
    }
}
