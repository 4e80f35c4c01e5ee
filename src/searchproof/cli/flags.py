"""A settings class as click's parameters. Values stay strings: the settings convert them, as for a config."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from searchproof.cli.completion import COMPLETERS
from searchproof.config.declare import Setting, declared, flag_for
from searchproof.config.values import bare

_METAVARS: dict[object, str] = {int: "N", float: "X", Path: "FILE"}


def parameters(settings: type) -> list[click.Parameter]:
    return [
        _argument(setting) if setting.form == "positional" else _option(setting)
        for setting in declared(settings).values()
        if setting.form != "key"
    ]


def _argument(setting: Setting) -> click.Argument:
    metavar, nargs = f"[{setting.metavar or setting.flag}]", 1
    if setting.repeats:
        metavar, nargs = f"{metavar}...", -1
    return click.Argument([setting.name], type=_type(setting), required=False, nargs=nargs, metavar=metavar)


def _option(setting: Setting) -> click.Option:
    aliases = [f"-{alias}" if len(alias) == 1 else flag_for(alias) for alias in setting.aliases]
    flags = [setting.flag, *aliases, setting.name]
    if _element(setting) is bool:
        if setting.default:
            flags[0] += f"/--no-{setting.flag[2:]}"
        return click.Option(flags, is_flag=True, default=None, help=setting.help)
    metavar = setting.metavar or _METAVARS.get(_element(setting))
    return click.Option(
        flags,
        type=_type(setting),
        multiple=True,
        callback=None if setting.repeats or setting.several else _one_value,
        metavar=metavar,
        help=setting.described,
        shell_complete=COMPLETERS.get(setting.name),
    )


def _one_value(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    """Refuses a second value, where click would keep the last and drop the rest."""
    if len(values) <= 1:
        return values[0] if values else None
    if context.resilient_parsing:
        return values
    raise click.UsageError(f"{option.opts[0]} is given {len(values)} times, and takes one value. Keep one.", context)


def _element(setting: Setting) -> object:
    return bare(get_args(bare(setting.type))[0] if setting.repeats else setting.type)


def _type(setting: Setting) -> "click.ParamType[Any]":
    """Tells click only what shell completion needs to know."""
    element = _element(setting)
    if get_origin(element) is Literal:
        return click.Choice(get_args(element))
    return click.Path(readable=False) if element is Path else click.STRING
