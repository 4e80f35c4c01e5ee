"""Settings of the load ramp and its oracle."""

from searchproof.config.common import Reporting, Targeted
from searchproof.config.declare import settings


@settings
class KneeSettings(Targeted, Reporting):
    """Find the highest load at which search is both fast and right."""


@settings
class TruthSettings(Targeted, Reporting):
    """Write the exact neighbours of the query vectors."""
