"""Writes `api.md` from the docstrings: `python docs/make_api.py`."""

import dataclasses
import functools
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PUBLIC = {
    "keras_capsmlc": None,
    "keras_capsmlc.review": None,
    "keras_capsmlc.data": None,
    "keras_capsmlc.reports": None,
    "keras_capsmlc.evaluation": None,
    "keras_capsmlc.models": None,
    "keras_capsmlc.layers": None,
    "keras_capsmlc.losses": "CrossEntropy MarginLoss",
    "keras_capsmlc.metrics": "NDCGAtK PrecisionAtK",
    "keras_capsmlc.initializers": "LabelCooccurrence",
    "keras_capsmlc.poincare": (
        "distance expmap0 logmap0 mobius_add mobius_matvec mobius_scale mobius_sum project"
    ),
    "keras_capsmlc.serving.client": "DEFAULT_SIGNATURE ask_grpc ask_rest",
    "keras_capsmlc.text.words": "as_tensor split_words",
    "keras_capsmlc.training.strategy": "choose_strategy is_chief",
    "keras_capsmlc.tuning": "tune_process",
    "keras_capsmlc.files": "replacing",
    "keras_capsmlc.cli.flags": "parse_options",
    "keras_capsmlc.models.registry": "ARCHITECTURES",
    "keras_capsmlc.models.capsnet": "BGC_OPTIONS RECIPES",
    "keras_capsmlc.models.cnn": "BGC_OPTIONS",
    "keras_capsmlc.models.lstm": "BGC_OPTIONS",
}
"""Each public module's public names. None stands for its `__all__`."""

INTERNAL = """
AdaptiveRouting.terms HyperCaps.evidence HyperCaps.has_evidence
TextModel.described TextModel.label_vectors TextModel.network_config
TextModel.recipe_loss TextModel.recipe_options TextPreprocessor.has_numerals
TextPreprocessor.learned TextPreprocessor.read TextPreprocessor.targets
"""
"""Members of public classes that only the package itself calls."""

OPENING = """# API reference

The names on this page are public, and so are the command line's flags and outputs, the options'
names and the serving signatures. Any other name may change or move. There are two promises:

1. **A program that follows a release's manual keeps working.** Where users gain by a break,
   [the changelog](../CHANGELOG.md) has the step to take.
2. **A model saved by a release opens, whole, in every later one.**

The tests hold each release's names and a saved model of each kind, and check both promises. This
page is made from the docstrings by `python docs/make_api.py`.
"""
_SECTION = re.compile(r"(Args|Attributes|Call arguments|Raises|Returns|Yields):\n(.*)", re.DOTALL)


def public_names(module: str) -> list[str]:
    listed = PUBLIC[module]
    return sorted(listed.split() if listed else importlib.import_module(module).__all__)


def reference() -> str:
    """Returns the page."""
    blocks, homes = [OPENING.strip(), "\n".join(_contents())], dict[int, str]()
    for path in PUBLIC:
        module = importlib.import_module(path)
        blocks += [f"## {path}", *(inspect.getdoc(module) or "").split("\n\n")[:1]]
        for name in public_names(path):
            value = getattr(module, name)
            if not callable(value):
                blocks.append(f"`{name}` is a constant.")
            elif (home := homes.setdefault(id(value), path)) != path:
                blocks.append(f"`{name}` is `{home}.{name}`.")
            else:
                blocks += [f"### {name}", *_described(name, value), *_members(name, value)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _contents() -> Iterator[str]:
    yield "| Module | Names |\n|---|---|"
    for path in PUBLIC:
        names = ", ".join(f"`{name}`" for name in public_names(path))
        yield f"| [`{path}`](#{path.replace('.', '')}) | {names} |"


def _members(owner: str, value: Any) -> Iterator[str]:
    """Yields a class's own methods and properties, of those that have a docstring."""
    members = dict(vars(value)) if inspect.isclass(value) else {}
    if owner == "HyperCaps":  # Every network of the zoo inherits it, and it is shown once.
        members = {"from_texts": inspect.getattr_static(value, "from_texts"), **members}
    for name, member in members.items():
        is_property = isinstance(member, property | functools.cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        is_public = not name.startswith("_") and f"{owner}.{name}" not in INTERNAL.split()
        if is_public and (is_property or is_method) and member.__doc__:
            yield f"#### {owner}.{name}"
            yield from _described(name, member if is_property else getattr(value, name))


def _described(name: str, value: Any) -> Iterator[str]:
    if callable(value) and (arguments := _arguments(value)) is not None:
        call = textwrap.fill(f"{name}({arguments})", 96, subsequent_indent="    ")
        yield f"```python\n{call}\n```"
    for block in _docstring(value).split("\n\n"):
        if block.startswith(">>>"):
            yield f"```pycon\n{block}\n```"
        elif section := _SECTION.fullmatch(block):
            items = re.split(r"\n(?=\S)", textwrap.dedent(section[2]))
            lines = [re.sub(r"^([*\w]+):", r"`\1`:", " ".join(item.split())) for item in items]
            is_list = all(line.startswith("`") for line in lines) and section[1] != "Returns"
            yield f"{section[1]}:" + (
                "\n\n- " + "\n- ".join(lines) if is_list else " " + " ".join(lines)
            )
        elif block.startswith("    "):
            yield f"```\n{textwrap.dedent(block)}\n```"
        elif block != "Example:":
            yield block


def _docstring(value: Any) -> str:
    """Returns its own docstring, with `Args:` from any fields that describe themselves."""
    # Not `getdoc`, which would fall back on a base class's words.
    words, mark, example = inspect.cleandoc(value.__doc__ or "").partition("\n\nExample:")
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    if lines := [f"    {x.name}: {x.metadata['help']}" for x in fields if "help" in x.metadata]:
        words += "\n".join(["\n\nArgs:", *lines])
    return words + mark + example


def _arguments(value: Any) -> str | None:
    """Returns the arguments with those of their defaults that read the same in every process."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # An exception with no constructor of its own.
        return None
    shown = []
    for each in parameters:
        is_plain = isinstance(each.default, str | int | float | tuple | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if is_plain else "=..."
        shown.append(str(each.replace(annotation=each.empty, default=each.empty)) + default)
    return ", ".join(argument for argument in shown if argument != "self")


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), "utf-8")
