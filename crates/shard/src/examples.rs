//! Files of labelled examples.

use std::{fs::File, io::BufReader, path::Path};

use hairyo_core::Example;
use parquet::file::reader::SerializedFileReader;
use serde_json::Value;

use crate::{BadRecord, Error, Fields, is_parquet, json::Object, lines};

/// Reads a whole file of examples, in any format that a shard can have. The first bad one is an error.
pub fn read_examples(path: &Path) -> Result<Vec<Example>, Error> {
    let mut file = BufReader::new(File::open(path)?);
    let mut examples = Vec::new();
    let mut add = |unit, number, row: Result<Value, String>| -> Result<(), BadRecord> {
        let example = row.and_then(example).map_err(|cause| BadRecord { unit, number, cause })?;
        examples.push(example);
        Ok(())
    };
    if is_parquet(&mut file, path)? {
        for (row, number) in SerializedFileReader::new(file.into_inner())?.into_iter().zip(1..) {
            add("row", number, Ok(row?.to_json_value()))?;
        }
    } else {
        let fields = Fields { text_field: "text".into(), id_field: "id".into() };
        let mut reader = lines::Reader::new(file, &fields)?;
        while let Some(batch) = reader.next_batch()? {
            for (number, line) in batch.lines() {
                let parse =
                    |line| Object::parse(line).and_then(|_| serde_json::from_str(line).map_err(|e| e.to_string()));
                add("line", number, line.and_then(parse))?;
            }
        }
    }
    Ok(examples)
}

fn example(row: Value) -> Result<Example, String> {
    let example: Example = serde_json::from_value(row).map_err(|error| match error.to_string() {
        // serde quotes a string that stands in the wrong place, and that may be someone's text.
        cause if cause.starts_with("invalid type: string") => {
            format!("a string stands where {} belongs", cause.rsplit(", expected ").next().unwrap_or_default())
        }
        cause => cause,
    })?;
    example.check().map(|()| example)
}
