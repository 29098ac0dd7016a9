use std::io::Read;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn drops_masks_and_accounts_for_the_sample() {
    let dir = Scratch::new();
    dir.write("sample.parquet", SAMPLE_PARQUET).run("filter sample.parquet --out out").ok();
    assert_eq!(dir.counts(), [10, 8, 2, 0]);
    assert_eq!(dir.list("out/kept"), ["out/kept/sample.parquet"]);
    let kept = dir.table("out/kept/sample.parquet");
    let ids: Vec<_> = kept.iter().map(|row| row["id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["recipe", "shop", "explainer", "history", "mail", "film", "diary", "english"]);
    let shop = "[会社1]の店長、[人名1]です。新作のご予約は [電話1] か [メール1] まで、[人名2]あてにどうぞ。\n〒[郵便番号1] [住所1]";
    assert_eq!(kept[1], json!({ "id": "shop", "url": "https://example.com/shop", "text": shop }));
    assert!(kept[3]["text"].as_str().unwrap().starts_with("織田信長は"));

    let audit = dir.table(&dir.list("out/audit")[0]);
    assert_eq!(
        (audit.len(), &audit[2]["decision"], &audit[2]["id"], &audit[2]["row"]),
        (10, &json!("dropped"), &json!("illness"), &json!(2))
    );
    let stages = &dir.report()["stages"];
    assert_eq!(stages["prefilter"]["documents_out"], stages["classify"]["documents_in"]);
    let written: usize = kept.iter().map(|row| row["text"].as_str().unwrap().chars().count()).sum();
    assert_eq!(stages["mask"]["characters_out"], written);
}

#[test]
fn every_format_gives_the_same_rows_in_its_own_form() {
    let dir = Scratch::new();
    dir.write("in/a.jsonl", SAMPLE).write("in/deep/b.json.gz", gzip(SAMPLE)).write("in/d.parquet", SAMPLE_PARQUET);
    dir.write("in/c.jsonl.zst", zstd::encode_all(SAMPLE.as_bytes(), 3).unwrap()).write("in/_SUCCESS", "");
    dir.write("in/windows.JSONL", format!("\u{FEFF}{}\r\n", SAMPLE.replace('\n', "\r\n")))
        .run("filter in --out out")
        .ok();

    let (plain, mut unzipped) = (dir.text("out/kept/a.jsonl"), String::new());
    flate2::read::GzDecoder::new(&dir.bytes("out/kept/deep/b.json.gz")[..]).read_to_string(&mut unzipped).unwrap();
    assert_eq!(unzipped, plain);
    assert_eq!(zstd::decode_all(&dir.bytes("out/kept/c.jsonl.zst")[..]).unwrap(), plain.as_bytes());
    assert_eq!(dir.table("out/kept/d.parquet"), parse(&plain));
    assert_eq!(dir.text("out/kept/windows.JSONL"), plain);
    assert_eq!(dir.counts(), [50, 40, 10, 0]);
}

#[test]
fn other_fields_stay_byte_for_byte() {
    let line = |text: &str| {
        format!(r#"{{"n": 123456789012345678901234567890, "page" : {{"body":"{text}","x":1.50}}, "e":"\u3042"}}"#)
            + "\n"
    };
    let null = "{\"page\":{\"body\":null}}\n";
    let dir = Scratch::new();
    dir.write("a.jsonl", line(NAMED) + null).run("filter a.jsonl --out out --text-field page.body").ok();
    assert_eq!(dir.text("out/kept/a.jsonl"), line(MASKED) + null);
}

#[test]
fn the_output_does_not_depend_on_threads_or_neighbours() {
    let dir = Scratch::new();
    let generated = dir.run("synth --count 20000 --eval").ok() + SAMPLE;
    assert!(generated.len() > 4 << 20, "it must fill several batches");
    dir.write("a.jsonl", &generated).write("sample.jsonl", SAMPLE);
    dir.run("filter a.jsonl sample.jsonl --out out --threads 1").ok();
    dir.run("filter a.jsonl sample.jsonl --out three --threads 3").ok();
    for path in [dir.list("out/kept"), dir.list("out/audit")].concat() {
        assert!(dir.bytes(&path) == dir.bytes(&path.replacen("out", "three", 1)), "{path}");
    }
    assert!(dir.text("out/kept/a.jsonl").ends_with(&dir.text("out/kept/sample.jsonl")));
}

#[test]
fn filter_replaces_exactly_what_scan_calls_masked() {
    let dir = Scratch::new();
    let input = dir.run("synth --count 300 --eval").ok() + SAMPLE;
    dir.write("a.jsonl", &input)
        .write("c.toml", include_str!("../configs/default.toml").replace("= \"placeholder\"", "= \"remove\""));
    dir.run("filter a.jsonl --out out --config c.toml").ok();
    let rest = |(row, found): (Value, Value)| {
        let spans = found["spans"].as_array().unwrap().iter().filter(|span| span["masked"] == true);
        let hidden: Vec<u64> =
            spans.flat_map(|span| span["start"].as_u64().unwrap()..span["end"].as_u64().unwrap()).collect();
        let chars = row["text"].as_str().unwrap().chars().zip(0..).filter(|(_, at)| !hidden.contains(at));
        (found["drop"] == false).then(|| json!(chars.map(|(c, _)| c).collect::<String>()))
    };
    let expected: Vec<_> =
        parse(&input).into_iter().zip(parse(&dir.run("scan a.jsonl --config c.toml").ok())).filter_map(rest).collect();
    assert_eq!(
        parse(&dir.text("out/kept/a.jsonl")).iter().map(|row| row["text"].clone()).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn personal_text_is_written_only_when_asked_and_then_privately() {
    let dir = Scratch::new();
    let run = dir.write("a.jsonl", shard(&[NAMED, SENSITIVE, NAMED])).run("filter a.jsonl --out out");
    assert!(run.log.is_ascii() && dir.text("out/report.html").is_ascii() && dir.text("out/report.json").is_ascii());
    assert!(!dir.path("out/private").exists());
    let audit = serde_json::to_string(&dir.table(&dir.list("out/audit")[0])).unwrap();
    assert!(audit.is_ascii() && !audit.contains("lgbt"));

    dir.run("filter a.jsonl --out out --save mappings,dropped,most-masked").ok();
    let mappings = dir.text(&dir.list("out/private/mappings")[0]);
    assert_eq!(
        dir.write("m.json", mappings.lines().nth(1).unwrap()).pipe("restore --mapping m.json", MASKED).ok(),
        NAMED
    );
    assert_eq!(parse(&dir.text(&dir.list("out/private/dropped")[0]))[0]["text"], SENSITIVE);
    assert_eq!(
        parse(&dir.text("out/private/most-masked.jsonl")),
        [json!({ "text": "戸倉美里", "type": "person", "count": 2 })]
    );
    assert_eq!(["out/audit", "out/private"].map(|folder| dir.mode(folder)), [0o700; 2]);
}

#[test]
fn the_report_counts_each_shard_of_the_folder_once() {
    let dir = Scratch::new();
    dir.write("a.jsonl", shard(&[PLAIN, SENSITIVE])).write("b.jsonl", shard(&[PLAIN])).write("empty.jsonl", "");
    for input in ["a.jsonl", "b.jsonl empty.jsonl", "a.jsonl"] {
        dir.run(&format!("filter {input} --out out")).ok();
    }
    assert_eq!((dir.counts(), &dir.report()["shards"]), ([3, 2, 1, 0], &json!(3)));
}
