//! Compiles the name and place lists into the model file that the binary embeds. `scripts/rebuild-models` runs it.

use std::{env, error::Error, fs, path::PathBuf};

use hairyo_core::model::Model;
use hairyo_synth::Lexicon;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [lists, out] = &paths[..] else { return Err("usage: compile_lexicon LISTS_DIR OUT".into()) };
    Ok(fs::write(out, Lexicon::compile(lists)?.to_bytes()?)?)
}
