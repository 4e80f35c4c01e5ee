"""Writes the reveal's findings, the most important first."""

from collections.abc import Iterator

from searchproof.config.judges import kind_of
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.core.wording import count, listed, money, score
from searchproof.proofs.bakeoff.reveal.agreement import agreements
from searchproof.proofs.bakeoff.reveal.decision import Decision
from searchproof.proofs.bakeoff.reveal.standings import Contest

_POOR_KAPPA = 0.2  # "slight" at best, on Landis and Koch's scale


def findings(contest: Contest, revealed_before: int) -> list[Finding]:
    found = [*_decision(contest), *_errors(contest), *_coverage(contest), *_cutting(contest), *_judges(contest)]
    if revealed_before:
        message = (
            f"The key was opened {count(revealed_before, 'time')} before, on earlier shuffles. Judges may know "
            "the packs, and each further try raises the chance of a false winner."
        )
        found.insert(1, Finding("revealed-before", message, data={"times": revealed_before}))
    return found


def _decision(contest: Contest) -> list[Finding]:
    decision = contest.decision
    if decision.recommended is None:
        message = (
            "Every list scored 0, so nothing can be recommended. "
            "Check that the expected answers or judgments name hits as the packs do, under url."
        )
        return [Finding("all-zero", message)]
    if decision.winner:
        return [_winner(decision)]
    return [_no_winner(decision), _recommended(contest)]


def _winner(decision: Decision) -> Finding:
    closest = max(decision.tests, key=lambda test: test.p_value)
    message = (
        f"{decision.winner} beats every other contender; the closest is {closest.rival}, "
        f"behind by {score(closest.gap)} (p = {closest.p_value:.2g})."
    )
    data = {"winner": decision.winner, "closest": closest.rival, "gap": closest.gap, "p_value": closest.p_value}
    return Finding("winner", message, data=data)


def _no_winner(decision: Decision) -> Finding:
    unsettled = [test for test in decision.tests if not test.settled]
    rivals = [test.rival for test in unsettled]
    always_tied = [test.rival for test in unsettled if not test.spread]
    message = f"{decision.leader} cannot be told from {listed(rivals, 26)}."
    assumed_gap = None
    if needed := decision.queries_needed:
        assumed_gap = max(test.gap_shown_by(needed) for test in decision.open_tests)
        message += (
            f" A new bake-off on about {count(needed, 'query')} would settle it four times in five. "
            f"A true gap under {assumed_gap:.2g} may need more."
        )
    if always_tied:
        message += (
            f" It tied with {listed(always_tied, 26)} on every query, so more queries like these would not part them."
        )
    data = {
        "leader": decision.leader,
        "rivals": rivals,
        "queries_needed": needed,
        "assumed_gap": assumed_gap,
        "always_tied": always_tied,
    }
    return Finding("no-winner", message, data=data)


def _recommended(contest: Contest) -> Finding:
    name, runner_up = contest.decision.unbeaten[:2]
    standing = contest.standings[name]
    cheapest = standing.cost_per_query < contest.standings[runner_up].cost_per_query
    priced = contest.contenders[name].dump.priced
    why = "the cheapest" if cheapest else "the fastest of the cheapest"
    cost = f"{money(standing.cost_per_query)} a query" if priced else "no cost_per_query set"
    message = f"{name} is {why} among those that cannot be told from the best: {cost}, p90 {standing.p90_ms:,.1f} ms."
    data = {
        "contender": name,
        "reason": "cheapest" if cheapest else "fastest",
        "cost_per_query": standing.cost_per_query if priced else None,
        "p90_ms": standing.p90_ms,
    }
    return Finding("recommended", message, data=data)


def _errors(contest: Contest) -> Iterator[Finding]:
    erring = [name for name, standing in contest.standings.items() if standing.errors]
    without = contest.decision_without_errors() if erring else contest.decision
    if without is None:
        message = "No scored query was answered completely by every contender."
        yield Finding("errors-decide", message, data={"comparable": False, "winner": None, "recommended": None})
    elif (without.winner, without.recommended) != (contest.decision.winner, contest.decision.recommended):
        outcome = (
            f"{without.winner} wins"
            if without.winner
            else f"none wins, and {without.recommended or 'none'} is recommended"
        )
        message = f"The decision rests on errors: on the queries that every contender answered completely, {outcome}."
        data = {"comparable": True, "winner": without.winner, "recommended": without.recommended}
        yield Finding("errors-decide", message, data=data)
    for name in erring:
        error = error_finding(
            [(result.id, result.trouble) for result in contest.contenders[name].dump.results if result.trouble]
        )
        message = f"{name}: {error.message} A failed query scores 0; a partial answer is judged as it came."
        yield Finding("error", message, error.ids, error.examples, {"contender": name} | error.data)


def _coverage(contest: Contest) -> Iterator[Finding]:
    tally = contest.tally
    if tally.missing:
        dropped = sum(query not in tally.scores for query in tally.missing)
        message = (
            f"This reveal is partial: scores were missing for {count(len(tally.missing), 'query')}. "
            f"{dropped:,} are left out, and {len(tally.missing) - dropped:,} rest on fewer judges."
        )
        yield Finding("partial", message, tally.missing, data={"queries": len(tally.missing), "left_out": dropped})
    if tally.left_out:
        message = (
            f"{count(len(tally.left_out), 'open query was', 'open queries were')} scored by no judge, and left out."
        )
        yield Finding("left-out", message, tally.left_out, data={"queries": len(tally.left_out)})


def _cutting(contest: Contest) -> Iterator[Finding]:
    """Yields how many hits the judges never saw, and whether that changed the winner."""
    hits_cut = {name: standing.hits_cut for name, standing in contest.standings.items() if standing.hits_cut}
    if not hits_cut:
        return
    whose = listed((f"{hits:,} of {name}" for name, hits in hits_cut.items()), 26)
    message = f"{count(sum(hits_cut.values()), 'hit was', 'hits were')} cut before judging ({whose})."
    winners = contest.winners_cut_and_uncut()
    if winners is None:
        message += " No judge could score the lists again at full length, so there are no uncut scores."
        yield Finding("cut", message, data={"hits_cut": hits_cut, "judges": [], "uncut_scores": None})
        return
    winner, uncut_winner = winners
    judges = [judge.judge for judge in contest.frozen.uncut]
    uncut_scores = {name: standing.uncut_score or 0.0 for name, standing in contest.standings.items()}
    scores = listed((f"{name} {score(mean)}" for name, mean in uncut_scores.items()), 26)
    message += f" Uncut, by {listed(judges)}: {scores}."
    data = {"hits_cut": hits_cut, "judges": judges, "uncut_scores": uncut_scores}
    if winner == uncut_winner:
        yield Finding("cut", message, data=data)
    else:
        message += f" On those scores {uncut_winner or 'no contender'} wins."
        yield Finding("cut-decides", message, data=data | {"uncut_winner": uncut_winner})


def _judges(contest: Contest) -> Iterator[Finding]:
    for pair in agreements(contest.frozen.judges):
        if pair.kappa is not None and max(pair.kappa, pair.kappa_yes_no or 0) < _POOR_KAPPA:
            message = f"{' and '.join(pair.judges)} agree little better than chance (kappa {pair.kappa:.2f})."
            yield Finding("judges-disagree", message, data={"judges": list(pair.judges), "kappa": pair.kappa})
    if models := [judge.judge for judge in contest.frozen.judges if kind_of(judge.judge).model_labelled]:
        yield Finding("model-labelled", f"The scores of {listed(models)} are model-labelled.", data={"judges": models})
