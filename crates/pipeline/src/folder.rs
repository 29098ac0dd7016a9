//! The output folder. A file is written in .tmp/ and then renamed, so no reader ever sees half of one.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use hairyo_core::hash;
use hairyo_report::{Report, Summary};
use tempfile::NamedTempFile;

use crate::JobError;

/// The files that belong to one shard.
pub(crate) struct Places {
    pub kept: PathBuf,
    pub audit: PathBuf,
    pub summary: PathBuf,
    pub mappings: PathBuf,
    pub dropped: PathBuf,
}

/// An output folder that this process has to itself.
pub(crate) struct Folder {
    root: PathBuf,
    /// The system releases it when the process ends, however it ends.
    _lock: File,
}

/// Adds `path` to an error's message.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn create_private(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(at(path))
}

impl Folder {
    pub fn open(root: &Path) -> Result<Folder, JobError> {
        fs::create_dir_all(root.join("kept")).map_err(at(root))?;
        let lock = File::create(root.join(".lock")).map_err(at(root))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(JobError::Busy(root.to_owned())),
            other => other.map_err(|error| at(root)(error.into()))?,
        }
        // Whatever is there was left by a run that was killed.
        let scratch = root.join(".tmp");
        if scratch.exists() {
            fs::remove_dir_all(&scratch).map_err(at(&scratch))?;
        }
        for name in [".tmp", "audit", "shards"] {
            create_private(&root.join(name))?;
        }
        Ok(Folder { root: root.to_owned(), _lock: lock })
    }

    /// `name` is the shard's path below kept/.
    pub fn places(&self, name: &Path) -> Places {
        let start: String = name.file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
        let digest = name.as_os_str().as_encoded_bytes().iter().fold(1, |digest, &byte| hash::mix(digest, byte.into()));
        // Readers of a Parquet folder pass over names that start with `_` or a dot.
        let place = |folder: &str, ending: &str| {
            self.root.join(folder).join(format!("{}-{digest:016x}.{ending}", start.trim_start_matches(['_', '.'])))
        };
        Places {
            kept: self.root.join("kept").join(name),
            audit: place("audit", "parquet"),
            summary: place("shards", "json"),
            mappings: place("private/mappings", "jsonl"),
            dropped: place("private/dropped", "jsonl"),
        }
    }

    pub fn most_masked(&self) -> PathBuf {
        self.root.join("private/most-masked.jsonl")
    }

    /// A file that vanishes unless it is published. Its folder, here and afterwards, decides who can read it.
    pub fn draft(&self) -> io::Result<NamedTempFile> {
        let scratch = self.root.join(".tmp");
        tempfile::Builder::new().make_in(&scratch, |path| File::create_new(path)).map_err(at(&scratch))
    }

    pub fn publish(&self, draft: NamedTempFile, path: &Path) -> io::Result<()> {
        if path.starts_with(self.root.join("private")) {
            create_private(&self.root.join("private"))?;
        }
        let publish = || {
            fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
            draft.as_file().sync_data()?;
            draft.persist(path)?;
            Ok(())
        };
        publish().map_err(at(path))
    }

    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut draft = self.draft()?;
        draft.write_all(bytes).map_err(at(path))?;
        self.publish(draft, path)
    }

    /// Sums every summary in the folder, of this run or an earlier one, and writes the report.
    pub fn write_report(&self) -> io::Result<()> {
        let mut paths =
            fs::read_dir(self.root.join("shards"))?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        let mut report = Report::default();
        for path in paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
            report.add(&read_summary(path)?);
        }
        self.write(&self.root.join("report.json"), &serde_json::to_vec_pretty(&report)?)?;
        self.write(&self.root.join("report.html"), report.to_html().as_bytes())
    }
}

pub(crate) fn read_summary(path: &Path) -> io::Result<Summary> {
    fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(at(path))
}

/// Removes a file, if it is there.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if path.is_file() { fs::remove_file(path).map_err(at(path)) } else { Ok(()) }
}
