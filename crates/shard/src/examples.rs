//! Files of labelled examples.

use std::path::Path;

use hairyo_core::Example;
use parquet::file::reader::SerializedFileReader;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    BadRecord, Error, Fields,
    input::{self, Input},
    json::{self, Object},
    lines,
};

/// Reads a whole file of examples, in any format that a shard can have. The first bad one is an error.
pub fn read_examples<T: DeserializeOwned + AsRef<Example>>(path: &Path) -> Result<Vec<T>, Error> {
    let mut examples = Vec::new();
    let mut add = |unit, number, row: Result<Value, String>| -> Result<(), BadRecord> {
        let example = row.and_then(example).map_err(|cause| BadRecord { unit, number, cause })?;
        examples.push(example);
        Ok(())
    };
    match input::open(path)? {
        Input::Parquet(file) => {
            for (row, number) in SerializedFileReader::new(file)?.into_iter().zip(1..) {
                add("row", number, Ok(row?.to_json_value()))?;
            }
        }
        Input::Stream(file, bytes) => {
            let mut reader = lines::Reader::new(file, bytes, &Fields::only("text"))?;
            while let Some(batch) = reader.next_batch()? {
                for (number, line) in batch.lines() {
                    add("line", number, line.and_then(value))?;
                }
            }
        }
    }
    Ok(examples)
}

fn value(line: &str) -> Result<Value, String> {
    Object::parse(line)?;
    serde_json::from_str(line)
        .or_else(|_| serde_json::from_str(&json::standard(line)))
        .map_err(|error| error.to_string())
}

fn example<T: DeserializeOwned + AsRef<Example>>(row: Value) -> Result<T, String> {
    let example: T = serde_json::from_value(row).map_err(|error| match error.to_string() {
        // serde quotes a string that stands in the wrong place, and that may be someone's text.
        cause if cause.starts_with("invalid type: string") => {
            format!("a string stands where {} belongs", cause.rsplit(", expected ").next().unwrap_or_default())
        }
        cause => cause,
    })?;
    example.as_ref().check().map(|()| example)
}
