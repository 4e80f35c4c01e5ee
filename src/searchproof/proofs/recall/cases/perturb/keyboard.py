"""Makes keyboard typos. Each is one edit of one grapheme cluster, so a letter keeps its marks."""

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
    """Returns, for each letter, the letters on the keys that touch its key."""
    beside = {}
    for rows in _LAYOUTS.values():
        keys = {(y, x): key for y, row in enumerate(rows) for x, key in enumerate(row) if key != " "}
        for (y, x), key in keys.items():
            beside[key] = "".join(keys.get((y + down, x + right), "") for down, right in _BESIDE)
    return beside


def add_typos(typed: Sequence[str], times: int, rng: SeededRng, *, only_neighbours: bool = False) -> list[str]:
    """Returns the words with that many typos. No word gets a second one until every word has one."""
    changed = _join_unspaced(typed)
    eligible = [n for n, word in enumerate(changed) if not only_neighbours or any(map(neighbours().get, word))]
    if not eligible:
        return changed
    order = sorted(rng.shuffled(eligible), key=lambda n: len(changed[n]) < 3)  # short words are rarely mistyped
    seen = set(changed)
    for turn in range(times):
        n = order[turn % len(order)]
        attempts = (_with_typo(graphemes(changed[n]), rng, only_neighbours) for _ in range(8))
        changed[n] = next((word for word in attempts if word not in seen), changed[n])  # no typo undoes another
        seen.add(changed[n])
    return changed


def _join_unspaced(typed: Sequence[str]) -> list[str]:
    """Returns the words, with neighbouring characters of an unspaced script joined into one."""
    runs: list[str] = []
    for word in typed:
        if runs and is_unspaced(word) and is_unspaced(runs[-1]):
            runs[-1] += word
        else:
            runs.append(word)
    return runs


def _with_typo(clusters: list[str], rng: SeededRng, only_neighbours: bool) -> str:
    """Returns the word with a neighbouring key hit, or with one cluster dropped, swapped or doubled."""
    on_keyboard = [n for n, cluster in enumerate(clusters) if neighbours().get(cluster[0])]
    if on_keyboard and (only_neighbours or rng.random() < 0.5):
        n = rng.choice(on_keyboard)
        key = rng.choice(neighbours()[clusters[n][0]])
        # Mostly the wrong key is hit; sometimes both are.
        clusters[n] = key + clusters[n][1:] if rng.random() < 0.8 else clusters[n] + key
        return "".join(clusters)
    n, draw = rng.below(len(clusters)), rng.random()
    if draw < 0.4 and len(clusters) > 1:
        del clusters[n]
    elif draw < 0.8 and n + 1 < len(clusters):
        clusters[n], clusters[n + 1] = clusters[n + 1], clusters[n]
    else:
        clusters[n] *= 2
    return "".join(clusters)
