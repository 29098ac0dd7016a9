//! The cascade of Minamoto, Oda and Kawahara: a name, then small models that must agree, then a large one.

use std::{ops::Range, path::Path};

use hairyo_core::{Fact, GoldSpan, Label, SpanType};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Error, Row, Settings, Steps,
    cache::Cache,
    chat::Chat,
    quotes::{Quotes, message, pieces},
};

/// Asks the models about documents. All threads share one.
pub struct Cascade<'a> {
    settings: &'a Settings,
    screens: Vec<Chat<'a>>,
    large: Chat<'a>,
    cache: Cache,
}

/// Why a document gets no labels.
enum Stop {
    /// A reply about it cannot be used.
    Unusable(String),
    Fatal(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Fatal(error)
    }
}

/// The schema of an object with all of these properties and no others.
fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn one_of(names: impl serde::Serialize) -> Value {
    json!({ "type": "string", "enum": names })
}

impl<'a> Cascade<'a> {
    /// Checks that text may be sent to every server, and opens the cache. It sends nothing.
    pub fn new(settings: &'a Settings, cache: &Path, with_screens: bool) -> Result<Cascade<'a>, Error> {
        let screens = settings.screen.servers.iter().filter(|_| with_screens).map(|server| Chat::new(settings, server));
        let (screens, large) = (screens.collect::<Result<_, _>>()?, Chat::new(settings, &settings.label.server)?);
        Ok(Cascade { settings, screens, large, cache: Cache::open(cache)? })
    }

    /// The names of the [`Steps`].
    pub fn step_names(&self) -> Vec<String> {
        let screens = self.screens.iter().map(|chat| chat.server.model.clone());
        let (first, last) = ("prefilter".to_owned(), ["agreement".to_owned(), self.large.server.model.clone()]);
        [first].into_iter().chain(screens).chain(last).collect()
    }

    /// Labels `row`, or says in it why a person must. `has_name` is the prefilter's word.
    pub fn label(&self, row: &mut Row, has_name: bool) -> Result<(), Error> {
        let example = &mut row.example;
        (example.labels, example.facts, example.spans, example.borderline, row.needs_review) =
            (None, None, None, None, None);
        let mut steps = vec![false; self.screens.len() + 3];
        steps[0] = has_name;
        let labelled_by = if has_name { self.ask_all(row, &mut steps[1..]) } else { Ok("prefilter") };
        row.steps = Some(Steps(steps));
        match labelled_by {
            Ok(step) => {
                let facts =
                    std::mem::take(&mut row.proposed).into_iter().filter(|_| step == "model").collect::<Vec<_>>();
                row.example.labels = Some(facts.iter().flat_map(|fact| fact.labels.iter()).collect());
                (row.example.facts, row.example.labelled_by) = (Some(facts), Some(step.into()));
            }
            Err(Stop::Unusable(cause)) => (row.needs_review, row.example.labelled_by) = (Some(cause), None),
            Err(Stop::Fatal(error)) => return Err(error),
        }
        Ok(())
    }

    /// Fills `steps`, leaves the facts as the row's proposed ones, and says which step had the last word.
    fn ask_all(&self, row: &mut Row, steps: &mut [bool]) -> Result<&'static str, Stop> {
        let (text, screen) = (&row.example.text, &self.settings.screen);
        let (all, mut passed, mut is_doubted) = (pieces(text, self.settings.piece_characters), Vec::new(), false);
        for piece in &all {
            let confidences: Vec<f32> =
                self.screens.iter().map(|chat| self.screen(chat, text, piece)).collect::<Result<_, _>>()?;
            steps.iter_mut().zip(&confidences).for_each(|(kept, &confidence)| *kept |= confidence >= screen.confidence);
            is_doubted |= confidences.iter().any(|&confidence| confidence >= 0.5);
            passed.extend(screen.agrees(&confidences).then_some(piece));
        }
        if passed.is_empty() {
            // One model's yes is too little to go on, and too much to train on as a no.
            row.example.borderline = is_doubted.then_some(true);
            return Ok("screen");
        }
        steps[self.screens.len()] = true;
        let (quotes, mut facts, mut is_made_up) = (Quotes::new(text), Vec::new(), false);
        for piece in passed {
            for fact in self.facts(text, piece, &quotes)? {
                is_made_up |= fact.is_none();
                facts.extend(fact.filter(|fact| !facts.contains(fact)));
            }
        }
        steps[self.screens.len() + 1] = facts.iter().any(|fact| fact.labels.is_scpi());
        row.proposed = facts;
        if is_made_up {
            return Err(Stop::Unusable(format!(
                "{}: its quote or its person is not in the text",
                self.large.server.model
            )));
        }
        if row.sample.is_some() && !self.settings.label.names_prompt.is_empty() {
            // The labels stand without the spans.
            row.example.spans = match self.spans(text, &all, &quotes) {
                Err(Stop::Unusable(cause)) => {
                    row.needs_review = Some(format!("no spans from {cause}"));
                    None
                }
                spans => Some(spans?),
            };
        }
        Ok("model")
    }

    fn ask<T: DeserializeOwned>(
        &self,
        chat: &Chat,
        message: &str,
        schema: Value,
        is_screen: bool,
    ) -> Result<(T, Option<f32>), Stop> {
        let answer = chat.ask(&self.cache, message, &object(schema), is_screen)?;
        let parsed = answer.and_then(|reply| Ok((reply.parse()?, reply.yes)));
        parsed.map_err(|cause| Stop::Unusable(format!("{}: {cause}", chat.server.model)))
    }

    /// A small model's probability that the piece holds SCPI. Without log-probabilities, it is taken at its word.
    fn screen(&self, chat: &Chat, text: &str, piece: &Range<usize>) -> Result<f32, Stop> {
        #[derive(Deserialize)]
        struct Said {
            answer: String,
            confidence: Option<f32>,
        }
        let schema = json!({ "answer": one_of(["yes", "no"]), "confidence": { "type": "number" } });
        let (Said { answer, confidence }, yes) =
            self.ask(chat, &message(&self.settings.screen.prompt, text, piece), schema, true)?;
        let confidence = confidence.filter(|confidence| (0.0..=1.0).contains(confidence));
        match (answer.to_lowercase().as_str(), yes, confidence) {
            ("yes" | "no", Some(yes), _) | ("yes", None, Some(yes)) => Ok(yes),
            // Some models give the confidence of a yes beside a no.
            ("no", None, Some(confidence)) => Ok(confidence.min(1.0 - confidence)),
            _ => Err(Stop::Unusable(format!("{}: its reply has no yes or no with a confidence", chat.server.model))),
        }
    }

    /// The large model's facts in a piece. One whose words are not in the text is `None`.
    fn facts(&self, text: &str, piece: &Range<usize>, quotes: &Quotes) -> Result<Vec<Option<Fact>>, Stop> {
        #[derive(Deserialize)]
        struct Said {
            facts: Vec<Stated>,
        }
        #[derive(Deserialize)]
        struct Stated {
            person: String,
            quote: String,
            label: Label,
        }
        let fact = object(
            json!({ "person": { "type": "string" }, "quote": { "type": "string" }, "label": one_of(Label::ALL) }),
        );
        let schema = json!({ "facts": { "type": "array", "items": fact } });
        let (Said { facts }, _) =
            self.ask(&self.large, &message(&self.settings.label.prompt, text, piece), schema, false)?;
        let first = text[..piece.start].chars().count();
        let placed = |Stated { person, quote, label }: Stated| {
            let passage = quotes.find(&quote).into_iter().min_by_key(|place| place.start < first)?;
            let person = quotes.find(&person).into_iter().min_by_key(|place| place.start.abs_diff(passage.start))?;
            Some(Fact::new(passage, label, person))
        };
        Ok(facts.into_iter().map(placed).collect())
    }

    /// Each place where a name stands that the large model lists, in order and without overlap.
    fn spans(&self, text: &str, pieces: &[Range<usize>], quotes: &Quotes) -> Result<Vec<GoldSpan>, Stop> {
        #[derive(Deserialize)]
        struct Said {
            names: Vec<Name>,
        }
        #[derive(Deserialize)]
        struct Name {
            text: String,
            #[serde(rename = "type")]
            kind: SpanType,
        }
        let name = object(json!({ "text": { "type": "string" }, "type": one_of(&SpanType::ALL[..6]) }));
        let mut spans = Vec::new();
        for piece in pieces {
            let schema = json!({ "names": { "type": "array", "items": name } });
            let (Said { names }, _) =
                self.ask(&self.large, &message(&self.settings.label.names_prompt, text, piece), schema, false)?;
            for Name { text, kind } in names {
                spans.extend(
                    quotes.find(&text).iter().map(|place| GoldSpan::new(place.start, place.end, kind.to_string())),
                );
            }
        }
        spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
        spans.dedup_by(|next, last| next.start < last.end);
        Ok(spans)
    }
}
