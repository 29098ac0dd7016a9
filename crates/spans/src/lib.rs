//! Finds names, companies, addresses and contact details.
//!
//! A [`Finder`] is shared by all threads, and each has a [`Worker`]. The screen reads every character and picks
//! windows. The tagger reads those, with lindera's words where it is unsure. Sure names are then looked for in the
//! rest of the document, and patterns add what has a fixed form.

mod dictionary;
mod gazetteer;
mod patterns;
mod repeats;
mod screen;
mod table;
mod tagger;
mod train;

use std::ops::Range;

use hairyo_core::{Mention, SpanType, View, model};
use serde::{Deserialize, Serialize};

use dictionary::Analyser;
pub use dictionary::Dictionary;
pub use gazetteer::Gazetteer;
pub use tagger::{
    Candidate, TYPES, Tagger,
    features::{CLUE_ROWS, Clues},
};
use tagger::{Candidates, TaggerWorker};
pub use train::train;

/// How many classes the word lists have.
pub const CLASSES: usize = gazetteer::Class::COUNT;

/// The probabilities that steer span finding. configs/default.toml explains each.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Thresholds {
    pub screen: f32,
    pub lindera: f32,
    pub name: f32,
    pub person: f32,
    pub company: f32,
    pub address: f32,
}

/// What the tagger found in a document. Each list is in order and without overlap.
#[derive(Debug, Default)]
pub struct Found {
    /// Whatever may be a person, a company or an address. A judge may change their types and scores.
    pub candidates: Vec<Candidate>,
    /// Whatever may be a person's name. It includes some too unlikely to mask.
    pub names: Vec<Mention>,
}

/// A span model, ready to use.
pub struct Finder {
    tagger: Tagger,
    analyser: Option<Analyser>,
    thresholds: Thresholds,
}

impl Finder {
    /// Loads lindera's dictionary too, unless `thresholds` rule out its use.
    pub fn new(tagger: Tagger, thresholds: Thresholds) -> Result<Finder, model::Error> {
        let analyser = (thresholds.lindera <= 0.5).then(Analyser::built_in).transpose()?;
        Ok(Finder { tagger, analyser, thresholds })
    }

    /// The spans to mask, in order and without overlap: the likely `candidates`, their repeats, and the patterns.
    pub fn spans(&self, chars: &[char], candidates: &[Candidate]) -> Vec<Mention> {
        let Finder { tagger: Tagger { gazetteer, .. }, thresholds, .. } = self;
        let mut candidates = mentions(candidates);
        repeats::spread(chars, gazetteer, &mut candidates);
        let least = |kind| match kind {
            SpanType::Person => thresholds.person,
            SpanType::Company => thresholds.company,
            _ => thresholds.address,
        };
        candidates.retain(|found| found.score >= least(found.kind) && can_be(found.kind, &chars[found.chars.clone()]));
        let has_person = candidates.iter().any(|found| found.kind == SpanType::Person);
        candidates.extend(patterns::find(chars, gazetteer, has_person));
        let mut spans = join(candidates);
        patterns::add_rooms(chars, &mut spans);
        spans
    }

    /// The buffers for one thread.
    pub fn worker(&self) -> Worker<'_> {
        Worker { finder: self, tagger: TaggerWorker::new(&self.tagger, self.analyser.as_ref()) }
    }
}

/// One thread's use of a [`Finder`].
pub struct Worker<'a> {
    finder: &'a Finder,
    tagger: TaggerWorker<'a>,
}

impl Worker<'_> {
    /// Finds the candidates in each view's characters. Many at once are faster, as each table then stays in the cache.
    pub fn find(&mut self, views: &[View]) -> Vec<Found> {
        let Finder { tagger, thresholds, .. } = self.finder;
        let windows: Vec<_> = views.iter().map(|view| tagger.screen.windows(view.chars(), thresholds.screen)).collect();
        views.iter().zip(windows).map(|(view, windows)| self.find_in(view.chars(), windows)).collect()
    }

    fn find_in(&mut self, chars: &[char], windows: Vec<Range<usize>>) -> Found {
        let Finder { tagger: Tagger { gazetteer, .. }, thresholds, .. } = self.finder;
        let Candidates { spans: candidates, names } = self.tagger.candidates(chars, windows, thresholds.lindera);
        let mut names = mentions(&names);
        let repeats = repeats::spread(chars, gazetteer, &mut mentions(&candidates));
        names.extend(repeats.into_iter().filter(|found| found.kind == SpanType::Person));
        names.retain(|found| found.score >= thresholds.name);
        Found { candidates, names: join(names) }
    }

    /// What the word lists say about each character of a `window` of `chars`.
    pub fn clues(&mut self, chars: &[char], window: &Range<usize>) -> impl Iterator<Item = Clues> {
        self.tagger.clues(chars, window)
    }

    /// For each class of the word lists, whether `word` is in it.
    pub fn classes(&self, word: &[char]) -> [bool; CLASSES] {
        let classes = self.finder.tagger.gazetteer.classes(word);
        std::array::from_fn(|class| classes >> class & 1 == 1)
    }
}

fn mentions(candidates: &[Candidate]) -> Vec<Mention> {
    candidates.iter().map(|candidate| candidate.mention.clone()).collect()
}

/// Whether a name can be of a type at all: a place without a number is no address, and a railway line no company.
pub fn can_be(kind: SpanType, name: &[char]) -> bool {
    match kind {
        SpanType::Company => !is_route(name),
        SpanType::Address => patterns::has_number(name),
        _ => true,
    }
}

/// Whether a name is a railway line's or a road's. The training data counts those as facilities, but they are places.
fn is_route(name: &[char]) -> bool {
    // Makers of radios and cables end in 線 too.
    matches!(name, [.., before, '線'] if !"無電有".contains(*before)) && !name.iter().any(|c| "株社".contains(*c))
}

/// Puts `mentions` in order, and makes one of any that overlap or that touch and have one type. No character that
/// was in a mention is left out.
fn join(mut mentions: Vec<Mention>) -> Vec<Mention> {
    mentions.sort_by_key(|found| (found.chars.start, std::cmp::Reverse(found.chars.end)));
    let mut joined: Vec<Mention> = Vec::with_capacity(mentions.len());
    for mut next in mentions {
        // Whatever lies before the last one's start is already covered.
        next.chars.start = next.chars.start.max(joined.last().map_or(0, |last| last.chars.start));
        match joined.last_mut() {
            _ if next.chars.is_empty() => {}
            Some(last) if next.kind == last.kind && next.chars.start <= last.chars.end => {
                last.chars.end = last.chars.end.max(next.chars.end);
                last.score = last.score.max(next.score);
            }
            Some(last) if next.chars.start < last.chars.end => {
                // A pattern knows its edges and its type better than the tagger does.
                let is_exact = next.kind > SpanType::Address && last.kind <= SpanType::Address;
                if next.chars == last.chars && is_exact {
                    *last = next;
                } else if next.chars.end > last.chars.end || (is_exact && next.chars.end == last.chars.end) {
                    let edge =
                        if is_exact && next.chars.start > last.chars.start { next.chars.start } else { last.chars.end };
                    (last.chars.end, next.chars.start) = (edge, edge);
                    joined.push(next);
                }
            }
            _ => joined.push(next),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn joining_keeps_every_character_and_leaves_no_overlap() {
        let mut rng = fastrand::Rng::with_seed(1);
        let covered = |all: &[Mention]| all.iter().flat_map(|found| found.chars.clone()).collect::<BTreeSet<_>>();
        for _ in 0..5000 {
            let mentions: Vec<Mention> = (0..rng.usize(..6))
                .map(|_| (rng.usize(..12), rng.usize(1..6), SpanType::ALL[rng.usize(..5)]))
                .map(|(start, length, kind)| Mention { chars: start..start + length, kind, score: 1.0 })
                .collect();
            let joined = join(mentions.clone());
            assert_eq!(covered(&joined), covered(&mentions), "{mentions:?}");
            assert!(joined.iter().all(|found| !found.chars.is_empty()), "{mentions:?}");
            assert!(joined.array_windows().all(|[a, b]| a.chars.end <= b.chars.start), "{mentions:?}");
        }
    }
}
