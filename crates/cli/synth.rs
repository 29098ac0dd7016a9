use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::Result;
use clap::{Args, builder::PossibleValuesParser};
use hairyo_core::Example;
use hairyo_synth::{DOMAINS, Generator, Lexicon, Split};
use serde::Serialize;

use crate::read_examples;

/// Print invented, span-labelled documents as JSON lines
#[derive(Args)]
#[command(after_help = "Example: hairyo synth --count 1000 --eval --domain care,retail > test.jsonl")]
pub struct Synth {
    /// How many documents
    #[arg(long, value_name = "N", default_value_t = 1000, conflicts_with = "swap")]
    count: usize,
    /// The same seed gives the same documents
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Use the frames and names that are kept out of training
    #[arg(long)]
    eval: bool,
    /// Only these domains [default: all, in turn]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(DOMAINS.map(|domain| domain.0)), conflicts_with = "swap")]
    domain: Vec<String>,
    /// Rewrite each example in this file about other people, diseases and offences instead
    #[arg(long, value_name = "EXAMPLES")]
    swap: Option<PathBuf>,
    /// Print the written hard cases instead: short texts full of words that may or may not be names
    #[arg(long, conflicts_with_all = ["count", "seed", "eval", "domain", "swap"])]
    hard_cases: bool,
}

#[derive(Serialize)]
struct Line {
    id: String,
    #[serde(flatten)]
    example: Example,
}

impl Synth {
    pub fn run(self) -> Result<()> {
        let lexicon = Lexicon::built_in()?;
        let mut generator = Generator::new(&lexicon, if self.eval { Split::Eval } else { Split::Train }, self.seed);
        let mut out = BufWriter::new(io::stdout().lock());
        let mut print = |source: &str, index: usize, example| -> Result<()> {
            let line = serde_json::to_string(&Line { id: format!("{source}-{}-{index}", self.seed), example })?;
            Ok(writeln!(out, "{line}")?)
        };
        if self.hard_cases {
            hairyo_synth::hard_cases().enumerate().try_for_each(|(index, example)| print("hard", index, example))?;
        } else if let Some(path) = &self.swap {
            for (index, example) in read_examples::<Example>(path)?.iter().enumerate() {
                print("swap", index, generator.swap(example))?;
            }
        } else {
            let is_wanted =
                |&domain: &usize| self.domain.is_empty() || self.domain.iter().any(|name| name == DOMAINS[domain].0);
            for (index, domain) in (0..self.count).zip((0..DOMAINS.len()).filter(is_wanted).cycle()) {
                print(DOMAINS[domain].0, index, generator.document(domain))?;
            }
        }
        Ok(out.flush()?)
    }
}
