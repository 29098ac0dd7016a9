use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::{check_apart, progress::note, read_all};

/// Confirm or correct labels and spans on a local page
#[derive(Args)]
#[command(after_help = "Example: hairyo review annotated.jsonl --out reviewed.jsonl")]
pub struct Review {
    /// The output of `sample` or `annotate`, or any documents with `text`
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The file for the answers, each saved at once. If it exists, the review goes on
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl Review {
    pub fn run(self) -> Result<()> {
        check_apart(&self.inputs, &self.out)?;
        let earlier = || match self.out.metadata().is_ok_and(|file| file.len() > 0) {
            true => read_all(std::slice::from_ref(&self.out)),
            false => Ok(Vec::new()),
        };
        let review = hairyo_annotate::Review::new(read_all(&self.inputs)?, &self.out, self.port, earlier)?;
        println!("{}", review.url());
        note(format_args!("open that address. Answers go to {} at once; stop with Ctrl-C", self.out.display()));
        Ok(review.serve()?)
    }
}
