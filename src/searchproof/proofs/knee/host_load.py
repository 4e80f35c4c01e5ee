"""How busy the machine that sends the load is. The target's own machine cannot be seen from here."""

import os
from typing import NamedTuple

from searchproof.runner.workers.opening import Rendezvous, Workers


class HostLoad(NamedTuple):
    average: float  # over the last minute
    cores: int


def host_load(cluster: Workers | None) -> HostLoad | None:
    """Returns the load of this machine, or of the cluster's busiest. Windows keeps no load average."""
    loads = cluster.together([_load_of_a_worker] * cluster.count) if cluster else [_load_here()]
    return max(filter(None, loads), key=lambda load: load.average / load.cores, default=None)


def _load_of_a_worker(rendezvous: Rendezvous) -> HostLoad | None:
    rendezvous()
    return _load_here()


def _load_here() -> HostLoad | None:
    return HostLoad(round(os.getloadavg()[0], 2), os.cpu_count() or 1) if hasattr(os, "getloadavg") else None
