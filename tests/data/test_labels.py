import json

import pandas as pd
import pytest

from keras_capsmlc.data import limits
from keras_capsmlc.errors import InputError

TYPED = ["NA", "null", "007", "1.10", "C++", "Mystery & Suspense", "a, b", "age>65", "it's"]


@pytest.fixture
def labels(read):
    """Returns the labels that a CSV column of `cells` gives."""

    def labels(*cells, **options):
        content = pd.DataFrame({"text": "x", "labels": cells}).to_csv()
        return [names for _, names in read("a.csv", content, **options)]

    return labels


def test_labels_stay_as_typed(read, labels):
    assert read("a.jsonl", json.dumps({"text": "x", "labels": TYPED})) == [("x", TYPED)]
    assert labels(str(TYPED), json.dumps(TYPED), "|".join(TYPED)) == [TYPED] * 3
    assert read("a.jsonl", '{"text": "x", "labels": [1.10, 7]}') == [("x", ["1.10", "7"])]


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("", []),
        ("[]", []),
        ("a; b; a;", ["a", "b"]),
        ("a\nb", ["a", "b"]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("('a',)", ["a"]),
        ("[007, 1.10]", ["007", "1.10"]),
        (r'["caf\u00e9"]', ["café"]),
        ("cafe\u0301|café", ["café"]),
        ("(other)", ["(other)"]),
        ("A > B, A > C > D", ["A", "B", "C", "D"]),
    ],
)
def test_ways_to_write_labels(labels, cell, names):
    assert labels(cell) == [names]


def test_one_separator_holds_for_the_column(labels):
    assert labels("Mind, Body", "a|b") == [["Mind, Body"], ["a", "b"]]


def test_splitting_can_be_set(labels):
    assert labels("a, b > c", label_separator="none", path_separator="none") == [["a, b > c"]]
    assert labels("a/b c", label_separator="space", path_separator="/") == [["a", "b", "c"]]


def test_an_object_of_marks(read):
    assert read("a.jsonl", '{"text": "x", "cats": {"a": 1.0, "b": false}}') == [("x", ["a"])]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a;b", "a,b"], "line 3: .*--label_separator"),
        (["Health > Mind, Body"], "line 2: .*--label_separator"),
        (["['a', 'b"], "line 2: cannot read"),
        (["[0, 1, 0]"], "line 2: .*vector"),
        (["x" * 1001], "line 2: over the limit of 1,000"),
    ],
)
def test_doubtful_cells_get_a_message(labels, cells, message):
    with pytest.raises(InputError, match=message):
        labels(*cells)


def test_a_comma_that_may_be_part_of_a_name_is_reported(labels):
    with pytest.warns(UserWarning, match="line 2: 'Mind' and 'Body'.*--label_separator=none"):
        labels(*["Mind, Body"] * 3)


def test_thousands_of_labels_on_a_text(labels):
    assert len(labels("|".join(map(str, range(3079))))[0]) == 3079


@pytest.mark.parametrize("limit", ["MAX_LABELS_PER_TEXT", "MAX_DISTINCT_LABELS", "MAX_PATH_DEPTH"])
def test_label_limits(labels, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="line 2: over the limit of 2"):
        labels("a|b|c > d > e")
