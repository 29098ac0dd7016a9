//! How one dump's rates differ from an earlier one's.

use hairyo_core::{Label, SpanType};

use crate::Counts;

/// One rate, in both dumps.
#[allow(missing_docs)]
pub struct Drift {
    pub what: String,
    pub earlier: f64,
    pub now: f64,
    /// Whether it moved by a tenth or more, and by more than three standard errors.
    pub stands_out: bool,
}

impl Drift {
    /// The change as a percentage of the earlier rate.
    pub fn change(&self) -> String {
        match self.now / self.earlier - 1.0 {
            change if change.is_finite() => format!("{:+.0}%", 100.0 * change),
            _ => "new".into(),
        }
    }
}

/// Each rate that either dump has.
pub fn drift(earlier: &Counts, now: &Counts) -> Vec<Drift> {
    let mut all = Vec::new();
    // `events` is how many documents the rate rests on. Spans come many to a document, so they are not counted.
    let mut add = |what: String, rate: &dyn Fn(&Counts) -> f64, events: &dyn Fn(&Counts) -> u64| {
        let [a, b] = [earlier, now].map(rate);
        let variance = |counts: &Counts| (a.max(b)).powi(2) / events(counts).max(1) as f64;
        let stands_out =
            (a - b).abs() >= 0.1 * a && (a - b).abs() > 3.0 * (variance(earlier).min(variance(now)) * 2.0).sqrt();
        all.extend((a + b > 0.0).then_some(Drift { what, earlier: a, now: b, stands_out }));
    };
    let per = |count: u64, scale: f64, whole: u64| scale * count as f64 / whole.max(1) as f64;
    let smaller = earlier.read.min(now.read);
    let mut documents = |what: &str, count: &dyn Fn(&Counts) -> u64| {
        // A small dump bounds what can be seen, however large the other is.
        let events = |counts: &Counts| (per(count(counts), smaller as f64, counts.read)) as u64;
        add(format!("{what}, per 1,000 documents"), &|counts| per(count(counts), 1e3, counts.read), &events);
    };
    documents("name a person", &|counts| counts.stages.prefilter.documents_out);
    documents("dropped", &|counts| counts.dropped - counts.blocked);
    documents("blocked", &|counts| counts.blocked);
    documents("bad", &|counts| counts.bad);
    for label in Label::ALL {
        documents(&label.to_string(), &|counts| counts.labels.get(&label).copied().unwrap_or(0));
    }
    add("characters in a document".into(), &|counts| per(counts.stages.read.characters_in, 1.0, counts.read), &|_| {
        smaller / 4
    });
    add("percent of kept text masked".into(), &Counts::percent_masked, &|_| smaller / 4);
    for kind in SpanType::ALL {
        let masks = |counts: &Counts| counts.masks.get(&kind).copied().unwrap_or(0);
        let events = |counts: &Counts| per(masks(counts), smaller as f64, counts.read).min(smaller as f64) as u64 / 4;
        add(format!("{kind} masks, per 1,000 documents"), &|counts| per(masks(counts), 1e3, counts.read), &events);
    }
    all
}
