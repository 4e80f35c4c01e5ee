"""Users' code that raises what is no ordinary exception."""

import json
from collections import Counter
from pathlib import Path

import pytest

import searchproof
from searchproof.api.execute import prepare
from searchproof.core.imports import load_function
from searchproof.core.search import Query
from searchproof.proofs.contract.endpoints.callers import function_call
from searchproof.runner.closed_loop import send_all
from searchproof.runner.open_loop.job import Load, Schedule
from searchproof.runner.workers.opening import open_workers
from searchproof.targets.options import Limits
from searchproof.targets.spec import target_spec
from tests.support.files import write
from tests.targets.test_local import answers

APP = """
import asyncio
class Panic(BaseException): pass
def plain(q, k=1):
    if q != "ok": raise eval(q)
    return [q]
async def awaited(q, k=1): return plain(q)
async def in_task(q, k=1): return await asyncio.create_task(awaited(q))
wrapped = lambda q, k=1: awaited(q)
async def cancels_itself(q, k=1):
    if q != "ok": asyncio.current_task().cancel()
    await asyncio.sleep(0)
    return [q]
"""
CRASHES = [
    "Panic()",
    "asyncio.CancelledError()",
    "GeneratorExit()",
    "SystemExit(1)",
    "MemoryError()",
    "BaseExceptionGroup('several', [Panic()])",
]
FORMS = ["plain", "awaited", "in_task", "wrapped"]


@pytest.fixture(autouse=True)
def app(scratch_project):
    write("app.py", APP)


@pytest.mark.parametrize("form", [*FORMS, "cancels_itself"])
def test_a_crash_is_one_erred_case(form):
    *crashed, fine = answers(f"python:app:{form}", *CRASHES, "ok")
    assert [answer.failure.kind for answer in crashed] == ["crashed"] * len(CRASHES)
    assert fine.hits[0].id == "ok"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stop", ["KeyboardInterrupt()", "BaseExceptionGroup('several', [KeyboardInterrupt()])"])
def test_ctrl_c_still_stops_the_run(form, stop):
    with pytest.raises(KeyboardInterrupt):
        answers(f"python:app:{form}", stop)


def test_a_time_out_is_not_taken_for_a_crash():
    write("slow.py", "import asyncio\nasync def hang(q, k): await asyncio.sleep(60)\nwrapped = lambda q, k: hang(q, k)")
    for form in ("hang", "wrapped"):
        write("searchproof.toml", f'[targets.t]\nfunction = "slow:{form}"\ntimeout_s = 0.1')
        assert answers("t", "q")[0].failure.kind == "timeout"


@pytest.mark.parametrize("form", FORMS)
def test_a_crash_in_a_contract_call_is_no_answer(form):
    call = function_call(load_function(f"app:{form}", Path()), suite=None)
    cases = [json.dumps({"q": crash}).encode() for crash in CRASHES]
    outcomes = [outcome for _, outcome in send_all(call, cases, bytes, Limits(concurrency=1))]
    assert [(outcome.value, outcome.failure.kind) for outcome in outcomes] == [(None, "crashed")] * len(CRASHES)


@pytest.mark.parametrize("form", ["plain", "awaited"])
def test_a_crash_in_embed_is_one_erred_case(form):
    write("searchproof.toml", f'[targets.t]\nfunction = "app:plain"\nembed = "python:app:{form}"')
    assert {answer.failure.kind for answer in answers("t", *CRASHES)} == {"crashed"}


@pytest.mark.parametrize(("form", "count"), [("plain", 1), ("awaited", 1), ("wrapped", 2)])
def test_a_crash_under_load_is_one_erred_request(form, count):
    spec = target_spec(f"python:app:{form}", prepare("query", {}))
    with open_workers(count) as workers:
        samples = Load(spec, [Query(text) for text in [*CRASHES, "ok"]], Schedule(20, 7)).run_on(workers)
    failures = [samples.replies[place].failure for place in samples.reply]
    assert Counter(failure and failure.kind for failure in failures) == {"crashed": 6, None: 1}


@pytest.mark.parametrize("crash", CRASHES)
def test_a_crash_on_import_is_bad_input(crash):
    write("broken.py", f"{APP}\nraise {crash}")
    with pytest.raises(searchproof.InputError, match="could not be imported"):
        answers("python:broken:plain", "ok")
