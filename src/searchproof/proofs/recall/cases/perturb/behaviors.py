"""The ways in which a generated attack is messy. A new one is a function, or a language's rules, and one entry.

Each takes the words so far and gives them changed; it gives them as they were if it does not apply.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from searchproof.core.rng import SeededRng
from searchproof.core.words import graphemes, is_unspaced
from searchproof.proofs.recall.cases.perturb.keyboard import slip
from searchproof.proofs.recall.cases.perturb.language import Language
from searchproof.proofs.recall.cases.perturb.rules import respell
from searchproof.proofs.recall.cases.perturb.tokens import joined
from searchproof.proofs.recall.cases.perturb.voice import misheard, regapped

_EMOJI = ("🙏", "🙏🙏", "❤️", "✨", "😊", "🌸", "😭", "🤔", "🔥", "💯", "👍🏽", "🕊️", "🧘‍♀️", "🥺")
_OUTBURSTS = ("!!", "!!!", "??", "...", "?!", ",,")
_CLUSTERS_PER_SLIP = 8


@dataclass(frozen=True)
class Perturbation:
    rng: SeededRng
    language: Language
    other_script: Sequence[str]  # the same words, from an index field in another script


Behavior = Callable[[list[str], Perturbation], list[str]]


def _by_rules(name: str) -> Behavior:
    def behavior(typed: list[str], perturbation: Perturbation) -> list[str]:
        plain, _ = respell(perturbation.language.plain, typed, perturbation.rng)
        now, used = respell(perturbation.language.rules.get(name, ()), plain, perturbation.rng)
        return now if used else typed

    return behavior


def _bilingual(typed: list[str], perturbation: Perturbation) -> list[str]:
    """It starts in one script and ends in the other."""
    first, second = perturbation.rng.shuffled([typed, list(perturbation.other_script)])
    if min(len(first), len(second)) < 2:
        return typed
    cut = 1 + perturbation.rng.below(len(first) - 1)
    return first[:cut] + second[min(len(second) - 1, round(cut * len(second) / len(first))) :]


def _grammar(typed: list[str], perturbation: Perturbation) -> list[str]:
    """Today's endings and particles, and often two phrases in the other order."""
    now, rng = _by_rules("grammar")(typed, perturbation), perturbation.rng
    if len(now) < 4 or (now != typed and rng.random() < 0.5):
        return now
    cut = len(now) // 2 if is_unspaced(now[0]) else 2 + rng.below(len(now) - 3)
    return now[cut:] + now[:cut]


def _voice_to_text(typed: list[str], perturbation: Perturbation) -> list[str]:
    language, rng = perturbation.language, perturbation.rng
    if language.heard:
        return misheard(typed, language.heard, rng)
    if "voice-to-text" in language.rules:
        return regapped(_by_rules("voice-to-text")(typed, perturbation), rng)
    # With only the sound to go on, a recogniser errs as a typist does, twice over.
    by_ear = _by_rules("sound-alike")
    return (
        regapped(by_ear(by_ear(typed, perturbation), perturbation), rng) if "sound-alike" in language.rules else typed
    )


def _keyboard_smash(typed: list[str], perturbation: Perturbation) -> list[str]:
    times = max(2, len(graphemes("".join(typed))) // _CLUSTERS_PER_SLIP)
    return slip(typed, times, perturbation.rng, only_neighbours=True)


def _keyboard_smash_nospace(typed: list[str], perturbation: Perturbation) -> list[str]:
    smashed = _keyboard_smash(typed, perturbation)
    return ["".join(smashed)] if len(typed) > 1 and joined(smashed) != joined(typed) else typed


def _honorific(typed: list[str], perturbation: Perturbation) -> list[str]:
    language, rng = perturbation.language, perturbation.rng
    if not language.before:
        return typed
    how = rng.random()
    return [rng.choice(language.before)] * (how < 0.75) + typed + [rng.choice(language.after)] * (how > 0.4)


def _emoji(typed: list[str], perturbation: Perturbation) -> list[str]:
    now, rng = list(typed), perturbation.rng
    shouted, punctuated = rng.below(len(now)), rng.below(len(now))
    now[shouted] = now[shouted].upper()
    now[punctuated] += rng.choice(_OUTBURSTS)
    for _ in range(1 + rng.below(3)):
        n = rng.below(len(now) + 1)
        if n and rng.random() < 0.3:
            now[n - 1] += rng.choice(_EMOJI)
        else:
            now.insert(n, rng.choice(_EMOJI))
    return now


FRAGMENT = "fragment"  # chooses which words are typed, so it comes before any of these

# Stacked behaviours are applied in this order: what is remembered, how it is spelt, then how it is keyed in.
BEHAVIORS: dict[str, Behavior] = {
    "bilingual": _bilingual,
    "substitution": _by_rules("substitution"),
    "grammar": _grammar,
    "voice-to-text": _voice_to_text,
    "sound-alike": _by_rules("sound-alike"),
    "sms": _by_rules("sms"),
    "typo": lambda typed, perturbation: slip(typed, 1, perturbation.rng),
    "keyboard-smash": _keyboard_smash,
    "keyboard-smash-nospace": _keyboard_smash_nospace,
    "emoji": _emoji,
    "honorific": _honorific,
}
GARBLING = {"substitution", "voice-to-text"}  # these replace whole words, so they need a few to work on
