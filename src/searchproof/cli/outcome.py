"""Runs a command for the command line: what is printed, and the exit status."""

import contextlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from searchproof.api.execute import execute, prepare
from searchproof.api.outputs import for_stdout
from searchproof.cli.status import BAD_INPUT, BUG, INTERRUPTED
from searchproof.config.common import Exporting
from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Interrupted, Report, Verdict
from searchproof.core.secrets import redact
from searchproof.core.terminal import visible


def carry_out(name: str, given: Mapping[str, Any]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A job that CI cancels gets SIGTERM, and must clean up as it does for Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(name, given)
    except InputError as error:
        _complain("error", str(error))
        return BAD_INPUT
    except TargetError as error:
        _complain("inconclusive", str(error))
        return Verdict.INCONCLUSIVE.exit_code
    except KeyboardInterrupt:
        _complain("interrupted", "what had finished is kept.")
        return INTERRUPTED
    except Exception:
        _complain("bug", f"searchproof itself failed, so there is no verdict.\n{traceback.format_exc()}")
        return BUG


def _run(name: str, given: Mapping[str, Any]) -> int:
    settings = prepare(name, given)
    if not isinstance(settings, Exporting):
        execute(name, settings)
        return 0
    try:
        with _stdout_reserved():
            report = execute(name, settings)
    except Interrupted as interrupted:
        _show(interrupted.report, settings)
        raise
    _show(report, settings)
    return report.verdict.exit_code


def _show(report: Report, settings: Exporting) -> None:
    from searchproof.render.terminal import print_report

    try:
        if (text := for_stdout(report, settings)) is None:
            print_report(report, sys.stdout)
        else:
            sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except (OSError, SystemExit):
        # A reader such as `head` has gone, at which rich would exit with 1. The verdict still stands.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@contextlib.contextmanager
def _stdout_reserved() -> Iterator[None]:
    """Whatever a target's code prints goes to stderr, so that stdout holds the report alone."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _complain(label: str, message: str) -> None:
    indented = visible(redact(message)).rstrip().replace("\n", "\n" + " " * (len(label) + 2))
    print(f"{label}: {indented}", file=sys.stderr)
