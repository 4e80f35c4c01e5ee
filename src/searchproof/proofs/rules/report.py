"""From the tallies to a `Report`. Each violation is shown with a command that repeats it."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from searchproof.config.built_in_rules import BUILT_IN, NO_HITS
from searchproof.config.rules import SORT, RulesSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Figure, Table
from searchproof.core.gates import ceiling_gate, conclude, error_finding, nearly_all, no_hits_gate
from searchproof.core.kinds import kinds
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.search import Answer, Query
from searchproof.core.stats import share_interval
from searchproof.core.wording import count, listed, one_line, percent
from searchproof.diagnosis.commands import query_command
from searchproof.files.corpus import Corpus
from searchproof.proofs.rules.asking import Counts
from searchproof.proofs.rules.evidence import RuleCases
from searchproof.proofs.rules.pages import BrokenPages
from searchproof.proofs.rules.tally import RuleTally, Tallies, Violation

_EXAMPLES = 3
_IN_DATA = 20
_OF_FILTERS = ("filter-broken", "filter-incomplete")  # the reasons of their violations are the names of parameters


@dataclass
class EmptyAnswers:
    """The traffic that got nothing, by how often each query is asked."""

    weight: float = 0.0
    empty_weight: float = 0.0
    unknown_weight: float = 0.0
    queries: int = 0
    empty: list[tuple[float, Query]] = field(default_factory=list)

    def add(self, query: Query, answer: Answer, weight: float) -> None:
        self.weight += weight
        self.queries += weight > 0
        if answer.hits or not weight:
            return
        if answer.whole:
            self.empty_weight += weight
            self.empty.append((weight, query))
        else:
            self.unknown_weight += weight

    @property
    def share(self) -> float | None:
        return self.empty_weight / self.weight if self.weight else None


@dataclass(frozen=True)
class RulesOutcome:
    settings: RulesSettings
    target: str
    corpus: Corpus | None
    tallies: Tallies
    counts: Counts
    empty: EmptyAnswers
    pages: BrokenPages
    warnings: list[Finding] = field(default_factory=list)
    control: str | None = None  # its name, if it was asked the queries that broke a rule
    broken_by_the_control: Collection[str] = ()


def build_report(outcome: RulesOutcome, cases: RuleCases) -> Report:
    counts, empty, corpus = outcome.counts, outcome.empty, outcome.corpus
    erred, tallies = len(counts.failures), list(outcome.tallies.values())
    for tally in tallies:
        if tally.name in BUILT_IN and not tally.checked:
            tally.rule_out(BUILT_IN[tally.name].if_unchecked if counts.with_hits else NO_HITS)
    gates = [_gate(tally, erred) for tally in tallies if tally.applies]
    if not counts.with_hits and counts.asked > erred and not _all_may_be_empty(outcome):
        gates.insert(0, no_hits_gate(answered=counts.asked - erred, erred=erred))
    if (ceiling := outcome.settings.max_empty) is not None:
        gates.append(_empty_gate(outcome, ceiling))
        tallies.append(_empty_tally(empty, gates[-1]))
    if not gates and not erred:
        raise InputError("no rule could be checked, so nothing could have failed.", "Skip fewer, or add your own.")
    broken = [tally for tally in tallies if tally.violations]
    findings = [_finding(tally, outcome, cases.of_rule(tally.name, tally.answers)) for tally in broken]
    if erred:
        failures = [(query.text, failure) for query, failure in counts.failures]
        findings.append(error_finding(failures, cases.of_failures(counts.failures)))
    findings += outcome.warnings
    metrics = {"queries": counts.asked, "errors": erred, "empty": empty.share}
    is_sampled = outcome.settings.queries is None and empty.queries > 0
    intervals = {"empty": share_interval(len(empty.empty), empty.queries)} if is_sampled else {}
    figures = {"violations": Figure(sum(tally.violations for tally in tallies), "number", "lower")}
    if empty.share is not None:
        figures["empty"] = Figure(empty.share, "share", "lower", intervals.get("empty"))
    shown = len(outcome.pages.comparisons)
    return Report(
        proof="rules",
        target=outcome.target,
        verdict=conclude(gates, erred=erred, cases=counts.asked),
        headline=_headline(tallies, counts),
        gates=gates,
        metrics=metrics | {"rules": {tally.name: tally.metrics() for tally in tallies}},
        intervals=intervals,
        figures=figures,
        findings=findings,
        tables=[
            *_reply_table(tallies, outcome),
            *_unchecked_table(tallies),
            _rules_table(tallies),
            *_violations_table(broken, outcome),
        ],
        comparisons=outcome.pages.titles.added_to(outcome.pages.comparisons),
        comparisons_left_out=max(0, sum(len(tally.answers) for tally in broken) - shown) if shown else 0,
        provenance={"k": outcome.settings.k}
        | ({"dataset": str(corpus.source.path), "dataset_sha256": corpus.sha256} if corpus else {}),
    )


def command_for(query: Query, outcome: RulesOutcome) -> str:
    """Returns the `searchproof query` that sends the same request. The target's name holds no secret."""
    return query_command(query, outcome.settings.flags_for_query(outcome.target), outcome.settings.flagged_filters)


def _all_may_be_empty(outcome: RulesOutcome) -> bool:
    """Cases alone may rightly get nothing, as bans do. A target that finds nothing for the traffic proves nothing."""
    return not outcome.empty.queries and "max_hits" in outcome.tallies


def _gate(tally: RuleTally, erred: int) -> Gate:
    statement = f"{tally.name}: {count(tally.violations, 'violation')} in {count(tally.checked, 'answer')}"
    if (probed := tally.probed) and probed.rows:
        tried = (
            count(probed.rows, "row")
            if probed.rows_tried == probed.rows
            else f"{probed.rows_tried:,} of the {probed.rows:,} rows"
        )
        statement += f", after typing {tried} that must not come back"
    if tally.not_probed:
        statement += f"; {tally.not_probed}"
    unknown = count(erred, "query")
    return ceiling_gate(
        tally.name, statement, 0, observed=tally.violations, at_worst=tally.violations + erred, unknown=unknown
    ).naming(tally.name)


def _empty_gate(outcome: RulesOutcome, ceiling: float) -> Gate:
    empty, erred = outcome.empty, len(outcome.counts.failures)
    if not empty.weight and not erred:
        raise InputError("max_empty has no traffic to measure.", "Give --queries with counts above 0, or --corpus.")
    share = empty.share or 0.0
    at_worst = share + empty.unknown_weight / empty.weight if empty.weight else 1.0
    statement = f"{percent(share)} of the traffic got no hits; the ceiling is {ceiling * 100:g}%"
    return ceiling_gate(
        "max_empty", statement, ceiling, observed=share, at_worst=at_worst, unknown=count(erred, "query")
    ).naming("max_empty")


def _empty_tally(empty: EmptyAnswers, gate: Gate) -> RuleTally:
    tally = RuleTally(
        "max_empty", f"at most {percent(gate.limit or 0)} of the traffic gets nothing", checked=empty.queries
    )
    if gate.verdict is Verdict.FAIL:
        for weight, query in sorted(empty.empty, key=lambda pair: -pair[0]):
            tally.add(Violation(query, None, f"no hits, for {percent(weight / empty.weight)} of the traffic"))
    return tally


def _finding(tally: RuleTally, outcome: RulesOutcome, cases: list[int]) -> Finding:
    data: dict[str, Any] = tally.metrics() | ({"reasons": dict(tally.reasons)} if tally.reasons else {})
    data |= {"seen": tally.seen.name, **tally.seen.facts} if tally.seen else {}
    if tally.name in BUILT_IN and BUILT_IN[tally.name].field:
        data["field"] = BUILT_IN[tally.name].field
    if tally.name == "sort-broken":
        data["parameters"] = [SORT]
    elif tally.name in _OF_FILTERS:
        data["parameters"] = list(dict.fromkeys(name for names in tally.reasons for name in names.split(" and ")))
    if outcome.control:
        data["control_too"] = tally.name in outcome.broken_by_the_control
    if tally.condition:
        data["condition"] = tally.condition
    data["examples"] = [
        {
            "query": violation.query.text,
            "params": dict(violation.query.params or {}),
            "hit": violation.hit,
            "command": command_for(violation.query, outcome),
        }
        for violation in tally.kept[:_IN_DATA]
    ]
    examples = [
        f"{_described(violation, outcome)}: {command_for(violation.query, outcome)}"
        for violation in tally.kept[:_EXAMPLES]
    ]
    return Finding(tally.name, " ".join(_sentences(tally, outcome)), list(tally.ids), examples, data, cases)


def _sentences(tally: RuleTally, outcome: RulesOutcome) -> Iterator[str]:
    yield _what_users_meet(tally)
    broken = f"The rule that {tally.demand} is broken in {count(len(tally.answers), 'answer')}"
    if tally.ids:
        yield f"{broken}, by {count(len(tally.ids), 'hit')}. {outcome.pages.titles.naming(tally.ids)}"
    else:
        yield f"{broken}."
    reasons = ", ".join(f"{reason.replace('-', ' ')} ({times:,})" for reason, times in tally.reasons.most_common())
    if reasons and tally.name in _OF_FILTERS:
        yield f"The filter: {reasons}."
    elif reasons and not (tally.seen and len(tally.reasons) == 1):  # what was seen has said how
        yield f"How: {reasons}."
    if tally.name in outcome.broken_by_the_control:
        yield f"The control, {outcome.control}, breaks it too."


def _what_users_meet(tally: RuleTally) -> str:
    if tally.seen:
        return tally.seen.sentence
    if tally.condition:
        return f"Search shows rows that do not have {one_line(tally.condition.strip())}."
    return kinds()[tally.name].means


def _described(violation: Violation, outcome: RulesOutcome) -> str:
    return (
        violation.detail if violation.hit is None else f"{outcome.pages.titles.label(violation.hit)} {violation.detail}"
    )


def _headline(tallies: list[RuleTally], counts: Counts) -> str:
    if nearly_all(len(counts.failures), counts.asked) and not any(tally.violations for tally in tallies):
        return "Too few queries got a whole answer to check the rules"
    checked = [tally for tally in tallies if tally.applies]
    broken = [tally.name for tally in checked if tally.violations]
    over = f"in {count(counts.asked, 'query')}"
    if broken:
        return f"{len(broken)} of {count(len(checked), 'rule')} broken {over}: {listed(broken)}"
    return f"No violation of {count(len(checked), 'rule')} {over}"


def _reply_table(tallies: list[RuleTally], outcome: RulesOutcome) -> Iterator[Table]:
    """What a results page shows beside its hits. It is printed only if a part is wrong."""
    parts = [tally for tally in tallies if tally.applies and tally.name in BUILT_IN and BUILT_IN[tally.name].part]
    rows: list[list[Cell]] = [
        [
            BUILT_IN[tally.name].part,
            tally.checked,
            len(tally.answers),
            next((f'"{one_line(one.query.text, 60)}": {_described(one, outcome)}' for one in tally.kept), ""),
        ]
        for tally in sorted(parts, key=lambda tally: -len(tally.answers))
    ]
    if rows:
        columns = ["part", "answers checked", "wrong", "such as"]
        yield Table("The whole reply", columns, rows, detail=not any(tally.violations for tally in parts))


def _unchecked_table(tallies: list[RuleTally]) -> Iterator[Table]:
    rows: list[list[Cell]] = [[tally.name, tally.not_checked] for tally in tallies if not tally.applies]
    if rows:
        yield Table("Not checked", ["rule", "why"], rows)


def _rules_table(tallies: list[RuleTally]) -> Table:
    checked = sorted((tally for tally in tallies if tally.applies), key=lambda tally: -tally.violations)
    rows: list[list[Cell]] = [[tally.name, tally.demand, tally.checked, tally.violations] for tally in checked]
    return Table("Rules", ["rule", "what it asks", "answers checked", "violations"], rows, detail=True)


def _violations_table(broken: list[RuleTally], outcome: RulesOutcome) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [
            tally.name,
            violation.query.text,
            json.dumps(dict(violation.query.params), ensure_ascii=False) if violation.query.params else "",
            violation.hit,
            violation.hit and outcome.pages.titles.of(violation.hit),
            violation.detail,
            command_for(violation.query, outcome),
        ]
        for tally in broken
        for violation in tally.kept
    ]
    if rows:
        left_out = sum(tally.violations for tally in broken) - len(rows)
        columns = ["rule", "query", "parameters", "hit", "title", "what is wrong", "command"]
        yield Table("Violations", columns, rows, "Each hit is listed once for a rule.", left_out, detail=True)
