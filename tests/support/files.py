"""Writes the files that a user would bring, in the working folder."""

import json
from pathlib import Path
from textwrap import dedent


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def write_jsonl(name, rows):
    return write(name, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
