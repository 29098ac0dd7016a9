use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use serde_json::{Value, json};
use tiny_http::Response;

use crate::support::*;

const FILES: [&str; 5] = [
    "rl_agent_config.json",
    "model.safetensors",
    "encoder/config.json",
    "tokenizer/tokenizer.json",
    "tokenizer/tokenizer_config.json",
];
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/laya");
const PROBE: &str = include_str!("../data/probe.jsonl");
const UNPROBED: &str = "preset = \"mmbert\"\n[judge]\nmodel = \"seeded\"\nprobe = false\n";

/// A scratch folder with a copy of the seeded checkpoint, whose answers are noise.
fn seeded() -> Scratch {
    let dir = Scratch::new();
    for file in FILES {
        dir.write(&format!("seeded/{file}"), fs::read(format!("{FIXTURES}/mmbert/{file}")).unwrap());
    }
    dir.write("probe.jsonl", PROBE).write("unprobed.toml", UNPROBED);
    dir
}

fn texts() -> Vec<String> {
    parse(PROBE).iter().map(|row| row["text"].as_str().unwrap().to_owned()).collect()
}

/// One less coverage, plus the share masked wrongly.
fn errors(dir: &Scratch, arguments: &str) -> f64 {
    let scores: Value = serde_json::from_str(&dir.run(&format!("eval --json {arguments}")).ok()).unwrap();
    1.0 - scores["spans"]["coverage"].as_f64().unwrap() + scores["spans"]["over_masked"].as_f64().unwrap()
}

/// The probe is too small to rank the two. docs/accuracy.md does that; this guards against a broken model file.
#[test]
fn the_built_in_judge_is_better_calibrated_than_the_tagger() {
    let dir = seeded();
    let [tagger, judge] = ["judge.kind = \"none\"", ""].map(|config| {
        let scores = dir.write("c.toml", config).run("eval probe.jsonl --json --config c.toml").ok();
        serde_json::from_str::<Value>(&scores).unwrap()["calibration_error"].as_f64().unwrap()
    });
    assert!(judge < tagger, "{judge} {tagger}");
}

#[test]
fn a_documents_result_does_not_depend_on_its_neighbours() {
    let (dir, texts) = (seeded(), texts());
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    for config in ["judge.band = [0, 1]".to_owned(), format!("{UNPROBED}band = [0, 1]\ntau = 1")] {
        let together = dir.scan(&texts, &config);
        for index in [0, 7, 21, 39] {
            assert_eq!(dir.scan(&texts[index..=index], &config)[0]["spans"], together[index]["spans"]);
        }
    }
}

#[test]
fn only_spans_in_the_band_are_judged_and_tau_decides_them() {
    let dir = seeded();
    let masked =
        |config: &str| dir.write("c.toml", format!("{UNPROBED}{config}")).pipe("mask --config c.toml", NAMED).ok();
    assert_eq!(masked("tau = 0"), MASKED);
    assert_eq!(masked("tau = 0\nband = [0, 1]"), "店長の戸倉美里さんに電話（[電話1]）で聞きました。");
}

#[test]
fn the_gate_shows_in_scan_and_changes_nothing_else() {
    let (dir, long) = (seeded(), NAMED.repeat(30));
    let mut gated = dir.scan(&[NAMED, &long, ""], &format!("{UNPROBED}gate = true"));
    for found in &mut gated {
        assert!((0.0..=1.0).contains(&found.as_object_mut().unwrap().remove("gate").unwrap().as_f64().unwrap()));
    }
    assert_eq!(gated, dir.scan(&[NAMED, &long, ""], UNPROBED));
    dir.write("c.toml", "judge.gate = true").run("mask --config c.toml").fails(2, &["`judge.gate` needs"]);
}

#[test]
fn a_checkpoint_that_fails_the_probe_filters_nothing() {
    let dir = seeded();
    dir.run("filter probe.jsonl --out out --config mmbert --judge seeded")
        .fails(2, &["the tagger alone", "probe = false"]);
    assert!(!dir.path("out").exists());
    dir.run("filter probe.jsonl --out out --config unprobed.toml").ok();
    assert_eq!(dir.counts()[0], 40);
}

#[test]
fn a_wrong_or_cut_checkpoint_is_named() {
    let edited = |file: &str, edit: &dyn Fn(&mut Value), words: &[&str]| {
        let (dir, file) = (seeded(), format!("seeded/{file}"));
        let mut value = serde_json::from_slice(&dir.bytes(&file)).unwrap();
        edit(&mut value);
        dir.write(&file, value.to_string()).run("mask --config unprobed.toml").fails(2, words);
    };
    let [settings, weights, config, _, tokens] = FILES;
    edited(
        config,
        &|config| config["intermediate_size"] = json!(64),
        &[weights, "`encoder.layers.0.mlp.Wi.weight`", "[144, 128]"],
    );
    edited(config, &|config| config["rope_scaling"] = json!({ "factor": 2 }), &[config, "rope_scaling"]);
    edited(config, &|config| config["vocab_size"] = json!(100), &["tokenizer.json", "100 embeddings"]);
    edited(
        settings,
        &|settings| settings["head_layers"] = json!(3),
        &[weights, "`head.layers.2.norm1.weight` is missing"],
    );
    edited(settings, &|settings| settings["head_layers"] = json!(1), &[weights, "`head.layers.1.", "not part"]);
    edited(settings, &|settings| settings["option_layout"] = json!("parallel"), &[settings, "option_layout"]);
    edited(settings, &|settings| settings["max_len"] = json!(20), &["no room for a span"]);
    edited(tokens, &|tokens| tokens["cls_token"] = json!("[CLS]"), &[tokens, "`cls_token`"]);
    for file in FILES {
        let (dir, path) = (seeded(), format!("seeded/{file}"));
        let bytes = dir.bytes(&path);
        for length in [0, 9, bytes.len() / 2] {
            dir.write(&path, &bytes[..length]).run("mask --config unprobed.toml").fails(2, &[file]);
        }
    }
    let dir = seeded();
    let mut bytes = dir.bytes("seeded/model.safetensors");
    dir.write("seeded/model.safetensors", &bytes[..bytes.len() - 1]);
    dir.run("mask --config unprobed.toml").fails(2, &["cut", "`type_emb.weight`"]);
    bytes.last_chunk_mut::<2>().unwrap().copy_from_slice(&[0x00, 0x7E]);
    dir.write("seeded/model.safetensors", bytes)
        .run("mask --config unprobed.toml")
        .fails(2, &["`type_emb.weight`", "finite"]);
}

#[test]
fn says_what_is_missing_from_the_command() {
    let dir = seeded();
    dir.run("mask --config mmbert").fails(2, &["--judge"]);
    dir.run("mask --judge seeded").fails(2, &["`mmbert`"]);
    dir.run("mask --config mmbert --judge ./nowhere").fails(2, &["no such folder"]);
    dir.run(&format!("mask --config mmbert --judge {FIXTURES}/encoder")).fails(2, &["train judge --from"]);
    dir.write("c.toml", "judge.band = [0.9, 0.1]").run("mask --config c.toml").fails(2, &["`judge.band`"]);
    if cfg!(feature = "ndarray") {
        assert_eq!(dir.run("scan probe.jsonl --device ndarray").ok(), dir.run("scan probe.jsonl").ok());
    } else {
        dir.run("mask --device ndarray").fails(2, &["--features ndarray"]);
    }
}

#[test]
fn a_hub_id_is_fetched_once() {
    static REQUESTS: AtomicUsize = AtomicUsize::new(0);
    let hub = serve(|request| {
        REQUESTS.fetch_add(1, Relaxed);
        let file =
            request.url().strip_prefix("/owner/name/resolve/v1/").map(|file| fs::read(format!("{FIXTURES}/{file}")));
        let _ = match file {
            Some(Ok(bytes)) => request.respond(Response::from_data(bytes)),
            other => request.respond(Response::empty(if other.is_some() { 404 } else { 401 })),
        };
    });
    let mut dir = seeded();
    dir.1 = vec![("HF_ENDPOINT", hub), ("HF_HOME", "cache".into()), ("NO_PROXY", "*".into())];
    let scan = |judge: &str| dir.run(&format!("scan probe.jsonl --config unprobed.toml --judge {judge}"));
    assert_eq!(scan("owner/name/mmbert@v1").ok(), scan("seeded").ok());
    REQUESTS.store(0, Relaxed);
    scan("owner/name/mmbert@v1").ok();
    assert_eq!(REQUESTS.load(Relaxed), 0);
    scan("owner/other").fails(2, &["owner/other", "401", "HF_TOKEN"]);
}

#[test]
fn questions_are_data_beside_the_checkpoint() {
    let dir = seeded();
    let config = format!("{UNPROBED}band = [0, 1]\ntau = 1\n[find.thresholds]\nperson = 0\ncompany = 0");
    let built_in = dir.scan(&[NAMED], &config);
    let criteria = json!({ "人": "人の名前", "company": null, "place": "", "other": "それ以外" });
    let mut questions = json!({ "version": 1, "context": 500, "state": { "文": "{text}" },
        "span": { "type": "choice", "instructions": "{span}とは", "criteria": criteria } });
    dir.write("seeded/hairyo_questions.json", questions.to_string());
    dir.run("mask --config unprobed.toml").fails(2, &["hairyo_questions.json", "`人`"]);
    questions["types"] = json!({ "人": "person" });
    dir.write("seeded/hairyo_questions.json", format!("\u{FEFF}{questions}"));
    assert_ne!(dir.scan(&[NAMED], &config), built_in);
}

/// The probe's texts under many numbers, labelled so that only words in katakana are names.
fn katakana_names() -> String {
    let row = |(index, text): (usize, &String)| {
        let text = format!("{index}。{text}");
        let places = text.chars().enumerate().filter(|(_, c)| ('ァ'..='ー').contains(c));
        let spans: Vec<_> = places.map(|(at, _)| json!({ "start": at, "end": at + 1, "type": "person" })).collect();
        format!("{}\n", json!({ "text": text, "spans": spans }))
    };
    texts().iter().cycle().take(400).enumerate().map(row).collect()
}

/// Trains at once on one thread, and in two goes on three. Gives the accuracy before and after.
fn train_twice(dir: &Scratch, flags: &str, file: &str) -> [f64; 2] {
    dir.write("a.jsonl", katakana_names());
    let train = |more: &str| dir.run(&format!("train judge a.jsonl {flags} {more}"));
    let log = train("--out one --threads 1").fails(0, &["held-out"]).log;
    train("--out two --threads 3 --stop-after 7").fails(0, &["two.state"]);
    assert!(!dir.path("two").exists());
    dir.write("b.jsonl", katakana_names() + PROBE);
    dir.run(&format!("train judge b.jsonl {flags} --out two")).fails(2, &["two.state", "other examples"]);
    train("--out two --threads 3").fails(0, &["7 of "]);
    assert!(dir.bytes(&format!("one{file}")) == dir.bytes(&format!("two{file}")) && !dir.path("two.state").exists());
    [" before", " after"].map(|word| log.split(word).next().unwrap().rsplit(' ').next().unwrap().parse().unwrap())
}

#[test]
fn a_compact_judge_learns_and_a_stop_changes_nothing() {
    let dir = seeded();
    let [before, after] = train_twice(&dir, "--epochs 20", "");
    assert!(after > 0.9 && after > before + 0.2, "{before} {after}");
    assert!(errors(&dir, "a.jsonl --judge one") < errors(&dir, "a.jsonl"));
    dir.write("probed.toml", "judge.probe = true")
        .run("train judge probe.jsonl --from built-in --epochs 40 --out probed")
        .ok();
    dir.run("mask --config probed.toml --judge probed").ok();
    dir.write("few.jsonl", PROBE.lines().next().unwrap());
    dir.run("train judge few.jsonl --from built-in --out few").fails(1, &["proposes only"]);
}

#[test]
fn a_bare_encoder_becomes_a_checkpoint_and_a_stop_changes_nothing() {
    let dir = seeded();
    let flags = format!("--from {FIXTURES}/encoder --learning-rate 1e-3 --epochs 2");
    let [before, after] = train_twice(&dir, &flags, "/model.safetensors");
    assert!(after > before + 0.1, "{before} {after}");
    dir.run("scan probe.jsonl --config unprobed.toml --judge one").ok();
    dir.run(&format!("train judge a.jsonl {flags} --out one/")).fails(2, &["it exists"]);
    // It never learned the gate.
    dir.write("c.toml", format!("{UNPROBED}gate = true")).run("mask --config c.toml --judge one").fails(2, &["`gate`"]);
    dir.write("gate.toml", "judge.gate = true")
        .run("train judge probe.jsonl --from seeded --config gate.toml --out gated")
        .ok();
    assert!(dir.run("scan probe.jsonl --config c.toml --judge gated").ok().contains("\"gate\":"));
}
