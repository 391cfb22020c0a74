"""Which version is served, as a folder of exports changes."""

import concurrent.futures
import gc
import shutil
import threading
import weakref

import numpy as np
import pytest

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.saving.model_folder import presets
from keras_capsmlc.serving.client import ask_rest
from keras_capsmlc.serving.model_version import ModelVersion
from keras_capsmlc.serving.signatures import servable
from keras_capsmlc.serving.versions import VersionFolders, VersionManager
from tests.serving.running import call, chosen, eventually, running

WEIGHTS = "variables/variables.data-00000-of-00001"


@pytest.fixture(scope="module")
def exports(quick_model, tmp_path_factory):
    """Version N chooses N labels."""
    folder, classifier = tmp_path_factory.mktemp("exports"), TextClassifier.load(quick_model)
    return {n: classifier.set_operating_point(top_k=n).export(folder) for n in (1, 2)}


@pytest.fixture
def books(exports, tmp_path):
    return shutil.copytree(exports[1], tmp_path / "books" / "1").parent


def manager(folder):
    return VersionManager(
        VersionFolders(folder), lambda n, path: ModelVersion(n, TextClassifier.load(path).model_)
    )


def states(versions):
    return {n: (s["state"], s["status"]["error_code"]) for n, s in versions.statuses().items()}


def test_each_kind_of_model_has_its_name_and_versions(quick_model, books):
    def found(model):
        folders = VersionFolders(model)
        return folders.home.name, folders.list(), folders.may_change

    ten = shutil.copytree(books / "1", books / "10")
    (books / ".11.partial").mkdir()
    assert found(quick_model) == ("books", {1: quick_model}, False)
    assert found(books) == ("books", {10: ten, 1: books / "1"}, True)
    assert found(ten) == ("books", {10: ten}, False)
    assert found("arxiv") == ("arxiv", {1: presets()["arxiv"] / "1"}, False)
    dated = shutil.copytree(quick_model, books.parent / "2026")
    assert found(dated) == ("2026", {1: dated}, False)


def test_a_new_version_takes_over_under_load_with_no_request_lost(books, exports, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.serving.versions._POLL_SECONDS", 0.05)
    (books / "1" / "saved_model.pb").write_text("A program, which is never opened.")
    done, seen = threading.Event(), [[], [], []]

    def client(counts):
        while not done.wait(0.01):
            counts.append(len(chosen(ask_rest(url, "books", ["a dragon"]))[0]))

    with running(books) as url, concurrent.futures.ThreadPoolExecutor(3) as threads:
        clients = [threads.submit(client, counts) for counts in seen]
        try:
            eventually(lambda: all(seen))
            shutil.copytree(exports[2], books / "next").rename(books / "2")
            eventually(lambda: all(counts[-1] == 2 for counts in seen))
        finally:
            done.set()
            for each in clients:
                each.result()
        assert all(counts[0] == 1 and counts == sorted(counts) for counts in seen)
        statuses = call(f"{url}/v1/models/books")[1]["model_version_status"]
        assert [(s["version"], s["state"]) for s in statuses] == [("2", "AVAILABLE"), ("1", "END")]
        asked = [f"{url}/v1/models/books/versions/{n}:predict" for n in (1, 2)]
        assert [call(path, {"inputs": ["a"]})[0] for path in asked] == [404, 200]


@pytest.mark.filterwarnings("error:The files of version")
def test_a_broken_version_is_passed_over_until_it_is_whole_and_a_deleted_one_is_left(
    books, exports
):
    versions = manager(books)
    first = weakref.ref(versions.current.model)
    (books / "2").mkdir()
    with pytest.warns(
        UserWarning, match="version 2 in .*books did not load, so version 1 is served"
    ):
        versions.refresh()
    shutil.copytree(exports[2], books / "2", dirs_exist_ok=True)
    (books / "2" / WEIGHTS).write_bytes((exports[2] / WEIGHTS).read_bytes()[:100])
    with pytest.warns(UserWarning, match="damaged"):
        versions.refresh()
    versions.refresh()  # Unchanged files are not tried again, so there is no third warning.
    assert states(versions) == {2: ("END", "UNKNOWN"), 1: ("AVAILABLE", "OK")}

    shutil.copy(exports[2] / WEIGHTS, books / "2" / WEIGHTS)
    versions.refresh()
    assert states(versions) == {2: ("AVAILABLE", "OK"), 1: ("END", "OK")}
    gc.collect()
    assert first() is None

    shutil.rmtree(books / "2")
    versions.refresh()
    assert versions.current.number == 1
    shutil.rmtree(books)
    versions.refresh()
    assert states(versions) == {2: ("END", "OK"), 1: ("AVAILABLE", "OK")}


def test_it_starts_on_the_newest_version_that_loads_or_names_the_fault(books):
    (books / "2").mkdir()
    with pytest.warns(UserWarning, match="version 2 in .* did not load"):
        assert manager(books).current.number == 1
    (books / "2").rmdir()
    (books / "1" / WEIGHTS).unlink()
    with pytest.raises(InputError, match="damaged"):
        manager(books)


def test_a_model_whose_scores_are_not_numbers_is_broken(quick_model):
    classifier = TextClassifier.load(quick_model)
    for weight in servable(classifier.model_)[0].variables:
        if weight.dtype.is_floating:
            weight.assign(weight * np.nan)
    with pytest.raises(InputError, match="not numbers"):
        ModelVersion(1, classifier.model_)
