//! SHA-256 in hexadecimal, as `sha256sum` prints it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use sha2::{Digest, Sha256};

fn hexadecimal(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The digest of `bytes`.
pub fn of(bytes: impl AsRef<[u8]>) -> String {
    hexadecimal(Sha256::new_with_prefix(bytes))
}

/// The digest of a file.
pub fn of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hexadecimal(hasher))
}

/// The first 64 bits of the digest of `bytes`.
pub fn number(bytes: impl AsRef<[u8]>) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte))
}
