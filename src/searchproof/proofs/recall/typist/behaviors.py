"""The ways in which a generated attack is messy. A new one is a function, or a language's rules, and one entry.

Each takes the words so far and gives them changed; it gives them as they were if it does not apply.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from searchproof.core.chance import Dice
from searchproof.core.words import graphemes, is_unspaced
from searchproof.proofs.recall.typist.keyboard import slip
from searchproof.proofs.recall.typist.language import Language
from searchproof.proofs.recall.typist.rules import respell
from searchproof.proofs.recall.typist.tokens import joined
from searchproof.proofs.recall.typist.voice import misheard, regapped

_EMOJI = ("🙏", "🙏🙏", "❤️", "✨", "😊", "🌸", "😭", "🤔", "🔥", "💯", "👍🏽", "🕊️", "🧘‍♀️", "🥺")
_OUTBURSTS = ("!!", "!!!", "??", "...", "?!", ",,")
_CLUSTERS_PER_SLIP = 8


@dataclass(frozen=True)
class Typist:
    dice: Dice
    language: Language
    other_script: Sequence[str]  # the same words, from an index field in another script


Behavior = Callable[[list[str], Typist], list[str]]


def _by_rules(name: str) -> Behavior:
    def behavior(typed: list[str], typist: Typist) -> list[str]:
        plain, _ = respell(typist.language.plain, typed, typist.dice)
        now, used = respell(typist.language.rules.get(name, ()), plain, typist.dice)
        return now if used else typed

    return behavior


def _bilingual(typed: list[str], typist: Typist) -> list[str]:
    """It starts in one script and ends in the other."""
    first, second = typist.dice.shuffled([typed, list(typist.other_script)])
    if min(len(first), len(second)) < 2:
        return typed
    cut = 1 + typist.dice.below(len(first) - 1)
    return first[:cut] + second[min(len(second) - 1, round(cut * len(second) / len(first))) :]


def _grammar(typed: list[str], typist: Typist) -> list[str]:
    """Today's endings and particles, and often two phrases in the other order."""
    now, dice = _by_rules("grammar")(typed, typist), typist.dice
    if len(now) < 4 or (now != typed and dice.random() < 0.5):
        return now
    cut = len(now) // 2 if is_unspaced(now[0]) else 2 + dice.below(len(now) - 3)
    return now[cut:] + now[:cut]


def _voice_to_text(typed: list[str], typist: Typist) -> list[str]:
    language, dice = typist.language, typist.dice
    if language.heard:
        return misheard(typed, language.heard, dice)
    if "voice-to-text" in language.rules:
        return regapped(_by_rules("voice-to-text")(typed, typist), dice)
    # With only the sound to go on, a recogniser errs as a typist does, twice over.
    by_ear = _by_rules("sound-alike")
    return regapped(by_ear(by_ear(typed, typist), typist), dice) if "sound-alike" in language.rules else typed


def _keyboard_smash(typed: list[str], typist: Typist) -> list[str]:
    times = max(2, len(graphemes("".join(typed))) // _CLUSTERS_PER_SLIP)
    return slip(typed, times, typist.dice, only_neighbours=True)


def _keyboard_smash_nospace(typed: list[str], typist: Typist) -> list[str]:
    smashed = _keyboard_smash(typed, typist)
    return ["".join(smashed)] if len(typed) > 1 and joined(smashed) != joined(typed) else typed


def _honorific(typed: list[str], typist: Typist) -> list[str]:
    language, dice = typist.language, typist.dice
    if not language.before:
        return typed
    how = dice.random()
    return [dice.choice(language.before)] * (how < 0.75) + typed + [dice.choice(language.after)] * (how > 0.4)


def _emoji(typed: list[str], typist: Typist) -> list[str]:
    now, dice = list(typed), typist.dice
    shouted, punctuated = dice.below(len(now)), dice.below(len(now))
    now[shouted] = now[shouted].upper()
    now[punctuated] += dice.choice(_OUTBURSTS)
    for _ in range(1 + dice.below(3)):
        n = dice.below(len(now) + 1)
        if n and dice.random() < 0.3:
            now[n - 1] += dice.choice(_EMOJI)
        else:
            now.insert(n, dice.choice(_EMOJI))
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
    "typo": lambda typed, typist: slip(typed, 1, typist.dice),
    "keyboard-smash": _keyboard_smash,
    "keyboard-smash-nospace": _keyboard_smash_nospace,
    "emoji": _emoji,
    "honorific": _honorific,
}
GARBLING = {"substitution", "voice-to-text"}  # these replace whole words, so they need a few to work on
