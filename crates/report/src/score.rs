//! Scores findings against labelled examples.

use std::{collections::BTreeMap, ops::Range};

use hairyo_core::{Example, Findings, GoldSpan, Label, SpanType};
use serde::{Serialize, Serializer};

/// How often a yes-or-no answer was right.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcomes {
    /// Yes, rightly.
    pub hits: u64,
    /// No, wrongly.
    pub misses: u64,
    /// Yes, wrongly.
    pub false_alarms: u64,
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The share of `answers` that are yes.
fn share_of(answers: impl Iterator<Item = bool>) -> Option<f64> {
    let (part, whole) = answers.fold((0, 0), |(part, whole), yes| (part + u64::from(yes), whole + 1));
    share(part, whole)
}

impl Outcomes {
    fn add(&mut self, truth: bool, said: bool) {
        self.hits += u64::from(truth && said);
        self.misses += u64::from(truth && !said);
        self.false_alarms += u64::from(!truth && said);
    }

    /// Precision, recall and F1. One is `None` where it would divide by zero.
    pub fn scores(&self) -> [Option<f64>; 3] {
        let Outcomes { hits, misses, false_alarms } = *self;
        [
            share(hits, hits + false_alarms),
            share(hits, hits + misses),
            share(2 * hits, 2 * hits + misses + false_alarms),
        ]
    }
}

/// From pairs of the truth and the answer.
impl FromIterator<(bool, bool)> for Outcomes {
    fn from_iter<I: IntoIterator<Item = (bool, bool)>>(pairs: I) -> Outcomes {
        let mut outcomes = Outcomes::default();
        pairs.into_iter().for_each(|(truth, said)| outcomes.add(truth, said));
        outcomes
    }
}

impl Serialize for Outcomes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Outcomes { hits, misses, false_alarms }, [precision, recall, f1]) = (self, self.scores());
        let fields = serde_json::json!({
            "precision": precision, "recall": recall, "f1": f1, "hits": hits, "misses": misses, "false_alarms": false_alarms,
        });
        fields.serialize(serializer)
    }
}

/// The scores for examples with labels. Borderline ones count only in `borderline_dropped`.
#[derive(Debug, Serialize)]
pub struct DocumentScores {
    /// Naming a person, taken as the answer to whether a document holds SCPI.
    pub prefilter: Outcomes,
    /// Being dropped, taken so.
    pub drop: Outcomes,
    /// For each label that the examples have.
    pub labels: BTreeMap<Label, Outcomes>,
    /// The mean of those labels' F1.
    pub label_macro_f1: Option<f64>,
    /// Drop recall on examples of the kind `far`.
    pub far_recall: Option<f64>,
    /// The share of examples without SCPI that were dropped.
    pub negatives_dropped: Option<f64>,
    /// The share of borderline examples that were.
    pub borderline_dropped: Option<f64>,
}

impl DocumentScores {
    /// `None` if no example has labels.
    pub fn new(examples: &[Example], findings: &[Findings]) -> Option<DocumentScores> {
        let all = examples.iter().zip(findings).filter_map(|(example, found)| Some((example.labels?, example, found)));
        all.clone().next()?;
        let sure = || all.clone().filter(|(_, example, _)| !example.is_borderline());
        let outcomes =
            |label| sure().map(|(gold, _, found)| (gold.contains(label), found.labels.contains(label))).collect();
        let labels: BTreeMap<Label, Outcomes> = Label::ALL
            .into_iter()
            .filter(|&label| sure().any(|row| row.0.contains(label)))
            .map(|label| (label, outcomes(label)))
            .collect();
        let f1_sum: f64 = labels.values().filter_map(|outcomes| outcomes.scores()[2]).sum();
        let far = sure().filter(|(gold, example, _)| gold.is_scpi() && example.kind.as_deref() == Some("far"));
        Some(DocumentScores {
            prefilter: sure().map(|(gold, _, found)| (gold.is_scpi(), found.has_name)).collect(),
            drop: sure().map(|(gold, _, found)| (gold.is_scpi(), found.drop)).collect(),
            label_macro_f1: (!labels.is_empty()).then(|| f1_sum / labels.len() as f64),
            labels,
            far_recall: share_of(far.map(|row| row.2.drop)),
            negatives_dropped: share_of(sure().filter(|row| !row.0.is_scpi()).map(|row| row.2.drop)),
            borderline_dropped: share_of(all.filter(|row| row.1.is_borderline()).map(|row| row.2.drop)),
        })
    }
}

/// The scores for examples with spans. Every span that was found counts, masked or not. White space never does.
#[derive(Debug, Default, Serialize)]
pub struct SpanScores {
    /// Whether a document names a person.
    pub has_name: Outcomes,
    /// For each type, its characters.
    pub characters: BTreeMap<SpanType, Outcomes>,
    /// For each type, how many of its spans were hidden whole, by whatever type, and how many there are.
    pub covered: BTreeMap<SpanType, (u64, u64)>,
    /// The same as a share, over all types.
    pub coverage: Option<f64>,
    /// The share of all labelled spans of which no character was found.
    pub untouched: Option<f64>,
    /// The share of found characters that lie in no labelled span of a masked type, and in no `org`.
    pub over_masked: Option<f64>,
    /// The found characters that do, and all found characters.
    #[serde(skip)]
    pub rightly_found: [u64; 2],
}

fn masked_as(span: &GoldSpan) -> Option<SpanType> {
    let name = if span.kind == "facility" { "company" } else { &span.kind };
    SpanType::ALL.into_iter().find(|kind| kind.to_string() == name)
}

impl SpanScores {
    /// `None` if no example has spans. Handles, birth dates and numbers count only if some example marks one.
    pub fn new(examples: &[Example], findings: &[Findings]) -> Option<SpanScores> {
        let rows = examples
            .iter()
            .zip(findings)
            .filter_map(|(example, found)| Some((&example.text, example.spans.as_ref()?, found)));
        rows.clone().next()?;
        let is_marked = |kind| rows.clone().any(|(_, gold, _)| gold.iter().any(|span| masked_as(span) == Some(kind)));
        let kinds: Vec<_> =
            SpanType::ALL.into_iter().filter(|&kind| kind < SpanType::Handle || is_marked(kind)).collect();
        let (mut scores, mut hidden_count, mut over, mut untouched) = (SpanScores::default(), 0, 0, 0);
        for (text, gold, found) in rows {
            let is_blank: Vec<bool> =
                text.chars().map(|c| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)).collect();
            let marks = |places: &mut dyn Iterator<Item = Range<usize>>| {
                let mut marks = vec![false; is_blank.len()];
                places.flatten().for_each(|at| marks[at] = !is_blank[at]);
                marks
            };
            let gold_marks = |test: &dyn Fn(&GoldSpan) -> bool| {
                marks(&mut gold.iter().filter(|span| test(span)).map(|span| span.start..span.end))
            };
            let found_marks = |kinds: &[SpanType]| {
                marks(
                    &mut found
                        .spans
                        .iter()
                        .filter(|span| kinds.contains(&span.kind))
                        .map(|span| span.at.start..span.at.end),
                )
            };
            let (hidden, optional) = (found_marks(&kinds), gold_marks(&GoldSpan::is_optional));
            let fair = gold_marks(&|span| span.is_optional() || span.kind == "org" || masked_as(span).is_some());
            hidden_count += hidden.iter().filter(|&&hidden| hidden).count() as u64;
            over += hidden.iter().zip(fair).filter(|&(&hidden, fair)| hidden && !fair).count() as u64;
            for (span, kind) in gold.iter().filter_map(|span| Some((span, masked_as(span)?))) {
                let (covered, total) = scores.covered.entry(kind).or_default();
                *covered += u64::from((span.start..span.end).all(|at| hidden[at] || is_blank[at]));
                *total += 1;
                untouched += u64::from(!hidden[span.start..span.end].contains(&true));
            }
            for &kind in &kinds {
                let (truth, said) = (gold_marks(&|span| masked_as(span) == Some(kind)), found_marks(&[kind]));
                let outcomes = scores.characters.entry(kind).or_default();
                (0..truth.len()).filter(|&at| !optional[at]).for_each(|at| outcomes.add(truth[at], said[at]));
                if kind == SpanType::Person {
                    scores.has_name.add(truth.contains(&true), found.has_name);
                }
            }
        }
        let (covered, total) = scores.covered.values().fold((0, 0), |sum, pair| (sum.0 + pair.0, sum.1 + pair.1));
        let (coverage, untouched) = (share(covered, total), share(untouched, total));
        Some(SpanScores {
            coverage,
            untouched,
            over_masked: share(over, hidden_count),
            rightly_found: [hidden_count - over, hidden_count],
            ..scores
        })
    }
}

/// The expected calibration error of pairs of a probability and the truth, over ten bins of equal width.
pub fn calibration_error(pairs: &[(f32, bool)]) -> Option<f64> {
    let mut gaps = [0.0; 10];
    for &(probability, truth) in pairs {
        gaps[9.min((probability * 10.0) as usize)] += f64::from(probability) - f64::from(truth);
    }
    (!pairs.is_empty()).then(|| gaps.iter().map(|gap: &f64| gap.abs()).sum::<f64>() / pairs.len() as f64)
}

/// A threshold, and how it does.
#[derive(Debug, Serialize)]
pub struct Threshold {
    /// The least score that counts as yes.
    pub threshold: f32,
    /// On the pairs that it was chosen on.
    pub outcomes: Outcomes,
}

/// The highest threshold that gives `recall` on pairs of a score and the truth, or `None` if no positive one does.
pub fn threshold_for(recall: f64, pairs: &[(f32, bool)]) -> Option<Threshold> {
    let mut scores: Vec<f32> = pairs.iter().filter(|pair| pair.1).map(|pair| pair.0).collect();
    scores.sort_by(|a, b| b.total_cmp(a));
    let enough = (1..=scores.len()).find(|&hits| hits as f64 / scores.len() as f64 >= recall)?;
    let threshold = Some(scores[enough - 1]).filter(|&score| score > 0.0)?;
    Some(Threshold { threshold, outcomes: pairs.iter().map(|&(score, truth)| (truth, score >= threshold)).collect() })
}

#[cfg(test)]
mod tests {
    use hairyo_core::FoundSpan;

    use super::*;

    #[test]
    fn a_span_counts_only_when_all_of_it_is_hidden() {
        let spans =
            vec![GoldSpan::new(0, 5, "person"), GoldSpan::new(6, 9, "facility"), GoldSpan::new(10, 12, "person")];
        let example = Example {
            text: "戸倉 美里と青葉園の三池さん".into(), spans: Some(spans), ..Example::default()
        };
        let span = |at: Range<usize>| FoundSpan { at: at.into(), kind: SpanType::Person, score: 1.0, masked: true };
        let found = Findings { has_name: true, spans: vec![span(0..2), span(3..6), span(6..8)], ..Findings::default() };
        let scores = SpanScores::new(&[example], &[found]).unwrap();
        assert_eq!(scores.covered, [(SpanType::Person, (1, 2)), (SpanType::Company, (0, 1))].into());
        assert_eq!((scores.over_masked, scores.untouched), (Some(1.0 / 7.0), Some(1.0 / 3.0)));
        assert_eq!(scores.characters[&SpanType::Person].scores()[..2], [Some(4.0 / 7.0), Some(4.0 / 6.0)]);
    }

    #[test]
    fn picks_the_highest_threshold_that_gives_the_recall() {
        let pairs = [(0.9, true), (0.6, false), (0.5, true), (0.2, true), (0.0, true)];
        let picked = threshold_for(0.5, &pairs).unwrap();
        assert_eq!((picked.threshold, picked.outcomes.hits, picked.outcomes.false_alarms), (0.5, 2, 1));
        assert!(threshold_for(0.9, &pairs).is_none());
    }
}
