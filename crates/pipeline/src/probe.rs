//! A check that a judge and its questions make sense, before a corpus is trusted to them.

use hairyo_core::{CodePoints, Example, View};
use hairyo_spans::Candidate;

use crate::{ConfigError, Pipeline};

/// Texts with their spans. No model trains on them.
const PROBE: &str = include_str!("../../../data/probe.jsonl");
/// The tagger's guesses that are less likely than this are not worth a question.
const LEAST: f32 = 0.05;

impl Pipeline {
    /// Fails if the judge masks or leaves more of the probe's candidates wrongly than the tagger alone does.
    pub(crate) fn probe(&self) -> Result<(), ConfigError> {
        let Some(judge) = &self.judge else { return Ok(()) };
        let examples: Vec<Example> =
            PROBE.lines().map(|line| serde_json::from_str(line).expect("a test reads it")).collect();
        let views: Vec<View> = examples.iter().map(|example| View::new(&example.text)).collect();
        let mut finder = self.finder.worker();
        let mut candidates: Vec<Vec<Candidate>> =
            finder.find(&views).into_iter().map(|found| found.candidates).collect();
        candidates.iter_mut().for_each(|some| some.retain(|candidate| candidate.mention.score >= LEAST));
        let errors = |candidates: &[Vec<Candidate>]| -> usize {
            let in_text = |((example, view), candidates): ((&Example, &View), &Vec<Candidate>)| {
                let (masked, code_points) =
                    (self.finder.spans(view.chars(), candidates), CodePoints::new(&example.text));
                let is_wrong = |candidate: &&Candidate| {
                    let chars = &candidate.mention.chars;
                    let place = code_points.of_bytes(&view.bytes(chars));
                    let is_name =
                        example.spans.iter().flatten().any(|span| span.start < place.end && place.start < span.end);
                    is_name != masked.iter().any(|span| span.chars.contains(&chars.start))
                };
                candidates.iter().filter(is_wrong).count()
            };
            examples.iter().zip(&views).zip(candidates).map(in_text).sum()
        };
        let tagger = errors(&candidates);
        let mut cases: Vec<_> = views.iter().zip(candidates.iter_mut().map(Vec::as_mut_slice)).collect();
        judge.decide(&mut finder, &mut cases, [0.0, 1.0], self.config.judge.tau);
        match errors(&candidates) {
            judge if judge > tagger => {
                Err(ConfigError::Probe { judge, tagger, spans: candidates.iter().map(Vec::len).sum() })
            }
            _ => Ok(()),
        }
    }
}
