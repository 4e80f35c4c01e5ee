"""The grades that one grader has given, so that a second run pays only for what is new."""

from contextlib import suppress

import msgspec

from searchproof.core.jsontext import digest
from searchproof.files.cache import cache_folder


class KeptGrades:
    """The file has a line for each grade, under a digest of what was graded. It holds none of the text."""

    def __init__(self, grader: object) -> None:
        """A `grader` of None cannot be known again, and keeps nothing."""
        self._path = None if grader is None else cache_folder("judges") / f"grades-{digest(grader)}.jsonl"
        self._grades: dict[str, float] = {}
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines() if self._path else ():
                with suppress(msgspec.MsgspecError):  # a run was killed while it wrote
                    self._grades |= msgspec.json.decode(line, type=dict[str, float])

    def get(self, graded: object) -> float | None:
        return self._grades.get(digest(graded))

    def keep(self, graded: object, grade: float) -> None:
        self._grades[key := digest(graded)] = grade
        if self._path:
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("ab") as file:
                    file.write(b"\n" + msgspec.json.encode({key: grade}))
