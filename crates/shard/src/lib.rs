//! Reads and writes Parquet and JSON Lines shards.
//!
//! A [`Reader`] cuts a shard into [`Batch`]es. Any thread can then parse a batch into [`Record`]s and, given an
//! [`Edit`] for each, encode it again. A [`Writer`] takes the encoded batches in order. Only the reader and the
//! writer are serial, so one large file keeps every core busy. Whatever is not the text passes through unchanged.

mod audit;
mod columns;
mod compression;
mod error;
mod examples;
mod find;
mod json;
mod lines;
mod table;

use std::{
    borrow::Cow,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use serde::Deserialize;
use serde_json::value::RawValue;

pub use audit::{AuditRow, AuditWriter};
pub use error::{BadRecord, Error, NOT_UTF8};
pub use examples::read_examples;
pub use find::{FindError, Shard, find};

/// A batch ends with the record that takes it past this size. It does not depend on the number of threads, and so
/// neither do the bytes of the output.
const BATCH_BYTES: usize = 2 << 20;
/// A batch of tiny records ends here instead.
const BATCH_RECORDS: usize = 16_384;

/// Where a record keeps its text and its id. Dots lead into nested fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The text, which every record must have.
    pub text_field: String,
    /// The id, which a record may lack.
    pub id_field: String,
}

/// A record's text and id.
#[derive(Debug)]
pub struct Record<'a> {
    /// The id as JSON, whatever its type.
    pub id: Option<Cow<'a, RawValue>>,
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
#[derive(Debug)]
pub enum Edit {
    /// Write it as it is.
    Keep,
    /// Write it with this text.
    Replace(String),
    /// Leave it out.
    Remove,
}

/// Reads one shard.
pub enum Reader {
    /// JSON Lines, plain or compressed.
    Lines(lines::Reader),
    /// Parquet.
    Table(table::Reader),
}

fn is_parquet(file: &mut BufReader<File>, path: &Path) -> Result<bool, Error> {
    // A file that is named Parquet but is not must fail as a shard, not as lines of bad JSON.
    Ok(file.fill_buf()?.starts_with(b"PAR1") || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("parquet")))
}

impl Reader {
    /// Opens a shard. Its first bytes tell its format and its compression.
    pub fn open(path: &Path, fields: &Fields) -> Result<Reader, Error> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        Ok(match is_parquet(&mut file, path)? {
            true => Reader::Table(table::Reader::new(file.into_inner(), fields)?),
            false => Reader::Lines(lines::Reader::new(file, fields)?),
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
