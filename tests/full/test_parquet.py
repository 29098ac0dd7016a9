"""Parquet as pyarrow and Spark write it, with pyarrow as a second opinion on the output."""

import datetime
import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import MASKED, NAMED, PLAIN, SENSITIVE, counts, run

STRINGS = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
@pytest.mark.parametrize("text_type", STRINGS)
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
    run("filter", tmp_path / "a.parquet", "--out", tmp_path / "out")
    before, after = pq.ParquetFile(tmp_path / "a.parquet"), pq.ParquetFile(tmp_path / "out/kept/a.parquet")
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert after.metadata.row_group(0).column(0).compression == before.metadata.row_group(0).column(0).compression
    assert after.read().to_pylist() == table([MASKED, None, ""], [0, 2, 3]).to_pylist()
    assert pq.read_table(tmp_path / "out/audit")["decision"].to_pylist() == ["kept", "dropped", "kept", "kept"]


def test_nested_text_is_found_and_other_strings_are_masked_at_any_depth(tmp_path):
    def row(text, name):
        meta = {"body": text, "title": name, "notes": [{"by": name, "n": 1}], "raw": name.encode()}
        return {"id": "戸倉美里", "page": meta, "url": "https://example.jp/戸倉美里"}

    pq.write_table(pa.Table.from_pylist([row(SENSITIVE, "三池川"), row(NAMED, "戸倉美里")]), tmp_path / "a.parquet")
    run("filter", tmp_path / "a.parquet", "--out", tmp_path / "out", "--text-field", "page.body")
    assert pq.read_table(tmp_path / "out/kept/a.parquet").to_pylist() == [row(MASKED, "[人名1]")]


def test_fineweb_and_culturax(tmp_path):
    fineweb = {"id": "<urn:uuid:1>", "dump": "CC-MAIN-2024-10", "language_score": 0.99, "top_langs": '{"jpn": 0.9}'}
    culturax = {"timestamp": "2020/01/01 00:00:00", "source": "mC4"}
    for name, rest in {"data/jpn_Jpan/train/000_00000.parquet": fineweb, "ja/ja_part_00004.PARQUET": culturax}.items():
        rows = [{"text": NAMED, "url": f"https://example.{end}/", **rest} for end in ("jp", "com")]
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in" / name)
        (tmp_path / "list.txt").write_text("example.com")
        run("filter", tmp_path / "in", "--out", tmp_path / "out", "--block-list", tmp_path / "list.txt")
        assert pq.read_table(tmp_path / "out/kept" / name).to_pylist() == [rows[0] | {"text": MASKED}]


def test_a_folder_as_spark_writes_it(tmp_path):
    metadata = {"org.apache.spark.sql.parquet.row.metadata": '{"type":"struct"}'}
    far = pa.array([datetime.datetime(9999, 12, 31)] * 2, pa.timestamp("us"))
    table = pa.table({"docId": ["a", "b"], "date": far, "text": [SENSITIVE, NAMED]}, metadata=metadata)
    nulls = table.set_column(2, "text", pa.nulls(2))
    folder = tmp_path / "in/language=ja"
    folder.mkdir(parents=True)
    for number, part in enumerate([table, table.slice(0, 0), nulls]):
        pq.write_table(part, folder / f"part-{number}-c000.snappy.parquet", use_deprecated_int96_timestamps=True)
    for marker in ("_SUCCESS", "_metadata", ".part-0-c000.snappy.parquet.crc"):
        (folder / marker).touch()
    run("filter", tmp_path / "in", "--out", tmp_path / "out")
    paths = sorted((tmp_path / "out/kept/language=ja").iterdir())
    kept, empty, null = (pq.ParquetFile(path, coerce_int96_timestamp_unit="us") for path in paths)
    assert kept.read().to_pylist() == [{"docId": "b", "date": datetime.datetime(9999, 12, 31), "text": MASKED}]
    assert kept.schema.column(1).physical_type == "INT96"
    assert kept.metadata.metadata == pq.read_metadata(folder / paths[0].name).metadata
    assert (empty.read().num_rows, null.read()["text"].to_pylist()) == (0, [None, None])
    assert sorted(pq.read_table(tmp_path / "out/audit")["id"].to_pylist()) == ["a", "a", "b", "b"]


def test_a_row_group_of_over_two_gibibytes_needs_no_more_memory_than_a_tenth_of_it(tmp_path):
    rows = pa.table({"text": [f"{number}。{NAMED}{PLAIN * 100}" for number in range(2000)]})
    peaks = []
    for copies in (12, 120):
        whole, path = pa.concat_tables([rows] * copies), tmp_path / f"{copies}.parquet"
        pq.write_table(whole, path, row_group_size=len(whole), compression="zstd", use_dictionary=False)
        peaks.append(run("filter", path, "--out", tmp_path / "out").peak_mb)
        assert pq.read_metadata(tmp_path / "out/kept" / path.name).num_rows == len(whole)
    print(f"peak MB at 0.2 and 2.2 GB: {peaks}")
    assert pq.read_metadata(path).row_group(0).total_byte_size > 2 << 30
    assert counts(tmp_path / "out") == [264_000, 264_000, 0, 0]
    assert peaks[1] < min(600, 1.25 * peaks[0])
