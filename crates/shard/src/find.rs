//! Finds the shards among the files and folders that the user names.

use std::{
    io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

const FORMATS: [&str; 4] = [".parquet", ".jsonl", ".ndjson", ".json"];
const COMPRESSIONS: [&str; 3] = [".gz", ".zst", ".zstd"];

/// An input file.
#[derive(Clone, Debug)]
pub struct Shard {
    /// Where it is.
    pub path: PathBuf,
    /// Its path below the folder that was named, or its own name.
    pub name: PathBuf,
    /// Its size.
    pub bytes: u64,
}

/// Why the inputs cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FindError {
    /// An input is missing or cannot be listed.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// The folders hold no shard.
    #[error(
        "no shard found: in a folder, a shard's name ends in .parquet, or in .jsonl, .ndjson or .json and perhaps .gz or .zst"
    )]
    Nothing,
}

fn is_shard(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = COMPRESSIONS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
    FORMATS.iter().any(|ending| name.ends_with(ending))
}

/// The shards in order, and the other files that were passed over. Hidden files, and the markers that
/// start with `_`, are neither.
pub fn find(inputs: &[PathBuf]) -> Result<(Vec<Shard>, Vec<PathBuf>), FindError> {
    let (mut shards, mut others) = (Vec::new(), Vec::new());
    for input in inputs {
        let failed = |error: walkdir::Error| {
            let path = error.path().unwrap_or(input).to_owned();
            FindError::Io(path, error.into_io_error().unwrap_or_else(|| io::Error::other("links form a loop")))
        };
        let is_marker = |entry: &walkdir::DirEntry| entry.file_name().to_string_lossy().starts_with(['.', '_']);
        let walk = WalkDir::new(input).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_marker(entry)) {
            let entry = entry.map_err(failed)?;
            let (path, bytes) = (entry.path().to_owned(), entry.metadata().map_err(failed)?.len());
            let name = match entry.depth() {
                _ if entry.file_type().is_dir() => continue,
                0 => PathBuf::from(entry.file_name()),
                _ if is_shard(&path) => path.strip_prefix(input).unwrap_or(&path).to_owned(),
                _ => {
                    others.push(path);
                    continue;
                }
            };
            shards.push(Shard { path, name, bytes });
        }
    }
    if shards.is_empty() { Err(FindError::Nothing) } else { Ok((shards, others)) }
}
