"""Serves models over HTTP, without Docker. TensorFlow is imported once the arguments are sound."""

import importlib.util
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from more_itertools import always_iterable

from keras_capsmlc.data.input_file import PathLike
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.serving.versions import VersionFolders, VersionManager, served_name

_LIBRARIES = ("httptools", "orjson", "prometheus_client", "starlette", "uvicorn")


def serve(
    model: PathLike | Sequence[PathLike],
    name: str | Sequence[str] | None = None,
    host: str = "127.0.0.1",
    port: int = 8501,
    threshold: float | None = None,
    top_k: int | None = None,
    allow_empty: bool | None = None,
    precision: float | None = None,
    exclude: Sequence[str] | None = None,
    allow_host: Sequence[str] = (),
    allow_origin: Sequence[str] = (),
    language: str | None = None,
) -> None:
    """Answers TensorFlow Serving's and Annif's routes, and a page at `/`, until it is stopped.

    Args:
        model: A saved model, a preset, one exported version, or a folder of them. In a folder it
            moves to each new version that loads. A list of these serves them all.
        name: The model's name in paths, or one for each. By default, its folder's or preset's.
        host: The address to listen on. The server has no authentication.
        port: The port. With 0 the system picks one, which is printed.
        threshold, top_k, allow_empty, precision, exclude: As for
            `TextClassifier.set_operating_point`. They hold for every model and version.
        allow_host: Other names by which the server may be called, such as a proxy's.
        allow_origin: Other sites whose pages may call it, such as `https://desk.example.org`.
        language: That of the labels' names. By default, the model's own.

    Raises:
        InputError: The `serve` extra is missing, the address is taken, or no version loads.

    Example:

    >>> serve("goemotions", port=8080)  # doctest: +SKIP
    """
    if not all(map(importlib.util.find_spec, _LIBRARIES)):
        raise InputError("Serving needs the `serve` extra: pip install 'keras-capsmlc[serve]'")
    from keras_capsmlc.serving.http_server import HttpServer, announced_url, listen
    from keras_capsmlc.serving.origins import Admission

    admission = Admission(host, allow_host, allow_origin)
    folders = [VersionFolders(os.fspath(each)) for each in always_iterable(model)]
    names = list(always_iterable(name)) or [served_name(each.home) for each in folders]
    _check_names(names, len(folders))
    rule: dict[str, Any] = {"threshold": threshold, "top_k": top_k, "precision": precision}
    rule["allow_empty"] = allow_empty
    # Whether a precision can be reached depends on the version, so here every one can.
    OperatingPoint(0.5).changed(**rule, curve=[(0.5, 1.0, 1.0)])
    # The port opens for good only when the model is ready, since that is how probes tell.
    listen(host, port).close()

    from keras_capsmlc.saving.storage import load_model
    from keras_capsmlc.serving.model_version import ModelVersion
    from keras_capsmlc.serving.routes import Routes
    from keras_capsmlc.support.runtime import require_tensorflow

    def load(number: int, folder: Path) -> ModelVersion:
        require_tensorflow()
        loaded = load_model(os.fspath(folder))
        loaded.point = loaded.point_for(exclude, **rule)
        return ModelVersion(number, loaded, language)

    models = {}
    for each, home in zip(names, folders, strict=True):
        try:
            models[each] = VersionManager(home, load)
        except InputError as error:
            raise InputError(f"Cannot serve {each}. {error}") from error
    server = HttpServer(admission.guarding(Routes(models).app))
    # Signals are caught from before the message, upon which a script may send one at once.
    with listen(host, port) as listener, server.capture_signals():
        url = announced_url(listener)
        served = "; ".join(f"{each}, version {models[each].current.number}" for each in names)
        lines = [f"Serving {served}. Ctrl-C stops it.", f"  Try it at {url}/"]
        lines += [f"  Post texts to {url}/v1/models/{quote(each)}:predict" for each in names]
        print("\n".join(lines), file=sys.stderr, flush=True)
        server.run([listener])


def _check_names(names: Sequence[str], models: int) -> None:
    if not models:
        raise InputError("Expected a model to serve. Received: model=[]")
    if len(names) != models or len(set(names)) != models:
        raise InputError(
            f"Expected a different name for each model, of which there are {models}. Give --name "
            f"once for each --model, in the same order. Received: {names=}"
        )
    for name in names:
        if not (re.fullmatch(r"[^/:]*[^/:.][^/:]*", name) and name.isprintable()):
            raise InputError(
                f"Expected a name that can stand in a path, with no / or :. Received: {name=}"
            )
