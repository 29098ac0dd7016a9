//! One batch of records, from input to output.

use std::{
    collections::{BTreeSet, HashMap},
    panic::{self, AssertUnwindSafe},
    time::Duration,
};

use hairyo_core::{Decision, Label, Said, SpanType};
use hairyo_mask::{Masked, Sides, Urls};
use hairyo_report::Counts;
use hairyo_shard::{AuditRow, BadRecord, Batch, Change, Edit, Encoded, Record};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{BlockList, Pipeline, Verdict, block, timed};

/// The private files that a run writes when it is asked to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    /// What each placeholder stands for.
    pub mappings: bool,
    /// The dropped documents, with their evidence.
    pub dropped: bool,
    /// The names and companies that were masked most often.
    pub most_masked: bool,
}

impl Extras {
    pub(crate) fn names(self) -> BTreeSet<String> {
        let all = [("mappings", self.mappings), ("dropped", self.dropped), ("most-masked", self.most_masked)];
        all.into_iter().filter(|&(_, is_wanted)| is_wanted).map(|(name, _)| name.into()).collect()
    }
}

/// How often each string was masked as each type.
pub(crate) type Tally = HashMap<(String, SpanType), u64>;

/// What a batch adds to its shard's files, other than the kept records.
#[derive(Default)]
pub(crate) struct Notes {
    pub counts: Counts,
    pub audit: Vec<AuditRow>,
    pub bad: Vec<BadRecord>,
    pub mappings: Vec<u8>,
    pub dropped: Vec<u8>,
    pub tally: Tally,
}

fn add_line(lines: &mut Vec<u8>, row: u64, record: &Record, rest: impl Serialize) {
    #[derive(Serialize)]
    struct Line<'a, T> {
        row: u64,
        id: Option<&'a RawValue>,
        #[serde(flatten)]
        rest: T,
    }
    serde_json::to_writer(&mut *lines, &Line { row, id: record.id.as_deref(), rest }).expect("every key is a string");
    lines.push(b'\n');
}

/// The cause given for a record on which hairyo itself failed.
pub const CRASHED: &str = "hairyo crashed on it, which is a bug";

/// The result of `work` for each of `items`. If it panics, it is given them one at a time, and those on which it
/// panics again have no result.
pub fn isolated<T, R>(items: &[T], mut work: impl FnMut(&[T]) -> Vec<R>) -> Vec<Option<R>> {
    let mut attempt = |items: &[T]| panic::catch_unwind(AssertUnwindSafe(|| work(items))).ok();
    match attempt(items) {
        Some(results) => results.into_iter().map(Some).collect(),
        None => items.chunks(1).map(|item| attempt(item)?.pop()).collect(),
    }
}

pub(crate) fn sieve(
    pipeline: &Pipeline,
    extras: Extras,
    purged: &BlockList,
    batch: &Batch,
) -> Result<(Encoded, Notes), hairyo_shard::Error> {
    let (mut notes, [mut reading, mut writing]) = (Notes::default(), [Duration::ZERO; 2]);
    let records = timed(&mut reading, || batch.records());
    let mut is_blocked = |record: &Record| {
        let keys = record.url.as_deref().map(block::keys).unwrap_or_default();
        notes.counts.without_url += u64::from(keys.is_empty());
        pipeline.blocked.holds(&keys) || purged.holds(&keys)
    };
    let has_lists = !pipeline.blocked.is_empty() || !purged.is_empty();
    let blocked: Vec<bool> =
        records.iter().map(|record| has_lists && record.as_ref().is_ok_and(&mut is_blocked)).collect();
    let open = records.iter().zip(&blocked).filter(|(_, is_blocked)| !**is_blocked);
    let texts: Vec<&str> = open.filter_map(|(record, _)| Some(record.as_ref().ok()?.text())).collect();
    let results = isolated(&texts, |texts| {
        let mut worker = pipeline.worker();
        let verdicts = worker.judge_all(texts).into_iter().zip(texts);
        let results =
            verdicts.map(|(verdict, text)| (verdict.changes().then(|| worker.mask(text, &verdict)), verdict)).collect();
        let (stages, spent) = (&mut notes.counts.stages, worker.spent);
        stages.prefilter.seconds += spent.find.as_secs_f64();
        stages.classify.seconds += spent.classify.as_secs_f64();
        stages.judge.seconds += spent.judge.as_secs_f64();
        stages.mask.seconds += spent.mask.as_secs_f64();
        results
    });
    let (mut results, urls) = (results.into_iter(), pipeline.config.mask.urls);
    let edits = records.iter().zip(blocked).enumerate().map(|(index, (record, is_blocked))| {
        let row = batch.first_row() + index as u64;
        match record {
            Err(bad) => notes.refuse(row, bad.clone()),
            Ok(record) if is_blocked => notes.block(row, record),
            Ok(record) => match results.next().flatten() {
                Some((masked, verdict)) => notes.apply(extras, urls, row, record, verdict, masked),
                None => notes.refuse(row, batch.bad(index, CRASHED.into())),
            },
        }
    });
    let edits = edits.collect();
    let encoded = timed(&mut writing, || batch.encode(edits))?;
    [notes.counts.stages.read.seconds, notes.counts.stages.write.seconds] =
        [reading, writing].map(|spent| spent.as_secs_f64());
    Ok((encoded, notes))
}

fn length(text: &str) -> u64 {
    text.chars().count() as u64
}

/// A record's id as the audit table holds it.
pub(crate) fn id_of(record: &Record) -> Option<String> {
    record.id.as_ref().map(|id| serde_json::from_str(id.get()).unwrap_or_else(|_| id.get().to_owned()))
}

impl Notes {
    fn add(&mut self, row: AuditRow) {
        self.counts.add_record(&row.said, row.characters);
        let is_judged = matches!(row.said.decision, Decision::Kept | Decision::Dropped);
        self.counts.stages.read.count(row.characters, is_judged.then_some(row.characters));
        self.audit.push(row);
    }

    fn refuse(&mut self, row: u64, bad: BadRecord) -> Edit {
        // What follows is a place or advice, and would make every cause a different one.
        let cause = bad.cause.split([':', ';']).next().unwrap_or_default();
        *self.counts.bad_causes.entry(cause.into()).or_default() += 1;
        self.add(AuditRow { row, ..AuditRow::default() });
        self.bad.push(bad);
        Edit::Remove
    }

    fn block(&mut self, row: u64, record: &Record) -> Edit {
        let said = Said { decision: Decision::Blocked, ..Said::default() };
        self.add(AuditRow { row, id: id_of(record), said, characters: length(record.text()), ..AuditRow::default() });
        Edit::Remove
    }

    fn apply(
        &mut self,
        extras: Extras,
        urls: Urls,
        row: u64,
        record: &Record,
        verdict: Verdict,
        masked: Option<Masked>,
    ) -> Edit {
        let (text, characters) = (record.text(), length(record.text()));
        self.count(text, characters, &verdict, masked.as_ref().map(|masked| &*masked.text));
        if let Some(masked) = masked.as_ref().filter(|masked| extras.mappings && !masked.mapping.is_empty()) {
            add_line(&mut self.mappings, row, record, &masked.mapping);
        }
        if extras.dropped && verdict.drop {
            let mut evidence = verdict.findings(text).evidence;
            evidence.retain(|evidence| evidence.label != Label::Lgbt);
            add_line(
                &mut self.dropped,
                row,
                record,
                serde_json::json!({ "url": record.url, "text": text, "evidence": evidence }),
            );
        }
        if extras.most_masked && !verdict.drop {
            for span in verdict.spans.iter().filter(|span| span.masked && span.kind <= SpanType::Company) {
                *self.tally.entry((text[span.bytes.clone()].to_owned(), span.kind)).or_default() += 1;
            }
        }
        let change = match masked {
            Some(masked) => Some((Some(masked.text), masked.sides)),
            None => (urls == Urls::Host && !verdict.drop).then(|| (None, Sides::default())),
        };
        let changed_url = record
            .url
            .as_deref()
            .filter(|url| change.as_ref().is_some_and(|(_, sides)| sides.mask(url, Some(url), urls).is_some()));
        self.add(AuditRow {
            row,
            id: id_of(record),
            said: verdict.said(),
            characters,
            labels: verdict.labels(),
            scores: verdict.scores,
            spans: SpanType::ALL.map(|kind| verdict.spans.iter().filter(|span| span.kind == kind).count() as u32),
            url_keys: changed_url.map(block::keys).unwrap_or_default(),
        });
        let url = record.url.as_deref().map(String::from);
        match change {
            Some((text, sides)) => {
                Edit::Change(Change { text, other: Box::new(move |field| sides.mask(field, url.as_deref(), urls)) })
            }
            None if verdict.drop => Edit::Remove,
            None => Edit::Keep,
        }
    }

    fn count(&mut self, text: &str, characters: u64, verdict: &Verdict, masked: Option<&str>) {
        let counts = &mut self.counts;
        let rest = characters.saturating_sub(verdict.cuts.iter().map(|cut| length(&text[cut.clone()])).sum());
        counts.text_bytes += text.len() as u64;
        counts.stages.prefilter.count(characters, verdict.has_name.then_some(characters));
        if verdict.has_name {
            counts.stages.classify.count(characters, (!verdict.drop).then_some(rest));
        }
        verdict.labels().iter().for_each(|label| *counts.labels.entry(label).or_default() += 1);
        if verdict.drop {
            return verdict.labels().iter().for_each(|label| *counts.drops.entry(label).or_default() += 1);
        }
        let written = masked.map_or(characters, length);
        counts.cut += u64::from(!verdict.cuts.is_empty());
        counts.stages.judge.count(rest, Some(rest));
        counts.stages.mask.count(rest, Some(written));
        counts.stages.write.count(written, Some(written));
        for span in verdict.spans.iter().filter(|span| span.masked && !span.lies_in(&verdict.cuts)) {
            counts.add_mask(span.kind, span.score, length(&text[span.bytes.clone()]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_that_panics_costs_only_itself() {
        let halves = |numbers: &[u32]| numbers.iter().map(|number| 12 / number).collect();
        assert_eq!(isolated(&[1, 0, 3], halves), [Some(12), None, Some(4)]);
    }
}
