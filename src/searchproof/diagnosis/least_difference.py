"""Shrinks a query on which the target and its control differ, until it is the least one on which they still do.

What the least query cannot do without is its trait. For example, "C++ compiler" with sort=new may shrink to "c++",
and the two agree on "c": the trait is the plus sign. Cases with one trait have one cause.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import structs

from searchproof.analysis.titles import Titles
from searchproof.core.kinds import kind_of
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Hit, Query
from searchproof.core.wording import count, listed, quoted
from searchproof.core.words import lower, symbols_in, terms, without_accents
from searchproof.diagnosis.accounts import Account, Ledger
from searchproof.diagnosis.cases import Difference, FailingCase, quoted_query
from searchproof.diagnosis.experiments import NoMoreExperiments
from searchproof.diagnosis.features import character_name
from searchproof.diagnosis.spelling import DIFFERENCES, Respelling, bridged_by, respelling
from searchproof.diagnosis.trials import Trials

Oracle = Callable[[int, Query, Answer], Difference | None]
_PATIENCE = 25  # cases in a row of one kind of difference that have no trait
# Of the least queries that differ in one way. A simpler query may well get the same order by chance.
_LEAST_SHARE = {"order": 0.5, "reply": 0.5, "lost": 0.1, "gained": 0.1, "error": 0.0}
_OF_ONE_WORD = ("spelling", "synonym", "column")
_OF_QUERIES = ("differs-with", "query-words", "ignored-in-query")
_RULES = {"page": ("paging-broken",), "parameter": ("filter-broken", "filter-incomplete", "sort-broken")}
_CAPABILITIES = {
    "capitals": ("case",),
    "accents": ("accents",),
    "character": ("symbols", "punctuation"),
    "quotes": ("phrases",),
    "words": ("extra-words", "all-words", "word-order", "long-queries"),
    "synonym": ("synonyms",),
    "word": ("stop-words", "digits", "long-texts"),
}


class Trait(NamedTuple):
    by: str
    value: str = ""


class Least(NamedTuple):
    query: Query
    difference: Difference
    trait: Trait | None = None
    without: Query | None = None  # the query less its trait, on which the two do not differ so


class Shrinker:
    def __init__(self, trials: Trials, oracle: Oracle, ledger: Ledger, names: tuple[str, str]) -> None:
        """The trials' answers hold the control's. `names` are the target's and the control's."""
        self._trials, self._oracle, self._ledger, self._names = trials, oracle, ledger, names
        self._least: dict[int, Least] = {}
        self._in_vain = Counter[str]()

    def run(self, cases: Mapping[int, FailingCase]) -> None:
        with suppress(NoMoreExperiments):
            for n, case in cases.items():
                self._shrink(n, case.query)
        groups: defaultdict[tuple[Trait, str], dict[int, Least]] = defaultdict(dict)
        for n, least in self._least.items():
            if least.trait:
                trait = Trait("character") if least.trait.by == "character" else least.trait
                groups[trait, least.difference.how][n] = least
        tried = Counter[str](how for _, how in {(repr(one.query), one.difference.how) for one in self._least.values()})
        for (trait, how), group in sorted(groups.items(), key=lambda pair: -len(pair[1])):
            examples = list({repr(least.query): least for least in group.values()}.values())
            fewest = 2 if self._ledger.accounts else min(2, tried[how])  # beside another cause, one may be its doing
            if known := self._known_cause(trait, how):
                known.take(group)
            elif self._may_be_new(trait) and len(examples) >= max(fewest, _LEAST_SHARE[how] * tried[how]):
                finding = _finding(trait, how, examples, len(group), self._names, self._trials.titles)
                self._ledger.add(finding).take(group)

    def _may_be_new(self, trait: Trait) -> bool:
        """Beside a lost capability, one word that fails in some other way is likely to be its doing too."""
        return trait.by != "word" and not (trait.by in _OF_ONE_WORD and self._ledger.lost_capabilities)

    def _shrink(self, n: int, query: Query) -> None:
        if (difference := self._difference(query)) is None:
            return
        self._ledger.tried.add(n)
        if difference.how == "repeated":
            if repeats := self._ledger.of_kind("duplicate-hits", "collapse-broken"):
                repeats.take([n])
        elif of_its_rows := self._cause_of_rows(query, difference.rows):
            of_its_rows.take([n])
        elif difference.how == "reply" and (leak := self._leak_into(query)):
            leak.take([n])
        elif self._in_vain[difference.how] < _PATIENCE and not self._ledger.has_different_data:
            self._least[n] = least = self._least_of(query, difference)
            self._in_vain[difference.how] = 0 if least.trait else self._in_vain[difference.how] + 1

    def _least_of(self, query: Query, difference: Difference) -> Least:
        needed, unclear = list[tuple[Trait, Query]](), set[Trait]()
        for trait, simpler in self._simpler(query):
            found = self._difference(simpler)
            if found and found.how == difference.how:
                return self._least_of(simpler, found)
            if found and (trait.by == "words" or found.how != "order"):  # it differs anyway, so this shows nothing
                unclear.add(trait)
            elif self._is_answered(simpler):
                needed.append((trait, simpler))
        if unclear and not (needed := [pair for pair in needed if pair[0] not in unclear]):
            return Least(query, difference)
        if not needed:
            return Least(
                query, difference, None if difference.how == "reply" else self._trait_of_a_word(query, difference)
            )
        return Least(query, difference, *needed[0])

    def _simpler(self, query: Query) -> Iterator[tuple[Trait, Query]]:
        """Yields each query with one thing less. Of several that the least query needs, the first is its trait."""
        text, words, params = query.text, query.text.split(), query.params or {}
        if query.offset:
            yield Trait("page"), structs.replace(query, offset=0)
        for name in params:
            others = {other: value for other, value in params.items() if other != name}
            yield Trait("parameter", name), structs.replace(query, params=others or None)
        simpler = [(Trait("quotes"), text.replace('"', ""))] if text.count('"') == 2 else []
        simpler += [(Trait("character", symbol), text.replace(symbol, " ")) for symbol in symbols_in(text)]
        simpler += [(Trait("capitals"), lower(text)), (Trait("accents"), without_accents(text))]
        if len(words) > 1:
            halves = [words[: len(words) // 2], words[len(words) // 2 :]]
            fewer = [[*words[:place], *words[place + 1 :]] for place in range(len(words)) if len(words) > 2]
            simpler += [(Trait("words"), " ".join(part)) for part in (*halves, *fewer)]
        for trait, changed in simpler:
            if (changed := " ".join(changed.split())) and changed != " ".join(words):
                yield trait, structs.replace(query, text=changed)

    def _trait_of_a_word(self, query: Query, difference: Difference) -> Trait | None:
        """One plain word has nothing to leave out. Its trait is how it stands in a row that only one side finds.

        Another of the row's words must bear that out, or the row may be lost whatever is typed.
        """
        word = query.text
        rows = {row: self._words_of(row) for row in difference.rows if row in self._trials.index.row_of}
        if not rows:
            return None
        row = max(rows, key=lambda row: any(word in words for words in rows[row].values()))
        texts = rows[row]
        everywhere = [own for words in texts.values() for own in words]

        def differs_on(others: Iterable[str]) -> bool | None:
            other = next(iter(self._trials.by_rarity(own for own in others if own != word and len(own) > 2)), None)
            found = other and self._difference(structs.replace(query, text=other))
            return None if other is None else bool(found and row in found.rows)

        if holding := [name for name, words in texts.items() if word in words]:
            elsewhere = {own for name, words in texts.items() if name != holding[0] for own in words}
            is_of_a_column = len(holding) == 1 and differs_on(elsewhere) is False
            alone = (own for own in texts[holding[0]] if own not in elsewhere)
            return Trait("column", holding[0]) if is_of_a_column and differs_on(alone) is not False else Trait("word")
        longer = (Respelling(own, "stemming") for own in everywhere if own.startswith(word))
        near = respelling(word, everywhere) or next(longer, None)
        if differs_on([near.own] if near else everywhere):
            return None
        return Trait("spelling", near.difference) if near else Trait("synonym")

    def _words_of(self, row: str) -> dict[str, list[str]]:
        return {name: [lower(word) for word in terms(text)] for name, text in self._trials.texts_of(row).items()}

    def _difference(self, query: Query) -> Difference | None:
        answer, depth = self._trials.experiments.ask_deeply(query)
        return self._oracle(query.k, structs.replace(query, k=depth), answer) if answer.control else None

    def _is_answered(self, query: Query) -> bool:
        """A parameter that cannot be left off is no trait."""
        control = self._trials.experiments.ask_deeply(query).answer.control
        return control is not None and control.whole

    def _cause_of_rows(self, query: Query, rows: Sequence[str]) -> Account | None:
        """A leak, or a row that is not indexed, accounts for a case that differs in no other row."""
        for account in self._ledger.accounts if rows else ():
            kind, known = kind_of(account.finding), set(account.finding.ids)
            others = [Hit(row) for row in rows if row not in known]
            if kind.forbidden and account.undo:  # a rule also knows the rows that it did not happen to meet
                others = list(account.undo(query, others))
            if (kind.forbidden or kind.of_rows) and not others:
                return account
        return None

    def _leak_into(self, query: Query) -> Account | None:
        """Rows that leak into an answer are counted in its total and its facets, even if they stand below the page."""
        hits = self._trials.experiments.ask_deeply(query).answer.hits
        leaks = (one for one in self._ledger.accounts if not one.finding.data.get("control_too"))
        kept = ((one, one.undo(query, hits)) for one in leaks if one.undo and kind_of(one.finding).forbidden)
        return next((leak for leak, allowed in kept if len(allowed) < len(hits)), None)

    def _known_cause(self, trait: Trait, how: str) -> Account | None:
        if how == "error":
            return self._ledger.of_kind("query-error")
        names = {"spelling": bridged_by(trait.value), "column": [f"field:{trait.value}", "long-texts"]}.get(trait.by)
        for account in self._ledger.accounts:
            kind, data = account.finding.kind, account.finding.data
            if kind == "capability-gained" and (how != "gained" or trait.by == "word"):
                continue
            if data.get("capability") in (names or _CAPABILITIES.get(trait.by, ())):
                return account
            if kind in _OF_QUERIES and _is_of(trait, data):
                return account
            if kind in _RULES.get(trait.by, ()) and (not trait.value or trait.value in data.get("parameters", ())):
                return account
        return None


def _is_of(trait: Trait, data: Mapping[str, Any]) -> bool:
    """Returns whether a finding about queries names this trait. One that loses rows by it may also gain others."""
    if trait.by == "spelling":
        return data.get("difference") == trait.value or (data["by"], data.get("value")) == trait
    same = {"synonym": ("synonym", "extra-word"), "word": ("word", "own-word")}.get(trait.by, (trait.by,))
    return data["by"] in same and data.get("value", trait.value) == trait.value


def _finding(
    trait: Trait, how: str, examples: Sequence[Least], cases: int, names: tuple[str, str], titles: Titles
) -> Finding:
    examples = sorted(examples, key=lambda least: len(least.query.text))
    words = listed(dict.fromkeys(quoted(least.query.text, 30) for least in examples), 6)
    characters = list(dict.fromkeys(least.trait.value for least in examples if least.trait))
    message = f"{_sentence(trait, how, characters, *names)}, in {count(cases, 'case')}: {words}."
    if trait.by == "words" and how in ("lost", "gained"):
        message += f" That is what an operator of {'AND' if how == 'lost' else 'OR'} would do."
    data = {"by": trait.by, "value": trait.value, "how": how, "cases": cases}
    data |= {"characters": characters} if trait.by == "character" else {}
    ids = list(dict.fromkeys(row for least in examples for row in least.difference.rows))
    return Finding("differs-with", message, ids, [_example(least, titles) for least in examples[:3]], data)


def _sentence(trait: Trait, how: str, characters: Sequence[str], target: str, control: str) -> str:
    finder, other = (target, control) if how == "gained" else (control, target)
    by_a_word = {
        "spelling": f"a word that differs from the row's by {DIFFERENCES.get(trait.value)}",
        "synonym": "a word that the row lacks, as a synonym does",
        "column": f"a word of the field `{trait.value}` alone",
    }
    if trait.by in by_a_word:
        return f"{finder} finds rows by {by_a_word[trait.by]}, and {other} does not"
    when = {
        "page": "on later pages",
        "parameter": f"with the parameter `{trait.value}`",
        "quotes": "on a phrase in quotes",
        "character": "on queries with "
        + listed(map(character_name, characters if trait.by == "character" else ()), 6, " or "),
        "capitals": "on queries with capitals",
        "accents": "on words with accents",
        "words": "on queries of several words",
    }
    what = {
        "error": f"{target} fails",
        "lost": f"{target} loses rows",
        "gained": f"{target} finds more rows",
        "order": "the order is another",
        "reply": "the counts or fields are others",
    }
    return f"The two differ only {when[trait.by]}, where {what[how]}"


def _example(least: Least, titles: Titles) -> str:
    how, rows = least.difference
    named = f": {titles.label(rows[0])} is {how}" if rows and how != "reply" else ""
    agreeing = f", and {quoted_query(least.without)} does not" if least.without else ""
    return f"{quoted_query(least.query)} differs{agreeing}{named}"
