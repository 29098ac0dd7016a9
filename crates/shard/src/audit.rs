//! The audit table: what was decided about each input record, without its text.

use std::{fs::File, path::Path, sync::Arc};

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, ListArray, RecordBatch, StringArray, UInt32Array, UInt64Array,
    builder::{ListBuilder, StringBuilder},
    cast::AsArray,
    types::{Float32Type, UInt32Type, UInt64Type},
};
use hairyo_core::{Decision, Label, Labels, PerLabel, Said, SpanType};
use parquet::{
    arrow::{ArrowWriter, ProjectionMask, arrow_reader::ParquetRecordBatchReaderBuilder},
    basic::Compression,
    errors::ParquetError,
    file::{metadata::KeyValue, properties::WriterProperties},
};

use crate::Error;

const VERSION: (&str, &str) = ("hairyo_audit_version", "1");
/// The columns that hold a [`Said`], in the order of its scores and its answers.
const SCORES: [&str; 3] = ["svc_score", "lightgbm_score", "score"];
const ANSWERS: [&str; 2] = ["svc_drops", "lightgbm_drops"];

/// One record's row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AuditRow {
    /// Its index in its shard, from 0.
    pub row: u64,
    /// Its id, if it has one.
    pub id: Option<String>,
    /// What became of it, and what each stage said.
    pub said: Said,
    /// The length of its text in code points.
    pub characters: u64,
    /// Its labels. `lgbt` is not written.
    pub labels: Labels,
    /// Its scores. That of `lgbt` is not written.
    pub scores: PerLabel<f32>,
    /// How many spans of each type it has.
    pub spans: [u32; SpanType::ALL.len()],
    /// If masking changed its URL, the hashes by which a block list still finds it.
    pub url_keys: Vec<u64>,
}

/// The `decision` and `stage` columns of each outcome.
const OUTCOMES: [(Decision, bool, &str, &str); 5] = [
    (Decision::Kept, false, "kept", "prefilter"),
    (Decision::Kept, true, "kept", "classify"),
    (Decision::Dropped, true, "dropped", "classify"),
    (Decision::Blocked, false, "dropped", "block"),
    (Decision::Bad, false, "bad", "read"),
];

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
            .set_max_row_group_row_count(Some(1 << 15))
            .set_key_value_metadata(Some(vec![KeyValue::new(VERSION.0.into(), VERSION.1.to_owned())]));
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

fn scpi() -> impl Iterator<Item = Label> {
    Label::ALL.into_iter().filter(|label| label.is_scpi())
}

fn table(shard: &str, rows: &[AuditRow]) -> Result<RecordBatch, ParquetError> {
    let strings = |value: &dyn Fn(&AuditRow) -> Option<&str>| Arc::new(rows.iter().map(value).collect::<StringArray>());
    let counts = |value: fn(&AuditRow) -> u64| Arc::new(UInt64Array::from_iter_values(rows.iter().map(value)));
    let scores = |value: &dyn Fn(&AuditRow) -> f32| Arc::new(Float32Array::from_iter_values(rows.iter().map(value)));
    let outcome =
        |row: &AuditRow| OUTCOMES.iter().find(|known| (known.0, known.1) == (row.said.decision, row.said.has_name));
    let mut labels = ListBuilder::new(StringBuilder::new());
    for row in rows {
        labels.append_value(row.labels.iter().filter(|label| label.is_scpi()).map(|label| Some(label.to_string())));
    }
    let mut columns: Vec<(String, ArrayRef)> = vec![
        ("file".into(), Arc::new(StringArray::from_iter_values(rows.iter().map(|_| shard)))),
        ("row".into(), counts(|row| row.row)),
        ("id".into(), strings(&|row| row.id.as_deref())),
        ("decision".into(), strings(&|row| Some(outcome(row)?.2))),
        ("stage".into(), strings(&|row| Some(outcome(row)?.3))),
        ("characters".into(), counts(|row| row.characters)),
        ("labels".into(), Arc::new(labels.finish())),
    ];
    for (index, name) in SCORES.into_iter().enumerate() {
        columns.push((name.into(), scores(&|row| row.said.scores[index])));
    }
    for (index, name) in ANSWERS.into_iter().enumerate() {
        columns.push((name.into(), Arc::new(BooleanArray::from_iter(rows.iter().map(|row| row.said.drops[index])))));
    }
    for label in scpi() {
        columns.push((format!("score_{label}"), scores(&|row| row.scores[label as usize])));
    }
    for kind in SpanType::ALL {
        let counts = UInt32Array::from_iter_values(rows.iter().map(|row| row.spans[kind as usize]));
        columns.push((format!("spans_{kind}"), Arc::new(counts)));
    }
    let keys = rows.iter().map(|row| Some(row.url_keys.iter().copied().map(Some)));
    columns.push(("url_keys".into(), Arc::new(ListArray::from_iter_primitive::<UInt64Type, _, _>(keys))));
    let columns = columns.into_iter().map(|(name, column)| (name.clone(), column, name == "id"));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

const DAMAGED: Error = Error::Malformed("not an audit table of format version 1");

fn batches(
    path: &Path,
    columns: Option<&[&str]>,
) -> Result<impl Iterator<Item = Result<RecordBatch, Error>> + use<>, Error> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?.with_batch_size(8192);
    if builder.schema().metadata().get(VERSION.0).is_none_or(|version| version != VERSION.1) {
        return Err(DAMAGED);
    }
    let mask = columns.map(|names| ProjectionMask::columns(builder.parquet_schema(), names.iter().copied()));
    let reader = builder.with_projection(mask.unwrap_or_else(ProjectionMask::all)).build()?;
    Ok(reader.map(|batch| Ok(batch.map_err(ParquetError::from)?)))
}

fn said(batch: &RecordBatch) -> Option<Vec<Said>> {
    let strings = |name| batch.column_by_name(name)?.as_string_opt::<i32>();
    let [svc, trees, cascade] = SCORES.map(|name| batch.column_by_name(name)?.as_primitive_opt::<Float32Type>());
    let [svc_drops, trees_drop] = ANSWERS.map(|name| batch.column_by_name(name)?.as_boolean_opt());
    let (decisions, stages, scores, drops) =
        (strings("decision")?, strings("stage")?, [svc?, trees?, cascade?], [svc_drops?, trees_drop?]);
    let row = |at: usize| {
        let &(decision, has_name, ..) =
            OUTCOMES.iter().find(|known| known.2 == decisions.value(at) && known.3 == stages.value(at))?;
        Some(Said {
            decision,
            has_name,
            scores: scores.map(|column| column.value(at)),
            drops: drops.map(|column| column.value(at)),
        })
    };
    (0..batch.num_rows()).map(row).collect()
}

/// What was said of each record of an audit table, some at a time. It reads only those columns.
pub fn read_said(path: &Path) -> Result<impl Iterator<Item = Result<Vec<Said>, Error>> + use<>, Error> {
    let columns = [&["decision", "stage"][..], &SCORES, &ANSWERS].concat();
    Ok(batches(path, Some(&columns))?.map(|batch| said(&batch?).ok_or(DAMAGED)))
}

fn rows(batch: &RecordBatch) -> Option<Vec<AuditRow>> {
    let column = |name: &str| batch.column_by_name(name);
    let mut rows: Vec<AuditRow> =
        said(batch)?.into_iter().map(|said| AuditRow { said, ..AuditRow::default() }).collect();
    let [numbers, characters] = ["row", "characters"].map(|name| column(name)?.as_primitive_opt::<UInt64Type>());
    let [labels, keys] = ["labels", "url_keys"].map(|name| column(name)?.as_list_opt::<i32>());
    for ((at, row), id) in rows.iter_mut().enumerate().zip(column("id")?.as_string_opt::<i32>()?) {
        (row.row, row.id, row.characters) = (numbers?.value(at), id.map(String::from), characters?.value(at));
        let names: Vec<String> = labels?.value(at).as_string_opt::<i32>()?.iter().flatten().map(String::from).collect();
        row.labels = names.try_into().ok()?;
        row.url_keys = keys?.value(at).as_primitive_opt::<UInt64Type>()?.values().to_vec();
    }
    for label in scpi() {
        let scores = column(&format!("score_{label}"))?.as_primitive_opt::<Float32Type>()?.values();
        rows.iter_mut().zip(scores).for_each(|(row, &score)| row.scores[label as usize] = score);
    }
    for kind in SpanType::ALL {
        let counts = column(&format!("spans_{kind}"))?.as_primitive_opt::<UInt32Type>()?.values();
        rows.iter_mut().zip(counts).for_each(|(row, &count)| row.spans[kind as usize] = count);
    }
    Some(rows)
}

/// The rows of an audit table.
pub fn read_audit(path: &Path) -> Result<impl Iterator<Item = Result<AuditRow, Error>> + use<>, Error> {
    Ok(batches(path, None)?.flat_map(|batch| match batch.and_then(|batch| rows(&batch).ok_or(DAMAGED)) {
        Ok(rows) => rows.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}
