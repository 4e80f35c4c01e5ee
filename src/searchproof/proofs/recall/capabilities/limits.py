"""Finds how much of a text is indexed, and how much of a query is read. Each limit is found by bisection."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import median_low
from typing import Any

from searchproof.analysis.corpus import Wanted
from searchproof.analysis.vocabulary import SampledRow
from searchproof.core.search import Query
from searchproof.core.words import STEM, lower
from searchproof.diagnosis.embedding import peak_length
from searchproof.diagnosis.trials import UNKNOWN_WORDS
from searchproof.proofs.recall.capabilities.measure import Measured, PairClient, signature
from searchproof.proofs.recall.capabilities.pairs import PAIRS, RARE, SENTENCE, Pair, PairMaker

LONG_QUERY = 48  # words
_LONG_TEXT = 16
_QUERIES = 15
_BISECTED, _FEWEST_BISECTED = 7, 3
_STRAY = 0.25  # of the words past a limit may be found all the same
_LONGEST_QUERY = 520


def long_texts(maker: PairMaker, client: PairClient, searched: Collection[str]) -> Measured:
    """The control is the start of a row's text. The variant is a word from the end of its longest `searched` column."""
    sizes = {name: max(len(row.terms.get(name, ())) for row in maker.rows) for name in {*searched, maker.text_field}}
    name = max(sorted(sizes), key=sizes.__getitem__)
    longest = sorted(maker.rows, key=lambda row: -len(row.terms.get(name, ())))[: 5 * PAIRS]
    sharing = defaultdict[str | None, set[str]](set)  # products may share a description, and then any of them counts
    for row in maker.rows if name != maker.text_field else ():
        sharing[row.texts.get(name)].add(maker.id_of(row))
    each = (_ladder(maker, row, name, sharing.get(row.texts.get(name))) for row in longest)
    ladders = list({ladder[-1].variant: ladder for ladder in each if ladder}.values())[:PAIRS]
    measured = client.measure([ladder[-1] for ladder in ladders])
    failing = [ladder for ladder in ladders if ladder[-1] in measured.failing]
    if len(failing) >= _FEWEST_BISECTED:
        limit, bisected = None, failing[:_BISECTED]
        if maker.style.sentences:
            words = {maker.id_of(row): row.texts.get(name, "").split() for row in longest}
            limit = _peak(client, [(ladder[-1], words[str(ladder[-1].wanted.row)]) for ladder in bisected])
        limit = limit or _limit(client, bisected)
        beyond = [ladder[-1] in measured.working for ladder in ladders if ladder[-1].place > (limit or 0)]
        measured.limit = limit if sum(beyond) <= _STRAY * len(beyond) else None
    return measured


def _ladder(maker: PairMaker, row: SampledRow, name: str, alike: set[str] | None) -> list[Pair]:
    """Returns a pair for each rare word that the row has not had before, in their order."""
    words = row.terms.get(name, ())
    seen = {lower(word)[:STEM] for other, own in row.terms.items() if other != name for word in own}
    places = []
    for place, word in enumerate(words):
        if (
            lower(word)[:STEM] not in seen
            and len(word) > 2
            and (maker.style.sentences or maker.vocabulary.holders(word) <= RARE)
        ):
            places.append(place)
        seen.add(lower(word)[:STEM])
    if len(words) < _LONG_TEXT or not places or places[-1] < 0.75 * len(words):
        return []
    k = 1 if maker.style.sentences else 10  # any sentence of a text is near it in meaning
    wanted = Wanted("", maker.id_of(row), maker.corpus.texts[row.number])
    control = " ".join(maker.typed(word) for word in maker.own(row)[:SENTENCE])
    pair = partial(Pair, control, wanted=wanted, params=maker.params_of(row), only=alike, k=k)
    return [pair(" ".join(maker.sentence(words, place)[0]), place=place + 1) for place in places]


def _limit(client: PairClient, ladders: Sequence[list[Pair]]) -> int | None:
    """Each ladder brackets the limit, between its last word that is found and its first that is not."""
    brackets = []
    for ladder in ladders:
        step = bisect_left(ladder, True, key=lambda pair: not client.finds([pair], control=False)[0])
        if step < len(ladder) - 1:  # one word alone may be a stop word
            brackets.append((ladder[step - 1].place if step else 0, ladder[step].place))
    found, missed = [low for low, _ in brackets if low], [high for _, high in brackets]
    if len(found) < _FEWEST_BISECTED:
        return None
    return max(found) if max(found) < min(missed) else median_low(found)


def _peak(client: PairClient, texts: Sequence[tuple[Pair, list[str]]]) -> int | None:
    """Returns the number of words after which these texts' own scores stop rising."""

    def score(pair: Pair, words: list[str], size: int) -> float | None:
        [answer] = client.ask([Query(" ".join(words[:size]), 10, pair.params)])
        return next((hit.score for hit in answer.hits if hit.id == pair.wanted.row), None)

    peaks = [
        peak_length(partial(score, pair, words), len(words))
        for pair, words in texts
        if score(pair, words, 2 * SENTENCE) is not None
    ]
    return median_low(peaks) if len(peaks) >= _FEWEST_BISECTED else None


def long_queries(maker: PairMaker, client: PairClient) -> Measured:
    """A row's rarest word is put after many others. It counts if the answer is not the same without it.

    The others are words that no row has. An engine that wants every word finds nothing for those, and is given one of
    the row's common words instead, over and over. If that word is enough to single the row out, the last word is one
    that no row has.
    """
    pairs = maker.controls()[: 2 * _QUERIES]
    found = [pair for pair, is_found in zip(pairs, client.finds(pairs, control=True), strict=True) if is_found]
    rows = {maker.id_of(row): row for row in maker.rows}
    measured, ignored = Measured(len(pairs)), []
    for pair in found[:_QUERIES]:
        start = maker.own(rows[str(pair.wanted.row)])[:SENTENCE]
        common = [maker.typed(word) for word in maker.by_rarity(start) if len(word) > STEM][-1:] * LONG_QUERY
        trials = [(pair, UNKNOWN_WORDS), (pair, common), (replace(pair, control=UNKNOWN_WORDS[0]), common)]
        last, filler = next((trial for trial in trials if trial[1] and _can_tell(client, *trial)), (pair, []))
        counts = filler and _counts(client, last, filler)
        if filler and counts is None:
            measured.unknown += 1
        elif filler:
            long = replace(pair, variant=" ".join([*filler, last.control]), is_compared=True)
            (measured.working if counts else measured.failing).append(long)
            if not counts:
                ignored.append((last, filler, common[:1]))
    if len(ignored) >= max(_FEWEST_BISECTED, measured.pairs / 2):
        measured.limit = median_low(_in_real_words(client, *trial) for trial in ignored[:_FEWEST_BISECTED])
        if measured.limit > LONG_QUERY:
            measured.working, measured.failing = measured.working + measured.failing, []
        measured.failing = [_just_too_long(pair, measured.limit) for pair in measured.failing]
    return measured


def _just_too_long(pair: Pair, limit: int) -> Pair:
    *filler, last = pair.variant.split()
    return replace(pair, variant=" ".join([*filler[: limit + 1], last]))


def _can_tell(client: PairClient, pair: Pair, filler: Sequence[str]) -> bool:
    """Returns whether these words are fit to show where a query is cut.

    The control must count after one of them. And if it does not after all of them, it must before them: an engine that
    wants a share of the words to match gives up on such a query wherever the control stands.
    """
    if not _counts(client, pair, filler[:1]):
        return False
    return _counts(client, pair, filler) is not False or bool(_counts(client, pair, filler, at_the_start=True))


def _in_real_words(client: PairClient, pair: Pair, filler: Sequence[str], common: list[str]) -> int:
    """A model reads a made-up word as several pieces, so its limit is measured again with a real one."""
    if common and filler is UNKNOWN_WORDS and _counts(client, pair, common * LONG_QUERY):
        longest = common * _LONGEST_QUERY
        if _counts(client, pair, longest) is False:
            return _query_limit(client, pair, longest)
    return _query_limit(client, pair, filler)


def answers_anything(client: PairClient, params: Mapping[str, Any] | None) -> bool:
    """Returns whether words that no row has get a full page, as they do from a dense retriever."""
    [answer] = client.ask([Query(" ".join(UNKNOWN_WORDS[:2]), 10, params)])
    return len({hit.score for hit in answer.hits}) == 10


def _query_limit(client: PairClient, pair: Pair, filler: Sequence[str]) -> int:
    """Returns the fewest words after which the control no longer counts."""
    return bisect_left(range(len(filler)), True, 1, key=lambda size: not _counts(client, pair, filler[:size]))


def _counts(client: PairClient, pair: Pair, filler: Sequence[str], *, at_the_start: bool = False) -> bool | None:
    """Returns whether the control changes the answer when it comes after these words, or None after an outage."""
    with_it = [pair.control, *filler] if at_the_start else [*filler, pair.control]
    without, longer = client.ask([Query(" ".join(words), 10, pair.params) for words in (filler, with_it)])
    if any(answer.trouble and not answer.trouble.is_a_refusal for answer in (without, longer)):
        return None
    return longer.whole and signature(without) != signature(longer)
