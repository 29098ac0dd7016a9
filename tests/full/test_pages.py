"""The review page and the report, in headless Chromium. Screenshots go to target/screenshots."""

import shutil
import subprocess

import pytest
from conftest import HAIRYO, NAMED, PLAIN, ROOT, SENSITIVE, read_lines, run, write_lines
from playwright.sync_api import expect, sync_playwright

HOSTILE = '😀</div><script>document.title="ran"</script><img src="x" onerror="document.title=\'ran\'">&lt; '


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 720})
        page.requested, errors = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


@pytest.fixture
def review(tmp_path):
    servers = []

    def start(path):
        servers.append(
            subprocess.Popen([HAIRYO, "review", path, "--out", tmp_path / "r.jsonl"], stdout=subprocess.PIPE)
        )
        return servers[-1].stdout.readline().decode().strip()

    yield start
    for server in servers:
        server.kill()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_review_by_keyboard_with_markup_as_text(tmp_path, page, review):
    text = f"{HOSTILE}\n{SENSITIVE}\n{NAMED}連絡は真下悦司まで。"
    rows = [{"text": text}, {"text": PLAIN}, {"text": NAMED}]
    run("filter", write_lines(tmp_path / "<b>.jsonl", rows), "--out", tmp_path / "out")
    run("sample", tmp_path / "out")
    url = review(tmp_path / "out/private/sample.jsonl")
    page.goto(url)
    for _ in rows:
        expect(page.locator("#place")).to_contain_text(f"document {rows.index(_) + 1} of 3")
        if "script" in page.text_content("#text"):
            break
        press(page, "ArrowRight")
    assert page.text_content("#text") == text and page.title() == "hairyo review"
    assert page.locator("#text :not(span)").count() == 0 and "<b>.jsonl" in page.text_content("#origin")
    assert "胃がん" in "".join(page.locator(".fact").all_text_contents())

    # Take the treatment off, make the last span a company, and mark some typed words.
    expect(page.get_by_role("button", name="medical_treatment")).to_have_attribute("aria-pressed", "true")
    press(page, "9", "k", "c", "/")
    page.keyboard.insert_text("陶芸家")
    press(page, "Enter", "h")
    expect(page.locator("#text .handle")).to_have_text("陶芸家")
    page.screenshot(path=ROOT / "target/screenshots/review.png")
    press(page, "Enter")
    expect(page.locator("#count")).to_have_text("1 reviewed")
    [saved] = read_lines(tmp_path / "r.jsonl")
    spans = {text[span["start"] : span["end"]]: span["type"] for span in saved["spans"]}
    assert saved["labels"] == ["medical_history"]
    assert spans.items() >= {"陶芸家": "handle", "三池川聡子": "person", "真下悦司": "company"}.items()

    press(page, "b", "Enter", "Enter")
    expect(page.locator("#count")).to_have_text("all reviewed")
    page.reload()
    expect(page.locator("#count")).to_have_text("all reviewed")
    assert sum("borderline" in row for row in read_lines(tmp_path / "r.jsonl")) == 1
    assert all(requested.startswith(url) for requested in page.requested)


def test_words_selected_with_the_mouse_are_counted_in_code_points(tmp_path, page, review):
    page.goto(review(write_lines(tmp_path / "a.jsonl", [{"text": "😀𠮷 Tokura 😀"}])))
    expect(page.locator("#text")).to_contain_text("Tokura")
    page.evaluate("t = document.querySelector('#text span').firstChild; getSelection().setBaseAndExtent(t, 5, t, 11)")
    page.get_by_role("button", name="person").click()
    press(page, "Enter")
    expect(page.locator("#count")).to_have_text("all reviewed")
    assert read_lines(tmp_path / "r.jsonl")[0]["spans"] == [{"start": 3, "end": 9, "type": "person"}]


def test_the_report_needs_no_other_file(tmp_path, page):
    rows = [{"id": "id-7", "text": HOSTILE + text} for text in [PLAIN] * 50 + [NAMED] * 30 + [SENSITIVE] * 9]
    run("filter", write_lines(tmp_path / "a.jsonl", rows[:60]), "--out", tmp_path / "earlier")
    run("filter", write_lines(tmp_path / "b.jsonl", [*rows, {}]), "--out", tmp_path / "out", status=1)
    page.goto((tmp_path / "out/report.html").as_uri())
    expect(page.get_by_text("precision not measured on this corpus")).to_be_visible()
    run("sample", tmp_path / "out", "--size", 40)
    sample = read_lines(tmp_path / "out/private/sample.jsonl")
    labelled = (row | {"labels": ["medical_history"] * ("がん" in row["text"])} for row in sample)
    labels = write_lines(tmp_path / "labels.jsonl", labelled)
    run("report", tmp_path / "out", "--labels", labels, "--against", tmp_path / "earlier")
    page.reload()
    page.screenshot(path=ROOT / "target/screenshots/report.png", full_page=True)
    assert page.locator("h2").all_text_contents() == ["Precision", "Drift", "Funnel", "Drops", "Masks", "The run"]
    assert page.locator("svg").count() >= 8 and page.locator("script, img").count() == 0
    assert page.content().isascii() and "id-7" not in page.content() and len(set(page.requested)) == 1
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
