"""Reads the manual's pages, and carries out their commands."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click

from scoreboard.shop.config import merged, write_config
from searchproof.cli.app import build
from tests.support.files import write

ROOT = Path(__file__).parents[2]
GUIDES = ROOT / "docs/guides"
REFERENCE = [ROOT / "README.md", *sorted(page for page in ROOT.glob("docs/**/*.md") if page.parent != GUIDES)]
DATABASE = re.compile(r"(pgvector|redis)\+\w+://[^\s']+")
_SMALLER = {"items": 300, "dim": 8, "qps": 20, "min_qps": 10, "write_qps": 10, "workers": 2}
_GIT_AUTHOR = {f"GIT_{role}_{key}": "reader" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def shell_lines(page):
    return "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()


def commands(page):
    return [line for line in shell_lines(page) if line.startswith("searchproof ")]


def parsed(line):
    """A command line as (command, flags), by the real parser."""
    command, path, words = build(), [], shlex.split(line, comments=True)[1:]
    while isinstance(command, click.Group):
        path.append(words.pop(0))
        command = command.commands[path[-1]]
    flags = command.make_context(path[-1], words).params
    return ".".join(path), {key: value for key, value in flags.items() if value not in (None, ())}


def smaller(command, flags):
    """The flags with few vectors and a brief, light load, which any machine holds."""
    flags = flags | {name: size for name, size in _SMALLER.items() if flags.get(name)}
    if command != "knee":
        return flags
    is_synthetic = flags.keys().isdisjoint(["corpus", "queries"]) and not flags.get("existing")
    vectors = {"items": _SMALLER["items"], "dim": _SMALLER["dim"]} if is_synthetic else {}
    return flags | vectors | {"qps": 20, "stage_seconds": 0.5, "max_p99_ms": 5000, "min_recall": 0.5, "sample": 20}


def follow(guide, addresses=None):
    """Does what a guide says, in the working folder. Returns each command's line, exit status and output."""
    text = (GUIDES / guide).read_text(encoding="utf-8")
    for written, real in (addresses or {}).items():
        text = text.replace(written, real)
    done = []
    for language, title, body in re.findall(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "toml" and Path(title).exists():
            write_config(Path(title), merged(tomllib.loads(Path(title).read_text()), tomllib.loads(body)))
        elif title:
            write(title, body)
        lines = body.splitlines() if language == "sh" else re.findall(r"args: (.*)", body)
        done += [in_a_shell(line if language == "sh" else f"searchproof {line}") for line in lines]
    return done


def in_a_shell(line):
    env = os.environ | _GIT_AUTHOR | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8", env=env, stdin=subprocess.DEVNULL)
    allowed = (0, 1) if "# fails if" in line else (0,)
    assert done.returncode in allowed, f"{line}\n{done.stdout}{done.stderr}"
    return line, done.returncode, done.stdout
