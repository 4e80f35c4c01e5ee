import pytest

from searchproof import InputError
from searchproof.core.search import Query
from searchproof.runner.search import ask
from tests.engines.helpers import ids, opened
from tests.support.files import write
from tests.support.web import web_server


def asked(model, body=None):
    write("model.py", model)

    def echo(seen):
        return {"results": [str(seen.json["v"])] + ["more"] * 5}

    with web_server(echo) as url, opened(url, body=body or {"v": "{vector}"}, embed="python:model:embed") as target:
        return ask(target, Query("abc", 2))


@pytest.mark.parametrize(
    "model",
    [
        "def embed(text): return [len(text), 1]",
        "async def embed(text): return (len(text), 1)",
        "import numpy\ndef embed(text): return numpy.array([[len(text), 1]])",
    ],
)
def test_the_vector_may_come_in_any_usual_form_and_the_hits_are_cut_to_k(model):
    assert ids(asked(model)) == ["[3.0, 1.0]", "more"]


def test_a_model_that_raises_fails_its_case():
    assert "ZeroDivisionError" in asked("def embed(text): return 1 / 0").failure.message


@pytest.mark.parametrize("given", ["None", "'abc'", "[]", "[1, float('nan')]", "[[1, 2], [3, 4]]"])
def test_what_is_no_vector_is_refused(given):
    with pytest.raises(InputError, match="not a vector"):
        asked(f"def embed(text): return {given}")


def test_embed_on_a_target_that_takes_no_vector_is_refused():
    with pytest.raises(InputError, match="does not search vectors"):
        asked("def embed(text): return [1, 2]", {"q": "{query}"})
