"""The reference says what the code declares."""

import re
from pathlib import Path

import pytest

import searchproof
from scripts.write_reference import FOLDER, pages
from searchproof.api.commands import COMMANDS
from searchproof.config.declare import declared
from searchproof.core.kinds import kinds


@pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)
def test_the_committed_page_is_current(page):
    assert page.read_text(encoding="utf-8") == pages()[page], "run scripts/write_reference.py"


def test_every_setting_can_be_looked_up():
    spelt = set(re.findall(r"`([\w-]+)", (FOLDER / "settings.md").read_text(encoding="utf-8")))
    settings = [setting for command in COMMANDS.values() for setting in declared(command.settings).values()]
    assert {setting.name if setting.form == "key" else setting.flag for setting in settings} <= spelt


def test_each_key_that_a_kind_declares_is_one_that_the_code_writes():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(searchproof.__file__).parent.rglob("*.py"))
    assert {key for kind in kinds().values() for key in kind.data} <= set(re.findall(r"\w+", source))
    assert all(kind.values.keys() <= set(kind.data) for kind in kinds().values())
