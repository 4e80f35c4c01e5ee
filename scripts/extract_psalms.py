"""Extracts Psalms and Proverbs for the demo, from Debian's bible-kjv and bible-kjv-text packages.

Run it from the top of the checkout. The same packages give the same bytes.
"""

import gzip
import json
import re
import subprocess
from pathlib import Path

BOOKS = {"Psa": "Psalm", "Prv": "Proverbs"}
DESTINATION = Path("src/searchproof/tools/demo/psalms_and_proverbs.jsonl.gz")


def verses():
    printed = subprocess.run(["bible", "-f", "psa1:1-prv31:31"], capture_output=True, text=True, check=True).stdout
    for line in printed.splitlines():
        book, chapter, verse, text = re.fullmatch(r"([A-Za-z]+)(\d+):(\d+) (.*)", line).groups()
        place = f"{BOOKS[book]} {chapter}"
        yield {"id": f"{book}{chapter}:{verse}", "book": BOOKS[book], "chapter": place, "text": text}


if __name__ == "__main__":
    lines = [json.dumps(verse) + "\n" for verse in verses()]
    DESTINATION.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
    print(f"{len(lines)} verses in {DESTINATION}")
