//! The tagger: a small character-level network that marks people, companies and addresses in the screen's windows.

mod bytes;
pub(crate) mod crf;
pub(crate) mod features;
pub(crate) mod matmul;
pub(crate) mod network;

use std::ops::Range;

use hairyo_core::{Calibration, Mention, Script, SpanType, logit, model::Model};
use serde::{Deserialize, Serialize};

use crate::{
    dictionary::{Analyser, AnalyserWorker},
    gazetteer::Gazetteer,
    screen::{self, Screen},
    table::Table,
};
use crf::{Chain, Transitions};
use features::{Clues, Features};
use network::{Activations, Embeddings, LANE, Layer, WIDTH, Weights};

/// The types that the tagger marks, in the order of its tags.
pub const TYPES: [SpanType; 3] = [SpanType::Person, SpanType::Company, SpanType::Address];
/// A longer window is read in pieces, which overlap by more than the network can see.
pub(crate) const PIECE: usize = 256;
const OVERLAP: usize = 16;
/// Characters less likely than this are in no candidate.
const FLOOR: f32 = 0.002;
/// Characters at least this likely stay in a candidate, however sure its best one is.
const EDGE: f32 = 0.25;

/// Until a document has a sure name, a faint one may decide whether it is classified at all. So this share of the
/// usual doubt about a name is enough for lindera to read its window.
const FIRST_NAME_DOUBT: f32 = 0.1;

/// A trained span model.
#[derive(Deserialize, Serialize)]
pub struct Tagger {
    pub(crate) gazetteer: Gazetteer,
    pub(crate) screen: Screen,
    pub(crate) plain: Table<WIDTH>,
    pub(crate) hashed: Table<LANE>,
    pub(crate) weights: Weights,
    pub(crate) calibration: [Calibration; TYPES.len()],
}

impl Model for Tagger {
    const KIND: &'static str = "spans";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        self.screen.0.rows().len() == screen::ROWS
            && self.plain.rows().len() == features::PLAIN_ROWS
            && self.hashed.rows().len() == features::HASHED_ROWS
            && self.weights.0.len() == Weights::COUNT
    }
}

impl Tagger {
    /// The file of the model inside the binary.
    pub const BUILT_IN: &[u8] = include_bytes!("../../../../data/models/spans.bin");

    /// That model.
    pub fn built_in() -> Result<Tagger, hairyo_core::model::Error> {
        Tagger::from_bytes(Tagger::BUILT_IN)
    }

    /// The word lists that it was trained with.
    pub fn into_gazetteer(self) -> Gazetteer {
        self.gazetteer
    }
}

/// What the tagger thinks of one character.
#[derive(Clone, Copy)]
struct Belief {
    /// The probability of each of [`TYPES`].
    types: [f32; TYPES.len()],
    /// Their sum.
    inside: f32,
    /// The probability that a span starts here.
    begins: f32,
}

impl Belief {
    fn new(tags: &crf::Tags) -> Belief {
        let types: [f32; TYPES.len()] = std::array::from_fn(|kind| tags[1 + 4 * kind..][..4].iter().sum());
        let begins = (0..TYPES.len()).map(|kind| tags[1 + 4 * kind] + tags[4 + 4 * kind]).sum();
        Belief { types, inside: types.iter().sum(), begins }
    }
}

fn totals(beliefs: &[Belief]) -> [f32; TYPES.len()] {
    std::array::from_fn(|kind| beliefs.iter().map(|belief| belief.types[kind]).sum())
}

/// The index of the likeliest type over `beliefs`.
fn likeliest(beliefs: &[Belief]) -> usize {
    let totals = totals(beliefs);
    (0..TYPES.len()).max_by(|&a, &b| totals[a].total_cmp(&totals[b])).unwrap_or(0)
}

/// Something that may be a person, a company or an address.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Its place, its likeliest type, and the probability that it is of any of the three.
    pub mention: Mention,
    /// How that probability divides among [`TYPES`].
    pub shares: [f32; TYPES.len()],
    /// The probability of being in a span for the character before it, its own least likely one, and the one after.
    pub edges: [f32; 3],
}

/// What the tagger proposes in a document. Each list is in order and without overlap.
#[derive(Default)]
pub(crate) struct Candidates {
    pub spans: Vec<Candidate>,
    /// Whatever may be a person, also where a company is likelier.
    pub names: Vec<Candidate>,
}

/// One thread's use of a [`Tagger`].
pub(crate) struct TaggerWorker<'a> {
    tagger: &'a Tagger,
    analyser: Option<AnalyserWorker<'a>>,
    layers: Vec<Layer>,
    transitions: Transitions,
    features: Vec<Features>,
    activations: Activations,
    chain: Chain,
    beliefs: Vec<Belief>,
}

impl<'a> TaggerWorker<'a> {
    pub fn new(tagger: &'a Tagger, analyser: Option<&'a Analyser>) -> TaggerWorker<'a> {
        TaggerWorker {
            tagger,
            analyser: analyser.map(Analyser::worker),
            layers: tagger.weights.parts().0.iter().map(Layer::new).collect(),
            transitions: Transitions::new(tagger.weights.parts().2),
            features: Vec::new(),
            activations: Activations::default(),
            chain: Chain::default(),
            beliefs: Vec::new(),
        }
    }

    /// lindera reads a window when some character's probability is at least `doubt` away from both 0 and 1.
    pub fn candidates(&mut self, chars: &[char], windows: Vec<Range<usize>>, doubt: f32) -> Candidates {
        let (mut candidates, mut has_name) = (Candidates::default(), false);
        for window in windows {
            self.beliefs.clear();
            for start in window.clone().step_by(PIECE) {
                let piece = window.start.max(start.saturating_sub(OVERLAP))..window.end.min(start + PIECE + OVERLAP);
                self.tag(chars, &piece, doubt, if has_name { doubt } else { doubt * FIRST_NAME_DOUBT });
                self.beliefs.extend(self.chain.marginals[start - piece.start..].iter().take(PIECE).map(Belief::new));
            }
            self.decode(chars, window.start, &mut candidates.spans);
            for belief in &mut self.beliefs {
                has_name |= belief.types[0] > 0.5;
                *belief = Belief { types: [belief.types[0], 0.0, 0.0], inside: belief.types[0], begins: 0.0 };
            }
            self.decode(chars, window.start, &mut candidates.names);
        }
        candidates
    }

    /// What the word lists say about each character of `window`.
    pub fn clues(&mut self, chars: &[char], window: &Range<usize>) -> impl Iterator<Item = Clues> {
        features::extract(chars, window, &self.tagger.gazetteer, &mut self.features);
        self.features.iter().map(Features::clues)
    }

    fn tag(&mut self, chars: &[char], piece: &Range<usize>, doubt: f32, name_doubt: f32) {
        let Tagger { gazetteer, plain, hashed, weights, .. } = self.tagger;
        let tables = Embeddings { plain: plain.rows(), hashed: hashed.rows(), scale: plain.scale };
        let mut is_unsure = |features: &[Features]| {
            self.activations.forward(features, &tables, &self.layers, weights.parts().1);
            crf::run(&mut self.chain, &self.activations.scores, None, &self.transitions);
            let is_open = |p: f32, doubt: f32| p.min(1.0 - p) >= doubt;
            self.chain
                .marginals
                .iter()
                .any(|tags| is_open(tags[0], doubt) || is_open(tags[1..5].iter().sum(), name_doubt))
        };
        features::extract(chars, piece, gazetteer, &mut self.features);
        if (doubt == 0.0 || is_unsure(&self.features))
            && let Some(analyser) = &mut self.analyser
        {
            features::add_words(&chars[piece.clone()], analyser, &mut self.features);
            is_unsure(&self.features);
        }
    }

    /// Cuts the beliefs about the window at `start` into candidates.
    fn decode(&self, chars: &[char], first: usize, candidates: &mut Vec<Candidate>) {
        let inside = |at: usize| self.beliefs.get(at.wrapping_sub(first)).map_or(0.0, |belief| belief.inside);
        let mut start = first;
        for run in self.beliefs.chunk_by(|a, b| a.inside.min(b.inside) >= FLOOR) {
            let peak = run.iter().map(|belief| belief.inside).fold(0.0, f32::max);
            let least = EDGE.min(peak / 2.0).max(FLOOR);
            let joins = |a: &Belief, b: &Belief| {
                a.inside.min(b.inside) >= least && (b.begins < b.inside / 2.0 || likeliest(&[*a]) == likeliest(&[*b]))
            };
            for part in run.chunk_by(joins) {
                let place = start..start + part.len();
                start = place.end;
                if part[0].inside >= least {
                    let kind = likeliest(part);
                    let best = part.iter().map(|belief| belief.inside).fold(0.0, f32::max);
                    let score = self.tagger.calibration[kind].probability(logit(best));
                    let totals = totals(part);
                    let shares = totals.map(|total| total / totals.iter().sum::<f32>());
                    let worst = part.iter().map(|belief| belief.inside).fold(1.0, f32::min);
                    let edges = [inside(place.start.wrapping_sub(1)), worst, inside(place.end)];
                    let mentions = lines(chars, place).map(|chars| Mention { chars, kind: TYPES[kind], score });
                    candidates.extend(mentions.map(|mention| Candidate { mention, shares, edges }));
                }
            }
        }
    }
}

/// The parts of `place` on each line, without the separators and the unmatched brackets at their ends. Masking must
/// keep lines.
fn lines(chars: &[char], place: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = place.start;
    chars[place].split(|&c| c == '\n').filter_map(move |line| {
        let line_start = start;
        start += line.len() + 1;
        let is_loose = |c: &&char| match **c {
            '(' | ')' => !line.contains(&'(') || !line.contains(&')'),
            c => Script::of(c) == Script::Space || "・、。,:/「」『』【】".contains(c),
        };
        let [before, after] =
            [line.iter().take_while(is_loose).count(), line.iter().rev().take_while(is_loose).count()];
        line.iter()
            .any(|&c| c.is_alphanumeric() && c != 'ー')
            .then(|| line_start + before..line_start + line.len() - after)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_keeps_lines_and_brackets_whole() {
        let chars: Vec<char> = "「戸倉)\nー≦\n(株)みなと、".chars().collect();
        let parts: Vec<String> = lines(&chars, 0..chars.len()).map(|place| chars[place].iter().collect()).collect();
        assert_eq!(parts, ["戸倉", "(株)みなと"]);
    }
}
