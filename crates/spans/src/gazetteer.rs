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
        let bytes = <&[u8]>::deserialize(deserializer)?;
        check_trie(bytes).ok_or_else(|| serde::de::Error::custom("the gazetteer is malformed"))?;
        Ok(Gazetteer(Trie::deserialize_from_slice(bytes).0))
    }
}

/// crawdad trusts its bytes: a count of codes, the codes, a size, a count of nodes, and each node's base and check.
/// A child's index is its parent's base XOR its code, and must lie among the nodes.
fn check_trie(bytes: &[u8]) -> Option<()> {
    const VACANT: u32 = u32::MAX >> 1;
    let number = |word: &[u8; 4]| u32::from_le_bytes(*word);
    let (count, rest) = bytes.as_chunks().0.split_first()?;
    let (codes, [_, count, nodes @ ..]) = rest.split_at_checked(number(count) as usize)? else { return None };
    let (count, nodes) = (number(count), nodes.as_chunks::<2>().0);
    let reach = codes.iter().map(number).filter(|&code| code != u32::MAX).fold(0, |reach, code| reach | code);
    let leads_inside = |base: u32| base > VACANT || base | reach < count;
    let is_sound = |[base, check]: &[[u8; 4]; 2]| leads_inside(number(base)) | (number(check) == VACANT);
    let are_sound = nodes.iter().fold(true, |are_sound, node| are_sound & is_sound(node));
    (nodes.len() == count as usize && leads_inside(number(&nodes.first()?[0])) && are_sound).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_a_trie_that_is_cut_or_leads_outside() {
        let sound = Gazetteer::compile("ab\tword\nabc\tplace\nb\tword").unwrap().0.serialize_to_vec();
        assert!(check_trie(&sound).is_some() && (0..sound.len()).all(|end| check_trie(&sound[..end]).is_none()));
        // The last node becomes a child of the root, with children far outside.
        let (mut broken, end) = (sound.clone(), sound.len());
        broken[end - 8..].copy_from_slice(&[0xFF, 0xFF, 0, 0, 0, 0, 0, 0]);
        assert!(check_trie(&broken).is_none());
    }
}
