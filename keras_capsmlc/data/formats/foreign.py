"""Formats that are not read. Each is refused by name, or its lines would pass for texts."""

import re

from keras_capsmlc.errors import InputError

# Each format's suffixes, and how a file of it starts.
_FOREIGN = {
    "MEDLINE": ("nbib medline", r"PMID- \d"),
    "RIS": ("ris", r"(.*\n){0,9}TY  - \w"),
    "BibTeX": ("bib", r"(%.*\n|\n)*@[A-Za-z]+ ?\{[^\s,{}]+,"),
    "EndNote": ("enw", r"%0 \w"),
    "Web of Science's plain text": ("ciw", r"FN .*\nVR \d"),
    "MARC": ("mrc mrk marc", r"=LDR  |\d{5}[a-z ]{5}22\d{5}.{3}45"),
    "ARFF": ("arff", r"(?i)(%.*\n|\n)*@relation\s"),
    "LIBSVM": ("svm libsvm", r"(\d+ \d+ \d+\n)?[-+\d,]*( \d+:[-\d.e]+){3}"),
    "CoNLL": ("conll conllu", r"-DOCSTART-|# (sent_id|newdoc id) ="),
    "RDF": ("ttl nt n3", r"@prefix \S*:"),
    "HTML": ("", r"(?i)<!doctype html|<html\b"),
    "XML": ("xml rdf", r"<\?xml|<!DOCTYPE|<[\w:-]+\s[^<>]*xmlns|(<[\w:-]+(\s[^<>]*)?>\s*\n\s*){2}"),
    "PDF": ("", r"%PDF-\d"),
    "SQL": ("sql sqlite", "SQLite format 3"),
}


def refuse_foreign(start: str, suffix: str, name: str) -> None:
    """Raises `InputError` if a file's first characters or its suffix are those of such a format."""
    for kind, (suffixes, pattern) in _FOREIGN.items():
        if suffix in suffixes.split() or re.match(pattern, start.replace("\r\n", "\n").lstrip()):
            raise InputError(
                f"{name}: {kind} is not read as records. Export them as CSV or JSON Lines or, if "
                "it is in another format, name that with --input_format."
            )
