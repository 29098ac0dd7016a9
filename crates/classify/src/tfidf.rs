//! TF-IDF over a passage's character n-grams. An n-gram counts once in a passage.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::page::NAME;

/// The longest n-gram. Its characters fill a `u64`.
const LONGEST: usize = 4;

/// A sparse vector: feature indices and their values.
pub(crate) type Vector = Vec<(u32, f32)>;

/// Calls `gram` with the keys of the n-grams at each place in `text`, the shortest first, for as long as it says so.
#[inline(always)]
pub(crate) fn each_gram(text: &[char], mut gram: impl FnMut(u64) -> bool) {
    for start in 0..text.len() {
        let mut key = 0;
        for &c in text[start..].iter().take(LONGEST) {
            key = key << 16 | u64::from(c).clamp(1, 0xFFFD);
            if !gram(key) {
                break;
            }
        }
    }
}

/// The n-gram that `key` stands for, with `<name>` for a hidden name.
pub(crate) fn spell(key: u64) -> String {
    let units = (0..LONGEST).rev().map(|place| (key >> (16 * place)) as u16).filter(|&unit| unit != 0);
    String::from_utf16_lossy(&units.collect::<Vec<_>>()).replace(NAME, "<name>")
}

/// The known n-grams and their inverse document frequencies. An n-gram's prefixes are known too.
#[derive(Clone, Deserialize, Serialize)]
#[serde(from = "Vec<(u64, f32)>", into = "Vec<(u64, f32)>")]
pub(crate) struct Vocabulary {
    pub grams: Vec<(u64, f32)>,
    index: HashMap<u64, (u32, f32)>,
}

impl From<Vec<(u64, f32)>> for Vocabulary {
    fn from(grams: Vec<(u64, f32)>) -> Vocabulary {
        Vocabulary { index: grams.iter().zip(0..).map(|(&(key, idf), index)| (key, (index, idf))).collect(), grams }
    }
}

impl From<Vocabulary> for Vec<(u64, f32)> {
    fn from(vocabulary: Vocabulary) -> Vec<(u64, f32)> {
        vocabulary.grams
    }
}

/// One thread's buffers for making vectors.
pub(crate) struct Vectoriser<'a> {
    vocabulary: &'a Vocabulary,
    is_seen: Vec<bool>,
    vector: Vector,
}

impl<'a> Vectoriser<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Vectoriser<'a> {
        Vectoriser { vocabulary, is_seen: vec![false; vocabulary.grams.len()], vector: Vec::new() }
    }

    /// The vector of `text`, of length about 1.
    pub fn vector(&mut self, text: &[char]) -> &Vector {
        self.vector.clear();
        each_gram(text, |key| {
            let known = self.vocabulary.index.get(&key);
            if let Some(&(index, idf)) = known
                && !std::mem::replace(&mut self.is_seen[index as usize], true)
            {
                self.vector.push((index, idf));
            }
            known.is_some()
        });
        // The constant keeps one word in a menu from weighing as much as a whole sentence.
        let scale = (self.vector.iter().map(|(_, idf)| idf * idf).sum::<f32>() + 400.0).sqrt().recip();
        for (index, value) in &mut self.vector {
            self.is_seen[*index as usize] = false;
            *value *= scale;
        }
        &self.vector
    }
}
