"""Rows picked from memory-mapped pools, read only when they are asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lesionforge.data.pixels.images import Pixels

_READ_AT_ONCE = 256


@dataclass(frozen=True)
class Selection:
    """Image `i` is `pools[sources[i]][rows[i]]`. Pools may differ in image size."""

    pools: Mapping[str, Pixels]
    sources: NDArray[np.str_]
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, pool: Pixels, rows: NDArray[np.intp] | None = None) -> Self:
        rows = np.arange(len(pool)) if rows is None else rows
        return cls({"": pool}, np.full(len(rows), ""), rows)

    @classmethod
    def from_table(cls, pools: Mapping[str, Pixels], table: pd.DataFrame) -> Self:
        return cls(pools, table["source"].to_numpy(str), table["row"].to_numpy(np.intp))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[np.intp] | slice) -> Selection:
        return Selection(self.pools, self.sources[positions], self.rows[positions])

    def chunks(self, size: int) -> list[Selection]:
        return [self.take(slice(start, start + size)) for start in range(0, len(self), size)]

    def pixels(self) -> Pixels:
        """All at once. They must come from one pool."""
        (source,) = np.unique(self.sources)
        return self.pools[source][self.rows]

    def read(self) -> Iterator[tuple[NDArray[np.intp], Pixels]]:
        """A few images of one pool at a time, with their positions in this selection."""
        for source in np.unique(self.sources):
            own = np.flatnonzero(self.sources == source)
            for positions in np.array_split(own, range(_READ_AT_ONCE, len(own), _READ_AT_ONCE)):
                yield positions, self.take(positions).pixels()
