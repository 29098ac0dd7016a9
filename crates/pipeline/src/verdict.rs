use std::ops::Range;

use hairyo_core::{CodePoints, Decision, Evidence, Findings, FoundSpan, Label, Labels, PerLabel, Said, Span};

/// What becomes of one document. Its places count the text's bytes.
#[derive(Debug, Default)]
pub struct Verdict {
    /// Whether it may name a person.
    pub has_name: bool,
    /// Whether `filter` leaves it out.
    pub drop: bool,
    /// For each label, the score of its best passage.
    pub scores: PerLabel<f32>,
    /// Its highest score for any of the law's labels, by the SVCs alone and by the trees alone, and whether that drops it.
    pub alone: [(f32, bool); 2],
    /// Its names and contact details.
    pub spans: Vec<Span>,
    /// Each label that it has, with the person and the passage.
    pub evidence: Vec<(Label, Range<usize>, Range<usize>)>,
    /// The passages that `filter` cuts out.
    pub cuts: Vec<Range<usize>>,
}

/// A score as it is shown. Thresholds apply to this, so that what users see explains what happened.
pub(crate) fn rounded(score: f32) -> f32 {
    (score * 1000.0).round() / 1000.0
}

/// The highest score for any of the law's labels.
pub(crate) fn highest(scores: &PerLabel<f32>) -> f32 {
    rounded(
        Label::ALL.into_iter().filter(|label| label.is_scpi()).map(|label| scores[label as usize]).fold(0.0, f32::max),
    )
}

impl Verdict {
    /// The labels whose scores reach their thresholds.
    pub fn labels(&self) -> Labels {
        self.evidence.iter().map(|(label, ..)| *label).collect()
    }

    /// Whether `filter` writes it with another text.
    pub fn changes(&self) -> bool {
        !self.drop && (!self.cuts.is_empty() || self.spans.iter().any(|span| span.masked))
    }

    pub(crate) fn said(&self) -> Said {
        let [(by_svc, svc_drops), (by_trees, trees_drop)] = self.alone;
        Said {
            decision: if self.drop { Decision::Dropped } else { Decision::Kept },
            has_name: self.has_name,
            scores: [by_svc, by_trees, highest(&self.scores)],
            drops: [svc_drops, trees_drop],
        }
    }

    /// The same in code points of `text`.
    pub fn findings(&self, text: &str) -> Findings {
        let code_points = std::cell::LazyCell::new(|| CodePoints::new(text));
        let at = |bytes: &Range<usize>| code_points.of_bytes(bytes).into();
        let span = |Span { bytes, kind, score, masked }: &Span| FoundSpan {
            at: at(bytes),
            kind: *kind,
            score: rounded(*score),
            masked: *masked,
        };
        let evidence = |(label, person, passage): &(Label, _, _)| Evidence {
            label: *label,
            person: at(person),
            passage: at(passage),
        };
        Findings {
            has_name: self.has_name,
            drop: self.drop,
            labels: self.labels(),
            scores: Label::ALL.into_iter().zip(self.scores).filter(|&(_, score)| score >= 0.01).collect(),
            spans: self.spans.iter().map(span).collect(),
            evidence: self.evidence.iter().map(evidence).collect(),
            gate: None,
            cuts: self.cuts.iter().map(at).collect(),
        }
    }
}
