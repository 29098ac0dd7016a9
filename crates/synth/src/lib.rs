//! Generates span-labelled Japanese text.
//!
//! A [`Generator`] fills the frames of `data/synth` with names from a [`Lexicon`] and from word lists, or swaps the
//! names in a labelled document for others.

mod contacts;
mod frames;
mod hard;
mod kana;
mod lexicon;
mod names;
mod places;
mod swap;
mod words;

use fastrand::Rng;

pub use frames::DOMAINS;
pub use hard::hard_cases;
pub use lexicon::Lexicon;
pub use words::Split;
use words::Words;

/// A seeded source of invented text. The same seed gives the same text.
pub struct Generator<'a> {
    rng: Rng,
    words: Words<'a>,
}

impl<'a> Generator<'a> {
    /// Draws its frames, names, stems and towns from one `split`. The two splits share none of them.
    pub fn new(lexicon: &'a Lexicon, split: Split, seed: u64) -> Generator<'a> {
        Generator { rng: Rng::with_seed(seed), words: Words::new(lexicon, split) }
    }

    /// Starts the random sequence again from `seed`.
    pub fn reseed(&mut self, seed: u64) {
        self.rng.seed(seed);
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn digits(&mut self, count: usize) -> String {
        (0..count).map(|_| self.rng.digit(10)).collect()
    }
}

/// One of `items`. Indices are drawn as `u32`, so that every platform draws the same ones.
fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.u32(..items.len() as u32) as usize]
}
