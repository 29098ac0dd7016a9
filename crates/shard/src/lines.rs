//! JSON Lines shards.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    ops::Range,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use hairyo_core::MAX_RECORD_BYTES;
use serde_json::value::RawValue;

use crate::{
    BATCH_BYTES, BATCH_RECORDS, BadRecord, Edit, Error, Fields, Record,
    compression::{Block, Codec, decompress},
    error::{NOT_UTF8, too_long},
    json::{Object, Text},
};

pub struct Reader {
    /// The same open file as the one behind `lines`, to ask for its position.
    file: File,
    lines: BufReader<Box<dyn Read + Send>>,
    codec: Codec,
    fields: Fields,
    next_line: u64,
    next_row: u64,
}

impl Reader {
    pub fn new(file: BufReader<File>, fields: &Fields) -> Result<Reader, Error> {
        let twin = file.get_ref().try_clone()?;
        let (codec, bytes) = decompress(file)?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let lines = BufReader::with_capacity(1 << 16, Box::new(text) as Box<dyn Read + Send>);
        Ok(Reader { file: twin, lines, codec, fields: fields.clone(), next_line: 1, next_row: 0 })
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }

    pub fn position(&self) -> u64 {
        (&self.file).stream_position().unwrap_or(0)
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        let (mut bytes, mut lines) = (Vec::new(), Vec::new());
        while bytes.len() < BATCH_BYTES && lines.len() < BATCH_RECORDS {
            let (start, number) = (bytes.len(), self.next_line);
            let at_line =
                |error: io::Error| io::Error::new(error.kind(), format!("cannot read line {number}: {error}"));
            let length =
                (&mut self.lines).take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut bytes).map_err(at_line)?;
            self.next_line += 1;
            if length == 0 {
                break;
            } else if length > MAX_RECORD_BYTES {
                if !bytes.ends_with(b"\n") {
                    self.lines.skip_until(b'\n').map_err(at_line)?;
                }
                bytes.truncate(start);
                lines.push((number, None));
            } else if bytes[start..].trim_ascii().is_empty() {
                bytes.truncate(start);
            } else {
                lines.push((number, Some(start..start + bytes[start..].trim_ascii_end().len())));
            }
        }
        let batch = Batch { bytes, lines, first_row: self.next_row, codec: self.codec, fields: self.fields.clone() };
        self.next_row += batch.lines.len() as u64;
        if batch.first_row == 0 {
            batch.check_shape()?;
        }
        Ok((!batch.lines.is_empty()).then_some(batch))
    }
}

pub struct Batch {
    pub first_row: u64,
    bytes: Vec<u8>,
    /// Each record's line number and bytes. One that is too long has none.
    lines: Vec<(u64, Option<Range<usize>>)>,
    codec: Codec,
    fields: Fields,
}

impl Batch {
    /// Each record's line number and line.
    pub fn lines(&self) -> impl Iterator<Item = (u64, Result<&str, String>)> {
        self.lines.iter().map(|(number, place)| {
            let bytes = place.clone().map(|place| &self.bytes[place]).ok_or_else(too_long);
            (*number, bytes.and_then(|bytes| str::from_utf8(bytes).map_err(|_| NOT_UTF8.to_owned())))
        })
    }

    /// Tells a wrong field name, or a file that is no JSON Lines, from a few bad records.
    fn check_shape(&self) -> Result<(), Error> {
        let objects = || self.lines().filter_map(|(_, line)| Object::parse(line.ok()?).ok());
        let wanted = &self.fields.text_field;
        let is_text = |value: &RawValue| value.get().starts_with(['"', 'n']);
        match objects().next() {
            _ if self.bytes.starts_with(b"[") => {
                Err(Error::Malformed("this is a JSON array, not JSON Lines; convert it, for example with jq -c '.[]'"))
            }
            Some(first)
                if objects().all(|object| object.get(wanted).is_ok_and(|value| !value.is_some_and(is_text))) =>
            {
                Err(Error::NoField { wanted: wanted.clone(), found: first.paths(3) })
            }
            _ => Ok(()),
        }
    }

    fn text_of<'a>(&self, object: &Object<'a>) -> Result<&'a RawValue, String> {
        let field = &self.fields.text_field;
        object.get(field)?.ok_or_else(|| format!("the record has no field `{field}`"))
    }

    fn record<'a>(&self, line: &'a str) -> Result<Record<'a>, String> {
        let object = Object::parse(line)?;
        let (raw, field) = (self.text_of(&object)?.get(), &self.fields.text_field);
        let text = serde_json::from_str::<Option<Text>>(raw).map_err(|_| match raw.starts_with('"') {
            true => format!("the field `{field}` holds half of a surrogate pair"),
            false => format!("the field `{field}` is not a string"),
        })?;
        let id = object.get(&self.fields.id_field).ok().flatten().filter(|id| id.get() != "null");
        Ok(Record { id: id.map(Cow::Borrowed), text: text.map(|text| text.0) })
    }

    pub fn records(&self) -> Vec<Result<Record<'_>, BadRecord>> {
        let record = |(number, line): (u64, Result<_, String>)| {
            line.and_then(|line| self.record(line)).map_err(|cause| BadRecord { unit: "line", number, cause })
        };
        self.lines().map(record).collect()
    }

    pub fn encode(&self, edits: Vec<Edit>) -> Result<Block, Error> {
        let mut out = Vec::with_capacity(self.bytes.len());
        for ((_, line), edit) in self.lines().zip(edits).filter(|(_, edit)| !matches!(edit, Edit::Remove)) {
            let line = line.map_err(io::Error::other)?;
            if let Edit::Replace(text) = edit {
                let old = Object::parse(line).and_then(|object| self.text_of(&object)).map_err(io::Error::other)?.get();
                let start = old.as_ptr().addr() - line.as_ptr().addr();
                out.extend_from_slice(&line.as_bytes()[..start]);
                serde_json::to_writer(&mut out, &text).map_err(io::Error::from)?;
                out.extend_from_slice(&line.as_bytes()[start + old.len()..]);
            } else {
                out.extend_from_slice(line.as_bytes());
            }
            out.push(b'\n');
        }
        Ok(Block::new(out, self.codec)?)
    }
}
