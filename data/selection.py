"""Rows picked from memory-mapped pools, read only when they are asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data.images import Pixels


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

    def take(self, positions: NDArray[np.intp] | slice) -> "Selection":
        return Selection(self.pools, self.sources[positions], self.rows[positions])

    def by_pool(self) -> Iterator[tuple[NDArray[np.intp], Pixels]]:
        """Each pool's images, with their positions in this selection."""
        for source in np.unique(self.sources):
            positions = np.flatnonzero(self.sources == source)
            yield positions, self.pools[source][self.rows[positions]]
