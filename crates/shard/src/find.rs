//! Finds the shards among the files and folders that the user names.

use std::{
    io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::STANDARD;

const FORMATS: [&str; 5] = [".parquet", ".jsonl", ".ndjson", ".json", ".wet"];
/// What `datasets` saves beside its data.
const SIDECARS: [&str; 4] = ["dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"];
const COMPRESSIONS: [&str; 3] = [".gz", ".zst", ".zstd"];

/// An input file.
#[derive(Clone, Debug)]
pub struct Shard {
    /// Where it is.
    pub path: PathBuf,
    /// Its path below `kept/`: that below the folder that was named, or its own name.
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
        "no shard found: in a folder, a shard's name ends in .parquet, or in .jsonl, .ndjson, .json or .wet and perhaps .gz or .zst"
    )]
    Nothing,
}

fn is_shard(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = COMPRESSIONS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
    FORMATS.iter().any(|ending| name.ends_with(ending)) && !SIDECARS.contains(&name)
}

/// `name` with a WET file's ending changed to that of what is written for it.
fn output_name(name: PathBuf) -> PathBuf {
    let Some(text) = name.to_str() else { return name };
    let lower = text.to_ascii_lowercase();
    let packed = COMPRESSIONS.iter().find_map(|ending| lower.strip_suffix(ending)).unwrap_or(&lower);
    match packed.strip_suffix(".wet").map(|stem| stem.strip_suffix(".warc").unwrap_or(stem)) {
        Some(stem) => format!("{}.jsonl{}", &text[..stem.len()], &text[packed.len()..]).into(),
        None => name,
    }
}

/// Dolma keeps scores without text in `attributes`, beside its `documents`.
fn is_attributes(path: &Path) -> bool {
    path.ends_with("attributes") && path.with_file_name("documents").is_dir()
}

/// The shards in order, and the other files that were passed over. Hidden files, and the markers that
/// start with `_`, are neither.
pub fn find(inputs: &[PathBuf]) -> Result<(Vec<Shard>, Vec<PathBuf>), FindError> {
    let (mut shards, mut others) = (Vec::new(), Vec::new());
    for input in inputs {
        if input == STANDARD {
            shards.push(Shard { path: input.clone(), name: input.clone(), bytes: 0 });
            continue;
        }
        let failed = |error: walkdir::Error| {
            let path = error.path().unwrap_or(input).to_owned();
            FindError::Io(path, error.into_io_error().unwrap_or_else(|| io::Error::other("links form a loop")))
        };
        let is_marker = |entry: &walkdir::DirEntry| entry.file_name().to_string_lossy().starts_with(['.', '_']);
        let walk = WalkDir::new(input).follow_links(true).sort_by_file_name().into_iter();
        let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_marker(entry));
        while let Some(entry) = walk.next() {
            // A link to nothing, or a file that was just renamed, must not stop a run over the others.
            if let Err(error) = &entry
                && error.depth() > 0
                && error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
            {
                others.extend(error.path().map(Path::to_owned));
                continue;
            }
            let entry = entry.map_err(failed)?;
            let (path, bytes) = (entry.path().to_owned(), entry.metadata().map_err(failed)?.len());
            let name = match entry.depth() {
                1.. if entry.file_type().is_dir() && is_attributes(&path) => {
                    walk.skip_current_dir();
                    others.push(path);
                    continue;
                }
                _ if entry.file_type().is_dir() => continue,
                0 => PathBuf::from(entry.file_name()),
                _ if is_shard(&path) => path.strip_prefix(input).unwrap_or(&path).to_owned(),
                _ => {
                    others.push(path);
                    continue;
                }
            };
            shards.push(Shard { path, name: output_name(name), bytes });
        }
    }
    if shards.is_empty() { Err(FindError::Nothing) } else { Ok((shards, others)) }
}
