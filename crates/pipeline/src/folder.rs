//! The output folder, which several processes may share.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use hairyo_core::{Version, digest};
use hairyo_report::Summary;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{BlockList, workspace::Workspace};

/// The files that belong to one shard, in the order in which they are published. The summary vouches for the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    Mappings,
    Dropped,
    Audit,
    Kept,
    Summary,
}

impl Part {
    pub const ALL: [Part; 5] = [Part::Mappings, Part::Dropped, Part::Audit, Part::Kept, Part::Summary];

    pub fn name(self) -> &'static str {
        ["mappings", "dropped", "audit", "kept", "summary"][self as usize]
    }
}

/// What hairyo keeps in an output folder.
pub(crate) const CONTENTS: [&str; 9] =
    ["kept", "audit", "shards", "private", "configs", "samples", ".tmp", "report.json", "report.html"];

/// Adds `path` to an error's message.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// What a file holds as JSON, if it is there.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.and_then(|bytes| Ok(Some(serde_json::from_slice(&bytes)?))).map_err(at(path)),
    }
}

/// Removes a file, if it is there.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if path.is_file() { fs::remove_file(path).map_err(at(path)) } else { Ok(()) }
}

/// What a folder holds, in order. One that is not there holds nothing.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries.and_then(|all| all.map(|entry| Ok(entry?.path())).collect()).map_err(at(folder))?,
    };
    paths.sort();
    Ok(paths)
}

/// Locks the file at `path`, unless another process has it and we are not to `wait`. The system releases a lock when
/// its process ends, however it ends.
pub(crate) fn lock(path: &Path, wait: bool) -> io::Result<Option<File>> {
    loop {
        // Its holder may remove the file and its folder at any moment.
        let _ = DirBuilder::new().mode(0o700).create(path.with_file_name(""));
        let file = match File::options().create(true).append(true).open(path) {
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && path.ancestors().nth(2).is_some_and(Path::exists) =>
            {
                continue;
            }
            file => file.map_err(at(path))?,
        };
        match if wait { file.lock().map_err(TryLockError::Error) } else { file.try_lock() } {
            Err(TryLockError::WouldBlock) => return Ok(None),
            other => other.map_err(|error| at(path)(error.into()))?,
        }
        if path.metadata().ok().map(|metadata| metadata.ino()) == Some(file.metadata()?.ino()) {
            return Ok(Some(file));
        }
    }
}

/// A number for the shard with this path below `kept/`. It decides its rank and names its other files.
pub(crate) fn key(name: &Path) -> u64 {
    digest::number(name.as_os_str().as_encoded_bytes())
}

#[derive(Default, Deserialize, Serialize)]
struct Purged {
    version: Version<1>,
    keys: Vec<u64>,
}

/// An output folder.
pub struct Folder {
    pub(crate) root: PathBuf,
}

impl Folder {
    /// The folder at `root`, which need not exist. Nothing is written.
    pub fn at(root: &Path) -> Folder {
        Folder { root: root.to_owned() }
    }

    /// A folder that `filter` has written to.
    pub fn existing(root: &Path) -> io::Result<Folder> {
        let is_ours = root.join("kept").is_dir() && root.join("shards").is_dir();
        let failed =
            || at(root)(io::Error::other("not an output folder of `hairyo filter`: it needs kept/ and shards/"));
        is_ours.then(|| Folder::at(root)).ok_or_else(failed)
    }

    /// Makes it ready for writing, and clears up after runs that were killed.
    pub fn prepare(&self) -> io::Result<()> {
        fs::create_dir_all(self.root.join("kept")).map_err(at(&self.root))?;
        [".tmp", "audit", "shards"].iter().try_for_each(|name| self.create(&self.root.join(name)))?;
        self.workspaces()?.iter().try_for_each(|name| Workspace::open(self, name, false).map(drop))
    }

    /// Waits for the shards that other processes are at work on now.
    pub(crate) fn wait_for_shards(&self) -> io::Result<()> {
        let names = self.workspaces()?;
        names
            .iter()
            .filter(|name| name.starts_with("shard-"))
            .try_for_each(|name| Workspace::wait(self, name).map(drop))
    }

    fn workspaces(&self) -> io::Result<Vec<String>> {
        let folders = list(&self.root.join(".tmp"))?.into_iter().filter(|path| path.is_dir());
        Ok(folders.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
    }

    /// Creates a folder inside. Only its owner can open one that says who has what.
    pub(crate) fn create(&self, folder: &Path) -> io::Result<()> {
        let is_private =
            [".tmp", "audit", "shards", "private"].iter().any(|name| folder.starts_with(self.root.join(name)));
        DirBuilder::new()
            .recursive(true)
            .mode(if is_private { 0o700 } else { 0o777 })
            .create(folder)
            .map_err(at(folder))
    }

    /// Where a part of the shard with this path below `kept/` goes.
    pub(crate) fn place(&self, name: &Path, part: Part) -> PathBuf {
        let start: String = name.file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
        // Readers of a Parquet folder pass over names that start with `_` or a dot.
        let stem = format!("{}-{:016x}", start.trim_start_matches(['_', '.']), key(name));
        self.root.join(match part {
            Part::Kept => Path::new("kept").join(name),
            Part::Audit => format!("audit/{stem}.parquet").into(),
            Part::Summary => format!("shards/{:02x}/{stem}.json", key(name) >> 56).into(),
            Part::Mappings | Part::Dropped => format!("private/{}/{stem}.jsonl", part.name()).into(),
        })
    }

    pub(crate) fn summary(&self, name: &Path) -> io::Result<Option<Summary>> {
        read_json(&self.place(name, Part::Summary))
    }

    /// The paths below `kept/` of the files there.
    pub(crate) fn kept(&self) -> io::Result<Vec<PathBuf>> {
        let kept = self.root.join("kept");
        let mut names = Vec::new();
        for entry in walkdir::WalkDir::new(&kept).follow_links(true).sort_by_file_name() {
            let entry = entry?;
            names.extend(
                entry.path().strip_prefix(&kept).ok().filter(|_| entry.file_type().is_file()).map(Path::to_owned),
            );
        }
        Ok(names)
    }

    /// Writes a file inside, whole or not at all. One that already holds `bytes` is not touched.
    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.root.join(&name);
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            return Ok(path);
        }
        let workspace = Workspace::wait(self, &format!("file-{:016x}", key(name.as_ref())))?;
        let draft = workspace.path.join("file");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(bytes).and_then(|()| file.sync_data())
        };
        write().map_err(at(&path))?;
        self.create(&path.with_file_name(""))?;
        fs::rename(&draft, &path).map_err(at(&path)).map(|()| path.clone())
    }

    /// What `purge` has removed from this folder. No later run brings it back.
    pub(crate) fn purged(&self) -> io::Result<BlockList> {
        Ok(read_json::<Purged>(&self.root.join("shards/purged.json"))?.unwrap_or_default().keys.into_iter().collect())
    }

    pub(crate) fn add_purged(&self, list: &BlockList) -> io::Result<()> {
        let _only_one = Workspace::wait(self, "purged")?;
        let all: BlockList = self.purged()?.keys().chain(list.keys()).collect();
        let purged = Purged { version: Version, keys: all.keys().collect() };
        self.write("shards/purged.json", &serde_json::to_vec(&purged)?).map(drop)
    }
}
