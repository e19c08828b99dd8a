"""The sizes of one run's problems. They change with the seed, but are few, since some packages compile for each."""

from typing import NamedTuple

import numpy as np

from lowsnr.harness.claims import stable_seed

SPARE_ROWS = 5  # A design that is built from its gram has this many more rows than columns.
SMALL_AT_MOST, MEDIUM_AT_LEAST, MEDIUM_AT_MOST = 17, 88, 104


class Shapes(NamedTuple):
    """Problems have 1, 2 or 3 columns, or one of the first five numbers here."""

    tiny: int
    """A prime. Every choice of the prior's parts can be enumerated."""
    small: int
    """A prime, or one past a power of two."""
    middling: int
    """A prime, or one past a power of two."""
    medium: int
    """A multiple of 4."""
    large: int
    """Just past 512."""
    rows: int
    """Of an ordinary data set."""
    many_rows: int

    @staticmethod
    def of(seed: int) -> "Shapes":
        rng = np.random.default_rng(stable_seed(seed, "shapes"))
        return Shapes(
            tiny=int(rng.choice([5, 7])),
            small=int(rng.choice([9, 11, 13, SMALL_AT_MOST])),
            middling=int(rng.choice([65, 67, 71, 73])),
            medium=int(rng.choice(range(MEDIUM_AT_LEAST, MEDIUM_AT_MOST + 1, 4))),
            large=int(rng.integers(513, 524)),
            rows=int(rng.integers(241, 264)),
            many_rows=int(rng.integers(1025, 1300)),
        )
