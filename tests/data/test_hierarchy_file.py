import pandas as pd
import pytest

from keras_capsmlc.data import read_hierarchy, read_labels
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
        "Sub category;Main category;Sub sub category\nB, b;A;NA\n007;A;\n",
        "Tier 1;Tier 2;Tier 3\nA;;\n;B, b;\n;;NA\n;007;\n",
        "topic;parent\nA;NULL\nB, b;A\n007;A\nNA;B, b\n",
        "id;parent_id;name\n1;0;A\n2;1;B, b\n3;1;007\n4;2;NA\n",
        "id;name;parent_id;parent_name\n1;A;1;A\n2;B, b;1;A\n3;007;1;A\n4;NA;2;B, b\n",
        "parent_id;parent_name;child_id;child_name\n1;A;2;B, b\n1;A;3;007\n2;B, b;4;NA\n",
        "label\tnarrower\nA\tB, b|007\nB, b\tNA\n",
        "parent\tchildren\nA\t['B, b', '007']\nB, b\t['NA']\n",
        "parent;child\nA;B, b\nparent;child\nA;007\nB, b;NA\n",
        "Oberbegriff;Unterbegriff\nA;B, b\nA;007\nB, b;NA\n",
        "# Edition 2\n5 - A\n6 - A > B, b\n9 - A > B, b > NA\n7 - A > 007\n",
        "id;name;parent_id\n1;A;\n2;B, b;1.0\n3;007;1.0\n4;NA;2.0\n",
        "id://a   : A\nid://a-1 : A > B, b\nid://a-2 : A > 007\nid://b : A > B, b > NA\n",
        "id;path\n6;A > B, b > NA\n7;A > 007\n",
    ],
)
def test_every_layout_gives_the_same_edges(write, content):
    assert read_hierarchy(write("h.txt", content)).edges == EDGES


@pytest.mark.parametrize("name", ["relation", "how"])
@pytest.mark.parametrize(
    "kinds",
    [
        ("broader", "related", "Broader"),
        ("is_a", "See also", "part of"),
        ("", "http://www.w3.org/2004/02/skos/core#related", ""),
    ],
)
def test_a_related_row_is_no_edge(write, name, kinds):
    path = write("h.csv", "child,parent,{}\nb,a,{}\nc,b,{}\nc,a,{}\n".format(name, *kinds))
    assert read_hierarchy(path).edges == (("a", "b"), ("a", "c"))
    assert read_labels(path).hierarchy.edges == (("a", "b"), ("a", "c"))


def test_a_workbook(tmp_path):
    pd.DataFrame(EDGES, columns=["parent", "child"]).to_excel(tmp_path / "h.xlsx")
    assert read_hierarchy(tmp_path / "h.xlsx").edges == EDGES


def test_a_stray_tab_is_no_separator(write):
    assert read_hierarchy(write("h.csv", "a,b\tb\na,c\na,d\n")).children("a") == ("b\tb", "c", "d")


def test_json_is_refused(write):
    with pytest.raises(InputError, match="h.json: .*not understood"):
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
        ("a\tb\x1b[2J\nb\x1b[2J\ta\n", "cycle: [^\x1b]*$"),
        ("source\ttarget\na\tb\n", "line 1: .*looks like a header"),
        ("Dach\tZiegel\na\tb\na\tc\n", "line 1: .*looks like a header"),
        ("genre\tshelf\na\tb\n", "does not say which label is above"),
        ("parent\tdetail\na\tb\n", "header is not understood"),
        ("<urn:b:1>\towls\n<urn:b:2>\ttits\n", "names and their codes"),
        ("a\tb\tok\na\tc\tok\nd\te\tok\n", "line after line has 'ok'"),
        ("b\tis\ta\nc\tis\td\ne\tis\tf\n", "line after line has 'is'"),
        ("parent,child,type\na,b,BT\nc,a,NT\n", "several kinds of link: 'bt', 'nt'"),
        ("parent,child,relation\na,b,is a\na,c,causes\n", "several kinds of link"),
        ("source,target,relation\na,b,broader\na,c,related\n", "not understood"),
        ("a\tNT\tb\nc\trelated\td\n", "line after line has 'related'"),
        ("a,b,0.5\na,c,0.9\n", "names and their codes"),
        ("a: b, c\nd: e, f\n", "not a colon"),
        ("a\tb\tc\na\tb\td\n", "line 2: the columns may be levels"),
        ("id\tname\tparent\n1\ta\t\n2\tb\t1\n3\tc\t9\n", "line 4: '9'.*no row"),
        ("id\tname\tparent\n1\ta\t\n2\tb\t1E+00\n", "line 3: '1E.00'.*no row"),
        ("Birds;B01\nOwls;B01.2\nOwls;B01.3\n", "names and their codes"),
        ("code\tname\n5\ta\n5.1\tb\n5.12\tc\n", "'5.12' may be below '5.1'"),
    ],
)
def test_bad_files_get_a_message(write, content, message):
    with pytest.raises(InputError, match=f"h.tsv.*{message}"):
        read_hierarchy(write("h.tsv", content))


@pytest.mark.parametrize("content", ["4\n4.1\n4.1.2\n4.3.1\n", "4,a\n4.1,b\n4.1.2,c\n4.3.1,d\n"])
@pytest.mark.parametrize("header", ["", "code,title\n"])
def test_dotted_codes(write, header, content):
    edges = (("4", "4.1"), ("4", "4.3.1"), ("4.1", "4.1.2"))
    assert read_hierarchy(write("h.csv", header + content)).edges == edges


def test_names_before_their_codes_are_read_once_they_have_a_header(write):
    content = "name;code\nBirds;B01\nOwls;B01.2\n"
    assert read_hierarchy(write("h.txt", content)).edges == (("B01", "B01.2"),)


def test_two_rows_with_one_name_imply_neither_parent(write):
    content = "id,name,parent\n1,a,\n2,b,1\n3,c,1\n4,Other,2\n5,Other,3\n"
    with pytest.warns(UserWarning, match="more than one parent: 'Other'"):
        assert read_hierarchy(write("h.csv", content)).parents("Other") == ("a",)


def test_a_first_row_that_may_be_a_header_is_refused(write):
    content = "dach,ziegel\n" + "".join(f"a,{child}\n" for child in "bcdef")
    with pytest.raises(InputError, match="line 1: .*looks like a header"):
        read_hierarchy(write("h.csv", content))


def test_labels_may_be_called_as_columns_are(write):
    content = "Topics\tChildren\nTopics\tName\nChildren\tTitles\n"
    assert len(read_hierarchy(write("h.tsv", content)).edges) == 3
