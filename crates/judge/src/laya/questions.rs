//! What a checkpoint is asked. It is data, because a checkpoint answers well only in the wording that it learned.

use std::{collections::BTreeMap, io};

use hairyo_core::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, ser::Formatter};

/// The file beside a checkpoint's weights. configs/questions.json is one, and docs/judge.md explains it.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Questions {
    version: Version<1>,
    /// The characters on each side of a span.
    pub context: usize,
    pub state: Value,
    pub span: Question,
    /// What an option stands for, where its label is not that itself.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    types: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Question>,
}

/// A question in the format of the `laya` package.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    #[serde(rename = "type")]
    kind: Kind,
    pub(super) instructions: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    criteria: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<Map<String, Value>>,
}

/// The numbers index [`super::config::KINDS`].
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Choice = 0,
    Noul = 2,
}

impl Question {
    pub(super) fn kind(&self) -> usize {
        self.kind as usize
    }

    /// Each option's label and description, in order.
    pub(super) fn options(&self) -> Vec<(String, String)> {
        let described = |description: &Value| if description.is_null() { String::new() } else { as_text(description) };
        let side = |side: &str, default: &str| {
            let label = self.labels.as_ref().and_then(|labels| labels.get(side)?.as_str()).unwrap_or(side);
            let description = described(&self.criteria[side]);
            (label.trim().to_owned(), if description.is_empty() { default.to_owned() } else { description })
        };
        match (self.kind, &self.criteria) {
            (Kind::Noul, _) => {
                vec![side("false", "no, the statement does not hold"), side("true", "yes, the statement holds")]
            }
            (_, Value::Object(options)) => {
                options.iter().map(|(label, text)| (label.clone(), described(text))).collect()
            }
            (_, Value::Array(labels)) => labels.iter().map(|label| (as_text(label), String::new())).collect(),
            _ => Vec::new(),
        }
    }
}

impl Questions {
    /// Checks them, and gives the choice that each option about a span stands for.
    pub fn choices(&self) -> Result<Vec<usize>, String> {
        if self.span.kind != Kind::Choice || self.gate.as_ref().is_some_and(|gate| gate.kind != Kind::Noul) {
            return Err("`span` must be of the type \"choice\", and `gate` of the type \"noul\"".into());
        }
        if !as_text(&self.state).contains("{text}") {
            return Err("`state` must hold {text}".into());
        }
        let choice = |(label, _): (String, String)| match self.types.get(&label).unwrap_or(&label).as_str() {
            "person" => Ok(0),
            "company" => Ok(1),
            "place" | "address" => Ok(2),
            "other" => Ok(3),
            _ => Err(format!("`types` must say whether the option `{label}` is person, company, place or other")),
        };
        let choices: Vec<usize> = self.span.options().into_iter().map(choice).collect::<Result<_, _>>()?;
        match (0..crate::CHOICES).all(|choice| choices.contains(&choice)) {
            true => Ok(choices),
            false => Err("`span` needs an option for each of person, company, place and other".into()),
        }
    }
}

/// `template` with `{text}` and `{span}` replaced in each of its strings. What is put in is not read again.
pub(super) fn filled(template: &Value, text: &str, span: &str) -> Value {
    let fill = |inner| filled(inner, text, span);
    match template {
        Value::String(template) => {
            template.split("{text}").map(|part| part.replace("{span}", span)).collect::<Vec<_>>().join(text).into()
        }
        Value::Array(items) => items.iter().map(fill).collect(),
        Value::Object(fields) => fields.iter().map(|(key, inner)| (key.clone(), fill(inner))).collect(),
        other => other.clone(),
    }
}

/// A string as it is, and anything else as Python writes JSON.
pub(super) fn as_text(value: &Value) -> String {
    struct Spaced;

    impl Formatter for Spaced {
        fn begin_array_value<W: ?Sized + io::Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
            out.write_all(if is_first { b"" } else { b", " })
        }

        fn begin_object_key<W: ?Sized + io::Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
            self.begin_array_value(out, is_first)
        }

        fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
            out.write_all(b": ")
        }
    }

    if let Value::String(text) = value {
        return text.clone();
    }
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), Spaced);
    value.serialize(&mut serializer).expect("a value is JSON");
    String::from_utf8(serializer.into_inner()).expect("JSON is UTF-8")
}
