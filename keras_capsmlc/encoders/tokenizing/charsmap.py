"""Reads SentencePiece's `precompiled_charsmap`: a Darts double-array trie, then its values."""

import numpy as np


def read_charsmap(charsmap: bytes, most_bytes: int) -> dict[str, str]:
    """Returns what each text of at most `most_bytes` bytes is replaced with."""
    if not charsmap:
        return {}
    size = int.from_bytes(charsmap[:4], "little")
    units = np.frombuffer(charsmap, "<u4", size // 4, 4).astype(np.int64)
    values = charsmap[4 + size :]
    labels, is_end = units & 0x800000FF, (units >> 8) & 1
    children = np.arange(len(units)) ^ ((units >> 10) << ((units & 0x200) >> 6))

    rules, nodes, keys, every_byte = {}, np.zeros(1, np.int64), [b""], np.arange(1, 256)
    for _ in range(most_bytes):
        reached = children[nodes, np.newaxis] ^ every_byte
        parent, byte = np.nonzero(labels.take(reached, mode="clip") == every_byte)
        nodes = reached[parent, byte]
        keys = [keys[n] + bytes([b + 1]) for n, b in zip(parent, byte, strict=True)]
        for place in np.flatnonzero(is_end[nodes]):
            start = units[children[nodes[place]]] & 0x7FFFFFFF
            rules[keys[place].decode()] = values[start : values.index(0, start)].decode()
    return rules
