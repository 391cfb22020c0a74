"""The exports of the tools that people label texts with."""

import json

import pandas as pd
import pytest

from keras_capsmlc.data import Corpus
from keras_capsmlc.errors import InputError

TEXTS = ["An owl hunts by the pond", "The eel hides in the reeds", "Nothing stirs here today"]
EXPECTED = list(zip(TEXTS, [["birds", "water"], ["fish"], []], strict=True))
WITH_URIS = [(text, [f"urn:s:{label}" for label in labels]) for text, labels in EXPECTED]


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def angled(uris):
    return " ".join(f"<{uri}>" for uri in uris)


ANNIF = {
    "a.tsv": "".join(f"{text}\t{angled(uris)}\n" for text, uris in WITH_URIS),
    "bare.tsv": "".join(f"{text}\t{' '.join(uris)}\n" for text, uris in WITH_URIS),
    "a.csv": "document_id,text,subject_uris\n"
    + "".join(f"d,{text},{angled(uris)}\n" for text, uris in WITH_URIS),
    "a.jsonl": jsonl(
        {"text": text, "subjects": [{"uri": uri, "label": "x"} for uri in uris]}
        for text, uris in WITH_URIS
    ),
}


@pytest.mark.parametrize("name", ANNIF)
def test_annifs_files(read, name):
    assert read(name, ANNIF[name]) == WITH_URIS
    assert [text for text, _ in read(name, ANNIF[name], labelled=False)] == TEXTS


def test_a_line_of_annifs_with_no_tab_is_left_out(read):
    with pytest.warns(UserWarning, match="line 1: 1 of 4 rows are left out.*no tab"):
        assert read("a.tsv", "Our birds\n" + ANNIF["a.tsv"]) == WITH_URIS


@pytest.mark.parametrize(
    ("kind", "content"),
    [("annif", "Birds\t\nx\t<urn:a>\n"), ("fasttext", "Birds\n__label__urn:a x")],
)
def test_a_first_line_with_no_labels_may_be_a_title(read, kind, content):
    with pytest.raises(InputError, match=f"line 1: 'Birds'.*title.*--input_format={kind}"):
        read("a.txt", content)
    assert read("a.txt", content, input_format=kind) == [("Birds", []), ("x", ["urn:a"])]


@pytest.mark.parametrize("inside", ["", "train/"])
def test_annifs_full_texts(write, tmp_path, inside):
    for stem, text in zip(["a", "b-test", "c"], TEXTS, strict=True):
        write(f"{inside}{stem}.txt", text + "\n")
    write(f"{inside}a.tsv", "<urn:s:birds>\tBirds\n\n<urn:s:water>\n")
    write(f"{inside}b-test.key", "fish, fresh\n")
    write(f"{inside}c.tsv", "")
    write(f"{inside}waiting.txt", "Nobody has indexed this.")
    with pytest.warns(UserWarning, match="waiting.txt: 1 of 4 rows are left out"):
        records = [(r.id, r.text, r.labels) for r in Corpus(tmp_path).records("train")]
    labels = [("urn:s:birds", "urn:s:water"), ("fish, fresh",), ()]
    assert records == list(zip(["a", "b-test", "c"], TEXTS, labels, strict=True))


def annotation(kind="choices", control="topic", *, picks, **more):
    result = {"from_name": control, "to_name": "t", "type": kind, "value": {kind: picks}}
    return {"id": 1, "result": [result] if picks else [], **more}


def task(text, *annotations):
    guess = annotation(picks=["wrong"])
    return {"id": 3, "data": {"text": text}, "annotations": annotations, "predictions": [guess]}


def test_label_studios_tasks(read):
    cancelled = annotation(picks=["wrong"], was_cancelled=True)
    tasks = [task(text, annotation(picks=labels), cancelled) for text, labels in EXPECTED]
    assert read("a.json", json.dumps(tasks)) == EXPECTED
    assert read("one.json", json.dumps(tasks[0])) == EXPECTED[:1]
    unfinished = json.dumps([*tasks, task("skipped", cancelled), task("new")])
    with pytest.warns(UserWarning, match="not yet annotated: 2"):
        assert read("a.json", unfinished) == EXPECTED
    assert [text for text, _ in read("a.json", unfinished, False)] == [*TEXTS, "skipped", "new"]


def test_label_studios_annotators_may_differ(read):
    a, b = annotation(picks=["a"]), annotation(picks=["b"])
    assert read("a.json", json.dumps([task("x", a | {"ground_truth": True}, b)])) == [("x", ["a"])]
    assert read("a.json", json.dumps([task("x", a, a, b)])) == [("x", ["a"])]
    with pytest.raises(InputError, match="record 2: .*tied.*--skip_disputed"):
        read("a.json", tied := json.dumps([task("y", b), task("x", a, b)]))
    with pytest.warns(UserWarning, match="disputed.*: 1"):
        assert read("a.json", tied, skip_disputed=True) == [("y", ["b"])]


def test_label_studios_controls(read, write):
    both = annotation("taxonomy", picks=[["birds", "owls"]])
    both["result"] += annotation(control="mood", picks=["calm"])["result"]
    content = json.dumps([task("x", both)])
    assert read("a.json", content) == [("x", ["birds", "owls", "calm"])]
    assert read("a.json", content, label_column="mood") == [("x", ["calm"])]
    assert Corpus(write("a.json", content)).hierarchy().edges == (("birds", "owls"),)
    with pytest.raises(InputError, match="no task has an annotation of Choices"):
        read("a.json", json.dumps([task("x", annotation("labels", picks=["PER"]))]))


def test_label_studios_flat_exports(read):
    cells = [{"choices": ["birds", "water"]}, "fish, fresh"]
    meta = {"annotation_id": 1, "annotator": 1, "id": 1, "lead_time": 2.5, "created_at": "today"}
    frame = pd.DataFrame({"text": TEXTS[:2], "habitat": cells, **meta})
    expected = [EXPECTED[0], (TEXTS[1], ["fish, fresh"])]
    assert read("min.json", frame.to_json(orient="records")) == expected
    assert (
        read("a.csv", frame.assign(habitat=[json.dumps(cells[0]), cells[1]]).to_csv()) == expected
    )


def test_prodigys_yes_and_no(read):
    asked = [(0, "birds", "accept"), (1, "birds", "reject"), (2, "fish", "reject")]
    asked += [(0, "fish", "reject"), (1, "fish", "accept"), (0, "water", "accept")]
    records = [{"text": TEXTS[n], "label": label, "answer": answer} for n, label, answer in asked]
    assert read("a.jsonl", jsonl(records)) == EXPECTED
    assert read("a.csv", pd.DataFrame(records).to_csv()) == EXPECTED
    with pytest.warns(UserWarning, match="'ignore': 1"):
        ignored = {"text": "x", "label": "fish", "answer": "ignore"}
        assert read("a.jsonl", jsonl([ignored, *records])) == EXPECTED


def test_prodigys_choices(read):
    task = {"options": [{"id": "birds", "text": "Birds"}], "_view_id": "choice", "answer": "accept"}
    records = [task | {"text": text, "accept": labels} for text, labels in EXPECTED]
    records[2] |= {"accept": ["fish"], "answer": "reject"}
    assert read("a.jsonl", jsonl(records)) == EXPECTED


def test_doccanos_csv(read):
    content = "id,text,label\n1,x,C##Go\n2,y,Go\n3,z,C#\n"
    assert read("a.csv", content) == [("x", ["C#", "Go"]), ("y", ["Go"]), ("z", ["C#"])]
    with pytest.raises(InputError, match="--label_separator='#'.*--label_separator='none'"):
        read("a.csv", content := "text,label\nx,food#price\n")
    assert read("a.csv", content, label_separator="#") == [("x", ["food", "price"])]
    assert read("a.csv", content, label_separator="none") == [("x", ["food#price"])]
    assert read("a.csv", "text,label\nx,a#b|c\n") == [("x", ["a#b", "c"])]


def test_jiras_repeated_columns(read, write):
    content = (
        "Summary,Issue key,Labels,Labels,Component/s,Component/s,Description\n"
        'x,B-1,a,b,"UI, web",db,y\nz,B-2,,,,,\n'
    )
    assert read("a.csv", content) == [("x\ny", ["a", "b"]), ("z", [])]
    assert read("a.csv", content, label_column="Component/s")[0][1] == ["UI, web", "db"]
    assert Corpus(write("a.csv", content)).columns["id"] == "Issue key"


@pytest.mark.parametrize(
    "line",
    [
        "__label__a, __label__b, Oh, the owl",
        "__label__a , __label__b , Oh, the owl",
        "__label__a,__label__b Oh, the owl",
        '"Oh, the owl",__label__a __label__b',
        '"__label__a __label__b Oh, the owl"',
        "__label__a __label__b\tOh, the owl",
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_fasttext_as_it_gets_rewritten(read, name, line):
    assert read(name, line) == [("Oh, the owl", ["a", "b"])]


def test_a_comma_inside_a_fasttext_label_needs_a_flag(read):
    with pytest.raises(InputError, match="line 1: 'a,b'.*--label_separator"):
        read("a.txt", content := "__label__a,b the owl\n")
    assert read("a.txt", content, label_separator=",") == [("the owl", ["a", "b"])]
    assert read("a.txt", content, label_separator="none") == [("the owl", ["a,b"])]


@pytest.mark.parametrize("labels", ["__label__a __label__b", '"__label__a __label__b"'])
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_fasttexts_labels_in_a_table_with_no_header(read, name, labels):
    with pytest.raises(InputError, match="--columns=labels,text"):
        read(name, content := f'{labels},"Oh, the owl"')
    assert read(name, content, columns="labels,text") == [("Oh, the owl", ["a", "b"])]


def test_commas_between_labels_before_a_tab(read):
    assert read("a.txt", f"3,14\t{TEXTS[0]}\n3\t{TEXTS[1]}\n")[0] == (TEXTS[0], ["3", "14"])
