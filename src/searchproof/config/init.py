"""Settings of `init`."""

from searchproof.config.common import Reporting, Targeted
from searchproof.config.declare import settings


@settings
class InitSettings(Targeted, Reporting):
    """Look at a live target, and write searchproof.toml for it."""
