//! Trains a [`Tagger`]. The same examples give the same model on any number of threads.

mod gradient;
mod network;
mod screen;

use std::ops::Range;

use hairyo_core::{Calibration, CodePoints, Example, SpanType, View, logit, model};
use rayon::prelude::*;

use crate::{
    Gazetteer, Tagger,
    dictionary::Analyser,
    screen::{Screen, add_window},
    tagger::{Candidate, PIECE, TYPES, TaggerWorker},
};

/// The network trains on what passes the screen at this threshold, which is below any that is useful in a run.
const SCREEN_THRESHOLD: f32 = 0.04;
/// One group of examples in this many is held out, to calibrate the scores on.
const HELD_OUT: usize = 40;
const OUTSIDE: u16 = 1;

/// An example as the models read it.
struct Document {
    chars: Vec<char>,
    /// For each character, a bit for each tag that its labels allow.
    allowed: Vec<u16>,
}

impl Document {
    fn new(example: &Example) -> Document {
        let (view, code_points) = (View::new(&example.text), CodePoints::new(&example.text));
        let mut allowed = vec![OUTSIDE; view.chars().len()];
        for span in example.spans.iter().flatten() {
            let (kind, is_sure) = match span.kind.as_str() {
                "person" => (Some(SpanType::Person), true),
                "company" | "facility" => (Some(SpanType::Company), true),
                "address" => (Some(SpanType::Address), true),
                "org" | "location" => (Some(SpanType::Company), false),
                _ => (None, true),
            };
            let place = view.chars_in(&code_points.to_bytes(span.start..span.end));
            let first_tag = TYPES.iter().position(|&known| Some(known) == kind).map(|index| 1 + 4 * index);
            for at in place.clone() {
                let part = [[1, 2], [0, 3]][usize::from(at == place.start)][usize::from(at + 1 == place.end)];
                allowed[at] = match first_tag {
                    None if span.is_optional() => 0x1FFF,
                    None => OUTSIDE,
                    Some(first) if span.is_optional() || !is_sure => OUTSIDE | 0b1111 << first,
                    Some(first) => 1 << (first + part),
                };
            }
        }
        // A span next to a doubtful one of its type may really go on into it.
        for at in 1..allowed.len() {
            for (sure, doubtful) in [(at - 1, at), (at, at - 1)] {
                if allowed[sure] & OUTSIDE == 0
                    && allowed[doubtful] & (OUTSIDE | allowed[sure]) == OUTSIDE | allowed[sure]
                {
                    allowed[sure] = 0b1111 << (1 + (allowed[sure].trailing_zeros() - 1) / 4 * 4);
                }
            }
        }
        Document { chars: view.chars().to_vec(), allowed }
    }

    /// Whether the character is in a span, if its labels say.
    fn is_inside(&self, at: usize) -> Option<bool> {
        (self.allowed[at] == OUTSIDE || self.allowed[at] & OUTSIDE == 0).then(|| self.allowed[at] != OUTSIDE)
    }

    fn is_person(&self, at: usize) -> bool {
        self.allowed[at] & 0b1111 << 1 != 0
    }

    /// The screen's windows, and windows for the spans that it misses.
    fn windows(&self, screen: &Screen) -> Vec<Range<usize>> {
        let mut missed = Vec::new();
        for at in (0..self.chars.len()).filter(|&at| self.is_inside(at) == Some(true)) {
            add_window(&mut missed, at..at + 1, &self.chars);
        }
        let mut windows = [screen.windows(&self.chars, SCREEN_THRESHOLD), missed].concat();
        windows.sort_by_key(|window| window.start);
        windows.dedup_by(|next, last| {
            let overlaps = next.start <= last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        let pieces = |window: Range<usize>| window.clone().step_by(PIECE).map(move |at| at..window.end.min(at + PIECE));
        windows.into_iter().flat_map(pieces).collect()
    }
}

/// Trains on `examples`, which must have spans. `progress` gets the share of the work that is done.
pub fn train(
    examples: &[Example],
    gazetteer: Gazetteer,
    epochs: usize,
    progress: &dyn Fn(f32),
) -> Result<Tagger, model::Error> {
    let analyser = Analyser::built_in()?;
    let documents = examples.par_iter().map(|example| (example.split_key() % HELD_OUT == 0, Document::new(example)));
    let (held_out, documents): (Vec<_>, Vec<_>) = documents.collect::<Vec<_>>().into_iter().partition(|pair| pair.0);
    let documents: Vec<Document> = documents.into_iter().map(|pair| pair.1).collect();

    let screen = screen::train(&documents);
    let windows = documents
        .par_iter()
        .flat_map_iter(|document| document.windows(&screen).into_iter().map(move |window| (document, window)));
    let (plain, hashed, weights) = network::train(windows.collect(), &gazetteer, &analyser, epochs, progress);
    let calibration = [Calibration::IDENTITY; TYPES.len()];
    let mut tagger = Tagger { gazetteer, screen, plain, hashed, weights, calibration };

    let mut pairs = TYPES.map(|kind| (kind, Vec::new()));
    let mut worker = TaggerWorker::new(&tagger, Some(&analyser));
    for (_, document) in &held_out {
        for Candidate { mention: found, .. } in
            worker.candidates(&document.chars, tagger.screen.windows(&document.chars, SCREEN_THRESHOLD), 0.0).spans
        {
            let truth = found.chars.clone().map(|at| document.is_inside(at)).max().flatten();
            for (_, pairs) in pairs.iter_mut().filter(|(kind, _)| *kind == found.kind) {
                pairs.extend(truth.map(|truth| (logit(found.score), truth)));
            }
        }
    }
    tagger.calibration = pairs.map(|(_, pairs)| Calibration::fit(&pairs, Calibration::IDENTITY));
    Ok(tagger)
}
