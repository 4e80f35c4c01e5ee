"""Settings of `init`."""

from searchproof.config.common import KnowsTargets, Reporting, parse_headers
from searchproof.config.declare import setting, settings


@settings
class InitSettings(KnowsTargets, Reporting):
    """Look at a live target, and write searchproof.toml for it.

    Without --corpus, the index or table is read out into corpus.jsonl. Nothing is overwritten.
    """

    target: str | None = setting(
        None, "A URL, KIND+URL, python:module:function or command:PROGRAM.", "TARGET", form="positional"
    )
    header: tuple[tuple[str, str], ...] = setting(
        (), "A header for each request, as in 'api-key: ${KEY}'.", "'NAME: VALUE'", parse=parse_headers
    )

    @property
    def named_columns(self) -> dict[str, str]:
        """The columns that the user named, by their role. `init` guesses the others."""
        roles = ("id", "text", "section")
        return {role: getattr(self, f"{role}_field") for role in roles if f"{role}_field" in self.origins}
