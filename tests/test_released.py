"""The first promise: what a release made public still works in the same way.

Each file in `released/` lists names, arguments, flags and options that one release documented.
From 0.3.0 on, it lists only those that the release added or changed.
"""

import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import numpy as np
import pytest
from absl import flags

from keras_capsmlc import CapsNet, HyperCaps, InputError, TextClassifier

RELEASES = sorted(Path(__file__).with_name("released").glob("*.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def release(request):
    return json.loads(request.param.read_text())


def test_names_keep_their_arguments_in_order_with_their_defaults(release):
    for name, arguments in release["python"].items():
        found = pkgutil.resolve_name(name)
        if arguments is None:
            continue
        now = [
            parameter
            for parameter in inspect.signature(found).parameters.values()
            if parameter.name != "self"
            and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        ]
        released = [argument.partition("=") for argument in arguments.split()]
        assert [p.name for p in now[: len(released)]] == [each[0] for each in released], name
        for parameter, (_, _, default) in zip(now, released, strict=False):
            assert default in ("", "...", repr(parameter.default).replace(" ", "")), name
        assert all(new.default is not new.empty for new in now[len(released) :]), name


def test_flags_keep_their_names_and_defaults(release):
    for command, released in release["flags"].items():
        values = flags.FlagValues()
        importlib.import_module(f"keras_capsmlc.cli.{command}").define_flags(values)
        assert {name: values[name].default for name in released} == released


def test_options_keep_their_names(release):
    options = dict(release["options"])
    shared = options.pop("every").split()
    for model, own in options.items():
        with pytest.raises(InputError, match="Its options are") as refusal:
            TextClassifier(*model.split("-"), options={"?": 1}).fit(["a"], [["a"]])
        listed = str(refusal.value).partition("Its options are ")[2].rstrip(".").split(", ")
        assert {*shared, *own.split()} <= set(listed), model


def test_keras_finds_each_registered_name_and_opens_models_after_a_bare_import(python, tmp_path):
    tokens, models = [[5, 9, 2]], {"hypercaps": HyperCaps(4, 30), "capsnet": CapsNet(4, 30)}
    for name, model in models.items():
        model.save(tmp_path / f"{name}.keras")
    script = f"""
import keras_capsmlc, keras, numpy as np
print(*keras.saving.get_custom_objects())
for name in {list(models)}:
    model = keras.saving.load_model({str(tmp_path)!r} + f"/{{name}}.keras")
    print(*np.ravel(model(np.array({tokens}))))
"""
    known, *scores = map(str.split, python("-c", script).splitlines())
    released = {name for path in RELEASES for name in json.loads(path.read_text())["keras"]}
    assert {f"keras_capsmlc>{name}" for name in released} <= set(known)
    expected = [model(np.array(tokens))[0] for model in models.values()]
    np.testing.assert_allclose(np.float32(scores), expected, rtol=1e-4)
