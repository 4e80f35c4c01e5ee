"""Carries out one command: resolve its settings, run it, keep its report."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from searchproof.api.commands import COMMANDS, SETTINGS
from searchproof.api.folder import claim
from searchproof.api.outputs import export, keep
from searchproof.config.common import Exporting, Reporting, Settings
from searchproof.config.file import DEFAULT_FILE, Config, default_out, load_config, resolve
from searchproof.core.imports import load_own
from searchproof.core.provenance import provenance
from searchproof.core.report import Interrupted, Report


def prepare(name: str, given: Mapping[str, Any]) -> Settings:
    """The command's settings, from what was given and the config. Bad ones are refused here."""
    path = Path(given["config"]) if given.get("config") else None
    # For `init` the config is the file to write.
    config = Config(path or DEFAULT_FILE, {}) if name == "init" else load_config(path, SETTINGS)
    return resolve(name, SETTINGS[name], given, config)


def execute(name: str, settings: Settings) -> Report:
    function = load_own(COMMANDS[name].function)
    if not isinstance(settings, Reporting):
        report: Report = function(settings)
        if isinstance(settings, Exporting):
            export(report, settings)
        return report
    with claim(settings.out, shared=settings.out == default_out(name)) as out:
        settings = replace(settings, out=out)
        try:
            return _finish(function(settings), settings)
        except Interrupted as interrupted:
            raise Interrupted(_finish(interrupted.report, settings)) from None


def _finish(report: Report, settings: Reporting) -> Report:
    facts = provenance(settings.root) | {"seed": settings.seed, "out": str(settings.out)}
    report = structs.replace(report, provenance=facts | report.provenance)
    keep(report, settings.out)
    export(report, settings)
    return report
