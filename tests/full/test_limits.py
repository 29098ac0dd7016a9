"""Large, hostile and numerous input. Each test prints what it measured."""

import gzip
import json
import os
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import HAIRYO, MASKED, NAMED, PLAIN, ROOT, SENSITIVE, counts, read_lines, run, write_lines


def test_a_document_of_50_mb_without_a_break_is_read_to_its_end(tmp_path):
    # The filler's length is no multiple of any piece's, so some name lies across every kind of edge.
    filler, named, masked = (text.replace("。", "、") for text in (PLAIN * 3, NAMED, MASKED))
    copies = 50_000_000 // len((filler + named).encode())
    texts = [(filler + named) * copies, (filler + named) * copies + SENSITIVE[:-1]]
    done = run(
        "filter", write_lines(tmp_path / "a.jsonl", ({"text": text} for text in texts)), "--out", tmp_path / "out"
    )
    print(f"two documents of 50 MB: {done.cpu_seconds:.0f} CPU s, {done.peak_mb:.0f} MB")
    assert read_lines(tmp_path / "out/kept/a.jsonl") == [{"text": (filler + masked) * copies}], "one is dropped"


@pytest.mark.parametrize("unit", [".", "0-", "@", "ｗ", "😀", "@a", "a.", "山田", "戸倉さん、", "[人名1", "1丁目"])
def test_a_repeated_unit_takes_linear_time(tmp_path, unit):
    def seconds(megabytes):
        text = NAMED + unit * (megabytes * 10**6 // len(unit.encode()))
        shard = write_lines(tmp_path / f"{megabytes}.jsonl", [{"text": text, "copy": text}])
        return run("filter", shard, "--out", tmp_path / "out").cpu_seconds

    small, large = seconds(1), seconds(8)
    print(f"{unit}: {small:.2f} CPU s for 1 MB, {large:.2f} for 8")
    assert large < 16 * small


def test_what_passes_a_limit_is_refused_under_a_memory_cap(tmp_path):
    first, last = (json.dumps({"text": text}).encode() + b"\n" for text in (PLAIN, NAMED))
    letters, breaks = (gzip.compress(byte * (64 << 20)) for byte in (b"a", b"\n"))
    page = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: 99999999999\r\n\r\n"
    files = {
        "long.jsonl.gz": ([b'{"text":"', letters * 5, b'"}\n', last], "line 1: the record is longer than the limit"),
        "endless.jsonl.gz": ([first, letters * 1600], "no record ends within the limit of 1 GiB"),
        "blank.jsonl.gz": ([first, breaks * 1600], "no record ends within the limit of 1 GiB"),
        "page.wet.gz": ([page, letters * 1600], "no record ends within the limit of 1 GiB"),
        "deep.jsonl.gz": ([b'{"text":"","a":' + b"[" * 50_000_000 + b"\n", last], "line 1: invalid JSON"),
    }
    for name, (parts, message) in files.items():
        (tmp_path / name).write_bytes(b"".join(part if part[0] == 0x1F else gzip.compress(part) for part in parts))
        done = run("filter", tmp_path / name, "--out", tmp_path / "out", status=1, cap_mb=2000)
        print(f"{name}: refused in {done.seconds:.1f} s, {done.peak_mb:.0f} MB")
        assert message in done.log
    assert counts(tmp_path / "out") == [4, 2, 0, 2]


def test_a_hundred_thousand_shards(tmp_path):
    line, peaks = json.dumps({"text": NAMED}) + "\n", []
    for count in (10_000, 100_000):
        for number in range(count):
            folder = tmp_path / f"in{count}/{number // 1000}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.jsonl").write_text(line)
        command = ("filter", tmp_path / f"in{count}", "--out", tmp_path / f"out{count}")
        done = run(*command)
        peaks.append(done.peak_mb)
    new = run("filter", write_lines(tmp_path / "new.jsonl", [{"text": NAMED}]), *command[2:])
    print(f"peak MB {peaks}; {done.seconds:.0f} s; rerun {run(*command).seconds:.1f} s; one more {new.seconds:.2f} s")
    assert counts(command[3]) == [100_001, 100_001, 0, 0]
    assert peaks[1] < 1.25 * peaks[0]
    for count in (10_000, 100_000):
        shutil.rmtree(tmp_path / f"out{count}")


def test_sampling_from_50_million_audit_rows(tmp_path):
    """The tables are real ones, repeated. Their inputs are blank lines of JSON, which are quick to make."""
    rows, texts = 1_000_000, [PLAIN] * 600 + [NAMED] * 398 + [SENSITIVE] * 2
    for number in range(50):
        write_lines(tmp_path / f"in/{number}.jsonl.gz", ({"text": text} for text in texts))
    run("filter", tmp_path / "in", "--out", tmp_path / "out")
    for path in (tmp_path / "out/audit").iterdir():
        table = pq.read_table(path)
        table = table.replace_schema_metadata({"hairyo_audit_version": "1"})
        pq.write_table(pa.concat_tables([table] * 1000), path, compression="zstd", row_group_size=1 << 15)
    packed = gzip.compress(b'{"text":""}\n' * rows)
    for path in (tmp_path / "out/shards").glob("*/*.json"):
        summary = json.loads(path.read_text())
        source = summary["source"]["path"]
        with open(source, "wb") as file:
            file.write(packed)
        digest = subprocess.check_output(["sha256sum", source], text=True).split()[0]
        summary["source"] |= {"bytes": len(packed), "sha256": digest}
        path.write_text(json.dumps(summary))
    done = run("sample", tmp_path / "out")
    print(f"50 million rows: {done.seconds:.1f} s, {done.peak_mb:.0f} MB")
    plan = json.loads(next((tmp_path / "out/samples").iterdir()).read_text())
    assert sum(count for _, count in plan["populations"]) == 50 * rows
    assert len(read_lines(tmp_path / "out/private/sample.jsonl")) == 500 and done.peak_mb < 2000


def test_a_full_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300k", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    try:
        for number in range(12):
            write_lines(tmp_path / f"in/{number}.jsonl", [{"text": NAMED + PLAIN * 40}] * 10)
        full = subprocess.run([HAIRYO, "filter", tmp_path / "in", "--out", disk], capture_output=True, text=True)
        assert full.returncode in (1, 2) and "No space left" in full.stderr
        assert all(len(read_lines(path)) == 10 for path in (disk / "kept").iterdir())
        subprocess.run(["mount", "-o", "remount,size=9m", disk], check=True)
        run("filter", tmp_path / "in", "--out", disk)
        run("filter", tmp_path / "in", "--out", tmp_path / "whole")
        subprocess.run(["diff", "-r", disk / "kept", tmp_path / "whole/kept"], check=True)
        assert counts(disk) == [120, 120, 0, 0]
    finally:
        subprocess.run(["umount", disk], check=True)


def test_the_recipes_commands(tmp_path):
    write_lines(tmp_path / "in/a.jsonl", [{"text": NAMED}])
    places = {
        "HAIRYO": HAIRYO,
        "INPUT": str(tmp_path / "in"),
        "OUT": str(tmp_path / "out"),
        "LOG": str(tmp_path / "log"),
    }
    # As cron runs it: by sh, with only the variables of the table.
    command = (ROOT / "pipelines/crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    assert "%" not in command

    def cron():
        done = subprocess.run(["sh", "-c", command], env=places | {"PATH": "/usr/bin:/bin"}, capture_output=True)
        return done.stdout + done.stderr

    assert cron() == cron() == b"" and counts(tmp_path / "out") == [1, 1, 0, 0]
    (tmp_path / "in/b.jsonl").write_text("{")
    assert b"b.jsonl: line 1" in cron()
    for task in ("0", "1"):
        slurm = {"SLURM_ARRAY_TASK_ID": task, "WORLD_SIZE": "2", "SLURM_CPUS_PER_TASK": "1", "HAIRYO": HAIRYO}
        script = ["sh", ROOT / "pipelines/slurm.sh", tmp_path / "in", tmp_path / "array"]
        assert subprocess.run(script, env=os.environ | slurm, capture_output=True).returncode in (0, 1)
    assert counts(tmp_path / "array") == [2, 1, 0, 1]
