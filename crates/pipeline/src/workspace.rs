//! A locked folder in .tmp/, where a shard's files are made and from which they are published together.
//!
//! The drafts are written first, and then a manifest that names the shard. From then on the result stands: if the
//! process is killed while it moves the drafts into place, the next one to open the workspace moves the rest.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use hairyo_report::Summary;

use crate::folder::{Folder, Part, at, key, list, lock, remove};

const LOCK: &str = "lock";
const MANIFEST: &str = "manifest";

pub(crate) struct Workspace<'a> {
    folder: &'a Folder,
    pub path: PathBuf,
    _lock: File,
}

impl<'a> Workspace<'a> {
    /// Opens an empty workspace, unless another process has the one of this name and we are not to `wait`.
    pub fn open(folder: &'a Folder, name: &str, wait: bool) -> io::Result<Option<Workspace<'a>>> {
        let path = folder.root.join(".tmp").join(name);
        let Some(lock) = lock(&path.join(LOCK), wait)? else { return Ok(None) };
        let workspace = Workspace { folder, path, _lock: lock };
        workspace.publish()?;
        workspace.clear()?;
        Ok(Some(workspace))
    }

    pub fn wait(folder: &'a Folder, name: &str) -> io::Result<Workspace<'a>> {
        Ok(Workspace::open(folder, name, true)?.expect("waiting ends with the lock"))
    }

    /// The workspace of the shard with this path below `kept/`. Whoever has it may change that shard's files.
    pub fn for_shard(folder: &'a Folder, name: &Path) -> io::Result<Workspace<'a>> {
        Workspace::wait(folder, &format!("shard-{:016x}", key(name)))
    }

    pub fn draft_path(&self, part: Part) -> PathBuf {
        self.path.join(part.name())
    }

    /// Starts the new version of a part.
    pub fn draft(&self, part: Part) -> io::Result<File> {
        File::create(self.draft_path(part)).map_err(at(&self.path))
    }

    /// Has a part removed when the others are published.
    pub fn withdraw(&self, name: &Path, part: Part) -> io::Result<()> {
        if self.folder.place(name, part).exists() {
            File::create(self.draft_path(part).with_extension("gone")).map_err(at(&self.path))?;
        }
        Ok(())
    }

    /// Publishes the drafts and `summary` for the shard `name`. A part without a draft stays as it is.
    pub fn commit(&self, name: &Path, summary: Option<&Summary>) -> io::Result<()> {
        let prepare = || {
            if let Some(summary) = summary {
                self.draft(Part::Summary)?.write_all(&serde_json::to_vec(summary)?)?;
            }
            for draft in Part::ALL.map(|part| self.draft_path(part)).iter().filter(|draft| draft.exists()) {
                File::open(draft)?.sync_data()?;
            }
            // A link is made in one step, so the manifest is whole or not there.
            std::os::unix::fs::symlink(name, self.path.join(MANIFEST))
        };
        prepare().map_err(at(&self.path))?;
        self.publish()
    }

    /// Carries out the manifest, if there is one. It can be stopped and run again at any point.
    fn publish(&self) -> io::Result<()> {
        let manifest = self.path.join(MANIFEST);
        let Ok(name) = fs::read_link(&manifest) else { return Ok(()) };
        for part in Part::ALL {
            let (draft, place) = (self.draft_path(part), self.folder.place(&name, part));
            if draft.exists() {
                self.folder.create(&place.with_file_name(""))?;
                let _bucket = (part == Part::Summary).then(|| self.folder.change_bucket(&place)).transpose()?;
                fs::rename(&draft, &place).map_err(at(&place))?;
            } else if draft.with_extension("gone").exists() {
                remove(&place)?;
            }
        }
        fs::remove_file(&manifest).map_err(at(&manifest))
    }

    /// Gives up what was drafted, and removes all that the shard `name` had. This needs no free space.
    pub fn retract(&self, name: &Path) -> io::Result<()> {
        let _ = fs::remove_file(self.path.join(MANIFEST));
        self.clear()?;
        for part in Part::ALL.into_iter().rev() {
            let place = self.folder.place(name, part);
            let _bucket =
                (part == Part::Summary && place.exists()).then(|| self.folder.change_bucket(&place)).transpose()?;
            remove(&place)?;
        }
        Ok(())
    }

    fn clear(&self) -> io::Result<()> {
        list(&self.path)?.iter().filter(|path| !path.ends_with(LOCK)).try_for_each(|path| remove(path))
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // What cannot be published or removed now is left for the next run.
        if fs::read_link(self.path.join(MANIFEST)).is_err() && self.clear().is_ok() {
            let _ = fs::remove_file(self.path.join(LOCK)).and_then(|()| fs::remove_dir(&self.path));
        }
    }
}
