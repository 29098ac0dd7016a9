//! Applies a block list to an output folder, without its inputs.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::Path,
    sync::Mutex,
};

use hairyo_core::{Decision, Said};
use hairyo_report::Summary;
use hairyo_shard::{AuditRow, AuditWriter, Batch, Edit, Error, Fields, Reader, read_audit};
use serde::Deserialize;

use crate::{
    BlockList, Event, Folder, Notify, block,
    folder::{Part, at},
    guarded, in_order,
    job::drive,
    plan::file_digest,
    workspace::Workspace,
};

/// What to purge.
#[allow(missing_docs)]
pub struct Purge<'a> {
    pub folder: &'a Folder,
    pub list: &'a BlockList,
    pub fields: &'a Fields,
    /// Only count.
    pub is_dry: bool,
}

/// What a purge did.
#[derive(Debug, Default)]
pub struct Purged {
    /// The documents that it removed from `kept/`.
    pub documents: u64,
    /// The shards that held them.
    pub shards: u64,
    /// The documents that have no URL to go by.
    pub without_url: u64,
    /// The shards that it could not read or write.
    pub failed: u64,
}

impl Purge<'_> {
    /// Purges every shard. One that fails stays as it is, and does not stop the others.
    pub fn run(&self, notify: Notify) -> io::Result<Purged> {
        if !self.is_dry {
            self.folder.prepare()?;
            // First, so that a run of `filter` that starts now leaves them out too.
            self.folder.add_purged(self.list)?;
            // One that is in the middle of a shard may not know yet.
            self.folder.wait_for_shards()?;
        }
        let total = Mutex::new(Purged::default());
        drive(&self.folder.kept()?, |name| {
            let result = guarded(|| self.shard(name));
            let mut total = total.lock().expect("adding does not panic");
            match result {
                Ok([documents, without_url]) => {
                    total.documents += documents;
                    total.shards += u64::from(documents > 0);
                    total.without_url += without_url;
                }
                Err(error) => {
                    total.failed += 1;
                    notify(Event::BadShard(&self.folder.place(name, Part::Kept), &error.to_string()));
                }
            }
        });
        if !self.is_dry {
            self.folder.write_report(None)?;
        }
        Ok(total.into_inner().expect("adding does not panic"))
    }

    /// Gives how many documents were removed, and how many have no URL.
    fn shard(&self, name: &Path) -> Result<[u64; 2], Error> {
        let workspace = (!self.is_dry).then(|| Workspace::for_shard(self.folder, name)).transpose()?;
        let (kept, audit) = (self.folder.place(name, Part::Kept), self.folder.place(name, Part::Audit));
        let (mut blocked, mut without_url, mut count) = (BTreeSet::new(), 0, 0);
        let mut reader = Reader::open(&kept, self.fields)?;
        let keys = |batch: Batch| -> Result<Vec<_>, Error> {
            batch
                .records()
                .into_iter()
                .map(|record| Ok(record?.url.as_deref().map(block::keys).unwrap_or_default()))
                .collect()
        };
        in_order(
            || reader.next_batch(),
            keys,
            |keys| {
                for keys in keys? {
                    without_url += u64::from(keys.is_empty());
                    blocked.extend(self.list.holds(&keys).then_some(count));
                    count += 1;
                }
                Ok(())
            },
        )?;
        // The audit table knows the URLs that masking changed. Its kept rows are the shard's, in order.
        if audit.exists() {
            let mut index = 0;
            for row in read_audit(&audit)? {
                let row = row?;
                blocked.extend(
                    self.list.holds(&row.url_keys).then_some(index).filter(|_| row.said.decision == Decision::Kept),
                );
                index += u64::from(row.said.decision == Decision::Kept);
            }
            if index != count {
                return Err(Error::Malformed("it was changed by another program, so its audit table does not fit it"));
            }
        }
        if let Some(workspace) = workspace {
            self.rewrite(name, &workspace, &blocked)?;
        }
        Ok([blocked.len() as u64, without_url])
    }

    /// Takes the records at the `blocked` indices out of a shard and out of all that was stored about it.
    fn rewrite(&self, name: &Path, workspace: &Workspace, blocked: &BTreeSet<u64>) -> Result<(), Error> {
        let has_dropped = self.filter_lines(name, workspace, Part::Dropped, |line| {
            !self.list.holds(&line.url.as_deref().map(block::keys).unwrap_or_default())
        })?;
        if blocked.is_empty() {
            return if has_dropped { Ok(workspace.commit(name, None)?) } else { Ok(()) };
        }
        let mut reader = Reader::open(&self.folder.place(name, Part::Kept), self.fields)?;
        let mut writer = reader.writer(workspace.draft(Part::Kept)?)?;
        let without_blocked = |batch: Batch| {
            let indices = (batch.first_row()..).take(batch.rows());
            batch
                .encode(indices.map(|index| if blocked.contains(&index) { Edit::Remove } else { Edit::Keep }).collect())
        };
        in_order(|| reader.next_batch(), without_blocked, |encoded| writer.write(encoded?))?;
        writer.finish()?;
        let mut summary = self.folder.summary(name)?;
        let rows = self.rewrite_audit(name, workspace, blocked, summary.as_mut())?;
        match rows {
            Some(rows) => drop(self.filter_lines(name, workspace, Part::Mappings, |line| !rows.contains(&line.row))?),
            // Without the audit table, nothing says which mappings are the removed documents'.
            None => workspace.withdraw(name, Part::Mappings)?,
        }
        if let Some(summary) = &mut summary {
            summary.output = file_digest(&workspace.draft_path(Part::Kept))?;
        }
        Ok(workspace.commit(name, summary.as_ref())?)
    }

    /// Moves the records to the blocked ones in the audit table and in the summary. Gives their rows, if there is a table.
    fn rewrite_audit(
        &self,
        name: &Path,
        workspace: &Workspace,
        blocked: &BTreeSet<u64>,
        mut summary: Option<&mut Summary>,
    ) -> Result<Option<BTreeSet<u64>>, Error> {
        let now = Said { decision: Decision::Blocked, ..Said::default() };
        let mut recount = |before: &Said, characters: u64| {
            if let Some(Summary { counts, .. }) = &mut summary {
                counts.remove_kept(before, characters);
                counts.add_record(&now, characters);
            }
        };
        let path = self.folder.place(name, Part::Audit);
        if !path.exists() {
            blocked.iter().for_each(|_| recount(&Said::default(), 0));
            return Ok(None);
        }
        let mut writer = AuditWriter::new(workspace.draft(Part::Audit)?, &name.to_string_lossy())?;
        let (mut rows, mut pending, mut indices) = (BTreeSet::new(), Vec::new(), 0..);
        for row in read_audit(&path)? {
            let mut row = row?;
            if row.said.decision == Decision::Kept && indices.next().is_some_and(|index| blocked.contains(&index)) {
                recount(&row.said, row.characters);
                rows.insert(row.row);
                row =
                    AuditRow { row: row.row, id: row.id, said: now, characters: row.characters, ..AuditRow::default() };
            }
            pending.push(row);
            if pending.len() == 8192 {
                writer.write(&std::mem::take(&mut pending))?;
            }
        }
        writer.write(&pending)?;
        writer.finish().map(|()| Some(rows))
    }

    /// Drafts a private file without the lines that fail `keep`, and says whether there were any.
    fn filter_lines(
        &self,
        name: &Path,
        workspace: &Workspace,
        part: Part,
        keep: impl Fn(Line) -> bool,
    ) -> io::Result<bool> {
        let path = self.folder.place(name, part);
        if !path.exists() {
            return Ok(false);
        }
        let (mut draft, mut is_changed) = (BufWriter::new(workspace.draft(part)?), false);
        for line in BufReader::new(File::open(&path)?).lines() {
            let line = line?;
            // The parser's message could quote the line.
            let parsed = serde_json::from_str(&line).map_err(|_| at(&path)(io::Error::other("a line is damaged")))?;
            if keep(parsed) { writeln!(draft, "{line}")? } else { is_changed = true }
        }
        draft.flush().map(|()| is_changed)
    }
}

/// What a line of a private file says about its document.
#[derive(Deserialize)]
struct Line {
    row: u64,
    url: Option<String>,
}
