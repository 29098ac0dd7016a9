//! Numbered placeholders, and the mapping back from them.

use std::{collections::BTreeMap, ops::Range};

use foldhash::{HashMap, HashSet};
use hairyo_core::SpanType;
use serde::{Deserialize, Serialize};

/// In the order of [`SpanType::ALL`].
const WORDS: [&str; SpanType::ALL.len()] =
    ["人名", "会社", "住所", "電話", "メール", "郵便番号", "アカウント", "生年月日", "番号"];

/// The bytes of each placeholder in `text`.
pub(crate) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices('[').filter_map(|(start, _)| {
        let number = WORDS.iter().find_map(|word| text[start + 1..].strip_prefix(word))?;
        let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
        (rest.len() < number.len() && rest.starts_with(']')).then(|| start..text.len() - rest.len() + 1)
    })
}

/// Hands out one document's placeholders.
pub(crate) struct Numbering<'a> {
    /// Those that the text came with. Using one again would make restoring ambiguous.
    taken: HashSet<&'a str>,
    given: HashMap<&'a str, String>,
    last: [usize; WORDS.len()],
}

impl<'a> Numbering<'a> {
    pub fn new(text: &'a str) -> Numbering<'a> {
        let taken = find(text).map(|place| &text[place]).collect();
        Numbering { taken, given: HashMap::default(), last: Default::default() }
    }

    pub fn placeholder(&mut self, original: &'a str, kind: SpanType) -> &str {
        self.given.entry(original).or_insert_with(|| {
            loop {
                self.last[kind as usize] += 1;
                let placeholder = format!("[{}{}]", WORDS[kind as usize], self.last[kind as usize]);
                if !self.taken.contains(&*placeholder) {
                    break placeholder;
                }
            }
        })
    }

    pub fn into_mapping(self) -> Mapping {
        let placeholders = self.given.into_iter().map(|(original, placeholder)| (placeholder, original.to_owned()));
        Mapping { version: Default::default(), placeholders: placeholders.collect() }
    }
}

/// What each of a document's placeholders stands for. It is as private as the document.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Mapping {
    version: hairyo_core::Version<1>,
    placeholders: BTreeMap<String, String>,
}

impl Mapping {
    /// Whether no placeholder was made.
    pub fn is_empty(&self) -> bool {
        self.placeholders.is_empty()
    }

    /// `masked` with the originals in place of the placeholders that this mapping knows.
    pub fn restore(&self, masked: &str) -> String {
        let (mut text, mut position) = (String::with_capacity(masked.len()), 0);
        for place in find(masked) {
            if let Some(original) = self.placeholders.get(&masked[place.clone()]) {
                text.extend([&masked[position..place.start], original]);
                position = place.end;
            }
        }
        text + &masked[position..]
    }
}
