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
/// A stretch goes on past its suspect characters while the log odds are at most this much lower. A long name often
/// shows only at its end.
const NEAR: f32 = 1.5;
/// Context on each side of a suspect character: this much always, and up to the most within its sentence.
const LEAST_MARGIN: usize = 4;
const MOST_MARGIN: usize = 11;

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
        let least = |log_odds: f32| (log_odds / self.0.scale).clamp(-30_000.0, 30_000.0) as i16;
        let [suspect, near] = [least(logit(threshold)), least(logit(threshold) - NEAR)];
        let (scores, mut windows, mut start) = (self.scores(chars), Vec::new(), 0);
        let scores = &scores[REACH - AHEAD - 1..];
        while let Some(skipped) = scores[start..].iter().position(|&score| score >= suspect) {
            let (before, after) = scores[start..].split_at(skipped);
            let [before, after] = [
                before.iter().rev().take_while(|&&score| score >= near).count(),
                after.iter().take_while(|&&score| score >= near).count(),
            ];
            add_window(&mut windows, start + skipped - before..start + skipped + after, chars);
            start += skipped + after;
        }
        windows
    }

    /// The log odds of each character, after those of the line breaks before the text.
    fn scores(&self, chars: &[char]) -> Vec<i16> {
        let (weights, mut rows) = (&self.0.rows()[..ROWS], rows(chars));
        let mut scores = Vec::with_capacity(chars.len() + REACH);
        // A character's weights, a block at a time: a loop that only copies has many cache misses under way at once.
        let mut block = [[[0; REACH]; 4]; 256];
        // The scores so far of the characters that the current row reaches. The first is then complete.
        let mut open = 0u128;
        loop {
            let count = block
                .iter_mut()
                .zip(rows.by_ref())
                .map(|(slot, [a, b, c, d])| *slot = [weights[a], weights[b], weights[c], weights[d]])
                .count();
            scores.extend(block[..count].iter().map(|rows| {
                let mut sums: [i16; REACH] = bytemuck::cast(open >> 16);
                for row in rows {
                    sums = std::array::from_fn(|lane| sums[lane] + i16::from(row[lane]));
                }
                open = bytemuck::cast(sums);
                sums[0]
            }));
            if count < block.len() {
                return scores;
            }
        }
    }
}

/// Adds `suspect` and its margins to `windows`, which it must not precede.
#[inline]
pub(crate) fn add_window(windows: &mut Vec<Range<usize>>, suspect: Range<usize>, chars: &[char]) {
    let is_inside = |c: &&char| !matches!(c, '\n' | '。');
    let before = chars[..suspect.start].iter().rev().take(MOST_MARGIN - 1).take_while(is_inside).count();
    let after = chars[suspect.end..].iter().take(MOST_MARGIN - 1).take_while(is_inside).count();
    let window = suspect.start.saturating_sub(LEAST_MARGIN.max(before + 1))
        ..chars.len().min(suspect.end + LEAST_MARGIN.max(after + 1));
    match windows.last_mut() {
        Some(last) if window.start <= last.end => last.end = last.end.max(window.end),
        _ => windows.push(window),
    }
}
