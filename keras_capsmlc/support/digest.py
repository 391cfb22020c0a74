"""One hash of a whole set of texts, by which a model knows its training file."""

import hashlib
from collections.abc import Iterable

# A guess at one text could be checked against the digest of a few.
_LEAST_TEXTS = 30


def digest_of(texts: Iterable[str]) -> str | None:
    """Returns the digest of these texts, whatever their order and repeats, unless they are few."""
    hashes = {hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest() for text in texts}
    if len(hashes) < _LEAST_TEXTS:
        return None
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()
