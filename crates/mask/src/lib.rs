//! Replaces spans in text, and restores them.
//!
//! A [`Masker`] first settles which of a document's mentions are masked, and then rewrites the text. `scan` stops
//! after the first step, so it shows exactly what `filter` replaces.

mod keep;
mod placeholder;
mod sides;

use std::{collections::BTreeMap, ops::Range};

use foldhash::{HashMap, HashMapExt};
use hairyo_core::{Mention, Span, SpanType, View, hash, model};
use hairyo_synth::{Generator, Lexicon, Split};
use serde::{Deserialize, Serialize};

pub use keep::KeepList;
pub use placeholder::Mapping;
use placeholder::Numbering;
pub use sides::{Sides, Urls, parse_url};

/// What replaces a span.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    /// A numbered mark such as `[人名1]`.
    Placeholder,
    /// The span stays.
    Keep,
    /// Nothing.
    Remove,
    /// An invented stand-in.
    Surrogate,
}

/// Masks documents. All threads share one.
pub struct Masker {
    operators: BTreeMap<SpanType, Operator>,
    keep_list: KeepList,
    /// Loaded only for surrogates.
    lexicon: Option<Lexicon>,
}

impl Masker {
    /// A type that has no operator is kept.
    pub fn new(operators: BTreeMap<SpanType, Operator>, keep_list: KeepList) -> Result<Masker, model::Error> {
        let lexicon = operators.values().any(|&operator| operator == Operator::Surrogate).then(Lexicon::built_in);
        Ok(Masker { operators, keep_list, lexicon: lexicon.transpose()? })
    }

    /// Whether a [`Mapping`] can undo all that it does.
    pub fn is_reversible(&self) -> bool {
        self.operators.values().all(|operator| matches!(operator, Operator::Placeholder | Operator::Keep))
    }

    /// The buffers for one thread.
    pub fn worker(&self) -> Worker<'_> {
        Worker {
            masker: self,
            generator: self.lexicon.as_ref().map(|lexicon| Generator::new(lexicon, Split::Train, 0)),
        }
    }

    fn operator(&self, kind: SpanType) -> Operator {
        self.operators.get(&kind).copied().unwrap_or(Operator::Keep)
    }

    /// Places `mentions`, which are in order, in the original text, and says which are masked. No span overlaps
    /// another, or a placeholder that the text already holds.
    pub fn spans(&self, view: &View, mentions: &[Mention]) -> Vec<Span> {
        if mentions.is_empty() {
            return Vec::new();
        }
        let placeholders: Vec<_> = placeholder::find(view.original()).collect();
        let mut spans: Vec<Span> = Vec::with_capacity(mentions.len());
        for (mention, is_listed) in mentions.iter().zip(self.keep_list.listed(view.chars(), mentions)) {
            let Range { mut start, end } = view.bytes(&mention.chars);
            // Two mentions can share one character of the original, such as ㈱.
            start = start.max(spans.last().map_or(0, |span| span.bytes.end));
            let masked = !is_listed && self.operator(mention.kind) != Operator::Keep;
            let later = &placeholders[placeholders.partition_point(|place| place.end <= start)..];
            for gap in later.iter().take_while(|place| place.start < end).chain([&(end..end)]) {
                if start < gap.start {
                    spans.push(Span { bytes: start..gap.start, kind: mention.kind, score: mention.score, masked });
                }
                start = gap.end;
            }
        }
        spans
    }
}

/// A text after masking.
pub struct Masked {
    /// The new text.
    pub text: String,
    /// What each new placeholder stands for.
    pub mapping: Mapping,
    /// Does the same to the document's other fields.
    pub sides: Sides,
}

/// One thread's use of a [`Masker`].
pub struct Worker<'a> {
    masker: &'a Masker,
    generator: Option<Generator<'a>>,
}

impl Worker<'_> {
    /// `text` with its masked `spans` replaced and its `cuts` left out. Both lists are in order, and count bytes.
    pub fn mask(&mut self, text: &str, spans: &[Span], cuts: &[Range<usize>]) -> Masked {
        let mut sides = Sides::default();
        // Another field may hold such a span outside the passage.
        for span in spans.iter().filter(|span| span.masked && span.lies_in(cuts)) {
            sides.add(text, &span.bytes, Some(span.kind), "");
        }
        let spans: Vec<&Span> = spans.iter().filter(|span| span.masked && !span.lies_in(cuts)).collect();
        let surrogates = self.surrogates(text, &spans);
        let mut edits: Vec<_> = spans.iter().map(|span| (&span.bytes, Some(span.kind))).collect();
        edits.extend(cuts.iter().map(|cut| (cut, None)));
        edits.sort_by_key(|(bytes, _)| bytes.start);

        let mut numbering = Numbering::new(text);
        let (mut masked, mut position) = (String::with_capacity(text.len() + 8 * edits.len()), 0);
        for (bytes, kind) in edits {
            masked.push_str(&text[position..bytes.start.max(position)]);
            position = position.max(bytes.end);
            let original = &text[bytes.clone()];
            let replacement = match kind.map(|kind| (kind, self.masker.operator(kind))) {
                Some((kind, Operator::Placeholder)) => numbering.placeholder(original, kind),
                Some((_, Operator::Surrogate)) => &surrogates[original],
                _ => "",
            };
            masked.push_str(replacement);
            sides.add(text, bytes, kind, replacement);
        }
        masked.push_str(&text[position..]);
        Masked { text: masked, mapping: numbering.into_mapping(), sides }
    }

    fn surrogates<'t>(&mut self, text: &'t str, spans: &[&Span]) -> HashMap<&'t str, String> {
        let mut surrogates = HashMap::new();
        let Some(generator) = &mut self.generator else { return surrogates };
        // The whole text is the seed: the same document always gets the same names, and a person does not get the
        // same name in two documents, which would link them.
        generator.reseed(hash::chars(text.chars()));
        let spans = spans.iter().filter(|span| self.masker.operator(span.kind) == Operator::Surrogate);
        let originals = spans.map(|span| (span.kind, &text[span.bytes.clone()]));
        let people = originals.clone().filter(|(kind, _)| *kind == SpanType::Person).map(|(_, name)| name);
        surrogates.extend(generator.stand_ins(people));
        for (kind, original) in originals {
            surrogates.entry(original).or_insert_with(|| generator.surrogate(kind, original));
        }
        surrogates
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker(operator: Operator) -> Masker {
        Masker::new(SpanType::ALL.map(|kind| (kind, operator)).into(), KeepList::default()).unwrap()
    }

    fn people(places: &[Range<usize>]) -> Vec<Mention> {
        places.iter().map(|chars| Mention { chars: chars.clone(), kind: SpanType::Person, score: 1.0 }).collect()
    }

    fn mask(masker: &Masker, text: &str, mentions: &[Mention]) -> (String, Mapping) {
        let masked = masker.worker().mask(text, &masker.spans(&View::new(text), mentions), &[]);
        (masked.text, masked.mapping)
    }

    #[test]
    fn numbers_by_string_and_passes_over_placeholders_in_the_text() {
        let (masked, _) =
            mask(&masker(Operator::Placeholder), "戸倉と三池と戸倉と[人名2]", &people(&[0..2, 3..5, 6..8, 10..12]));
        assert_eq!(masked, "[人名1]と[人名3]と[人名1]と[人名2]");
    }

    #[test]
    fn a_surname_gets_its_full_names_surrogate() {
        let (masked, _) = mask(&masker(Operator::Surrogate), "戸倉美里/戸倉", &people(&[0..4, 5..7]));
        let (full, surname) = masked.split_once('/').unwrap();
        assert!(full.starts_with(surname) && full != surname && !masked.contains("戸倉"), "{masked}");
    }

    #[test]
    fn a_cut_takes_its_spans_along_and_leaves_no_half_of_one() {
        let (masker, text) = (masker(Operator::Placeholder), "a bb cccc d");
        let spans = masker.spans(&View::new(text), &people(&[0..1, 2..4, 5..9]));
        assert_eq!(masker.worker().mask(text, &spans, std::slice::from_ref(&(2..7))).text, "[人名1] [人名2] d");
    }

    #[test]
    fn restoring_undoes_any_masking() {
        let parts = [
            "[人名1]",
            "[人名",
            "2]",
            "[会社1]",
            "[",
            "]",
            "1",
            "戸倉",
            "㈱",
            "ｶﾞ",
            "\r\n",
            "\u{FEFF}",
            "[人名01]",
            "😀",
        ];
        let (masker, mut rng) = (masker(Operator::Placeholder), fastrand::Rng::with_seed(1));
        for _ in 0..5000 {
            let text: String = (0..rng.usize(..10)).map(|_| parts[rng.usize(..parts.len())]).collect();
            let (length, mut end, mut mentions) = (View::new(&text).chars().len(), 0, Vec::new());
            while let start = end + rng.usize(..4)
                && start < length
            {
                end = length.min(start + rng.usize(1..8));
                mentions.push(Mention { chars: start..end, kind: SpanType::ALL[rng.usize(..2)], score: 1.0 });
            }
            let (masked, mapping) = mask(&masker, &text, &mentions);
            assert_eq!(mapping.restore(&masked), text, "{mentions:?}");
            assert!(placeholder::find(&text).all(|place| masked.contains(&text[place])), "{text:?} {mentions:?}");
        }
    }
}
