use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Label, Labels, MAX_RECORD_BYTES, Offsets, SpanType};

/// The types that a labelled span may have besides those of [`SpanType`].
const FURTHER_TYPES: [&str; 4] = ["facility", "org", "location", "other"];

/// A labelled document, for training or for `eval`. Its offsets count code points.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Example {
    /// The document.
    pub text: String,
    /// Its names and contact details, all of them, if it is labelled for spans.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spans: Option<Vec<GoldSpan>>,
    /// Its labels, if it is labelled for classification.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
    /// The passages that state its labels. Without them, training looks for the passages itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Vec<Fact>>,
    /// Whether careful readers could label it either way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borderline: Option<bool>,
    /// `far` when the name and the fact are far apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Documents of one group are near copies, so training never holds out only some of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Which document it is, in the files of `sample`, `annotate` and `review`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    /// In those files: `prefilter`, `screen`, `model` or `review`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labelled_by: Option<String>,
}

impl AsRef<Example> for Example {
    fn as_ref(&self) -> &Example {
        self
    }
}

/// `examples` with only one for each document, in the place of the first: the last that was reviewed, or else the last
/// that has labels.
pub fn latest<T: AsRef<Example>>(examples: Vec<T>) -> Vec<T> {
    let (mut places, mut latest) = (HashMap::new(), Vec::<T>::with_capacity(examples.len()));
    for example in examples {
        match example.as_ref().document.clone().map(|document| *places.entry(document).or_insert(latest.len())) {
            Some(place) if place < latest.len() => {
                let standing = |example: &T| (example.as_ref().is_reviewed(), example.as_ref().labels.is_some());
                if standing(&example) >= standing(&latest[place]) {
                    latest[place] = example;
                }
            }
            _ => latest.push(example),
        }
    }
    latest
}

/// A labelled span.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct GoldSpan {
    /// Its first code point.
    pub start: usize,
    /// The code point after its last.
    pub end: usize,
    /// A span type, or one of the further types that docs/training.md lists.
    #[serde(rename = "type")]
    pub kind: String,
    /// `OPTIONAL` when it may be taken for a name or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_type: Option<String>,
}

impl GoldSpan {
    /// A span with no source type.
    pub fn new(start: usize, end: usize, kind: impl Into<String>) -> GoldSpan {
        GoldSpan { start, end, kind: kind.into(), source_type: None }
    }

    /// Whether it may be taken for a name or not.
    pub fn is_optional(&self) -> bool {
        self.source_type.as_deref() == Some("OPTIONAL")
    }
}

/// A passage that states a sensitive fact.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Fact {
    /// Its first code point.
    pub start: usize,
    /// The code point after its last.
    pub end: usize,
    /// What it states.
    pub labels: Labels,
    /// `false` when it is about someone who does not count: unnamed, fictional or historical.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named: Option<bool>,
    /// The name of the person whom it is about. Training does not use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<Offsets>,
}

impl Fact {
    /// A passage that states `label` about the `person` named there.
    pub fn new(passage: Offsets, label: Label, person: Offsets) -> Fact {
        Fact {
            start: passage.start,
            end: passage.end,
            labels: [label].into_iter().collect(),
            named: None,
            person: Some(person),
        }
    }
}

impl Example {
    /// Says what is wrong with it, if its text is too long, a type is unknown, or an offset lies outside the text.
    pub fn check(&self) -> Result<(), String> {
        if self.text.len() > MAX_RECORD_BYTES {
            return Err(format!("the text is longer than {} MiB", MAX_RECORD_BYTES >> 20));
        }
        let types = || SpanType::ALL.into_iter().map(|kind| kind.to_string()).chain(FURTHER_TYPES.map(String::from));
        if let Some(span) = self.spans.iter().flatten().find(|span| types().all(|known| known != span.kind)) {
            return Err(format!(
                "unknown span type {:?}, expected one of {}",
                span.kind,
                types().collect::<Vec<_>>().join(", ")
            ));
        }
        let length = self.text.chars().count();
        let spans = self.spans.iter().flatten().map(|span| (span.start, span.end));
        let people =
            self.facts.iter().flatten().filter_map(|fact| fact.person).map(|person| (person.start, person.end));
        let facts = self.facts.iter().flatten().map(|fact| (fact.start, fact.end)).chain(people);
        match spans.chain(facts).find(|&(start, end)| start > end || end > length) {
            Some((start, end)) => Err(format!("{start}..{end} lies outside a text of {length} code points")),
            None => Ok(()),
        }
    }

    /// Whether a person confirmed its labels.
    pub fn is_reviewed(&self) -> bool {
        self.labelled_by.as_deref() == Some("review")
    }

    /// Whether scores and training leave it out.
    pub fn is_borderline(&self) -> bool {
        self.borderline == Some(true)
    }

    /// A number that is the same for all documents of a group, to split a data set by.
    pub fn split_key(&self) -> usize {
        crate::hash::row(crate::hash::chars(self.group.as_ref().unwrap_or(&self.text).chars()), 31)
    }
}
