//! Turns labelled documents into rows with their right answers.

use std::ops::Range;

use hairyo_core::{CodePoints, Example, GoldSpan, SpanType, View};
use hairyo_spans::{Candidate, TYPES};

use crate::{CHOICES, Judge, Network, batch::Row};

const OTHER: usize = CHOICES - 1;

/// A row, and for each of its asks how the truth divides among the options.
pub(crate) struct Lesson {
    pub row: Row,
    pub truths: Vec<Vec<f32>>,
    /// How many of its asks the tagger alone gets right.
    pub tagger_right: usize,
}

/// What a candidate is by the label that covers most of it, unless that label leaves it open.
fn truth(candidate: &Candidate, labels: &[(Range<usize>, &GoldSpan)]) -> Option<[f32; CHOICES]> {
    let place = &candidate.mention.chars;
    let choice = |span: &GoldSpan| match span.kind.as_str() {
        "person" => Some(0),
        "company" | "facility" => Some(1),
        "address" => Some(2),
        "location" if candidate.mention.kind == SpanType::Person => Some(OTHER),
        "other" if !span.is_optional() => Some(OTHER),
        // An `org` may be a company. A pattern masks a contact detail whatever the judge says.
        _ => None,
    };
    let overlap = |other: &Range<usize>| other.end.min(place.end).saturating_sub(other.start.max(place.start));
    let mut truth = [0.0; CHOICES];
    // A candidate that is half a name must be masked, or that half leaks.
    match labels.iter().max_by_key(|(other, _)| overlap(other)) {
        Some((other, span)) if 2 * overlap(other) >= place.len().min(other.len()).max(1) => {
            truth[choice(span)?] += 0.5;
            truth[if span.is_optional() { OTHER } else { choice(span)? }] += 0.5;
        }
        _ => truth[OTHER] = 1.0,
    }
    Some(truth)
}

/// Whether `choice` is at least as true as any other.
pub(super) fn is_right(truth: &[f32], choice: usize) -> bool {
    truth.iter().all(|&share| share <= truth[choice])
}

impl Judge {
    /// The lessons in `example`: the candidates whose scores are in `band`, and the gate's pieces if it has a gate.
    pub(super) fn lessons(
        &self,
        finder: &mut hairyo_spans::Worker,
        example: &Example,
        band: [f32; 2],
        gate: bool,
    ) -> Vec<Lesson> {
        let (view, code_points) = (View::new(&example.text), CodePoints::new(&example.text));
        let bytes = |span: &GoldSpan| code_points.to_bytes(span.start..span.end);
        let labels: Vec<_> = example.spans.iter().flatten().map(|span| (view.chars_in(&bytes(span)), span)).collect();
        let candidates = finder.find(std::slice::from_ref(&view)).remove(0).candidates;
        let (choices, mut lessons) = (self.choices(), Vec::new());
        for mut row in self.rows(finder, &view, &candidates, band) {
            let (mut truths, mut tagger_right) = (Vec::new(), 0);
            row.asks.retain(|ask| {
                let candidate = &candidates[ask.candidate.expect("these rows are about spans")];
                let Some(truth) = truth(candidate, &labels) else { return false };
                let said =
                    TYPES.iter().position(|&kind| kind == candidate.mention.kind && candidate.mention.score >= 0.5);
                tagger_right += usize::from(is_right(&truth, said.unwrap_or(OTHER)));
                let options = |choice: usize| choices.iter().filter(|&&other| other == choice).count() as f32;
                truths.push(choices.iter().map(|&choice| truth[choice] / options(choice)).collect());
                true
            });
            lessons.extend((!truths.is_empty()).then_some(Lesson { row, truths, tagger_right }));
        }
        if let (Network::Laya(laya), true) = (&self.network, gate) {
            for (piece, row) in laya.gate_rows(&example.text) {
                let identifies = example.spans.iter().flatten().any(|span| {
                    let is_personal =
                        !["company", "facility", "org", "location", "other"].contains(&span.kind.as_str());
                    is_personal && piece.contains(&bytes(span).start)
                });
                let truths = vec![vec![f32::from(!identifies), f32::from(identifies)]];
                lessons.push(Lesson { row, truths, tagger_right: 0 });
            }
        }
        lessons
    }
}
