//! Common Crawl's WET files. Each Japanese page becomes a line of JSON.

use std::io::{self, BufRead, Read};

use hairyo_core::MAX_RECORD_BYTES;
use serde::Serialize;

use crate::error::{NOT_UTF8, endless, too_long};

/// The most that a record's headers, with the blank lines before them, may take.
const HEADER_BYTES: u64 = 1 << 20;

#[derive(Serialize)]
struct Page<'a> {
    id: Option<&'a str>,
    url: Option<&'a str>,
    date: Option<&'a str>,
    language: Option<&'a str>,
    text: &'a str,
}

/// What a record came to.
#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    /// Its line was added.
    Page,
    /// It is a page in another language, or about the file itself.
    Skipped,
    Bad(String),
}

fn broken(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// For the old crawls, which name no language: at least one character in twenty is kana.
fn is_japanese(body: &[u8]) -> bool {
    let kana = memchr::memchr_iter(0xE3, body).filter(|&at| matches!(body.get(at + 1), Some(0x81..=0x83))).count();
    kana > 0 && 20 * kana >= body.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

/// The next record's headers, or `None` at the end of the file.
fn headers(source: &mut impl BufRead) -> io::Result<Option<String>> {
    let (mut source, mut headers) = (source.take(HEADER_BYTES), Vec::new());
    loop {
        let start = headers.len();
        match source.read_until(b'\n', &mut headers)? {
            0 if source.limit() == 0 => return Err(broken("its headers are longer than the limit of 1 MiB")),
            0 if start == 0 => return Ok(None),
            0 => return Err(broken("the file is cut")),
            _ if start == 0 && headers.trim_ascii().is_empty() => headers.clear(),
            _ if !headers.starts_with(b"WARC/") => return Err(broken("it does not start with WARC/")),
            _ if headers[start..].trim_ascii().is_empty() => return Ok(Some(String::from_utf8_lossy(&headers).into())),
            _ => {}
        }
    }
}

/// Reads the next record, if there is one, and adds a Japanese page to `lines`.
pub(crate) fn next(source: &mut impl BufRead, lines: &mut Vec<u8>) -> io::Result<Option<Outcome>> {
    let Some(headers) = headers(source)? else { return Ok(None) };
    let header = |name: &str| {
        let mut pairs = headers.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    };
    let length = header("Content-Length").and_then(|length| length.parse::<u64>().ok());
    let length = length.ok_or_else(|| broken("it has no Content-Length"))?;
    if length > crate::MAX_SKIPPED_BYTES {
        return Err(endless());
    }
    let language = header("WARC-Identified-Content-Language");
    let is_wanted = match header("WARC-Type") {
        Some("conversion") => language.is_none_or(|codes| codes.split(',').any(|code| code.trim() == "jpn")),
        Some("response" | "request" | "resource") => {
            return Err(broken("this is a WARC file; hairyo reads the WET ones"));
        }
        _ => false,
    };
    let (mut rest, mut body) = (source.take(length), Vec::new());
    if is_wanted && length <= MAX_RECORD_BYTES as u64 {
        rest.read_to_end(&mut body)?;
    }
    io::copy(&mut rest, &mut io::sink())?;
    Ok(Some(match str::from_utf8(&body) {
        _ if rest.limit() > 0 => return Err(broken("the file is cut")),
        _ if !is_wanted => Outcome::Skipped,
        _ if length > MAX_RECORD_BYTES as u64 => Outcome::Bad(too_long()),
        _ if language.is_none() && !is_japanese(&body) => Outcome::Skipped,
        // The crawler cuts a long page at a byte, which may be inside a character.
        Err(error) if error.error_len().is_some() => Outcome::Bad(NOT_UTF8.into()),
        _ => {
            let text = body.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let [id, url, date] = ["WARC-Record-ID", "WARC-Target-URI", "WARC-Date"].map(header);
            serde_json::to_writer(lines, &Page { id, url, date, language, text })?;
            Outcome::Page
        }
    }))
}
