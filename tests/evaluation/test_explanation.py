import json
import re
import unicodedata

import numpy as np
import pytest
from playwright.sync_api import expect

from keras_capsmlc.evaluation import (
    Explanation,
    LabelEvidence,
    format_explanation,
    write_explanation,
)
from tests.problems import assert_usable

WHEAT = Explanation(
    "Wheat, not oil: wheat!",
    [LabelEvidence("grain", np.float32(0.75), np.array([1.5, 0.0, -1.0, 0.5], np.float32))],
    ["Wheat", "not", "oil", "wheat"],
)
STYLE_CODE = re.compile(r"\x1b\[[0-9;]*m")


def test_json_merges_repeats_and_puts_the_strongest_support_first():
    words = [{"word": w, "weight": x} for w, x in [("Wheat", 2), ("not", 0), ("oil", -1)]]
    passages = [{"start": 0, "end": 21, "text": "Wheat, not oil: wheat", "weight": 1, "page": None}]
    label = {"label": "grain", "score": 0.75, "selected": True}
    assert json.loads(json.dumps(WHEAT.to_json())) == {
        "text": WHEAT.text,
        "labels": [label | {"words": words, "passages": passages}],
        "needs_review": False,
        "review_reason": "",
    }


def test_without_colour():
    assert format_explanation(WHEAT, colour=False).splitlines() == [
        "grain  0.750",
        "  Wheat   +2.00  ++++++++++++++++++++",
        "  oil     -1.00  ----------",
    ]


def test_colour_shades_the_words_that_matter_and_keeps_the_text():
    passage = format_explanation(WHEAT, colour=True).splitlines()[1]
    assert STYLE_CODE.sub("", passage).strip() == WHEAT.text
    shades = {word: shade for shade, word in re.findall(r";(\d+)m(\w+)", passage)}
    assert list(shades) == ["Wheat", "oil", "wheat"] and len(set(shades.values())) == 3


def test_words_are_found_in_the_normalised_text_and_a_lost_one_is_passed_over():
    evidence = LabelEvidence("a", 0.5, [2, 1, -1])
    explanation = Explanation("Cafe\u0301 机器.", [evidence], ["Café", "lost", "器"])
    assert explanation.pieces(evidence) == [("Café", 1), (" 机", 0), ("器", -0.5), (".", 0)]


@pytest.mark.parametrize("colour", [False, True])
def test_control_characters_never_reach_the_terminal(colour):
    nasty = "a\x1b[2J\x07\x9b\r\x00\u202e\ud800b"
    explanation = Explanation(f"{nasty} {nasty}", [LabelEvidence(nasty, 0.5, [1])], [nasty])
    shown = STYLE_CODE.sub("", format_explanation(explanation, colour)).replace("\n", "")
    assert not {unicodedata.category(c) for c in shown} & {"Cc", "Cf", "Cs"}


@pytest.mark.parametrize(
    ("explanation", "message"),
    [
        (Explanation("", [LabelEvidence("a", 0.1, [])], []), "No word"),
        (Explanation("x", [LabelEvidence("a", 0.1, [0.0])], ["x"]), "No word"),
        (Explanation("x", [], ["x"]), "No label"),
    ],
)
def test_nothing_to_show(tmp_path, explanation, message):
    write_explanation(tmp_path / "why.html", explanation)
    assert message in (tmp_path / "why.html").read_text("utf-8")
    assert message in format_explanation(explanation, colour=True)


def test_each_word_needs_a_weight():
    with pytest.raises(ValueError, match="each of 2 words"):
        Explanation("a b", [LabelEvidence("x", 0.5, [1])], ["a", "b"])


def test_markup_stays_text_in_a_browser(tmp_path, opened, hostile):
    text = " ".join(hostile)
    labels = [LabelEvidence(name, 0.5, [1, -1, 0, 1]) for name in hostile]
    write_explanation(tmp_path / "why.html", Explanation(text, labels, hostile))
    page = opened(tmp_path / "why.html", policy=False)
    assert page.locator("img, u, main script").count() == 0
    assert page.locator(".passage").all_text_contents() == [text] * len(hostile)
    assert page.locator("h3 bdi").all_text_contents() == hostile


def test_unchosen_labels_stand_apart_and_the_model_is_named(tmp_path, opened):
    labels = [LabelEvidence(name, 0.5, [1, -1], selected=name == "oil") for name in ("gas", "oil")]
    explanation = Explanation("crude wheat", labels, ["crude", "wheat"], "news")
    write_explanation(tmp_path / "why.html", explanation)
    page = opened(tmp_path / "why.html")
    headings = page.locator("h1 bdi, h2, h3 bdi").all_text_contents()
    assert headings == ["news", "Chosen", "oil", "Not chosen", "gas"]
    assert page.locator(".unchosen h3 bdi").all_text_contents() == ["gas"]
    assert_usable(page)
    lines = format_explanation(explanation, colour=False).splitlines()
    assert {"gas  0.500  (not chosen)", "oil  0.500"} <= set(lines)


def test_the_page_opens_with_a_list_that_leads_to_each_label(tmp_path, opened):
    labels = [LabelEvidence(f"subject {n}", 0.5, [1], selected=n < 6) for n in range(9)]
    write_explanation(tmp_path / "why.html", Explanation("wheat", labels, ["wheat"]))
    page = opened(tmp_path / "why.html")
    assert page.locator("a bdi").all_text_contents() == [each.label for each in labels]
    expect(page.get_by_role("link").first).to_be_in_viewport()
    page.get_by_role("link", name="subject 7").click()
    expect(page.get_by_role("heading", name="subject 7")).to_be_in_viewport()
