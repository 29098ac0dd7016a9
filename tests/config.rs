use serde_json::json;

use crate::support::*;

fn actions(action: &str) -> String {
    include_str!("../configs/default.toml").replace("action = \"drop\"", &format!("action = \"{action}\""))
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let dir = Scratch::new();
    let cases: [(&str, &[&str]); 8] = [
        ("[find.thresholds]\npersn = 0.5", &["c.toml", "`persn`", "`person`", "find.thresholds"]),
        ("[classify.labels]\nmedical = { action = \"tag\" }", &["`medical`", "`medical_history`"]),
        ("[classify.labels]\nrace.threshold = 50", &["classify.labels.race.threshold", "between 0 and 1"]),
        ("[mask]\nenabled = \"no\"", &["mask.enabled"]),
        ("[mask", &["line 1"]),
        ("preset = \"slow\"", &["slow", "`fast`"]),
        ("[mask]\nkeep_lists = [\"none.txt\"]", &["none.txt"]),
        ("[find]\nmodel = \"c.toml\"", &["not a hairyo spans model"]),
    ];
    for (config, words) in cases {
        dir.write("a.jsonl", SAMPLE)
            .write("c.toml", config)
            .run("filter a.jsonl --out out --config c.toml")
            .fails(2, words);
    }
    dir.run("scan a.jsonl --config quick").fails(2, &["quick", "`default`, `fast`"]);
    assert!(!dir.path("out").exists());
}

#[test]
fn files_from_windows_are_read_and_paths_count_from_the_config() {
    let utf16 = |text: &str| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let dir = Scratch::new();
    dir.write("etc/c.toml", "\u{FEFF}preset = \"fast\"\r\n[mask]\r\nkeep_lists = [\"ours.txt\"]\r\n")
        .write("etc/ours.txt", utf16("戸倉 美里\r\n"));
    assert_eq!(dir.pipe("mask --config etc/c.toml", NAMED).ok(), MASKED.replace("[人名1]", "戸倉美里"));
}

#[test]
fn dropping_and_masking_can_each_be_turned_off() {
    let dir = Scratch::new();
    dir.write("a.jsonl", shard(&[NAMED, SENSITIVE]));
    dir.write("c.toml", "mask.enabled = false").run("filter a.jsonl --out out --config c.toml").ok();
    assert_eq!(dir.text("out/kept/a.jsonl"), shard(&[NAMED]));
    dir.write("c.toml", "classify.enabled = false").run("filter a.jsonl --out out --config c.toml").ok();
    assert_eq!(dir.text("out/kept/a.jsonl"), shard(&[MASKED, &SENSITIVE.replace("三池川聡子", "[人名1]")]));
}

#[test]
fn each_classifier_works_alone() {
    for mode in ["svc", "lightgbm", "cascade"] {
        let found = Scratch::new().scan(&[NAMED, SENSITIVE], &format!("classify.mode = \"{mode}\""));
        assert_eq!([&found[0]["drop"], &found[1]["drop"]], [false, true], "{mode}");
    }
}

#[test]
fn a_tag_keeps_the_document_and_lgbt_is_only_a_tag() {
    let dir = Scratch::new();
    let found = &dir.scan(&[SENSITIVE], &actions("tag"))[0];
    assert!(found["drop"] == false && found["labels"].as_array().unwrap().contains(&json!("medical_history")));
    let text = "俳優の戸倉健太さん（31）は、自身がゲイであることを公表した。";
    let found = &dir.scan(&[text], "")[0];
    assert_eq!((&found["drop"], &found["labels"]), (&json!(false), &json!(["lgbt"])));
    assert_eq!(dir.scan(&[text], "classify.labels.lgbt.action = \"drop\"")[0]["drop"], true);
}

#[test]
fn a_cut_saves_the_rest_of_an_article() {
    let dir = Scratch::new();
    dir.write("a.jsonl", shard(&[&format!("{NAMED}{SENSITIVE}{PLAIN}"), SENSITIVE])).write("c.toml", actions("cut"));
    dir.run("filter a.jsonl --out out --config c.toml").ok();
    assert_eq!(dir.text("out/kept/a.jsonl"), shard(&[&format!("{MASKED}{PLAIN}")]));
    assert_eq!((dir.counts(), &dir.report()["cut"]), ([2, 1, 1, 0], &json!(1)));
}
