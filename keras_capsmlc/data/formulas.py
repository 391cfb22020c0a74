"""Keeps a spreadsheet from running a CSV file's text as a formula, and undoes that."""

import re

_SIGN = r'[ \0"]{0,64}[=+\-@＝＋－＠]'
_FIRST = rf"(?![+-][\d.,]*(?:[eE][+-]?\d+)?\Z)(?:{_SIGN}|[\t\r])"
# A spreadsheet set to another separator starts a cell after any of these. There a dash is mostly
# a bullet, so a sign counts only before what a formula needs to do harm.
_BREAK = r"(?<=[,;\t\r\n])"
_LATER = rf'(?:[\0"]{{0,64}}[=＝]|{_SIGN}[^\r\n]{{0,256}}?(?:[|!]|\w\())'
_UNGUARDED = re.compile(rf"\A(?='*{_FIRST})|{_BREAK}(?='*{_LATER})")
_GUARD = re.compile(rf"\A'(?='*{_FIRST})|{_BREAK}'(?='*{_LATER})")


def guarded(cell: str) -> str:
    """Puts an apostrophe before whatever could start a formula. A number is left alone.

    >>> guarded("=1+1"), guarded("-3.5")
    ("'=1+1", '-3.5')
    """
    return _UNGUARDED.sub("'", cell)


def unguarded(cell: str) -> str:
    """Undoes `guarded`."""
    return _GUARD.sub("", cell) if "'" in cell else cell
