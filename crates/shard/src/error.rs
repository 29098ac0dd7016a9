use std::io;

/// Why a whole shard cannot be read or written. No message holds any of a record's values.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file system or a decompressor failed.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The Parquet library failed.
    #[error("{0}")]
    Parquet(#[from] parquet::errors::ParquetError),
    /// The shard has no such text field.
    #[error("there is no string field {}; the fields are {}", list(wanted, " or "), list(found, ", "))]
    NoField {
        /// The fields that were asked for.
        wanted: Vec<String>,
        /// The fields that exist.
        found: Vec<String>,
    },
    /// It is not a shard at all, or its parts do not fit together.
    #[error("{0}")]
    Malformed(&'static str),
    /// A file of labelled examples has a bad one.
    #[error(transparent)]
    Record(#[from] BadRecord),
}

fn list(fields: &[String], between: &str) -> String {
    fields.iter().map(|field| format!("`{}`", field.escape_debug())).collect::<Vec<_>>().join(between)
}

/// A record that cannot be judged. The rest of its shard can.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{unit} {number}: {cause}")]
pub struct BadRecord {
    /// `line`, `row` or `record`.
    pub unit: &'static str,
    /// Which one, counted from 1.
    pub number: u64,
    /// What is wrong with it.
    pub cause: String,
}

/// The cause given for text in another encoding.
pub const NOT_UTF8: &str = "the text is not UTF-8; convert the file, for example with iconv -f CP932 -t UTF-8";

pub(crate) fn endless() -> io::Error {
    io::Error::other(format!("no record ends within the limit of {} GiB", crate::MAX_SKIPPED_BYTES >> 30))
}

pub(crate) fn too_long() -> String {
    format!("the record is longer than the limit of {} MiB", hairyo_core::MAX_RECORD_BYTES >> 20)
}
