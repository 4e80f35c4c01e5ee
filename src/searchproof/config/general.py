"""Settings of the commands that belong to no one proof."""

from pathlib import Path

from searchproof.config.common import Exporting, Reporting, Targeted
from searchproof.config.declare import setting, settings
from searchproof.config.values import Depth


@settings
class QuerySettings(Targeted, Reporting):
    """Send one query, and show the hits as searchproof reads them."""

    text: str | None = setting(None, "The query.", form="positional")
    k: Depth = setting(10, "How many hits to ask for.")


@settings
class RunSettings(Targeted, Reporting):
    """Run the proofs listed in searchproof.toml, for one verdict."""

    proofs: tuple[str, ...] = setting((), "The proofs, such as recall.casual.", "A,B", commas=True)


@settings
class DemoSettings(Reporting):
    """Run every proof on a sound engine, then catch a broken one."""


@settings
class ReportSettings(Exporting):
    """Render a finished run again."""

    folder: Path | None = setting(None, "The run's --out folder.", "DIR", form="positional")
