import json

import numpy as np
import pandas as pd
import pytest

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.cells import labels_cell
from keras_capsmlc.data.in_memory import as_labels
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


@pytest.mark.parametrize("mark", ["NA", "nan", "NULL", "\\N"])
def test_a_mark_for_a_missing_value_needs_a_flag_unless_it_is_shown_to_be_a_name(labels, mark):
    for options in ({}, {"label_separator": "|"}, {"label_separator": "none"}):
        with pytest.raises(InputError, match="line 3: .*--no_label=none.*--no_label="):
            labels("a", mark, **options)
    assert labels("a|b", mark, no_label=mark) == [["a", "b"], []]
    assert labels("none", mark, no_label="none") == [["none"], [mark]]
    assert labels(f"a|{mark}", mark) == [["a", mark], [mark]]
    assert labels(str([mark]), "a") == labels(labels_cell([mark]), "a") == [[mark], ["a"]]


@pytest.mark.parametrize("header", ["level 1,level 2", "label1,label2"])
def test_a_mark_for_a_missing_value_in_one_of_several_columns(read, header):
    with pytest.raises(InputError, match="--no_label='NA'"):
        read("a.csv", content := f"text,{header}\nx,a,NA\n")
    assert read("a.csv", content, no_label="NA") == [("x", ["a"])]


def test_one_cell_of_tags_with_spaces_between_them(labels):
    tags = [f"t{n}" for n in range(20)]
    with pytest.raises(InputError, match="line 22: 't1 t2'.*--label_separator='space'"):
        labels(*tags, "t1 t2")
    assert labels(*tags, "t1 t2", label_separator="space")[-1] == ["t1", "t2"]
    with pytest.raises(InputError, match=r"line 3: 'a b'.*--label_separator='\|'"):
        labels("a|b", "a b")
    assert labels("a|b", "a b", label_separator="|")[1] == ["a b"]


@pytest.mark.parametrize("others", [["a b|c"], ["c d", "e f"]])
def test_a_space_is_part_of_a_name_where_other_cells_show_that(labels, others):
    assert labels("a b", "a", "b", *others)[0] == ["a b"]


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("", []),
        ("[]", []),
        ("a;#12;#b c;#7", ["a", "b c"]),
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
        (["[('a', 0.9)]"], "line 2: cannot read"),
        (["{a: 1, b: 0}"], "line 2: cannot read"),
        (["[0, 1, 0]"], "line 2: .*vector"),
        (["x" * 1001], "line 2: over the limit of 1,000"),
    ],
)
def test_doubtful_cells_get_a_message(labels, cells, message):
    with pytest.raises(InputError, match=message):
        labels(*cells)


def test_a_comma_that_may_be_part_of_a_name_is_refused(labels):
    with pytest.raises(InputError, match="line 2: 'Mind' and 'Body'.*--label_separator=none"):
        labels(*["Mind, Body"] * 3)
    assert labels(*["Mind, Body"] * 3, label_separator=",") == [["Mind", "Body"]] * 3


def test_thousands_of_labels_on_a_text(labels):
    assert len(labels("|".join(map(str, range(3079))))[0]) == 3079


@pytest.mark.parametrize("limit", ["LABELS_ON_A_TEXT", "DISTINCT_LABELS", "PATH"])
def test_label_limits(labels, monkeypatch, limit):
    monkeypatch.setattr(getattr(limits, limit), "most", 2)
    with pytest.raises(InputError, match="line 2: over the limit of 2"):
        labels("a|b|c > d > e")


@pytest.mark.parametrize(
    "cell",
    [
        '[{"id": 1, "name": "a b"}, {"id": 0, "name": "c"}]',
        "[{'label': 'a b'}, {'label': 'c'}]",
        '{"a b": 1, "c": true, "name": 0}',
        "<a b><c>",
        '{"a b",c}',
        "{a b,c}",
        "(a b, c)",
        "[a b; c]",
        "['a b', None, 'c']",
        "'a b', 'c'",
        "[u'a b', u'c']",
        "frozenset({'a b', 'c'})",
        "WrappedArray(a b, c)",
        'c("a b", "c")',
        str([np.str_("a b"), np.str_("c")]),
        repr(np.array(["a b", "c"])),
        repr(np.array(["a b", "c"], object)),
        "__label__a b __label__c",
    ],
)
def test_a_lists_syntax_is_no_label(labels, cell):
    assert labels(cell) == [["a b", "c"]]


@pytest.mark.parametrize("cell", ["{}", "()", "set()", "character(0)", repr(np.array([], str))])
def test_empty_lists(labels, cell):
    assert labels(cell) == [[]]


@pytest.mark.parametrize("name", ["Rock (music)", "<18", '12" vinyl', "a) Other", "list(s)", ":-)"])
def test_names_that_only_look_like_syntax(labels, name):
    assert labels(name) == [[name]]


@pytest.mark.parametrize(
    "cells",
    [["0,1,0"], ["1 0 0"], ["(0, 1)", "(1, 1)"], ["[0. 1.]"], ["[True, False]"], ["[0.2, 0.8]"]],
)
def test_vectors_are_refused(labels, cells):
    with pytest.raises(InputError, match="line 2: .*vector.*--indicator_columns"):
        labels(*cells)


def test_an_object_with_a_score_is_refused(labels):
    with pytest.raises(InputError, match="expected label names"):
        labels('[{"label": "a", "score": 0.01}]')


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[a][b]"], "brackets"),
        (["[a, b"], "brackets"),
        (["Rock (hard, soft"], r"'Rock \(hard'"),
        (["a __label__b"], "brackets"),
        (["“a”"], "quotation marks"),
        (["Food &amp; Drink"], "'Food &amp'"),
        (["a:0.9"], "'a:0.9'"),
        (["鸟、鱼", "鱼"], "--label_separator='、'"),
        (["big_owl sea_eel", "sea_eel big_fish"], "--label_separator='space'"),
        (["#N/A"], "'#N/A'"),
        (["a", "b", "c", "a b", "b c"], "--label_separator='space'"),
        (["a", "b", "c", "a/b", "b/c"], "--label_separator='/'"),
    ],
)
def test_labels_that_look_misread_are_refused_until_a_flag_settles_them(labels, cells, message):
    with pytest.raises(InputError, match=message):
        labels(*cells)
    assert labels(*cells, label_separator="none") == [[cell] for cell in cells]


def test_labels_called_0_and_1_are_named(labels):
    with pytest.warns(UserWarning, match="'0', '1'.*--indicator_columns"):
        assert labels("0", "1") == [["0"], ["1"]]


@pytest.mark.parametrize(
    "rows", [[[0, 1], [1, 0]], [(1, 1), (0, 0)], list(np.eye(2)), pd.Series([[True, False]] * 2)]
)
def test_vectors_are_refused_in_python(rows):
    with pytest.raises(InputError, match="vector"):
        as_labels(rows, 2)


def test_integer_classes_stay_in_python():
    assert as_labels([0, 1, 2], 3)[0] == [("0",), ("1",), ("2",)]
    assert as_labels(np.array([1, 0]), 2)[0] == [("1",), ("0",)]
    assert as_labels([[0, 1], [1], []], 3)[0] == [("0", "1"), ("1",), ()]


@pytest.mark.parametrize(("outer", "inner"), [(", ", ", "), (", ", "; "), (";", ";"), (",", ",")])
def test_a_separator_in_a_qualifier_is_part_of_the_name(labels, outer, inner):
    names = ["Pop", f"Rock (hard{inner}soft)", "Folk (Irish)"]
    assert labels(outer.join(names), names[1]) == [names, [names[1]]]


def test_fasttext_labels_with_no_space_between_them(read):
    assert read("a.txt", "__label__owl__label__bat At dusk\n") == [("At dusk", ["owl", "bat"])]
