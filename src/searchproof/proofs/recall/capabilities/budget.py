"""The capabilities under a budget. Each gets a first look, and only one whose pairs disagree gets more."""

from collections.abc import Mapping, Sequence

from searchproof.config.recall import CapabilitiesSettings
from searchproof.core.rng import SeededRng
from searchproof.files.synonyms import read_synonyms
from searchproof.proofs.recall.capabilities.measure import Measured, PairClient
from searchproof.proofs.recall.capabilities.pairs import PAIRS, Pair
from searchproof.proofs.recall.capabilities.report import is_told
from searchproof.runner.budget import Need, allowance

LIMITS = ("long-queries", "long-texts")
# If so many pairs all have one outcome, a change from the other is significant, and a loss of a third would have shown.
_AT_ONCE, _ENOUGH_TO_AGREE = 10, 8
_FOR_A_PAIR, _FOR_A_SYNONYM = 2.5, 4  # queries, with those that confirm a failure
_FOR_THE_STYLE, _FOR_THE_LIMITS = 50, 150
_USUAL_CAPABILITIES = 15  # that a corpus gives pairs for


def need(settings: CapabilitiesSettings) -> Need:
    synonyms = len(read_synonyms(settings.synonyms)) if settings.synonyms else 0
    most = _FOR_THE_STYLE + _FOR_THE_LIMITS + _FOR_A_PAIR * PAIRS * _USUAL_CAPABILITIES + _FOR_A_SYNONYM * synonyms
    least = _FOR_THE_STYLE + _FOR_A_PAIR * _AT_ONCE * max(2, len(settings.require))
    return Need(most, least, weight=2).times(2 if settings.control else 1)


def affordable(
    pairs: Mapping[str, list[Pair]], client: PairClient, settings: CapabilitiesSettings, turn: str
) -> dict[str, list[Pair]]:
    """Asks as many pairs as the allowance has room for, and returns those. The client keeps their answers.

    Pairs are taken in the order of their keys, so that a check asks those which the recording did. Where there is no
    room for every capability or synonym, the `turn` says which are left out.
    """
    own, sides = allowance(), client.session.sides
    names = sorted(pairs, key=lambda name: (name not in settings.require, SeededRng(turn, name).random()))
    left = {name: sorted(pairs[name], key=lambda pair: pair.key) for name in names if name not in LIMITS}
    left["synonyms"].sort(key=lambda pair: SeededRng(turn, pair.key).random())
    asked: dict[str, list[Pair]] = {name: [] for name in left if not left[name]}

    def look_at(name: str, keeping: float = 0) -> None:
        more, cost = left[name][:_AT_ONCE], _FOR_A_SYNONYM if name == "synonyms" else _FOR_A_PAIR
        if own.left - keeping < sides * cost * len(more) and (name in asked or name not in settings.require):
            left[name] = []
            if name in asked and name not in settings.require and not is_told(name, client.measure(asked[name])):
                del asked[name]  # with more room it might have been told, so the target is not in doubt for it
            return
        asked[name], left[name] = asked.get(name, []) + more, left[name][_AT_ONCE:]
        if _is_clear(client.measure(asked[name])) and name != "synonyms" and not settings.save_baseline:
            left[name] = []

    for name in names:
        if left.get(name):
            look_at(name)
    for_the_limits = sides * _FOR_THE_LIMITS
    if own.left < for_the_limits and set(LIMITS).isdisjoint(settings.require):
        for_the_limits = 0
    while any(left.values()):
        for name in filter(left.get, left):
            look_at(name, keeping=for_the_limits)
    limits: Sequence[str] = LIMITS if for_the_limits else ()
    return {name: asked.get(name, []) for name in pairs if name in asked or name in limits}


def _is_clear(measured: Measured) -> bool:
    return measured.pairs >= _ENOUGH_TO_AGREE and not (measured.working and measured.failing)
