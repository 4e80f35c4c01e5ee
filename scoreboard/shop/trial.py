"""Sets the shop's project up as the guide says, and runs it against one row."""

import io
import json
import re
import shutil
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import searchproof
from scoreboard.rows import Result, Row
from scoreboard.shop.catalogue import Product, after, query_log
from scoreboard.shop.config import merged, write_config
from scoreboard.shop.engine import SYNONYMS, Build, Shop
from searchproof.api.execute import run_command
from searchproof.render.terminal import print_report

GUIDE = Path(__file__).parents[2] / "docs/guides/catalogue.md"
_PROJECT, _CONFIG = "shop-project", "searchproof.toml"
_SYNONYMS = {"recall": {"capabilities": {"synonyms": "synonyms.txt"}}}


def record(out: Path, name: str = _PROJECT, build: Build | None = None) -> None:
    """Runs `init`, adds the guide's keys to what it wrote, and records the first day."""
    project = out / name
    project.mkdir(parents=True)
    _write_lines(project / "products.jsonl", after(0))
    _write_lines(project / "log.jsonl", query_log())
    (project / "synonyms.txt").write_text("".join(f"{typed} => {meant}\n" for typed, meant in SYNONYMS.items()))
    given = {"config": project / _CONFIG, "out": project / "first"}
    columns = {"corpus": project / "products.jsonl", "param_field": "store", "where": "in_stock=true"}
    columns["queries"] = project / "log.jsonl"
    run_command("init", given | columns | {"target": "python:scoreboard.shop.engine:search"}).assert_passed()
    written = tomllib.loads((project / _CONFIG).read_text(encoding="utf-8"))
    [block] = re.findall(r"```toml.*?\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    added = {key: table for key, table in tomllib.loads(block).items() if key != "targets"}  # ours is a function
    config = merged(merged(written, added), _SYNONYMS)
    write_config(project / _CONFIG, config)
    given["targets"] = _targets(project, build or Build(), after(0))
    searchproof.record(**given).assert_passed()


def try_row(row: Row, out: Path) -> Result:
    folder = out / row.name
    if row.from_the_start:
        record(out, row.name, row.build)
    else:
        shutil.copytree(out / _PROJECT, folder, ignore=shutil.ignore_patterns("first"))
    products = row.build.export(list(after(row.day)))
    _write_lines(folder / "products.jsonl", products)
    report = searchproof.run(
        config=folder / _CONFIG, out=folder / "reports", targets=_targets(folder, row.build, products)
    )
    print_report(report, printed := io.StringIO())
    (folder / "terminal.txt").write_text(printed.getvalue(), encoding="utf-8")
    return Result(
        {part.proof: part.verdict for part in report.reports},
        [("run", finding) for finding in report.findings],
        lines=printed.getvalue().count("\n"),
    )


def _targets(project: Path, build: Build, products: Iterable[Product]) -> dict[str, Any]:
    """Returns the config's target, with this build of the shop in place of the sound one."""
    [(name, table)] = tomllib.loads((project / _CONFIG).read_text(encoding="utf-8"))["targets"].items()
    return {name: table | {"function": Shop(build, list(products)).search}}


def _write_lines(path: Path, rows: Iterable[object]) -> None:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
