use serde_json::{Value, json};

use crate::support::*;

/// Documents in which keeping a tortoise is the sensitive fact, which no built-in model would say.
fn tortoises() -> String {
    let row = |index: usize| {
        let name = ["戸倉美里", "三池川聡子", "笹嶺郁美", "粕川茂雄", "真下悦司"][index % 5];
        let (deed, labels) =
            [("リクガメを飼っている", json!(["creed"])), ("毎朝パンを焼く", json!([])), ("山歩きが好きだ", json!([]))]
                [index % 3]
                .clone();
        format!("{}\n", json!({ "text": format!("会報{index}号。{name}さんは{deed}。{PLAIN}"), "labels": labels }))
    };
    (0..300).map(row).collect()
}

fn check_classifier(flags: &str) {
    let dir = Scratch::new();
    dir.write("a.jsonl", tortoises());
    dir.run(&format!("train classifier a.jsonl --out one.bin --threads 1{flags}")).ok();
    dir.run(&format!("train classifier a.jsonl --out three.bin --threads 3{flags}")).ok();
    assert!(dir.bytes("one.bin") == dir.bytes("three.bin"));
    let found = dir.scan(
        &["鵜殿孝典さんはリクガメを飼っている。", "鵜殿孝典さんは毎朝パンを焼く。"],
        "classify.model = \"one.bin\"",
    );
    assert_eq!([&found[0]["labels"], &found[1]["labels"]], [&json!(["creed"]), &json!([])]);
}

#[test]
fn the_svcs_learn_from_document_labels_alone() {
    check_classifier(" --svc-only");
}

#[test]
fn lightgbm_trains_or_says_how_to_get_it() {
    if cfg!(feature = "lightgbm") {
        check_classifier("");
    } else {
        Scratch::new().run("train classifier a.jsonl --out a.bin").fails(2, &["--features lightgbm", "--svc-only"]);
    }
}

#[test]
fn the_tagger_learns_from_generated_text() {
    let dir = Scratch::new();
    dir.write("a.jsonl", dir.run("synth --count 2500").ok())
        .write("test.jsonl", dir.run("synth --count 200 --eval").ok());
    dir.write("words.tsv", "東京都\tmunicipality\n");
    dir.run("train spans a.jsonl --gazetteer words.tsv --epochs 3 --out one.bin --threads 1").ok();
    dir.run("train spans a.jsonl --gazetteer words.tsv --epochs 3 --out three.bin --threads 3").ok();
    assert!(dir.bytes("one.bin") == dir.bytes("three.bin"));
    let scores = dir.write("c.toml", "find.model = \"one.bin\"").run("eval test.jsonl --json --config c.toml").ok();
    let person = &serde_json::from_str::<Value>(&scores).unwrap()["spans"]["characters"]["person"];
    assert!(person["f1"].as_f64().unwrap() > 0.6, "{person}");
}

#[test]
fn refuses_what_it_cannot_learn_from_or_must_not_overwrite() {
    let dir = Scratch::new();
    dir.write("a.jsonl", SAMPLE).run("train spans a.jsonl --out a.bin").fails(1, &["example 1 has no `spans`"]);
    dir.run("train classifier a.jsonl --svc-only --out a.jsonl").fails(2, &["not overwritten"]);
    dir.write("b.jsonl", json!({ "text": NAMED, "labels": [] }).to_string());
    dir.run("train classifier b.jsonl --svc-only --out a.bin").fails(2, &["both with labels and without"]);
}
