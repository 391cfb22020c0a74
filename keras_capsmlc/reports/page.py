"""Fills in the templates in `assets/`, and writes the result as one file that needs no other."""

import base64
import hashlib
import html
import os
import re
from pathlib import Path
from typing import Any

import jinja2

from keras_capsmlc.errors import InputError
from keras_capsmlc.files import replacing
from keras_capsmlc.support import printable as terminal

# A second guard behind escaping: the browser runs only our script, and fetches nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-"
_ASSETS = Path(__file__).with_name("assets")


def escape(text: str) -> str:
    """`text` as it must be written in an element or a quoted attribute."""
    return html.escape(terminal.printable(str(text)))


def percent(value: float | None) -> str:
    """A fraction in percent, with one decimal and no sign."""
    return "–" if value is None else terminal.percent(value)


def signed(change: float | None) -> str:
    """A change between two fractions, in points."""
    return "–" if change is None else terminal.signed(change).replace("-", "−")


def counted(number: int, noun: str) -> str:
    """`number` and `noun`, which is made plural when it needs to be."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_ASSETS),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if hasattr(value, "__html__") else terminal.printable(str(value)),
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
_TEMPLATES.filters |= {"percent": percent, "signed": signed, "number": "{:,}".format}
_TEMPLATES.filters |= {
    "counted": counted,
    "beside": terminal.beside,
    "shortened": terminal.shortened,
}


def write_page(path: str | os.PathLike[str], title: str, template: str, **values: Any) -> None:
    """Writes a page, which is either whole or absent. The `values` are escaped.

    Raises:
        InputError: `path` cannot be written, or is an existing file that is not such a page.
    """
    # Only the templates' own line breaks are left by now, since a user's became spaces.
    body = re.sub(r"\n\s*", " ", _TEMPLATES.get_template(template).render(values))
    style, script = ((_ASSETS / name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    document = _TEMPLATES.get_template("page.html").render(
        title=title, body=body, style=style, script=script, policy=f"{_POLICY}{digest}'"
    )
    target = Path(path)
    try:
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file, such as {target / 'page.html'}.")
        if target.exists() and not (target.is_file() and _is_ours(target)):
            raise InputError(f"{target} is not a page that capsmlc wrote, so it is left as it is.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as stream:
            stream.write(document.encode())
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def _is_ours(path: Path) -> bool:
    """Every release's pages open with the same policy. An empty file holds nothing to lose."""
    with path.open("rb") as file:
        start = file.read(400)
    return not start or _POLICY.encode() in start
