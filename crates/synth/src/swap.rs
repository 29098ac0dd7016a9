//! Rewrites a labelled document about other people, so that a model learns the context and not the names.

use std::{collections::BTreeMap, ops::Range};

use hairyo_core::{CodePoints, Example, Script, SpanType};

use crate::{Generator, names::Person, pick};

/// Common in the training text, and as much at home in a sentence as any other disease or offence.
const DISEASES: [&str; 12] = [
    "乳がん",
    "胃がん",
    "肺がん",
    "大腸がん",
    "白血病",
    "うつ病",
    "糖尿病",
    "脳梗塞",
    "心筋梗塞",
    "肺炎",
    "心不全",
    "統合失調症",
];
const OFFENCES: [&str; 6] = ["窃盗", "詐欺", "傷害", "殺人", "強盗", "横領"];

impl Generator<'_> {
    /// `example` with other names for its people and, if it has labels, other diseases and offences.
    pub fn swap(&mut self, example: &Example) -> Example {
        let code_points = CodePoints::new(&example.text);
        let spans = example.spans.iter().flatten();
        let people = spans.clone().filter(|span| span.kind == "person" && span.start < span.end);
        let names: Vec<_> = people.map(|span| code_points.to_bytes(span.start..span.end)).collect();
        let stand_ins = self.stand_ins(names.iter().map(|name| &example.text[name.clone()]));
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for name in names {
            edits.push((code_points.of_bytes(&name), stand_ins[&example.text[name]].clone()));
        }
        if example.labels.is_some() {
            for (terms, others) in [(&DISEASES[..], &self.words.diseases), (&OFFENCES[..], &self.words.offences)] {
                for term in terms {
                    let other = pick(&mut self.rng, others);
                    let places = example.text.match_indices(term).map(|(at, _)| at..at + term.len());
                    let places = places.map(|bytes| code_points.of_bytes(&bytes));
                    let free =
                        places.filter(|at| !spans.clone().any(|span| span.start < at.end && at.start < span.end));
                    edits.extend(free.map(|at| (at, other.to_owned())));
                }
            }
        }
        edits.sort_by_key(|(at, _)| at.start);
        edits.dedup_by(|later, earlier| later.0.start < earlier.0.end);

        let mut swapped = example.clone();
        swapped.group.get_or_insert_with(|| example.text.clone());
        for (at, new) in edits.iter().rev() {
            swapped.text.replace_range(code_points.to_bytes(at.clone()), new);
            let spans = swapped.spans.iter_mut().flatten().flat_map(|span| [&mut span.start, &mut span.end]);
            let facts = swapped.facts.iter_mut().flatten().flat_map(|fact| [&mut fact.start, &mut fact.end]);
            for offset in spans.chain(facts).filter(|offset| **offset > at.start) {
                *offset = (*offset).max(at.end) - at.len() + new.chars().count();
            }
        }
        swapped
    }

    /// An invented name in the style of each of `names`. A part of a longer name gets that part of its stand-in.
    pub fn stand_ins<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> BTreeMap<&'n str, String> {
        let mut names: Vec<&str> = names.into_iter().collect();
        names.sort_by_key(|name| (std::cmp::Reverse(name.len()), *name));
        names.dedup();
        let mut by_part: BTreeMap<&str, String> = BTreeMap::new();
        let mut stand_ins = BTreeMap::new();
        for name in names {
            let stand_in = by_part.get(name).cloned().unwrap_or_else(|| {
                let [whole, head, tail] = self.name_like(name);
                for (cut, _) in name.char_indices().skip(1) {
                    by_part.entry(&name[..cut]).or_insert_with(|| head.clone());
                    by_part.entry(&name[cut..]).or_insert_with(|| tail.clone());
                }
                whole
            });
            stand_ins.insert(name, stand_in);
        }
        stand_ins
    }

    /// A name in the script and of about the length of `name`, then its first and its last part.
    fn name_like(&mut self, name: &str) -> [String; 3] {
        let has_gap = name.contains([' ', '　', '・', '＝']);
        let length = name.chars().count();
        let script = name.chars().next().map(Script::of_word);
        let person = if script == Some(Script::Katakana) { self.foreign_person() } else { self.japanese_person() };
        let Person { full, surname, given, reading, roman, roman_surname, roman_given } = person;
        match script {
            Some(Script::Katakana) if has_gap => [full, given, surname],
            Some(Script::Katakana) if self.chance(50) => [given.clone(), given, surname],
            Some(Script::Lower) if has_gap => [roman, roman_given, roman_surname],
            Some(Script::Lower) => [roman_surname.clone(), roman_surname, roman_given],
            Some(Script::Hiragana) if length > 5 => [reading, surname, given],
            Some(Script::Hiragana) => {
                let short = pick(&mut self.rng, &self.words.given_names)[1].to_owned();
                [short.clone(), short.clone(), short]
            }
            Some(Script::Kanji) if length > 2 => [full, surname, given],
            _ => [surname.clone(), surname, given],
        }
    }

    /// An invented span of type `kind` to stand where `original` stood. Numbers and accounts belong to no one.
    pub fn surrogate(&mut self, kind: SpanType, original: &str) -> String {
        match kind {
            SpanType::Person => self.name_like(original)[0].clone(),
            SpanType::Company => {
                let slot = [("校園学", "school"), ("院科ク", "hospital"), ("店屋亭", "shop"), ("館場苑寺", "facility")]
                    .into_iter()
                    .find(|(endings, _)| original.ends_with(|c| endings.contains(c)));
                self.organisation(slot.map_or("company", |(_, slot)| slot))
            }
            SpanType::Address => {
                let [prefecture, municipality, _] = pick(&mut self.rng, &self.words.towns);
                let stem = pick(&mut self.rng, &self.words.surnames)[0];
                format!("{prefecture}{municipality}{stem}台{}-{}", self.rng.u8(1..10), self.rng.u8(1..40))
            }
            SpanType::Phone => format!("03-0000-{}", self.digits(4)),
            SpanType::Email => format!("{}@example.com", self.account()),
            SpanType::Postal => format!("000-{}", self.digits(4)),
            SpanType::Handle => {
                format!("{}example_{}", if original.starts_with(['@', '＠']) { "@" } else { "" }, self.digits(4))
            }
            SpanType::BirthDate => {
                format!("{}年{}月{}日", self.rng.u32(1940..2010), self.rng.u8(1..13), self.rng.u8(1..29))
            }
            SpanType::Number => format!("0000{}", self.digits(8)),
        }
    }
}

#[cfg(test)]
mod tests {
    use hairyo_core::{Fact, GoldSpan, Labels};

    use super::*;
    use crate::{Lexicon, Split};

    #[test]
    fn offsets_follow_the_swapped_words() {
        let example = Example {
            text: "戸倉美里です。戸倉は胃がんになった。以上".into(),
            spans: Some(vec![GoldSpan::new(0, 4, "person"), GoldSpan::new(7, 9, "person")]),
            labels: Some(Labels::default()),
            facts: Some(vec![Fact { start: 7, end: 18, labels: Labels::default(), named: None, person: None }]),
            ..Example::default()
        };
        let lexicon = Lexicon::built_in().unwrap();
        let mut generator = Generator::new(&lexicon, Split::Train, 1);
        for _ in 0..100 {
            let swapped = generator.swap(&example);
            let part = |start, end| &swapped.text[CodePoints::new(&swapped.text).to_bytes(start..end)];
            let (spans, fact) = (swapped.spans.as_ref().unwrap(), &swapped.facts.as_ref().unwrap()[0]);
            let [full, short] = [0, 1].map(|index| part(spans[index].start, spans[index].end));
            assert!(swapped.text.starts_with(&format!("{full}です。{short}は")), "{}", swapped.text);
            assert!(part(fact.start, fact.end).starts_with(short) && part(fact.start, fact.end).ends_with("た。"));
            assert_eq!(swapped.split_key(), example.split_key());
        }
    }
}
