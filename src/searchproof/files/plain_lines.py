"""A file with one text on each line. It must look like that, since a line of anything else would be typed whole."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.wording import clip
from searchproof.files.delimited import NumberedRecords
from searchproof.files.text import read_lines

TIMES = "(times)"  # the column that says how often a line stands
_SHAPE_WITHIN = 1000  # characters, since a pattern is slow on a long line
# What a file is, if every one of its first lines has one of these shapes.
_OTHER_LAYOUTS = {
    "a table with no header": (
        r"[^\t]*\S *\t\s*\S.*",
        r"\d+[,;|](?!\d{3}\b)\S.*",
        r".*[^\d\s][,;|] ?-?\d[\d.]*([,;|].*)?",
    ),
    "records": (r"""\s*[{(]\s*["'].*[})],?""", r"(\S+ )?\w+=\S+ \w+=.*"),
}
# A corpus may well be numbered verses, or a list with bullets. Nobody types those into a search box.
_NO_QUERIES = {
    "lines with a count or a number in front": (r"\s+\d+ \S.*", r"\d+([.)] |:)\D.*"),
    "YAML": ("---", r"\s*[-*] \S.*", r"\s*[\w-]+:", r"\s+[\w-]+: .*"),
    "TOML": (r"\[+[\w.]+\]+", r"""\s*[\w-]+ = ["'\[\d].*""", r'\s*".*",', r"\]"),
    "a table in Markdown": (r"\|.*\|",),
}


def plain_lines(path: Path, start: Sequence[str], column: str, *, counted: bool) -> NumberedRecords:
    """Returns a record for each line. If `counted`, a line that repeats is given once, with its `id` and `TIMES`."""
    lines = [line.rstrip()[:_SHAPE_WITHIN] for line in start if not line.startswith("#")]
    lines = lines[1:] if len(lines) > 3 else lines  # the first may be a header that is not known
    for layout, shapes in (_OTHER_LAYOUTS | (_NO_QUERIES if column == "query" else {})).items():
        if len(lines) > 1 and all(re.fullmatch("|".join(shapes), line) for line in lines):
            raise InputError(
                f"{path} looks like {layout}, not like one {column} on each line: {clip(start[0].strip(), 80)}",
                f'Save it as CSV, with a header that names the column "{column}".',
            )
    if counted:
        return _counted(path, column)
    numbered = enumerate(read_lines(path), 1)
    return ((number, {column: line.rstrip("\n")}) for number, line in numbered if line.strip())


def _counted(path: Path, column: str) -> NumberedRecords:
    firsts, counts = dict[str, int](), defaultdict[str, int](int)
    for number, line in enumerate(filter(str.strip, read_lines(path)), 1):
        firsts.setdefault(line, number)
        counts[line] += 1
    for line, number in firsts.items():
        yield number, {"id": number, column: line.rstrip("\n"), TIMES: counts[line]}
