"""Pages in real Chromium."""

import shutil
from contextlib import contextmanager

import pytest

# Without these, Chromium itself reaches for the network.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
BROKEN_IMAGES = """async () => {
    const results = await Promise.allSettled([...document.images].map((image) => image.decode()));
    return results.filter((result) => result.status === "rejected").length;
}"""


@contextmanager
def visit(path):
    """The open page. It must ask for no other file, log no error, and draw every picture."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(offline=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(path.as_uri())
        yield page
        assert page.evaluate(BROKEN_IMAGES) == 0
        assert (requests, errors) == ([path.as_uri()], [])
