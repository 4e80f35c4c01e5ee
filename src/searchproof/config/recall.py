"""Settings of the recall harnesses."""

from searchproof.config.common import Reporting, Targeted
from searchproof.config.declare import Count, Depth, Share, setting, settings


@settings
class RecallSettings(Targeted, Reporting):
    sample: Count | None = setting(None, "Probe this many rows, chosen by the seed.")
    k: Depth = setting(10, "How many hits to ask for.")
    min_pass_at_1: Share | None = setting(None, "Fail if fewer than this share come first.")
    min_pass_at_3: Share | None = setting(None, "Fail if fewer than this share reach the top three.")


@settings
class RoundtripSettings(RecallSettings):
    """Type each row's own text, and see whether it comes back."""


@settings
class CasualSettings(RecallSettings):
    """Type the start of each row as someone half-remembers it."""


@settings
class ChaosSettings(RecallSettings):
    """Type messy queries, from attack files or generated from the corpus."""
