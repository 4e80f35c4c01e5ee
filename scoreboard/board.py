"""The board as text: a few lines for each row, then the totals."""

import textwrap
from collections.abc import Sequence

from scoreboard.rows import Row
from scoreboard.trial import Result
from searchproof.core.report import Verdict

_WIDTH = 120
_GROUPS = {
    Verdict.FAIL: "faults fail",
    Verdict.PASS: "harmless changes pass",
    Verdict.INCONCLUSIVE: "outages are inconclusive",
}


def _columns(first: str, ours: str, ndcg: str, snapshot: str, rest: str = "") -> str:
    return f"{first:<28}{ours:<21}{ndcg:<21}{snapshot:<21}{rest}".rstrip()


HEADING = _columns("", "searchproof", "mean nDCG gate", "exact snapshot", "caught by")


def lines(row: Row, result: Result) -> str:
    def mark(verdict: Verdict) -> str:
        return verdict.value if verdict is row.expected else f"{verdict} (wrong)"

    right, diagnosis = result.is_right(row), result.diagnosis(row)
    ours = (
        result.verdict.value
        if right
        else "WRONG: " + ("no cause" if result.verdict is row.expected else result.verdict)
    )
    caught = " ".join(_short(proof) for proof, verdict in result.proofs.items() if verdict is Verdict.FAIL)
    notes = [row.story]
    if not right and row.cause:
        notes.append(f"wanted: {row.cause}")
    unpassed = [pair for pair in result.findings if result.proofs[pair[0]] is not Verdict.PASS]
    shown = [diagnosis] if diagnosis else unpassed[:1] if right else unpassed
    for proof, finding in shown:
        ids = f" [{', '.join(finding.ids[:5])}]" if row.cause and row.cause.names and finding.ids else ""
        passed = " (which passed)" * (result.proofs[proof] is Verdict.PASS)
        notes.append(f"{_short(proof)}{passed}, {finding.kind}: {finding.message}{ids}")
    wrapped = [textwrap.fill(note, _WIDTH, initial_indent="    ", subsequent_indent="        ") for note in notes]
    return "\n".join([_columns(row.name, ours, mark(result.ndcg), mark(result.snapshot), caught), *wrapped])


def totals(results: Sequence[tuple[Row, Result]]) -> str:
    table = [HEADING.removesuffix("caught by").rstrip()]
    for expected, label in _GROUPS.items():
        if group := [(row, result) for row, result in results if row.expected is expected]:
            verdicts = zip(*((result.verdict, result.ndcg, result.snapshot) for _, result in group), strict=True)
            table.append(_columns(label, *(f"{each.count(expected)} of {len(group)}" for each in verdicts)))
            if expected is Verdict.FAIL:
                told = sum(result.is_right(row) for row, result in group)
                table.append(_columns("  and the cause is named", f"{told} of {len(group)}", "", ""))
    wrong = [row.name for row, result in results if not result.is_right(row)]
    return "\n".join([*table, "", f"Wrong: {' '.join(wrong)}" if wrong else "Every row is right."])


def _short(proof: str) -> str:
    return proof.removeprefix("recall.").removesuffix(".check")
