//! Finds values in a line of JSON without parsing them, so that the rest of it can stay byte for byte.
//!
//! It takes what Python writes: `NaN`, `Infinity`, and half of a surrogate pair.

use std::{borrow::Cow, fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{error::Category, value::RawValue};

/// The bytes of each string in `line`, with its quotes, and whether it is a key.
pub fn strings(line: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    let (bytes, mut end) = (line.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + memchr::memchr(b'"', &bytes[end..])?;
        let is_bare = |&at: &usize| bytes[start..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
        end = 1 + memchr::memchr_iter(b'"', &bytes[start + 1..]).map(|at| start + 1 + at).find(is_bare)?;
        Some((start..end, bytes[end..].trim_ascii_start().starts_with(b":")))
    })
}

/// A string's bytes. Half of a surrogate pair is three of them, as if it were a character.
fn string_bytes(raw: &str) -> Option<Cow<'_, [u8]>> {
    serde_bytes::deserialize(&mut serde_json::Deserializer::from_str(raw)).ok().filter(|_| raw.starts_with('"'))
}

/// The places of the halves of surrogate pairs in [`string_bytes`].
fn halves(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(0xED, bytes).filter(|&at| bytes[at + 1] >= 0xA0)
}

/// The text of `raw`, if it is a string. Half of a surrogate pair becomes U+FFFD, so offsets stay Python's.
pub fn string(raw: &str) -> Option<Cow<'_, str>> {
    Some(match string_bytes(raw)? {
        Cow::Borrowed(_) => Cow::Borrowed(&raw[1..raw.len() - 1]),
        Cow::Owned(mut bytes) => {
            for at in halves(&bytes).collect::<Vec<_>>() {
                bytes[at..at + 3].copy_from_slice("\u{FFFD}".as_bytes());
            }
            Cow::Owned(String::from_utf8(bytes).ok()?)
        }
    })
}

/// Writes `text`, which was made from the string `old`. Its halves of surrogate pairs go back, if all are still there.
pub fn write_string(text: &str, old: &str, out: &mut Vec<u8>) {
    if !text.contains('\u{FFFD}') {
        return serde_json::to_writer(out, text).expect("a vector takes any bytes");
    }
    let (new, old) = (serde_json::Value::from(text).to_string(), string_bytes(old).unwrap_or_default());
    let original = |bytes: &[u8; 3]| match *bytes {
        [0xED, high @ 0xA0..=0xBF, low] => {
            Some(format!("\\u{:x}", 0xD000 | u16::from(high & 63) << 6 | u16::from(low & 63)))
        }
        [0xEF, 0xBF, 0xBD] => Some("\u{FFFD}".to_owned()),
        _ => None,
    };
    let originals: Vec<String> = old.array_windows().filter_map(original).collect();
    if originals.len() != new.matches('\u{FFFD}').count() {
        return out.extend(new.bytes());
    }
    for (part, original) in new.split('\u{FFFD}').zip(originals.iter().map(String::as_str).chain([""])) {
        out.extend(part.bytes().chain(original.bytes()));
    }
}

/// An object's members in order, repeated names included. Each is the part of its line that spells it.
pub struct Object<'a>(Vec<[&'a str; 2]>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Object<'de>, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
                let members = std::iter::from_fn(|| map.next_entry::<&RawValue, &RawValue>().transpose());
                members
                    .map(|member| member.map(|(name, value)| [name.get(), value.get()]))
                    .collect::<Result<_, _>>()
                    .map(Object)
            }
        }
        deserializer.deserialize_map(Members)
    }
}

/// `line` with a number of the same length for each `NaN` and `Infinity`.
pub fn standard(line: &str) -> String {
    let (mut standard, mut position) = (String::with_capacity(line.len()), 0);
    for place in strings(line).map(|(place, _)| place).chain(std::iter::once(line.len()..line.len())) {
        standard += &line[position..place.start].replace("NaN", "0.0").replace("Infinity", "0.000000");
        standard += &line[place.clone()];
        position = place.end;
    }
    standard
}

impl<'a> Object<'a> {
    pub fn parse(line: &'a str) -> Result<Object<'a>, String> {
        let parsed = serde_json::from_str(line).or_else(|_| {
            let copy = standard(line);
            let in_line = |part: &str| &line[part.as_ptr().addr() - copy.as_ptr().addr()..][..part.len()];
            let Object(members) = serde_json::from_str(&copy)?;
            Ok(Object(members.into_iter().map(|member| member.map(in_line)).collect()))
        });
        parsed.map_err(|error: serde_json::Error| match error.classify() {
            // serde_json's message for these would quote the value.
            Category::Data => "the line is not a JSON object".to_owned(),
            _ => format!("invalid JSON: {}", error.to_string().replace("at line 1 column", "at byte")),
        })
    }

    /// Whether `raw` is the very place in the line where one of its own keys stands.
    pub fn has_key_at(&self, raw: &str) -> bool {
        self.0.binary_search_by_key(&raw.as_ptr(), |[name, _]| name.as_ptr()).is_ok()
    }

    /// The value at a dotted path. A name may itself hold dots.
    pub fn get(&self, path: &str) -> Result<Option<&'a str>, String> {
        let mut found = None;
        for &[name, value] in &self.0 {
            let value = match path.strip_prefix(&*string(name).unwrap_or_default()) {
                Some("") => Some(value),
                Some(rest) if rest.starts_with('.') && value.starts_with('{') => {
                    Object::parse(value)?.get(&rest[1..])?
                }
                _ => None,
            };
            // Readers differ on which of two they take, so masking one would leave the other to leak.
            if value.is_some() && found.is_some() {
                return Err(format!("the field `{path}` occurs twice"));
            }
            found = found.or(value);
        }
        Ok(found)
    }

    /// The dotted path of each value, down to `depth` levels.
    pub fn paths(&self, depth: usize) -> Vec<String> {
        let paths = |&[name, value]: &[&str; 2]| match (string(name).unwrap_or_default(), Object::parse(value)) {
            (name, Ok(inner)) if depth > 1 => {
                inner.paths(depth - 1).iter().map(|path| format!("{name}.{path}")).collect()
            }
            (name, _) => vec![name.into_owned()],
        };
        self.0.iter().flat_map(paths).collect()
    }
}
