"""Small made-up problems, and a browser to open pages in."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from keras_capsmlc.evaluation import Ranking, Truth

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def problem():
    """Makes calibrated scores and labels drawn from them, both dense and in the package's form."""

    def make(texts=300, labels=12, seed=0):
        rng = np.random.default_rng(seed)
        logits = rng.normal(size=(texts, labels)) * 2 + np.linspace(0, -4, labels)
        scores = (1 / (1 + np.exp(-logits))).astype(np.float32)
        true = rng.random(scores.shape) < scores
        true[~true.any(axis=1), 0] = True
        classes = [f"label {i}" for i in range(labels)]
        lists = [[classes[i] for i in np.flatnonzero(row)] for row in true]
        counts = 1000 // np.arange(1, labels + 1)
        chosen = (scores >= 0.5) | (scores == scores.max(axis=1, keepdims=True))
        return SimpleNamespace(
            scores=scores,
            true=true,
            chosen=chosen,
            classes=classes,
            lists=lists,
            counts=counts,
            ranking=Ranking.from_dense(scores),
            truth=Truth.of(lists, classes, counts),
        )

    return make


@pytest.fixture
def hostile():
    """Strings that would become markup, or change the title, if a page did not escape them."""
    return [
        "<script>document.title='ran'</script>",
        "\"'><img src=x onerror=\"document.title='ran'\">",
        "</title></text></svg></table><u>loose</u>",
        "&lt;u&gt; & <!--",
    ]


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def opened(browser):
    """Opens a file on a phone's screen. Its policy can be lifted, to test what lies behind that."""
    errors = []

    def open_page(path, policy=True):
        page = browser.new_page(viewport={"width": 390, "height": 700}, bypass_csp=not policy)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not errors


def assert_usable(page):
    """It passes axe-core in both colour schemes, fits the screen, and shows where the focus is."""
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page).response["violations"]
        assert not [(each["id"], each["nodes"][0]["html"]) for each in found]
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    assert not page.locator(":not(.scroll) > table :is(td, th):visible").evaluate_all(
        "cells => cells.filter(c => c.scrollWidth > c.clientWidth + 1).map(c => c.textContent)"
    )
    page.keyboard.press("Tab")
    assert page.locator("a:visible, button:visible, input, textarea").evaluate_all(
        """all => all.every(each => (each.focus(), document.activeElement === each
            && getComputedStyle(each).outlineStyle === "solid"))"""
    )


def column(page, heading):
    """The visible cells under a heading of the sortable table, without their remarks."""
    place = page.locator(".listing th").all_text_contents().index(heading)
    cells = page.locator(f".listing td:nth-child({place + 1})")
    return cells.evaluate_all("cells => cells.map(cell => cell.firstChild.textContent)")
