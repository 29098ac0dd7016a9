//! Takes documents and shards through the stages.
//!
//! A [`Config`] becomes a [`Pipeline`], which all threads share. Each has a [`Worker`], which turns a text into a
//! [`Verdict`]. [`Job`] does that for every record of some shards, and writes them to a [`Folder`].

mod block;
mod config;
mod folder;
mod job;
mod ordered;
mod plan;
mod probe;
mod purge;
mod sample;
mod setup;
mod sieve;
mod totals;
mod verdict;
mod workspace;

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{Duration, Instant},
};

use hairyo_classify::{Classifier, Explanation, Mode, Suspect};
use hairyo_core::{Label, Labels, Mention, PerLabel, View};
use hairyo_judge::Judge;
use hairyo_mask::{KeepList, Masked, Masker};
use hairyo_shard::Fields;
use hairyo_spans::{Finder, Found, Tagger};

pub use block::BlockList;
pub use config::{Action, Config, ConfigError, JudgeKind, Rule, lay_over, read_text};
pub use folder::Folder;
pub use job::{Claim, Event, Job, JobError, Notify, guarded};
pub use ordered::in_order;
pub use plan::{Plan, Reason};
pub use purge::{Purge, Purged};
pub use sample::{SampleError, Sampled, Skipped};
pub use sieve::{CRASHED, Extras, isolated};
pub use totals::read_report;
pub use verdict::Verdict;

/// The models, ready to use.
pub struct Pipeline {
    finder: Finder,
    judge: Option<Judge>,
    config: Config,
    blocked: BlockList,
    classifier: Option<Classifier>,
    rules: PerLabel<Rule>,
    masker: Masker,
}

impl Pipeline {
    /// Loads the models and lists that `config` names.
    pub fn new(config: &Config) -> Result<Pipeline, ConfigError> {
        let Config { find, classify, mask, .. } = config;
        let finder =
            || Ok::<_, ConfigError>(Finder::new(config::model(&find.model, Tagger::built_in)?, find.thresholds)?);
        let classifier = || classify.enabled.then(|| config::model(&classify.model, Classifier::built_in)).transpose();
        let (finder, (classifier, judge)) = rayon::join(finder, || (classifier(), config.judge.load()));
        let classifier = classifier?;
        if classify.mode == Mode::Lightgbm && classifier.as_ref().is_some_and(|classifier| !classifier.has_trees()) {
            return Err(ConfigError::File(
                classify.model.clone(),
                "the model has no trees, so the mode cannot be `lightgbm`".into(),
            ));
        }
        let mut keep_list = if mask.built_in_keep_list { KeepList::built_in() } else { KeepList::default() };
        for path in &mask.keep_lists {
            keep_list.add(&read_text(path)?);
        }
        let masker = Masker::new(if mask.enabled { mask.operators.clone() } else { BTreeMap::new() }, keep_list)?;
        let rules = Label::ALL.map(|label| classify.labels[&label]);
        let (finder, judge, blocked) = (finder?, judge?, BlockList::read(&config.block.lists)?);
        let pipeline = Pipeline { finder, judge, config: config.clone(), blocked, classifier, rules, masker };
        if config.judge.probe {
            pipeline.probe()?;
        }
        Ok(pipeline)
    }

    /// Where records keep their text.
    pub fn fields(&self) -> &Fields {
        &self.config.input
    }

    /// Whether its block lists drop the page at `url`.
    pub fn blocks(&self, url: &str) -> bool {
        !self.blocked.is_empty() && self.blocked.holds(&block::keys(url))
    }

    /// What proposes its spans.
    pub fn finder(&self) -> &Finder {
        &self.finder
    }

    /// The judge's probability that `text` identifies someone, if the config asks for it.
    pub fn gate(&self, text: &str) -> Option<f32> {
        self.judge.as_ref().filter(|_| self.config.judge.gate)?.gate(text).map(verdict::rounded)
    }

    /// Whether it classifies with a model that has LightGBM's trees.
    pub fn has_trees(&self) -> bool {
        self.classifier.as_ref().is_some_and(Classifier::has_trees)
    }

    /// Fails unless a [`Mapping`] can undo its masking.
    pub fn check_reversible(&self) -> Result<(), ConfigError> {
        if self.masker.is_reversible() { Ok(()) } else { Err(ConfigError::Irreversible) }
    }

    /// The buffers for one thread.
    pub fn worker(&self) -> Worker<'_> {
        Worker {
            pipeline: self,
            finder: self.finder.worker(),
            classifier: self.classifier.as_ref().map(Classifier::worker),
            masker: self.masker.worker(),
            spent: Spent::default(),
        }
    }

    /// The labels that `scores` reach, among those whose action passes `test`.
    fn labels(&self, scores: &PerLabel<f32>, test: impl Fn(Action) -> bool) -> Labels {
        let is_reached = |&label: &Label| {
            let Rule { threshold, action } = self.rules[label as usize];
            verdict::rounded(scores[label as usize]) >= threshold && test(action)
        };
        Label::ALL.into_iter().filter(is_reached).collect()
    }
}

/// The time that a [`Worker`] has spent in each stage.
#[derive(Default)]
struct Spent {
    find: Duration,
    classify: Duration,
    judge: Duration,
    mask: Duration,
}

/// Adds the time that `work` takes to `spent`.
fn timed<T>(spent: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *spent += start.elapsed();
    result
}

/// One thread's use of a [`Pipeline`]. No text may be longer than [`hairyo_core::MAX_RECORD_BYTES`].
pub struct Worker<'a> {
    pipeline: &'a Pipeline,
    finder: hairyo_spans::Worker<'a>,
    classifier: Option<hairyo_classify::Worker<'a>>,
    masker: hairyo_mask::Worker<'a>,
    spent: Spent,
}

impl Worker<'_> {
    /// Decides what becomes of `text`. It depends on nothing else.
    pub fn judge(&mut self, text: &str) -> Verdict {
        self.judge_all(&[text]).remove(0)
    }

    /// The same for many texts, and faster: each stage reads them all while its tables are in the cache.
    pub fn judge_all(&mut self, texts: &[&str]) -> Vec<Verdict> {
        let mut found = self.find(texts);
        if let Some(judge) = &self.pipeline.judge {
            let config::Judging { band, tau, .. } = self.pipeline.config.judge;
            let mut cases: Vec<_> = found.iter_mut().map(|(view, found)| (&*view, &mut found.candidates[..])).collect();
            timed(&mut self.spent.judge, || judge.decide(&mut self.finder, &mut cases, band, tau));
        }
        let suspects: Vec<_> = found.iter().map(|(view, found)| self.classify(view, &found.names)).collect();
        found.iter().zip(suspects).map(|((view, found), suspects)| self.decide(view, found, &suspects)).collect()
    }

    fn decide(&mut self, view: &View, found: &Found, suspects: &[Suspect]) -> Verdict {
        let pipeline = self.pipeline;
        let mentions = timed(&mut self.spent.find, || pipeline.finder.spans(view.chars(), &found.candidates));
        let spans = timed(&mut self.spent.mask, || pipeline.masker.spans(view, &mentions));
        let mut verdict = Verdict { has_name: !found.names.is_empty(), spans, ..Verdict::default() };
        for label in Label::ALL {
            let score = |suspect: &Suspect| suspect.scores[label as usize];
            let Some(best) = suspects.iter().rev().max_by(|a, b| score(a).total_cmp(&score(b))) else { break };
            verdict.scores[label as usize] = verdict::rounded(score(best));
            if pipeline.labels(&best.scores, |_| true).contains(label) {
                verdict.evidence.push((label, view.bytes(&best.person), view.bytes(&best.passage)));
            }
        }
        verdict.drop = !pipeline.labels(&verdict.scores, |action| action == Action::Drop).is_empty();
        verdict.alone = [0, 1].map(|model| {
            let scores = Label::ALL
                .map(|label| suspects.iter().map(|suspect| suspect.alone[model][label as usize]).fold(0.0, f32::max));
            (
                verdict::highest(&scores),
                !suspects.is_empty() && !pipeline.labels(&scores, |action| action == Action::Drop).is_empty(),
            )
        });
        let cuts = suspects
            .iter()
            .filter(|suspect| !pipeline.labels(&suspect.scores, |action| action == Action::Cut).is_empty());
        let cuts: Vec<_> = cuts.map(|suspect| view.bytes(&suspect.passage)).collect();
        if !verdict.drop && !cuts.is_empty() {
            verdict.drop = self.is_positive_without(view.original(), &cuts);
            verdict.cuts = if verdict.drop { Vec::new() } else { cuts };
        }
        verdict
    }

    /// `text` as `filter` writes it.
    pub fn mask(&mut self, text: &str, verdict: &Verdict) -> Masked {
        timed(&mut self.spent.mask, || self.masker.mask(text, &verdict.spans, &verdict.cuts))
    }

    /// The view of `text`, and whatever in it may be a person's name.
    pub fn names<'t>(&mut self, text: &'t str) -> (View<'t>, Vec<Mention>) {
        let (view, found) = self.find(&[text]).remove(0);
        (view, found.names)
    }

    /// The view of `text`, and the features behind each of its passages that scores at least `least`.
    pub fn explain<'t>(&mut self, text: &'t str, least: f32) -> (View<'t>, Vec<Explanation>) {
        let ((view, names), mode) = (self.names(text), self.pipeline.config.classify.mode);
        let explanations =
            self.classifier.as_mut().map(|classifier| classifier.explain(view.chars(), &names, mode, least));
        (view, explanations.unwrap_or_default())
    }

    fn find<'t>(&mut self, texts: &[&'t str]) -> Vec<(View<'t>, Found)> {
        timed(&mut self.spent.find, || {
            let views: Vec<View> = texts.iter().map(|text| View::new(text)).collect();
            let found = self.finder.find(&views);
            views.into_iter().zip(found).collect()
        })
    }

    fn classify(&mut self, view: &View, names: &[Mention]) -> Vec<Suspect> {
        let Some(classifier) = &mut self.classifier else { return Vec::new() };
        timed(&mut self.spent.classify, || classifier.classify(view.chars(), names, self.pipeline.config.classify.mode))
    }

    /// Whether what is left of `text` still has a label that must not be kept, or is nothing at all.
    fn is_positive_without(&mut self, text: &str, cuts: &[Range<usize>]) -> bool {
        let rest = self.masker.mask(text, &[], cuts).text;
        let (view, names) = self.names(&rest);
        let pipeline = self.pipeline;
        let is_positive =
            |suspect: &Suspect| !pipeline.labels(&suspect.scores, |action| action != Action::Tag).is_empty();
        rest.trim().is_empty() || self.classify(&view, &names).iter().any(is_positive)
    }
}
