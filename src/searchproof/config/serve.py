"""Settings of the embedded engines and their server."""

from searchproof.config.common import CorpusSettings, Settings
from searchproof.config.declare import settings


@settings
class ServeSettings(CorpusSettings, Settings):
    """Serve the embedded text and vector engines over HTTP."""
