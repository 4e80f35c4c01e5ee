"""Settings of the contract commands."""

from searchproof.config.common import Reporting, Targeted
from searchproof.config.declare import settings


@settings
class RecordSettings(Targeted, Reporting):
    """Record what each suite answers, as golden files."""


@settings
class CheckSettings(Targeted, Reporting):
    """Check that every recorded answer still holds."""


@settings
class ReviewSettings(Targeted, Reporting):
    """Show the last check's changes, worst first."""


@settings
class AcceptSettings(Targeted, Reporting):
    """Take the reviewed changes into the contract."""


@settings
class CanarySettings(Targeted, Reporting):
    """Replay the contract against a deploy, on a schedule."""


@settings
class OpenapiSettings(Targeted, Reporting):
    """Infer openapi.json from the recorded HTTP answers."""


@settings
class LockSettings(Targeted, Reporting):
    """Write vendor.lock.json, with each contract file's hash."""


@settings
class VerifyLockSettings(Targeted, Reporting):
    """Name any contract file that differs from the lock."""
