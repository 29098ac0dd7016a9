use std::{fs::File, io, path::Path};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads a file that a person wrote: UTF-8, or UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?))
}
