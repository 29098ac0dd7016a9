//! The audit table: what was decided about each input record, without its text.

use std::{fs::File, sync::Arc};

use arrow_array::{
    ArrayRef, Float32Array, RecordBatch, StringArray, UInt32Array, UInt64Array,
    builder::{ListBuilder, StringBuilder},
};
use hairyo_core::{Label, Labels, PerLabel, SpanType};
use parquet::{
    arrow::ArrowWriter,
    basic::Compression,
    errors::ParquetError,
    file::{metadata::KeyValue, properties::WriterProperties},
};

use crate::Error;

const VERSION: &str = "1";

/// One record's row.
#[derive(Clone, Debug, Default)]
pub struct AuditRow {
    /// Its index in its shard, from 0.
    pub row: u64,
    /// Its id, if it has one.
    pub id: Option<String>,
    /// `kept`, `dropped` or `bad`.
    pub decision: &'static str,
    /// The stage that settled it.
    pub stage: &'static str,
    /// The length of its text in code points.
    pub characters: u64,
    /// Its labels. `lgbt` is not written.
    pub labels: Labels,
    /// Its scores. That of `lgbt` is not written.
    pub scores: PerLabel<f32>,
    /// How many spans of each type it has.
    pub spans: [u32; SpanType::ALL.len()],
}

/// Writes one shard's audit table.
pub struct AuditWriter {
    shard: String,
    writer: ArrowWriter<File>,
}

impl AuditWriter {
    /// Starts the table for the shard of this name.
    pub fn new(file: File, shard: &str) -> Result<AuditWriter, Error> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_max_row_group_row_count(Some(1 << 17))
            .set_key_value_metadata(Some(vec![KeyValue::new("hairyo_audit_version".into(), VERSION.to_owned())]));
        let writer = ArrowWriter::try_new(file, table(shard, &[])?.schema(), Some(properties.build()))?;
        Ok(AuditWriter { shard: shard.to_owned(), writer })
    }

    /// Appends rows.
    pub fn write(&mut self, rows: &[AuditRow]) -> Result<(), Error> {
        Ok(self.writer.write(&table(&self.shard, rows)?)?)
    }

    /// Ends the table.
    pub fn finish(self) -> Result<(), Error> {
        self.writer.close()?;
        Ok(())
    }
}

fn table(shard: &str, rows: &[AuditRow]) -> Result<RecordBatch, ParquetError> {
    let strings = |value: &dyn Fn(&AuditRow) -> Option<&str>| Arc::new(rows.iter().map(value).collect::<StringArray>());
    let counts = |value: fn(&AuditRow) -> u64| Arc::new(UInt64Array::from_iter_values(rows.iter().map(value)));
    let mut labels = ListBuilder::new(StringBuilder::new());
    for row in rows {
        labels.append_value(row.labels.iter().filter(|label| label.is_scpi()).map(|label| Some(label.to_string())));
    }
    let mut columns: Vec<(String, ArrayRef)> = vec![
        ("file".into(), Arc::new(StringArray::from_iter_values(rows.iter().map(|_| shard)))),
        ("row".into(), counts(|row| row.row)),
        ("id".into(), strings(&|row| row.id.as_deref())),
        ("decision".into(), strings(&|row| Some(row.decision))),
        ("stage".into(), strings(&|row| Some(row.stage))),
        ("characters".into(), counts(|row| row.characters)),
        ("labels".into(), Arc::new(labels.finish())),
    ];
    for label in Label::ALL.into_iter().filter(|label| label.is_scpi()) {
        let scores = Float32Array::from_iter_values(rows.iter().map(|row| row.scores[label as usize]));
        columns.push((format!("score_{label}"), Arc::new(scores)));
    }
    for kind in SpanType::ALL {
        let counts = UInt32Array::from_iter_values(rows.iter().map(|row| row.spans[kind as usize]));
        columns.push((format!("spans_{kind}"), Arc::new(counts)));
    }
    let columns = columns.into_iter().map(|(name, column)| (name.clone(), column, name == "id"));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}
