"""Every kind of judge. A new one is a file with a function from `Session` to `Marks`, and a line here."""

from dataclasses import dataclass

from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.imports import load_own
from searchproof.proofs.bakeoff.judges.session import Marks, Session


@dataclass(frozen=True)
class Kind:
    function: str
    form: str  # how it is written; a colon means that something must follow, and F is a file
    automatic: bool = False  # free to run again, as on the uncut lists
    model: bool = False

    @property
    def takes_file(self) -> bool:
        return self.form.endswith(":F")

    def judge(self, session: Session) -> Marks:
        marks: Marks = load_own(f"proofs.bakeoff.judges.{self.function}")(session)
        return marks


KINDS = {
    "expected": Kind("expected:judge", "expected", automatic=True),
    "human": Kind("human.server:judge", "human"),
    "file": Kind("file:judge", "file:F"),
    "qrels": Kind("qrels:judge", "qrels:F", automatic=True),
    "python": Kind("function:judge", "python:module:function", automatic=True),
    "openai": Kind("openai:judge", "openai:MODEL", model=True),
    "anthropic": Kind("anthropic:judge", "anthropic:MODEL", model=True),
}


def kind_of(judge: str) -> Kind:
    name, _, argument = judge.partition(":")
    if name not in KINDS:
        raise InputError(f'"{judge}" is not a judge.', did_you_mean(name, [kind.form for kind in KINDS.values()]))
    if ":" in KINDS[name].form and not argument:
        raise InputError(f'the judge "{judge}" is not whole.', f"Write it like {KINDS[name].form}.")
    return KINDS[name]
