//! From a run to its precision: `sample`, labels by `annotate` or `review`, and `report`.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use crate::{
    annotate::{mock, sensible},
    support::*,
};

const SAMPLE_FILE: &str = "out/private/sample.jsonl";
const ARRESTED: &str = "警視庁は14日、会社員の戸倉健太容疑者（34）を窃盗の疑いで逮捕した。";

/// By the mock's lights, three quarters of the drops are right, and nothing is missed.
fn run() -> Scratch {
    let dir = Scratch::new();
    for (name, texts) in [("a", [(PLAIN, 400), (SENSITIVE, 30)]), ("b", [(NAMED, 200), (ARRESTED, 10)])] {
        let texts: Vec<&str> = texts.iter().flat_map(|&(text, count)| vec![text; count]).collect();
        dir.write(&format!("in/{name}.jsonl"), shard(&texts) + "{\n");
    }
    dir.run("filter in --out out").fails(1, &[]);
    dir
}

#[test]
fn a_labelled_sample_gives_each_stages_figures() {
    let dir = run();
    assert!(
        dir.text("out/report.html").contains("precision not measured on this corpus")
            && dir.report()["precision"].is_null()
    );
    dir.run("sample out --size 60 --threads 1").ok();
    let smaller = dir.text(SAMPLE_FILE);
    dir.run("sample out --size 60 --seed 1").ok();
    assert_ne!(dir.text(SAMPLE_FILE), smaller);
    dir.run("sample out --size 150").ok();
    assert!(dir.text(SAMPLE_FILE).starts_with(&smaller) && dir.mode("out/private") == 0o700);
    dir.run(&format!("report out --labels {SAMPLE_FILE}")).fails(1, &["no row has labels"]);

    let is_about_names = |request: &Value| request["response_format"].to_string().contains("names");
    mock(&dir, "", move |request, _| {
        sensible(request).with_status_code(if is_about_names(request) { 500 } else { 200 })
    });
    dir.run(&format!("annotate {SAMPLE_FILE} --models models.toml --out annotated.jsonl"))
        .fails(1, &["no spans from large"]);
    let requests = mock(&dir, "", |request, _| sensible(request));
    dir.run(&format!("annotate {SAMPLE_FILE} --models models.toml --out annotated.jsonl")).ok();
    assert!(requests.lock().unwrap().iter().all(|request| request["model"] == "large"));
    let printed = dir.run("report out --labels annotated.jsonl").ok();
    assert!(
        printed.contains("150 of 640 documents") && printed.contains("cascade    0.75 (0.75 to 0.75)  1.00 ("),
        "{printed}"
    );
    let stages = &dir.report()["precision"]["stages"];
    assert_eq!([0, 4].map(|stage| stages[stage]["precision"]["value"].as_f64().unwrap()), [30.0 / 240.0, 1.0]);

    // The figures outlast the next run, but not a change of setup.
    dir.write("in/c.jsonl", shard(&[PLAIN])).run("filter in --out out").ok();
    let page = dir.text("out/report.html");
    assert!(dir.run("report out").ok().contains("not exactly those now"));
    assert!(page.contains("<polyline") && page.contains("drawn from 640 documents") && page.contains("invalid JSON"));
    assert!(page.is_ascii() && !page.contains("a.jsonl") && !dir.text("out/report.json").contains("a.jsonl"));
    dir.run("filter in --out out --config fast").fails(1, &[]);
    assert!(dir.text("out/report.html").contains("precision not measured on this corpus"));
    dir.run("sample out").fails(2, &["3 were filtered with another config"]);
    dir.run("filter in/c.jsonl --out other").ok();
    dir.run("report other --labels annotated.jsonl").fails(1, &["another folder"]);
}

#[test]
fn a_shard_whose_input_changed_is_not_sampled() {
    let dir = run();
    dir.write("in/a.jsonl", shard(&[PLAIN])).run("sample out").fails(0, &["1 lack", "wrote 210 documents"]);
}

#[test]
fn drift_marks_what_moved() {
    let dir = run();
    dir.run("filter in/a.jsonl --out later").fails(1, &[]);
    let printed = dir.run("report later --against out").ok();
    let is_marked = |rate: &str| printed.lines().find(|line| line.starts_with(rate)).unwrap().ends_with('*');
    assert_eq!(["name a person", "dropped", "phone masks"].map(is_marked), [true, false, true], "{printed}");
    assert!(dir.text("later/report.html").contains("Drift"));
}

struct Review(Child, String);

impl Review {
    fn start(dir: &Scratch) -> Review {
        let command = dir
            .command(&format!("review {SAMPLE_FILE} --out reviewed.jsonl"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut child = command.unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Review(child, url)
    }

    fn call(&self, path: &str, answer: Option<Value>) -> (u16, Value) {
        let (client, url) = (hairyo_http::client().proxy(None).build().new_agent(), format!("{}{path}", self.1));
        let response =
            answer.map_or_else(|| client.get(&url).call(), |answer| client.put(&url).send(answer.to_string()));
        let mut response = response.unwrap();
        (response.status().as_u16(), serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default())
    }
}

impl Drop for Review {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_review_saves_each_answer_at_once_and_feeds_the_other_commands() {
    let dir = run();
    dir.run("sample out --size 40").ok();
    let mut review = Review::start(&dir);
    assert!(review.1.starts_with("http://127.0.0.1:"));
    dir.run(&format!("review {SAMPLE_FILE} --out reviewed.jsonl")).fails(75, &["another run"]);
    for place in 0..30 {
        let row = review.call(&format!("rows/{place}"), None).1;
        let answer =
            json!({ "labels": row["labels"], "facts": row["facts"], "borderline": false, "spans": row["spans"] });
        assert_eq!(review.call(&format!("rows/{place}"), Some(answer)).0, 200);
        assert_eq!(parse(&dir.text("reviewed.jsonl")).len(), place + 1);
    }
    let outside = json!({ "labels": [], "facts": [], "borderline": false, "spans": [{ "start": 0, "end": 999, "type": "person" }] });
    assert_eq!([review.call("rows/30", Some(outside)).0, review.call("rows/40", None).0], [400, 404]);
    review.1.insert(review.1.len() - 1, '0');
    assert_eq!([review.call("rows/0", None).0, review.call("", None).0], [403, 403]);
    drop(review);

    let done = Review::start(&dir).call("rows", None).1;
    assert_eq!(
        (done["done"].as_array().unwrap().iter().filter(|&done| done == true).count(), dir.mode("reviewed.jsonl")),
        (30, 0o600)
    );
    assert!(
        dir.run(&format!("report out --labels {SAMPLE_FILE} reviewed.jsonl {SAMPLE_FILE}"))
            .ok()
            .contains("30 of them by review")
    );
    assert!(dir.run(&format!("eval {SAMPLE_FILE} reviewed.jsonl")).ok().starts_with("30 examples"));
    dir.run("train classifier reviewed.jsonl --svc-only --out classifier.bin").ok();
    dir.write("other.jsonl", shard(&[PLAIN]))
        .run(&format!("review {SAMPLE_FILE} --out other.jsonl"))
        .fails(2, &["not overwritten"]);
}
