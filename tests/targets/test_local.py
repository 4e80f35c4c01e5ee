"""The `python:` and `command:` targets."""

import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from searchproof import InputError
from searchproof.api.execute import prepare
from searchproof.core.search import Query
from searchproof.runner.search import search_all
from searchproof.targets.opening import open_target
from searchproof.targets.spec import target_spec
from tests.support.files import write
from tests.support.processes import running

PROGRAM = f"'{sys.executable}' engine.py"


def answers(target, *texts):
    with open_target(target_spec(target, prepare("query", {}))) as opened:
        return [answer for _, answer in search_all(opened, texts, Query)]


@pytest.mark.parametrize(
    "result",
    [
        ["7", "b"],
        np.array(["7", "b"]),
        (each for each in (7, "b")),
        [(7.0, np.float32(2)), ["b", 1]],
        [{"id": 7}, {"url": "b"}],
        {"results": [{"id": "7"}, {"id": "b"}]},
    ],
)
def test_a_function_may_give_ids_pairs_or_mappings(result):
    [answer] = answers(lambda query, k: result, "q")
    assert [hit.id for hit in answer.hits] == ["7", "b"]


@pytest.mark.parametrize("result", [None, "a7", 3, {"a", "b"}, [None], [{"name": "x"}], [("a", float("nan"))]])
def test_a_result_that_is_no_ranking_is_an_error_and_not_a_miss(result):
    assert answers(lambda query, k: result, "q")[0].failure.kind == "bad-reply"


@pytest.mark.parametrize("prefix", ["", "async "])
def test_a_function_that_raises_or_exits_fails_only_that_case(prefix):
    write("app.py", f"import sys\n{prefix}def search(q, k):\n    return [q] if q == 'ok' else eval(q)\n")
    divided, exited, fine = answers("python:app:search", "1/0", "sys.exit(1)", "ok")
    assert "ZeroDivisionError" in divided.failure.message and "SystemExit" in exited.failure.message
    assert fine.hits[0].id == "ok"


def test_a_plain_wrapper_around_an_async_function_is_awaited():
    async def search(query, k):
        return [query]

    assert answers(lambda query, k: search(query, k), "a")[0].hits[0].id == "a"


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("python:nowhere:search", "could not be imported"),
        ("python:json:search", 'no function "search"'),
        ("python:json", "names no function"),
        ("command:no-such-program", "was not found"),
        ("embeded", 'Did you mean "embedded"'),
        ("sollr+http://127.0.0.1", "unknown kind"),
    ],
)
def test_a_target_that_cannot_be_opened_says_why(target, said):
    with pytest.raises(InputError, match=said):
        answers(target, "q")


def test_with_targets_in_the_config_one_must_be_named():
    write("searchproof.toml", '[targets.staging]\nfunction = "app:search"')
    with pytest.raises(InputError, match=r"staging.*none was named"):
        answers(None, "q")


def write_engine():
    write(
        "engine.py",
        """
        import json, os, subprocess, sys, time
        for line in sys.stdin:
            query = json.loads(line)["query"]
            if query == "quit": sys.exit("out of memory")
            if query == "flood": sys.stderr.write("noise" * 1_000_000)
            if query == "chatter": print("loading")
            if query == "hang":
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
                open("pids", "w").write(f"{os.getpid()} {child.pid}")
                time.sleep(60)
            print(json.dumps({"results": [query, os.getpid()]}), flush=True)
        """,
    )


def test_one_process_answers_every_query_even_if_it_floods_stderr():
    write_engine()
    first, flooded, last = answers(f"command:{PROGRAM}", "ਸਤਿ\nਨਾਮੁ", "flood", "z")
    assert [answer.hits[0].id for answer in (first, flooded, last)] == ["ਸਤਿ\nਨਾਮੁ", "flood", "z"]
    assert first.hits[1] == last.hits[1] and not running(last.hits[1].id)


def test_after_a_command_quits_or_chatters_no_answer_goes_to_the_wrong_query():
    write_engine()
    quitted, after, chattered, last = answers(f"command:{PROGRAM}", "quit", "a", "chatter", "b")
    assert "out of memory" in quitted.failure.message and "loading" in chattered.failure.message
    assert (after.hits[0].id, last.hits[0].id) == ("a", "b")


@pytest.mark.skipif(sys.platform == "win32", reason="process groups are POSIX")
def test_a_command_that_hangs_is_ended_with_its_children():
    write_engine()
    write("searchproof.toml", f'[targets.slow]\ncommand = "{PROGRAM}"\ntimeout_s = 3')
    assert answers("slow", "hang")[0].failure.kind == "timeout"
    _, alive = psutil.wait_procs([psutil.Process(int(p)) for p in Path("pids").read_text().split() if running(p)], 5)
    assert not [process for process in alive if running(process.pid)]


def test_an_unknown_key_in_a_targets_table_is_named():
    write("searchproof.toml", '[targets.a]\nfunction = "app:search"\ntimeout = 3')
    with pytest.raises(InputError, match='Did you mean "timeout_s"'):
        answers("a", "q")
