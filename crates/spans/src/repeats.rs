//! Uses the whole document: a name that was found once is found again where its context alone says too little.

use foldhash::{HashMap, HashMapExt};
use hairyo_core::{Mention, Script, SpanType};

use crate::gazetteer::{Class, Gazetteer};

/// Only names at least this likely are looked for again, so that one mistake does not spread.
const SURE: f32 = 0.7;
/// Longer names are not looked for, which keeps the search linear.
const LONGEST: usize = 24;
const SURNAME: u32 = Class::Surname.bit() | Class::CommonSurname.bit();
/// Kanji that may follow a person's name directly: the starts of honorifics and titles.
const AFTER_A_NAME: &str = "氏様君殿先社会部課係室所店院監選容被議委教医弁記夫一自本宅達邸家側";

/// The parts by which a person may be called later: those between spaces, or a listed surname and the rest.
fn parts<'a>(name: &'a [char], gazetteer: &Gazetteer) -> Vec<&'a [char]> {
    if name.iter().any(|c| " ・=".contains(*c)) {
        return name.split(|c| " ・=".contains(*c)).collect();
    }
    let cuts = gazetteer.prefixes(name).filter(|&(length, classes)| classes & SURNAME != 0 && length < name.len());
    let cut = cuts.map(|(length, _)| length).max_by_key(|&cut| gazetteer.lists(&name[cut..], Class::GivenName.bit()));
    let is_japanese = name.len() > 2 && Script::of(name[0]) == Script::Kanji;
    cut.or((name.len() == 4).then_some(2))
        .filter(|_| is_japanese)
        .map_or(vec![], |cut| vec![&name[..cut], &name[cut..]])
}

/// Whether `chars[start..end]` is a word of its own, unlike the 山田 of 山田線.
fn stands_alone(chars: &[char], start: usize, end: usize, kind: SpanType) -> bool {
    let script = |at: usize| chars.get(at).map(|&c| Script::of_word(c));
    let is_titled = kind == SpanType::Person && chars.get(end).is_some_and(|&c| AFTER_A_NAME.contains(c));
    script(start.wrapping_sub(1)) != script(start) && (script(end) != script(end - 1) || is_titled)
}

/// Raises the `candidates` that repeat a sure name, and adds the repeats that are no candidates. Returns both.
pub(crate) fn spread(chars: &[char], gazetteer: &Gazetteer, candidates: &mut Vec<Mention>) -> Vec<Mention> {
    let mut known: HashMap<&[char], (SpanType, f32)> = HashMap::new();
    for found in candidates.iter().filter(|found| found.score >= SURE && found.chars.len() <= LONGEST) {
        let name = &chars[found.chars.clone()];
        let parts = if found.kind == SpanType::Person { parts(name, gazetteer) } else { vec![] };
        for name in parts.into_iter().chain([name]).filter(|name| !name.is_empty()) {
            let entry = known.entry(name).or_insert((found.kind, 0.0));
            entry.1 = entry.1.max(found.score);
        }
    }
    if known.is_empty() {
        return Vec::new();
    }
    let mut raised = Vec::new();
    for found in candidates.iter_mut().filter(|found| found.score < SURE) {
        if let Some(&(kind, score)) = known.get(&chars[found.chars.clone()])
            && (found.score >= 0.05 || stands_alone(chars, found.chars.start, found.chars.end, kind))
        {
            (found.kind, found.score) = (kind, found.score.max(score * SURE));
            raised.push(found.clone());
        }
    }

    // For each pair of first characters, hashed, a bit for each length that a name with them has.
    let slot = |name: &[char]| (name[0] as usize * 31 + name[1] as usize) % 1024;
    let mut lengths = [0u32; 1024];
    // One character, a short kana word or an everyday noun is too often something else.
    let is_distinct = |name: &[char]| match Script::of_word(name[0]) {
        _ if gazetteer.lists(name, Class::Word.bit()) && !gazetteer.lists(name, Class::CommonSurname.bit()) => false,
        Script::Kanji | Script::Katakana => name.len() >= 2,
        Script::Lower if !name.iter().any(char::is_ascii_lowercase) => name.len() >= 3,
        _ => name.len() >= 4,
    };
    known.retain(|name, _| is_distinct(name));
    known.keys().for_each(|name| lengths[slot(name)] |= 1 << name.len());
    let (mut next, count) = (0, candidates.len());
    let mut free_from = 0;
    for (start, pair) in chars.array_windows::<2>().enumerate() {
        let mut lengths = lengths[slot(pair)];
        while lengths != 0 && start >= free_from {
            let end = start + lengths.ilog2() as usize;
            lengths ^= 1 << lengths.ilog2();
            if let Some(&(kind, score)) = chars.get(start..end).and_then(|name| known.get(name))
                && stands_alone(chars, start, end, kind)
            {
                next += candidates[next..count].partition_point(|found| found.chars.end <= start);
                let covers = |found: &Mention| found.chars.start <= start && end <= found.chars.end;
                if !candidates[next..count].first().is_some_and(|found| covers(found) && found.score >= SURE * SURE) {
                    candidates.push(Mention { chars: start..end, kind, score: score * SURE });
                }
                free_from = end;
            }
        }
    }
    [&raised, &candidates[count..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_parts_of_a_name_but_not_a_railway() {
        let gazetteer = Gazetteer::compile("山田\tsurname\n太郎\tgiven_name").unwrap();
        let chars: Vec<char> = "山田太郎です。山田線に山田が乗り、太郎も、山田氏も。".chars().collect();
        let mut found = vec![Mention { chars: 0..4, kind: SpanType::Person, score: 0.9 }];
        spread(&chars, &gazetteer, &mut found);
        assert_eq!(found.into_iter().map(|found| found.chars).collect::<Vec<_>>(), [0..4, 11..13, 17..19, 21..23]);
    }
}
