"""Slips of the finger. Each is one edit of one grapheme cluster, so a letter keeps its marks."""

from collections.abc import Sequence
from functools import cache

from searchproof.core.rng import SeededRng
from searchproof.core.words import graphemes, is_unspaced

# The three rows of letter keys, from the left. A space stands for a key that gives a mark, or no letter.
_LAYOUTS = {
    "QWERTY": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "Russian": ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    "Greek": (" ςερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
    "Arabic": ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ"),
    "Gurmukhi InScript": ("     ਬਹਗਦਜਡ", "     ਪਰਕਤਚਟ", "  ਮਨਵਲਸ  ਯ"),
    "Gurmukhi InScript, shifted": ("ਔਐਆਈਊਭਙਘਧਝਢ", "ਓਏਅਇਉਫੜਖਥਛਠ", "   ਣ"),
    "Devanagari InScript": ("     बहगदजड", "     परकतचट", "  मनवलस  य"),
    "Devanagari InScript, shifted": ("औऐआईऊभङघधझढ", "ओएअइउफ खथछठ", "   ण  श"),
}
_BESIDE = ((0, -1), (0, 1), (0, -1), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0))  # sideways is twice as likely


@cache
def neighbours() -> dict[str, str]:
    """For each letter, the letters on the keys that touch its key."""
    beside = {}
    for rows in _LAYOUTS.values():
        keys = {(y, x): key for y, row in enumerate(rows) for x, key in enumerate(row) if key != " "}
        for (y, x), key in keys.items():
            beside[key] = "".join(keys.get((y + down, x + right), "") for down, right in _BESIDE)
    return beside


def slip(typed: Sequence[str], times: int, rng: SeededRng, *, only_neighbours: bool = False) -> list[str]:
    """That many slips, each in a word of its own while there are words enough."""
    now = _runs(typed)
    fit = [n for n, word in enumerate(now) if not only_neighbours or any(map(neighbours().get, word))]
    order = sorted(rng.shuffled(fit), key=lambda n: len(now[n]) < 3)  # short words are rarely mistyped
    seen = set(now)
    for turn in range(times if order else 0):
        n = order[turn % len(order)]
        attempts = (_slipped(graphemes(now[n]), rng, only_neighbours) for _ in range(8))
        now[n] = next((word for word in attempts if word not in seen), now[n])  # none undoes another
        seen.add(now[n])
    return now


def _runs(typed: Sequence[str]) -> list[str]:
    """The words, with neighbouring characters of an unspaced script taken as one."""
    runs: list[str] = []
    for word in typed:
        if runs and is_unspaced(word) and is_unspaced(runs[-1]):
            runs[-1] += word
        else:
            runs.append(word)
    return runs


def _slipped(clusters: list[str], rng: SeededRng, only_neighbours: bool) -> str:
    keyed = [n for n, cluster in enumerate(clusters) if neighbours().get(cluster[0])]
    if keyed and (only_neighbours or rng.random() < 0.5):
        n = rng.choice(keyed)
        key = rng.choice(neighbours()[clusters[n][0]])
        # Mostly the wrong key is hit; sometimes both are.
        clusters[n] = key + clusters[n][1:] if rng.random() < 0.8 else clusters[n] + key
        return "".join(clusters)
    n, how = rng.below(len(clusters)), rng.random()
    if how < 0.4 and len(clusters) > 1:
        del clusters[n]
    elif how < 0.8 and n + 1 < len(clusters):
        clusters[n], clusters[n + 1] = clusters[n + 1], clusters[n]
    else:
        clusters[n] *= 2
    return "".join(clusters)
