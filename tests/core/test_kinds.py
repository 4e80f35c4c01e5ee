"""The table of kinds has every kind that the source writes, and none that it does not."""

import ast
from pathlib import Path

import searchproof
from searchproof.core.kinds import kinds

SOURCE = [ast.parse(path.read_text(encoding="utf-8")) for path in Path(searchproof.__file__).parent.rglob("*.py")]
NODES = [node for module in SOURCE for node in ast.walk(module)]


def test_every_kind_that_is_written_is_declared():
    calls = (node for node in NODES if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Finding")
    written = {call.args[0].value for call in calls if call.args and isinstance(call.args[0], ast.Constant)}
    assert len(written) > 50 and written - set(kinds()) == set()


def test_every_declared_kind_is_used():
    assert set(kinds()) - {node.value for node in NODES if isinstance(node, ast.Constant)} == set()


def test_a_kind_is_joined_to_one_of_its_own_role():
    joined = [(kind, kinds()[kind.joins]) for kind in kinds().values() if kind.joins]
    assert joined and all(kind.role is other.role and other.joins is None for kind, other in joined)
