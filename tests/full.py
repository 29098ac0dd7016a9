"""The slow checks of `scripts/test --full`, and those that need pyarrow as a second opinion."""

import datetime
import decimal
import json
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

HAIRYO = str(Path(os.environ["HAIRYO"]).resolve())
NAMED, MASKED = "店長の戸倉美里さんに聞きました。", "店長の[人名1]さんに聞きました。"
SENSITIVE = "陶芸家の三池川聡子さん（58）は昨年、胃がんと診断され、手術を受けた。"


def run_filter(shard, out):
    """Returns the peak memory in MB."""
    process = subprocess.Popen([HAIRYO, "filter", shard, "--out", out, "--threads", "2"])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1000


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
@pytest.mark.parametrize("text_type", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())])
def test_schema_and_other_columns_pass_through(tmp_path, codec, text_type):
    def table(texts, rows):
        columns = {
            "id": [10, 11, 12, 13],
            "tags": [["a", None], ["b"], None, []],
            "meta": [{"n": 1, "pairs": [{"k": "x"}]}, None, {"n": None, "pairs": []}, {"n": 4, "pairs": None}],
            "when": [datetime.datetime(2020, 1, day) for day in (1, 2, 3, 4)],
            "price": [decimal.Decimal("1.50"), None, decimal.Decimal("2.25"), decimal.Decimal("0.01")],
        }
        return (
            pa.table(columns, metadata={"source": "test"}).take(rows).append_column("text", pa.array(texts, text_type))
        )

    source = table([NAMED, SENSITIVE, None, ""], [0, 1, 2, 3])
    pq.write_table(source, tmp_path / "a.parquet", compression=codec, row_group_size=3)
    run_filter(tmp_path / "a.parquet", tmp_path / "out")
    before, after = pq.ParquetFile(tmp_path / "a.parquet"), pq.ParquetFile(tmp_path / "out/kept/a.parquet")
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert after.metadata.row_group(0).column(0).compression == before.metadata.row_group(0).column(0).compression
    assert after.read().to_pylist() == table([MASKED, None, ""], [0, 2, 3]).to_pylist()
    assert pq.read_table(tmp_path / "out/audit")["decision"].to_pylist() == ["kept", "dropped", "kept", "kept"]


def test_a_shard_of_two_gigabytes_needs_less_than_one(tmp_path):
    lines = subprocess.run([HAIRYO, "synth", "--count", "2000"], capture_output=True, check=True).stdout.splitlines()
    prose = "今日は天気がよかったので、洗濯をしてから買い物に出かけました。" * 100
    rows = pa.table({"text": [json.loads(line)["text"] + prose for line in lines]})
    copies = 2 * 10**9 // rows.nbytes + 1
    # In a process of its own, because a child's peak memory starts from its parent's.
    if (writer := os.fork()) == 0:
        whole = pa.concat_tables([rows] * copies)
        pq.write_table(
            whole, tmp_path / "a.parquet", row_group_size=len(whole), compression="none", use_dictionary=False
        )
        os._exit(0)
    assert os.waitpid(writer, 0)[1] == 0
    assert (tmp_path / "a.parquet").stat().st_size > 1.99e9
    assert run_filter(tmp_path / "a.parquet", tmp_path / "out") < 1000
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["read"] == len(rows) * copies == report["kept"] + report["dropped"]
    assert pq.read_metadata(tmp_path / "out/kept/a.parquet").num_rows == report["kept"]
