"""Keeps the answers in which a rule was broken, so that a report can show the offending hit in its place."""

import json
from collections.abc import Sequence

from searchproof.analysis.titles import Titles
from searchproof.core.evidence import Comparison, Ranked, Ranking
from searchproof.core.search import Hit, Query
from searchproof.proofs.rules.tally import Tallies

_PAGES_OF_A_RULE, _HITS = 20, 30


class BrokenPages:
    def __init__(self, tallies: Tallies, titles: Titles) -> None:
        self.titles, self._tallies = titles, tallies
        self.comparisons: list[Comparison] = []
        self._seen, self._pages = dict.fromkeys(tallies, 0), dict.fromkeys(tallies, 0)
        self._kept = [tally.kept for tally in tallies.values()]

    def note(self, query: Query, hits: Sequence[Hit]) -> None:
        """Call it after the answer has been checked."""
        if sum(map(len, self._kept)) == sum(self._seen.values()):
            return
        for name, tally in self._tallies.items():
            if len(tally.kept) == self._seen[name]:
                continue
            new, self._seen[name] = tally.kept[self._seen[name] :], len(tally.kept)
            self.titles.note_all(hits)
            wrong = {violation.hit: violation.detail for violation in new if violation.query == query and violation.hit}
            if wrong and self._pages[name] < _PAGES_OF_A_RULE:
                self._pages[name] += 1
                ranked = [Ranked(hit.id, wrong.get(hit.id, ""), bad=hit.id in wrong) for hit in hits[:_HITS]]
                params = f" with {json.dumps(dict(query.params), ensure_ascii=False)}" if query.params else ""
                note = f"It breaks the rule that {tally.demand}."
                self.comparisons.append(Comparison(query.text + params, [Ranking(name, ranked)], note))
