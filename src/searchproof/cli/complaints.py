"""What the command line says on stderr when it has no result to give."""

import sys
import traceback

from searchproof.cli.status import BUG
from searchproof.core.secrets import redact
from searchproof.core.streams import take_stdout_error
from searchproof.core.terminal import visible


def complain(label: str, message: str) -> None:
    indented = visible(redact(message)).rstrip().replace("\n", "\n" + " " * (len(label) + 2))
    print(f"{label}: {indented}", file=sys.stderr)


def report_bug() -> int:
    """Shows the exception that is being handled, and returns the exit status for it."""
    complain("bug", f"searchproof itself failed, so there is no verdict.\n{traceback.format_exc()}")
    return BUG


def stdout_delivered() -> bool:
    """Whether all that was written to stdout got there. If not, it says so."""
    if error := take_stdout_error():
        complain("error", f"standard output could not be written ({error.strerror}).\nSend it to a file with room.")
    return error is None
