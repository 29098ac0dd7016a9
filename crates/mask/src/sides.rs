//! A document's other fields. A title or a marked-up copy must not give away what was masked in its text.

use std::{cell::OnceCell, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::{HashMap, HashSet};
use hairyo_core::{MAX_RECORD_BYTES, Script, SpanType, View, normalise};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::placeholder;

/// What happens to a field that is a URL.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Urls {
    /// It stays, but for a masked handle or contact detail in it.
    Keep,
    /// It is also cut after its host.
    Host,
}

/// What was replaced in a text, to be replaced alike wherever else it stands.
#[derive(Default)]
pub struct Sides {
    /// Each string's type, which a cut passage has none of, and its replacement.
    strings: HashMap<String, (Option<SpanType>, String)>,
    /// The pairs of characters at their edges. A word may be joined to the next if it was so in the text.
    edges: HashSet<[char; 2]>,
    /// Whether any of them is not all kana and kanji.
    has_ascii_forms: bool,
    /// A search for each [`Field`], built when a field first needs it.
    searches: [OnceCell<Search>; 3],
}

/// The kinds of field, which spell a string in different ways.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Plain,
    /// Markup, links, or JSON inside a string.
    Escaped,
    Url,
}

struct Search {
    /// None if there is nothing to look for.
    automaton: Option<AhoCorasick>,
    replacements: Vec<String>,
}

fn normalised(text: &str) -> String {
    normalise(text).into_iter().collect()
}

/// Reads a URL as corpora hold it: perhaps without its scheme, or in angle brackets.
pub fn parse_url(url: &str) -> Option<Url> {
    let url = url.trim().trim_start_matches('<').trim_end_matches('>');
    let has_scheme = url.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic()));
    if has_scheme { Url::parse(url) } else { Url::parse(&format!("http://{url}")) }.ok()
}

fn is_url(field: &str) -> bool {
    let field = field.trim().trim_start_matches('<');
    let starts = |scheme: &&str| field.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    ["http://", "https://"].iter().any(starts) && !field.contains(char::is_whitespace)
}

/// The ways in which `original` may be written, before any escaping.
fn forms(original: &str, kind: Option<SpanType>, field: Field) -> Vec<String> {
    let plain = normalised(original);
    let mut forms = Vec::new();
    match kind {
        // Without its @ it may be any word, but in a link.
        Some(SpanType::Handle) => {
            forms.extend((field != Field::Plain).then(|| plain.trim_start_matches('@').to_owned()))
        }
        Some(SpanType::Phone | SpanType::Number) => {
            let national = plain
                .strip_prefix("+81")
                .map_or(plain.clone(), |rest| format!("0{}", rest.trim_start_matches(['-', ' ', '0'])));
            let groups: Vec<&str> =
                national.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty()).collect();
            for between in ["", "-", " ", "."] {
                let joined = groups.join(between);
                forms.extend(
                    joined
                        .strip_prefix('0')
                        .map(|rest| format!("+81{between}{rest}"))
                        .into_iter()
                        .chain([joined.clone()]),
                );
            }
        }
        Some(SpanType::Person) if !plain.is_ascii() && plain.chars().count() <= 12 => {
            let joined = plain.replace(' ', "");
            let cuts = joined.char_indices().skip(1).filter(|_| joined.chars().count() > 2);
            forms.extend(cuts.map(|(cut, _)| format!("{} {}", &joined[..cut], &joined[cut..])).chain([joined.clone()]));
        }
        Some(_) => forms.push(plain.replace(' ', "")),
        // Markup breaks a passage at its lines.
        None => forms.extend(plain.lines().map(|line| line.trim().to_owned())),
    }
    forms.push(plain);
    forms
}

/// The ways in which a kind of field may spell `original`.
fn spellings(original: &str, kind: Option<SpanType>, field: Field) -> Vec<String> {
    if field == Field::Url && matches!(kind, None | Some(SpanType::Person | SpanType::Company | SpanType::BirthDate)) {
        return Vec::new();
    }
    let (plain, mut all) = (normalised(original), forms(original, kind, field));
    if field != Field::Plain {
        let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        all.extend([encoded(&plain), encoded(&plain).replace('+', "%20"), encoded(original)]);
    }
    if field == Field::Escaped {
        let escaped = |escape: &dyn Fn(char) -> String| -> String {
            original.chars().map(|c| if c.is_ascii() { c.to_string() } else { escape(c) }).collect()
        };
        let markup = plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        all.extend([
            markup.replace('"', "&quot;").replace('\'', "&#39;"),
            markup.replace('"', "&quot;").replace('\'', "&apos;"),
            markup,
            escaped(&|c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()),
            escaped(&|c| format!("&#{};", u32::from(c))),
            escaped(&|c| format!("&#x{:x};", u32::from(c))),
        ]);
    }
    all
}

impl Sides {
    /// Notes that the bytes at `place` in `text` were replaced. A later replacement wins.
    pub(crate) fn add(&mut self, text: &str, place: &Range<usize>, kind: Option<SpanType>, replacement: &str) {
        let original = &text[place.clone()];
        if self.strings.get(original).is_none_or(|(_, known)| known != replacement) {
            self.strings.insert(original.to_owned(), (kind, replacement.to_owned()));
            self.has_ascii_forms |= !original.chars().all(|c| matches!(c, 'ぁ'..='ー' | '\u{4E00}'..='\u{9FFF}'));
        }
        for at in [place.start, place.end] {
            let pair = text[..at].chars().next_back().zip(text[at..].chars().next());
            // Full-width letters and digits lie at a fixed distance from ASCII's.
            let narrow =
                |c: char| if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xFEE0) as u8) } else { c };
            self.edges.extend(pair.map(|(before, after)| [before, after].map(narrow)));
        }
    }

    fn search(&self, field: Field) -> Search {
        let all = self.strings.iter().flat_map(|(original, (kind, replacement))| {
            spellings(original, *kind, field).into_iter().map(move |spelling| (spelling, replacement.clone()))
        });
        // A single Latin letter is chance.
        let mut all: Vec<(String, String)> = all.filter(|(spelling, _)| spelling.len() > 1).collect();
        all.sort();
        all.dedup_by(|a, b| a.0 == b.0);
        let (spellings, replacements): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let mut builder = AhoCorasick::builder();
        builder
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .prefilter(false)
            .dense_depth(0);
        let automaton =
            (!spellings.is_empty()).then(|| builder.build(spellings).expect("a record is smaller than its limit"));
        Search { automaton, replacements }
    }

    /// What replaces `field`, unless it stays. `own_url` is the record's, which is one whatever it looks like.
    pub fn mask(&self, field: &str, own_url: Option<&str>, urls: Urls) -> Option<String> {
        if own_url != Some(field) && !is_url(field) {
            return self
                .replace(field, if field.contains(['&', '\\', '%', '/']) { Field::Escaped } else { Field::Plain });
        } else if urls == Urls::Keep {
            return self.replace(field, Field::Url);
        }
        let host = parse_url(field).map_or(String::new(), |url| url.origin().ascii_serialization());
        Some(self.replace(&host, Field::Url).unwrap_or(host)).filter(|host| host != field)
    }

    /// Whether a match is only a part of another word, as Ken is of "token" and 林 of 林業.
    fn is_inside_a_word(&self, plain: &str, place: &Range<usize>) -> bool {
        let is_single = plain[place.clone()].chars().nth(1).is_none();
        [place.start, place.end].into_iter().any(|at| {
            let Some((before, after)) = plain[..at].chars().next_back().zip(plain[at..].chars().next()) else {
                return false;
            };
            let both = |test: fn(&char) -> bool| test(&before) && test(&after);
            // An escape such as %20 or \n is no part of a word.
            let is_escape =
                matches!(plain.as_bytes()[..at], [.., b'%', _, _] | [.., b'\\', _] | [.., b'\\', b'u', _, _, _, _]);
            let is_latin = (both(char::is_ascii_alphabetic) || both(char::is_ascii_digit)) && !is_escape;
            let is_compound = is_single && both(|&c| Script::of(c) == Script::Kanji) && !"氏様君殿".contains(after);
            (is_latin || is_compound) && !self.edges.contains(&[before, after])
        })
    }

    fn replace(&self, field: &str, kind: Field) -> Option<String> {
        if field.len() > MAX_RECORD_BYTES {
            // It cannot be searched, so it must not pass.
            return (!self.strings.is_empty()).then(String::new);
        }
        // Most fields are dates, hashes and the like, and most names are not in ASCII.
        if field.is_ascii() && !field.contains(['&', '\\', '%']) && !self.has_ascii_forms {
            return None;
        }
        let Search { automaton, replacements } = self.searches[kind as usize].get_or_init(|| self.search(kind));
        let (automaton, view) = (automaton.as_ref()?, View::new(field));
        let plain: String = view.chars().iter().collect();
        let found = automaton.find_overlapping_iter(&plain).map(|found| (found.range(), found.pattern().as_usize()));
        let mut found: Vec<_> = found.filter(|(place, _)| !self.is_inside_a_word(&plain, place)).collect();
        if found.is_empty() {
            return None;
        }
        found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        let (code_points, held) = (hairyo_core::CodePoints::new(&plain), placeholder::find(field).collect::<Vec<_>>());
        let (mut masked, mut position) = (String::with_capacity(field.len()), 0);
        for (place, pattern) in found {
            let bytes = view.bytes(&code_points.of_bytes(&place));
            let is_held = held
                .get(held.partition_point(|held| held.end < bytes.end))
                .is_some_and(|held| held.start <= bytes.start);
            if bytes.end > position && !is_held {
                masked.extend([&field[position..bytes.start.max(position)], &replacements[pattern]]);
                position = bytes.end;
            }
        }
        Some(masked + &field[position..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_spelling_and_nothing_else() {
        let mut sides = Sides::default();
        let mut add = |text: &str, original: &str, kind, replacement| {
            let start = text.find(original).unwrap();
            sides.add(text, &(start..start + original.len()), Some(kind), replacement);
        };
        add("戸倉 美里", "戸倉 美里", SpanType::Person, "[人名1]");
        add("ＭｒＫｅｎ", "Ｋｅｎ", SpanType::Person, "[人名2]");
        add("店長林が", "林", SpanType::Person, "[人名3]");
        add("三池川聡子", "三池川聡子", SpanType::Person, "[人名4]");
        add("Ｔ＆Ｍ商会", "Ｔ＆Ｍ商会", SpanType::Company, "[会社1]");
        add("@tokura_m", "@tokura_m", SpanType::Handle, "[アカウント1]");
        add("m@example.jp", "m@example.jp", SpanType::Email, "[メール1]");
        add("03-0000-1234", "03-0000-1234", SpanType::Phone, "[電話1]");
        let cases = [
            ("戸倉美里と戸倉　美里、ＫＥＮ", "[人名1]と[人名1]、[人名2]"),
            ("<p>T&amp;M商会</p>", "<p>[会社1]</p>"),
            (r#"{"by":"\u3042\u6238\u5009 \u7F8E\u91CC\nKen"}"#, r#"{"by":"\u3042[人名1]\n[人名2]"}"#),
            (
                "https://example.com/Tokura_M/1?to=m%40example.jp&t=0300001234",
                "https://example.com/[アカウント1]/1?to=[メール1]&t=[電話1]",
            ),
            ("https://example.com/ken/戸倉美里", "https://example.com/ken/戸倉美里"),
            ("token 戸倉 林業 森林 tokura_m", "token 戸倉 林業 森林 tokura_m"),
            ("MrKen、店長林、林氏、三池川　聡子", "Mr[人名2]、店長[人名3]、[人名3]氏、[人名4]"),
            ("TEL03-0000-1234 +81-3-0000-1234 03 0000 1234", "TEL[電話1] [電話1] [電話1]"),
            ("mailto:m%40example.jp <a href='/%E6%9E%97'>", "mailto:[メール1] <a href='/[人名3]'>"),
        ];
        for (field, masked) in cases {
            assert_eq!(sides.mask(field, None, Urls::Keep).as_deref().unwrap_or(field), masked);
        }
        for url in ["http://a:b@example.com/ken?x#y", "<http://example.com/a>", "example.com/a b\n"] {
            assert_eq!(sides.mask(url, Some(url), Urls::Host).unwrap(), "http://example.com");
        }
    }
}
