//! The compact judge: a narrow encoder over characters, and a head that corrects the tagger's odds.

use std::{io::Cursor, ops::Range};

use burn::tensor::{Device, Tensor, activation::relu};
use foldhash::{HashMap, HashMapExt};
use hairyo_core::{
    Mention, SpanType, logit,
    model::{self, Model},
};
use hairyo_spans::{CLASSES, CLUE_ROWS, Candidate, TYPES};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{
    CHOICES, LONGEST_SPAN,
    batch::{Ask, Batch, Row},
    encoder::Encoder,
    ops::Attention,
    stored::Stored,
    weights::{Layout, Shape, Weights},
};

const WIDTH: usize = 32;
const MOST_CHARACTERS: usize = 4000;
/// A window has at least this many characters on each side of a candidate.
const MARGIN: usize = 6;
/// Candidates share a window while it is no longer than this.
const WINDOW: usize = 48;
/// A window is widened to a multiple of this, so that batches need no padding.
const STEP: usize = 8;
/// The rows that say what the tagger thinks of a character: nothing, or a type, a place in the span and a score.
const MARKS: usize = 1 + TYPES.len() * 4 * SCORE_STEPS;
const SCORE_STEPS: usize = 6;
/// The numbers that the head gets for a candidate. The first are the tagger's log probabilities of the choices.
const EVIDENCE: usize = CHOICES + 11 + CLASSES;
const HEAD_WIDTH: usize = 64;

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Compact {
    encoder: Encoder,
    /// For each code point, its row of the embeddings. Row 0 stands for every rare character.
    characters: Vec<u16>,
    pub temperature: f32,
}

#[derive(Deserialize, Serialize)]
struct File {
    compact: Compact,
    /// As safetensors.
    weights: ByteBuf,
}

impl Model for File {
    const KIND: &'static str = "judge";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        let Compact { encoder, characters, temperature } = &self.compact;
        encoder.is_sound()
            && encoder.vocabulary == Compact::vocabulary()
            && characters.iter().all(|&row| usize::from(row) < MOST_CHARACTERS)
            && *temperature > 0.0
    }
}

/// What the rest of a document says about a string.
#[derive(Default)]
struct Repeats {
    count: f32,
    total: f32,
    /// The two highest scores, so that one is left without any one candidate.
    best: [f32; 2],
}

impl Compact {
    fn vocabulary() -> usize {
        MOST_CHARACTERS + MARKS + CLUE_ROWS.iter().sum::<usize>()
    }

    /// An untrained judge that knows the commonest characters of `text`.
    pub fn new(text: impl Iterator<Item = char>, device: &Device) -> (Compact, Weights) {
        let mut counts: Vec<(u64, usize)> = (0..1 << 16).map(|code| (0, code)).collect();
        text.filter(|&c| c <= '\u{FFFF}').for_each(|c| counts[c as usize].0 += 1);
        counts.sort_by_key(|&(count, code)| (std::cmp::Reverse(count), code));
        let mut characters = vec![0; counts.len()];
        for (row, (_, code)) in (1..MOST_CHARACTERS as u16).zip(counts.into_iter().filter(|&(count, _)| count >= 5)) {
            characters[code] = row;
        }
        // The first layer reads a character's neighbours, and the second the whole window.
        let layers = [Some(3), None].map(|reach| Attention { heads: 2, theta: Some(100.0), reach }).into();
        let encoder =
            Encoder { vocabulary: Compact::vocabulary(), width: WIDTH, intermediate: WIDTH, epsilon: 1e-5, layers };
        let compact = Compact { encoder, characters, temperature: 1.0 };
        let weights = Weights::random(compact.layout(), device);
        (compact, weights)
    }

    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<(Compact, Weights), model::Error> {
        let File { compact, weights } = File::from_bytes(bytes)?;
        let weights = Stored::read(Cursor::new(weights.as_slice()))
            .and_then(|stored| Weights::read(compact.layout(), stored, device))
            .map_err(model::Error::Damaged)?;
        Ok((compact, weights))
    }

    pub fn to_bytes(&self, weights: &Weights) -> std::io::Result<Vec<u8>> {
        let weights = safetensors::serialize(weights.written(), None).map_err(std::io::Error::other)?;
        File { compact: self.clone(), weights: weights.into() }.to_bytes()
    }

    fn layout(&self) -> Layout {
        let head = [
            ("span.ends.weight", Shape::Matrix(HEAD_WIDTH, 2 * self.encoder.width)),
            ("span.evidence.weight", Shape::Matrix(HEAD_WIDTH, EVIDENCE)),
            ("span.evidence.bias", Shape::Bias(HEAD_WIDTH)),
            ("span.out.weight", Shape::Matrix(CHOICES, HEAD_WIDTH)),
        ];
        self.encoder.layout().into_iter().chain(head.map(|(name, shape)| (name.into(), shape))).collect()
    }

    /// A line for each ask, with a logit for each choice.
    pub fn logits(&self, weights: &Weights, batch: &Batch) -> Tensor<2> {
        let evidence = batch.lines(batch.asks().flat_map(|(_, ask)| &ask.evidence).copied().collect(), EVIDENCE);
        let ends = self.encoder.forward(weights, batch, true).reshape([evidence.dims()[0], 2 * self.encoder.width]);
        let hidden = relu(weights.linear("span.ends.", ends) + weights.linear("span.evidence.", evidence.clone()));
        weights.linear("span.out.", hidden) + evidence.narrow(1, 0, CHOICES)
    }

    /// The windows around the `asked` candidates, whose indices are in order.
    pub fn rows(
        &self,
        finder: &mut hairyo_spans::Worker,
        chars: &[char],
        candidates: &[Candidate],
        mut asked: &[usize],
    ) -> Vec<Row> {
        let mut repeats: HashMap<&[char], Repeats> = HashMap::with_capacity(candidates.len());
        let mut totals = [0.0; TYPES.len()];
        for Candidate { mention, shares, .. } in candidates {
            let Repeats { count, total, best } = repeats.entry(&chars[mention.chars.clone()]).or_default();
            (*count, *total) = (*count + 1.0, *total + mention.score);
            *best = [best[0].max(mention.score), best[1].max(best[0].min(mention.score))];
            totals.iter_mut().zip(shares).for_each(|(total, share)| *total += share * mention.score);
        }
        let (place, mut rows) = (|index: usize| &candidates[index].mention.chars, Vec::new());
        while let Some(&first) = asked.first() {
            let is_near = |&[last, next]: &[usize; 2]| {
                place(next).start <= place(last).end + 2 * MARGIN
                    && place(next).end + 2 * MARGIN <= place(first).start + WINDOW
            };
            let together = asked.split_off(..1 + asked.array_windows().take_while(|pair| is_near(pair)).count());
            let together = together.expect("there are as many as were counted");
            let inner = place(first).start..place(together[together.len() - 1]).end;
            let length = (inner.len() + 2 * MARGIN).next_multiple_of(STEP);
            // Positions count from the window's start, which may lie before the text's.
            let before = (length - inner.len()) / 2;
            let window = inner.start.saturating_sub(before)..chars.len().min(inner.start + length - before);
            let position = |at: usize| at + before - inner.start;
            let ask = |&index: &usize| {
                let (candidate, name) = (&candidates[index], &chars[place(index).clone()]);
                let mut evidence = evidence(candidate, &repeats[name], totals, chars.len());
                evidence.extend(finder.classes(name).map(f32::from));
                let picks = vec![position(place(index).start), position(place(index).end - 1)];
                Ask { candidate: Some(index), picks, evidence }
            };
            let asks = together.iter().map(ask).collect();
            let mut ids = vec![[0; BAG]; length];
            self.fill(&mut ids[position(window.start)..], finder, chars, &window, candidates);
            rows.push(Row { ids: ids.into_flattened(), length, kind: 0, asks });
        }
        rows
    }

    fn fill(
        &self,
        ids: &mut [[u32; BAG]],
        finder: &mut hairyo_spans::Worker,
        chars: &[char],
        window: &Range<usize>,
        candidates: &[Candidate],
    ) {
        let mut later = &candidates[candidates.partition_point(|found| found.mention.chars.end <= window.start)..];
        for ((ids, at), clues) in ids.iter_mut().zip(window.clone()).zip(finder.clues(chars, window)) {
            later = &later[usize::from(later.first().is_some_and(|found| found.mention.chars.end <= at))..];
            let found = later.first().map(|found| &found.mention).filter(|found| found.chars.start <= at);
            ids[0] = self.characters.get(chars[at] as usize).map_or(0, |&row| row.into());
            ids[1] = (MOST_CHARACTERS + found.map_or(0, |found| mark(found, at))) as u32;
            let mut start = MOST_CHARACTERS + MARKS;
            for ((id, clue), rows) in ids[2..].iter_mut().zip(clues).zip(CLUE_ROWS) {
                (*id, start) = ((start + clue) as u32, start + rows);
            }
        }
    }
}

/// Each position has its character, its mark and its clues.
const BAG: usize = 2 + CLUE_ROWS.len();

fn mark(found: &Mention, at: usize) -> usize {
    let kind = usize::from(found.kind != SpanType::Person) + usize::from(found.kind == SpanType::Address);
    let place = usize::from(at == found.chars.start) + 2 * usize::from(at + 1 == found.chars.end);
    1 + (kind * 4 + place) * SCORE_STEPS + (SCORE_STEPS - 1).min((found.score * SCORE_STEPS as f32) as usize)
}

/// The tagger's view of a candidate, of its other occurrences, and of how dense the document is with each type.
fn evidence(candidate: &Candidate, repeats: &Repeats, totals: [f32; TYPES.len()], length: usize) -> Vec<f32> {
    let Candidate { mention: Mention { chars, score, .. }, shares, edges } = candidate;
    let mut evidence = Vec::with_capacity(EVIDENCE);
    evidence.extend(shares.iter().map(|share| share * score).chain([1.0 - score]).map(|p| (p + 0.002).ln()));
    evidence.extend(edges.map(|edge| logit(edge).clamp(-6.0, 6.0) / 3.0));
    let (others, best) = (repeats.count - 1.0, repeats.best[usize::from(*score == repeats.best[0])]);
    evidence.extend([others.ln_1p(), (repeats.total - score) / others.max(1.0), best]);
    let density =
        |kind: usize| ((totals[kind] - shares[kind] * score).max(0.0) * 300.0 / (length as f32 + 100.0)).ln_1p();
    evidence.extend([density(0), density(1)]);
    evidence.extend([(chars.len() as f32).ln(), chars.len() as f32 / LONGEST_SPAN as f32, f32::from(chars.len() == 1)]);
    evidence
}
