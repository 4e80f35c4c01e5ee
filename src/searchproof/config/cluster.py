"""The setting of the commands that can run past one machine."""

import re
from pathlib import Path
from typing import Any

from searchproof.config.declare import option, settings
from searchproof.config.values import convert
from searchproof.core.errors import InputError
from searchproof.core.secrets import public_url

LOCAL = "local"

_ADDRESS = re.compile(r"(\w+://)?([\w.-]+|\[[0-9A-Fa-f:]+\]):(?P<port>[0-9]{1,5})")


def _parse_cluster(value: Any, base: Path) -> str:
    address = convert(value, str, base, "the cluster")
    if address != LOCAL and not ((parts := _ADDRESS.fullmatch(address)) and 0 < int(parts["port"]) < 2**16):
        raise InputError(
            f'--cluster "{public_url(address)}" is not the address of a Dask scheduler.',
            f"Write it like tcp://scheduler:8786, or give {LOCAL} to start one on this machine.",
        )
    return address


@settings
class Clustered:
    cluster: str | None = option(
        None, "Share the work over this Dask cluster; local starts one here.", "ADDRESS|local", parse=_parse_cluster
    )
