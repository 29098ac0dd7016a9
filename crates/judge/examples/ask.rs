//! Puts a JSON list of `[question, state]` pairs to a Laya checkpoint on one thread. Prints each one's token ids and
//! probabilities, and the seconds that they took.
//!
//! usage: ask CHECKPOINT PAIRS

use std::{error::Error, path::Path, time::Instant};

use hairyo_judge::{Device, Judge};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, checkpoint, pairs] = &std::env::args().collect::<Vec<_>>()[..] else { Err("usage: ask CHECKPOINT PAIRS")? };
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let judge = Judge::laya(checkpoint.as_ref(), Path::new(""), false, Device::Flex)?;
    let pairs: Vec<_> = serde_json::from_slice(&std::fs::read(pairs)?)?;
    let start = Instant::now();
    let answers = judge.ask(&pairs).ok_or("a question's options do not fit in a row")?;
    println!("{}", serde_json::json!({ "seconds": start.elapsed().as_secs_f64(), "answers": answers }));
    Ok(())
}
