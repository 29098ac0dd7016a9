//! A run of `filter`: shards in, an output folder out.

use std::{
    collections::HashMap,
    fs,
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use hairyo_report::{Counts, Report, Summary};
use hairyo_shard::{AuditWriter, BadRecord, Error, Fields, Reader, Shard};

use crate::{
    Extras, Pipeline,
    folder::{Folder, Places, at, read_summary, remove},
    in_order,
    sieve::{Notes, Tally, sieve},
    timed,
};

/// This many of the most-masked strings are written. A hundred times as many are counted at once.
const MOST_MASKED: usize = 5000;

/// Why a run could not start, or could not write its report.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// Another run holds the output folder.
    #[error("{}: another run is at work in this folder", .0.display())]
    Busy(PathBuf),
    /// The run could overwrite an input, or read its own output.
    #[error("the input {} and the output folder {} overlap; choose a folder outside the inputs", .0.display(), .1.display())]
    Overlap(PathBuf, PathBuf),
    /// Two inputs, of this run or of an earlier one, have the same place in the output.
    #[error("{} and {} have the same output path; name a folder above both, or use another --out", .0.display(), .1.display())]
    Clash(PathBuf, PathBuf),
    /// An input can be read only once.
    #[error("{}: not a regular file; save it to one first", .0.display())]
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
    /// A record was left out, because it cannot be judged.
    BadRecord(&'a Shard, &'a BadRecord),
    /// A shard has no output.
    BadShard(&'a Shard, &'a str),
}

/// What to filter, and where to.
#[allow(missing_docs)]
pub struct Job<'a> {
    pub pipeline: &'a Pipeline,
    /// The files and folders that the user named, and the shards in them.
    pub inputs: &'a [PathBuf],
    pub shards: &'a [Shard],
    pub fields: &'a Fields,
    pub out: &'a Path,
    pub extras: Extras,
    pub notify: &'a (dyn Fn(Event) + Sync),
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

fn source(shard: &Shard) -> (String, u64) {
    (resolved(&shard.path).unwrap_or_else(|_| shard.path.clone()).to_string_lossy().into_owned(), shard.bytes)
}

/// The strings that were masked most often, at most `count` of them.
fn top(tally: Tally, count: usize) -> Vec<<Tally as IntoIterator>::Item> {
    let mut entries: Vec<_> = tally.into_iter().collect();
    entries.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    entries.truncate(count);
    entries
}

impl Job<'_> {
    /// Filters every shard, and returns the sum of their summaries. One that fails does not stop the others.
    pub fn run(&self) -> Result<Report, JobError> {
        self.check_paths()?;
        self.check_field()?;
        let folder = Folder::open(self.out)?;
        self.check_earlier_runs(&folder)?;
        let (next, run, tally) = (AtomicUsize::new(0), Mutex::new(Report::default()), Mutex::new(Tally::new()));
        // These threads only read and write. With one for each worker, small shards keep every core busy too.
        let drive = || {
            while let Some(shard) = self.shards.get(next.fetch_add(1, Relaxed)) {
                let summary = self.settle(shard, &folder, &tally);
                run.lock().expect("adding does not panic").add(&summary);
            }
        };
        thread::scope(|scope| {
            (0..self.shards.len().min(rayon::current_num_threads())).for_each(|_| drop(scope.spawn(drive)))
        });
        if self.extras.most_masked {
            let entries = top(tally.into_inner().expect("adding does not panic"), MOST_MASKED).into_iter();
            let lines = entries.map(|((text, kind), count)| {
                serde_json::json!({ "text": text, "type": kind, "count": count }).to_string() + "\n"
            });
            folder.write(&folder.most_masked(), lines.collect::<String>().as_bytes())?;
        }
        folder.write_report()?;
        Ok(run.into_inner().expect("adding does not panic"))
    }

    fn check_paths(&self) -> Result<(), JobError> {
        let overlap = |input: &Path| Err(JobError::Overlap(input.to_owned(), self.out.to_owned()));
        let out = resolved(self.out).map_err(at(self.out))?;
        let ours = ["kept", "audit", "shards", "private", ".tmp", ".lock", "report.json", "report.html"];
        let ours = ours.iter().map(|name| resolved(&out.join(name))).collect::<io::Result<Vec<_>>>()?;
        for input in self.inputs.iter().chain(self.shards.iter().map(|shard| &shard.path)) {
            let real = resolved(input).map_err(at(input))?;
            if ours.iter().any(|place| real.starts_with(place) || place.starts_with(&real)) {
                return overlap(input);
            }
        }
        let mut names = HashMap::new();
        for Shard { path, name, .. } in self.shards {
            if !path.is_file() {
                return Err(JobError::Pipe(path.clone()));
            } else if let Some(other) = names.insert(name, path) {
                return Err(JobError::Clash(other.clone(), path.clone()));
            }
        }
        Ok(())
    }

    /// Every dump has a part-0. Another one's output is not replaced, unless this seems to be the same file, moved.
    fn check_earlier_runs(&self, folder: &Folder) -> Result<(), JobError> {
        for shard in self.shards {
            let places = folder.places(&shard.name);
            if places.kept.exists() && places.summary.exists() {
                let (path, bytes) = read_summary(&places.summary)?.source;
                if path != source(shard).0 && (bytes != shard.bytes || Path::new(&path).exists()) {
                    return Err(JobError::Clash(path.into(), shard.path.clone()));
                }
            }
        }
        Ok(())
    }

    /// A field that no shard has is a mistake in the command, and must not cost an earlier run's output.
    fn check_field(&self) -> Result<(), JobError> {
        let mut missing = None;
        for shard in self.shards {
            match guarded(|| Reader::open(&shard.path, self.fields)?.next_batch()) {
                Ok(Some(_)) => return Ok(()),
                Err(error @ Error::NoField { .. }) => {
                    missing = missing.or(Some(JobError::Field(shard.path.clone(), error)))
                }
                _ => {}
            }
        }
        missing.map_or(Ok(()), Err)
    }

    /// Filters a shard and records the result. If it fails, an earlier run's output must not pass for this one's.
    fn settle(&self, shard: &Shard, folder: &Folder, tally: &Mutex<Tally>) -> Summary {
        let places = folder.places(&shard.name);
        let mut summary =
            Summary { shard: shard.name.to_string_lossy().into_owned(), source: source(shard), ..Summary::default() };
        let store = |summary: &Summary| folder.write(&places.summary, &serde_json::to_vec(summary)?);
        let filter = || {
            summary.counts = self.filter(shard, folder, &places, tally)?;
            Ok(store(&summary)?)
        };
        if let Err(error) = guarded(filter) {
            let cause = error.to_string();
            (self.notify)(Event::BadShard(shard, &cause));
            // The report is for sharing, and the names of a file's fields could be anything.
            let cause = if matches!(error, Error::NoField { .. }) { "it has no text field".to_owned() } else { cause };
            (summary.counts, summary.error) = (Counts::default(), Some(cause));
            let Places { kept, audit, summary: stored, mappings, dropped } = &places;
            let removed = [kept, audit, stored, mappings, dropped].map(|path| remove(path));
            for error in removed.into_iter().chain([store(&summary)]).filter_map(Result::err) {
                (self.notify)(Event::BadShard(shard, &error.to_string()));
            }
        }
        summary
    }

    fn filter(&self, shard: &Shard, folder: &Folder, places: &Places, tally: &Mutex<Tally>) -> Result<Counts, Error> {
        let mut reader = Reader::open(&shard.path, self.fields)?;
        let [kept, audit, mut mappings, mut dropped] =
            [folder.draft()?, folder.draft()?, folder.draft()?, folder.draft()?];
        let mut writer = reader.writer(kept.as_file().try_clone()?)?;
        let mut audit_writer = AuditWriter::new(audit.as_file().try_clone()?, &shard.name.to_string_lossy())?;
        let (mut counts, mut position) = (Counts::default(), 0);
        let [mut reading, mut writing] = [Duration::ZERO; 2];
        in_order(
            || Ok(timed(&mut reading, || reader.next_batch())?.map(|batch| (batch, reader.position()))),
            |(batch, end)| (sieve(self.pipeline, self.extras, &batch), end),
            |(sieved, end)| {
                let (encoded, notes): (_, Notes) = sieved?;
                timed(&mut writing, || {
                    writer.write(encoded)?;
                    audit_writer.write(&notes.audit)?;
                    mappings.write_all(&notes.mappings)?;
                    Ok::<_, Error>(dropped.write_all(&notes.dropped)?)
                })?;
                counts += &notes.counts;
                notes.bad.iter().for_each(|bad| (self.notify)(Event::BadRecord(shard, bad)));
                (self.notify)(Event::Progress(
                    end.saturating_sub(std::mem::replace(&mut position, end)),
                    notes.counts.text_bytes,
                ));
                let mut tally = tally.lock().expect("adding does not panic");
                notes.tally.into_iter().for_each(|(key, count)| *tally.entry(key).or_default() += count);
                if tally.len() > 100 * MOST_MASKED {
                    *tally = top(std::mem::take(&mut tally), 50 * MOST_MASKED).into_iter().collect();
                }
                Ok::<_, Error>(())
            },
        )?;
        timed(&mut writing, || {
            writer.finish()?;
            audit_writer.finish()?;
            // A mapping from an earlier run would restore the wrong names.
            for (is_wanted, draft, path) in
                [(self.extras.mappings, mappings, &places.mappings), (self.extras.dropped, dropped, &places.dropped)]
            {
                if is_wanted { folder.publish(draft, path)? } else { remove(path)? }
            }
            folder.publish(audit, &places.audit)?;
            Ok::<_, Error>(folder.publish(kept, &places.kept)?)
        })?;
        counts.stages.read.seconds += reading.as_secs_f64();
        counts.stages.write.seconds += writing.as_secs_f64();
        Ok(counts)
    }
}

/// Makes an error of a panic, which is how the Parquet library meets some damaged files.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or(Err(Error::Malformed("reading it crashed; the file may be damaged")))
}
