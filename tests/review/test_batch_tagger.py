import json
import os
import pickle
import shutil

import pandas as pd
import pyarrow as pa
import pytest

from keras_capsmlc import BatchTagger, InputError, TextClassifier
from keras_capsmlc.review import inputs
from tests.corpus import ODD_TEXTS, make_texts
from tests.data.pdfs import SCAN, pdf, typed

ADDED = ["predicted_labels", "doubt", "needs_review", "review_reason"]
TEXTS = make_texts(30, 7)[0] + ODD_TEXTS


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({}, []),
        ({"precision": 0.8, "max_doubt": 0.01}, ["--precision=0.8", "--max_doubt=0.01"]),
        ({"top_k": 3, "exclude": ["Crime"]}, ["--choose=3", "--exclude=Crime"]),
        ({"threshold": 0.999, "allow_empty": True}, ["--threshold=0.999", "--allow_empty"]),
    ],
)
def test_it_gives_what_predict_writes(settings, flags, capsmlc, named_folder, tmp_path):
    frame = pd.DataFrame({"Notiz": "a dragon", "Klappe": TEXTS}, index=[3] * len(TEXTS))
    frame.to_json(given := tmp_path / "in.jsonl", orient="records", lines=True)
    out = tmp_path / "out.jsonl"
    capsmlc("predict", f"--model={named_folder}", f"--input={given}", f"--output={out}", *flags)
    written = pd.DataFrame(map(json.loads, out.read_bytes().splitlines()))
    written["needs_review"] = written["needs_review"] == "yes"
    written["review_reason"] = written["review_reason"].fillna("")

    tagged = BatchTagger(named_folder, **settings)(frame)
    assert tagged[ADDED].to_dict("list") == written[ADDED].to_dict("list")
    assert tagged.drop(columns=ADDED).equals(frame)


def test_a_cell_that_is_no_text_needs_review_and_the_others_are_tagged(named_folder):
    cells = ["dragon wizard", b"compiler pointer", None, b"\xff\xfe", {"a": 1}, [1, 2]]
    with pytest.warns(UserWarning, match="needs review"):
        tagged = BatchTagger(named_folder, "body")(pd.DataFrame({"body": cells}))
    assert "Fantasy" in tagged["predicted_labels"][0] and "C++" in tagged["predicted_labels"][1]
    assert tagged[ADDED][2:].to_numpy().tolist() == [[[], 1, True, "no text"]] * 4


def test_several_columns_are_joined(named, named_folder):
    frame = pd.DataFrame({"a": ["dragon wizard", None], "b": ["compiler pointer", "murder alibi"]})
    expected = named.predict(["dragon wizard compiler pointer", "murder alibi"])
    assert BatchTagger(named_folder, ["a", "b"])(frame)["predicted_labels"].tolist() == expected


def test_documents_are_read_and_those_that_cannot_be_need_review(named, named_folder, tmp_path):
    text = "the dragon wizard story novel"
    files = {"a.pdf": pdf(typed(text)), "b.pdf": pdf(typed(text), SCAN), "torn.pdf": b"%PDF"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    paths = [*(tmp_path / name for name in files), f"{tmp_path}/gone.txt", "a\0.txt", "-", None]
    with pytest.warns(UserWarning) as said:
        tagged = BatchTagger(named_folder, document_column="path")(pd.DataFrame({"path": paths}))
    assert any("torn.pdf" in str(each.message) for each in said)
    assert tagged["predicted_labels"][0] == named.predict([text])[0]
    assert tagged["review_reason"][1:].tolist() == ["unread pages"] + ["no text"] * 5


def test_a_model_is_loaded_once_on_first_use_and_again_if_saved_anew(
    named, named_folder, tmp_path, monkeypatch
):
    loads, load, frame = [], inputs.trained, pd.DataFrame({"text": ["dragon"]})
    monkeypatch.setattr(inputs, "trained", lambda name: loads.append(name) or load(name))
    tagger = BatchTagger(folder := shutil.copytree(named_folder, tmp_path / "model"))
    meta, schema = tagger.meta(frame), tagger.schema(pa.schema({"text": pa.string()}))
    assert not loads

    first, _ = tagger(iter([frame, frame]))
    assert len(pickled := pickle.dumps(tagger)) < 1_000
    assert pickle.loads(pickled)(frame).equals(first) and len(loads) == 1
    assert meta.empty and meta.dtypes.equals(first.dtypes)
    assert pa.Table.from_pandas(first, schema).to_pylist() == first.to_dict("records")

    named.save(folder, overwrite=True)
    BatchTagger(folder)(frame)
    assert len(loads) == 2


def test_a_fork_is_refused_though_it_has_the_model(named_folder, monkeypatch):
    tagger, frame = BatchTagger(named_folder), pd.DataFrame({"text": ["dragon"]})
    tagger(frame)
    monkeypatch.setattr("keras_capsmlc.support.runtime._first_user", os.getppid)
    with pytest.raises(InputError, match="forked"):
        tagger(frame)


def test_the_driver_imports_neither_tensorflow_nor_an_engine(python):
    script = """import sys, pandas, keras_capsmlc
keras_capsmlc.BatchTagger("elsewhere").meta(pandas.DataFrame({"text": ["a"]}))
print({"tensorflow", "dask", "distributed", "pyspark", "apache_beam"} & set(sys.modules))"""
    assert python("-c", script) == "set()\n"


@pytest.mark.parametrize(
    ("settings", "frame", "message"),
    [
        ({"model": TextClassifier()}, None, "Save the classifier"),
        ({"model": "nowhere"}, {"text": ["a"]}, "no such folder"),
        ({"text_column": "a", "document_column": "b"}, None, "not both"),
        ({"cores": 0}, None, "cores=0"),
        ({"max_doubt": 2}, None, "max_doubt=2"),
        ({"threshold": 2}, {"text": ["a"]}, "threshold"),
        ({"text_column": "body"}, {"text": []}, "'body'.*'text'"),
        ({}, {"x": ["a"], "y": ["b"]}, "`text_column`"),
        ({}, {"text": ["a"], "doubt": [1]}, "already has 'doubt'"),
    ],
)
def test_a_mistake_is_named(settings, frame, message, named_folder):
    with pytest.raises(InputError, match=message):
        BatchTagger(**{"model": named_folder} | settings)(pd.DataFrame(frame))
