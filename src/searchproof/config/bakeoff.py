"""Settings of the bake-off commands."""

from searchproof.config.common import Reporting, Targeted
from searchproof.config.declare import settings


@settings
class CollectSettings(Targeted, Reporting):
    """Collect each contender's results."""


@settings
class BlindSettings(Targeted, Reporting):
    """Shuffle the results into anonymous packs."""


@settings
class JudgeSettings(Targeted, Reporting):
    """Score the packs, without the key."""


@settings
class RevealSettings(Targeted, Reporting):
    """Open the key, and name the best contender."""
