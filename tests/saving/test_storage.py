import json
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import InputError, Labels, TextClassifier
from keras_capsmlc.saving.model_folder import FORMAT_VERSION
from tests.corpus import ODD_TEXTS

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture
def copy(model_folder, tmp_path):
    return Path(shutil.copytree(model_folder, tmp_path / "copy [1]"))


def edit(folder, change):
    manifest = json.loads((folder / "classifier.json").read_text())
    change(manifest)
    (folder / "classifier.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    "folder", sorted(FORMATS.glob("*/*/")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_models_of_every_format_give_the_scores_that_they_gave(folder):
    expected = json.loads((folder / "expected.json").read_text())
    classifier = TextClassifier.load(folder)
    texts = expected["texts"]
    assert_allclose(classifier.predict_proba(texts), expected["scores"], atol=1e-4)
    if "chosen" in expected:
        assert classifier.predict(texts[:3]) == expected["chosen"]
    if "evidence" in expected:
        for evidence in classifier.explain(texts[0], 3).labels:
            assert_allclose(evidence.weights, expected["evidence"][evidence.label], atol=1e-3)
    if "baseline" in expected:
        found = classifier.model_.baseline().rank(texts).scores[:, :5]
        assert_allclose(found, expected["baseline"], atol=1e-4)


def test_an_old_model_is_saved_again_whole_with_a_word_of_what_it_holds(traced, tmp_path):
    folder = FORMATS / "2" / "hypercaps-encoder"
    expected = json.loads((folder / "expected.json").read_text())
    with pytest.warns(match="only one of its training texts"):
        TextClassifier.load(folder).save(tmp_path)
    classifier = traced(TextClassifier.load(tmp_path))
    assert_allclose(classifier.predict_proba(expected["texts"]), expected["scores"], atol=1e-4)
    assert ["Gardening"] in classifier.update(Labels(["Gardening"])).predict(["gardening"])


def test_there_is_a_kept_model_for_every_format():
    assert {int(path.name) for path in FORMATS.glob("*/")} == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.skipif(not Path("/usr/share/i18n/locales/tr_TR").exists(), reason="Needs `locales`.")
def test_a_new_process_in_a_turkish_locale_without_utf_8_gives_the_same_scores(python, tmp_path):
    folder = FORMATS / str(FORMAT_VERSION) / "svm-default"
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "tr_TR"], check=True)
    texts = ["THE WIZARD", "THE WİZARD", *ODD_TEXTS]
    script = f"""
import keras_capsmlc, tensorflow as tf
assert tf.strings.lower("I", "utf-8").numpy().decode() == "\\u0131", "The locale has no effect."
print(*keras_capsmlc.TextClassifier.load({str(folder)!r}).predict_proba({texts!a}).flat)
"""
    found = python("-c", script, LOCPATH=str(tmp_path), LC_ALL="tr_TR", PYTHONUTF8="0").split()
    expected = TextClassifier.load(folder).predict_proba(["the wizard", "the wizard", *ODD_TEXTS])
    assert_allclose(np.float32(found), expected.ravel(), atol=1e-5)


def test_a_model_is_replaced_only_when_told_and_nothing_else_ever(classifier, copy, tmp_path):
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a model"):
        classifier.save(copy)
    classifier.save(copy, overwrite=True)
    assert len(list(copy.iterdir())) == 3 and (copy / "notes.txt").read_text() == "mine"
    assert TextClassifier.load(copy).model_.point == classifier.model_.point
    with pytest.raises(InputError, match="not a model"):
        classifier.save(tmp_path, overwrite=True)


def test_a_newer_format_is_refused(copy):
    edit(copy, lambda manifest: manifest.update(format_version=FORMAT_VERSION + 1))
    with pytest.raises(InputError, match="Upgrade"):
        TextClassifier.load(copy)


@pytest.mark.parametrize("pattern", ["*.npz", "*.json"])
def test_a_cut_file_is_named_as_damaged(copy, pattern):
    (path,) = copy.glob(pattern)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        TextClassifier.load(copy)


def test_weights_that_do_not_decompress_are_named_as_damaged(copy):
    (path,) = copy.glob("*.npz")
    content = bytearray(path.read_bytes())
    # The first entry's data follows a header of 30 bytes, its name and its extra field.
    content[30 + sum(struct.unpack_from("<HH", content, 26))] = 0xFF
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged.*decompress"):
        TextClassifier.load(copy)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_does_not_unpickle(copy, tmp_path):
    (path,) = copy.glob("*.npz")
    with np.load(path) as arrays:
        names = list(arrays)
    np.savez(path, **{name: np.array([Trap(tmp_path / "ran")]) for name in names})
    with pytest.raises(InputError, match="damaged"):
        TextClassifier.load(copy)
    assert not (tmp_path / "ran").exists()
