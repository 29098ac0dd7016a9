"""The cascade against a real llama.cpp server. It checks the protocol: the model is far too small to label."""

import socket
import subprocess
import time
import urllib.request

import pytest
from conftest import HAIRYO, NAMED, PLAIN, ROOT, SENSITIVE, read_lines, write_lines


@pytest.fixture
def url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (ROOT / "target/llama.log").open("w") as log:
        server = subprocess.Popen([ROOT / "scripts/llama-server", str(port)], stdout=log, stderr=log)
    try:
        while True:
            assert server.poll() is None, "see target/llama.log"
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
                break
            except OSError:
                time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()


def test_every_step_gets_structured_replies(tmp_path, url):
    small, other = (f'{{ url = "{url}", model = "{name}" }}' for name in "ab")
    large = f'{{ url = "{url}", model = "large", options = {{ max_tokens = 200 }} }}'
    # With no threshold, every named document reaches the large model.
    settings = f"concurrency = 2\nscreen.confidence = 0\nscreen.servers = [{small}, {other}]\nlabel.server = {large}"
    (tmp_path / "models.toml").write_text(settings)
    write_lines(tmp_path / "a.jsonl", ({"text": text} for text in (PLAIN, NAMED, SENSITIVE)))
    command = [HAIRYO, "annotate", "a.jsonl", "--models", "models.toml", "--out", "out.jsonl"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode in (0, 1)
    replies = [line["reply"] for line in read_lines(tmp_path / "out.jsonl.cache")]
    screens = [reply for reply in replies if '"answer"' in reply["content"]]
    assert len(screens) == 4 and all(0 < reply["yes"] < 1 for reply in screens)
    assert sum('"facts"' in reply["content"] for reply in replies) == 2
    rows = read_lines(tmp_path / "out.jsonl")
    assert rows[0]["labelled_by"] == "prefilter" and all(("labels" in row) != ("needs_review" in row) for row in rows)
