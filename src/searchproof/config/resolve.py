"""Makes a command's settings from its flags and the config, and refuses those that would have no effect."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from searchproof.config.common import RUN, KnowsTargets, Origin, Reporting, Settings, Targeted, TargetName
from searchproof.config.contract import CheckSettings, Site
from searchproof.config.declare import declared, spellings
from searchproof.config.eval import EvalSettings, with_runs_alone
from searchproof.config.file import Config, lineage
from searchproof.config.general import ListsProofs, RunSettings
from searchproof.config.recording import RECORDED_FILES
from searchproof.config.rules import SORT, RulesSettings, loosened
from searchproof.config.values import bare
from searchproof.core.errors import InputError, did_you_mean

_WITH_A_REFERENCE = (*RECORDED_FILES, "contract.check", "rules")
_REMEDY = "Remove it, or give what it needs."


def resolve(command: str, given: Mapping[str, Any], config: Config) -> Settings:
    """Takes each setting from the first place that has it: what was given, the config, the default."""
    settings = _read(command, given, config)
    _refuse_unused(command, settings, config)
    return replace(settings, given=given, file=config) if isinstance(settings, ListsProofs) else settings


def resolve_listed(run: ListsProofs, proofs: Sequence[str]) -> dict[str, Reporting]:
    """Returns the settings of the proofs that `run` lists. Each setting of `run` must be used by one of them."""
    assert run.file
    shared = declared(ListsProofs).keys() - {
        "json",
        "junit",
        "markdown",
        "out",
        "proofs",
        "verbose",
        "recording",
        "budget",
    }
    control = _control_of(run)
    planned: dict[str, Reporting] = {}
    for proof in proofs:
        known = shared & declared(run.file.commands[proof]).keys()
        settings = _read(proof, {name: run.given[name] for name in known & run.given.keys()}, run.file, run)
        _refuse_unused(proof, settings, run.file, in_run=True)
        assert isinstance(settings, Reporting)
        settings = _without_a_recording(settings) if control and proof in _WITH_A_REFERENCE else settings
        planned[proof] = replace(settings, out=run.out / proof, json=None, junit=None, markdown=None)
    if control and not planned.keys() & _WITH_A_REFERENCE:
        raise InputError("none of the listed proofs compares with a control.", "List contract.check under [run].")
    for name, origin in run.origins.items():
        if name not in shared or origin.table not in (None, RUN) or name in dict(run.unused()):
            continue
        users = [proof for proof, settings in planned.items() if _uses(settings, name, origin.table)]
        if not users:
            reasons = [f" In {proof}, {why}." for proof in proofs if (why := dict(planned[proof].unused()).get(name))]
            raise InputError(f"{origin.label} is used by none of the listed proofs.{''.join(reasons)}", _REMEDY)
        if len(users) > 1:
            for proof in users:
                planned[proof] = replace(planned[proof], used_elsewhere=planned[proof].used_elsewhere | {name})
    return planned


def _control_of(run: ListsProofs | None) -> TargetName | None:
    return run.chosen_control if isinstance(run, RunSettings) else None


def _without_a_recording(settings: Reporting) -> Reporting:
    """Both sides have today's data, so there is no earlier day to compare with, or to make a baseline for.

    The rules and `eval` still hold the target to an export that changes.
    """
    unused = ("baseline", "save_baseline", "cluster", "resume", "base", "command")
    changes: dict[str, Any] = {name: None for name in unused if hasattr(settings, name)}
    if not isinstance(settings, RulesSettings | EvalSettings):
        changes |= {"live": False, "recording": None}
    return replace(settings, **changes)


def default_out(command: str) -> Path:
    return Path(".searchproof", command)


def _read(command: str, given: Mapping[str, Any], config: Config, run: ListsProofs | None = None) -> Settings:
    cls, in_run = config.commands[command], run is not None
    known, root = spellings(cls), config.path.parent
    values: dict[str, Any] = {}
    origins: dict[str, Origin] = {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f'{command} has no setting "{name}".', did_you_mean(name, declared(cls)))
        wanted = known[name]
        if value is None:
            continue
        if wanted.name in values:
            raise InputError(f"{wanted.name} is given twice, under two of its names.", "Keep one.")
        values[wanted.name] = wanted.read(value, Path(), wanted.flag)
        origins[wanted.name] = Origin(wanted.flag, None, 0)
    overridden: dict[str, Any] = {}
    for name, wanted in declared(cls).items():
        found = config.lookup(command, wanted, in_run=in_run)
        if name in values:
            if found and wanted.type == Path | None:
                overridden[name] = wanted.read(found[0], root, found[1].label)
        elif found:
            values[name], origins[name] = wanted.read(found[0], root, found[1].label), found[1]
        elif name == "out":
            values[name] = default_out(command)
        elif bare(wanted.type) is Path and wanted.default is not None:
            values[name] = root / wanted.default
    if issubclass(cls, EvalSettings):
        with_runs_alone(values, origins)
    values |= _of_other_commands(cls, values, config, run)
    return _with_recorded_baseline(command, cls(**values, root=root, origins=origins, overridden_files=overridden))


def _of_other_commands(cls: type, own: Mapping[str, Any], config: Config, run: ListsProofs | None) -> dict[str, Any]:
    """Returns what a command must know of the rules, and of the recording."""
    values: dict[str, Any] = {}
    if issubclass(cls, KnowsTargets):
        filters, sorts = (own.get(name) or _of_the_rules(name, config) for name in ("filters", "sorts"))
        values["optional_params"] = (*filters, *[SORT] * bool(sorts))
        every, skip = _of_the_rules("every", config), _of_the_rules("skip", config)
        values["strict_params"] = tuple(name for name in own.get("param_field", ()) if not loosened(name, every, skip))
    if issubclass(cls, Targeted) and isinstance(run, RunSettings) and (control := run.chosen_control):
        values |= {"control": control, "allow_reorder": run.allow_reorder}
        values |= {"against": control} if issubclass(cls, EvalSettings) else {}
        if issubclass(cls, CheckSettings):
            values["site"] = Site(**{field.name: _of_the_rules(field.name, config) for field in fields(Site)})
    if issubclass(cls, RunSettings):
        values["config_has_eval"] = "eval" in config.tables
    if issubclass(cls, Reporting) and not issubclass(cls, ListsProofs):
        values["recording"] = run.recording if run else setting_of(RUN, ListsProofs, "recording", config)
    return values


def baseline_in_recording(command: str, settings: Settings) -> Path | None:
    """Returns the file in the recording that stands for the proof's baseline, whether or not it is there yet."""
    if not (isinstance(settings, Reporting) and settings.recording and command in RECORDED_FILES):
        return None
    has_its_own = any(name in settings.origins for name in ("baseline", "save_baseline"))
    if (
        has_its_own
        or getattr(settings, "control", None)
        or (isinstance(settings, EvalSettings) and not settings.can_be_recorded)
    ):
        return None
    return settings.recording / RECORDED_FILES[command]


def _with_recorded_baseline(command: str, settings: Settings) -> Settings:
    path = baseline_in_recording(command, settings)
    recorded: dict[str, Any] = {"baseline": path} if path and path.exists() else {}
    return replace(settings, **recorded)


def _of_the_rules(name: str, config: Config) -> Any:
    return setting_of("rules", RulesSettings, name, config) or ()


def setting_of(command: str, cls: type[Settings], name: str, config: Config) -> Any:
    wanted = declared(cls)[name]
    found = config.lookup(command, wanted)
    return wanted.read(found[0], config.path.parent, found[1].label) if found else None


def _refuse_unused(command: str, settings: Settings, config: Config, *, in_run: bool = False) -> None:
    for name, why in settings.unused():
        origin, value = settings.origins.get(name), getattr(settings, name)
        if origin is None or value is False or (isinstance(value, tuple) and not value):
            continue
        if in_run and origin.table in (None, RUN):
            continue  # another of the run's proofs may use it
        if origin.table is None or not (declared(type(settings))[name].standby or _has_a_use(name, origin, config)):
            raise InputError(f"{origin.label} would have no effect on {command}: {why}.", _REMEDY)


def _has_a_use(name: str, origin: Origin, config: Config) -> bool:
    """Returns whether a command that reads this key would use it, with no flags.

    `max_lost` under `[recall]` may be meant for the one harness that has a baseline. And `items` under `[knee]` is
    no mistake when today's flags ask for a ramp of text.
    """
    for command, cls in config.commands.items():
        if origin.table in lineage(command) and name in declared(cls):
            try:
                if _uses(_read(command, {}, config), name, origin.table):
                    return True
            except InputError:
                continue  # that command will say what is wrong when it runs
    return False


def _uses(settings: Settings, name: str, table: str | None) -> bool:
    origin = settings.origins.get(name)
    return origin is not None and origin.table == table and name not in dict(settings.unused())
