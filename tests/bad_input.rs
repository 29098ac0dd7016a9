use crate::support::*;

#[test]
fn a_bad_record_is_named_and_left_out() {
    let lines: [&[u8]; 7] = [
        b"{\"text\":\"one\"}",
        "{\"text\":\"戸倉美里".as_bytes(),
        b"{\"text\":7}",
        b"{\"body\":\"x\"}",
        b"{\"text\":\"\x8C\xCB\x91\x71\"}",
        b"{\"text\":\"a\",\"text\":\"b\"}",
        b"{\"text\":\"two\"}",
    ];
    let causes = [
        "a.jsonl: line 2: invalid JSON",
        "line 3: the field `text` is not a string",
        "line 4",
        "line 5: the text is not UTF-8",
        "line 6",
    ];
    let dir = Scratch::new();
    assert!(dir.write("a.jsonl", lines.join(&b'\n')).run("filter a.jsonl --out out").fails(1, &causes).log.is_ascii());
    assert_eq!(dir.text("out/kept/a.jsonl"), "{\"text\":\"one\"}\n{\"text\":\"two\"}\n");
    assert_eq!(dir.counts(), [7, 2, 0, 5]);
    let found = parse(&dir.run("scan a.jsonl").fails(1, &causes).out);
    assert_eq!(found.iter().map(|line| line["id"].as_str().unwrap()).collect::<Vec<_>>(), ["a.jsonl:0", "a.jsonl:6"]);
}

#[test]
fn a_broken_shard_costs_only_itself_and_leaves_no_stale_output() {
    let (dir, gzip) = (Scratch::new(), gzip(SAMPLE));
    dir.write("in/a.parquet", SAMPLE_PARQUET).write("in/b.jsonl.gz", &gzip).write("in/c.jsonl", shard(&[PLAIN]));
    dir.run("filter in --out out").ok();
    dir.write("in/a.parquet", &SAMPLE_PARQUET[..900]).write("in/b.jsonl.gz", &gzip[..gzip.len() - 20]);
    dir.write("in/d.jsonl", "{\"body\":\"x\"}\n")
        .run("filter in --out out")
        .fails(1, &["a.parquet", "b.jsonl.gz", "d.jsonl", "`body`"]);
    assert_eq!(dir.list("out/kept"), ["out/kept/c.jsonl"]);
    assert_eq!((dir.counts(), dir.list("out/audit").len()), ([1, 1, 0, 0], 1));
    assert_eq!(dir.report()["failed_shards"].as_object().unwrap().len(), 3);
    std::fs::remove_file(dir.path("in/d.jsonl")).unwrap();
    dir.run("filter in/c.jsonl --out out").ok();
    assert_eq!(dir.report()["failed_shards"].as_object().unwrap().len(), 2);
}

#[test]
fn no_damage_to_a_parquet_file_stops_a_run() {
    let dir = Scratch::new();
    for at in (4..SAMPLE_PARQUET.len()).step_by(13) {
        let mut bytes = SAMPLE_PARQUET.to_vec();
        bytes[at] ^= 0x55;
        dir.write(&format!("in/{at}.parquet"), bytes);
    }
    dir.run("filter in --out out").fails(1, &["no output"]);
    let [read, kept, dropped, bad] = dir.counts();
    assert!(read > 0 && read == kept + dropped + bad);
}

#[test]
fn a_wrong_field_lists_the_fields_and_touches_nothing() {
    let dir = Scratch::new();
    dir.write("a.jsonl", SAMPLE).write("a.parquet", SAMPLE_PARQUET);
    for command in ["filter a.jsonl --out out", "filter a.parquet --out out", "scan a.parquet"] {
        dir.run(&format!("{command} --text-field body")).fails(2, &["`body`", "`id`, `url`, `text`"]);
    }
    assert!(!dir.path("out").exists());
    dir.write("z.jsonl", "garbage").run("filter a.jsonl z.jsonl --out out").fails(1, &["z.jsonl"]);
    dir.run("filter a.jsonl z.jsonl --out out --text-field body").fails(2, &["`body`"]);
    assert!(dir.path("out/kept/a.jsonl").exists());
}

#[test]
fn an_input_is_never_in_the_way_of_the_output() {
    let dir = Scratch::new();
    dir.write("in/a.jsonl", SAMPLE).write("out/kept/a.jsonl", SAMPLE);
    for arguments in ["in --out in", "in --out in/new", "out/kept --out out", "out/kept/a.jsonl --out new/../out"] {
        dir.run(&format!("filter {arguments}")).fails(2, &["overlap"]);
    }
    dir.run("filter in out/kept --out new").fails(2, &["same output path"]);
    dir.run("filter nothing.jsonl --out new").fails(2, &["nothing.jsonl"]);
    assert_eq!((dir.list("in").len(), dir.text("out/kept/a.jsonl")), (1, SAMPLE.to_owned()));
}

#[test]
fn another_dumps_shard_of_the_same_name_is_not_replaced() {
    let dir = Scratch::new();
    dir.write("a/0.jsonl", shard(&[PLAIN])).write("b/0.jsonl", shard(&[NAMED, NAMED])).run("filter a --out out").ok();
    dir.run("filter b --out out").fails(2, &["a/0.jsonl", "same output path"]);
    assert_eq!((dir.text("out/kept/0.jsonl"), parse(&dir.run("scan a b").ok()).len()), (shard(&[PLAIN]), 3));
    std::fs::rename(dir.path("a"), dir.path("moved")).unwrap();
    dir.run("filter moved --out out").ok();
}

#[test]
fn one_input_is_not_kept_under_two_names() {
    for [first, second] in [["in/2026", "in"], ["in", "in/2026/a.jsonl"]] {
        let dir = Scratch::new();
        dir.write("in/2026/a.jsonl", shard(&[PLAIN])).run(&format!("filter {first} --out out")).ok();
        dir.run(&format!("filter {second} --out out")).fails(2, &["already filtered as"]);
    }
}

#[test]
fn what_can_be_read_only_once_is_refused() {
    Scratch::new().run("filter /dev/null --out out").fails(2, &["not a regular file"]);
}

#[test]
fn no_text_reaches_the_report_or_an_error() {
    let dir = Scratch::new();
    dir.write("a.jsonl", shard(&[PLAIN]))
        .write("b.jsonl", r#"{"戸倉":1}"#)
        .run("filter a.jsonl b.jsonl --out out")
        .fails(1, &["b.jsonl"]);
    assert!(dir.text("out/report.json").is_ascii());
    assert!(
        dir.write("a.jsonl", r#"{"text":"a","spans":"戸倉"}"#).run("eval a.jsonl").fails(1, &["line 1"]).log.is_ascii()
    );
}

#[test]
fn bad_examples_are_named() {
    let dir = Scratch::new();
    dir.write("a.jsonl", "{\"text\":\"a\",\"labels\":[]}\n{\"text\":\"a\",\"labels\":[\"medical\"]}")
        .run("eval a.jsonl")
        .fails(1, &["a.jsonl: line 2", "medical_history"]);
    dir.write("a.jsonl", r#"{"text":"a","spans":[{"start":0,"end":3,"type":"person"}]}"#)
        .run("eval a.jsonl")
        .fails(1, &["line 1", "outside"]);
    dir.write("a.jsonl", r#"{"text":"a","spans":[{"start":0,"end":1,"type":"PERSON"}]}"#)
        .run("eval a.jsonl")
        .fails(1, &["line 1", "PERSON", "person"]);
    dir.write("a.jsonl", SAMPLE).run("eval a.jsonl").fails(1, &["example 1 has no `labels` or `spans`"]);
}
