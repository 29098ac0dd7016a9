//! gzip and zstd around JSON Lines. Output is always one gzip member or one zstd frame, because some readers stop
//! silently after the first.

use std::{
    fs::File,
    io::{self, BufRead, Read, Write},
};

use flate2::{Compression, Crc, bufread::MultiGzDecoder, write::DeflateEncoder};

const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 255];
const UNKNOWN: [(&[u8], &str); 4] =
    [(b"\xFD7zXZ", "xz"), (b"BZh", "bzip2"), (b"PK\x03\x04", "zip"), (b"\x04\x22\x4D\x18", "lz4")];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

#[derive(Clone, Copy)]
pub enum Codec {
    Plain,
    Gzip,
    Zstd,
}

/// Tells the compression from the first bytes, and undoes it.
pub fn decompress(mut file: Box<dyn BufRead + Send>) -> io::Result<(Codec, Box<dyn Read + Send>)> {
    let start = file.fill_buf()?;
    if let Some((_, name)) = UNKNOWN.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(io::Error::other(format!("it is compressed with {name}; hairyo reads gzip and zstd")));
    }
    Ok(match crate::ending(start) {
        "jsonl.gz" => (Codec::Gzip, Box::new(MultiGzDecoder::new(file))),
        "jsonl.zst" => {
            let mut decoder = zstd::Decoder::with_buffer(file)?;
            decoder.window_log_max(31)?;
            (Codec::Zstd, Box::new(decoder))
        }
        _ => (Codec::Plain, file),
    })
}

/// A batch's lines, compressed as far as they can be on their own.
pub struct Block {
    bytes: Vec<u8>,
    checksum: Crc,
}

impl Block {
    pub fn new(lines: Vec<u8>, codec: Codec) -> io::Result<Block> {
        let mut checksum = Crc::new();
        let Codec::Gzip = codec else { return Ok(Block { bytes: lines, checksum }) };
        checksum.update(&lines);
        // A flushed deflate stream ends on a byte, so blocks from many threads can simply follow each other.
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(4));
        encoder.write_all(&lines)?;
        Ok(Block { bytes: encoder.flush_finish()?, checksum })
    }
}

pub enum Writer {
    Plain(File),
    Gzip(File, Crc),
    Zstd(zstd::Encoder<'static, File>),
}

impl Writer {
    pub fn new(mut file: File, codec: Codec) -> io::Result<Writer> {
        Ok(match codec {
            Codec::Plain => Writer::Plain(file),
            Codec::Gzip => {
                file.write_all(&GZIP_HEADER)?;
                Writer::Gzip(file, Crc::new())
            }
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                // zstd writes the same bytes with any number of workers from one up.
                encoder.multithread(rayon::current_num_threads().div_ceil(8) as u32)?;
                Writer::Zstd(encoder)
            }
        })
    }

    pub fn write(&mut self, block: Block) -> io::Result<()> {
        match self {
            Writer::Plain(file) => file.write_all(&block.bytes),
            Writer::Gzip(file, checksum) => {
                checksum.combine(&block.checksum);
                file.write_all(&block.bytes)
            }
            Writer::Zstd(encoder) => encoder.write_all(&block.bytes),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Writer::Plain(_) => Ok(()),
            Writer::Gzip(mut file, checksum) => file.write_all(
                &[&LAST_DEFLATE_BLOCK[..], &checksum.sum().to_le_bytes(), &checksum.amount().to_le_bytes()].concat(),
            ),
            Writer::Zstd(encoder) => encoder.finish().map(drop),
        }
    }
}
