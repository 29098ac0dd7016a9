//! What a run has to do: which shards are its own, which of those are not done, and why.

use std::{
    collections::{BTreeSet, HashMap},
    fmt, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use hairyo_core::digest;
use hairyo_report::{FileDigest, Source, Summary};
use hairyo_shard::{Error, Reader, Shard};
use rayon::prelude::*;

use crate::{
    Job, JobError,
    folder::{CONTENTS, Part, at, key},
    guarded,
};

/// Why a shard is filtered.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// It has no summary.
    New,
    /// It failed last time.
    Failed,
    /// Its input holds other bytes.
    Changed,
    /// These parts of the setup differ.
    Setup(String),
    /// This file of it is gone or has another size.
    Missing(&'static str),
    /// `--save` asks for something that it was filtered without.
    Unsaved,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Reason::New => write!(f, "new"),
            Reason::Failed => write!(f, "it failed last time"),
            Reason::Changed => write!(f, "the input changed"),
            Reason::Setup(parts) => write!(f, "changed: {parts}"),
            Reason::Missing(part) => write!(f, "its {part} file is missing or changed"),
            Reason::Unsaved => write!(f, "--save asks for more"),
        }
    }
}

/// What a run will do.
pub struct Plan<'a> {
    /// The shards to filter.
    pub work: Vec<(&'a Shard, Reason)>,
    /// How many of this rank's shards are done.
    pub current: usize,
    /// Those of them that were touched or moved. Noting that spares the next run from reading them again.
    pub(crate) restamped: Vec<(&'a Shard, String)>,
}

/// `path` with its links resolved, as far as it exists.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let known =
        path.ancestors().find_map(|known| Some((fs::canonicalize(known).ok()?, path.strip_prefix(known).ok()?)));
    let Some((mut resolved, rest)) = known else { return Ok(path) };
    for part in rest {
        if part == ".." {
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    Ok(resolved)
}

pub(crate) fn real_path(path: &Path) -> String {
    resolved(path).unwrap_or_else(|_| path.to_owned()).to_string_lossy().into_owned()
}

/// The time of the last change to the inode cannot be set back, so no edit leaves this as it was.
pub(crate) fn stamp(path: &Path) -> io::Result<String> {
    let file = path.metadata()?;
    Ok(format!(
        "{} {} {}.{} {}.{}",
        file.len(),
        file.ino(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec()
    ))
}

pub(crate) fn file_digest(path: &Path) -> io::Result<FileDigest> {
    Ok(FileDigest { bytes: path.metadata()?.len(), sha256: digest::of_file(path)? })
}

/// The stamp of the file at `path`, if it holds what `source` did.
pub(crate) fn unchanged(source: &Source, path: &Path) -> Option<String> {
    let (stamp, bytes) = (stamp(path).ok()?, path.metadata().ok()?.len());
    let is_same = stamp == source.stamp || (bytes == source.digest.bytes && file_digest(path).ok()? == source.digest);
    is_same.then_some(stamp)
}

impl<'a> Job<'a> {
    /// Compares the shards with the output folder. It writes nothing.
    pub fn plan(&self) -> Result<Plan<'a>, JobError> {
        let own: Vec<&Shard> = self.shards.iter().filter(|shard| self.owns(&shard.name)).collect();
        let states: Vec<_> = own.par_iter().map(|shard| self.state(shard)).collect::<Result<_, _>>()?;
        let mut plan = Plan { work: Vec::new(), current: 0, restamped: Vec::new() };
        for (shard, state) in own.into_iter().zip(states) {
            match state {
                Err(reason) => plan.work.push((shard, reason)),
                Ok(stamp) => {
                    plan.current += 1;
                    plan.restamped.extend(stamp.map(|stamp| (shard, stamp)));
                }
            }
        }
        if plan.current == 0 {
            self.check_field()?;
        }
        Ok(plan)
    }

    /// Whether the shard with this path below `kept/` is this rank's.
    pub(crate) fn owns(&self, name: &Path) -> bool {
        key(name) % self.rank.1 == self.rank.0
    }

    /// Why a shard is not done. If it is, its new stamp, if it has one.
    fn state(&self, shard: &Shard) -> Result<Result<Option<String>, Reason>, JobError> {
        let Some(Summary { source, output, setup, saved, error, .. }) = self.folder.summary(&shard.name)? else {
            return self.check_other_names(shard).map(|()| Err(Reason::New));
        };
        if error.is_some() {
            return Ok(Err(Reason::Failed));
        }
        let size = |part| self.folder.place(&shard.name, part).metadata().ok().map(|metadata| metadata.len());
        let Some(stamp) = unchanged(&source, &shard.path) else {
            // Every dump has a part-0. Another one's output is not replaced.
            return match size(Part::Kept).is_some() && source.path != real_path(&shard.path) {
                true => Err(JobError::Clash(source.path.into(), shard.path.clone())),
                false => Ok(Err(Reason::Changed)),
            };
        };
        let wanted = self.extras.names();
        let mut parts = [Part::Mappings, Part::Dropped]
            .into_iter()
            .filter(|part| wanted.contains(part.name()))
            .chain([Part::Audit]);
        Ok(if setup != *self.setup {
            let names: BTreeSet<&String> = setup.sha256.keys().chain(self.setup.sha256.keys()).collect();
            let changed = names.into_iter().filter(|&name| setup.sha256.get(name) != self.setup.sha256.get(name));
            let version = (setup.hairyo != self.setup.hairyo).then_some("hairyo's version");
            Err(Reason::Setup(changed.map(String::as_str).chain(version).collect::<Vec<_>>().join(", ")))
        } else if size(Part::Kept) != Some(output.bytes) {
            Err(Reason::Missing(Part::Kept.name()))
        } else if !wanted.is_subset(&saved) {
            Err(Reason::Unsaved)
        } else if let Some(part) = parts.find(|&part| size(part).is_none()) {
            Err(Reason::Missing(part.name()))
        } else {
            Ok((stamp != source.stamp || source.path != real_path(&shard.path)).then_some(stamp))
        })
    }

    /// A file's name in the output depends on the folder that was named. Under a second name it would be there twice.
    fn check_other_names(&self, shard: &Shard) -> Result<(), JobError> {
        let real = real_path(&shard.path);
        let folders: Vec<_> = Path::new(&real).with_file_name("").iter().skip(1).map(PathBuf::from).collect();
        for skipped in 0..=folders.len() {
            let name = folders[skipped..].iter().collect::<PathBuf>().join(shard.name.file_name().unwrap_or_default());
            let kept = self.folder.place(&name, Part::Kept);
            if name != shard.name
                && kept.exists()
                && self.folder.summary(&name)?.is_some_and(|other| other.source.path == real)
            {
                return Err(JobError::Twice(shard.path.clone(), kept));
            }
        }
        Ok(())
    }

    /// Fails if the run could overwrite an input or one output with another, or read its own output.
    pub fn check_paths(&self) -> Result<(), JobError> {
        let root = &self.folder.root;
        let out = resolved(root).map_err(at(root))?;
        let ours = CONTENTS.iter().map(|name| resolved(&out.join(name))).collect::<io::Result<Vec<_>>>()?;
        let shards = self.shards.iter().map(|shard| &shard.path).filter(|&path| Some(path.as_path()) != self.spooled);
        for input in self.inputs.iter().filter(|&input| input != hairyo_shard::STANDARD).chain(shards) {
            let real = resolved(input).map_err(at(input))?;
            if ours.iter().any(|place| real.starts_with(place) || place.starts_with(&real)) {
                return Err(JobError::Overlap(input.clone(), root.clone()));
            }
        }
        let mut names = HashMap::new();
        for Shard { path, name, .. } in self.shards {
            if !path.is_file() {
                return Err(JobError::Pipe(path.clone()));
            } else if let Some(other) = names.insert(name.as_path(), path) {
                return Err(JobError::Clash(other.clone(), path.clone()));
            }
        }
        // One shard's name may be another's folder.
        for Shard { path, name, .. } in self.shards {
            if let Some(&other) = name.ancestors().skip(1).find_map(|folder| names.get(folder)) {
                return Err(JobError::Clash(other.clone(), path.clone()));
            }
        }
        Ok(())
    }

    /// A field that no shard has is a mistake in the command, and must not cost an earlier run's output.
    pub fn check_field(&self) -> Result<(), JobError> {
        let mut missing = None;
        for shard in self.shards {
            match guarded(|| Reader::open(&shard.path, self.pipeline.fields())?.next_batch()) {
                Ok(Some(batch)) if batch.records().iter().any(Result::is_ok) => return Ok(()),
                Err(error @ Error::NoField { .. }) => {
                    missing = missing.or(Some(JobError::Field(shard.path.clone(), error)))
                }
                _ => {}
            }
        }
        missing.map_or(Ok(()), Err)
    }
}
