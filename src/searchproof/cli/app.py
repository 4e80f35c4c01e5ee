"""The tree of commands."""

import sys
from typing import Any

import click

from searchproof.api.commands import COMMANDS, GROUPS
from searchproof.cli.complaints import report_bug, stdout_delivered
from searchproof.cli.flags import parameters
from searchproof.cli.status import BAD_INPUT, INTERRUPTED
from searchproof.core.streams import guard_streams
from searchproof.core.version import __version__

_HELP = """Proves that a search system is findable, safe, unchanged, better, and fast while right.

Exit status: 0 pass, 1 fail, 3 inconclusive; 2 bad input, 4 a bug in searchproof, 130 interrupted."""


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def build() -> click.Group:
    app = _InOrder(
        "searchproof", help=_HELP, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
    )
    click.version_option(__version__, message="searchproof %(version)s")(app)
    groups = {name: _InOrder(name, help=question, short_help=question) for name, question in GROUPS.items()}
    for name in COMMANDS:
        group, _, word = name.rpartition(".")
        if group:
            app.add_command(groups[group])
        groups.get(group, app).add_command(_command(name, word))
    return app


def _command(name: str, word: str) -> click.Command:
    def callback(**given: Any) -> None:
        from searchproof.cli.outcome import run_for_terminal  # `--help` needs none of what this imports

        raise SystemExit(
            run_for_terminal(name, {key: value for key, value in given.items() if value not in (None, ())})
        )

    about = COMMANDS[name].settings.__doc__ or ""
    flags = parameters(COMMANDS[name].settings)
    return click.Command(word, callback=callback, params=flags, help=about, short_help=about.splitlines()[0])


def _run(app: click.Group) -> int | str | None:
    try:
        # On Windows click would expand ${NAME}, ~ and * in every argument, be it a query or a secret's reference.
        app.main(prog_name="searchproof", windows_expand_args=False, standalone_mode=False)
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.UsageError) and error.ctx:
            _discard_last_result(error.ctx)
        return error.exit_code
    except SystemExit as finished:  # a command's own status
        return finished.code
    return 0 if stdout_delivered() else BAD_INPUT  # the help or the version


def _discard_last_result(context: click.Context) -> None:
    """A mistyped flag must not leave the last run's pass where CI will look for this run's verdict."""
    from searchproof.api.execute import discard_last_result

    words = context.command_path.split()[1:]
    if (name := ".".join(words)) in COMMANDS:
        lenient = {"resilient_parsing": True, "ignore_unknown_options": True, "allow_extra_args": True}
        given = context.command.make_context(name, sys.argv[1 + len(words) :], None, **lenient).params
        repeated = {key: values for key, values in given.items() if isinstance(values, tuple) and values}
        for turn in range(max(map(len, repeated.values()), default=1)):  # `--json A --json B` names two places
            discard_last_result(name, given | {key: values[turn % len(values)] for key, values in repeated.items()})


def main() -> None:
    guard_streams()
    try:
        status = _run(build())
    except (click.Abort, KeyboardInterrupt):  # Ctrl-C while starting, where click's status would read as a failed proof
        status = INTERRUPTED
    except BaseException:
        status = report_bug()
    raise SystemExit(status)
