"""What a live check knows of today's data, for one suite. With no corpus it knows nothing, and sets nothing aside."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from searchproof.core.fields import members

if TYPE_CHECKING:  # a check of data that holds still needs no numpy
    from searchproof.analysis.churn import Churn
    from searchproof.proofs.contract.weights.store import SuiteWeights


class Today:
    knows_the_churn = is_still = has_moving_columns = follows_what_moves = False

    def steady_text(self, row: str) -> str | None:
        """Returns the row's text if both days hold it with the same words."""
        return ""

    def is_steady(self, row: str) -> bool:
        return self.steady_text(row) is not None

    def holds(self, query: str, row: str) -> bool:
        """Returns whether the row is known to be eligible, and to have the query's words."""
        return False

    def meets(self, row: str, params: Mapping[str, Any]) -> bool:
        """Returns whether the row still has what the parameters ask of its numbers and dates."""
        return True

    def is_read_otherwise(self, query: str, row: str, hits: Sequence[str]) -> bool:
        return False

    def gain(self, row: str) -> float | None:
        """Returns how much the row's numbers and dates have added to its standing, if that is known."""
        return None


class TodaysExport(Today):
    def __init__(self, churn: "Churn", weights: "SuiteWeights | None") -> None:
        from searchproof.analysis.corpus import index_of
        from searchproof.analysis.query_match import QueryMatch
        from searchproof.analysis.weights import Boosts

        self._churn, self._index, self._match = churn, index_of(churn.corpus), QueryMatch(churn)
        self.knows_the_churn, self.is_still = churn.then is not None, churn.is_still
        self.has_moving_columns = bool(churn.moving_columns)
        fit = weights.fit if weights and weights.fit and weights.fit.tells and not self.is_still else None
        self._boosts_then, self._boosts = (
            weights.boosts if weights and fit else {},
            Boosts(fit, churn.corpus) if fit else None,
        )
        # A date that stays the same grows older.
        followed = [one.feature for one in fit.followed] if fit else []
        self.follows_what_moves = any(
            one.kind == "date" or (one.moves and churn.has_moved(one.column)) for one in followed
        )

    def steady_text(self, row: str) -> str | None:
        return self._index.text_of(row) if self._churn.is_steady(row) else None

    def holds(self, query: str, row: str) -> bool:
        return self._churn.is_kept(row) and self._match.holds(query, row)

    def meets(self, row: str, params: Mapping[str, Any]) -> bool:
        moved = (name for name in params if self._churn.has_moved(name) and members(params[name]))
        columns = {name: self._churn.corpus.required(name) for name in moved}
        return all(column.matches(self._index.row_of[row], params[name]) for name, column in columns.items())

    def is_read_otherwise(self, query: str, row: str, hits: Sequence[str]) -> bool:
        return self.knows_the_churn and not self.is_still and self._match.is_read_otherwise(query, row, hits)

    def gain(self, row: str) -> float | None:
        then = self._boosts_then.get(row)
        return None if then is None or self._boosts is None else self._boosts.of(row) - then
