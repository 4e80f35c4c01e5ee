"""How far another machine's clock is from ours."""

import time
from collections.abc import Callable
from typing import NamedTuple

_READINGS = 4


class Offset(NamedTuple):
    """The other clock is ahead by `seconds`, give or take `doubt`."""

    seconds: float
    doubt: float
    slowest_trip: float

    @property
    def correction(self) -> float:
        """None for clocks that agree as far as we can tell, since whatever set them could tell better."""
        return self.seconds if abs(self.seconds) > self.doubt else 0.0


def measure_offset(read_there: Callable[[], float], read_here: Callable[[], float] = time.time) -> Offset:
    """Each reading there was made between two here, which bounds the offset however the trip was divided."""
    readings = [(read_here(), read_there(), read_here()) for _ in range(_READINGS)]
    least = max(there - after for _, there, after in readings)
    most = min(there - before for before, there, _ in readings)
    return Offset((least + most) / 2, abs(most - least) / 2, max(after - before for before, _, after in readings))
