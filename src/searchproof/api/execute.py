"""Carries out one command: resolves its settings, runs it, and keeps its report."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from searchproof.api.commands import COMMANDS, SETTINGS
from searchproof.api.outputs import STORED, claim_report, discard_export, discard_report, export, keep
from searchproof.api.paths import check_outputs, output_folder
from searchproof.config.common import Exporting, Reporting, Settings, parse_encoding
from searchproof.config.declare import declared
from searchproof.config.file import DEFAULT_FILE, Config, load_config
from searchproof.config.general import TrendSettings
from searchproof.config.resolve import default_out, resolve
from searchproof.core.errors import InputError
from searchproof.core.imports import load_own
from searchproof.core.provenance import provenance
from searchproof.core.report import Interrupted, Report, Unfinished
from searchproof.core.secrets import hide
from searchproof.files.context import reading_files
from searchproof.files.locking import only_writer
from searchproof.files.ownership import may_replace, writing_to
from searchproof.files.writing import DiskError
from searchproof.runner.progress import notice

_EXPORTS = ("json", "junit", "markdown")


def prepare(name: str, given: Mapping[str, Any]) -> Settings:
    """Returns the command's settings, from what was given and the config. Raises if they cannot be used."""
    try:
        settings = resolve(name, given, _config(name, given))
        check_outputs(settings)
    except InputError:
        discard_last_result(name, given)
        raise
    return settings


def execute(name: str, settings: Settings, leave_evidence: Callable[[Report], object] | None = None) -> Report:
    """`run` diagnoses its proofs together. It passes `leave_evidence`, which gets the report as the proof made it."""
    function = load_own(COMMANDS[name].function)
    if COMMANDS[name].runs_commands:
        function = partial(function, run_command=run_command)

    def carry_out(settings: Settings) -> Report:
        from searchproof.api.budget import saying_the_cost  # `--help` imports this module
        from searchproof.diagnosis.diagnose import diagnosed
        from searchproof.runner.sessions import command_sessions

        with command_sessions(), saying_the_cost(name, settings):
            report: Report = function(settings)
            if leave_evidence is None:
                return report and diagnosed(report)  # `serve` makes no report
            leave_evidence(report)
            return report

    with reading_files(settings.encoding, _say):
        return _execute(name, settings, carry_out)


def _say(message: str) -> None:
    notice(message, always=True)


def _execute(name: str, settings: Settings, function: Callable[[Settings], Report]) -> Report:
    for remark in settings.remarks():
        notice(remark, always=True)
    if not isinstance(settings, Exporting):
        return function(settings)
    for path in (settings.json, settings.junit, settings.markdown):
        discard_export(path)
    if not isinstance(settings, Reporting):
        report = function(settings)
        export(report, settings)
        return report
    with output_folder(settings, shared=settings.out == default_out(name)) as out:
        settings = replace(settings, out=out)
        claim_report(out)
        try:
            return _finish(function(settings), settings)
        except (Interrupted, Unfinished) as stopped:
            stopped.report = _finish(stopped.report, settings)
            raise
        except BaseException as error:
            if not isinstance(error, DiskError):
                discard_report(out)
            raise


def keep_again(report: Report, settings: Reporting) -> None:
    """Replaces a proof's kept report, once the diagnosis of a run has added to it."""
    with output_folder(settings, shared=False) as out:
        keep(hide(report.without_evidence()), out)


def run_command(name: str, given: Mapping[str, Any]) -> Report:
    return execute(name, prepare(name, given))


def discard_last_result(name: str, given: Mapping[str, Any]) -> None:
    """Removes the last run's verdict when this one cannot start, from every place that can still be made out."""
    settings = declared(SETTINGS[name])
    try:
        config = _config(name, given, check=False)
    except InputError:
        config = Config(DEFAULT_FILE, {}, SETTINGS)
    for setting in (settings[key] for key in (*_EXPORTS, "out") if key in settings):
        with suppress(InputError, OSError):
            if given.get(setting.name) is not None:
                path = setting.read(given[setting.name], Path(), setting.flag)
            elif found := config.lookup(name, setting):
                path = setting.read(found[0], config.path.parent, found[1].label)
            else:
                path = None if setting.writes else default_out(name)
            if path and not setting.writes:
                discard_stored_report(path)
            elif path and setting.writes and may_replace(path, setting.writes):
                discard_export(path)


def discard_stored_report(folder: Path) -> None:
    """Removes the report in a folder that no run is using, if it has one."""
    if (folder / STORED).is_file():
        with suppress(InputError), only_writer(folder, wait=False), writing_to(folder, ()):
            discard_report(folder)


def _config(name: str, given: Mapping[str, Any], *, check: bool = True) -> Config:
    path = Path(given["config"]) if given.get("config") else None
    if name == "init":  # its config is the file to write
        return Config(path or DEFAULT_FILE, {}, SETTINGS)
    encoding = parse_encoding(given["encoding"], Path()) if check and given.get("encoding") else None
    with reading_files(encoding, _say if check else None):
        return load_config(path, SETTINGS, check=check)


def _finish(report: Report, settings: Reporting) -> Report:
    facts = provenance(settings.root) | {"seed": settings.seed, "out": str(settings.out)}
    report = hide(structs.replace(report.without_evidence(), provenance=facts | report.provenance))
    keep(report, settings.out)
    export(report, settings)
    if settings.track and not isinstance(settings, TrendSettings):
        load_own("tools.trend.history:track")(report, settings, settings.track)
    return report
