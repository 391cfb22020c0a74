import json
import re
import unicodedata

import numpy as np
import pytest

from keras_capsmlc.evaluation import (
    Explanation,
    LabelEvidence,
    format_explanation,
    write_explanation,
)

WHEAT = Explanation(
    "Wheat, not oil: wheat!",
    [LabelEvidence("grain", np.float32(0.75), np.array([1.5, 0.0, -1.0, 0.5], np.float32))],
    ["Wheat", "not", "oil", "wheat"],
)
STYLE_CODE = re.compile(r"\x1b\[[0-9;]*m")


def test_json_merges_repeats_and_puts_the_strongest_support_first():
    words = [{"word": w, "weight": x} for w, x in [("Wheat", 2), ("not", 0), ("oil", -1)]]
    assert json.loads(json.dumps(WHEAT.to_json())) == {
        "text": WHEAT.text,
        "labels": [{"label": "grain", "score": 0.75, "selected": True, "words": words}],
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


def test_markup_stays_text_in_a_browser(tmp_path, in_browser, hostile):
    text = " ".join(hostile)
    labels = [LabelEvidence(name, 0.5, [1, -1, 0, 1]) for name in hostile]
    write_explanation(tmp_path / "why.html", Explanation(text, labels, hostile))
    found = in_browser(
        tmp_path / "why.html",
        """const texts = (query) => all(query).map((element) => element.textContent);
        return [all("img, u, main script").length, texts(".passage"), texts("h2 bdi")];""",
        policy=False,
    )
    assert found == [0, [text] * len(hostile), hostile]
