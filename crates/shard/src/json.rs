//! Finds fields in a JSON object without parsing their values, so that the rest of a line can stay byte for byte.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{error::Category, value::RawValue};

/// A JSON string, borrowed when it has no escapes.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An object's members in order, repeated names included.
pub struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Object<'de>, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Object)
            }
        }
        deserializer.deserialize_map(Members)
    }
}

impl<'a> Object<'a> {
    pub fn parse(line: &'a str) -> Result<Object<'a>, String> {
        serde_json::from_str(line).map_err(|error| match error.classify() {
            // serde_json's message for these would quote the value.
            Category::Data => "the line is not a JSON object".to_owned(),
            _ => format!("invalid JSON: {}", error.to_string().replace("at line 1 column", "at byte")),
        })
    }

    /// The value at a dotted path. A name may itself hold dots.
    pub fn get(&self, path: &str) -> Result<Option<&'a RawValue>, String> {
        let mut found = None;
        for (Text(name), value) in &self.0 {
            let value = match path.strip_prefix(&**name) {
                Some("") => Some(*value),
                Some(rest) if rest.starts_with('.') && value.get().starts_with('{') => {
                    Object::parse(value.get())?.get(&rest[1..])?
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
        let paths = |(Text(name), value): &(Text, &RawValue)| match Object::parse(value.get()) {
            Ok(inner) if depth > 1 => inner.paths(depth - 1).iter().map(|path| format!("{name}.{path}")).collect(),
            _ => vec![name.to_string()],
        };
        self.0.iter().flat_map(paths).collect()
    }
}
