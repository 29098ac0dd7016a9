//! Sums an output folder's summaries into its report.
//!
//! The summaries lie in 256 buckets, and each bucket keeps its sum until one of them changes. So after one new shard,
//! only a 256th of the summaries is read again.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use hairyo_report::{Precision, Report};
use rayon::prelude::*;

use crate::{
    Folder,
    folder::{at, list, lock, read_json, remove},
    workspace::Workspace,
};

pub(crate) const PRECISION: &str = "samples/precision.json";

impl Folder {
    /// Forgets the sum of the bucket that `summary` is in, and keeps it from being made again until the lock is dropped.
    pub(crate) fn change_bucket(&self, summary: &Path) -> io::Result<Option<File>> {
        let lock = lock(&summary.with_file_name("lock"), true)?;
        remove(&summary.with_file_name("sum")).map(|()| lock)
    }

    fn sum_bucket(&self, bucket: &Path) -> io::Result<Report> {
        let (_lock, stored) = (lock(&bucket.join("lock"), true)?, bucket.join("sum"));
        // A sum that was cut short is simply made again.
        if let Ok(Some(sum)) = read_json(&stored) {
            return Ok(sum);
        }
        let mut sum = Report::default();
        for path in list(bucket)?.iter().filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
            read_json(path)?.inspect(|summary| sum.add(summary));
        }
        fs::write(&stored, serde_json::to_vec(&sum)?).map_err(at(&stored)).map(|()| sum)
    }

    /// Sums every summary in the folder, of any run and any rank, and writes report.json and report.html.
    pub fn write_report(&self, earlier: Option<&Report>) -> io::Result<Report> {
        // Whoever writes last has then seen every shard that was finished before.
        let _only_one = Workspace::wait(self, "report")?;
        let buckets: Vec<PathBuf> = list(&self.root.join("shards"))?.into_iter().filter(|path| path.is_dir()).collect();
        let mut report = Report::default();
        for sum in buckets.par_iter().map(|bucket| self.sum_bucket(bucket)).collect::<Vec<_>>() {
            report.merge(sum?);
        }
        let precision = read_json::<Precision>(&self.root.join(PRECISION))?;
        report.precision = precision.filter(|precision| report.setups.contains_key(&precision.setup));
        self.write("report.json", &serde_json::to_vec_pretty(&report)?)?;
        self.write("report.html", report.to_html(earlier)?.as_bytes())?;
        Ok(report)
    }
}

/// Reads a report.json, or that of an output folder.
pub fn read_report(path: &Path) -> io::Result<Report> {
    let path = if path.is_dir() { path.join("report.json") } else { path.to_owned() };
    read_json(&path)?.ok_or_else(|| at(&path)(io::ErrorKind::NotFound.into()))
}
