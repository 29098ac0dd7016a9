//! TF-IDF over a passage's character n-grams. An n-gram counts once in a passage.

use hairyo_core::hash;
use serde::{Deserialize, Serialize};

use crate::{page::NAME, terms::Terms};

/// The longest n-gram. Its characters fill a `u64`.
const LONGEST: usize = 4;
const MOST_GRAMS: usize = 100_000;
const SLOT_BITS: u32 = 18;
/// The bits of a slot that hold an index.
const INDEX: u32 = (1 << 17) - 1;

/// No n-gram holds this character.
pub(crate) const BREAK: char = '\u{FFFF}';

/// A sparse vector: feature indices and their values.
pub(crate) type Vector = Vec<(u32, f32)>;

/// The keys of the n-grams that end at each character of `text`, which is read as if it followed [`BREAK`]s.
#[inline(always)]
fn keys(text: &[char]) -> impl Iterator<Item = [u64; LONGEST]> {
    let mut last = u64::MAX;
    text.iter().map(move |&c| {
        last = last << 16 | u64::from(c).clamp(1, BREAK.into());
        [last & 0xFFFF, last & 0xFFFF_FFFF, last & 0xFFFF_FFFF_FFFF, last]
    })
}

fn holds(key: u64, c: char) -> bool {
    (0..LONGEST).any(|place| (key >> (16 * place)) as u16 == c as u16)
}

/// The keys of the n-grams in `text` that may be features.
pub(crate) fn grams(text: &[char]) -> impl Iterator<Item = u64> {
    keys(text).flatten().filter(|&key| !holds(key, BREAK))
}

/// The n-gram that `key` stands for, with `<name>` for a hidden name, and the like for a class of terms.
pub(crate) fn spell(key: u64, terms: &Terms) -> String {
    let units = (0..LONGEST).rev().map(|place| (key >> (16 * place)) as u16).filter(|&unit| unit != 0);
    let spell =
        |c: char| terms.class(c).or((c == NAME).then_some("name")).map_or(c.into(), |class| format!("<{class}>"));
    units.filter_map(|unit| char::from_u32(unit.into())).map(spell).collect()
}

/// Whether the n-gram that `key` stands for holds a hidden name.
pub(crate) fn has_name(key: u64) -> bool {
    holds(key, NAME)
}

/// The known n-grams and their inverse document frequencies.
///
/// Looking them up is most of the classifier's time, so it takes no branch: each n-gram has one slot that it can be
/// in, and of two that want the same slot only one is known.
#[derive(Clone, Deserialize, Serialize)]
#[serde(from = "Vec<(u64, f32)>", into = "Vec<(u64, f32)>")]
pub(crate) struct Vocabulary {
    pub keys: Vec<u64>,
    idfs: Vec<f32>,
    /// An n-gram's index, and above it some more bits of its hash. An empty slot has the index after the last.
    slots: Vec<u32>,
}

/// The slot for an n-gram, and the bits that tell it from the others that want that slot.
#[inline(always)]
fn slot(key: u64) -> (usize, u32) {
    let hash = hash::mix(0, key ^ key >> 29);
    (hash::row(hash, SLOT_BITS), (hash >> (32 - SLOT_BITS)) as u32 & !INDEX)
}

/// Keeps the first of the `grams` that want each slot.
impl From<Vec<(u64, f32)>> for Vocabulary {
    fn from(mut grams: Vec<(u64, f32)>) -> Vocabulary {
        let mut is_taken = vec![false; 1 << SLOT_BITS];
        grams.retain(|&(key, _)| !std::mem::replace(&mut is_taken[slot(key).0], true));
        grams.truncate(MOST_GRAMS);
        let mut slots = vec![grams.len() as u32; 1 << SLOT_BITS];
        for ((slot, check), index) in grams.iter().map(|&(key, _)| slot(key)).zip(0..) {
            slots[slot] = check | index;
        }
        let (keys, idfs) = grams.into_iter().unzip();
        Vocabulary { keys, idfs, slots }
    }
}

impl From<Vocabulary> for Vec<(u64, f32)> {
    fn from(vocabulary: Vocabulary) -> Vec<(u64, f32)> {
        vocabulary.keys.into_iter().zip(vocabulary.idfs).collect()
    }
}

/// The `items` that pass `test`, moved to the front without a branch.
#[inline(always)]
fn keep(items: &mut [u32], mut test: impl FnMut(u32) -> bool) -> &mut [u32] {
    let mut count = 0;
    for at in 0..items.len() {
        let item = items[at];
        items[count] = item;
        count += usize::from(test(item));
    }
    &mut items[..count]
}

/// One thread's buffers for making vectors.
pub(crate) struct Vectoriser<'a> {
    vocabulary: &'a Vocabulary,
    is_seen: Vec<bool>,
    indices: Vec<u32>,
    vector: Vector,
}

impl<'a> Vectoriser<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Vectoriser<'a> {
        let is_seen = vec![false; vocabulary.keys.len()];
        Vectoriser { vocabulary, is_seen, indices: Vec::new(), vector: Vec::new() }
    }

    /// The vector of `text`, of length about 1.
    pub fn vector(&mut self, text: &[char]) -> &Vector {
        let Vocabulary { slots, idfs, .. } = self.vocabulary;
        self.indices.resize(LONGEST * text.len(), 0);
        let (slots, indices, is_seen) = (&slots[..1 << SLOT_BITS], &mut self.indices[..], &mut self.is_seen[..]);
        // Each loop is kept to one step, so that no read from the table waits for the one before.
        for (indices, keys) in indices.as_chunks_mut::<LONGEST>().0.iter_mut().zip(keys(text)) {
            for (index, key) in indices.iter_mut().zip(keys) {
                let (slot, check) = slot(key);
                *index = slots[slot] ^ check;
            }
        }
        let indices = keep(indices, |index| (index as usize) < idfs.len());
        let indices = keep(indices, |index| !std::mem::replace(&mut is_seen[index as usize], true));
        self.vector.clear();
        self.vector.extend(indices.iter().map(|&index| (index, idfs[index as usize])));
        // The constant keeps one word in a menu from weighing as much as a whole sentence.
        let scale = (self.vector.iter().map(|(_, idf)| idf * idf).sum::<f32>() + 800.0).sqrt().recip();
        for (index, value) in &mut self.vector {
            self.is_seen[*index as usize] = false;
            *value *= scale;
        }
        &self.vector
    }
}
