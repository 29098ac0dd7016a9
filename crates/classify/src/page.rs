//! A document cut into passages, with its names hidden.

use std::ops::Range;

use hairyo_core::Mention;

use crate::terms::Terms;

/// Stands for a person's name in every feature, so that the models learn no one's name.
pub(crate) const NAME: char = '\u{E000}';
/// A less likely name is left as it is: it may be the Parkinson of a disease.
const HIDDEN_FROM: f32 = 0.5;
/// A sentence is cut at a comma or a space once it is this long, and anywhere at twice that.
const LONG: usize = 110;
/// A passage's context reaches this many characters to each side.
const CONTEXT: usize = 400;

pub(crate) struct Page<'a> {
    pub chars: &'a [char],
    pub names: &'a [Mention],
    /// Sentences and lines, in order.
    pub passages: Vec<Range<usize>>,
}

impl<'a> Page<'a> {
    pub fn new(chars: &'a [char], names: &'a [Mention]) -> Page<'a> {
        let (mut passages, mut start) = (Vec::new(), 0);
        for (at, &c) in chars.iter().enumerate() {
            let next = || chars.get(at + 1).copied().unwrap_or('\n');
            let ends = match c {
                '\n' => true,
                '。' | '!' | '?' => !matches!(next(), '」' | '』' | ')' | '。' | '!' | '?' | '\n'),
                '、' | ' ' | ',' => at - start >= LONG,
                _ => at - start >= 2 * LONG,
            };
            if ends || at + 1 == chars.len() {
                let end = at + usize::from(c != '\n');
                passages.extend((start < end).then_some(start..end));
                start = at + 1;
            }
        }
        Page { chars, names, passages }
    }

    /// The indices of the names that overlap `place`.
    pub fn names_in(&self, place: &Range<usize>) -> Range<usize> {
        let first = self.names.partition_point(|name| name.chars.end <= place.start);
        first..first + self.names[first..].iter().take_while(|name| name.chars.start < place.end).count()
    }

    /// The indices of the passages that overlap `place`.
    pub fn passages_in(&self, place: &Range<usize>) -> Range<usize> {
        let first = self.passages.partition_point(|passage| passage.end <= place.start);
        first..first + self.passages[first..].partition_point(|passage| passage.start < place.end)
    }

    /// The indices of the passages around the one at `index`, itself included. They are near it, so that neither
    /// the length of a page nor its far ends count.
    pub fn context(&self, index: usize) -> Range<usize> {
        let passage = &self.passages[index];
        self.passages_in(&(passage.start.saturating_sub(CONTEXT)..passage.end + CONTEXT))
    }

    /// Writes the text that the n-grams of `place` are taken from.
    pub fn read_with_terms(&self, place: &Range<usize>, terms: &Terms, out: &mut Vec<char>) {
        self.read(place, out);
        terms.append(out);
    }

    /// Writes `place` to `out` as the models read it: each name as [`NAME`], and each number as 0.
    pub fn read(&self, place: &Range<usize>, out: &mut Vec<char>) {
        out.clear();
        let mut start = place.start;
        let copy = |out: &mut Vec<char>, part: &[char]| {
            for &c in part {
                if ('\u{E000}'..='\u{E0FF}').contains(&c) {
                    // Pages use these for icons, and here they stand for names and terms.
                    out.push(' ');
                } else if !c.is_ascii_digit() {
                    out.push(c);
                } else if out.last() != Some(&'0') {
                    out.push('0');
                }
            }
        };
        for name in self.names[self.names_in(place)].iter().filter(|name| name.score >= HIDDEN_FROM) {
            copy(out, &self.chars[start..name.chars.start.max(start)]);
            out.push(NAME);
            start = name.chars.end.min(place.end);
        }
        copy(out, &self.chars[start..place.end]);
    }
}

#[cfg(test)]
mod tests {
    use hairyo_core::SpanType;

    use super::*;

    #[test]
    fn cuts_sentences_and_hides_names() {
        let chars: Vec<char> = "戸倉は「来た。」と言う。\n\n2024年!?次".chars().collect();
        let names = [Mention { chars: 0..2, kind: SpanType::Person, score: 0.9 }];
        let page = Page::new(&chars, &names);
        let read = |passage| {
            let mut out = Vec::new();
            page.read(passage, &mut out);
            out.into_iter().collect::<String>().replace(NAME, "N")
        };
        assert_eq!(page.passages.iter().map(read).collect::<Vec<_>>(), ["Nは「来た。」と言う。", "0年!?", "次"]);
    }
}
