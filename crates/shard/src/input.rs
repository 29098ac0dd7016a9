//! Opens a file or standard input, and tells its format from its first bytes.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    os::fd::AsFd,
    path::Path,
};

use crate::Error;

/// The path that stands for standard input, or for standard output.
pub const STANDARD: &str = "-";

/// What has been opened.
pub(crate) enum Input {
    Parquet(File),
    /// The file, to ask for its position, and its bytes.
    Stream(File, Box<dyn BufRead + Send>),
}

/// The first bytes of `source`, and all of it again. A pipe may give fewer than were asked for at a time.
pub(crate) fn peek(mut source: impl Read + Send + 'static) -> io::Result<(Vec<u8>, Box<dyn BufRead + Send>)> {
    let mut start = Vec::new();
    source.by_ref().take(8).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(BufReader::with_capacity(1 << 16, Cursor::new(start).chain(source)))))
}

pub(crate) fn open(path: &Path) -> Result<Input, Error> {
    let file = if path == STANDARD { io::stdin().as_fd().try_clone_to_owned()?.into() } else { File::open(path)? };
    let (start, mut bytes) = peek(file.try_clone()?)?;
    // A file that is named Parquet but is not must fail as a shard, not as lines of bad JSON.
    if !start.starts_with(b"PAR1") && path.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("parquet")) {
        return Ok(Input::Stream(file, bytes));
    } else if file.metadata()?.is_file() {
        return Ok(Input::Parquet(file));
    }
    // Parquet is read from its end. The copy has no name, so it cannot be left behind.
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut bytes, &mut copy)?;
    Ok(Input::Parquet(copy))
}

/// The ending that a shard with these first bytes usually has, in the form that it is written in.
pub fn ending(start: &[u8]) -> &'static str {
    match start {
        [b'P', b'A', b'R', b'1', ..] => "parquet",
        [0x1F, 0x8B, ..] => "jsonl.gz",
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => "jsonl.zst",
        _ => "jsonl",
    }
}
