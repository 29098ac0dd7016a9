//! What the network is told about each character of a window.

use std::ops::Range;

use hairyo_core::{Script, hash};

use crate::{
    dictionary::{AnalyserWorker, PARTS_OF_SPEECH},
    gazetteer::{Class, Gazetteer},
};

/// Each character has this many hashed features: two pairs, a triple and its word. Each fills its own lane.
pub(crate) const LANES: usize = 4;
const PAIR_BITS: u32 = 16;
const TRIPLE_BITS: u32 = 17;
const WORD_BITS: u32 = 18;
pub(crate) const HASHED_ROWS: usize = (2 << PAIR_BITS) + (1 << TRIPLE_BITS) + (1 << WORD_BITS);

/// The plain rows, in order: scripts, places in listed words, kinds of word, parts of speech, characters.
const LISTED: usize = 8 * 8 * 8;
const KINDS: usize = LISTED + 64;
const SPEECH: usize = KINDS + (16 << Class::COUNT);
const CHARS: usize = SPEECH + 1 + 4 * PARTS_OF_SPEECH;
pub(crate) const PLAIN_ROWS: usize = CHARS + 0xA000;

/// The features of one character.
#[derive(Clone, Copy, Default)]
pub(crate) struct Features {
    scripts: u16,
    character: u16,
    /// The classes, script and length of the word that it is part of, taking the longest listed word each time.
    kind: u16,
    /// Zero until lindera has read the window.
    speech: u16,
    /// A bit for each class of listed word that holds the character, and each place in it.
    listed: u64,
    pub hashed: [u32; LANES],
}

/// What the word lists say about a character, as a row in each of some tables.
pub type Clues = [usize; CLUE_ROWS.len()];
/// The sizes of those tables: the classes of its word, the classes of the listed words that end with it, and its
/// word's script and length.
pub const CLUE_ROWS: [usize; 3] = [1 << Class::COUNT, 1 << Class::COUNT, 16];

impl Features {
    pub fn clues(&self) -> Clues {
        let ending = self.listed >> (2 * Class::COUNT) | self.listed >> (5 * Class::COUNT);
        [usize::from(self.kind) % CLUE_ROWS[0], ending as usize % CLUE_ROWS[1], usize::from(self.kind) / CLUE_ROWS[0]]
    }

    /// Forgets what the gazetteer said.
    pub fn unlist(&mut self) {
        (self.listed, self.kind) = (0, self.kind >> Class::COUNT << Class::COUNT);
    }

    /// Its rows in the table of plain features.
    #[inline(always)]
    pub fn plain(&self) -> impl Iterator<Item = usize> + use<> {
        let (mut listed, mut count) = (self.listed, 0);
        let fixed = [
            self.scripts.into(),
            KINDS + usize::from(self.kind),
            SPEECH + usize::from(self.speech),
            CHARS + usize::from(self.character),
        ];
        std::iter::from_fn(move || {
            count += 1;
            fixed.get(count - 1).copied().or_else(|| {
                let bit = (listed != 0).then_some(listed.trailing_zeros())?;
                listed &= listed - 1;
                Some(LISTED + bit as usize)
            })
        })
    }
}

/// Fills `features` for a window of `chars`.
pub(crate) fn extract(chars: &[char], window: &Range<usize>, gazetteer: &Gazetteer, features: &mut Vec<Features>) {
    let at = |index: usize| chars.get(index).map_or('\n', |&c| if c.is_ascii_digit() { '0' } else { c });
    features.clear();
    let [mut before, mut this] = [window.start.wrapping_sub(1), window.start].map(|i| (at(i), Script::of(at(i))));
    for index in window.clone() {
        let after = (at(index + 1), Script::of(at(index + 1)));
        let [left, right] = [hash::chars([before.0, this.0]), hash::chars([this.0, after.0])];
        let hashed = [
            hash::row(left, PAIR_BITS),
            (1 << PAIR_BITS) + hash::row(right, PAIR_BITS),
            (2 << PAIR_BITS) + hash::row(hash::mix(left, after.0.into()), TRIPLE_BITS),
            0,
        ];
        features.push(Features {
            scripts: (before.1 as u16) << 6 | (this.1 as u16) << 3 | after.1 as u16,
            // Characters past the common kanji share the rows of scripts that Japanese text hardly has.
            character: if this.0 < '\u{A000}' { this.0 as u16 } else { 0x1000 + (this.0 as u16 & 0xFFF) },
            hashed: hashed.map(|row| row as u32),
            ..Features::default()
        });
        (before, this) = (this, after);
    }

    let text = &chars[window.clone()];
    let mut word_end = 0;
    for start in 0..text.len() {
        let script = Script::of_word(text[start]);
        let is_run = matches!(script, Script::Katakana | Script::Lower);
        let continues = |index: usize| is_run && text.get(index).is_some_and(|&c| Script::of_word(c) == script);
        let (mut longest, mut its_classes) = (1, 0);
        // A listed word inside a katakana or Latin one is nearly always chance.
        if start == 0 || !continues(start - 1) {
            for (length, classes) in gazetteer.prefixes(&text[start..]).filter(|(length, _)| !continues(start + length))
            {
                mark_listed(&mut features[start..start + length], classes);
                (longest, its_classes) = (length, classes);
            }
        }
        if start >= word_end {
            let length = if is_run { (start..).take_while(|&index| continues(index)).count() } else { longest };
            word_end = start + length;
            let word = hash::chars(text[start..word_end].iter().map(char::to_ascii_lowercase));
            let row = (HASHED_ROWS - (1 << WORD_BITS) + hash::row(word, WORD_BITS)) as u32;
            let is_compound = script == Script::Katakana && its_classes == 0;
            let classes = if is_compound { compound_classes(&text[start..word_end], gazetteer) } else { its_classes };
            let shape = match (script, length) {
                (Script::Kanji, _) => length.min(4) - 1,
                (Script::Hiragana, _) => 3 + length.min(4),
                (Script::Katakana, _) if is_compound => 8,
                (Script::Katakana, _) => 7 + length.clamp(2, 5),
                (Script::Lower, _) => 13 + usize::from(text[start].is_lowercase()),
                _ => 15,
            };
            let kind = (shape << Class::COUNT) as u16 | (classes % (1 << Class::COUNT)) as u16;
            for features in &mut features[start..word_end] {
                (features.hashed[LANES - 1], features.kind) = (row, kind);
            }
        }
    }
}

/// The classes of the last part of a katakana word that is not listed, if it is made of two that are.
fn compound_classes(word: &[char], gazetteer: &Gazetteer) -> u32 {
    let cuts = gazetteer.prefixes(word).filter(|&(cut, _)| cut >= 2 && cut + 3 <= word.len());
    cuts.map(|(cut, _)| gazetteer.classes(&word[cut..])).filter(|&classes| classes != 0).last().unwrap_or(0)
}

fn mark_listed(word: &mut [Features], classes: u32) {
    let mark = |features: &mut Features, place: usize| {
        features.listed |= u64::from(classes % (1 << Class::COUNT)) << (place * Class::COUNT);
    };
    match word {
        [] => {}
        [only] => mark(only, 0),
        [first, last] => {
            mark(first, 1);
            mark(last, 2);
        }
        [first, middle @ .., last] => {
            mark(first, 3);
            middle.iter_mut().for_each(|features| mark(features, 4));
            mark(last, 5);
        }
    }
}

/// Adds lindera's words and parts of speech to the `features` of `text`.
pub(crate) fn add_words(text: &[char], analyser: &mut AnalyserWorker, features: &mut [Features]) {
    analyser.words(text, |word, part_of_speech| {
        for index in word.clone() {
            let place = usize::from(index == word.start) + 2 * usize::from(index + 1 == word.end);
            features[index].speech = (1 + 4 * part_of_speech + place) as u16;
        }
    });
}
