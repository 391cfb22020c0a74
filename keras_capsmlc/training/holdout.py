import heapq
import zlib
from collections.abc import Iterable, Iterator

from keras_capsmlc.data import Record

_SHARE = 10
_MOST = 5_000


class Holdout:
    """Sets about a tenth of a stream of texts aside for validation, and at most 5,000.

    The choice is by a hash of the text, so copies of a text stay together and a sorted file is
    sampled evenly. The first text of each label, and a blank one, always trains.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._held: list[tuple[int, int, Record]] = []

    def training(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yields the records that are not set aside."""
        known: set[str] = set()
        firsts: set[int] = set()
        for place, record in enumerate(records):
            draw = zlib.crc32(record.text.encode("utf-8", "surrogatepass"), self._seed)
            if not known.issuperset(record.labels):
                firsts.add(draw)
            if draw % _SHARE or draw in firsts or not record.text.strip():
                known.update(record.labels)
                yield record
            elif len(self._held) < _MOST:
                heapq.heappush(self._held, (draw, place, record))
            else:
                yield heapq.heappushpop(self._held, (draw, place, record))[2]

    def validation(self) -> list[Record]:
        """Returns the others, once `training` has run to its end."""
        return [record for _, _, record in sorted(self._held)]
