"""What the real command prints, and its exit status."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from searchproof import __version__
from tests.support.cli import searchproof
from tests.support.files import write
from tests.support.web import refusing_url

CORPUS = "id,page,line\na,1,the quick brown fox\nb,2,a lazy dog sleeps\n"


@pytest.mark.parametrize(
    ("flags", "config", "said"),
    [
        (["--corpus", "absent.csv"], "", "absent.csv does not exist.\n       Check the path"),
        (["--corpus", "corpus.csv"], "", "(it has: id, page, line).\n       Name the one to type with --text-field"),
        (["--corpus", "corpus.csv"], "[recall]\nsampel = 5", 'unknown key "sampel".\n       Did you mean "sample"?'),
        (["--corpus", "empty.csv"], "", "has no rows, so there is nothing to prove.\n       Give a corpus"),
        (["--corpus", "corpus.csv", "--min-pass-at-1", "99"], "", "--min-pass-at-1 is '99'"),
    ],
)
def test_bad_input_is_exit_2_with_the_next_step(flags, config, said):
    write("corpus.csv", CORPUS)
    write("empty.csv", "")
    write("searchproof.toml", config)
    result = searchproof("recall", "roundtrip", *flags)
    assert (result.code, result.out) == (2, "") and said in result.err


def test_a_refused_connection_is_exit_3_with_a_summary():
    write("corpus.txt", "".join(f"line number {n}\n" for n in range(20_000)))
    with refusing_url() as url:
        result = searchproof("recall", "roundtrip", "--corpus", "corpus.txt", "--target", url, "--json", "-")
    assert (result.code, result.summary["verdict"], result.summary["metrics"]["errors"]) == (3, "inconclusive", 20_000)


def test_a_piped_run_is_silent_on_stderr_and_its_status_is_its_verdict():
    write("corpus.csv", CORPUS)
    write("app.py", "def search(query, k):\n    return ['a']")
    run = ["recall", "roundtrip", "--corpus", "corpus.csv", "--text-field", "line"]
    ungated = searchproof(*run)
    assert (ungated.code, ungated.err) == (0, "") and "no gate set" in ungated.out
    assert searchproof(*run, "--target", "python:app:search", "--min-pass-at-1", "1").code == 1


def test_what_a_target_prints_stays_out_of_the_json():
    write("app.py", "import os\nprint('loading')\ndef search(query, k):\n    os.write(1, b'raw')\n    return [query]")
    result = searchproof("query", "${HOME} {k}", "--target", "python:app:search", "--json", "-")
    assert result.summary["metrics"]["hits"][0]["id"] == "${HOME} {k}" and "loading" in result.err


def test_a_bug_of_ours_is_exit_4_and_never_a_verdict():
    bug = "import searchproof.tools.query as q, searchproof.cli as c; q.query = None; c.main()"
    done = subprocess.run([sys.executable, "-c", bug, "query", "x"], capture_output=True, text=True)
    assert done.returncode == 4 and "searchproof itself failed" in done.stderr


def test_help_imports_nothing_heavy():
    probe = "import sys, searchproof.cli.app as app; app.build(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "aiohttp", "rich", "polars", "faiss", "scipy", "asyncio", "regex"} & set(loaded)


def test_the_version_is_printed():
    assert searchproof("--version").out == f"searchproof {__version__}\n"


@pytest.mark.parametrize("error", ["BaseException", "SystemExit(1)", "GeneratorExit"])
@pytest.mark.parametrize("place", ["searchproof.tools.query as m; m.query", "searchproof.cli.app as m; m.parameters"])
def test_a_crash_of_ours_is_exit_4_too(error, place):
    bug = f"def crash(_): raise {error}\nimport {place} = crash; import searchproof.cli as c; c.main()"
    assert subprocess.run([sys.executable, "-c", bug, "query", "x"], capture_output=True).returncode == 4


RECALL = "recall roundtrip --corpus corpus.csv --text-field line --target python:app:search"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("streams", ["", ">/dev/full 2>&1", "<&- >&- 2>&-"], ids=["unread", "full", "closed"])
@pytest.mark.parametrize(
    ("words", "status"),
    [
        (f"{RECALL} --min-pass-at-3 1", 0),
        (f"{RECALL} --min-pass-at-3 1 --junit -", 2),
        (f"{RECALL} --min-pass-at-1 1 --json -", 1),
        ("eval qrels.txt run.txt --format csv", 2),
        ("eval absent.txt run.txt", 2),
        ("eval --no-such-flag", 2),
        ("--version", 2),
    ],
)
def test_streams_that_cannot_be_written_leave_a_true_status(words, status, streams):
    write("corpus.csv", CORPUS)
    write("qrels.txt", "q0 0 d0 1\nq1 0 d1 1\n")
    write("run.txt", "q0 Q0 d0 1 1 t\n")
    write("app.py", "import os\ndef search(q, k):\n    os.write(1, b'raw')\n    print(q)\n    return ['a', 'b']")
    reader, unread = os.pipe()
    os.close(reader)
    command = ["sh", "-c", f'exec "$0" -m searchproof {words} {streams}', sys.executable]
    with os.fdopen(unread, "w") as pipe:
        assert subprocess.run(command, stdout=pipe, stderr=pipe).returncode == status


@pytest.mark.parametrize(
    "words",
    [
        "query x --target python:app:a --target python:app:b",
        "eval --against python:app:a --against=python:app:b",
        "recall roundtrip --min-pass-at-1 1 --min-pass-at-1 0",
        "query x --param tenant=a --param tenant=b",
        "contract check --header X-Key:a --header x-key:b",
    ],
)
def test_a_second_value_never_drops_the_first(words):
    result = searchproof(*words.split())
    assert result.code == 2 and "takes one value" in result.err


def test_a_flag_given_twice_leaves_no_earlier_pass_and_a_switch_may_be_repeated():
    write("corpus.txt", "the quick brown fox\n")
    command = ["recall", "roundtrip", "--corpus", "corpus.txt", "--verbose", "--verbose"]
    assert [searchproof(*command, "--json", name).code for name in ("a.json", "b.json")] == [0, 0]
    assert searchproof(*command, "--json", "a.json", "--json", "b.json").code == 2
    assert not list(Path().glob("?.json"))
