"""Writes the manual's reference of settings and of findings. Run it after changing config/ or core/kinds.toml."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, get_args, get_origin

from searchproof.api.commands import COMMANDS, GROUPS
from searchproof.config.declare import Setting, declared, flag_for
from searchproof.config.values import bare
from searchproof.core.kinds import FindingKind, Role, kinds
from searchproof.proofs.contract.diff.changes import ChangeKind

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by scripts/write_reference.py from {}. Do not edit it. -->"
SETTINGS_INTRO = """\
The flag `--min-pass-at-3` is also the [config key](../config.md) and the Python keyword `min_pass_at_3`. A name in
capitals is an argument, whose key is in lower case. "..." marks a setting that takes several values.
A setting that several commands share is listed once, under all their names."""
FINDINGS_INTRO = """\
Each finding in a [summary](../reports.md#the-summary) has one of these as its `kind`. A broken rule of your own has the
rule's name instead.

Its `data` has its facts as JSON values. Most have a count, such as `cases`, `queries`, `rows` or `records`, and some of
the keys in the last column. These are common to a whole proof:

| A finding of | Has |
|---|---|
| `run` | `cases`, the failures that it accounts for; `next`, the next step; \
`traffic`, the share of the logged searches that it was shown to touch; \
`proofs` and `evidence`, where it came from |
| `rules` | `checked`, `violations`, `reasons`, `examples`, `control_too`, and in `seen` what all its violations share |
| a contract | `suite`, `path`, `field`, and `change`: {changes}. A `hint` comes with `hint_records` and `hint_value`. |
| `eval`; a bake-off; `knee` | `run`; `contender` or `judge`; `qps` |"""
ROLES = {
    Role.CAUSE: ("Causes", "An experiment or direct evidence has shown each of these."),
    Role.SLICE: ("Correlations", "These say what the failing cases share, which may not be the cause."),
    Role.SYMPTOM: ("Symptoms", "These say only that something failed."),
    Role.WARNING: ("Warnings", "These give a reason to doubt the verdict, or say why there is none."),
    Role.NOTE: ("Notes", "These appear in the report of the proof that made them."),
}


def pages() -> dict[Path, str]:
    return {FOLDER / "settings.md": settings_page(), FOLDER / "findings.md": findings_page()}


def settings_page() -> str:
    parts = [NOTICE.format("the settings in config/"), "# Commands and settings", SETTINGS_INTRO]
    summaries = [(code(name), first_line(command.settings)) for name, command in COMMANDS.items()]
    parts.append(table(("Command", "What it does"), summaries))
    for commands, rows in rows_by_commands().items():
        parts += [f"## {heading(commands)}", table(("Setting", "Meaning"), rows)]
    return "\n\n".join(parts) + "\n"


def rows_by_commands() -> dict[tuple[str, ...], list[tuple[str, str]]]:
    """Returns each setting's row once, under the commands that have it. The most widely shared come first."""
    commands_of = defaultdict(list)
    for name, command in COMMANDS.items():
        for setting in declared(command.settings).values():
            commands_of[spelling(setting), prose(setting.described)].append(name)
    rows = defaultdict(list)
    for row, commands in commands_of.items():
        rows[tuple(commands)].append(row)
    order = list(COMMANDS)

    def place(commands: tuple[str, ...]) -> tuple[int, int]:
        return (-1 if is_general(commands) else order.index(commands[0])), -len(commands)

    return {commands: rows[commands] for commands in sorted(rows, key=place)}


def is_general(commands: Sequence[str]) -> bool:
    return len(commands) > len(COMMANDS) / 2


def heading(commands: Sequence[str]) -> str:
    if not is_general(commands):
        return listed(commands)
    others = [name for name in COMMANDS if name not in commands]
    return f"Every command but {listed(others)}" if others else "Every command"


def listed(commands: Sequence[str]) -> str:
    """A group's name stands for its commands, if all of them are there."""
    whole = [group for group in GROUPS if all(name in commands for name in COMMANDS if name.startswith(f"{group}."))]
    names = [group if (group := name.partition(".")[0]) in whole else name for name in commands]
    return ", ".join(map(code, dict.fromkeys(names)))


def spelling(setting: Setting) -> str:
    if setting.form == "key":
        return f"`{setting.name}`, in the config only"
    kind = bare(setting.type)
    value = "|".join(get_args(kind)) if get_origin(kind) is Literal else setting.metavar
    usage = f"{setting.flag} {value}" if value and setting.form == "flag" else setting.flag
    aliases = [f"-{alias}" if len(alias) == 1 else flag_for(alias) for alias in setting.aliases]
    more = "..." if setting.repeats or setting.several else ""
    return " or ".join([f"`{usage}`{more}", *(f"`{alias}`" for alias in aliases)])


def findings_page() -> str:
    parts = [NOTICE.format("core/kinds.toml"), "# Findings", FINDINGS_INTRO.format(changes=codes(ChangeKind))]
    for role, (title, intro) in ROLES.items():
        of_role = sorted((name, kind) for name, kind in kinds().items() if kind.role is role)
        rows = [(f"`{name}`", prose(kind.means), prose(kind.next), data_of(kind)) for name, kind in of_role]
        parts += [f"## {title}", intro, table(("Kind", "Meaning", "Next step", "Data"), rows)]
    return "\n\n".join(parts) + "\n"


def data_of(kind: FindingKind) -> str:
    return ", ".join(f"`{key}` ({codes(kind.values[key])})" if key in kind.values else f"`{key}`" for key in kind.data)


def codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def first_line(settings: type) -> str:
    return prose(inspect.cleandoc(settings.__doc__ or "").splitlines()[0])


def code(command: str) -> str:
    return f"`{command.replace('.', ' ')}`"


def prose(text: str) -> str:
    """Help is written for a terminal, where a "<" starts no tag."""
    return re.sub(r" +", " ", text).replace("<", "&lt;")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
