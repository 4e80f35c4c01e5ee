"""A cross-encoder that runs here, and grades a text for a query from 0 to 1."""

import os
from collections.abc import Sequence
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.imports import import_extra
from searchproof.core.wording import count, one_line
from searchproof.runner.models.kept import KeptGrades
from searchproof.runner.progress import notice, tracked

_AT_ONCE = 128  # pairs, which the library sorts by length so that its batches need little padding


def cross_encoder_grades(name: str, pairs: Sequence[tuple[str, str]]) -> list[float]:
    """`name` is a model's on Hugging Face, or its folder. It is loaded only if some pair is new."""
    kept = KeptGrades(["cross-encoder", name])
    due = [pair for pair in dict.fromkeys(pairs) if kept.get(pair) is None]
    notice(f"cross-encoder:{name}: {count(len(due), 'hit')} to grade.", always=True)
    model, starts = _loaded(name) if due else None, range(0, len(due), _AT_ONCE)
    for start in tracked(starts, name, len(starts)):
        assert model is not None
        batch = due[start : start + _AT_ONCE]
        for pair, grade in zip(batch, model.predict(batch, show_progress_bar=False).tolist(), strict=True):
            kept.keep(pair, grade)
    return [kept.get(pair) or 0.0 for pair in pairs]


def _loaded(name: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    library, torch = (import_extra(module, "cross-encoder") for module in ("sentence_transformers", "torch"))
    try:
        model = library.CrossEncoder(name, activation_fn=torch.nn.Sigmoid())
    except (OSError, ValueError) as error:
        raise InputError(
            f"the cross-encoder {name} could not be loaded: {one_line(str(error), 200)}",
            "Name a model on Hugging Face, as in cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2, or its folder.",
        ) from None
    if model.config.num_labels != 1:
        raise InputError(f"{name} gives several labels, and no grade.", "Name a model that was trained to rerank.")
    return model
