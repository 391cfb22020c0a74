import doctest
import importlib
import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest

from docs import make_options
from docs.make_api import PUBLIC, public_names, reference

ROOT = Path(__file__).parent.parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("keras_capsmlc/**/*.py"))
    if re.search(r"^\s*>>> (?!.*SKIP)", path.read_text("utf-8"), re.MULTILINE)
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_docstrings_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(name)
    failed, tried = doctest.testmod(module, extraglobs={"keras": keras, "np": np})
    assert tried and not failed


def test_the_api_reference_is_current():
    written = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert written.splitlines() == reference().splitlines(), "Run `python docs/make_api.py`."


def test_the_table_of_options_is_current():
    written = (ROOT / "docs" / "options.md").read_text("utf-8")
    assert written == make_options.reference(), "Run `python docs/make_options.py`."


def test_the_api_reference_lists_every_released_name():
    listed = {f"{module}:{name}" for module in PUBLIC for name in public_names(module)}
    for release in ROOT.glob("tests/released/*.json"):
        names = json.loads(release.read_text())["python"]
        pinned = {re.sub(r"\.\w+$", "", name) for name in names}
        assert {name for name in pinned if name.partition(":")[0] in PUBLIC} <= listed


def test_each_entry_of_the_reference_has_its_arguments_and_each_class_an_example():
    for heading, entry in re.findall(r"^(###+ \S+)\n(.*?)(?=^##|\Z)", reference(), re.M | re.S):
        if re.match(r"\n```python\n\w+\((?!\)|\*\*)", entry):
            assert "\nArgs:" in entry, heading
        if re.fullmatch(r"### [A-Z]\w+", heading):
            assert ">>> " in entry, heading
