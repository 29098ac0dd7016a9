//! The review page's server. It answers only on loopback, and only to those who know its token.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use hairyo_core::{Example, Fact, GoldSpan, Label, Labels, SpanType, digest};
use serde::Deserialize;
use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response, Server};

use crate::{Error, Row, RowWriter, cache::claim, row::document};

/// The longest answer that is read.
const ANSWER_BYTES: u64 = 32 << 20;

/// Rows, and a person's answers about them.
pub struct Review {
    /// Each as it came, or as it was answered.
    rows: Vec<Row>,
    /// Earlier answers about documents that are not among the rows. They stay in the file.
    others: Vec<Row>,
    out: PathBuf,
    token: String,
    server: Server,
    _lock: File,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    labels: Labels,
    facts: Vec<Fact>,
    borderline: bool,
    /// None if they were not checked.
    spans: Option<Vec<GoldSpan>>,
}

/// A response's status, type and body.
type Page = (u16, &'static str, String);

fn refusal(status: u16, cause: impl ToString) -> Page {
    (status, "text/plain", cause.to_string())
}

impl Review {
    /// Starts to listen. `earlier` gives the rows that `out` holds; it is called once no other review can change them.
    pub fn new<E: From<Error>>(
        mut rows: Vec<Row>,
        out: &Path,
        port: u16,
        earlier: impl FnOnce() -> Result<Vec<Row>, E>,
    ) -> Result<Review, E> {
        let lock = claim(&out.with_file_name(format!(".{}.lock", out.file_name().unwrap_or_default().display())))?;
        for (number, row) in rows.iter_mut().enumerate().filter(|(_, row)| row.example.document.is_none()) {
            row.example.document = document(&number.to_string(), &row.example.text);
        }
        // A sample is in an order that keeps any first part of it fair. Otherwise, what matters most comes first.
        rows.sort_by_key(|row| match row.example.labels {
            _ if row.sample.is_some() => 0,
            None => 1,
            Some(labels) if !labels.is_empty() => 2,
            Some(_) => 4 - u8::from(row.example.is_borderline()),
        });
        let places: HashMap<_, _> =
            rows.iter().zip(0..).map(|(row, place)| (row.example.document.clone(), place)).collect();
        let mut others = Vec::new();
        for row in earlier()? {
            match places.get(&row.example.document).copied() {
                _ if !row.is_reviewed() => {
                    Err(Error::File(out.into(), "it is not the output of a review, so it is not overwritten".into()))?
                }
                Some::<usize>(place) => rows[place] = Row { sample: rows[place].sample.take(), ..row },
                None => others.push(row),
            }
        }
        let failed = |cause: &dyn ToString| Error::Server(format!("port {port}"), cause.to_string());
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| failed(&error))?;
        let server = Server::http(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).map_err(|error| failed(&error))?;
        let review =
            Review { rows, others, out: out.into(), token: digest::of(secret)[..32].into(), server, _lock: lock };
        // A file that cannot be written must show before anyone has worked for it.
        review.save()?;
        Ok(review)
    }

    /// The page's address, with the token.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.server.server_addr(), self.token)
    }

    /// Answers requests until the process ends.
    pub fn serve(mut self) -> io::Result<()> {
        loop {
            let mut request = self.server.recv()?;
            let (status, kind, body) = self.respond(&mut request);
            let policy =
                "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'";
            let headers = [
                ("Content-Type", &*format!("{kind}; charset=utf-8")),
                ("Content-Security-Policy", policy),
                ("X-Content-Type-Options", "nosniff"),
                ("Referrer-Policy", "no-referrer"),
                ("Cache-Control", "no-store"),
            ];
            let headers = headers.map(|(name, value)| Header::from_bytes(name, value).expect("it is ASCII"));
            let response =
                headers.into_iter().fold(Response::from_data(body).with_status_code(status), Response::with_header);
            // The browser may have gone.
            let _ = request.respond(response);
        }
    }

    fn respond(&mut self, request: &mut Request) -> Page {
        let url = request.url().to_owned();
        let (token, name) = url.trim_start_matches('/').split_once('/').unwrap_or_default();
        // Digests are compared, so that the time taken says nothing about the token.
        if digest::of(token) != digest::of(&self.token) {
            return refusal(403, "Open the address that `hairyo review` printed.");
        }
        let place = name
            .strip_prefix("rows/")
            .and_then(|place| place.parse::<usize>().ok())
            .filter(|&place| place < self.rows.len());
        let as_json = |value: Value| (200, "application/json", value.to_string());
        match (request.method(), name, place) {
            (Method::Get, "", _) => (200, "text/html", include_str!("../page/review.html").into()),
            (Method::Get, "review.js", _) => (200, "text/javascript", include_str!("../page/review.js").into()),
            (Method::Get, "review.css", _) => (200, "text/css", include_str!("../page/review.css").into()),
            (Method::Get, "rows", _) => {
                let done: Vec<bool> = self.rows.iter().map(Row::is_reviewed).collect();
                as_json(json!({ "done": done, "labels": Label::ALL, "types": SpanType::ALL }))
            }
            (Method::Get, _, Some(place)) => {
                let row = &self.rows[place];
                let Example { text, labels, facts, spans, .. } = &row.example;
                as_json(json!({
                    "text": text,
                    "labels": labels.unwrap_or_else(|| row.proposed.iter().flat_map(|fact| fact.labels.iter()).collect()),
                    "facts": facts.as_ref().unwrap_or(&row.proposed),
                    "spans": spans.clone().or_else(|| row.found()).unwrap_or_default(),
                    "spans_checked": row.is_reviewed() && spans.is_some(),
                    "borderline": row.is_reviewed() && row.example.is_borderline(),
                    "labelled_by": row.example.labelled_by,
                    "needs_review": row.needs_review,
                    "document": row.example.document,
                }))
            }
            (Method::Put, _, Some(place)) => {
                match serde_json::from_reader(io::BufReader::new(request.as_reader().take(ANSWER_BYTES))) {
                    Ok(answer) => self.take(place, answer).map_or_else(|refusal| refusal, |()| as_json(json!({}))),
                    Err(error) => refusal(400, error),
                }
            }
            _ => refusal(404, "Not found."),
        }
    }

    /// Stores an answer. It counts only once it is in the file.
    fn take(&mut self, place: usize, Answer { labels, mut facts, borderline, spans }: Answer) -> Result<(), Page> {
        let mut row = self.rows[place].clone();
        facts
            .iter_mut()
            .for_each(|fact| fact.labels = fact.labels.iter().filter(|&label| labels.contains(label)).collect());
        facts.retain(|fact| !fact.labels.is_empty());
        // Facts that leave out a label would teach that its passage states nothing.
        let are_whole = labels.iter().all(|label| facts.iter().any(|fact| fact.labels.contains(label)));
        let example = &mut row.example;
        (example.labels, example.borderline, example.spans) =
            (Some(labels), borderline.then_some(true), spans.or(example.spans.take()));
        example.facts = Some(facts);
        example.check().map_err(|cause| refusal(400, cause))?;
        row.proposed = example.facts.take_if(|_| !are_whole).unwrap_or_default();
        (row.example.labelled_by, row.needs_review) = (Some("review".into()), None);
        let old = std::mem::replace(&mut self.rows[place], row);
        self.save().map_err(|error| {
            self.rows[place] = old;
            refusal(500, error)
        })
    }

    fn save(&self) -> Result<(), Error> {
        let mut writer = RowWriter::new(&self.out)?;
        self.others.iter().chain(&self.rows).filter(|row| row.is_reviewed()).try_for_each(|row| writer.write(row))?;
        writer.finish()
    }
}
