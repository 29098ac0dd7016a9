//! Each stage's precision and recall on a corpus, from a labelled sample of it.

use std::collections::BTreeMap;

use hairyo_core::{Example, Findings, FoundSpan, Said, Version};
use serde::{Deserialize, Serialize};

use crate::{
    Counts, Estimate, SpanScores, Stratum,
    estimate::{Group, Pair, ratio},
    share_of_yes,
};

/// In the order of [`Stratum::yes`].
const STAGES: [&str; 4] = ["prefilter", "SVC", "LightGBM", "cascade"];

/// What a sample was drawn from, as it is stored.
#[derive(Debug, Deserialize, Serialize)]
pub struct Plan {
    /// Of this format.
    pub version: Version<1>,
    /// The id of the setup that filtered those documents.
    pub setup: String,
    /// How many documents each stratum has.
    pub populations: Vec<(Stratum, u64)>,
}

/// What a sample's row says about the run. Labelling passes it on unchanged.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Drawn {
    /// The name of the sample's [`Plan`].
    pub plan: String,
    /// What each stage said.
    pub said: Said,
    /// What the masker found.
    pub found: Vec<FoundSpan>,
}

/// A sample's row after labelling.
#[allow(missing_docs)]
pub struct Labelled<'a> {
    pub drawn: &'a Drawn,
    pub example: &'a Example,
}

/// One stage's figures. Each is missing if no label bears on it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[allow(missing_docs)]
pub struct Scores {
    pub stage: String,
    pub precision: Option<Estimate>,
    pub recall: Option<Estimate>,
}

/// What a labelled sample says about its corpus.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Precision {
    version: Version<1>,
    /// The id of the setup that it is about.
    pub setup: String,
    /// How many documents the sample was drawn from.
    pub documents: u64,
    /// How many of the sample have labels.
    pub labelled: usize,
    /// How many of those a person confirmed. The others are model-labelled.
    pub reviewed: usize,
    /// How many kept ones have spans.
    pub with_spans: usize,
    /// The stages that find SCPI, and then the masker.
    pub stages: Vec<Scores>,
    /// The documents with SCPI in `kept/`.
    pub left: Option<Estimate>,
    /// For each classifier, recall and precision as its threshold falls.
    pub curves: Vec<(String, Vec<[f64; 2]>)>,
}

/// What is known of a labelled document.
#[derive(Clone, Copy)]
struct Known {
    said: Said,
    is_scpi: Option<bool>,
    /// Its rightly found characters and all found ones; and its covered spans and all its spans.
    masking: Option<[Pair; 2]>,
    is_reviewed: bool,
}

impl Known {
    fn new(Labelled { drawn, example }: &Labelled) -> Known {
        let found = Findings { spans: drawn.found.clone(), ..Findings::default() };
        let masking = SpanScores::new(std::slice::from_ref(example), &[found]).map(|scores| {
            let spans = scores.covered.values().fold([0, 0], |sum, pair| [sum[0] + pair.0, sum[1] + pair.1]);
            [scores.rightly_found, spans].map(|pair| pair.map(|count| count as f64))
        });
        let is_scpi = example.labels.filter(|_| !example.is_borderline()).map(|labels| labels.is_scpi());
        Known { said: drawn.said, is_scpi, masking, is_reviewed: example.is_reviewed() }
    }
}

/// Each stratum's size and what is known of its sampled documents.
struct Survey(BTreeMap<Stratum, (u64, Vec<Known>)>);

impl Survey {
    fn truths(&self, is_wanted: impl Fn(&Stratum) -> bool) -> impl Iterator<Item = (u64, Vec<bool>)> {
        let wanted = self.0.iter().filter(move |(stratum, _)| is_wanted(stratum));
        wanted.map(|(_, (population, known))| (*population, known.iter().filter_map(|known| known.is_scpi).collect()))
    }

    fn recall(&self, stage: usize) -> Option<Estimate> {
        let side = |yes: bool| {
            self.truths(move |stratum| stratum.yes[stage] == yes).map(move |(population, truths)| Group {
                population,
                labelled: truths.into_iter().map(|truth| [f64::from(truth && yes), f64::from(truth)]).collect(),
                extremes: if yes { [[0.0, 0.0], [1.0, 1.0]] } else { [[0.0, 1.0], [0.0, 0.0]] },
            })
        };
        ratio(&side(true).chain(side(false)).collect::<Vec<_>>())
    }

    /// The masker's precision (0) or recall (1) in the kept documents.
    fn masker(&self, figure: usize) -> Option<Estimate> {
        let kept = self.0.iter().filter(|(stratum, _)| !stratum.yes[3]);
        let pairs = |known: &[Known]| known.iter().filter_map(|known| Some(known.masking?[figure])).collect::<Vec<_>>();
        // An imagined document is as large as the one that a typical span is in. Documents without a name have few.
        let size = |has_name: bool| {
            let alike =
                kept.clone().filter(|(stratum, _)| stratum.yes[0] == has_name).flat_map(|(_, (_, known))| pairs(known));
            let [squares, total] = alike.fold([0.0, 0.0], |sum, [_, size]| [sum[0] + size * size, sum[1] + size]);
            (squares / f64::max(total, 1.0)).max(1.0)
        };
        let group = |(stratum, (population, known)): (&Stratum, &(u64, Vec<Known>))| {
            let size = size(stratum.yes[0]);
            Group { population: *population, labelled: pairs(known), extremes: [[0.0, size], [size, size]] }
        };
        ratio(&kept.clone().map(group).collect::<Vec<_>>())
    }

    fn curve(&self, score: usize) -> Vec<[f64; 2]> {
        let mut rows: Vec<(f32, f64, bool)> = Vec::new();
        for (population, known) in self.0.values() {
            let labelled = known.iter().filter_map(|known| Some((known.said.scores[score], known.is_scpi?)));
            let weight = *population as f64 / labelled.clone().count() as f64;
            rows.extend(labelled.map(|(score, truth)| (score, weight, truth)));
        }
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let weight =
            |rows: &[(f32, f64, bool)], all: bool| rows.iter().filter(|row| row.2 || all).map(|row| row.1).sum::<f64>();
        let (positives, mut hits, mut said) = (weight(&rows, false), 0.0, 0.0);
        let point = |tied: &[(f32, f64, bool)]| {
            (hits, said) = (hits + weight(tied, false), said + weight(tied, true));
            [hits / positives, hits / said].map(|share| (share * 1e4).round() / 1e4)
        };
        // Steps of a hundredth keep any one document's score out of the report.
        let step = |row: &(f32, f64, bool)| (row.0 * 100.0) as u32;
        rows.chunk_by(|a, b| step(a) == step(b))
            .filter(|tied| step(&tied[0]) > 0 && positives > 0.0)
            .map(point)
            .collect()
    }
}

impl Precision {
    /// Estimates from the rows of the sample that `plan` describes. Each document must be there once.
    pub fn new(plan: &Plan, rows: &[Labelled]) -> Precision {
        Precision::of(plan, rows.iter().map(Known::new))
    }

    /// What to say if the folder with these `counts` has changed since.
    pub fn caveat(&self, counts: &Counts) -> Option<String> {
        let (then, now) = (self.documents, counts.kept + counts.dropped - counts.blocked);
        (then != now).then(|| {
            format!("The sample was drawn from {then} documents, which are not exactly those now in this folder.")
        })
    }

    fn of(plan: &Plan, rows: impl Iterator<Item = Known>) -> Precision {
        let mut survey =
            Survey(plan.populations.iter().map(|&(stratum, count)| (stratum, (count, Vec::new()))).collect());
        for known in rows {
            if let Some((_, some)) = Stratum::of(&known.said).and_then(|stratum| survey.0.get_mut(&stratum)) {
                some.push(known);
            }
        }
        let all = || survey.0.iter().flat_map(|(stratum, (_, known))| known.iter().map(move |known| (stratum, known)));
        // A model that the config leaves out says no to everything.
        let was_run = |stage: &usize| *stage != 2 || all().any(|(_, known)| known.said.scores[1] > 0.0);
        let scores = |stage: usize| Scores {
            stage: STAGES[stage].into(),
            precision: share_of_yes(survey.truths(|stratum| stratum.yes[stage])),
            recall: survey.recall(stage),
        };
        let masker = Scores { stage: "masker".into(), precision: survey.masker(0), recall: survey.masker(1) };
        let kept = || survey.truths(|stratum| !stratum.yes[3]);
        let count = kept().map(|(population, _)| population).sum::<u64>() as f64;
        let left = share_of_yes(kept()).map(|Estimate { value, low, high }| Estimate {
            value: value * count,
            low: low * count,
            high: high * count,
        });
        let labelled = || all().filter(|(_, known)| known.is_scpi.is_some());
        Precision {
            version: Version,
            setup: plan.setup.clone(),
            documents: plan.populations.iter().map(|(_, count)| count).sum(),
            labelled: labelled().count(),
            reviewed: labelled().filter(|(_, known)| known.is_reviewed).count(),
            with_spans: all().filter(|(stratum, known)| !stratum.yes[3] && known.masking.is_some()).count(),
            stages: (0..STAGES.len()).filter(was_run).map(scores).chain([masker]).collect(),
            left,
            curves: (1..STAGES.len())
                .filter(was_run)
                .map(|stage| (STAGES[stage].into(), survey.curve(stage - 1)))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use hairyo_core::Decision;

    use super::*;
    use crate::allocate;

    /// A corpus in which `rate` of the named documents hold SCPI, and classifiers that see it through `noise`.
    fn corpus(rate: f32, noise: f32, rng: &mut fastrand::Rng) -> Vec<Known> {
        let document = |_| {
            let has_name = rng.f32() < 0.4;
            let is_scpi = rng.f32() < if has_name { rate } else { rate / 40.0 };
            let mut bell = || (0..4).map(|_| rng.f32() - 0.5).sum::<f32>() * 1.7;
            let shared = if is_scpi { 2.0 } else { -6.0 } + noise * bell();
            let [svc, trees] = [shared + bell(), shared + bell()];
            let scores = [svc, trees, (svc + trees) / 2.0].map(|odds| f32::from(has_name) * hairyo_core::sigmoid(odds));
            let [by_svc, by_trees, drop] = scores.map(|score| score >= 0.42);
            let decision = if drop { Decision::Dropped } else { Decision::Kept };
            // Lengths have a long tail, and a document's errors come together.
            let spans =
                (if has_name { 4.0 } else { 0.4 } * (1.0 - rng.f32()).powf(-0.45).min(100.0) + rng.f32()).floor();
            let [right, covered] = [rng.f32().powf(0.4), rng.f32().powf(0.15)].map(|share| (share * spans).round());
            let masking = [[4.0 * right, 4.0 * spans], [covered, spans]].map(|pair| pair.map(f64::from));
            let said = Said { decision, has_name, scores, drops: [by_svc, by_trees] };
            Known { said, is_scpi: Some(is_scpi), masking: Some(masking), is_reviewed: true }
        };
        (0..200_000).map(document).collect()
    }

    fn figures(precision: &Precision) -> Vec<Estimate> {
        precision
            .stages
            .iter()
            .flat_map(|scores| [scores.precision, scores.recall])
            .chain([precision.left])
            .flatten()
            .collect()
    }

    /// The same figures, counted over the whole corpus.
    fn truths(corpus: &[Known]) -> Vec<f64> {
        let count = |test: &dyn Fn([bool; 4], bool) -> bool| {
            corpus.iter().filter(|known| test(Stratum::of(&known.said).unwrap().yes, known.is_scpi.unwrap())).count()
                as f64
        };
        let stage = |at: usize| {
            let hits = count(&|yes, truth| yes[at] && truth);
            [hits / count(&|yes, _| yes[at]), hits / count(&|_, truth| truth)]
        };
        let kept = corpus.iter().filter(|known| known.said.decision == Decision::Kept);
        let masker = [0, 1].map(|figure| {
            let [part, whole] =
                [0, 1].map(|side| kept.clone().map(|known| known.masking.unwrap()[figure][side]).sum::<f64>());
            part / whole
        });
        (0..4).flat_map(stage).chain(masker).chain([count(&|yes, truth| !yes[3] && truth)]).collect()
    }

    #[test]
    fn the_intervals_hold_the_truth_and_500_labels_pin_the_cascades_precision() {
        const TRIALS: usize = 150;
        let simulate = |(rate, noise): (f32, f32)| {
            let mut rng = fastrand::Rng::with_seed(1);
            let (corpus, mut strata) = (corpus(rate, noise, &mut rng), BTreeMap::<Stratum, Vec<Known>>::new());
            corpus.iter().for_each(|known| strata.entry(Stratum::of(&known.said).unwrap()).or_default().push(*known));
            let populations: BTreeMap<_, _> =
                strata.iter().map(|(&stratum, all)| (stratum, all.len() as u64)).collect();
            let (order, truths) = (allocate(&populations, 500), truths(&corpus));
            let plan = Plan { version: Version, setup: String::new(), populations: populations.into_iter().collect() };
            let (mut held, mut close, mut widest) = (vec![0; truths.len()], 0, 0.0);
            for _ in 0..TRIALS {
                let sample = strata.iter().flat_map(|(stratum, all)| {
                    let size = order.iter().filter(|&other| other == stratum).count();
                    rng.choose_multiple(all.iter().copied(), size)
                });
                let figures = figures(&Precision::of(&plan, sample));
                for ((held, figure), truth) in held.iter_mut().zip(&figures).zip(&truths) {
                    *held += usize::from(figure.low - 1e-9 <= *truth && *truth <= figure.high + 1e-9);
                }
                close += usize::from((figures[6].value - truths[6]).abs() <= 0.08);
                widest = f64::max(widest, (figures[6].high - figures[6].low) / 2.0);
            }
            println!(
                "precision {:.2}: held {held:?} of {TRIALS}; within 0.08 in {close}; widest ±{widest:.3}",
                truths[6]
            );
            assert!(held.iter().all(|held| 100 * held >= 92 * TRIALS), "{held:?}");
            assert!(100 * close >= 95 * TRIALS && widest <= 0.08, "{close} {widest}");
        };
        std::thread::scope(|scope| {
            for scenario in [(0.01, 2.2), (0.08, 2.5), (0.01, 1.0)] {
                scope.spawn(move || simulate(scenario));
            }
        });
    }
}
