"""When each request falls due: a pure function, so that every worker can work out its own share."""

from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray


class Schedule(Struct, frozen=True):
    qps: float
    requests: int
    arrivals: Literal["even", "poisson"] = "even"
    seed: int = 0

    @property
    def seconds(self) -> float:
        return self.requests / self.qps

    def share(self, worker: int, workers: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """One worker's requests: their numbers, and their due times in seconds from the start."""
        numbers = np.arange(worker, self.requests, workers, dtype=np.int64)
        if self.arrivals == "even":
            return numbers, numbers / self.qps
        # Given their number, Poisson arrivals are uniform over the time. So the rate offered is exactly `qps`.
        generator = np.random.RandomState(self.seed % 2**32)  # its stream is frozen across numpy releases
        return numbers, np.sort(generator.uniform(0, self.seconds, self.requests))[numbers]
