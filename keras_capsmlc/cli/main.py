"""Finds the command, parses its flags, and turns a user's mistake into one message."""

import functools
import importlib
import os
import re
import sys
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from keras_capsmlc import __version__
from keras_capsmlc.errors import InputError
from keras_capsmlc.tuning import tune_process

COMMANDS = {
    "train": "Learn a model from labelled texts.",
    "predict": "Label new texts.",
    "evaluate": "Score a model on labelled texts, and write a report.",
    "compare": "Say whether a new model is better than an old one.",
    "audit": "Find the rows whose labels are probably wrong.",
    "suggest": "Choose the texts that are most worth labelling next (active learning).",
    "update": "Add or rename labels, or learn corrected texts (an incremental update).",
    "explain": "Show the words and the passages that chose a text's labels.",
    "export": "Write a SavedModel for TensorFlow Serving.",
    "serve": "Answer requests over HTTP, with a page on which to try the model.",
    "inspect": "Describe a file or a folder of labelled texts.",
    "models": "List the trained presets and the architectures.",
}
_PATH_FLAGS = {
    *("data", "model", "input", "out", "report"),
    *("hierarchy", "vectors", "encoder", "start_from"),
    *("labels", "unlabelled", "output", "document", "like"),
}
_HELP = {"help", "-h", "--help"}


def main(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    name, *rest = arguments or ["help"]
    if name in _HELP:
        listed = "\n".join(f"  {command:<10}{summary}" for command, summary in COMMANDS.items())
        print(f"Usage: capsmlc COMMAND [--flag=value ...]\n\n{listed}\n")
        print("`capsmlc COMMAND --help` lists a command's flags.")
        return 0
    if name == "--version":
        print(f"capsmlc {__version__}")
        return 0
    try:
        if name not in COMMANDS:
            raise InputError(f"No command {name!r}. The commands are {', '.join(COMMANDS)}.")
        with warnings.catch_warnings():
            warnings.showwarning = functools.partial(_show_warning, set())
            status = _run_command(name, rest)
        sys.stdout.flush()  # Here, and not at exit, where a closed pipe could not be caught.
        return status
    except flags.Error as error:
        said = re.sub(r"flag (--\w+)=None: .*other than None", r"\1 is needed", str(error))
        return _fail(f"{said.rstrip('.')}. See `capsmlc {name} --help`.")
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        _drop_output()
        return 0
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        name = error.filename or ("standard output" if _output_is_stuck() else "")
        return _fail(f"{name}: {error.strerror}." if name else str(error))
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)


def run() -> None:
    """The console script."""
    tune_process()
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main(sys.argv[1:]))


def _run_command(name: str, arguments: list[str]) -> int:
    command = importlib.import_module(f"{__package__}.{name}")
    values = flags.FlagValues()
    command.define_flags(values)
    if {"-h", "--help"} & set(arguments):
        print(command.__doc__, *(_help(values[each]) for each in values), sep="\n")
        return 0
    texts = values(["capsmlc", *arguments])[1:]
    for flag in map(values.__getitem__, values):
        # Of a flag given twice, absl would keep the last without a word.
        if flag.present > 1 and not isinstance(flag, flags.MultiFlag):
            raise flags.Error(f"--{flag.name} takes one value, and was given more than once")
    for flag in map(values.__getitem__, _PATH_FLAGS.intersection(values)):
        if flag.value:
            many = isinstance(flag.value, list)
            flag.value = list(map(_at_home, flag.value)) if many else _at_home(flag.value)
    if texts and name not in ("predict", "explain", "compare"):
        raise flags.Error(f"Expected only flags, such as --name=value. Received: {texts[0]!r}")
    if "output" in values and values.output is not None:
        _check_output(values)
    return command.run(values, *texts) or 0


def _help(flag: flags.Flag) -> str:
    """Describes a flag. absl's own help groups them by module, and repeats what they say."""
    summary = flag.help.partition(";\n")[0]
    if flag.default and "Default:" not in summary:
        summary += f" Default: {flag.default}."
    return textwrap.fill(f"--{flag.name}: {summary}", 100, subsequent_indent="    ")


def _check_output(values: flags.FlagValues) -> None:
    """Refuses, before any work, an output that exists or that another flag names."""
    from keras_capsmlc.data import check_output  # Here, so that `--help` does not wait for it.

    given = [values[name].value for name in _PATH_FLAGS.intersection(values) - {"output"}]
    inputs = [path for each in given for path in (each if isinstance(each, list) else [each])]
    check_output(values.output, *filter(None, inputs), overwrite=values.overwrite)


def _at_home(path: str) -> str:
    """Expands the tilde of `--flag=~/path`, which a shell leaves as it is."""
    return str(Path.home() / path[2:]) if path.startswith("~/") else path


def _output_is_stuck() -> bool:
    """Tells whether it was standard output that could not be written, as on a full disk."""
    try:
        print(flush=True)
    except OSError:
        _drop_output()
        return True
    return False


def _drop_output() -> None:
    """Otherwise Python would try to write it again at exit, and print a second error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int = 1) -> int:
    print(f"capsmlc: {message}", file=sys.stderr)
    return status


def _show_warning(said: set[str], message: Any, _: Any, filename: str, *__: Any) -> None:
    """Prints each of this package's warnings once, without its source line."""
    if "keras_capsmlc" in filename and str(message) not in said:
        said.add(str(message))
        print(f"capsmlc: warning: {message}", file=sys.stderr)
