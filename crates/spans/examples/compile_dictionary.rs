//! Compiles IPADIC into the model file that the binary embeds. `scripts/rebuild-models` runs it.

use std::{env, error::Error, fs, path::PathBuf};

use hairyo_core::model::Model;
use hairyo_spans::Dictionary;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [source, out] = &paths[..] else { return Err("usage: compile_dictionary SOURCE_DIR OUT".into()) };
    Ok(fs::write(out, Dictionary::compile(source, &source.join("built"))?.to_bytes()?)?)
}
