"""Settings of `init`."""

from pathlib import Path

from searchproof.config.common import KnowsTargets, ReadsQueries, Reporting, Unused, parse_headers
from searchproof.config.declare import setting, settings


@settings
class InitSettings(KnowsTargets, Reporting, ReadsQueries):
    """Look at a live target, and write searchproof.toml for it.

    Without --corpus, the index or table is read out into corpus.jsonl. Nothing is overwritten.
    """

    target: str | None = setting(
        None, "A URL, KIND+URL, python:module:function or command:PROGRAM.", "TARGET", form="positional"
    )
    header: tuple[tuple[str, str], ...] = setting(
        (), "A header for each request, as in 'api-key: ${KEY}'.", "'NAME: VALUE'", parse=parse_headers
    )

    queries: Path | None = setting(None, "A log of real queries. The top hits of each are then guarded.")

    def unused(self) -> Unused:
        yield from self.unused_without(self.queries)

    @property
    def named_columns(self) -> dict[str, str]:
        """The columns that the user named, by their role. `init` guesses the others."""
        roles = ("id", "text", "section")
        return {role: getattr(self, f"{role}_field") for role in roles if f"{role}_field" in self.origins}
