//! One model behind an OpenAI-compatible server.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use hairyo_core::digest;
use hairyo_http::ureq::{self, Agent, Body, http::Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Settings, cache::Cache, settings::Server};

/// No wait between two tries is longer, whatever the server asks for.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// A server that refuses a request is asked again without each of these in turn.
const OPTIONAL: [&[&str]; 4] =
    [&[], &["logprobs", "top_logprobs"], &["response_format"], &["logprobs", "top_logprobs", "response_format"]];

/// What a model wrote.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Reply {
    content: String,
    /// By its log-probabilities, how likely it was to answer yes and not no.
    pub yes: Option<f32>,
}

impl Reply {
    /// The JSON object in it. Without structured output, a model may put words or a code fence around that.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, String> {
        let content = self.content.rsplit("</think>").next().unwrap_or_default();
        let object = content.find('{').and_then(|start| content.get(start..=content.rfind('}')?));
        object
            .and_then(|object| serde_json::from_str(object).ok())
            .ok_or("its reply is cut short, or not the JSON asked for".into())
    }
}

/// Either a reply, or why this one request got none.
pub(crate) type Answer = Result<Reply, String>;

/// The share of yes among the likeliest tokens at the place where the answer starts.
fn probability_of_yes(tokens: &[Value]) -> Option<f32> {
    let side = |token: &Value| {
        let word = token["token"].as_str()?.trim_matches(|c: char| !c.is_ascii_alphabetic()).to_ascii_lowercase();
        ["yes", "no"].iter().position(|side| !word.is_empty() && side.starts_with(&word))
    };
    // A model that reasons first may have tried out an answer there, so the last one counts.
    let (mut written, mut found) = (String::new(), None);
    for token in tokens {
        let is_answer = written.trim_end_matches([' ', '\n', '\t', ':', '"']).ends_with("\"answer");
        found = if is_answer && side(token).is_some() { Some(token) } else { found };
        written += token["token"].as_str()?;
    }
    let (found, mut sums) = (found?, [0.0; 2]);
    let likeliest = found["top_logprobs"].as_array().filter(|top| top.len() > 1);
    for token in likeliest.map_or(std::slice::from_ref(found), Vec::as_slice) {
        side(token).zip(token["logprob"].as_f64()).inspect(|&(side, logprob)| sums[side] += logprob.exp());
    }
    if likeliest.is_none() {
        sums[1 - side(found)?] = 1.0 - sums[side(found)?];
    }
    // A grammar can force a token that the model itself hardly thought of.
    (sums[0] + sums[1] > 0.0).then(|| (sums[0] / (sums[0] + sums[1])) as f32)
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let value = response.headers().get("Retry-After")?.to_str().ok()?.trim();
    let until = || Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until)
}

pub(crate) struct Chat<'a> {
    settings: &'a Settings,
    pub server: &'a Server,
    url: url::Url,
    key: Option<String>,
    agent: Agent,
    /// The first of [`OPTIONAL`] that the server is known to take.
    known: AtomicUsize,
}

impl<'a> Chat<'a> {
    pub fn new(settings: &'a Settings, server: &'a Server) -> Result<Chat<'a>, Error> {
        let key = |name: &String| {
            std::env::var(name).map_err(|_| Error::Server(server.model.clone(), format!("{name} is not set")))
        };
        let (url, key) = (settings.endpoint(server)?, server.key_variable.as_ref().map(key).transpose()?);
        // A proxy or a redirect would take the text to a host that nobody allowed.
        let client = hairyo_http::client()
            .proxy(None)
            .max_redirects(0)
            .max_idle_connections_per_host(settings.concurrency.get().into());
        let agent = client.timeout_global(Some(Duration::from_secs_f64(settings.timeout_seconds))).build().new_agent();
        Ok(Chat { settings, server, url, key, agent, known: AtomicUsize::new(0) })
    }

    fn failed(&self, cause: impl ToString) -> Error {
        Error::Server(
            format!("{} at {}", self.server.model, self.url.origin().ascii_serialization()),
            cause.to_string(),
        )
    }

    /// Asks for JSON that fits `schema`. An error is one that every later request would meet too.
    pub fn ask(&self, cache: &Cache, message: &str, schema: &Value, wants_confidence: bool) -> Result<Answer, Error> {
        let mut request = json!({
            "model": self.server.model,
            // Some models have no system role.
            "messages": [{ "role": "user", "content": message }],
            "temperature": 0,
            "max_tokens": if wants_confidence { 64 } else { 4096 },
            "response_format": { "type": "json_schema", "json_schema": { "name": "answer", "strict": true, "schema": schema } },
        });
        if wants_confidence {
            (request["logprobs"], request["top_logprobs"]) = (true.into(), 10.into());
        }
        self.server.options.iter().for_each(|(key, value)| request[key] = value.clone());
        let key = digest::of(request.to_string());
        if let Some(reply) = cache.get(&key) {
            return Ok(Ok(reply));
        }
        let mut tried = Vec::new();
        for (level, left_out) in OPTIONAL.iter().enumerate().skip(self.known.load(Relaxed)) {
            let mut request = request.clone();
            request.as_object_mut().expect("it is an object").retain(|key, _| !left_out.contains(&key.as_str()));
            if tried.contains(&request) {
                continue;
            }
            let Some(answer) = self.send(&request)? else {
                tried.push(request);
                continue;
            };
            // An empty reply is the server's fault more often than the model's, so the next run asks again.
            if let Some(reply) = answer.as_ref().ok().filter(|reply| !reply.content.is_empty()) {
                self.known.store(level, Relaxed);
                cache.put(key, reply.clone())?;
            }
            return Ok(answer);
        }
        Ok(Err("the server refused the request; the piece may be too long for it".into()))
    }

    /// Sends a request until it is answered or the retries are spent. Gives nothing if the server refuses it.
    fn send(&self, request: &Value) -> Result<Option<Answer>, Error> {
        let (body, mut wait) = (request.to_string(), Duration::from_secs_f64(self.settings.first_wait_seconds));
        for left in (0..=self.settings.retries).rev() {
            let mut post = self.agent.post(self.url.as_str()).header("Content-Type", "application/json");
            if let Some(key) = &self.key {
                post = post.header("Authorization", format!("Bearer {key}"));
            }
            // No message quotes the server's own, which may quote the document.
            let (cause, asked_wait) = match post.send(&body) {
                Ok(mut response) => match response.status().as_u16() {
                    200 => match response.body_mut().read_to_vec().ok().and_then(|body| reply(&body)) {
                        Some(reply) => return Ok(Some(Ok(reply))),
                        None => ("the server's response is cut short, or no chat completion".to_owned(), None),
                    },
                    400 | 413 | 422 | 501 => return Ok(None),
                    408 | 409 | 425 | 429 | 500.. => {
                        (format!("the server answered {}", response.status()), retry_after(&response))
                    }
                    _ => {
                        return Err(
                            self.failed(format!("it answered {}; check its `url`, `model` and key", response.status()))
                        );
                    }
                },
                Err(ureq::Error::Timeout(phase)) if phase != ureq::Timeout::Connect => {
                    ("the request timed out".to_owned(), None)
                }
                Err(error) if left == 0 => return Err(self.failed(format!("cannot reach it: {error}"))),
                Err(_) => (String::new(), None),
            };
            if left == 0 {
                return Ok(Some(Err(cause)));
            }
            std::thread::sleep(asked_wait.unwrap_or(wait).min(LONGEST_WAIT));
            wait = LONGEST_WAIT.min(2 * wait);
        }
        unreachable!("the last try returns")
    }
}

fn reply(body: &[u8]) -> Option<Reply> {
    // llama.cpp can write half of a character as a token.
    let completion: Value = serde_json::from_str(&String::from_utf8_lossy(body)).ok()?;
    let choice = completion["choices"].get(0)?;
    let yes = choice["logprobs"]["content"].as_array().and_then(|tokens| probability_of_yes(tokens));
    Some(Reply { content: choice.get("message")?["content"].as_str().unwrap_or_default().into(), yes })
}
