//! Lists of known words, by class. They are evidence for the tagger, never a verdict.

use std::collections::BTreeMap;

use crawdad::Trie;
use hairyo_core::normalise;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::IntoDeserializer};

/// What a list says a word is. A word can be several of these.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Class {
    CommonSurname,
    Surname,
    GivenName,
    NameReading,
    Person,
    Organisation,
    Town,
    /// A prefecture, city, ward, town or village, with its suffix.
    Municipality,
    Place,
    Word,
}

impl Class {
    pub const COUNT: usize = 10;

    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// Words and their classes.
pub struct Gazetteer(Trie);

impl Gazetteer {
    /// Compiles lines of `word TAB class`. An error names the line.
    pub fn compile(lines: &str) -> Result<Gazetteer, String> {
        let mut words: BTreeMap<String, u32> = BTreeMap::new();
        for (line, number) in lines.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let (word, class) =
                line.split_once('\t').ok_or(format!("line {number}: expected a word, a tab and a class"))?;
            let class = Class::deserialize(class.trim().into_deserializer())
                .map_err(|e: serde::de::value::Error| format!("line {number}: {e}"))?;
            *words.entry(normalise(word.trim()).into_iter().collect()).or_default() |= class.bit();
        }
        Trie::from_records(words).map(Gazetteer).map_err(|e| e.to_string())
    }

    /// The length and class bits of each word that `chars` starts with, the shortest first.
    #[inline]
    pub(crate) fn prefixes<'a>(&'a self, chars: &'a [char]) -> impl Iterator<Item = (usize, u32)> + 'a {
        self.0.common_prefix_search(chars.iter().copied()).map(|(classes, length)| (length, classes))
    }

    /// The class bits of `word`.
    pub(crate) fn classes(&self, word: &[char]) -> u32 {
        self.0.exact_match(word.iter().copied()).unwrap_or(0)
    }

    /// Whether `word` is listed in one of `classes`.
    pub(crate) fn lists(&self, word: &[char], classes: u32) -> bool {
        self.classes(word) & classes != 0
    }
}

impl Serialize for Gazetteer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.serialize_to_vec())
    }
}

impl<'de> Deserialize<'de> for Gazetteer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Gazetteer, D::Error> {
        Ok(Gazetteer(Trie::deserialize_from_slice(<&[u8]>::deserialize(deserializer)?).0))
    }
}
