//! Classes of sensitive terms. The training text has only some diseases, offences and faiths; their classes carry
//! what it teaches over to the others.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use crawdad::Trie;
use hairyo_core::hash;

use crate::tfidf::BREAK;

/// The characters from here on stand for the classes, in the order of their names.
const FIRST: u32 = 0xE001;
/// The class of everyday words that only look sensitive. The longest match wins, so they shield their parts.
const HARMLESS: &str = "harmless";
const START_BITS: u32 = 16;

#[derive(Clone)]
pub(crate) struct Terms {
    trie: Arc<Trie>,
    /// Whether some term may start with a pair of characters. It spares most searches.
    starts: Vec<bool>,
    classes: Vec<String>,
    harmless: Option<u32>,
}

fn start_slot(pair: impl IntoIterator<Item = char>) -> usize {
    hash::row(hash::chars(pair), START_BITS)
}

fn mark(class: u32) -> char {
    char::from_u32(FIRST + class).unwrap_or(BREAK)
}

impl Terms {
    /// Reads lines of a class's name and some of its terms, each of two characters or more.
    pub fn new(list: &str) -> Option<Terms> {
        let lines = || list.lines().filter_map(|line| line.split_once(' '));
        let mut classes: Vec<String> = lines().map(|(class, _)| class.to_owned()).collect();
        classes.sort();
        classes.dedup();
        let index = |class: &str| classes.iter().position(|known| known == class).map(|index| index as u32);
        let terms = lines().flat_map(|(class, terms)| terms.split_whitespace().map(move |term| (term, class)));
        let terms: BTreeMap<&str, u32> =
            terms.map(|(term, class)| Some((term, index(class)?))).collect::<Option<_>>()?;
        let mut starts = vec![false; 1 << START_BITS];
        terms.keys().for_each(|term| starts[start_slot(term.chars().take(2))] = true);
        let harmless = index(HARMLESS);
        (classes.len() <= 32).then_some(Terms {
            trie: Arc::new(Trie::from_records(terms).ok()?),
            starts,
            classes,
            harmless,
        })
    }

    /// The name of the class that `c` stands for.
    pub fn class(&self, c: char) -> Option<&str> {
        self.classes.get(u32::from(c).checked_sub(FIRST)? as usize).map(|class| &**class)
    }

    /// The first term in `text` from `start` on: its place and its class.
    pub fn find(&self, text: &[char], mut start: usize) -> Option<(Range<usize>, u32)> {
        loop {
            start += text[start..].array_windows::<2>().position(|&pair| self.starts[start_slot(pair)])?;
            match self.trie.common_prefix_search(text[start..].iter().copied()).last() {
                Some((class, length)) if Some(class) != self.harmless => return Some((start..start + length, class)),
                other => start += other.map_or(1, |(_, length)| length),
            }
        }
    }

    /// Appends each term's class with the characters around the term, and then each pair of those classes.
    pub fn append(&self, text: &mut Vec<char>) {
        let (length, mut at, mut found) = (text.len(), 0, 0u32);
        while let Some((term, class)) = self.find(&text[..length], at) {
            (found, at) = (found | 1 << class, term.end);
            text.push(BREAK);
            text.extend_from_within(term.start.saturating_sub(1)..term.start);
            text.push(mark(class));
            text.extend_from_within(term.end..length.min(term.end + 3));
        }
        let classes = (0..u32::BITS - found.leading_zeros()).filter(|class| found >> class & 1 == 1);
        for first in classes.clone() {
            text.extend(
                classes.clone().filter(|&second| second > first).flat_map(|second| [BREAK, mark(first), mark(second)]),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_terms_but_not_their_harmless_relatives() {
        let terms = Terms::new("disease 胃炎 障害\nharmless 通信障害\ntreatment 入院").unwrap();
        let mut text: Vec<char> = "通信障害と胃炎で入院".chars().collect();
        terms.append(&mut text);
        let shown: String =
            text[10..].iter().map(|&c| terms.class(c).map_or(c.to_string(), |class| format!("<{class}>"))).collect();
        assert_eq!(shown.replace(BREAK, "|"), "|と<disease>で入院|で<treatment>|<disease><treatment>");
    }
}
