//! Draws a stratified sample of a run's documents, and estimates from it once it is labelled.

use std::{
    collections::{BTreeMap, BinaryHeap},
    io,
    path::{Path, PathBuf},
};

use hairyo_core::{Findings, Said, Version, digest, hash};
use hairyo_report::{Drawn, Labelled, Plan, Precision, Stratum, Summary, allocate};
use hairyo_shard::{Error, Reader, read_said};
use rayon::prelude::*;

use crate::{
    BlockList, ConfigError, Folder, Pipeline, block,
    folder::{Part, key, read_json},
    guarded,
    plan::unchanged,
    sieve::id_of,
    totals::PRECISION,
};

/// Why a sample cannot be drawn or used.
#[derive(Debug, thiserror::Error)]
pub enum SampleError {
    /// No shard can be sampled.
    #[error("no shard can be sampled: {0}")]
    Nothing(Skipped),
    /// An input or an audit table cannot be read.
    #[error("{}: {}", .0.display(), .1)]
    Shard(PathBuf, Error),
    /// The labels are not those of one sample of this folder.
    #[error("{0}")]
    Labels(&'static str),
    /// A model cannot be read.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The output folder cannot be used.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The shards that a sample leaves out.
#[derive(Debug, Default, thiserror::Error)]
#[error(
    "{other_setup} were filtered with another config or model (pass the options that `filter` had), and {no_input} \
     lack their audit table or their unchanged input"
)]
#[allow(missing_docs)]
pub struct Skipped {
    pub other_setup: usize,
    pub no_input: usize,
}

/// A document of a sample.
#[allow(missing_docs)]
pub struct Sampled {
    /// Its shard's path below `kept/`, and its row.
    pub place: String,
    pub id: Option<String>,
    pub text: String,
    pub findings: Findings,
    pub drawn: Drawn,
}

/// A record's lot, its shard's index and its row, and what was said of it. The lowest lots are drawn.
struct Ticket((u64, usize, u64), Said);

impl Ord for Ticket {
    fn cmp(&self, other: &Ticket) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Ticket {
    fn partial_cmp(&self, other: &Ticket) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ticket {
    fn eq(&self, other: &Ticket) -> bool {
        self.0 == other.0
    }
}

impl Eq for Ticket {}

/// For each stratum, its size and its lowest tickets.
#[derive(Default)]
struct Urns(BTreeMap<Stratum, (u64, BinaryHeap<Ticket>)>);

impl Urns {
    fn add(&mut self, stratum: Stratum, count: u64, tickets: impl IntoIterator<Item = Ticket>, size: usize) {
        let (population, lowest) = self.0.entry(stratum).or_default();
        *population += count;
        for ticket in tickets {
            if lowest.len() < size {
                lowest.push(ticket);
            } else if let Some(mut highest) = lowest.peek_mut().filter(|highest| ticket < **highest) {
                *highest = ticket;
            }
        }
    }
}

fn lot(shard: u64, row: u64) -> u64 {
    fastrand::Rng::with_seed(hash::mix(shard, row)).u64(..)
}

impl Folder {
    /// Draws `size` of the documents that `pipeline` filtered into this folder, and reads them from the inputs.
    pub fn sample(&self, pipeline: &Pipeline, size: usize, seed: u64) -> Result<(Vec<Sampled>, Skipped), SampleError> {
        let (setup, mut skipped, mut shards) =
            (pipeline.setup()?, Skipped::default(), Vec::<(PathBuf, PathBuf)>::new());
        for name in self.kept()? {
            let Some(Summary { source, setup: its_setup, .. }) = self.summary(&name)? else { continue };
            if its_setup != setup {
                skipped.other_setup += 1;
            } else if unchanged(&source, source.path.as_ref()).is_none() || !self.place(&name, Part::Audit).exists() {
                skipped.no_input += 1;
            } else {
                shards.push((name, source.path.into()));
            }
        }
        let fill = |mut urns: Urns, (index, (name, _)): (usize, &(PathBuf, PathBuf))| {
            let (path, shard, mut rows) = (self.place(name, Part::Audit), hash::mix(key(name), seed), 0..);
            let read = guarded(|| {
                for some in read_said(&path)? {
                    for (said, row) in some?.into_iter().zip(&mut rows) {
                        Stratum::of(&said).inspect(|&stratum| {
                            urns.add(stratum, 1, [Ticket((lot(shard, row), index, row), said)], size)
                        });
                    }
                }
                Ok(())
            });
            read.map(|()| urns).map_err(|error| SampleError::Shard(path, error))
        };
        let merge = |mut urns: Urns, more: Urns| {
            more.0.into_iter().for_each(|(stratum, (count, tickets))| urns.add(stratum, count, tickets, size));
            Ok(urns)
        };
        let urns = shards.par_iter().enumerate().try_fold(Urns::default, fill).try_reduce(Urns::default, merge)?;
        if urns.0.is_empty() {
            return Err(SampleError::Nothing(skipped));
        }

        let populations: BTreeMap<_, _> = urns.0.iter().map(|(&stratum, (count, _))| (stratum, *count)).collect();
        let mut lowest: BTreeMap<_, _> =
            urns.0.into_iter().map(|(stratum, (_, all))| (stratum, all.into_sorted_vec().into_iter())).collect();
        let tickets: Vec<Ticket> =
            allocate(&populations, size).iter().filter_map(|stratum| lowest.get_mut(stratum)?.next()).collect();
        let plan = serde_json::to_vec_pretty(&Plan {
            version: Version,
            setup: setup.id(),
            populations: populations.into_iter().collect(),
        });
        let plan = plan.map_err(io::Error::from)?;
        // Samples of one seed agree on their first documents, so their labels can be put together.
        let name =
            digest::of([&plan[..], &seed.to_le_bytes(), format!("{shards:?}").as_bytes()].concat())[..12].to_owned();
        let mut wanted: BTreeMap<usize, BTreeMap<u64, (usize, Said)>> = BTreeMap::new();
        for (order, Ticket((_, shard, row), said)) in tickets.into_iter().enumerate() {
            wanted.entry(shard).or_default().insert(row, (order, said));
        }
        let purged = self.purged()?;
        let fetch = |(&shard, rows): (&usize, _)| {
            let (shard, path) = &shards[shard];
            guarded(|| fetch(pipeline, shard, path, rows, &name, &purged))
                .map_err(|error| SampleError::Shard(path.clone(), error))
        };
        let mut sample: Vec<_> =
            wanted.par_iter().map(fetch).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        sample.sort_by_key(|(order, _)| *order);
        self.prepare()?;
        self.write(format!("samples/{name}.json"), &plan)?;
        Ok((sample.into_iter().map(|(_, sampled)| sampled).collect(), skipped))
    }

    /// Estimates from the labelled rows of a sample of this folder, and stores the result for every later report.
    pub fn estimate(&self, rows: &[Labelled]) -> Result<(), SampleError> {
        let name = &rows.first().ok_or(SampleError::Labels("no row is from `hairyo sample`"))?.drawn.plan;
        if rows.iter().any(|row| row.drawn.plan != *name) {
            return Err(SampleError::Labels("the rows are from different samples"));
        }
        let is_name = name.chars().all(|c| c.is_ascii_hexdigit());
        let plan = if is_name { read_json(&self.root.join(format!("samples/{name}.json")))? } else { None };
        let plan: Plan = plan.ok_or(SampleError::Labels("the rows are from a sample of another folder"))?;
        let precision = Precision::new(&plan, rows);
        if precision.labelled == 0 {
            return Err(SampleError::Labels("no row has labels yet; `annotate` or `review` gives them"));
        }
        self.write(PRECISION, &serde_json::to_vec_pretty(&precision).map_err(io::Error::from)?)?;
        Ok(())
    }
}

/// Reads some `rows` of the input at `path`, each with its place in the sample.
fn fetch(
    pipeline: &Pipeline,
    shard: &Path,
    path: &Path,
    rows: &BTreeMap<u64, (usize, Said)>,
    plan: &str,
    purged: &BlockList,
) -> Result<Vec<(usize, Sampled)>, Error> {
    let (mut reader, mut worker, mut found) = (Reader::open(path, pipeline.fields())?, pipeline.worker(), Vec::new());
    let mut left = rows.len();
    while left > 0 {
        let batch = reader.next_batch()?.ok_or(Error::Malformed("it has fewer records than its audit table"))?;
        let records = std::cell::LazyCell::new(|| batch.records());
        for (row, &(order, said)) in rows.range(batch.first_row()..batch.first_row() + batch.rows() as u64) {
            let record = records[(row - batch.first_row()) as usize].as_ref().map_err(Clone::clone)?;
            left -= 1;
            // A purged page that had been dropped is still that in the audit table.
            if record.url.as_deref().is_some_and(|url| purged.holds(&block::keys(url))) {
                continue;
            }
            let findings = worker.judge(record.text()).findings(record.text());
            let drawn = Drawn { plan: plan.into(), said, found: findings.spans.clone() };
            let place = format!("{}:{row}", shard.display());
            found.push((order, Sampled { place, id: id_of(record), text: record.text().into(), findings, drawn }));
        }
    }
    Ok(found)
}
