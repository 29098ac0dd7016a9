//! Parquet shards. Each batch becomes one row group.

use std::{any::Any, borrow::Cow, fs::File, sync::Arc};

use hairyo_core::MAX_RECORD_BYTES;
use parquet::{
    basic::{LogicalType, Type},
    data_type::{ByteArray, ByteArrayType, DataType, Int32Type, Int64Type},
    file::{
        properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr},
        reader::{FileReader, SerializedFileReader},
        writer::SerializedFileWriter,
    },
};
use serde_json::{Value, value::to_raw_value};

use crate::{
    BATCH_BYTES, BATCH_RECORDS, BadRecord, Change, Edit, Error, Fields, Record,
    columns::{self, AnyColumn, Chunk, Column, Source},
    error::{NOT_UTF8, too_long},
};

/// Rows are read this many at a time, so a batch passes its size by little even when rows are large.
const STEP_ROWS: usize = 16;

/// What every batch of a shard needs to know.
struct Layout {
    text: usize,
    id: Option<usize>,
    url: Option<usize>,
    properties: WriterPropertiesPtr,
}

pub struct Reader {
    file: SerializedFileReader<File>,
    file_bytes: u64,
    layout: Arc<Layout>,
    next_group: usize,
    sources: Vec<Box<dyn Source>>,
    rows_left_in_group: usize,
    next_row: u64,
}

impl Reader {
    pub fn new(file: File, fields: &Fields) -> Result<Reader, Error> {
        let file_bytes = file.metadata()?.len();
        let file = SerializedFileReader::new(file)?;
        let metadata = file.metadata();
        let leaves = metadata.file_metadata().schema_descr().columns();
        let find =
            |path: &String| leaves.iter().position(|leaf| leaf.max_rep_level() == 0 && leaf.path().string() == *path);
        let mut texts = fields.text_field.iter().filter_map(find);
        // Arrow gives a column of nothing but nulls no string type.
        let text = (texts.clone().find(|&text| leaves[text].physical_type() == Type::BYTE_ARRAY))
            .or_else(|| texts.find(|&text| leaves[text].logical_type_ref() == Some(&LogicalType::Unknown)));
        let text = text.ok_or_else(|| Error::NoField {
            wanted: fields.text_field.clone(),
            found: leaves.iter().map(|leaf| leaf.path().string()).collect(),
        })?;
        if leaves.iter().filter(|leaf| leaf.path() == leaves[text].path()).count() > 1 {
            return Err(Error::Malformed("two columns have the text field's name"));
        }
        let mut properties = WriterProperties::builder()
            .set_key_value_metadata(metadata.file_metadata().key_value_metadata().cloned())
            .set_column_dictionary_enabled(leaves[text].path().clone(), false)
            .set_column_statistics_enabled(leaves[text].path().clone(), EnabledStatistics::None);
        for column in metadata.row_groups().iter().take(1).flat_map(|group| group.columns()) {
            properties = properties.set_column_compression(column.column_path().clone(), column.compression());
        }
        let [id, url] = [&fields.id_field, &fields.url_field].map(|paths| paths.iter().find_map(find));
        let layout = Arc::new(Layout { text, id, url, properties: Arc::new(properties.build()) });
        Ok(Reader { file, file_bytes, layout, next_group: 0, sources: Vec::new(), rows_left_in_group: 0, next_row: 0 })
    }

    pub fn position(&self) -> u64 {
        let rows = self.file.metadata().file_metadata().num_rows().max(1);
        (self.file_bytes as f64 * self.next_row as f64 / rows as f64) as u64
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        let leaves = self.file.metadata().file_metadata().schema_descr().columns();
        let mut columns: Vec<Option<Box<dyn AnyColumn>>> = leaves.iter().map(|_| None).collect();
        let (mut rows, mut bytes) = (0, 0);
        while bytes < BATCH_BYTES && rows < BATCH_RECORDS {
            if self.rows_left_in_group > 0 {
                let step = STEP_ROWS.min(self.rows_left_in_group);
                for (source, column) in self.sources.iter_mut().zip(&mut columns) {
                    let (rows_read, bytes_read) = source.read(step, column)?;
                    if rows_read != step {
                        return Err(Error::Malformed("a column has fewer rows than its row group"));
                    }
                    bytes += bytes_read;
                }
                (rows, self.rows_left_in_group) = (rows + step, self.rows_left_in_group - step);
            } else if self.next_group < self.file.num_row_groups() {
                let group = self.file.get_row_group(self.next_group)?;
                self.next_group += 1;
                self.rows_left_in_group = group.metadata().num_rows() as usize;
                self.sources.clear();
                for (index, leaf) in leaves.iter().enumerate() {
                    self.sources.push(columns::source(group.get_column_reader(index)?, leaf.clone()));
                }
            } else {
                break;
            }
        }
        let (first_row, layout) = (self.next_row, self.layout.clone());
        self.next_row += rows as u64;
        Ok((rows > 0).then(|| Batch { first_row, rows, columns: columns.into_iter().flatten().collect(), layout }))
    }

    pub fn writer(&self, file: File) -> Result<Writer, Error> {
        let schema = self.file.metadata().file_metadata().schema_descr().root_schema_ptr();
        Ok(Writer(SerializedFileWriter::new(file, schema, self.layout.properties.clone())?))
    }
}

pub struct Batch {
    pub first_row: u64,
    pub(crate) rows: usize,
    columns: Vec<Box<dyn AnyColumn>>,
    layout: Arc<Layout>,
}

impl Batch {
    fn column<T: DataType>(&self, index: Option<usize>) -> Option<&Column<T>> {
        (&*self.columns[index?] as &dyn Any).downcast_ref()
    }

    /// Each row's value, if the column holds strings.
    fn strings(&self, index: Option<usize>) -> impl Iterator<Item = Option<&ByteArray>> {
        let values = self.column::<ByteArrayType>(index).into_iter().flat_map(Column::rows);
        values.chain(std::iter::repeat(None)).take(self.rows)
    }

    /// Each row's id, if the id column has the type `T`.
    fn ids<T: DataType>(&self, json: impl Fn(&T::T) -> Value) -> Option<Vec<Option<Value>>> {
        Some(self.column::<T>(self.layout.id)?.rows().map(|id| id.map(&json)).collect())
    }

    pub fn records(&self) -> Vec<Result<Record<'_>, BadRecord>> {
        let ids = (self.ids::<ByteArrayType>(|id| String::from_utf8_lossy(id.data()).into()))
            .or_else(|| self.ids::<Int64Type>(|&id| id.into()))
            .or_else(|| self.ids::<Int32Type>(|&id| id.into()));
        let mut ids = ids.into_iter().flatten();
        let rows = self.strings(Some(self.layout.text)).zip(self.strings(self.layout.url));
        let records = rows.zip(self.first_row + 1..).map(|((text, url), number)| {
            let url = url.map(|url| String::from_utf8_lossy(url.data()));
            let id = ids.next().flatten().and_then(|id| to_raw_value(&id).ok()).map(Cow::Owned);
            let text = text.map(|text| match text.len() {
                ..=MAX_RECORD_BYTES => str::from_utf8(text.data()).map(Cow::Borrowed).map_err(|_| NOT_UTF8.to_owned()),
                _ => Err(too_long()),
            });
            Ok(Record { id, url, text: text.transpose().map_err(|cause| BadRecord { unit: "row", number, cause })? })
        });
        records.collect()
    }

    pub fn encode(&self, mut edits: Vec<Edit>) -> Result<Vec<Chunk>, Error> {
        let keep: Vec<bool> = edits.iter().map(|edit| !matches!(edit, Edit::Remove)).collect();
        if !keep.contains(&true) {
            return Ok(Vec::new());
        }
        let Layout { text, id, properties, .. } = &*self.layout;
        let chunks = self.columns.iter().enumerate().map(|(index, column)| {
            let edited = |row: usize, old: &ByteArray| {
                let new = match &mut edits[row] {
                    Edit::Change(change) if index == *text => change.text.take(),
                    Edit::Change(Change { other, .. }) => str::from_utf8(old.data()).ok().and_then(other),
                    _ => None,
                };
                new.map_or_else(|| old.clone(), |new| new.into_bytes().into())
            };
            // A decimal can be stored as bytes too.
            let is_text = |strings: &&Column<ByteArrayType>| {
                strings.descriptor.type_precision() <= 0 && (Some(index) != *id || index == *text)
            };
            match self.column(Some(index)).filter(is_text) {
                Some(strings) => strings.encode_with(&keep, properties, edited),
                None => column.encode(&keep, properties),
            }
        });
        Ok(chunks.collect::<Result<_, _>>()?)
    }
}

pub struct Writer(SerializedFileWriter<File>);

impl Writer {
    pub fn write(&mut self, chunks: Vec<Chunk>) -> Result<(), Error> {
        if !chunks.is_empty() {
            let mut group = self.0.next_row_group()?;
            for Chunk(bytes, closed) in chunks {
                group.append_column(&bytes, closed)?;
            }
            group.close()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), Error> {
        self.0.close()?;
        Ok(())
    }
}
