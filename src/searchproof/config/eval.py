"""Settings of judged evaluation."""

from searchproof.config.common import Reporting, Targeted
from searchproof.config.declare import settings


@settings
class EvalSettings(Targeted, Reporting):
    """Score runs against relevance judgments, or compare two live targets."""
