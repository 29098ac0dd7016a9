//! People's names.

use crate::{Generator, kana, pick};

/// An invented person, in the forms that a document may use.
#[derive(Clone)]
pub(crate) struct Person {
    pub full: String,
    pub surname: String,
    pub given: String,
    pub reading: String,
    pub roman: String,
    pub roman_surname: String,
    pub roman_given: String,
}

impl<'a> Generator<'a> {
    pub(crate) fn surname(&mut self) -> [&'a str; 3] {
        let Generator { rng, words } = self;
        match rng.u8(..100) {
            0..20 => pick(rng, &words.surnames[..words.surnames.len() / 10]),
            20..55 => pick(rng, &words.surnames),
            55..85 => pick(rng, &words.other_surnames),
            _ => pick(rng, &words.rare_surnames),
        }
    }

    fn given_name(&mut self) -> [&'a str; 3] {
        let list = if self.chance(60) { &self.words.other_given_names } else { &self.words.given_names };
        pick(&mut self.rng, list)
    }

    /// One part of a name, or its beginning, in either kana.
    pub(crate) fn name_in_kana(&mut self) -> String {
        let reading = if self.chance(70) { self.given_name()[1] } else { self.surname()[1] };
        let name: String = reading.chars().take(if self.chance(25) { 2 } else { usize::MAX }).collect();
        if self.chance(35) { kana::katakana(&name) } else { name }
    }

    /// Mostly Japanese, sometimes foreign.
    pub(crate) fn person(&mut self) -> Person {
        if self.chance(12) { self.foreign_person() } else { self.japanese_person() }
    }

    pub(crate) fn japanese_person(&mut self) -> Person {
        let [surname, surname_reading, _] = self.surname();
        let [given, given_reading, _] = self.given_name();
        let mut surname = surname.to_owned();
        if self.chance(6) {
            // No list holds every surname, so some are made from the halves of two.
            let other = self.surname()[0];
            surname = surname.chars().take(2).chain(other.chars().last()).collect();
        }
        let given = match self.rng.u8(..100) {
            0..8 => given_reading.to_owned(),
            8..12 => kana::katakana(given_reading),
            _ => given.to_owned(),
        };
        let gap = pick(&mut self.rng, &["", "", "", "", " ", "　"]);
        let reading = [surname_reading, given_reading].join(pick(&mut self.rng, &["", " ", " ", "・"]));
        let reading = if self.chance(40) { kana::katakana(&reading) } else { reading };
        let roman_surname = kana::capitalised(pick(&mut self.rng, &self.words.surnames)[2]);
        let roman_given = kana::capitalised(pick(&mut self.rng, &self.words.given_names)[2]);
        let full = if self.chance(2) {
            pick(&mut self.rng, &self.words.cjk_names).to_owned()
        } else {
            surname.clone() + gap + &given
        };
        let roman = self.roman_name(&roman_given, &roman_surname);
        Person { full, surname, given, reading, roman, roman_surname, roman_given }
    }

    pub(crate) fn foreign_person(&mut self) -> Person {
        let [surname, roman_surname, _] = pick(&mut self.rng, &self.words.foreign_surnames);
        let [given, roman_given, _] = pick(&mut self.rng, &self.words.foreign_given);
        let gap = pick(&mut self.rng, &["・", "・", "・", "・", " ", "　", "＝"]);
        let full = match self.rng.u8(..100) {
            0..10 => [surname, pick(&mut self.rng, &self.words.foreign_given)[0], given].join(gap),
            10..18 => [surname, self.given_name()[0]].join(pick(&mut self.rng, &["", " ", "・"])),
            18..24 => [self.surname()[0], given].join(pick(&mut self.rng, &["", " "])),
            _ => [given, surname].join(gap),
        };
        Person {
            reading: full.clone(),
            full,
            surname: surname.to_owned(),
            given: given.to_owned(),
            roman: self.roman_name(roman_given, roman_surname),
            roman_surname: roman_surname.to_owned(),
            roman_given: roman_given.to_owned(),
        }
    }

    fn roman_name(&mut self, given: &str, surname: &str) -> String {
        match self.rng.u8(..100) {
            0..12 => format!("{surname} {given}").to_uppercase(),
            12..22 => format!("{given} {}", surname.to_uppercase()),
            22..30 => format!("{}. {surname}", given.chars().take(1).collect::<String>()),
            30..38 => format!("{surname} {given}"),
            _ => format!("{given} {surname}"),
        }
    }
}
