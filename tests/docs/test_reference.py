"""The reference says what the code declares."""

import re

import pytest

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


def test_data_is_described_only_for_kinds_that_exist():
    first_cells = re.findall(r"^\| (`.*?) \|", (FOLDER / "finding-data.md").read_text(encoding="utf-8"), re.MULTILINE)
    described = set(re.findall(r"`(.*?)`", " ".join(first_cells)))
    assert described and described <= kinds().keys()
