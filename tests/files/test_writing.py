import errno
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.files.sanitize import file_name
from searchproof.files.stored import read_stored
from searchproof.files.writing import atomic
from tests.support.files import write


def test_a_full_disk_leaves_the_earlier_file_whole():
    path = write("kept/summary.json", "earlier")
    with pytest.raises(InputError, match="No space left"), atomic(path) as stream:
        stream.write(b"half of")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(file.name, file.read_text()) for file in Path("kept").iterdir()] == [("summary.json", "earlier")]


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", "..", ".hidden", "", "c:d", "x\n", "x" * 300])
def test_a_name_cannot_leave_its_folder(name):
    with pytest.raises(InputError):
        file_name(name, "suite")


def test_ordinary_names_are_kept():
    assert [file_name(name, "suite") for name in ("bm25-v1.2", "größe", "a+b")] == ["bm25-v1.2", "größe", "a+b"]


def test_a_file_from_a_newer_release_is_refused():
    with pytest.raises(InputError, match=r"newer searchproof \(format 2"):
        read_stored(write("b.json", '{"format": 2}'), dict, what="baseline", newest=1)
