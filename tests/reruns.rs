//! A job that is left alone: reruns, ranks, kills and full disks.

use std::{
    collections::BTreeMap,
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use hairyo_core::digest;
use serde_json::Value;

use crate::support::*;

/// A folder of small shards.
fn dump(shards: usize) -> Scratch {
    let dir = Scratch::new();
    for index in 0..shards {
        dir.write(&format!("in/{}/{index}.jsonl", index % 3), shard(&[NAMED, SENSITIVE, &PLAIN.repeat(index)]));
    }
    dir
}

/// The files that a run's bytes are promised for.
fn outputs(dir: &Scratch, out: &str) -> BTreeMap<String, Vec<u8>> {
    let is_output = |path: &String| ["kept/", "audit/", "private/"].iter().any(|folder| path.starts_with(folder));
    dir.snapshot(out).into_iter().filter(|(path, _)| is_output(path)).map(|(path, (bytes, _))| (path, bytes)).collect()
}

#[test]
fn a_rerun_does_only_what_is_new_and_says_why() {
    let dir = dump(4);
    let planned = |flags: &str| dir.run(&format!("filter in --out out --dry-run{flags}")).ok();
    assert_eq!((planned("").matches("\tnew\n").count(), dir.path("out").exists()), (4, false));
    dir.run("filter in --out out").ok();
    let before = dir.snapshot("out");
    dir.run("filter in --out out").fails(0, &["4 shards were up to date"]);
    assert!(before == dir.snapshot("out"));

    // One is touched, one gets other bytes under its old size and time, one loses its output, and one its input.
    dir.write("in/0/0.jsonl", dir.bytes("in/0/0.jsonl"));
    let time = dir.path("in/1/1.jsonl").metadata().unwrap().modified().unwrap();
    dir.write("in/1/1.jsonl", dir.text("in/1/1.jsonl").replace("洗濯", "掃除")).write("in/4.jsonl", shard(&[PLAIN]));
    fs::File::options().append(true).open(dir.path("in/1/1.jsonl")).unwrap().set_modified(time).unwrap();
    fs::remove_file(dir.path("out/kept/2/2.jsonl")).and_then(|()| fs::remove_file(dir.path("in/0/3.jsonl"))).unwrap();
    assert_eq!(
        planned(""),
        "in/1/1.jsonl\tthe input changed\nin/2/2.jsonl\tits kept file is missing or changed\nin/4.jsonl\tnew\n"
    );
    dir.run("filter in --out out").fails(0, &["3 of 3 shards written"]);
    let after = dir.snapshot("out");
    assert!(["kept/0/0.jsonl", "kept/0/3.jsonl"].iter().all(|&path| before[path] == after[path]));
    assert!(dir.text("out/kept/1/1.jsonl").contains("掃除") && after["kept/2/2.jsonl"].0 == before["kept/2/2.jsonl"].0);
    assert_eq!((dir.counts(), planned("")), ([13, 9, 4, 0], String::new()));

    assert_eq!(planned(" --config fast").matches("changed: config, judge\n").count(), 4);
    assert_eq!(planned(" --save dropped").matches("--save").count(), 4);
    dir.write("c.toml", "# the same\nmask.keep_lists = [\"names.txt\"]").write("names.txt", "戸倉美里");
    dir.run("filter in --out out --config c.toml").ok();
    assert_eq!(planned(" --config c.toml --threads 1"), "");
    dir.write("names.txt", "三池川聡子");
    assert_eq!(planned(" --config c.toml").matches("changed: keep list 1\n").count(), 4);
    assert_eq!(dir.report()["setups"].as_object().unwrap().len(), 2);
}

#[test]
fn a_summary_is_evidence_of_what_was_filtered_how() {
    let dir = dump(1);
    dir.run("filter in --out out").ok();
    let summary = dir.snapshot("out/shards").into_iter().find(|(path, _)| path.ends_with(".json")).unwrap().1.0;
    let summary: Value = serde_json::from_slice(&summary).unwrap();
    let digests = [
        ("/source/sha256", dir.bytes("in/0/0.jsonl")),
        ("/output/sha256", dir.bytes("out/kept/0/0.jsonl")),
        ("/setup/sha256/config", dir.bytes(&dir.list("out/configs")[0])),
        ("/setup/sha256/judge", include_bytes!("../data/models/judge.bin").into()),
    ];
    for (key, bytes) in digests {
        assert_eq!(summary.pointer(key).unwrap(), &digest::of(bytes), "{key}");
    }
    assert!(digest::of("abc").starts_with("ba7816bf"));
}

#[test]
fn ranks_share_a_folder_and_keep_their_shards() {
    let dir = dump(30);
    let owned = |rank: usize| dir.run(&format!("filter in --out none --dry-run --rank {rank} --world-size 3")).ok();
    let before = [0, 1, 2].map(owned);
    assert!(before.concat().lines().count() == 30 && before.iter().all(|own| own.lines().count() > 3));
    dir.write("in/0/00.jsonl", shard(&[PLAIN]));
    assert_eq!([0, 1, 2].map(|rank| owned(rank).replace("in/0/00.jsonl\tnew\n", "")), before);

    // A run that takes every shard overlaps them all.
    let commands = ["--rank 0 --world-size 3", "--rank 1 --world-size 3", "--rank 2 --world-size 3", "--threads 1"];
    let runs = commands
        .map(|flags| dir.command(&format!("filter in --out out {flags}")).stderr(Stdio::null()).spawn().unwrap());
    assert_eq!(runs.map(|mut run| run.wait().unwrap().code()), [Some(0); 4]);
    dir.run("filter in --out alone").ok();
    assert!(outputs(&dir, "out") == outputs(&dir, "alone") && dir.counts() == [91, 61, 30, 0]);
    dir.run("filter in --out out --rank 3 --world-size 3").fails(2, &["--rank"]);
}

#[test]
fn a_second_run_gives_way_and_a_dead_one_does_not_block() {
    let dir = dump(1);
    // The first run stays at work, because nobody reads what it says about these lines.
    dir.write("in/bad.jsonl", shard(&[PLAIN]) + &"{\n".repeat(20_000));
    let mut first = dir.command("filter in --out out").stderr(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(first.stderr.as_mut().unwrap(), &mut [0]).unwrap();
    dir.run("filter ./in/ --out out").fails(75, &["another run"]);
    dir.write("other.jsonl", shard(&[PLAIN])).run("filter other.jsonl --out out").ok();
    first.kill().and_then(|()| first.wait()).unwrap();
    dir.run("filter in --out out").fails(1, &["line 20001"]);
    assert_eq!((dir.counts(), dir.list("out/.tmp").len()), ([20_005, 4, 1, 20_000], 0));
}

/// Kills runs at seeded moments. `scripts/test --full` sets `HAIRYO_KILLS` to 200.
#[test]
fn kills_lose_and_duplicate_nothing() {
    let (dir, mut rng) = (dump(150), fastrand::Rng::with_seed(1));
    let command = |out: &str| format!("filter in --out {out} --save mappings,dropped");
    let start = Instant::now();
    dir.run(&command("whole")).ok();
    let (taken, whole) = (start.elapsed(), outputs(&dir, "whole"));
    let mut left: u32 = std::env::var("HAIRYO_KILLS").map_or(12, |kills| kills.parse().unwrap());
    while left > 0 {
        let _ = fs::remove_dir_all(dir.path("out"));
        loop {
            let mut run = dir.command(&command("out")).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(taken.mul_f64(rng.f64() * 0.7) + Duration::from_millis(10));
            dir.shell(&format!("kill -{} {}", ["KILL", "TERM"][rng.usize(..2)], run.id())).ok();
            if run.wait().unwrap().success() {
                break;
            }
            left = left.saturating_sub(1);
            assert!(outputs(&dir, "out").iter().all(|(path, bytes)| whole.get(path) == Some(bytes)));
        }
        assert!(outputs(&dir, "out") == whole && dir.list("out/.tmp").is_empty());
        assert_eq!(dir.counts(), [450, 300, 150, 0]);
    }
}

#[test]
fn a_write_that_fails_publishes_nothing_and_a_rerun_mends_it() {
    let dir = dump(2);
    dir.write("in/large.jsonl", shard(&[PLAIN])).run("filter in --out out").ok();
    dir.write("in/large.jsonl", shard(&[&*PLAIN.repeat(100); 20])).run("filter in --out whole").ok();
    // In blocks of 512 bytes: room for nothing, for a summary, for an audit table, and for all but the large shard.
    for blocks in [0, 6, 24, 100] {
        dir.write("in/0/0.jsonl", dir.text("in/0/0.jsonl").replace("聞き", "聴き"));
        let run = dir.shell(&format!("trap '' XFSZ; ulimit -f {blocks}; exec $HAIRYO filter in --out out"));
        assert!(run.status > 0 && run.log.contains("File too large"), "{}", run.log);
        assert!(!dir.path("out/kept/large.jsonl").exists(), "its old output must not pass for the new one");
    }
    dir.run("filter in --out out").ok();
    dir.run("filter in --out whole").ok();
    assert!(outputs(&dir, "out") == outputs(&dir, "whole") && dir.counts() == [26, 24, 2, 0]);

    // Publishing fails half way, as something stands where the shard belongs.
    dir.write("in/new.jsonl", shard(&[PLAIN])).write("out/kept/new.jsonl/other", "");
    dir.run("filter in --out out").fails(1, &["new.jsonl: no output"]);
    assert_eq!((dir.list("out/audit").len(), dir.counts()), (3, [26, 24, 2, 0]));
}
