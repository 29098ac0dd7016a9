//! The names that masking leaves in place.

use foldhash::{HashMap, HashSet};
use hairyo_core::{Mention, SpanType, normalise};

const PEOPLE: [&str; 2] =
    [include_str!("../../../data/keep/historical.txt"), include_str!("../../../data/keep/fictional.txt")];
const ORGANISATIONS: &str = include_str!("../../../data/keep/organisations.txt");
/// As [`key`] writes them.
const LEGAL_FORMS: [&str; 11] =
    ["株式会社", "(株)", "合同会社", "学校法人", "国立大学法人", "社", "inc", "corporation", "corp", "coltd", "llc"];

/// Names to leave in place.
#[derive(Default)]
pub struct KeepList {
    names: HashSet<String>,
    /// These count only where a company was found: a person may be called ホンダ too.
    organisations: HashSet<String>,
}

/// A name without its case and the separators that writers differ on.
fn key(name: &[char]) -> String {
    name.iter().filter(|c| !" ・=.,".contains(**c)).map(char::to_ascii_lowercase).collect()
}

fn keys(list: &str) -> impl Iterator<Item = String> {
    let lines = list.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split('|')).map(|form| key(&normalise(form.trim()))).filter(|key| !key.is_empty())
}

/// The ways to shorten a name: its beginnings and its ends.
fn parts(key: &str) -> impl Iterator<Item = &str> {
    key.char_indices().skip(1).take(40).flat_map(|(cut, _)| [&key[..cut], &key[cut..]])
}

impl KeepList {
    /// Historical and fictional people, and household-name organisations.
    pub fn built_in() -> KeepList {
        KeepList { names: PEOPLE.into_iter().flat_map(keys).collect(), organisations: keys(ORGANISATIONS).collect() }
    }

    /// Adds a list with one name a line, and its other forms after `|`. A line that starts with `#` is a comment.
    pub fn add(&mut self, list: &str) {
        self.names.extend(keys(list));
    }

    fn has(&self, key: &str, kind: SpanType) -> bool {
        let bare = LEGAL_FORMS.iter().flat_map(|form| [key.strip_prefix(form), key.strip_suffix(form)]).flatten();
        self.names.contains(key)
            || kind == SpanType::Company
                && bare.chain([key]).any(|key| self.organisations.contains(key) || self.names.contains(key))
    }

    /// For each of a document's `mentions`, whether it stays.
    ///
    /// A surname or given name alone stays where the document gives a listed name that it is part of, and no other.
    pub(crate) fn listed(&self, chars: &[char], mentions: &[Mention]) -> Vec<bool> {
        let keys: Vec<String> = mentions.iter().map(|found| key(&chars[found.chars.clone()])).collect();
        let mut listed: Vec<bool> = mentions.iter().zip(&keys).map(|(found, key)| self.has(key, found.kind)).collect();
        let people = || (0..mentions.len()).filter(|&index| mentions[index].kind == SpanType::Person);
        let mut stays: HashMap<&str, bool> = people()
            .filter(|&index| listed[index])
            .flat_map(|index| parts(&keys[index]))
            .map(|part| (part, true))
            .collect();
        if !stays.is_empty() {
            let others: Vec<usize> =
                people().filter(|&index| !listed[index] && !stays.contains_key(&*keys[index])).collect();
            stays.extend(others.into_iter().flat_map(|index| parts(&keys[index])).map(|part| (part, false)));
            people().for_each(|index| listed[index] |= stays.get(&*keys[index]) == Some(&true));
        }
        listed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the names between the slashes stay.
    fn staying(list: &KeepList, kind: SpanType, names: &str) -> Vec<bool> {
        let (chars, mut start) = (normalise(names), 0);
        let mention = |name: &[char]| {
            start += name.len() + 1;
            Mention { chars: start - 1 - name.len()..start - 1, kind, score: 1.0 }
        };
        list.listed(&chars, &chars.split(|&c| c == '/').map(mention).collect::<Vec<_>>())
    }

    #[test]
    fn a_surname_stays_only_beside_its_listed_name() {
        let people = |names| staying(&KeepList::built_in(), SpanType::Person, names);
        assert_eq!(people("織田"), [false]);
        assert_eq!(people("織田　信長/織田/戸倉"), [true, true, false]);
        assert_eq!(people("織田信長/織田/織田美里"), [true, false, false]);
    }

    #[test]
    fn an_organisation_shields_no_person() {
        let list = KeepList::built_in();
        assert_eq!(staying(&list, SpanType::Company, "ホンダ/トヨタ自動車㈱/ホンダ工務店"), [true, true, false]);
        assert_eq!(staying(&list, SpanType::Person, "ホンダ"), [false]);
    }

    #[test]
    fn users_add_their_own() {
        let mut list = KeepList::default();
        list.add("# 戸倉\r\nみなと洋菓子店 | ﾐﾅﾄ\r\n");
        assert_eq!(staying(&list, SpanType::Company, "ミナト/株式会社みなと洋菓子店/戸倉"), [true, true, false]);
    }
}
