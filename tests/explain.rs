use serde_json::{Value, json};

use crate::support::*;

#[test]
fn evidence_points_to_the_person_and_the_passage() {
    let text = format!("😀ｶﾞｲﾄﾞ\r\n{PLAIN}{SENSITIVE}{PLAIN}");
    let found = &Scratch::new().scan(&[&text], "")[0];
    let evidence =
        found["evidence"].as_array().unwrap().iter().find(|evidence| evidence["label"] == "medical_history").unwrap();
    assert_eq!([part(&text, &evidence["person"]), part(&text, &evidence["passage"])], ["三池川聡子", SENSITIVE]);
}

#[test]
fn explains_one_document_and_a_corpus() {
    let dir = Scratch::new();
    let one = dir.pipe("explain", SENSITIVE).ok();
    assert!(
        one.contains(&format!("⟦{SENSITIVE}⟧")) && one.contains("about 三池川聡子") && one.contains("trees"),
        "{one}"
    );
    dir.write("a.jsonl", shard(&[PLAIN, SENSITIVE]));
    assert_eq!(dir.run("explain a.jsonl --id 1").ok(), one);
    dir.run("explain a.jsonl --id 2").fails(2, &["`2`"]);
    let all = dir.run("explain a.jsonl --plot plot.svg").ok() + &dir.text("plot.svg");
    assert!(all.contains("<svg") && all.contains("SVC for medical_") && !all.contains("三池"), "{all}");
}

#[test]
fn eval_counts_each_stage_and_picks_a_threshold() {
    let rows = [(SENSITIVE, json!(["medical_history"])), (PLAIN, json!(["creed"])), (NAMED, json!(["non_scpi"]))];
    let dir = Scratch::new();
    dir.write(
        "a.jsonl",
        rows.map(|(text, labels)| format!("{}\n", json!({ "text": text, "labels": labels }))).concat(),
    );
    let scores: Value = serde_json::from_str(&dir.run("eval a.jsonl --json --recall 0.5").ok()).unwrap();
    let counts = |outcomes: &Value| ["hits", "misses", "false_alarms"].map(|key| outcomes[key].as_u64().unwrap());
    assert_eq!(counts(&scores["documents"]["prefilter"]), [1, 1, 1]);
    assert_eq!([&scores["documents"]["drop"], &scores["classifiers"]["svc"]].map(counts), [[1, 1, 0]; 2]);
    assert_eq!(scores["documents"]["label_macro_f1"], 0.5);
    assert_eq!(
        scores["thresholds"]["medical_history"]["threshold"],
        dir.scan(&[SENSITIVE], "")[0]["scores"]["medical_history"]
    );
    assert!(dir.run("eval a.jsonl --recall 0.9").ok().contains("drop: no threshold gives it"));
}
