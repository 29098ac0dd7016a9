//! A document's other fields. A title or a marked-up copy must not give away what was masked in its text.

use std::{cell::OnceCell, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::HashMap;
use hairyo_core::{MAX_RECORD_BYTES, SpanType, View, normalise};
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
    /// A search for each [`Field`], built when a field first needs it.
    searches: [OnceCell<Search>; 3],
}

/// The kinds of field, which spell a string in different ways.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Plain,
    /// Markup, or JSON inside a string.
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

fn is_url(field: &str) -> bool {
    let scheme = field.split_once("://").map_or("", |(scheme, _)| scheme);
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) && !field.contains(char::is_whitespace)
}

/// The ways in which a kind of field may spell `original`.
fn spellings(original: &str, kind: Option<SpanType>, field: Field) -> Vec<String> {
    if field == Field::Url && matches!(kind, None | Some(SpanType::Person | SpanType::Company | SpanType::BirthDate)) {
        return Vec::new();
    }
    let plain = normalised(original);
    let escaped = |text: &str, escape: &dyn Fn(char) -> String| -> String {
        text.chars().map(|c| if c.is_ascii() { c.to_string() } else { escape(c) }).collect()
    };
    let mut all = match field {
        Field::Url => {
            let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            vec![encoded(&plain), encoded(&plain).replace('+', "%20"), encoded(original)]
        }
        Field::Escaped => {
            let markup = plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let units = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
            vec![
                markup.replace('"', "&quot;").replace('\'', "&#39;"),
                markup.replace('"', "&quot;").replace('\'', "&apos;"),
                markup,
                escaped(original, &units),
                escaped(original, &|c| format!("&#{};", u32::from(c))),
                escaped(original, &|c| format!("&#x{:x};", u32::from(c))),
            ]
        }
        Field::Plain => Vec::new(),
    };
    match kind {
        Some(SpanType::Handle) => all.push(plain.trim_start_matches('@').into()),
        Some(SpanType::Phone | SpanType::Number) => all.push(plain.replace(|c: char| !c.is_ascii_digit(), "")),
        // A title often leaves out the space in a name, and markup breaks a passage at its lines.
        Some(_) => all.push(plain.replace(' ', "")),
        None => all.extend(plain.lines().map(|line| line.trim().to_owned())),
    }
    all.push(plain);
    all
}

impl Sides {
    /// Notes that `original` was replaced. A later replacement wins.
    pub(crate) fn add(&mut self, original: &str, kind: Option<SpanType>, replacement: &str) {
        if self.strings.get(original).is_none_or(|(_, known)| known != replacement) {
            self.strings.insert(original.to_owned(), (kind, replacement.to_owned()));
        }
    }

    fn search(&self, field: Field) -> Search {
        let all = self.strings.iter().flat_map(|(original, (kind, replacement))| {
            spellings(original, *kind, field).into_iter().map(move |spelling| (spelling, replacement.clone()))
        });
        // In an ASCII field a single letter is chance.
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

    /// What replaces `field`, unless it stays.
    pub fn mask(&self, field: &str, urls: Urls) -> Option<String> {
        if !is_url(field) {
            return self.replace(field, if field.contains(['&', '\\']) { Field::Escaped } else { Field::Plain });
        } else if urls == Urls::Keep {
            return self.replace(field, Field::Url);
        }
        let host = Url::parse(field).map_or(String::new(), |url| url.origin().ascii_serialization());
        Some(self.replace(&host, Field::Url).unwrap_or(host)).filter(|host| host != field)
    }

    fn replace(&self, field: &str, kind: Field) -> Option<String> {
        if field.len() > MAX_RECORD_BYTES {
            // It cannot be searched, so it must not pass.
            return (!self.strings.is_empty()).then(String::new);
        }
        let Search { automaton, replacements } = self.searches[kind as usize].get_or_init(|| self.search(kind));
        let (automaton, view) = (automaton.as_ref()?, View::new(field));
        let plain: String = view.chars().iter().collect();
        // Ken is not in "token". An escape such as %20 or \n before it is no part of a word.
        let is_joined = |at: usize| {
            let bytes = plain.as_bytes();
            matches!((bytes[..at].last(), bytes.get(at)), (Some(a), Some(b)) if a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
                && !matches!(bytes[..at], [.., b'%', _, _] | [.., b'\\', _] | [.., b'\\', b'u', _, _, _, _])
        };
        let found = automaton
            .find_overlapping_iter(&plain)
            .filter(|found| !is_joined(found.start()) && !is_joined(found.end()));
        let mut found: Vec<(Range<usize>, usize)> =
            found.map(|found| (found.range(), found.pattern().as_usize())).collect();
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
        sides.add("戸倉 美里", Some(SpanType::Person), "[人名1]");
        sides.add("Ken", Some(SpanType::Person), "[人名2]");
        sides.add("Ｔ＆Ｍ商会", Some(SpanType::Company), "[会社1]");
        sides.add("@tokura_m", Some(SpanType::Handle), "[アカウント1]");
        sides.add("m@example.jp", Some(SpanType::Email), "[メール1]");
        sides.add("03-0000-1234", Some(SpanType::Phone), "[電話1]");
        let cases = [
            ("戸倉美里と戸倉　美里、ＫＥＮ", "[人名1]と[人名1]、[人名2]"),
            ("<p>T&amp;M商会</p>", "<p>[会社1]</p>"),
            (r#"{"by":"\u3042\u6238\u5009 \u7F8E\u91CC\nKen"}"#, r#"{"by":"\u3042[人名1]\n[人名2]"}"#),
            (
                "https://example.com/Tokura_M/1?to=m%40example.jp&t=0300001234",
                "https://example.com/[アカウント1]/1?to=[メール1]&t=[電話1]",
            ),
            ("https://example.com/ken/戸倉美里", "https://example.com/ken/戸倉美里"),
            ("token 戸倉", "token 戸倉"),
        ];
        for (field, masked) in cases {
            assert_eq!(sides.mask(field, Urls::Keep).as_deref().unwrap_or(field), masked);
        }
        assert_eq!(sides.mask("https://a:b@example.com/ken?x#y", Urls::Host).unwrap(), "https://example.com");
    }
}
