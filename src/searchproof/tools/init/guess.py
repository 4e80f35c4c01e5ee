"""Something that `init` decided by itself, and that the user should check."""

from typing import NamedTuple, TypeAlias


class Guess(NamedTuple):
    value: object
    sentence: str


Guesses: TypeAlias = dict[str, Guess]  # by what was guessed, so that a better guess replaces an earlier one


def field_guess(ours: str, theirs: str) -> Guesses:
    return {f"fields.{ours}": Guess(theirs, f'A hit\'s {ours} is its "{theirs}".')}
