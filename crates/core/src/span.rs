use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

/// What a span of text is.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)] // docs/labels.md defines them.
pub enum SpanType {
    Person,
    Company,
    Address,
    Phone,
    Email,
    Postal,
    Handle,
    BirthDate,
    Number,
}

impl SpanType {
    /// Every span type.
    pub const ALL: [SpanType; 9] = [
        SpanType::Person,
        SpanType::Company,
        SpanType::Address,
        SpanType::Phone,
        SpanType::Email,
        SpanType::Postal,
        SpanType::Handle,
        SpanType::BirthDate,
        SpanType::Number,
    ];
}

impl fmt::Display for SpanType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something found in a [`View`](crate::View).
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// Where it is among the view's characters.
    pub chars: Range<usize>,
    /// What it is taken for.
    pub kind: SpanType,
    /// The probability that it is that.
    pub score: f32,
}

/// A [`Mention`] placed in the original text.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Where it is among the original's bytes.
    pub bytes: Range<usize>,
    /// What it is taken for.
    pub kind: SpanType,
    /// The probability that it is that.
    pub score: f32,
    /// Whether masking replaces it.
    pub masked: bool,
}

impl Span {
    /// Whether it lies whole inside one of `places`, which are in order and count bytes.
    pub fn lies_in(&self, places: &[Range<usize>]) -> bool {
        let place = places.get(places.partition_point(|place| place.end < self.bytes.end));
        place.is_some_and(|place| place.start <= self.bytes.start)
    }
}
