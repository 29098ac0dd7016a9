//! A question and its state as token ids: `CLS instruction SEP MASK option MASK option … SEP state SEP`.

use std::ops::Range;

use serde_json::Value;

use super::{
    Laya, Question,
    config::KINDS,
    questions::{as_text, filled},
};
use crate::batch::{Ask, Row};

/// The gate reads a text in pieces of about this many characters.
const GATE_PIECE: usize = 256;

impl Laya {
    fn ids(&self, text: &str) -> Vec<u32> {
        // Only a tokenizer with neither byte pieces nor an unknown token can fail, and opening refuses one.
        let encoding = self.tokens.tokenizer.encode_fast(text.replace(&self.tokens.mask_text, " "), false);
        encoding.map_or(Vec::new(), |encoding| encoding.get_ids().to_vec())
    }

    /// The row, and whether all of the state is in it. There is none if the options alone do not fit.
    pub fn row(&self, question: &Question, state: &Value) -> Option<(Row, bool)> {
        let (tokens, budget) = (&self.tokens, self.settings.head_max_len);
        let option = |(label, description): (String, String)| {
            let ids = self.ids(&if description.is_empty() {
                format!(" {label}")
            } else {
                format!(" {label}: {description}")
            });
            [tokens.mask].into_iter().chain(ids.into_iter().take(48)).collect()
        };
        let mut options: Vec<Vec<u32>> = question.options().into_iter().map(option).collect();
        let left = |options: &[Vec<u32>]| budget.saturating_sub(options.iter().map(Vec::len).sum());
        if left(&options) < 16 {
            let each = budget.saturating_sub(16).checked_div(options.len())?.max(4);
            options.iter_mut().for_each(|option| option.truncate(each));
        }
        let instruction =
            self.ids(&format!("{} question: {}", KINDS[question.kind()], as_text(&question.instructions)));
        let (mut ids, mut picks) = (vec![tokens.cls], Vec::new());
        ids.extend(instruction.iter().take(left(&options).max(8)).chain([&tokens.sep]));
        for option in options {
            picks.push(ids.len());
            ids.extend(option);
        }
        ids.push(tokens.sep);
        let (all, room) = (self.ids(&as_text(state)), self.settings.max_len.saturating_sub(ids.len() + 1));
        let skipped = if state.is_array() { all.len().saturating_sub(room) } else { 0 };
        ids.extend(all[skipped..].iter().take(room).chain([&tokens.sep]));
        ids.truncate(self.settings.max_len);
        let (length, last) = (ids.len(), *picks.last()?);
        let row = Row { ids, length, kind: question.kind(), asks: vec![Ask { picks, ..Ask::default() }] };
        (last < length).then_some((row, all.len() <= room))
    }

    /// A document's text stays text: it holds no special token, and no bracket but those that we put in.
    fn plain(&self, text: &str) -> String {
        let text = text.replace('《', "〈").replace('》', "〉");
        self.tokens
            .special
            .iter()
            .fold(text, |text, token| if text.contains(token) { text.replace(token, " ") } else { text })
    }

    /// The row about `text`, if all of it fits.
    fn whole_row(&self, question: &Question, text: &str, span: &str) -> Option<Row> {
        let mut question = question.clone();
        question.instructions = filled(&question.instructions, text, span);
        let (row, is_whole) = self.row(&question, &filled(&self.questions.state, text, span))?;
        is_whole.then_some(row)
    }

    /// The row about the span at `place`. Its context is narrowed until it fits, so the span is never cut off.
    pub fn span_row(&self, text: &str, place: Range<usize>, candidate: usize) -> Option<Row> {
        let (before, span, after) = (&text[..place.start], self.plain(&text[place.clone()]), &text[place.end..]);
        let row = |context: usize| {
            let start = before.char_indices().rev().take(context).last().map_or(before.len(), |(start, _)| start);
            let end = after.char_indices().nth(context).map_or(after.len(), |(end, _)| end);
            let marked = format!("{}《{span}》{}", self.plain(&before[start..]), self.plain(&after[..end]));
            self.whole_row(&self.questions.span, &marked, &span)
        };
        let widest = self.questions.context;
        let mut row =
            std::iter::successors(Some(widest), |&context| (context > 0).then_some(context / 2)).find_map(row)?;
        row.asks[0].candidate = Some(candidate);
        Some(row)
    }

    /// The gate's rows for all of `text`, each with the bytes that it reads.
    pub fn gate_rows(&self, text: &str) -> Vec<(Range<usize>, Row)> {
        let (mut rows, mut start) = (Vec::new(), 0);
        while let Some(gate) = self.questions.gate.as_ref().filter(|_| start < text.len()) {
            let row = |length: usize| {
                let end = text[start..].char_indices().nth(length).map_or(text.len(), |(end, _)| start + end);
                Some((start..end, self.whole_row(gate, &self.plain(&text[start..end]), "")?))
            };
            let Some((place, row)) = (0..=GATE_PIECE.ilog2()).find_map(|halved| row(GATE_PIECE >> halved)) else {
                break;
            };
            start = place.end;
            rows.push((place, row));
        }
        rows
    }
}
