"""What the knee was measured on: the cost of the index, and the load of the machine that sent the requests."""

from dataclasses import dataclass
from typing import Any

from searchproof.core.evidence import Cell, Column, Table
from searchproof.core.wording import count
from searchproof.proofs.knee.data.filling import FillTimes
from searchproof.proofs.knee.host_load import HostLoad
from searchproof.targets.protocols import IndexSize

_WHOSE_LOAD = (
    "The load is the one-minute average of the machine that sent the requests, or of a cluster's busiest. "
    "It is the target's only if they share a machine."
)


@dataclass
class Setup:
    """Whatever was not done, or could not be learnt, is None."""

    fill_times: FillTimes | None = None
    index_size: IndexSize | None = None
    load_before: HostLoad | None = None  # before anything was computed or inserted
    load_after: HostLoad | None = None  # as the last ramp ended

    def metrics(self) -> dict[str, Any]:
        times, size, before, after = self.fill_times, self.index_size, self.load_before, self.load_after
        return {
            "fill_s": times.fill_s if times else None,
            "index_build_s": times.index_build_s if times else None,
            "index_bytes": size.bytes if size else None,
            "host_load_before": before.average if before else None,
            "host_load": after.average if after else None,
            "host_cores": after.cores if after else None,
        }

    def tables(self) -> list[Table]:
        rows: list[list[Cell]] = []
        if times := self.fill_times:
            rows.append(["filling, s", times.fill_s, "reading and inserting, with any indexing done on the way"])
            rows.append(["building the index, s", times.index_build_s, "from the last insert until it was ready"])
        if size := self.index_size:
            rows.append(["index size, MB", round(size.bytes / 1e6, 2), size.covers])
        loads = {"before the run": self.load_before, "as the ramp ended": self.load_after}
        rows += [
            [f"sender's load {when}", load.average, f"on {count(load.cores, 'core')}"]
            for when, load in loads.items()
            if load
        ]
        note = _WHOSE_LOAD if any(loads.values()) else ""
        return [Table("The index and the host", ["figure", Column("value"), "what it is"], rows, note)] if rows else []
