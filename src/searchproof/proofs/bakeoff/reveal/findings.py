"""What a reader of the reveal should know, weightiest first."""

from collections.abc import Iterator

from searchproof.config.judges import kind_of
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.core.wording import count, listed, money
from searchproof.proofs.bakeoff.reveal.agreement import agreements
from searchproof.proofs.bakeoff.reveal.decision import SMALL_GAP
from searchproof.proofs.bakeoff.reveal.standings import Contest

_POOR_KAPPA = 0.2  # "slight" at best, on Landis and Koch's scale


def findings(contest: Contest, revealed_before: int) -> list[Finding]:
    found = [*_decision(contest), *_errors(contest), *_coverage(contest), *_cutting(contest), *_judges(contest)]
    if revealed_before:
        message = (
            f"The key was opened {count(revealed_before, 'time')} before, on earlier shuffles. Judges may know "
            "the packs, and each further try raises the chance of a false winner."
        )
        found.insert(1, Finding("revealed-before", message))
    return found


def _decision(contest: Contest) -> Iterator[Finding]:
    decision = contest.decision
    if decision.recommended is None:
        message = "Every list scored 0, so nothing can be recommended. Check that the expected answers or judgments"
        yield Finding("all-zero", f"{message} name hits as the packs do, under url.")
        return
    if decision.winner:
        closest = max(decision.duels, key=lambda duel: duel.p_value)
        message = f"{decision.winner} beats every other contender; the closest is {closest.rival}"
        yield Finding("winner", f"{message}, behind by {closest.gap:.3f} (p = {closest.p_value:.2g}).")
        return
    open_duels = [duel for duel in decision.duels if not duel.settled]
    message = f"{decision.leader} cannot be told from {listed((duel.rival for duel in open_duels), 26)}."
    if needed := decision.queries_needed:
        level = any(duel.queries_needed == needed and not duel.gap for duel in open_duels)
        gap = f"a gap as small as {SMALL_GAP}" if level else "it, if the gaps stay as they are"
        message += f" About {count(needed, 'query')} in all would settle {gap}."
    if alike := [duel.rival for duel in open_duels if duel.queries_needed is None]:
        message += f" It tied with {listed(alike, 26)} on every query, so more queries like these would not part them."
    yield Finding("no-winner", message)
    first, second = (contest.standings[name] for name in decision.level[:2])
    why = "the cheapest" if first.cost_per_query < second.cost_per_query else "the fastest of the cheapest"
    message = f"{decision.recommended} is {why} among those that cannot be told from the best"
    priced = contest.entrants[decision.recommended].dump.priced
    cost = f"{money(first.cost_per_query)} a query" if priced else "no cost_per_query set"
    yield Finding("recommended", f"{message}: {cost}, p90 {first.p90_ms:,.1f} ms.")


def _errors(contest: Contest) -> Iterator[Finding]:
    erring = [name for name, each in contest.standings.items() if each.errors]
    without = contest.decision_without_errors() if erring else contest.decision
    if without is None:
        yield Finding("errors-decide", "No scored query was answered whole by every contender.")
    elif (without.winner, without.recommended) != (contest.decision.winner, contest.decision.recommended):
        outcome = (
            f"{without.winner} wins"
            if without.winner
            else f"none wins, and {without.recommended or 'none'} is recommended"
        )
        message = f"The decision rests on errors: on the queries that every contender answered whole, {outcome}."
        yield Finding("errors-decide", message)
    for name in erring:
        error = error_finding([(each.id, each.trouble) for each in contest.entrants[name].dump.results if each.trouble])
        message = f"{name}: {error.message} A failed query scores 0; a partial answer is judged as it came."
        yield Finding("error", message, error.ids, error.examples)


def _coverage(contest: Contest) -> Iterator[Finding]:
    tally = contest.tally
    if tally.missing:
        dropped = sum(query not in tally.scores for query in tally.missing)
        message = (
            f"This reveal is partial: scores were missing for {count(len(tally.missing), 'query')}. "
            f"{dropped:,} are left out, and {len(tally.missing) - dropped:,} rest on fewer judges."
        )
        yield Finding("partial", message, tally.missing)
    if tally.left_out:
        message = (
            f"{count(len(tally.left_out), 'open query was', 'open queries were')} scored by no judge, and left out."
        )
        yield Finding("left-out", message, tally.left_out)


def _cutting(contest: Contest) -> Iterator[Finding]:
    cut = {name: each.hits_cut for name, each in contest.standings.items() if each.hits_cut}
    if not cut:
        return
    whose = listed((f"{hits:,} of {name}" for name, hits in cut.items()), 26)
    message = f"{count(sum(cut.values()), 'hit was', 'hits were')} cut before judging ({whose})."
    winners = contest.winners_cut_and_uncut()
    if winners is None:
        yield Finding("cut", f"{message} No judge could score the lists again whole, so there are no uncut scores.")
        return
    scores = listed((f"{name} {each.uncut_score:.3f}" for name, each in contest.standings.items()), 26)
    message += f" Uncut, by {listed(judge.judge for judge in contest.frozen.uncut)}: {scores}."
    if winners[0] != winners[1]:
        yield Finding("cut-decides", f"{message} On those scores {winners[1] or 'no contender'} wins.")
    else:
        yield Finding("cut", message)


def _judges(contest: Contest) -> Iterator[Finding]:
    for each in agreements(contest.frozen.judges):
        if each.kappa is not None and max(each.kappa, each.kappa_yes_no or 0) < _POOR_KAPPA:
            message = f"{' and '.join(each.judges)} agree little better than chance (kappa {each.kappa:.2f})."
            yield Finding("judges-disagree", message)
    if models := [judge.judge for judge in contest.frozen.judges if kind_of(judge.judge).model]:
        yield Finding("model-labelled", f"The scores of {listed(models)} are model-labelled.")
