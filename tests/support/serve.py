"""Runs a real `searchproof serve` on a free port."""

import copy
import json
import os
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

from tests.support.cli import COMMAND

VERSES = [
    ("shepherd", "23", "psalm", "The LORD is my shepherd; I shall not want.", ""),
    (
        "pastures",
        "23",
        "psalm",
        "He maketh me to lie down in green pastures: he leadeth me beside the still waters.",
        "",
    ),
    ("mercy-1", "136", "thanks", "For his mercy endureth for ever. |1|", ""),
    ("mercy-2", "137", "thanks", "For his mercy endureth for ever. |2|", ""),
    ("summer", "18", "sonnet", "Shall I compare thee to a summer's day?", ""),
    ("buds", "18", "sonnet", "Rough winds do shake the darling buds of May,", ""),
    ("violins", "1/2", "autumn", "Blessent mon cœur d'une langueur monotone, déjà l'été s'éloigne", ""),
    ("water", "5", "doha", "rahiman paanee raakhiye; bin paanee sab soon", "रहिमन पानी राखिये बिन पानी सब सून"),
    ("slowly", "5", "doha", "dheere dheere re manaa; dheere sab kuchh hoy", "धीरे धीरे रे मना धीरे सब कुछ होय"),
    ("moon", "6", "night", "床前明月光，疑是地上霜。", ""),
    ("home", "6", "night", "举头望明月，低头思故乡。", ""),
    ("resolve", "7", "ode", "عَلَى قَدْرِ أَهْلِ الْعَزْمِ تَأْتِي الْعَزَائِمُ", ""),
    ("stars", "8", "", "* * *", ""),
    ("markup", "8", "", '<b>NEAR("a" OR b*)</b> =SUM(1) {query} ${HOME}', ""),
]


def write_verses(folder):
    """A small corpus of old verse in several scripts."""
    rows = (dict(zip(("id", "section", "group", "text", "original"), row, strict=True)) for row in VERSES)
    path = folder / "verses.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


@contextmanager
def server_process(*flags, stderr=None):
    """The process and its URL, for a test that kills it or reads its output."""
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", *map(str, flags)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        encoding="utf-8",
        env=os.environ | {"SEARCHPROOF_STOP_WITH_STDIN": "1"},
    ) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on "), f"serve did not start: {line!r}"
            yield process, line.split()[-1]
        finally:
            process.kill()


@contextmanager
def serving(*flags):
    with server_process(*flags) as (_, url):
        yield url


def call(url, body=None, headers=None):
    """The status and parsed reply. A body makes it a POST; bytes are sent as they are."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(urllib.request.Request(url, data, headers or {}), timeout=120)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)


def changed(corpus, **columns):
    """Returns a copy of the corpus with other texts, groups or sections."""
    other = copy.copy(corpus)
    vars(other).update(columns)
    return other
