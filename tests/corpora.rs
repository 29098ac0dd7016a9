//! The shapes in which corpora come.

use std::io::Read;

use serde_json::{Value, json};

use crate::support::*;

const URL: &str = "https://example.jp/a";

/// Filters one file, and gives the text of what was kept.
fn filtered(name: &str, bytes: impl AsRef<[u8]>, config: &str) -> String {
    let dir = Scratch::new();
    dir.write(&format!("in/{name}"), bytes).write("c.toml", config).run("filter in --out out --config c.toml").ok();
    unpacked(&dir.bytes(&dir.list("out/kept")[0]))
}

fn unpacked(bytes: &[u8]) -> String {
    let mut text = String::new();
    match bytes {
        [0x1F, ..] => flate2::read::GzDecoder::new(bytes).read_to_string(&mut text),
        [0x28, ..] => zstd::Decoder::new(bytes).unwrap().read_to_string(&mut text),
        _ => { bytes }.read_to_string(&mut text),
    }
    .unwrap();
    text
}

/// A file's name, and its record for a text.
fn shapes(text: &str) -> [(&'static str, Value); 5] {
    let headers = json!({ "warc-target-uri": URL, "warc-record-id": "<urn:uuid:1>", "content-length": "9" });
    [
        ("CC-MAIN-2023-40.jsonl.gz", json!({ "text": text, "meta": { "url": URL } })),
        (
            "c4-ja.tfrecord-00000-of-01024.json.gz",
            json!({ "text": text, "timestamp": "2020-01-01T00:00:00Z", "url": URL }),
        ),
        (
            "ja_meta_part_1.jsonl.zstd",
            json!({ "content": text, "warc_headers": headers, "metadata": { "categories": null } }),
        ),
        (
            "10_1.JSONL.ZST",
            json!({ "u": URL, "lang": ["jpn_Jpan"], "text": text, "id": "a", "xml": format!("<p>{text}</p>") }),
        ),
        ("dolma.jsonl", json!({ "id": "a", "text": text, "source": "web", "metadata": { "url": URL } })),
    ]
}

#[test]
fn each_corpus_is_read_and_blocked_with_no_flags() {
    for (((name, named), (_, masked)), (_, sensitive)) in
        shapes(NAMED).into_iter().zip(shapes(MASKED)).zip(shapes(SENSITIVE))
    {
        // Files are joined with cat.
        let parts = [&named, &sensitive, &named].map(|row| format!("{row}\n")).map(|line| match name {
            _ if name.ends_with("gz") => gzip(line),
            _ if name.ends_with("jsonl") => line.into(),
            _ => zstd::encode_all(line.as_bytes(), 1).unwrap(),
        });
        assert_eq!(parse(&filtered(name, parts.concat(), "")), [masked.clone(), masked], "{name}");
        let dir = Scratch::new();
        dir.write(name, parts.concat()).write("list.txt", "example.jp");
        dir.run(&format!("filter {name} --out out --block-list list.txt")).ok();
        assert_eq!((dir.counts(), &dir.report()["blocked"]), ([3, 0, 3, 0], &json!(3)), "{name}");
    }
}

#[test]
fn what_lies_beside_the_shards_is_passed_over() {
    let dir = Scratch::new();
    for name in [
        "_SUCCESS",
        ".part-0.crc",
        "_temporary/0.jsonl",
        "checksum.sha256",
        "dataset_info.json",
        "attributes/a/0.jsonl",
    ] {
        dir.write(&format!("in/{name}"), "{\"id\":1}");
    }
    std::os::unix::fs::symlink("nowhere", dir.path("in/link.jsonl")).unwrap();
    dir.write("in/documents/language=ja/0.jsonl", shard(&[PLAIN])).run("filter in --out out").ok();
    assert_eq!((dir.list("out/kept"), dir.counts()), (vec!["out/kept/documents".into()], [1, 1, 0, 0]));
}

#[test]
fn a_long_zstd_window_is_read() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(31).unwrap();
    std::io::Write::write_all(&mut encoder, shard(&[NAMED]).as_bytes()).unwrap();
    assert_eq!(filtered("a.jsonl.zst", encoder.finish().unwrap(), ""), shard(&[MASKED]));
}

#[test]
fn what_python_writes_costs_no_record_and_stays() {
    let lines = |text: &str| {
        [
            format!(r#"{{"id":NaN,"text":"{text}","score":[NaN,Infinity,-Infinity,1e999],"note":"NaN \" Infinity"}}"#),
            format!(r#"{{"id":7,"text":"\ud83d{text}{}\udc00","\ud800":"\udfff{text}"}}"#, "\u{FFFD}\u{2028}"),
            r#"{"id":7,"text":NaN}"#.to_owned(),
            format!(r#"{{"text":"{text}","deep":{}"{text}"{}}}"#, "[".repeat(100_000), "]".repeat(100_000)),
        ]
        .join("\n")
            + "\n"
    };
    assert!(filtered("a.jsonl", lines(NAMED), "") == lines(MASKED));
    let found = parse(&Scratch::new().pipe("scan -", lines(NAMED)).ok());
    assert_eq!([&found[0]["spans"][0]["start"], &found[1]["spans"][0]["start"]], [3, 4]);
}

#[test]
fn other_encodings_and_compressions_are_named() {
    let utf16: Vec<u8> = format!("\u{FEFF}{}", shard(&[NAMED])).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(filtered("a.jsonl", utf16, ""), shard(&[MASKED]));
    assert_eq!(filtered("a.jsonl", format!("\u{FEFF}{}", shard(&[NAMED])).repeat(2), ""), shard(&[MASKED]).repeat(2));
    let dir = Scratch::new();
    dir.write("a.jsonl", b"{\"text\":\"\xA4\xA2\"}").run("filter a.jsonl --out out").fails(1, &["not UTF-8", "iconv"]);
    dir.write("b.jsonl", b"\xFD7zXZ\0\0").run("filter b.jsonl --out out").fails(1, &["compressed with xz"]);
}

#[test]
fn no_other_field_gives_away_what_was_masked() {
    let row = |[name, phone, handle]: [&str; 3]| {
        json!({
            "id": "戸倉美里",
            "title": format!("{name}の店"),
            "url": format!("https://example.com/{}/戸倉美里", handle.trim_start_matches('@')),
            "text": format!("店長の{name}さんに電話（{phone}）で聞きました。Twitterは {handle} です。"),
            "deep": [{ name: [phone, 1, "そのまま"] }],
        })
    };
    let (input, mut masked) =
        (row(["戸倉美里", "03-0000-1234", "@tokura_m"]), row(["[人名1]", "[電話1]", "[アカウント1]"]));
    assert_eq!(parse(&filtered("a.jsonl", input.to_string(), "")), [masked.clone()]);
    masked["url"] = json!("https://example.com");
    let plain = |url: &str| json!({ "text": PLAIN, "links": [url] });
    let kept = filtered("a.jsonl", format!("{input}\n{}", plain(URL)), "mask.urls = \"host\"");
    assert_eq!(parse(&kept), [masked, plain("https://example.jp")]);
}

#[test]
fn a_passage_that_is_cut_is_cut_from_its_copies() {
    let text = format!("{PLAIN}\n{SENSITIVE}\n{PLAIN}");
    let config = "[classify.labels]\nmedical_history.action = \"cut\"\nmedical_treatment.action = \"cut\"\ndiagnostic_information.action = \"cut\"";
    let kept = filtered(
        "a.jsonl",
        json!({ "text": text, "xml": text.replace('\n', "<lb/>"), "title": "三池川聡子" }).to_string(),
        config,
    );
    assert!(kept.matches(PLAIN).count() == 4 && !kept.contains("胃がん") && !kept.contains("三池川"), "{kept}");
}

fn wet(kind: &str, language: Option<&str>, body: &[u8]) -> Vec<u8> {
    let language = language.map(|codes| format!("WARC-Identified-Content-Language: {codes}\r\n")).unwrap_or_default();
    let headers = format!(
        "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {URL}\r\nWARC-Date: 2026-01-01T00:00:00Z\r\n\
         WARC-Record-ID: <urn:uuid:1>\r\n{language}Content-Length: {}\r\n\r\n",
        body.len()
    );
    gzip([headers.as_bytes(), body, b"\r\n\r\n"].concat())
}

#[test]
fn the_japanese_pages_of_a_wet_file_become_json_lines() {
    let trap = format!("{PLAIN}\n\nWARC/1.0\r\n\r\n");
    let records = [
        wet("warcinfo", None, b"software: test\r\n"),
        wet("conversion", Some("jpn,eng"), NAMED.as_bytes()),
        wet("conversion", Some("eng"), b"Hello"),
        wet("conversion", None, "你好，世界".as_bytes()),
        wet("conversion", None, &[trap.as_bytes(), b"\xE3\x81"].concat()),
        wet("conversion", Some("jpn"), SENSITIVE.as_bytes()),
        wet("conversion", Some("jpn"), b"\x82\xA0"),
    ];
    let dir = Scratch::new();
    dir.write("in/CC-0.warc.wet.gz", records.concat()).run("filter in --out out").fails(1, &["record 7", "not UTF-8"]);
    let kept = parse(&unpacked(&dir.bytes("out/kept/CC-0.jsonl.gz")));
    let first = json!({ "id": "<urn:uuid:1>", "url": URL, "date": "2026-01-01T00:00:00Z", "language": "jpn,eng", "text": MASKED });
    assert_eq!((&kept[0], &kept[1]["text"], dir.counts()), (&first, &json!(trap), [4, 2, 1, 1]));
    let whole = unpacked(&records[1]);
    dir.write("cut.wet", &whole.as_bytes()[..whole.len() - 9])
        .run("filter cut.wet --out out")
        .fails(1, &["record 1", "cut"]);
    dir.write("a.wet", wet("response", None, b"HTTP")).run("filter a.wet --out out").fails(1, &["WARC file"]);
    assert_eq!(dir.list("out/kept").len(), 1);
}

#[test]
fn standard_input_and_output_take_one_shard() {
    let dir = Scratch::new();
    assert_eq!(dir.pipe("filter - --out -", shard(&[NAMED, PLAIN])).ok(), shard(&[MASKED, PLAIN]));
    assert_eq!(dir.write("a.jsonl", shard(&[NAMED])).run("filter a.jsonl --out -").ok(), shard(&[MASKED]));
    assert!(!dir.path("-").exists());
    for input in [SAMPLE_PARQUET, &gzip(SAMPLE), SAMPLE_PARQUET] {
        dir.pipe("filter - --out out", input).ok();
    }
    let kept = dir.list("out/kept");
    assert!(kept.iter().any(|name| name.ends_with(".parquet")) && kept.iter().any(|name| name.ends_with(".jsonl.gz")));
    assert_eq!((dir.counts(), dir.list("out/.tmp").len()), ([20, 16, 4, 0], 0));
    dir.pipe("filter - --out out", "{\n").fails(1, &["standard input: line 1"]);
    dir.pipe("filter - --out out", &SAMPLE_PARQUET[..99]).fails(1, &["standard input: no output"]);
    assert_eq!(dir.report()["failed_shards"], json!({}));
    assert_eq!(dir.shell("cat out/kept/*.parquet | $HAIRYO scan - | wc -l").ok().trim(), "8");
    dir.run("filter a.jsonl out/kept --out -").fails(2, &["one shard"]);
}
