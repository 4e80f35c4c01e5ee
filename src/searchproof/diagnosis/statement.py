"""The findings of a run: each cause with the cases that it accounts for, in order of harm, and then what is left."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np
from msgspec import structs

from searchproof.core.gates import nearly_all
from searchproof.core.kinds import Role, kind_of, role_of
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.rng import evenly
from searchproof.core.search import Query
from searchproof.core.wording import clip, count, first_sentence, percent, sentence_of
from searchproof.diagnosis.accounts import Account, Ledger, Said, identity, numbered, own_numbers, places_of, union
from searchproof.diagnosis.cases import FailingCase, quoted_query, search_key, traffic_of
from searchproof.diagnosis.naming import RowNames
from searchproof.diagnosis.row_traits import traits_of_rows
from searchproof.diagnosis.slices import Numbers, is_perfect

_EXAMPLES = 3
_TOLD = 2  # traits, and further symptoms, in the message of what is unexplained; its evidence has them all


def run_findings(ledger: Ledger) -> list[Finding]:
    return _RunFindings(ledger).findings()


class _RunFindings:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._reports = ledger, ledger.reports
        self._label = RowNames(self._reports).titles.label
        self._unpassed = {n for n, report in enumerate(self._reports) if report.verdict is not Verdict.PASS}
        evidence = {place: ledger.evidence(place) for place in range(len(self._reports))}
        logs = {place: list(own.log()) for place, own in evidence.items() if own}
        self._logs = [place for place, log in logs.items() if log]
        self._shares = traffic_of(max(logs.values(), key=lambda log: sum(query.count for query in log), default=()))

    def findings(self) -> list[Finding]:
        accounts = self._causes()
        if behind := self._behind_the_export(accounts):
            message = f"The index is behind the export: it lacks new rows, and keeps old ones. {behind.finding.message}"
            behind.finding = structs.replace(behind.finding, message=message)
        causes = {account: self._of_cause(account) for account in accounts}
        leaks = union(account.cases for account in causes if kind_of(account.finding).forbidden)

        def harm(account: Account) -> tuple[bool, bool, float, int, bool]:
            """Of two that do the same harm, the one that an experiment found is what brings the other about."""
            is_a_leak = kind_of(account.finding).forbidden or bool(np.isin(account.taken, leaks).any())
            data = causes[account].data
            affected = min(data["cases"], len(causes[account].ids) or data["cases"])  # one row may fail many cases
            return (
                bool(data.get("different_data")) or account is behind,
                is_a_leak,
                data.get("traffic", 0),
                affected,
                not account.parts,
            )

        by_harm = sorted(causes, key=harm, reverse=True)
        deciding = [causes[account] for account in by_harm if self._decides(account)]
        others = [causes[account] for account in by_harm if not self._decides(account)]
        doubts, warnings = self._warnings()
        return [*deciding, *self._unexplained(), *doubts, *others, *warnings]

    def _causes(self) -> list[Account]:
        """Leaves out what a sound engine has too, and folds a cause whose cases another one was shown for."""
        accounts = [one for one in self._ledger.accounts if self._decides(one) or not kind_of(one.finding).usual]
        for follower in [account for account in reversed(accounts) if kind_of(account.finding).may_follow]:
            own = union(part.cases for part in follower.parts)
            shared = {one: int(np.isin(own, one.cases).sum()) for one in accounts if one is not follower}
            is_explained = nearly_all(len(np.intersect1d(own, union(one.cases for one in shared))), len(own))
            # One that accounts for nothing may be a side effect of any cause that does.
            if is_explained or (not len(follower.cases) and any(map(self._decides, shared))):
                max(shared, key=shared.__getitem__).followers += follower.parts
                accounts.remove(follower)
        found = {identity(one.finding): one for one in accounts if not one.parts and self._decides(one)}
        for twin in [one for one in accounts if one.parts and not len(one.cases) and identity(one.finding) in found]:
            found[identity(twin.finding)].followers += twin.parts  # a proof that leaves no cases saw the same fault
            accounts.remove(twin)
        for spoilt in list(accounts):
            if by := next((one for one in accounts if one.finding.kind in kind_of(spoilt.finding).spoilt_by), None):
                by.followers += spoilt.parts
                accounts.remove(spoilt)
                self._ledger.accounts.remove(spoilt)  # so that its cases are open again
        return accounts

    def _behind_the_export(self, causes: Collection[Account]) -> Account | None:
        """Returns the cause of the absent rows, if they and the rows of another cause have all changed of late."""
        evidence = filter(None, map(self._ledger.evidence, range(len(self._reports))))
        has_changed = next((own.has_changed for own in evidence if own.has_changed), None)
        late = [one for one in causes if has_changed and one.finding.ids and all(map(has_changed, one.finding.ids))]
        absent = next((one for one in late if one.finding.kind == "not-indexed"), None)
        if absent is None:
            return None
        documents = set(absent.finding.data.get("documents", ()))  # a chunk is no row, and is known by its document
        stale = (one for one in causes if one.finding.kind == "stale-text")
        has_old_chunks = any(documents.intersection(one.finding.data.get("documents", ())) for one in stale)
        return absent if len(late) > 1 or has_old_chunks else None

    def _decides(self, account: Account) -> bool:
        """Returns whether it is the cause of something in a proof that did not pass."""
        return not self._unpassed.isdisjoint([*places_of(account.cases), *(part.place for part in account.parts)])

    def _of_cause(self, account: Account) -> Finding:
        lead, cases = account.finding, account.cases
        symptoms = [said for said in self._ledger.symptoms if np.isin(said.cases, cases).any()]
        ids = [*lead.ids, *(name for part in account.parts for name in part.finding.ids)]
        traits = self._traits_of(account)
        others = [part for part in (*account.parts, *account.followers, *symptoms) if part.finding is not lead]
        places = [*(part.place for part in account.parts), *places_of(cases)]
        opening = list(_which_are_missing(lead, traits))
        sentences = [*opening, lead.message, *(trait.finding.message for trait in traits)]
        told = (one.examples for one in (lead, *(part.finding for part in account.parts)))
        swaps = (case for case in map(self._ledger.case, cases.tolist()) if case and case.rows and case.rivals)
        examples = next(filter(None, told), None) or list(map(self._described, islice(swaps, _EXAMPLES)))
        finding = structs.replace(lead, message=" ".join(sentences), ids=list(dict.fromkeys(ids)), examples=examples)
        return self._stated(
            _with_a_subhead(finding, sentences[1:]), cases, places, [*traits, *others], self._also_touched(account)
        )

    def _also_touched(self, account: Account) -> Iterator[Query]:
        for place, finding in account.parts:
            if evidence := self._ledger.evidence(place):
                yield from evidence.also_touches(finding)

    def _described(self, case: FailingCase) -> str:
        query = quoted_query(case.query)
        if case.rows and case.rivals:
            return f"For {query}, {self._label(case.rows[0])} is now below {self._label(case.rivals[0])}"
        return f"{query} has lost {self._label(case.rows[0])}" if case.rows else f"{query} fails"

    def _traits_of(self, account: Account) -> list[Said]:
        """Absent rows get the clearest trait that they share. Any other cause gets one only if it is perfect."""
        place = next(iter(places_of(account.cases)), 0)
        evidence = [own for n in range(len(self._reports)) if (own := self._ledger.evidence(n))]
        index = next((own.matcher.index for own in evidence if own.matcher and own.matcher.index.corpus), None)
        if index is None or not kind_of(account.finding).of_rows:
            return []
        returned = {row for own in evidence for row in own.returned()}
        changes = next(filter(None, (own.changes() for own in evidence)), {})
        traits = traits_of_rows(index, account.finding.ids, returned, changes)
        is_absent = account.finding.kind == "not-indexed"
        return [Said(place, trait) for trait in traits if is_absent or is_perfect(trait.data)][:2]

    def _unexplained(self) -> Iterator[Finding]:
        accounted = self._ledger.accounted()
        failed = [n for n, report in enumerate(self._reports) if report.verdict is Verdict.FAIL]
        symptoms = [said for said in self._ledger.symptoms if said.place in failed and said.finding.kind != "error"]
        left = [(said, np.setdiff1d(said.cases, accounted)) for said in symptoms]
        left = [(said, cases) for said, cases in left if len(cases) or not len(said.cases)]
        left += [(said, said.cases) for n in failed for said in self._bare_gates(n, Verdict.FAIL)]
        if not left:
            return
        left.sort(key=lambda pair: (-(self._traffic(pair[1]) or 0), -len(pair[1])))
        cases, places = union(own for _, own in left), list(dict.fromkeys(said.place for said, _ in left))
        traits = [trait for place in places for trait in self._traits_of_the_rest(place, cases)]
        told = [trait for n, trait in enumerate(traits) if self._is_worth_telling(trait, cases, is_first=not n)]
        untried = len(np.setdiff1d(np.intersect1d(cases, self._ledger.to_try), list(self._ledger.tried)))
        # What failed comes first, since with no cause to lead a run, that is its headline.
        first, *others = self._what_is_left(left)
        sentences = [first, *(trait.finding.message for trait in told[:_TOLD]), *others[:_TOLD]]
        number = self._ledger.count(cases)
        sentences.append(f"No cause was shown for {count(number, 'case')}." if number else "No cause was shown.")
        sentences += [f"The experiments did not reach {untried:,} of them."] * bool(untried)
        message = " ".join(sentences)
        examples = chain.from_iterable(zip_longest(*(self._examples(said, own) for said, own in _distinct(left))))
        ids = [name for said, own in left for name in self._ids(said, own)]
        finding = Finding("unexplained", message, list(dict.fromkeys(ids)), list(dict.fromkeys(filter(None, examples))))
        finding = _with_a_subhead(
            structs.replace(finding, data={"untried": untried}), [one.finding.message for one in told]
        )
        yield self._stated(finding, cases, places, [*traits, *(said for said, _ in left)])

    def _is_worth_telling(self, trait: Said, left: Numbers, *, is_first: bool) -> bool:
        """A loose trait is only the best lead, and none at all where a cause has been shown for most cases."""
        if "failed" in trait.finding.data and is_perfect(trait.finding.data):
            return True
        unexplained, explained = (len(own_numbers(cases, trait.place)) for cases in (left, self._ledger.accounted()))
        return is_first and unexplained >= explained

    def _what_is_left(self, left: Sequence[tuple[Said, Numbers]]) -> Iterator[str]:
        """A symptom speaks for itself if none of it was accounted for. Of the others, the rest is counted by kind.

        So is one that may follow from a cause which has been shown, since its own words would suggest another.
        """
        told: dict[tuple[int, str], Numbers | None] = {}
        has_a_cause = any(map(self._decides, self._ledger.accounts))
        for said, cases in _distinct(left):
            may_follow = has_a_cause and len(cases) and kind_of(said.finding).may_follow
            if len(cases) == len(said.cases) and not may_follow:
                told[said.place, said.finding.message] = None
            else:
                key = said.place, kind_of(said.finding).means
                told[key] = cases if (before := told.get(key)) is None else union([before, cases])
        last = left[0][0].place
        for (place, text), rest in told.items():
            sentence = text if rest is None else _in_cases(text, self._ledger.count(rest))
            yield sentence if place == last else f"In {self._reports[place].proof}: {sentence}"
            last = place

    def _traits_of_the_rest(self, place: int, cases: Numbers) -> Iterator[Said]:
        own, evidence = own_numbers(cases, place), self._ledger.evidence(place)
        if own and evidence:
            yield from (Said(place, trait) for trait in evidence.traits(own))
        for finding in self._reports[place].findings:  # a slice with no cases speaks of the whole proof
            if role_of(finding) is Role.SLICE and not len(finding.cases) and not finding.data.get("known"):
                yield Said(place, finding)

    def _examples(self, said: Said, left: Numbers) -> list[str]:
        if len(left) == len(said.cases):
            return said.finding.examples
        return list(map(self._described, filter(None, map(self._ledger.case, evenly(left, _EXAMPLES)))))

    def _ids(self, said: Said, left: Numbers) -> Iterable[str]:
        if len(left) == len(said.cases):
            return said.finding.ids
        return (row for case in map(self._ledger.case, left.tolist()) if case for row in case.rows[:1])

    def _bare_gates(self, place: int, verdict: Verdict) -> Iterator[Said]:
        """Yields a finding for each gate with that verdict which has none of its own."""
        report = self._reports[place]
        kinds = {finding.kind for finding in report.findings if role_of(finding) is not Role.NOTE}
        gates = [gate for gate in report.gates if gate.verdict is verdict]
        if (
            not gates
            and report.verdict is verdict
            and {Role.CAUSE, Role.WARNING}.isdisjoint(map(role_of, report.findings))
        ):
            gates = [Gate(report.proof, verdict, report.headline)]
        for gate in gates:
            if kinds.isdisjoint(gate.findings):
                yield Said(place, Finding("gate", sentence_of(gate.message), data={"gate": gate.name}))

    def _warnings(self) -> tuple[list[Finding], list[Finding]]:
        """Returns those of the proofs that did not pass, and then the others."""
        groups: defaultdict[str, list[Said]] = defaultdict(list)
        explained = places_of(self._ledger.accounted())
        for place, report in enumerate(self._reports):
            own = [Said(place, finding) for finding in report.findings if role_of(finding) is Role.WARNING]
            for said in (*self._bare_gates(place, Verdict.INCONCLUSIVE), *own):
                kind = kind_of(said.finding)
                is_usual = kind.usual and place not in self._unpassed
                is_moot = kind.may_follow and report.verdict is Verdict.FAIL and place in explained
                if not (said.finding.data.get("known") or is_usual or is_moot):
                    groups[identity(said.finding)].append(said)
        doubts, others = list[Finding](), list[Finding]()
        for lead, *rest in groups.values():
            places = [said.place for said in (lead, *rest)]
            cases = np.setdiff1d(union(said.cases for said in (lead, *rest)), self._ledger.accounted())
            ids = list(dict.fromkeys(name for said in (lead, *rest) for name in said.finding.ids))
            finding = structs.replace(lead.finding, ids=ids)
            if len(cases) != len(lead.cases):  # several proofs have some, or a cause accounts for some
                if not len(cases):
                    continue
                finding = structs.replace(finding, message=_in_cases(kind_of(finding).means, len(cases)))
            finding = self._stated(
                finding, cases, places, rest if finding.message == lead.finding.message else [lead, *rest]
            )
            (others if self._unpassed.isdisjoint(places) else doubts).append(finding)
        return doubts, others

    def _stated(
        self,
        finding: Finding,
        cases: Numbers,
        places: Sequence[int],
        evidence: Sequence[Said],
        also: Iterable[Query] = (),
    ) -> Finding:
        data = finding.data | {"cases": self._ledger.count(cases) or finding.data.get("cases", len(finding.ids))}
        data["next"] = kind_of(finding).next
        message = finding.message
        if (traffic := self._traffic(cases, also)) is not None:
            data["traffic"] = traffic
            message += f" It touches {percent(traffic)} of the logged searches." if traffic else ""
        data["proofs"] = list(dict.fromkeys(self._reports[place].proof for place in places))
        data["evidence"] = [
            {"proof": self._reports[place].proof, "kind": part.kind, "message": part.message, "data": part.data}
            for place, part in evidence
        ]
        examples = [_one_line(example) for example in finding.examples[:_EXAMPLES]]
        return Finding(
            finding.kind, message, finding.ids, examples, data, titles=finding.titles, subhead=finding.subhead
        )

    def _traffic(self, cases: Numbers, also: Iterable[Query] = ()) -> float | None:
        """Returns the share of the log's searches that are among the cases. Of several logs, the largest counts."""
        if not self._logs:
            return None
        numbers = (n for place in self._logs for n in numbered(place, own_numbers(cases, place)).tolist())
        asked = (case.query for case in map(self._ledger.case, numbers) if case)
        touched = {search_key(query.text, query.params) for query in chain(asked, also)}
        shares = [self._shares[key] for key in touched & self._shares.keys()]
        return 1.0 if len(shares) == len(self._shares) else math.fsum(shares)


def _distinct(left: Sequence[tuple[Said, Numbers]]) -> Iterator[tuple[Said, Numbers]]:
    """Leaves out each symptom whose cases are all among those of earlier ones."""
    seen = union([])
    for said, cases in left:
        if not len(cases) or not np.isin(cases, seen).all():
            yield said, cases
        seen = union([seen, cases])


def _which_are_missing(absent: Finding, traits: Sequence[Said]) -> Iterator[str]:
    """Absent rows are best known by a trait that nearly all of them have, if most rows with it are among them."""
    is_introduced = "documents" in absent.data or "different_data" in absent.data
    if absent.kind == "not-indexed" and traits and not is_introduced:
        facts = traits[0].finding.data
        if (
            nearly_all(facts["failed"], facts["failed"] + facts["other_failed"])
            and 2 * facts["failed"] > facts["cases"]
        ):
            yield f"Rows that {facts['they']} are missing."


def _with_a_subhead(finding: Finding, further: Sequence[str]) -> Finding:
    return structs.replace(finding, subhead=f"{first_sentence(further[0])}.") if further else finding


def _in_cases(means: str, cases: int) -> str:
    return f"{means[:-1]}: {count(cases, 'case')}."


def _one_line(example: str) -> str:
    return "; ".join(clip(line.replace("\t", " "), 300) for line in example.splitlines())
