"""Every row of both sites, in the groups by which the totals are given."""

from pathlib import Path

from scoreboard.rows import Result
from scoreboard.shop import trial as shop
from scoreboard.shop.rows import SHOP_GROUPS
from scoreboard.verses import trial as verses
from scoreboard.verses.faults import FAULTS
from scoreboard.verses.others import HARMLESS, OUTAGES
from searchproof.runner.progress import without_notices

GROUPS = {"verses: faults": FAULTS, "verses: harmless changes": HARMLESS, "verses: outages": OUTAGES} | SHOP_GROUPS
ROWS = {row.name: row for rows in GROUPS.values() for row in rows}
assert len(ROWS) == sum(map(len, GROUPS.values())), "two rows have one name"
OF_THE_SHOP = {row.name for rows in SHOP_GROUPS.values() for row in rows}


def try_row(name: str, sound: verses.Sound | None, out: Path) -> Result:
    with without_notices():
        return verses.try_row(name, sound, out) if sound and name not in OF_THE_SHOP else shop.try_row(ROWS[name], out)
