"""The parts that every HTML page is made of.

Arguments named `text` or `title` are escaped here. All others are taken as HTML.
"""

import base64
import hashlib
import html
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path

from keras_capsmlc.errors import InputError
from keras_capsmlc.files import replacing
from keras_capsmlc.support import printable as terminal

MISSING = "–"
_MOST_CHIPS, _EXCERPT = 12, 190


def escape(text: str) -> str:
    """`text` as it must be written in an element or a quoted attribute."""
    return html.escape(terminal.printable(str(text)))


def percent(value: float | None) -> str:
    """A fraction in percent, with one decimal and no sign."""
    return MISSING if value is None else terminal.percent(value)


def signed(change: float | None) -> str:
    """A change between two fractions, in points."""
    return MISSING if change is None else terminal.signed(change).replace("-", "−")


def counted(number: int, noun: str) -> str:
    """`number` and `noun`, which is made plural when it needs to be."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def chip(text: str, kind: str = "") -> str:
    """A label's name."""
    return f'<bdi class="chip {kind}">{escape(text)}</bdi>'


def chips(labels: Sequence[str], names: Mapping[str, str], right: Collection[str]) -> str:
    """The first few labels with their names, in orange unless they are `right`."""
    drawn = [
        chip(terminal.beside(label, names), "" if label in right else "against")
        for label in labels[:_MOST_CHIPS]
    ]
    if len(labels) > len(drawn):
        drawn.append(f"and {len(labels) - len(drawn):,} more")
    return " ".join(drawn) or "no label"


def quoted_text(text: str, title: str, sides: Mapping[str, str]) -> str:
    """An item for `text_list`: a text's opening, where to find it, and some sets of labels."""
    excerpt = escape(terminal.shortened(" ".join(text.split()), _EXCERPT))
    rows = "".join(f"<dt>{side}</dt><dd>{labels}</dd>" for side, labels in sides.items())
    return f'<li><p dir="auto">{excerpt}<small>{escape(title)}</small></p><dl>{rows}</dl></li>'


def text_list(items: Sequence[str]) -> str:
    """A list of users' texts."""
    return f'<ul class="suspects">{"".join(items)}</ul>' if items else note("There are none.")


def note(body: str) -> str:
    """A paragraph in small type."""
    return f'<p class="note">{body}</p>'


def caution(body: str) -> str:
    """A paragraph that must be read before the figures."""
    return f'<p class="caution">{body}</p>'


def columns(*bodies: str) -> str:
    """Blocks side by side, or stacked on a narrow screen."""
    return f'<div class="columns">{"".join(f"<div>{body}</div>" for body in bodies)}</div>'


def table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """A table whose first `names` columns hold words, and whose others hold numbers."""

    def line(tag: str, cells: Sequence[str]) -> str:
        kinds = [' class="name"'] * names + [""] * (len(cells) - names)
        joined = "".join(f"<{tag}{k}>{cell}</{tag}>" for k, cell in zip(kinds, cells, strict=True))
        return f"<tr>{joined}</tr>"

    body = "".join(line("td", row) for row in rows)
    kind = "wide" if len(header) > 4 or names > 1 else ""
    return f'<table class="{kind}"><thead>{line("th", header)}</thead><tbody>{body}</tbody></table>'


def listing(
    labels: Iterable[tuple[str, str]],
    figures: Mapping[str, Iterable[str]],
    first: int,
    bar: str = "",
) -> str:
    """A table of any length, which the page's script draws, sorts and filters. It takes plain text.

    Args:
        labels: Each row's label, and a remark on it.
        figures: The other columns. The first counts the texts that have the label.
        first: How many rows are shown at first.
        bar: The column of percentages that gets bars.
    """
    cells = zip(labels, *figures.values(), strict=True)
    rows = [[terminal.printable(name), remark, *rest] for (name, remark), *rest in cells]
    packed = json.dumps(rows, ensure_ascii=False, separators=(",", ":"))
    packed = html.escape(packed, quote=False).replace("'", "&#39;")
    header = "".join(
        f'<th class="{"barred" if name == bar else ""}"><button>{name}</button></th>'
        for name in figures
    )
    return (
        f"<div class=listing data-first={first} data-rows='{packed}'>"
        '<div class="controls"><input class="filter" type="search" placeholder="Find a label" '
        'aria-label="Find a label"><label><input class="present" type="checkbox"> '
        "Only labels that these texts have</label></div>"
        '<table class="wide"><thead><tr><th class="name"><button>Label</button></th>'
        f"{header}</tr></thead><tbody></tbody></table>"
        '<div class="controls"><span class="shown note" role="status" tabindex="-1"></span>'
        '<button class="more" hidden>Show more</button></div>'
        f"<noscript>{note('This table needs JavaScript.')}</noscript></div>"
    )


def facts(texts: Mapping[str, str]) -> str:
    """Short statements, each under its heading."""
    items = (f"<dt>{escape(k)}</dt><dd><bdi>{escape(text)}</bdi></dd>" for k, text in texts.items())
    return f'<dl class="facts">{"".join(items)}</dl>' if texts else ""


def scrolling(title: str, body: str) -> str:
    """Something too wide for a phone, which a finger or the arrow keys can move."""
    return (
        f'<div class="scroll" role="region" aria-label="{escape(title)}" tabindex="0">{body}</div>'
    )


def write_page(path: str | os.PathLike[str], title: str, body: str) -> None:
    """Writes a page that needs no other file, and is either whole or absent.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not such a page.
    """
    target = Path(path)
    try:
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file, such as {target / 'page.html'}.")
        if target.exists() and not _is_ours(target):
            raise InputError(f"{target} is not a page that capsmlc wrote, so it is left as it is.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as stream:
            stream.write(_document(title, body).encode())
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def _is_ours(path: Path) -> bool:
    """Every release's pages open with this policy. An empty file holds nothing to lose."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(400)
    return not start or b"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha" in start


def _document(title: str, body: str) -> str:
    assets = resources.files("keras_capsmlc.reports") / "assets"
    style, script = ((assets / name).read_text("utf-8") for name in ("page.css", "page.js"))
    # A second guard behind escaping: the browser runs only this script, and fetches nothing.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{style}</style>
</head>
<body>
<main>{body}</main>
<script>{script}</script>
</body>
</html>
"""
