import pandas as pd
import pytest

from keras_capsmlc.data import read_hierarchy
from keras_capsmlc.errors import InputError

EDGES = (("A", "007"), ("A", "B, b"), ("B, b", "NA"))


@pytest.mark.parametrize(
    "content",
    [
        "A\tB, b\nA\t007\nB, b\tNA\nLone\n",
        '\ufeffGenres,\r\n\r\nParent,Child\r\nA,"B, b"\r\nA,007\r\n"B, b",NA\r\n',
        "child;parent;notes\nA;;x\nB, b;A;x\n007;A;x\nNA;B, b;x\n",
        "Root\tA\tLone\nA\tB, b\t007\nB, b\tNA\n",
        "parent\tchildren\nA\tB, b\t007\nB, b\tNA\n",
        "A\nA > B, b > NA\nA > 007\n",
        "Level 1;Level 2;Level 3\nA;B, b;NA\nA;007;\n",
    ],
)
def test_every_layout_gives_the_same_edges(write, content):
    assert read_hierarchy(write("h.txt", content)).edges == EDGES


def test_a_workbook(tmp_path):
    pd.DataFrame(EDGES, columns=["parent", "child"]).to_excel(tmp_path / "h.xlsx")
    assert read_hierarchy(tmp_path / "h.xlsx").edges == EDGES


def test_a_stray_tab_is_no_separator(write):
    assert read_hierarchy(write("h.csv", "a,b\tb\na,c\na,d\n")).children("a") == ("b\tb", "c", "d")


def test_json_is_refused(write):
    with pytest.raises(InputError, match="h.json: .*cannot be read from json"):
        read_hierarchy(write("h.json", '{"a": ["b", "c"]}'))


def test_pairs_may_give_two_parents(write):
    assert read_hierarchy(write("h.csv", "a,c\nb,c\n")).parents("c") == ("a", "b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\nb\ta\n", "cycle: (a > b > a|b > a > b)"),
        ("", "no parent has a child"),
        ("parent,child\n", "no parent has a child"),
        ("a b\n", "no parent has a child"),
        ("a\tb\n\tc\n", "line 2: no parent"),
    ],
)
def test_bad_files_get_a_message(write, content, message):
    with pytest.raises(InputError, match=f"h.tsv.*{message}"):
        read_hierarchy(write("h.tsv", content))
