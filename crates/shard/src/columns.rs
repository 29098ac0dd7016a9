//! Parquet leaf columns as they are stored: values, with definition and repetition levels.
//!
//! Copying at this level keeps every physical type, logical type and nesting exactly, which a trip through Arrow
//! does not (INT96, for one).

use std::any::Any;

use bytes::Bytes;
use parquet::{
    column::{
        reader::{ColumnReader, ColumnReaderImpl},
        writer::{ColumnCloseResult, get_column_writer, get_typed_column_writer},
    },
    data_type::{AsBytes, DataType},
    errors::Result,
    file::{
        properties::WriterPropertiesPtr,
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};

/// One column of one row group, encoded and compressed.
pub struct Chunk(pub Bytes, pub ColumnCloseResult);

/// Some consecutive rows of a leaf column.
pub struct Column<T: DataType> {
    pub descriptor: ColumnDescPtr,
    /// The values that are not null.
    pub values: Vec<T::T>,
    /// Empty in a required column.
    pub definitions: Vec<i16>,
    /// Empty outside lists and maps.
    repetitions: Vec<i16>,
}

impl<T: DataType> Column<T> {
    /// The value, if it has one, of each row of a column that is in no list.
    pub fn rows(&self) -> impl Iterator<Item = Option<&T::T>> {
        self.slots().map(|(_, _, value)| value)
    }

    /// Each entry's definition level, repetition level and value.
    fn slots(&self) -> impl Iterator<Item = (i16, i16, Option<&T::T>)> {
        let mut values = self.values.iter();
        (0..self.definitions.len().max(self.values.len())).map(move |slot| {
            let [definition, repetition] =
                [&self.definitions, &self.repetitions].map(|levels| levels.get(slot).copied().unwrap_or(0));
            (definition, repetition, if definition == self.descriptor.max_def_level() { values.next() } else { None })
        })
    }

    /// Encodes the rows to `keep`, with each value as `value_of` its row and the old value gives it.
    pub fn encode_with(
        &self,
        keep: &[bool],
        properties: &WriterPropertiesPtr,
        mut value_of: impl FnMut(usize, &T::T) -> T::T,
    ) -> Result<Chunk> {
        let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
        let mut row = usize::MAX;
        for (definition, repetition, value) in self.slots() {
            row = row.wrapping_add(usize::from(repetition == 0));
            if keep.get(row) == Some(&true) {
                definitions.push(definition);
                repetitions.push(repetition);
                values.extend(value.map(|value| value_of(row, value)));
            }
        }
        let mut sink = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut sink));
        let mut writer =
            get_typed_column_writer::<T>(get_column_writer(self.descriptor.clone(), properties.clone(), pages));
        writer.write_batch(&values, Some(&definitions), Some(&repetitions))?;
        let closed = writer.close()?;
        Ok(Chunk(sink.into_inner()?.into(), closed))
    }
}

/// A [`Column`] of any type.
pub trait AnyColumn: Any + Send + Sync {
    fn encode(&self, keep: &[bool], properties: &WriterPropertiesPtr) -> Result<Chunk>;
}

impl<T: DataType<T: Sync>> AnyColumn for Column<T> {
    fn encode(&self, keep: &[bool], properties: &WriterPropertiesPtr) -> Result<Chunk> {
        self.encode_with(keep, properties, |_, value| value.clone())
    }
}

/// Reads one leaf column of one row group.
pub trait Source: Send {
    /// Adds up to `rows` rows to `column`, which it starts if need be. Returns the rows and the bytes added.
    fn read(&mut self, rows: usize, column: &mut Option<Box<dyn AnyColumn>>) -> Result<(usize, usize)>;
}

impl<T: DataType<T: Sync>> Source for (ColumnReaderImpl<T>, ColumnDescPtr) {
    fn read(&mut self, rows: usize, column: &mut Option<Box<dyn AnyColumn>>) -> Result<(usize, usize)> {
        let (reader, descriptor) = self;
        let column: &mut dyn Any = &mut **column.get_or_insert_with(|| {
            let descriptor = descriptor.clone();
            Box::new(Column::<T> { descriptor, values: Vec::new(), definitions: Vec::new(), repetitions: Vec::new() })
        });
        let Column::<T> { values, definitions, repetitions, .. } =
            column.downcast_mut().expect("a column has one type in every row group");
        let before = values.len();
        let (rows, _, levels) = reader.read_records(rows, Some(definitions), Some(repetitions), values)?;
        Ok((rows, levels + values[before..].iter().map(|value| value.as_bytes().len()).sum::<usize>()))
    }
}

pub fn source(reader: ColumnReader, descriptor: ColumnDescPtr) -> Box<dyn Source> {
    match reader {
        ColumnReader::BoolColumnReader(reader) => Box::new((reader, descriptor)),
        ColumnReader::Int32ColumnReader(reader) => Box::new((reader, descriptor)),
        ColumnReader::Int64ColumnReader(reader) => Box::new((reader, descriptor)),
        ColumnReader::Int96ColumnReader(reader) => Box::new((reader, descriptor)),
        ColumnReader::FloatColumnReader(reader) => Box::new((reader, descriptor)),
        ColumnReader::DoubleColumnReader(reader) => Box::new((reader, descriptor)),
        ColumnReader::ByteArrayColumnReader(reader) => Box::new((reader, descriptor)),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => Box::new((reader, descriptor)),
    }
}
