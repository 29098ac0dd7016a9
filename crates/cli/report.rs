use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, anyhow};
use clap::Args;
use hairyo_annotate::Row;
use hairyo_pipeline::{Folder, SampleError, read_report};
use hairyo_report::{Estimate, Precision, drift};

use crate::{BadInput, progress::note, read_all};

/// Write an output folder's report again, with each stage's precision if a sample has been labelled
#[derive(Args)]
#[command(after_help = "Examples:
  hairyo report filtered/ --labels annotated.jsonl reviewed.jsonl
  hairyo report filtered-2027-02/ --against filtered-2027-01/")]
pub struct Report {
    /// The folder that `filter` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Its sample, as `annotate` or `review` labelled it. A review's answer wins
    #[arg(long, value_name = "FILE", num_args = 1..)]
    labels: Vec<PathBuf>,
    /// Show the drift from an earlier output folder, or its report.json
    #[arg(long, value_name = "EARLIER")]
    against: Option<PathBuf>,
}

pub fn shown(estimate: Option<Estimate>) -> String {
    estimate.map_or("not measured".into(), |estimate| estimate.to_string())
}

fn print_precision(precision: &Precision, out: &mut impl Write) -> io::Result<()> {
    let Precision { documents, labelled, reviewed, stages, left, .. } = precision;
    writeln!(
        out,
        "{labelled} of {documents} documents are labelled, {reviewed} of them by review. The intervals are 95%.\n"
    )?;
    writeln!(out, "{:<10} {:<20} recall", "stage", "precision")?;
    for scores in stages {
        writeln!(out, "{:<10} {:<20} {}", scores.stage, shown(scores.precision), shown(scores.recall))?;
    }
    left.iter().try_for_each(|left| writeln!(out, "\nSCPI documents left in kept/: {left:.0}"))
}

impl Report {
    pub fn run(self) -> Result<()> {
        let (folder, earlier) =
            (Folder::existing(&self.folder)?, self.against.as_deref().map(read_report).transpose()?);
        folder.prepare()?;
        if !self.labels.is_empty() {
            let rows: Vec<Row> = read_all(&self.labels)?;
            folder.estimate(&rows.iter().filter_map(Row::labelled).collect::<Vec<_>>()).map_err(
                |error| match error {
                    SampleError::Labels(cause) => anyhow!(BadInput(format!("{}: {cause}", self.labels[0].display()))),
                    other => other.into(),
                },
            )?;
        }
        let (report, mut out) = (folder.write_report(earlier.as_ref())?, io::stdout().lock());
        match &report.precision {
            Some(precision) => {
                print_precision(precision, &mut out)?;
                precision.caveat(&report.counts).iter().try_for_each(|caveat| writeln!(out, "{caveat}"))?;
            }
            None if self.labels.is_empty() => {
                writeln!(out, "precision not measured on this corpus; see `hairyo sample`")?
            }
            None => writeln!(
                out,
                "precision not measured on this corpus: it was filtered again after the sample was drawn"
            )?,
        }
        if let Some(earlier) = &earlier {
            writeln!(out, "\n{:<48} {:>10} {:>10} {:>7}", "rate (* stands out)", "earlier", "now", "change")?;
            for rate in drift(&earlier.counts, &report.counts) {
                let mark = if rate.stands_out { " *" } else { "" };
                writeln!(
                    out,
                    "{:<48} {:>10.2} {:>10.2} {:>7}{mark}",
                    rate.what,
                    rate.earlier,
                    rate.now,
                    rate.change()
                )?;
            }
        }
        note(format_args!("see {}", self.folder.join("report.html").display()));
        Ok(())
    }
}
