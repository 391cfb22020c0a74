"""A manifest that was edited, or a checkout without its large files, gets one message."""

import json
import shutil
from pathlib import Path

import pytest

from keras_capsmlc import InputError, TextClassifier

FORMAT_1 = Path(__file__).with_name("formats") / "1"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1024\n"
EDITS = {
    "added class": (lambda m: m["classes"].append("Poetry"), "`classes` lists 7"),
    "removed class": (lambda m: m["classes"].remove("C++"), "`classes` lists 5"),
    "decimal comma": (
        lambda m: m["operating_point"].update(threshold="0,5"),
        "Expected `float`, got `str` - at .*operating_point.threshold",
    ),
    "percentage": (lambda m: m["operating_point"].update(threshold=50), "<= 1.0 - at .*threshold"),
    "unknown key": (lambda m: m.update(treshold=0.5), "unknown field `treshold`"),
    "unknown inner key": (lambda m: m["operating_point"].update(topk=3), "unknown field `topk`"),
    "unknown part": (lambda m: m["pipeline"].update(extra={}), "unknown field `extra`"),
    "missing key": (lambda m: m.pop("classes"), "missing required field `classes`"),
}


@pytest.fixture(params=[1, 2, 3], ids="format {}".format)
def folder(request, tmp_path):
    kept = {1: FORMAT_1 / "hypercaps-linear", 2: FORMAT_1.with_name("2") / "svm-default"}
    saved = kept.get(request.param) or request.getfixturevalue("model_folder")
    return shutil.copytree(saved, tmp_path / "model")


def edit(folder, change):
    manifest = json.loads((folder / "classifier.json").read_text())
    change(manifest)
    (folder / "classifier.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_that_would_mislead_is_named(folder, name):
    change, message = EDITS[name]
    edit(folder, change)
    with pytest.raises(InputError, match=message):
        TextClassifier.load(folder)


@pytest.mark.parametrize("folder", [3], indirect=True)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m["classes"].reverse(), "not the list that the weights were saved with"),
        (lambda m: m["pipeline"]["sources"][0].update(kind="oracle"), "kind='oracle'"),
        (lambda m: m["pipeline"]["sources"][0].update(name="other"), "weights do not match"),
    ],
)
def test_the_weights_are_tied_to_the_classes_and_the_sources(folder, change, message):
    edit(folder, change)
    with pytest.raises(InputError, match=message):
        TextClassifier.load(folder)


@pytest.mark.parametrize("pattern", ["*.npz", "classifier.json"])
def test_a_git_lfs_pointer_is_named(folder, pattern):
    next(folder.glob(pattern)).write_text(POINTER)
    with pytest.raises(InputError, match="Git LFS pointer.*git lfs pull"):
        TextClassifier.load(folder)


def test_a_deeply_nested_manifest_is_named_as_damaged(tmp_path):
    (tmp_path / "classifier.json").write_text("[" * 200_000)
    with pytest.raises(InputError, match="damaged"):
        TextClassifier.load(tmp_path)


def test_a_git_lfs_pointer_in_an_export_is_named(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "hypercaps-exported", tmp_path / "model")
    next(folder.glob("1/variables/*.data-*")).write_text(POINTER)
    with pytest.raises(InputError, match="Git LFS pointer"):
        TextClassifier.load(folder)
