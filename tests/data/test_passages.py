"""Coverage and Density from the text alone, against those from the published offsets."""

import json
from functools import cache

import numpy as np
import pytest

import searchproof
from tests.support.passages import FRAMES, by_offsets, chunked, figures, finding, framed, lexical

pytestmark = pytest.mark.data


@pytest.mark.parametrize("context", [None, 1500])
@pytest.mark.parametrize(("size", "overlap"), [(100, 0), (200, 50), (500, 0), (500, 250), (1000, 200), (2000, 0)])
def test_the_text_alone_gives_the_figures_that_offsets_do(data, size, overlap, context):
    folder = data / "passages"
    docs = {path.name: path.read_bytes().decode() for path in sorted(folder.glob("docs/*"))}
    search = lexical(chunked(size, overlap, docs))
    questions = map(json.loads, (folder / "questions.jsonl").read_bytes().splitlines())
    truth = [by_offsets(search(one["question"], 5), one["source"], one["offsets"], context) for one in questions]
    report = searchproof.evaluate(
        questions=folder / "questions.jsonl",
        corpus=folder / "docs",
        target=lambda query, k: [{"text": hit["text"]} for hit in search(query, k)],
        measures=["Coverage@5", "Density@5"],
        context_chars=context,
    )
    errors = list(figures(report).values()) - np.mean(truth, axis=0)
    print(size, overlap, context, errors.round(4))
    assert abs(errors).max() < 0.01
    assert not finding(report, "answer-in-no-document")


@pytest.mark.parametrize("size", [200, 500])
def test_no_frame_or_typography_changes_coverage(data, size):
    folder = data / "passages"
    docs = {path.name: path.read_bytes().decode() for path in sorted(folder.glob("docs/*"))}
    search = cache(lexical(chunked(size, 0, docs)))
    plain, *changed = (
        figures(searchproof.evaluate(questions=folder / "questions.jsonl", target=target, measures="Coverage@5"))
        for target in [search, *(framed(search, frame) for frame in FRAMES)]
    )
    errors = [one["Coverage@5"] - plain["Coverage@5"] for one in changed]
    print(size, dict(zip(FRAMES, np.round(errors, 4).tolist(), strict=True)))
    assert np.abs(errors).max() < 0.01
