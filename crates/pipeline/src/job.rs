//! A run of `filter`: shards in, an output folder out.

use std::{
    fs::File,
    io::{self, Read, Write},
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use hairyo_core::digest;
use hairyo_report::{Counts, Report, Setup, Source, Summary};
use hairyo_shard::{AuditWriter, BadRecord, Error, Reader, Shard};

use crate::{
    BlockList, Extras, Folder, Pipeline, Plan,
    folder::{Part, at},
    in_order,
    plan::{file_digest, real_path, stamp},
    sieve::{Notes, Tally, sieve},
    timed,
    workspace::Workspace,
};

/// This many of the most-masked strings are written. A hundred times as many are counted at once.
const MOST_MASKED: usize = 5000;

/// Why a run could not start, or could not write its report.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// Another run has the same inputs and rank.
    #[error("{}: another run is at work on the same shards", .0.display())]
    Busy(PathBuf),
    /// The run could overwrite an input, or read its own output.
    #[error("the input {} and the output folder {} overlap; choose a folder outside the inputs", .0.display(), .1.display())]
    Overlap(PathBuf, PathBuf),
    /// Two inputs, of this run or of an earlier one, have the same place in the output.
    #[error("{} and {} have the same output path; name a folder above both, use another --out, or delete the older output", .0.display(), .1.display())]
    Clash(PathBuf, PathBuf),
    /// An input has output under another name.
    #[error("{} was already filtered as {}; name the same input folder as then, or use another --out", .0.display(), .1.display())]
    Twice(PathBuf, PathBuf),
    /// An input can be read only once.
    #[error("{}: not a regular file; pipe it to standard input, and name `-` as the input", .0.display())]
    Pipe(PathBuf),
    /// No shard has the text field.
    #[error("{}: {}. Name the right one with --text-field", .0.display(), .1)]
    Field(PathBuf, Error),
    /// The output folder cannot be used.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Something that happened in a run.
pub enum Event<'a> {
    /// Some more of the input is done: its bytes in the file, and the bytes of its text.
    Progress(u64, u64),
    /// A record of this file was left out, because it cannot be judged.
    BadRecord(&'a Path, &'a BadRecord),
    /// This file has no output.
    BadShard(&'a Path, &'a str),
}

/// Told what happens, from any thread.
pub type Notify<'a> = &'a (dyn Fn(Event) + Sync);

/// What to filter, and where to.
#[allow(missing_docs)]
pub struct Job<'a> {
    pub pipeline: &'a Pipeline,
    pub setup: &'a Setup,
    /// The files and folders that the user named, and the shards in them.
    pub inputs: &'a [PathBuf],
    pub shards: &'a [Shard],
    /// The one among them that is a copy of standard input.
    pub spooled: Option<&'a Path>,
    pub folder: &'a Folder,
    pub extras: Extras,
    /// Which of how many processes this is.
    pub rank: (u64, u64),
}

/// Keeps other runs from something, until it is dropped.
pub struct Claim<'a>(#[allow(dead_code)] Workspace<'a>);

impl Folder {
    /// Copies standard input into the folder, as a shard that is named by its content. So a second stream does not
    /// replace the output of the first.
    pub fn spool(&self) -> io::Result<(Shard, Claim<'_>)> {
        self.prepare()?;
        let workspace = (0..).find_map(|number| Workspace::open(self, &format!("stdin-{number}"), false).transpose());
        let workspace = workspace.expect("some number is free")?;
        let (path, mut start) = (workspace.path.join("stdin"), Vec::new());
        let mut copy = || {
            let bytes = io::copy(&mut io::stdin(), &mut File::create(&path)?)?;
            File::open(&path)?.take(8).read_to_end(&mut start)?;
            Ok((bytes, digest::of_file(&path)?))
        };
        let (bytes, digest) = copy().map_err(at(&path))?;
        let name = format!("stdin-{}.{}", &digest[..16], hairyo_shard::ending(&start)).into();
        Ok((Shard { path, name, bytes }, Claim(workspace)))
    }
}

/// The strings that were masked most often, at most `count` of them.
fn top(tally: Tally, count: usize) -> Vec<<Tally as IntoIterator>::Item> {
    let mut entries: Vec<_> = tally.into_iter().collect();
    entries.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    entries.truncate(count);
    entries
}

/// Gives each of `items` to `work`, on threads that may wait for rayon's. With one for each of those, small shards keep
/// every core busy too.
pub(crate) fn drive<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    let drive = || std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))).for_each(&work);
    thread::scope(|scope| (0..items.len().min(rayon::current_num_threads())).for_each(|_| drop(scope.spawn(drive))));
}

impl Pipeline {
    /// Filters the shard at `path` into `out`, and gives the notes on each batch to `noted`.
    fn filter(
        &self,
        path: &Path,
        out: File,
        (extras, purged): (Extras, &BlockList),
        notify: Notify,
        mut noted: impl FnMut(Notes) -> Result<(), Error>,
    ) -> Result<Counts, Error> {
        let mut reader = Reader::open(path, self.fields())?;
        let (mut writer, mut counts, mut position) = (reader.writer(out)?, Counts::default(), 0);
        let [mut reading, mut writing] = [Duration::ZERO; 2];
        in_order(
            || Ok(timed(&mut reading, || reader.next_batch())?.map(|batch| (batch, reader.position()))),
            |(batch, end)| (sieve(self, extras, purged, &batch), end),
            |(sieved, end)| {
                let (encoded, notes): (_, Notes) = sieved?;
                counts += &notes.counts;
                notes.bad.iter().for_each(|bad| notify(Event::BadRecord(path, bad)));
                notify(Event::Progress(
                    end.saturating_sub(std::mem::replace(&mut position, end)),
                    notes.counts.text_bytes,
                ));
                timed(&mut writing, || writer.write(encoded).and_then(|()| noted(notes)))
            },
        )?;
        timed(&mut writing, || writer.finish())?;
        counts.stages.read.seconds += reading.as_secs_f64();
        counts.stages.write.seconds += writing.as_secs_f64();
        Ok(counts)
    }

    /// Filters one shard into `out`, and writes nothing else.
    pub fn stream(&self, path: &Path, out: File, notify: Notify) -> Result<Counts, Error> {
        guarded(|| self.filter(path, out, (Extras::default(), &BlockList::default()), notify, |_| Ok(())))
    }
}

impl<'a> Job<'a> {
    /// Keeps a second run of the same command out, and finishes what a killed one was publishing.
    pub fn claim(&self) -> Result<Claim<'a>, JobError> {
        self.folder.prepare()?;
        let mut inputs: Vec<String> = self.inputs.iter().map(|input| real_path(input)).collect();
        inputs.sort();
        let name = format!("run-{:016x}", digest::number(format!("{inputs:?} {:?} {:?}", self.rank, self.spooled)));
        // Another process that clears up holds each workspace for a moment.
        for _ in 0..5 {
            match Workspace::open(self.folder, &name, false)? {
                Some(workspace) => return Ok(Claim(workspace)),
                None => thread::sleep(Duration::from_millis(50)),
            }
        }
        Err(JobError::Busy(self.folder.root.clone()))
    }

    /// Carries out `plan`, and returns the sum for the shards that it filtered. One that fails does not stop the others.
    pub fn run(&self, plan: &Plan, notify: Notify) -> io::Result<Report> {
        self.folder.write(format!("configs/{}.json", self.setup.sha256["config"]), &self.pipeline.settings())?;
        for (shard, stamp) in &plan.restamped {
            let workspace = Workspace::for_shard(self.folder, &shard.name)?;
            if let Some(mut summary) = self.folder.summary(&shard.name)? {
                (summary.source.path, summary.source.stamp) = (real_path(&shard.path), stamp.clone());
                workspace.commit(&shard.name, Some(&summary))?;
            }
        }
        let (run, tally) = (Mutex::new(Report::default()), Mutex::new(Tally::new()));
        drive(&plan.work, |(shard, _)| {
            let summary = self.settle(shard, &tally, notify);
            run.lock().expect("adding does not panic").add(&summary);
        });
        if self.extras.most_masked && !plan.work.is_empty() {
            let entries = top(tally.into_inner().expect("adding does not panic"), MOST_MASKED).into_iter();
            let line = |((text, kind), count)| {
                serde_json::json!({ "text": text, "type": kind, "count": count }).to_string() + "\n"
            };
            let rank = if self.rank.1 > 1 { format!("-{}", self.rank.0) } else { String::new() };
            self.folder
                .write(format!("private/most-masked{rank}.jsonl"), entries.map(line).collect::<String>().as_bytes())?;
        }
        if self.forget_failures(&self.folder.write_report(None)?)? {
            self.folder.write_report(None)?;
        }
        Ok(run.into_inner().expect("adding does not panic"))
    }

    /// Takes this rank's failed shards out of the report once their inputs are gone. Says whether there were any.
    fn forget_failures(&self, report: &Report) -> io::Result<bool> {
        let mut is_changed = false;
        for name in report.failed_shards.keys().map(Path::new).filter(|name| self.owns(name)) {
            let workspace = Workspace::for_shard(self.folder, name)?;
            let is_gone = |path: &Path| {
                !path.exists() || self.spooled.is_some_and(|spooled| path == Path::new(&real_path(spooled)))
            };
            if self
                .folder
                .summary(name)?
                .is_some_and(|summary| summary.error.is_some() && is_gone(summary.source.path.as_ref()))
            {
                workspace.retract(name)?;
                is_changed = true;
            }
        }
        Ok(is_changed)
    }

    /// Filters a shard and records the result. If it fails, an earlier run's output must not pass for this one's.
    fn settle(&self, shard: &Shard, tally: &Mutex<Tally>, notify: Notify) -> Summary {
        let blank = Summary {
            shard: shard.name.to_string_lossy().into_owned(),
            source: Source { path: real_path(&shard.path), ..Source::default() },
            setup: self.setup.clone(),
            ..Summary::default()
        };
        let complain = |cause: &dyn ToString| notify(Event::BadShard(&shard.path, &cause.to_string()));
        let workspace = match Workspace::for_shard(self.folder, &shard.name) {
            Ok(workspace) => workspace,
            Err(error) => {
                complain(&error);
                return Summary { error: Some(error.to_string()), ..blank };
            }
        };
        guarded(|| self.filter(shard, &workspace, blank.clone(), tally, notify)).unwrap_or_else(|error| {
            complain(&error);
            // The report is for sharing, and the names of a file's fields could be anything.
            let cause = if matches!(error, Error::NoField { .. }) {
                "it has no text field".to_owned()
            } else {
                error.to_string()
            };
            let failed = Summary { error: Some(cause), ..blank };
            if let Err(error) =
                workspace.retract(&shard.name).and_then(|()| workspace.commit(&shard.name, Some(&failed)))
            {
                complain(&error);
            }
            failed
        })
    }

    fn filter(
        &self,
        shard: &Shard,
        workspace: &Workspace,
        mut summary: Summary,
        tally: &Mutex<Tally>,
        notify: Notify,
    ) -> Result<Summary, Error> {
        (summary.source.stamp, summary.saved) = (stamp(&shard.path)?, self.extras.names());
        let mut audit = AuditWriter::new(workspace.draft(Part::Audit)?, &summary.shard)?;
        // A mapping from an earlier run would restore the wrong names.
        let [mappings, dropped] =
            [Part::Mappings, Part::Dropped].map(|part| match summary.saved.contains(part.name()) {
                true => workspace.draft(part).map(Some),
                false => workspace.withdraw(&shard.name, part).map(|()| None),
            });
        let (private, purged) = ([mappings?, dropped?], self.folder.purged()?);
        let noted = |notes: Notes| {
            audit.write(&notes.audit)?;
            for (file, lines) in private.iter().zip([&notes.mappings, &notes.dropped]) {
                file.iter().try_for_each(|mut file| file.write_all(lines))?;
            }
            let mut tally = tally.lock().expect("adding does not panic");
            notes.tally.into_iter().for_each(|(key, count)| *tally.entry(key).or_default() += count);
            if tally.len() > 100 * MOST_MASKED {
                *tally = top(std::mem::take(&mut tally), 50 * MOST_MASKED).into_iter().collect();
            }
            Ok(())
        };
        let kept = workspace.draft(Part::Kept)?;
        let (counts, digest) = thread::scope(|scope| {
            let digest = scope.spawn(|| file_digest(&shard.path));
            (self.pipeline.filter(&shard.path, kept, (self.extras, &purged), notify, noted), digest.join())
        });
        (summary.counts, summary.source.digest) = (counts?, digest.expect("hashing does not panic")?);
        if stamp(&shard.path)? != summary.source.stamp {
            return Err(Error::Malformed("it changed while it was read; the next run takes it"));
        }
        audit.finish()?;
        summary.output = file_digest(&workspace.draft_path(Part::Kept))?;
        workspace.commit(&shard.name, Some(&summary))?;
        Ok(summary)
    }
}

/// Makes an error of a panic, which is how the Parquet library meets some damaged files.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or(Err(Error::Malformed("reading it crashed; the file may be damaged")))
}
