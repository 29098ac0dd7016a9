//! The screen: a linear model that reads every character, and picks the windows worth the tagger's time.
//!
//! Each n-gram owns one row of weights, one weight for each character near it. So a character costs four table
//! reads, however wide its context.

use std::ops::Range;

use hairyo_core::{Script, hash, logit};
use serde::{Deserialize, Serialize};

use crate::table::Table;

/// A row's weights are for the characters from `REACH - AHEAD - 1` before its n-gram's last one to `AHEAD` after.
pub(crate) const REACH: usize = 8;
pub(crate) const AHEAD: usize = 3;
const BITS: u32 = 18;
const SCRIPT_ROWS: usize = 1 << 12;
pub(crate) const ROWS: usize = SCRIPT_ROWS + (1 << 16) + (2 << BITS);
/// Context on each side of a suspect character.
pub(crate) const MARGIN: usize = 5;

#[derive(Deserialize, Serialize)]
pub(crate) struct Screen(pub Table<REACH>);

/// For each character, the rows of the n-grams that end at it. The text is read as if line breaks surrounded it,
/// and rows go on past its end until its last character has had all its weights.
#[inline]
pub(crate) fn rows(chars: &[char]) -> impl Iterator<Item = [usize; 4]> {
    let (mut last, mut scripts) = (['\n' as u64; 2], 0o6666);
    chars.iter().copied().chain(['\n'; REACH - AHEAD - 1]).map(move |c| {
        scripts = (scripts << 3 | Script::of(c) as usize) % SCRIPT_ROWS;
        let c = if c.is_ascii_digit() { '0' as u64 } else { c as u64 };
        let pair = hash::mix(last[1], c);
        let triple = hash::mix(pair, last[0]);
        last = [last[1], c];
        let hashed = SCRIPT_ROWS + (1 << 16);
        let single = SCRIPT_ROWS + (c as usize & 0xFFFF);
        [scripts, single, hashed + hash::row(pair, BITS), hashed + (1 << BITS) + hash::row(triple, BITS)]
    })
}

impl Screen {
    /// The stretches of `chars` around those that lie in a span with a probability of at least `threshold`.
    pub fn windows(&self, chars: &[char], threshold: f32) -> Vec<Range<usize>> {
        let least = (logit(threshold) / self.0.scale).clamp(-30_000.0, 30_000.0) as i16;
        let weights = &self.0.rows()[..ROWS];
        let mut windows = Vec::new();
        // The scores so far of the characters that the current row reaches. The first is then complete.
        let mut open = [0i16; REACH];
        for (last, rows) in rows(chars).enumerate() {
            open = std::array::from_fn(|lane| if lane + 1 < REACH { open[lane + 1] } else { 0 });
            for row in rows {
                open = std::array::from_fn(|lane| open[lane] + i16::from(weights[row][lane]));
            }
            if open[0] >= least
                && let Some(at) = last.checked_sub(REACH - AHEAD - 1)
            {
                add_window(&mut windows, at..at + 1, chars.len());
            }
        }
        windows
    }
}

/// Adds `suspect` and its margins to `windows`, which it must not precede.
#[inline]
pub(crate) fn add_window(windows: &mut Vec<Range<usize>>, suspect: Range<usize>, length: usize) {
    let window = suspect.start.saturating_sub(MARGIN)..length.min(suspect.end + MARGIN);
    match windows.last_mut() {
        Some(last) if window.start <= last.end => last.end = last.end.max(window.end),
        _ => windows.push(window),
    }
}
