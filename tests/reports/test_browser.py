"""The page in Chromium, on a desktop and on a phone."""

import os
import shutil

import pytest

pytestmark = pytest.mark.peer
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
MARKUP = '<img src="x" onerror="document.title = 1"></pre><script>document.title = 1</script>'
CLIPPED_LABELS = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
    return inner.left < outer.left - 1 || inner.right > outer.right + 1 || inner.top < outer.top - 1;
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("LOWSNR_REQUIRE_PEERS") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS, timeout=120_000)


@pytest.fixture
def visit(browser, report):
    """Opens a document's page, and checks what must be true of every page."""
    tab, requests, complaints = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))

    def open_page(document):
        address = report(document).as_uri()
        tab.goto(address)
        assert (requests, complaints) == ([address], [])
        tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (360, 800, 1400):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.locator("h1").bounding_box()["y"] < 400
        assert tab.evaluate(CLIPPED_LABELS) == []
        tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = false)")
        return tab

    yield open_page
    tab.close()


def test_the_paper(visit, stored):
    document = stored("paper")
    tab = visit(document)
    assert tab.inner_text("h1") == "PASSED"
    assert tab.locator("h2").first.inner_text() == "Statements"
    assert tab.locator("#statements tbody tr").count() == len({result["claim"] for result in document["results"]})
    assert tab.locator("#coverage svg").count() == 3
    assert tab.locator("#observations svg").count() == 2
    for label in ("control: ", "stated rate", "floor of plain sampling"):
        assert label in tab.text_content("#rates svg")
    for text in ("Printed refuted", "Corrected holds", "not the authors'"):
        assert text in tab.inner_text("#errata")
    assert document["versions"]["numpy"] in tab.inner_text("#run")

    replay = tab.get_by_text(next(each for each in document["results"] if each["claim"] == "figure-2")["replay"]).first
    assert not replay.is_visible()
    tab.click("#statements >> text=Figure 2")
    replay.wait_for(state="visible")


def test_a_faulty_implementation_whose_words_stay_text(visit, stored):
    document = stored("implementation") | {"implementation": MARKUP}
    failure = next(result for result in document["results"] if result["verdict"] == "refuted")
    passed = next(result for result in document["results"] if result["verdict"] == "holds")
    failure["message"] += MARKUP
    tab = visit(document)
    assert tab.inner_text("h1") == "FAILED"
    assert tab.locator("img, script").count() == 0
    assert MARKUP in tab.inner_text("header")
    assert failure["message"] in tab.inner_text("#attention")
    assert failure["replay"] in tab.inner_text("#attention")
    assert passed["evidence"]["detectable"] in tab.inner_text("#detectable")


def test_a_sweep(visit, stored):
    document = stored("sweep")
    document["failures"] = [{"p": 16, "failure": MARKUP}]
    tab = visit(document)
    assert tab.inner_text("h1") == "CELLS FAILED"
    assert MARKUP in tab.inner_text("#attention")
    assert tab.locator("#series tbody tr").count() == len(document["series"])
    assert "Outside the hypotheses: the prior is not symmetric" in tab.inner_text("#series")
    assert (tab.locator("#coverage svg").count(), tab.locator("#rates svg").count()) == (1, 2)
