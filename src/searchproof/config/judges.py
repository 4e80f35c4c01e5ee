"""Every kind of judge. A new one is a file in `proofs/bakeoff/judges/`, and a line here."""

from dataclasses import dataclass

from searchproof.core.errors import InputError, did_you_mean


@dataclass(frozen=True)
class JudgeKind:
    function: str  # from `Session` to `Marks`
    form: str  # how it is written; a colon means that something must follow, and F is a file
    automatic: bool = False  # free to run again, as on the uncut lists
    model: bool = False  # a language model, behind an API
    model_labelled: bool = False  # its scores are no person's, nor made from any


JUDGES = {
    "expected": JudgeKind("expected:judge", "expected", automatic=True),
    "human": JudgeKind("human:judge", "human"),
    "file": JudgeKind("file:judge", "file:F"),
    "qrels": JudgeKind("qrels:judge", "qrels:F", automatic=True),
    "python": JudgeKind("function:judge", "python:module:function", automatic=True, model_labelled=True),
    "cross-encoder": JudgeKind("cross_encoder:judge", "cross-encoder:MODEL", automatic=True, model_labelled=True),
    "openai": JudgeKind("model:judge", "openai:MODEL", model=True, model_labelled=True),
    "anthropic": JudgeKind("model:judge", "anthropic:MODEL", model=True, model_labelled=True),
}
FORMS = ", ".join(kind.form for kind in JUDGES.values())


def kind_of(judge: str) -> JudgeKind:
    name, _, argument = judge.partition(":")
    if name not in JUDGES:
        raise InputError(f'"{judge}" is not a judge.', did_you_mean(name, [kind.form for kind in JUDGES.values()]))
    if ":" in JUDGES[name].form and not argument:
        raise InputError(f'the judge "{judge}" needs something after its colon.', f"Write it like {JUDGES[name].form}.")
    return JUDGES[name]


def file_of(judge: str) -> tuple[str, str] | None:
    """Returns the kind and the path, if this judge reads a file."""
    name, _, path = judge.partition(":")
    return (name, path) if path and name in JUDGES and JUDGES[name].form.endswith(":F") else None
