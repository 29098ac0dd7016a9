//! JSON Lines shards, and WET files as such.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, BufRead, Read, Seek},
    ops::Range,
    sync::Arc,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use hairyo_core::MAX_RECORD_BYTES;
use serde_json::value::RawValue;

use crate::{
    BATCH_BYTES, BATCH_RECORDS, BadRecord, Change, Edit, Error, Fields, MAX_SKIPPED_BYTES, Record,
    compression::{Block, Codec, decompress},
    error::{NOT_UTF8, endless, too_long},
    input::peek,
    json::{self, Object},
    wet,
};

/// A record's number in its file, and its line among a batch's bytes or why it has none.
type Line = (u64, Result<Range<usize>, String>);

pub struct Reader {
    /// The same open file as the one behind `source`, to ask for its position.
    file: File,
    source: Box<dyn BufRead + Send>,
    is_wet: bool,
    codec: Codec,
    /// After the first batch, it has only the text field that this shard uses.
    fields: Arc<Fields>,
    next_number: u64,
    next_row: u64,
}

impl Reader {
    pub fn new(file: File, bytes: Box<dyn BufRead + Send>, fields: &Fields) -> Result<Reader, Error> {
        let (codec, bytes) = decompress(bytes)?;
        let (start, source) = peek(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))?;
        let (is_wet, fields) = (start.starts_with(b"WARC/"), Arc::new(fields.clone()));
        Ok(Reader { file, source, is_wet, codec, fields, next_number: 1, next_row: 0 })
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }

    pub fn position(&self) -> u64 {
        (&self.file).stream_position().unwrap_or(0)
    }

    /// Adds the next line that is not blank to `bytes`.
    fn next_line(&mut self, bytes: &mut Vec<u8>) -> io::Result<Option<Line>> {
        let (start, mut source) = (bytes.len(), (&mut self.source).take(MAX_SKIPPED_BYTES));
        loop {
            // Line by line, a file of nothing else would take long to refuse.
            let blank = source.fill_buf()?.iter().take_while(|&&byte| byte == b'\n').count();
            source.consume(blank);
            self.next_number += blank as u64;
            let length = (&mut source).take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', bytes)?;
            if length > MAX_RECORD_BYTES && !bytes.ends_with(b"\n") {
                source.skip_until(b'\n')?;
            }
            // Files that were joined each bring their byte order mark.
            if bytes[start..].starts_with("\u{FEFF}".as_bytes()) {
                bytes.drain(start..start + 3);
            }
            let line = match bytes[start..].trim_ascii_end().len() {
                _ if source.limit() == 0 => return Err(endless()),
                _ if length == 0 => return Ok(None),
                _ if length > MAX_RECORD_BYTES => Some(Err(too_long())),
                length => (length > 0).then_some(Ok(start..start + length)),
            };
            self.next_number += 1;
            if !matches!(line, Some(Ok(_))) {
                bytes.truncate(start);
            }
            if let Some(line) = line {
                return Ok(Some((self.next_number - 1, line)));
            }
        }
    }

    /// Adds the next Japanese page to `bytes`.
    fn next_page(&mut self, bytes: &mut Vec<u8>) -> io::Result<Option<Line>> {
        let start = bytes.len();
        while let Some(outcome) = wet::next(&mut self.source, bytes)? {
            self.next_number += 1;
            match outcome {
                wet::Outcome::Page => return Ok(Some((self.next_number - 1, Ok(start..bytes.len())))),
                wet::Outcome::Bad(cause) => return Ok(Some((self.next_number - 1, Err(cause)))),
                wet::Outcome::Skipped => {}
            }
        }
        Ok(None)
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        let (mut bytes, mut lines, unit) = (Vec::new(), Vec::new(), if self.is_wet { "record" } else { "line" });
        while bytes.len() < BATCH_BYTES && lines.len() < BATCH_RECORDS {
            let line = if self.is_wet { self.next_page(&mut bytes) } else { self.next_line(&mut bytes) };
            let placed =
                |error: io::Error| io::Error::other(format!("cannot read {unit} {}: {error}", self.next_number));
            let Some(line) = line.map_err(placed)? else { break };
            lines.push(line);
        }
        let (first_row, codec, fields) = (self.next_row, self.codec, self.fields.clone());
        let mut batch = Batch { first_row, bytes, lines, unit, codec, fields };
        self.next_row += batch.lines.len() as u64;
        if first_row == 0 {
            self.fields =
                Arc::new(Fields { text_field: vec![batch.text_field()?.to_owned()], ..(*self.fields).clone() });
            batch.fields = self.fields.clone();
        }
        Ok((!batch.lines.is_empty()).then_some(batch))
    }
}

pub struct Batch {
    pub first_row: u64,
    bytes: Vec<u8>,
    pub(crate) lines: Vec<Line>,
    pub(crate) unit: &'static str,
    codec: Codec,
    fields: Arc<Fields>,
}

/// The first of `paths` at which `object` has something other than null.
fn first_of<'a>(object: &Object<'a>, paths: &[String]) -> Option<&'a str> {
    paths.iter().find_map(|path| object.get(path).ok().flatten().filter(|&value| value != "null"))
}

impl Batch {
    /// Each record's number and line.
    pub fn lines(&self) -> impl Iterator<Item = (u64, Result<&str, String>)> {
        self.lines.iter().map(|(number, place)| {
            (*number, place.clone().and_then(|place| str::from_utf8(&self.bytes[place]).map_err(|_| NOT_UTF8.into())))
        })
    }

    /// The first of the text fields that some record has. This tells a wrong field name, or a file that is no JSON
    /// Lines, from a few bad records.
    fn text_field(&self) -> Result<&str, Error> {
        if self.bytes.starts_with(b"[") {
            return Err(Error::Malformed(
                "this is a JSON array, not JSON Lines; convert it, for example with jq -c '.[]'",
            ));
        }
        let (wanted, objects) =
            (&self.fields.text_field, || self.lines().filter_map(|(_, line)| Object::parse(line.ok()?).ok()));
        let first_with = |start: char| {
            let is_text = |value: Option<&str>| value.is_some_and(|value| value.starts_with(start));
            wanted.iter().find(|path| objects().any(|object| object.get(path).map_or(true, is_text)))
        };
        // A field that is only ever null must not hide one that holds the text.
        match (first_with('"').or_else(|| first_with('n')), objects().next()) {
            (Some(path), _) => Ok(path),
            (None, None) => Ok(&wanted[0]),
            (None, Some(first)) => Err(Error::NoField { wanted: wanted.clone(), found: first.paths(3) }),
        }
    }

    fn text_of<'a>(&self, object: &Object<'a>) -> Result<&'a str, String> {
        let field = &self.fields.text_field[0];
        object.get(field)?.ok_or_else(|| format!("the record has no field `{field}`"))
    }

    fn record<'a>(&self, line: &'a str) -> Result<Record<'a>, String> {
        let object = Object::parse(line)?;
        let text = match self.text_of(&object)? {
            // pandas writes a missing text as NaN.
            "null" | "NaN" => None,
            raw => Some(
                json::string(raw)
                    .ok_or_else(|| format!("the field `{}` is not a string", self.fields.text_field[0]))?,
            ),
        };
        let id = first_of(&object, &self.fields.id_field).and_then(|id| serde_json::from_str::<&RawValue>(id).ok());
        let url = first_of(&object, &self.fields.url_field).and_then(json::string);
        Ok(Record { id: id.map(Cow::Borrowed), url, text })
    }

    pub fn records(&self) -> Vec<Result<Record<'_>, BadRecord>> {
        let record = |(number, line): (u64, Result<_, String>)| {
            line.and_then(|line| self.record(line)).map_err(|cause| BadRecord { unit: self.unit, number, cause })
        };
        self.lines().map(record).collect()
    }

    /// Writes `line` with only the strings that change replaced.
    fn splice(&self, line: &str, Change { mut text, other }: Change, out: &mut Vec<u8>) -> Result<(), String> {
        let object = Object::parse(line)?;
        let (old_text, id) = (self.text_of(&object)?, first_of(&object, &self.fields.id_field).unwrap_or_default());
        let mut position = 0;
        for (place, is_key) in json::strings(line) {
            let old = &line[place.clone()];
            // The keys of a nested object may be data, such as names. Those of the schema stay.
            let is_schema = || {
                old.is_ascii() && !old.contains(['@', '\\'])
                    || object.has_key_at(old)
                    || self.fields.text_field[0].split('.').any(|part| Some(part) == json::string(old).as_deref())
            };
            let new = match old.as_ptr() {
                _ if is_key && is_schema() => None,
                start if start == old_text.as_ptr() => text.take(),
                start if id.as_bytes().as_ptr_range().contains(&start) => None,
                _ => json::string(old).and_then(|old| other(&old)),
            };
            if let Some(new) = new {
                out.extend_from_slice(&line.as_bytes()[position..place.start]);
                json::write_string(&new, old, out);
                position = place.end;
            }
        }
        out.extend_from_slice(&line.as_bytes()[position..]);
        text.map_or(Ok(()), |_| Err("the text was not found again".into()))
    }

    pub fn encode(&self, edits: Vec<Edit>) -> Result<Block, Error> {
        let mut out = Vec::with_capacity(self.bytes.len());
        for ((_, line), edit) in self.lines().zip(edits).filter(|(_, edit)| !matches!(edit, Edit::Remove)) {
            let line = line.map_err(io::Error::other)?;
            match edit {
                Edit::Change(change) => self.splice(line, change, &mut out).map_err(io::Error::other)?,
                _ => out.extend_from_slice(line.as_bytes()),
            }
            out.push(b'\n');
        }
        Ok(Block::new(out, self.codec)?)
    }
}
