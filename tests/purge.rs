use serde_json::json;

use crate::support::*;

fn pages() -> String {
    let handle = "店長の戸倉美里です。Twitterは @tokura_m です。";
    let pages = [
        ("https://a.example.com/1", NAMED),
        ("https://example.jp/tokura_m/1", handle),
        ("https://example.com/2", SENSITIVE),
        ("https://example.jp/other", NAMED),
    ];
    pages
        .iter()
        .zip(0..)
        .map(|((url, text), id)| format!("{}\n", json!({ "id": id, "url": url, "text": text })))
        .collect()
}

const LIST: &str = "\u{FEFF}# requests\r\n\r\n*.Example.COM\r\nhttp://example.jp/tokura_m/ # a profile\r\n";

#[test]
fn a_purge_ends_like_a_run_that_had_the_list() {
    for config in ["", "mask.urls = \"host\""] {
        let dir = Scratch::new();
        dir.write("in/a.jsonl", pages())
            .write("in/b.jsonl", pages().lines().last().unwrap())
            .write("in/c.parquet", SAMPLE_PARQUET);
        dir.write("list.txt", LIST).write("c.toml", config);
        let filter = |more: &str| dir.run(&format!("filter in --config c.toml --save mappings,dropped {more}")).ok();
        filter("--out listed --block-list list.txt");
        filter("--out out");
        std::fs::rename(dir.path("in"), dir.path("gone")).unwrap();
        let before = dir.snapshot("out");
        dir.run("purge out --block-list list.txt --dry-run").fails(0, &["10 documents would be removed from 2 shards"]);
        assert!(before == dir.snapshot("out"));
        dir.run("purge out --block-list list.txt").fails(0, &["10 documents removed"]);

        assert_eq!(dir.snapshot("out")["kept/b.jsonl"], before["kept/b.jsonl"]);
        assert_eq!(parse(&dir.text("out/kept/a.jsonl")).len(), 1);
        for path in [dir.list("out/private/mappings"), dir.list("out/private/dropped"), vec!["out/kept/a.jsonl".into()]]
            .concat()
        {
            assert_eq!(dir.text(&path), dir.text(&path.replacen("out", "listed", 1)), "{path}");
        }
        let audit = dir.table(&dir.list("out/audit")[0]);
        assert_eq!(
            audit.iter().map(|row| row["stage"].as_str().unwrap()).collect::<Vec<_>>(),
            ["block", "block", "classify", "classify"]
        );
        assert_eq!((dir.counts(), dir.table("out/kept/c.parquet").len()), ([15, 2, 13, 0], 0));

        // Nothing brings a purged page back.
        std::fs::rename(dir.path("gone"), dir.path("in")).unwrap();
        assert_eq!(dir.run("filter in --out out --config c.toml --dry-run").ok(), "");
        dir.run("sample out --config c.toml").fails(0, &["wrote 2 documents"]);
        dir.run("filter in --out out --config fast").ok();
        assert_eq!(dir.counts(), [15, 2, 13, 0]);
    }
}

#[test]
fn says_what_a_list_cannot_be_applied_to() {
    let dir = Scratch::new();
    dir.write("a.jsonl", shard(&[PLAIN])).write("list.txt", LIST).run("filter a.jsonl --out out").ok();
    dir.run("purge out --block-list list.txt").fails(1, &["1 documents have no URL"]);
    dir.run("purge out/kept --block-list list.txt").fails(2, &["not an output folder"]);
    for line in ["0.0.0.0 example.com", "example.com,example.jp", "url", "ex*.com", "https://example.com/#top"] {
        dir.write("bad.txt", format!("example.com\r{line}"))
            .run("purge out --block-list bad.txt")
            .fails(2, &["bad.txt: line 2"]);
    }
    let found = parse(&dir.write("b.jsonl", pages()).run("scan b.jsonl --block-list list.txt").ok());
    assert_eq!([&found[0]["drop"], &found[0]["blocked"], &found[3]["drop"]], [true, true, false]);
}
