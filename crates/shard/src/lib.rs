//! Reads and writes Parquet and JSON Lines shards, and reads WET files.
//!
//! A [`Reader`] cuts a shard into [`Batch`]es. Any thread can then parse a batch into [`Record`]s and, given an
//! [`Edit`] for each, encode it again. A [`Writer`] takes the encoded batches in order. Only the reader and the
//! writer are serial, so one large file keeps every core busy. Whatever is not edited passes through unchanged.

mod audit;
mod columns;
mod compression;
mod error;
mod examples;
mod find;
mod input;
mod json;
mod lines;
mod table;
mod wet;

use std::{borrow::Cow, fs::File, path::Path};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

pub use audit::{AuditRow, AuditWriter, read_audit, read_said};
pub use error::{BadRecord, Error, NOT_UTF8};
pub use examples::read_examples;
pub use find::{FindError, Shard, find};
use input::Input;
pub use input::{STANDARD, ending};

/// A batch ends with the record that takes it past this size. It does not depend on the number of threads, and so
/// neither do the bytes of the output.
const BATCH_BYTES: usize = 2 << 20;
/// A batch of tiny records ends here instead.
const BATCH_RECORDS: usize = 16_384;

/// A stream that expands to this much without a record ending is refused, and not read on.
const MAX_SKIPPED_BYTES: u64 = 1 << 30;

/// Where a record keeps its text, its id and its URL. Of each list, the first that is there counts. Dots lead into
/// nested fields.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The text, which every record must have. A shard uses one of them throughout.
    #[serde(deserialize_with = "one_or_more")]
    pub text_field: Vec<String>,
    /// The id, which a record may lack.
    #[serde(deserialize_with = "one_or_more")]
    pub id_field: Vec<String>,
    /// The URL, which a record may lack.
    #[serde(deserialize_with = "one_or_more")]
    pub url_field: Vec<String>,
}

impl Fields {
    /// A text field, and no others.
    pub fn only(text_field: &str) -> Fields {
        Fields { text_field: vec![text_field.into()], id_field: Vec::new(), url_field: Vec::new() }
    }
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a field's name, or a list of names")]
    enum Names {
        One(String),
        More(Vec<String>),
    }
    match Names::deserialize(deserializer)? {
        Names::One(name) => Ok(vec![name]),
        Names::More(names) if names.is_empty() => Err(serde::de::Error::invalid_length(0, &"at least one name")),
        Names::More(names) => Ok(names),
    }
}

/// A record's text, id and URL.
#[derive(Debug)]
pub struct Record<'a> {
    /// The id as JSON, whatever its type.
    pub id: Option<Cow<'a, RawValue>>,
    /// Where it is from.
    pub url: Option<Cow<'a, str>>,
    /// `None` for a null.
    pub text: Option<Cow<'a, str>>,
}

impl Record<'_> {
    /// Its text, which is empty for a null.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }
}

/// What to do with a record.
pub enum Edit {
    /// Write it as it is.
    Keep,
    /// Write it with other strings.
    Change(Change),
    /// Leave it out.
    Remove,
}

/// A record's new strings.
pub struct Change {
    /// Its text, unless that stays.
    pub text: Option<String>,
    /// Gives what replaces any other string of it, at any depth, unless that stays. It is not asked about the id.
    pub other: Rewrite,
}

/// Gives a string's replacement, unless it stays.
pub type Rewrite = Box<dyn Fn(&str) -> Option<String>>;

/// Reads one shard.
pub enum Reader {
    /// JSON Lines, plain or compressed.
    Lines(lines::Reader),
    /// Parquet.
    Table(table::Reader),
}

impl Reader {
    /// Opens a shard, or [`STANDARD`] input. Its first bytes tell its format and its compression.
    pub fn open(path: &Path, fields: &Fields) -> Result<Reader, Error> {
        Ok(match input::open(path)? {
            Input::Parquet(file) => Reader::Table(table::Reader::new(file, fields)?),
            Input::Stream(file, bytes) => Reader::Lines(lines::Reader::new(file, bytes, fields)?),
        })
    }

    /// The next batch, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        Ok(match self {
            Reader::Lines(reader) => reader.next_batch()?.map(Batch::Lines),
            Reader::Table(reader) => reader.next_batch()?.map(Batch::Table),
        })
    }

    /// About how many of the file's bytes have been read.
    pub fn position(&self) -> u64 {
        match self {
            Reader::Lines(reader) => reader.position(),
            Reader::Table(reader) => reader.position(),
        }
    }

    /// A writer of this shard's format, compression and schema.
    pub fn writer(&self, file: File) -> Result<Writer, Error> {
        Ok(match self {
            Reader::Lines(reader) => Writer::Lines(compression::Writer::new(file, reader.codec())?),
            Reader::Table(reader) => Writer::Table(Box::new(reader.writer(file)?)),
        })
    }
}

/// Consecutive records of a shard.
pub enum Batch {
    /// From JSON Lines.
    Lines(lines::Batch),
    /// From Parquet.
    Table(table::Batch),
}

impl Batch {
    /// Its records, in order.
    pub fn records(&self) -> Vec<Result<Record<'_>, BadRecord>> {
        match self {
            Batch::Lines(batch) => batch.records(),
            Batch::Table(batch) => batch.records(),
        }
    }

    /// The index in the shard, from 0, of its first record.
    pub fn first_row(&self) -> u64 {
        match self {
            Batch::Lines(batch) => batch.first_row,
            Batch::Table(batch) => batch.first_row,
        }
    }

    /// How many records it has.
    pub fn rows(&self) -> usize {
        match self {
            Batch::Lines(batch) => batch.lines.len(),
            Batch::Table(batch) => batch.rows,
        }
    }

    /// Says that the record at `index` is bad, and where in the file it is.
    pub fn bad(&self, index: usize, cause: String) -> BadRecord {
        match self {
            Batch::Lines(batch) => BadRecord { unit: batch.unit, number: batch.lines[index].0, cause },
            Batch::Table(batch) => BadRecord { unit: "row", number: batch.first_row + index as u64 + 1, cause },
        }
    }

    /// Applies one edit to each record, and compresses the result.
    pub fn encode(&self, edits: Vec<Edit>) -> Result<Encoded, Error> {
        Ok(match self {
            Batch::Lines(batch) => Encoded::Lines(batch.encode(edits)?),
            Batch::Table(batch) => Encoded::Table(batch.encode(edits)?),
        })
    }
}

/// A batch that is ready for its shard's [`Writer`].
pub enum Encoded {
    /// For JSON Lines.
    Lines(compression::Block),
    /// For Parquet.
    Table(Vec<columns::Chunk>),
}

/// Writes one shard.
pub enum Writer {
    /// JSON Lines, plain or compressed.
    Lines(compression::Writer),
    /// Parquet.
    Table(Box<table::Writer>),
}

impl Writer {
    /// Appends a batch.
    ///
    /// # Panics
    /// If the batch is from a shard of another format.
    pub fn write(&mut self, batch: Encoded) -> Result<(), Error> {
        match (self, batch) {
            (Writer::Lines(writer), Encoded::Lines(block)) => Ok(writer.write(block)?),
            (Writer::Table(writer), Encoded::Table(chunks)) => writer.write(chunks),
            _ => panic!("a batch went to the writer of another shard"),
        }
    }

    /// Ends the shard.
    pub fn finish(self) -> Result<(), Error> {
        match self {
            Writer::Lines(writer) => Ok(writer.finish()?),
            Writer::Table(writer) => writer.finish(),
        }
    }
}
