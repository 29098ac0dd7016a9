//! One batch of records, from input to output.

use std::{collections::HashMap, time::Duration};

use hairyo_core::{Label, SpanType};
use hairyo_mask::Mapping;
use hairyo_report::Counts;
use hairyo_shard::{AuditRow, BadRecord, Batch, Edit, Encoded, Record};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{Pipeline, Verdict, Worker, timed};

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

pub(crate) fn sieve(
    pipeline: &Pipeline,
    extras: Extras,
    batch: &Batch,
) -> Result<(Encoded, Notes), hairyo_shard::Error> {
    let (mut worker, mut notes) = (pipeline.worker(), Notes::default());
    let [mut reading, mut writing] = [Duration::ZERO; 2];
    let records = timed(&mut reading, || batch.records());
    let mut verdicts = worker.judge_all(&records.iter().flatten().map(Record::text).collect::<Vec<_>>()).into_iter();
    let edits = records.iter().zip(batch.first_row()..).map(|(record, row)| match record {
        Ok(record) => notes.apply(&mut worker, extras, row, record, verdicts.next().expect("each text has a verdict")),
        Err(bad) => notes.refuse(row, bad.clone()),
    });
    let edits = edits.collect();
    let encoded = timed(&mut writing, || batch.encode(edits))?;
    let stages = &mut notes.counts.stages;
    [
        stages.read.seconds,
        stages.prefilter.seconds,
        stages.classify.seconds,
        stages.judge.seconds,
        stages.mask.seconds,
        stages.write.seconds,
    ] = [reading, worker.spent.find, worker.spent.classify, worker.spent.judge, worker.spent.mask, writing]
        .map(|spent| spent.as_secs_f64());
    Ok((encoded, notes))
}

fn length(text: &str) -> u64 {
    text.chars().count() as u64
}

impl Notes {
    fn refuse(&mut self, row: u64, bad: BadRecord) -> Edit {
        self.counts.read += 1;
        self.counts.bad += 1;
        self.counts.stages.read.count(0, None);
        self.audit.push(AuditRow { row, decision: "bad", stage: "read", ..AuditRow::default() });
        self.bad.push(bad);
        Edit::Remove
    }

    fn apply(&mut self, worker: &mut Worker, extras: Extras, row: u64, record: &Record, verdict: Verdict) -> Edit {
        let text = record.text();
        let is_changed = !verdict.drop && (!verdict.cuts.is_empty() || verdict.spans.iter().any(|span| span.masked));
        let (masked, mapping): (Option<String>, Option<Mapping>) =
            is_changed.then(|| worker.mask(text, &verdict)).unzip();
        let characters = length(text);
        self.count(text, characters, &verdict, masked.as_deref());
        self.audit.push(AuditRow {
            row,
            id: record.id.as_ref().map(|id| serde_json::from_str(id.get()).unwrap_or_else(|_| id.get().to_owned())),
            decision: if verdict.drop { "dropped" } else { "kept" },
            stage: if verdict.has_name { "classify" } else { "prefilter" },
            characters,
            labels: verdict.labels(),
            scores: verdict.scores,
            spans: SpanType::ALL.map(|kind| verdict.spans.iter().filter(|span| span.kind == kind).count() as u32),
        });
        if let Some(mapping) = mapping.filter(|mapping| extras.mappings && !mapping.is_empty()) {
            add_line(&mut self.mappings, row, record, mapping);
        }
        if extras.dropped && verdict.drop {
            let mut evidence = verdict.findings(text).evidence;
            evidence.retain(|evidence| evidence.label != Label::Lgbt);
            add_line(&mut self.dropped, row, record, serde_json::json!({ "text": text, "evidence": evidence }));
        }
        if extras.most_masked && !verdict.drop {
            for span in verdict.spans.iter().filter(|span| span.masked && span.kind <= SpanType::Company) {
                *self.tally.entry((text[span.bytes.clone()].to_owned(), span.kind)).or_default() += 1;
            }
        }
        if verdict.drop { Edit::Remove } else { masked.map_or(Edit::Keep, Edit::Replace) }
    }

    fn count(&mut self, text: &str, characters: u64, verdict: &Verdict, masked: Option<&str>) {
        let counts = &mut self.counts;
        let rest = characters.saturating_sub(verdict.cuts.iter().map(|cut| length(&text[cut.clone()])).sum());
        counts.read += 1;
        counts.text_bytes += text.len() as u64;
        counts.stages.read.count(characters, Some(characters));
        counts.stages.prefilter.count(characters, verdict.has_name.then_some(characters));
        if verdict.has_name {
            counts.stages.classify.count(characters, (!verdict.drop).then_some(rest));
        }
        verdict.labels().iter().for_each(|label| *counts.labels.entry(label).or_default() += 1);
        if verdict.drop {
            counts.dropped += 1;
            return;
        }
        let written = masked.map_or(characters, length);
        counts.kept += 1;
        counts.cut += u64::from(!verdict.cuts.is_empty());
        counts.stages.judge.count(rest, Some(rest));
        counts.stages.mask.count(rest, Some(written));
        counts.stages.write.count(written, Some(written));
        for span in verdict.spans.iter().filter(|span| span.masked && !span.lies_in(&verdict.cuts)) {
            *counts.masks.entry(span.kind).or_default() += 1;
            counts.masked_characters += length(&text[span.bytes.clone()]);
        }
    }
}
