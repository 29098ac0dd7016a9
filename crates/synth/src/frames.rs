//! Fills frames, whose syntax data/synth/README.md gives.

use std::collections::BTreeMap;

use hairyo_core::{Example, GoldSpan, SpanType};

use crate::{Generator, names::Person, pick};

macro_rules! domains {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../data/synth/frames/", $name, ".txt")))),*]
    };
}

/// Each domain's name and frames.
pub const DOMAINS: [(&str, &str); 12] = domains![
    "care",
    "inspection",
    "logistics",
    "retail",
    "real_estate",
    "sales_mail",
    "english_mail",
    "blog",
    "footer",
    "notice",
    "comment",
    "news"
];

impl Generator<'_> {
    /// A document of one to three frames from the domain at this index of [`DOMAINS`].
    pub fn document(&mut self, domain: usize) -> Example {
        let (mut text, mut spans) = (String::new(), Vec::new());
        for index in 0..self.rng.u8(1..4) {
            if index > 0 && (!text.ends_with(['。', '！', '？']) || self.chance(30)) {
                text.push('\n');
            }
            let frame = pick(&mut self.rng, &self.words.frames[domain]);
            self.fill(frame, &mut text, &mut spans);
        }
        Example { text, spans: Some(spans), ..Example::default() }
    }

    fn fill(&mut self, frame: &str, text: &mut String, spans: &mut Vec<GoldSpan>) {
        let mut frame = frame.replace("\\n", "\n");
        while let Some(open) = frame.rfind("[[")
            && let Some(length) = frame[open..].find("]]")
        {
            let parts: Vec<&str> = frame[open + 2..open + length].split('|').collect();
            let part = pick(&mut self.rng, &parts).to_owned();
            frame.replace_range(open..open + length + 2, &part);
        }
        let mut people = BTreeMap::new();
        let mut rest = frame.as_str();
        while let Some((before, after)) = rest.split_once('{')
            && let Some((slot, after)) = after.split_once('}')
        {
            text.push_str(before);
            let name = slot.trim_end_matches(|c: char| c.is_ascii_digit());
            let person = match &slot[name.len()..] {
                "" => self.person(),
                tie => people.entry(tie).or_insert_with(|| self.person()).clone(),
            };
            let (filler, kind) = self.slot(name, person).unwrap_or_else(|| (format!("{{{slot}}}"), None));
            let start = text.chars().count();
            spans.extend(kind.map(|kind| GoldSpan::new(start, start + filler.chars().count(), kind.to_string())));
            text.push_str(&filler);
            rest = after;
        }
        text.push_str(rest);
    }

    /// A filler for the slot and the type of span that it makes, or `None` if there is no such slot.
    fn slot(&mut self, name: &str, person: Person) -> Option<(String, Option<SpanType>)> {
        use SpanType::{Address, Company, Email, Handle, Person, Phone, Postal};
        Some(match name {
            "person" => (person.full, Some(Person)),
            "surname" => (person.surname, Some(Person)),
            "given" => (person.given, Some(Person)),
            "reading" => (person.reading, Some(Person)),
            "roman" => (person.roman, Some(Person)),
            "roman_surname" => (person.roman_surname, Some(Person)),
            "roman_given" => (person.roman_given, Some(Person)),
            "foreign" if self.chance(50) => (self.foreign_person().full, Some(Person)),
            "foreign" if self.chance(50) => (self.foreign_person().given, Some(Person)),
            "foreign" => (self.foreign_person().surname, Some(Person)),
            "kana" => (self.name_in_kana(), Some(Person)),
            "nickname" => (pick(&mut self.rng, &self.words.nicknames).to_owned(), Some(Person)),
            "company" | "roman_company" | "shop" | "school" | "hospital" | "facility" => {
                (self.organisation(name), Some(Company))
            }
            "address" => (self.address(), Some(Address)),
            "roman_address" => (self.roman_address(), Some(Address)),
            "phone" => (self.phone(), Some(Phone)),
            "email" => (self.email(), Some(Email)),
            "postal" => (self.postal(), Some(Postal)),
            "handle" => (format!("@{}", self.account()), Some(Handle)),
            "prefecture" => (pick(&mut self.rng, &self.words.towns)[0].to_owned(), None),
            "city" => (pick(&mut self.rng, &self.words.towns)[1].to_owned(), None),
            "town" => (self.town(), None),
            "date" => (self.date(), None),
            "time" => (self.time(), None),
            "n" => (self.rng.u8(1..40).to_string(), None),
            "price" => (self.price(), None),
            "code" => (self.code(), None),
            "product" => (pick(&mut self.rng, &self.words.products).to_owned(), None),
            "lookalike" => (pick(&mut self.rng, &self.words.lookalikes).to_owned(), None),
            "title" => (pick(&mut self.rng, &self.words.titles).to_owned(), None),
            "role" => (pick(&mut self.rng, &self.words.roles).to_owned(), None),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Lexicon, Split};

    #[test]
    fn every_frame_is_filled_whole() {
        let lexicon = Lexicon::built_in().unwrap();
        let mut generator = Generator::new(&lexicon, Split::Train, 1);
        for frame in DOMAINS.iter().flat_map(|(_, frames)| frames.lines()).flat_map(|frame| [frame; 5]) {
            let (mut text, mut spans) = (String::new(), Vec::new());
            generator.fill(frame, &mut text, &mut spans);
            assert!(!text.contains(['{', '}']) && !text.contains("[["), "{frame} gave {text}");
            assert!(spans.iter().all(|span| span.start < span.end), "{frame} gave {text}");
        }
    }

    #[test]
    fn a_seed_fixes_the_text() {
        let lexicon = Lexicon::built_in().unwrap();
        let document = |seed| Generator::new(&lexicon, Split::Eval, seed).document(0);
        assert_eq!(document(1), document(1));
        assert_ne!(document(1), document(2));
    }

    #[test]
    fn the_splits_share_no_frame_name_stem_or_town() {
        let lexicon = Lexicon::built_in().unwrap();
        let [train, eval] = [Split::Train, Split::Eval].map(|split| {
            let words = Generator::new(&lexicon, split, 0).words;
            let names = [words.surnames, words.other_surnames, words.given_names, words.foreign_given].concat();
            let towns = words.towns.iter().map(|town| town[2]);
            let others = words.stems.into_iter().chain(words.frames.concat());
            names.iter().map(|name| name[0]).chain(towns).chain(others).collect::<BTreeSet<_>>()
        });
        assert!(eval.len() > 1000 && train.is_disjoint(&eval));
    }
}
