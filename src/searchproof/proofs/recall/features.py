"""Things in a case's text that an analyser can get wrong."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from searchproof.core.characters import CLASSES, script_of
from searchproof.core.words import words
from searchproof.proofs.recall.cases import Case


class Feature(NamedTuple):
    """Among features that explain the misses equally well, the one that sorts first is named."""

    order: int
    kind: Literal["class", "rule", "character", "word", "replaced"]
    value: str

    def test(self) -> Callable[[Case], bool]:
        value = self.value
        if self.kind == "rule":
            return lambda case: value in case.rules
        if self.kind == "word":
            return lambda case: value in words(case.query)
        if self.kind == "replaced":
            return lambda case: value in _replaced(case)
        if self.kind == "character":
            return lambda case: value in _both(case)
        if value in CLASSES:
            search = CLASSES[value].search
            return lambda case: search(_both(case)) is not None
        return lambda case: value in map(script_of, set(_both(case)))

    def phrases(self) -> tuple[str, str]:
        """What is said of one case, and of several."""
        if self.kind == "rule":
            return f'was changed by the rule "{self.value}"', f'were changed by the rule "{self.value}"'
        if self.kind == "replaced":
            return f'was typed without its word "{self.value}"', f'were typed without their word "{self.value}"'
        what = self.value if self.kind == "class" else f'the {self.kind} "{self.value}"'
        if self.kind == "character":
            what += f" (U+{ord(self.value):04X})"
        return f"contains {what}", f"contain {what}"


def features_of(case: Case) -> set[Feature]:
    text = _both(case)
    characters = set(text)
    found = {Feature(order, "class", name) for order, (name, each) in enumerate(CLASSES.items()) if each.search(text)}
    found |= {Feature(2, "class", script) for script in set(map(script_of, characters)) if script}
    found |= {Feature(20, "rule", rule) for rule in case.rules}
    found |= {Feature(21, "word", word) for word in words(case.query)}
    found |= {Feature(22, "replaced", word) for word in _replaced(case)}
    return found | {Feature(23, "character", each) for each in characters if not each.isspace()}


def _both(case: Case) -> str:
    """A fault may lie in how the query is read, or in how the row was indexed."""
    return case.query if case.text in (None, case.query) else f"{case.query} {case.text}"


def _replaced(case: Case) -> set[str]:
    return set() if case.text in (None, case.query) else set(words(case.text or "")) - set(words(case.query))
