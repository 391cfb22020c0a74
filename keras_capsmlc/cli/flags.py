"""Each command's flags. A command has its own `FlagValues`, so it refuses the others' flags."""

import dataclasses
import functools
import json
import re
import sys
from collections.abc import Mapping
from typing import Any

from absl import flags

from keras_capsmlc.data import SAMPLE_PATH, Corpus, ReadOptions, read_hierarchy, read_labels
from keras_capsmlc.data.read_options import OnRead
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

Flags = flags.FlagValues


def define_model(values: Flags) -> None:
    summary = "A model's folder, or a preset's name."
    flags.DEFINE_string("model", None, summary, values, required=True)


def define_reading(values: Flags) -> None:
    for field in dataclasses.fields(ReadOptions):
        define: Any = flags.DEFINE_list if field.name.endswith("columns") else flags.DEFINE_string
        define = flags.DEFINE_bool if field.default is False else define
        define(field.name, field.default, field.metadata["help"], values)


def define_output(values: Flags, required: bool = True) -> None:
    summary = "An .xlsx, .csv, .jsonl or .parquet file to write."
    flags.DEFINE_string("output", None, summary, values, required=required)
    flags.DEFINE_bool("overwrite", False, "Replace the --output file if it exists.", values)


def define_data(values: Flags, required: bool = True) -> None:
    summary = "A file or a folder. Give it again for more."
    summary += "" if required else " Default: the bundled sample."
    flags.DEFINE_multi_string("data", None, summary, values, required=required)
    define_reading(values)


def define_scoring(values: Flags) -> None:
    flags.DEFINE_enum("split", None, ["train", "validation", "test"], "A folder's split.", values)
    flags.DEFINE_bool("json", False, "Print everything as JSON, in fractions.", values)
    flags.DEFINE_string("report", None, "Also write this self-contained HTML page.", values)
    define_data(values)


def define_vocabulary(values: Flags) -> None:
    flags.DEFINE_string("labels", None, "A vocabulary: the labels' names and parents.", values)
    flags.DEFINE_string("hierarchy", None, "A file of parents and their children.", values)


def read_vocabulary(values: Flags, corpus: Corpus | None) -> tuple[Any, Any]:
    """Returns what `--hierarchy` and `--labels` hold, or `None` for each that is not given."""
    options, known = read_options(values), corpus.known_labels if corpus else tuple
    hierarchy = read_hierarchy(values.hierarchy, options, known()) if values.hierarchy else None
    return hierarchy, read_labels(values.labels, None, options, known()) if values.labels else None


def open_corpus(
    values: Flags, columns: Mapping[str, Any] | None = None, on_read: OnRead | None = None
) -> Corpus:
    path = SAMPLE_PATH if values.data is None else values.data
    return Corpus(path, read_options(values), columns, on_read)


def say(message: object) -> None:
    """Prints a line for the person, such as a `Reading`, on standard error."""
    print(printable(str(message)), file=sys.stderr)


def read_options(values: Flags) -> ReadOptions:
    return ReadOptions(**{f.name: getattr(values, f.name) for f in dataclasses.fields(ReadOptions)})


def define_operating_point(values: Flags) -> None:
    number = functools.partial(flags.DEFINE_float, flag_values=values)
    number("threshold", None, "Choose the labels at least this probable.")
    number("precision", None, "Use the threshold that gave this precision on validation.")
    flags.DEFINE_integer("choose", None, "Choose each text's best N labels.", flag_values=values)
    flags.DEFINE_bool("allow_empty", None, "Let a doubtful text have no label.", values)
    flags.DEFINE_list("exclude", None, "Labels never to choose, such as retired ones.", values)


def rule(values: Flags) -> dict[str, Any]:
    """Returns the arguments for `set_operating_point` that the flags give."""
    given = {name: values[name].value for name in ("threshold", "allow_empty", "precision")}
    given |= {"top_k": values.choose, "exclude": values.exclude}
    return {name: value for name, value in given.items() if value is not None}


def parse_options(text: str | None) -> dict[str, Any]:
    """Parses the value of `--options`.

    Args:
        text: `name=value,...`. A value is a number, true, false, null, a [list] or a word.

    Returns:
        The values by name.
    """
    options: dict[str, Any] = {}
    for item in re.split(r",(?![^\[]*\])", text) if text else ():
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"Expected --options=name=value,name=value. Received: {item!r}")
        try:
            options[name] = json.loads(re.sub(r"^\.", "0.", value.lower().replace("none", "null")))
        except ValueError:
            options[name] = value
    return options
