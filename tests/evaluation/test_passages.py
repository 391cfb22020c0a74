import dataclasses
import itertools
import re
import unicodedata

import numpy as np
import pytest

from keras_capsmlc.evaluation import Explanation, LabelEvidence, SimilarRecord
from keras_capsmlc.reports import format_explanation, write_explanation
from tests.problems import assert_usable

FILLER = "The committee met again and took note of the minutes. "
LAST = "Salmon quotas fall, as salmon grow rare."


def explained(text, **weights):
    words = re.findall(r"\w+", unicodedata.normalize("NFC", re.sub("[\xad\u2060]", "", text)))
    evidence = LabelEvidence("fish", 0.9, [weights.get(word.lower(), 0.0) for word in words])
    return Explanation(text, [evidence], words)


def passages(explanation):
    return explanation.to_json()["labels"][0]["passages"]


@pytest.mark.parametrize(
    "opening",
    [
        "",
        "Cafe\u0301 café. ",
        "Co\xadop\u2060erate\xad. \xad",
        "😀 \ud800 한국 \u212b. ",
        "\r\n\r\n",
    ],
)
@pytest.mark.parametrize("last", [LAST, "Sal\xadmon a\u0300 la sal\u2060mon pure\u0301e\u0301."])
def test_offsets_count_the_characters_of_the_text_as_given(opening, last):
    before = (opening + FILLER) * 30
    found = passages(explained(before + last + " " + FILLER, salmon=1.5))
    start = len(before)
    place = {"start": start, "end": start + len(last), "page": None}
    assert found == [place | {"text": last, "weight": 3}]


def test_a_word_with_a_soft_hyphen_is_shaded_where_it_stands():
    explanation = explained("Sal\xadmon, not Salmon", salmon=2)
    assert explanation.pieces(explanation.labels[0])[:2] == [("Sal\xadmon", 1), (", ", 0)]


@pytest.mark.parametrize("seed", range(20))
def test_the_first_passage_weighs_nearly_as_much_as_any_run_of_sentences(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 40, size=30)
    weights, ends = rng.normal(size=sizes.sum()), np.cumsum([0, *sizes])
    sentences = [" ".join(f"w{n}" for n in range(a, b)) for a, b in itertools.pairwise(ends)]
    text = ". ".join(sentences) + "."
    found = passages(explained(text, **{f"w{n}": x for n, x in enumerate(weights)}))
    best = max(weights[a:b].sum() for a in ends for b in ends if 0 < b - a <= 60)
    assert 0.9 * best <= found[0]["weight"] <= best + 1e-9 and len(found) == 3
    places = [[int(n) for n in re.findall(r"\d+", each["text"])] for each in found]
    assert len(set().union(*places)) == sum(map(len, places))
    for each, own in zip(found, places, strict=True):
        assert each["weight"] == pytest.approx(weights[own].sum())
        assert own[0] in ends and own[-1] + 1 in ends and len(own) <= 60


def test_a_text_without_sentences_has_short_passages():
    (found,) = passages(explained("and so " * 500 + "salmon " + "and so " * 500, salmon=1))
    assert "salmon" in found["text"] and len(found["text"].split()) <= 60


@pytest.mark.parametrize("text", ["", "...", FILLER, FILLER * 100])
def test_no_passage_is_given_where_none_speaks_for_the_label(text):
    assert passages(explained(text, committee=-1)) == []


@pytest.mark.parametrize("colour", [False, True])
def test_the_terminal_shows_a_long_document_by_its_passages(colour):
    shown = format_explanation(explained(FILLER * 100 + LAST, salmon=1), colour)
    assert re.sub(r"\x1b\[[0-9;]*m", "", shown).splitlines()[1:3] == [
        "  Characters 5,400 to 5,440, 99% of the way in, weight +2.00",
        f"    {LAST}",
    ]
    assert "committee" not in shown


def test_a_long_documents_page_opens_at_its_passages_and_stays_small(tmp_path, opened, hostile):
    gap = "Salmon " + "-" * 100_000 + " swim. "
    explanation = explained(gap + FILLER * 5_000 + f"{hostile[1]}. {LAST}", salmon=1)
    similar = [SimilarRecord(x, x, (x,), {}, 0.5) for x in hostile]
    write_explanation(tmp_path / "why.html", dataclasses.replace(explanation, similar=similar))
    assert (tmp_path / "why.html").stat().st_size < 30_000
    page = opened(tmp_path / "why.html")
    assert page.locator(".passage").first.text_content() == LAST
    assert page.locator(".similar .chip").all_text_contents() == hostile
    assert page.locator("img, u, main script").count() == 0
    context = page.locator("details p").first
    assert not context.is_visible()
    page.locator("summary").first.click()
    assert context.is_visible() and context.text_content().endswith(f"{hostile[1]}. {LAST}")
    assert_usable(page)


@pytest.mark.parametrize(
    ("pages", "first", "where"),
    [
        ([FILLER * 50, "", FILLER + LAST, FILLER], 3, "page 3,"),
        ([LAST, FILLER], 1, "page 1,"),
        ([FILLER, "Salmon quotas", "fall for salmon."], 2, "pages 2 to 3,"),
    ],
)
def test_a_passage_names_its_file_and_its_page(pages, first, where, tmp_path):
    why = dataclasses.replace(explained("\f".join(pages), salmon=1), document="acts/<u>.pdf")
    assert [each["page"] for each in passages(why)] == [first]
    write_explanation(tmp_path / "why.html", why)
    page = (tmp_path / "why.html").read_text("utf-8")
    assert f"&lt;u&gt;.pdf, {where}" in page and "<u>" not in page
    assert f"<u>.pdf, {where}" in format_explanation(why, colour=False)
