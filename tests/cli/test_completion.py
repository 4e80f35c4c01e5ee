import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from searchproof.cli.app import build
from tests.support.cli import searchproof
from tests.support.files import write

TARGETS = """
    [targets.staging]
    url = "http://127.0.0.1:1/?q={query}"
    [targets.prod]
    url = "http://127.0.0.1:2/?q={query}"
"""


def offered(line):
    *words, typed = line.split(" ")
    items = ShellComplete(build(), {}, "searchproof", "_SEARCHPROOF_COMPLETE").get_completions(words, typed)
    return [item.value if item.type == "plain" else f"<{item.type}>" for item in items]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["record", "report", "recall"]),
        ("recall c", ["casual", "chaos", "capabilities"]),
        ("query --ju", ["--junit"]),
        ("query --corpus ", ["<file>"]),
        ("report ", ["<file>"]),
        ("query --target ", ["embedded"]),
        ("run --proofs knee,recall.r", ["knee,recall.roundtrip"]),
    ],
)
def test_commands_flags_and_values_complete(line, expected):
    assert offered(line) == expected


def test_targets_complete_from_the_config():
    write("searchproof.toml", TARGETS)
    write("other.toml", TARGETS.replace("prod", "preview"))
    assert offered("query --target ") == ["staging", "prod", "embedded"]
    assert offered("query --config other.toml --target p") == ["preview"]


def test_a_broken_config_offers_nothing_and_raises_nothing():
    write("searchproof.toml", "[targets")
    assert offered("query --target ") == []


def test_completing_imports_nothing_heavy():
    asking = {"_SEARCHPROOF_COMPLETE": "bash_complete", "COMP_WORDS": "searchproof query --target e", "COMP_CWORD": "3"}
    done = searchproof(env=asking | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert done.out.split() == ["plain,embedded"]
    assert "click" in imported
    assert not imported & {"numpy", "polars", "aiohttp", "rich", "scipy", "faiss"}


SESSIONS = {
    "bash": """eval "$(_SEARCHPROOF_COMPLETE=bash_source searchproof)"
        COMP_WORDS=(searchproof recall ro); COMP_CWORD=2; _searchproof_completion searchproof; echo "${COMPREPLY[@]}"
    """,
    # Outside its line editor zsh cannot list matches, so the function that would list them is ours.
    "zsh": """autoload -U compinit; compinit -uD; eval "$(_SEARCHPROOF_COMPLETE=zsh_source searchproof)"
        _describe() { print -l $completions_with_descriptions }
        words=(searchproof recall ro); CURRENT=3; $_comps[searchproof]
    """,
    "fish": "_SEARCHPROOF_COMPLETE=fish_source searchproof | source; complete -C 'searchproof recall ro'",
}


@pytest.mark.engines
@pytest.mark.parametrize("shell", SESSIONS)
def test_the_manuals_line_works_in_a_real_shell(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not on PATH")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "HOME": str(Path.cwd())}
    done = subprocess.run([shell, "-c", SESSIONS[shell]], env=environment, capture_output=True, text=True, timeout=60)
    assert done.stdout.startswith("roundtrip"), done.stderr
