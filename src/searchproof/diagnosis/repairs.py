"""Shrinks a failing query's trouble to the least change that makes it pass.

Many edits are tried at once, and if the case then passes, each is taken back in turn. So a query with no such repair
costs three or four tries. For example, "OpenSSH-server tool" may pass as "openssh server tool"; it still does as
"OpenSSH server tool", and the hyphen is what is left.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import structs

from searchproof.core.fields import members
from searchproof.core.filters import matches
from searchproof.core.search import Query
from searchproof.core.words import lower, symbols_in, terms, words
from searchproof.diagnosis.cases import FailingCase
from searchproof.diagnosis.spelling import in_the_case_of, respelling
from searchproof.diagnosis.trials import Trials

_MOST_WORDS = 24  # of a query, which bounds the tries; any further ones are left out together
_KEPT_WORDS = 3  # the rarest of a query, each of which is tried alone


class Trait(NamedTuple):
    """What an edit takes out of a query. Minimal examples that share one have one cause."""

    by: Literal["parameter", "character", "capitals", "spelling", "extra-word", "own-word"]
    value: str = ""  # the parameter, the character, or how the spelling differs

    @property
    def is_neutral(self) -> bool:
        return self.by in ("character", "capitals")


class Edit(NamedTuple):
    trait: Trait
    place: int | None = None  # of the word that it replaces
    instead: object = ""  # the word or the parameter's value; nothing leaves it out


class Repair(NamedTuple):
    failing: Query
    edits: list[Edit]

    @property
    def passing(self) -> Query:
        return _edited(self.failing, self.edits)

    @property
    def traits(self) -> list[Trait]:
        return list(dict.fromkeys(edit.trait for edit in self.edits))

    @property
    def is_neutral(self) -> bool:
        return all(trait.is_neutral for trait in self.traits)

    def words_of(self, trait: Trait | None = None) -> list[str]:
        """Returns the words, as they were typed, that the edits change."""
        typed, edits = _typed(self.failing), [edit for edit in self.edits if trait in (None, edit.trait)]
        if places := sorted(edit.place for edit in edits if edit.place is not None):
            return [typed[place] for place in places]
        return [word for word in typed if _edited_word(word, edits) != word]


def least_repair(trials: Trials, case: FailingCase, *, may_drop: bool, may_respell: bool = True) -> Repair | None:
    """Returns None if no edit makes the case pass.

    To respell a word as the row has it, or to leave out what the row lacks, would lift a row that was only ranked low,
    so those edits need `may_respell`. To leave out parameters or the row's own words needs `may_drop`.
    """

    def helps(edits: Sequence[Edit]) -> bool:
        query = _edited(case.query, edits)
        return query != case.query and bool(query.text or query.params) and trials.passes(case, query)

    edits = next(filter(helps, _attempts(trials, case, may_drop, may_respell)), None)
    return Repair(case.query, _shrunk(edits, helps)) if edits else None


def unmatched_word(trials: Trials, case: FailingCase) -> Repair | None:
    """One of the row's words, typed alone, has nothing to leave out. So it is put before another that finds the row.

    If the row is then lost, the word does not match it. A word that is only ignored would have done no harm.
    """
    held = {word for text in trials.texts_of(case.rows[0]).values() for word in words(text)}
    typed = words(case.query.text)
    other = next((word for word in trials.plain_words(case.rows[0]) if word not in typed), None)
    if len(_typed(case.query)) > 1 or not typed or not held.issuperset(typed) or other is None:
        return None
    repair = Repair(structs.replace(case.query, text=f"{case.query.text} {other}"), [Edit(Trait("own-word"), 0)])
    return repair if trials.passes(case, repair.passing) and not trials.passes(case, repair.failing) else None


def narrowed(trials: Trials, case: FailingCase, repair: Repair) -> Repair:
    """Narrows edits of the whole query to the words that need them, if not all do. It costs a try for each word."""
    if not repair.is_neutral:
        return repair
    changed = {n: new for n, word in enumerate(_typed(case.query)) if (new := _edited_word(word, repair.edits)) != word}
    each = [Edit(repair.traits[0], n, new) for n, new in changed.items()]
    needed = _shrunk(each, lambda edits: trials.passes(case, _edited(case.query, edits)))
    return Repair(case.query, needed) if len(needed) < len(each) else repair


def neutral_edits(query: Query) -> list[Edit]:
    """Returns the edits that say nothing of which row is meant: a space for each symbol, and lower case."""
    edits = [Edit(Trait("character", symbol)) for symbol in symbols_in(query.text)]
    return edits + [Edit(Trait("capitals"))] * (lower(query.text) != query.text)


def _attempts(trials: Trials, case: FailingCase, may_drop: bool, may_respell: bool) -> Iterator[list[Edit]]:
    """Yields ever larger sets of edits. In each, the larger edits come first, since those are taken back first."""
    query, typed, neutral = case.query, _typed(case.query), neutral_edits(case.query)
    if may_drop and query.params:
        yield _own_values(query.params, trials.index.cells_of(case.rows[0]) if case.rows else {})
        yield from ([Edit(Trait("parameter", name))] for name in query.params)
    yield neutral

    texts = list(trials.texts_of(case.rows[0]).values()) if case.rows and not case.erred else []
    held = {word for text in texts for word in words(text)}
    foreign = [n for n, word in enumerate(typed) if texts and not held.issuperset(words(word))]
    extra = [Edit(Trait("extra-word"), n) for n in foreign]
    if may_respell and texts:
        row_words = [word for text in texts for word in (*text.split(), *terms(text))]
        nearest = {n: near for n, word in enumerate(typed) if (near := respelling(word, row_words))}
        respelt = [Edit(Trait("spelling", near.difference), n, near.own) for n, near in nearest.items()]
        yield [Edit(Trait("spelling", "case"), n, in_the_case_of(near.own, typed[n])) for n, near in nearest.items()]
        yield respelt
        yield [edit for edit in extra if edit.place not in nearest] + respelt
        yield extra
    if may_drop:
        own = [n for n in range(len(typed)) if n not in foreign]
        yield from ([Edit(Trait("own-word"), n)] for n in own)
        for word in trials.by_rarity(typed[n] for n in own)[:_KEPT_WORDS]:
            yield [*(Edit(Trait("own-word"), n) for n in own if typed[n] != word), *extra, *neutral]


def _own_values(params: Mapping[str, object], cells: Mapping[str, object]) -> list[Edit]:
    """Gives each parameter that names one of the row's columns the row's own value."""
    own = {name: held[0] for name in params if (held := members(cells.get(name))) and held[0] != ""}
    differing = (name for name in own if not matches(cells[name], params[name], any_case=True))
    return [Edit(Trait("parameter", name), instead=own[name]) for name in differing]


def _shrunk(edits: Sequence[Edit], helps: Callable[[Sequence[Edit]], bool]) -> list[Edit]:
    needed = list(edits)
    for edit in edits:
        fewer = [other for other in needed if other is not edit]
        if fewer and helps(fewer):
            needed = fewer
    return needed


def _typed(query: Query) -> list[str]:
    return query.text.split(maxsplit=_MOST_WORDS)


def _edited_word(word: str, edits: Sequence[Edit]) -> str:
    return _edited(Query(word), edits).text


def _edited(query: Query, edits: Sequence[Edit]) -> Query:
    text, params = query.text, dict(query.params or {})
    if replaced := {edit.place: str(edit.instead) for edit in edits if edit.place is not None}:
        text = " ".join(filter(None, (replaced.get(n, word) for n, word in enumerate(_typed(query)))))
    for (by, value), _, instead in (edit for edit in edits if edit.place is None):
        if by == "character":
            text = " ".join(text.replace(value, " ").split())
        elif by == "capitals":
            text = lower(text)
        elif by == "parameter":
            params = {name: own for name, own in (params | {value: instead}).items() if name != value or own != ""}
    return structs.replace(query, text=text, params=params or None)
