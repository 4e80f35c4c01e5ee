"""One long-lived child process that answers a line of JSON with a line of JSON."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

import msgspec

from searchproof.core.errors import InputError, TargetError
from searchproof.core.jsontext import parse_json
from searchproof.core.limits import MAX_REPLY_BYTES
from searchproof.core.loop import wait
from searchproof.core.secrets import redact
from searchproof.core.wording import clip
from searchproof.targets.failures import too_large

_GRACE_S = 2.0
_STDERR_KEPT = 2000


class LineProcess:
    """Starts on the first request, and again after one that went wrong, so replies never fall out of step."""

    def __init__(self, command: str, folder: Path) -> None:
        self._arguments, self._folder = _split(command, folder), folder
        self._child: asyncio.subprocess.Process | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._draining: asyncio.Task[None] | None = None
        self._stderr = b""
        self._lock = asyncio.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        wait(self._close())

    async def ask(self, request: object) -> Any:
        line = await self.ask_line(request)
        try:
            return parse_json(line)
        except ValueError as error:
            await self._kill()
            raise TargetError(
                "bad-reply",
                f"the command printed a line that is not JSON ({error}): {clip(line.decode(errors='replace'))}"
                " Anything but answers must go to stderr.",
            ) from None

    async def ask_line(self, request: object) -> bytes:
        async with self._lock:
            try:
                return await self._exchange(msgspec.json.encode(request) + b"\n")
            except BaseException:
                await self._kill()
                raise

    async def _exchange(self, request: bytes) -> bytes:
        child = self._child or await self._start()
        assert child.stdin and child.stdout and self._draining
        try:
            child.stdin.write(request)
            await child.stdin.drain()
            while line := await child.stdout.readline():
                if line.strip():
                    return line.strip()
        except (OSError, RuntimeError):
            pass  # it has quit, and its pipe has closed
        except ValueError:
            raise too_large() from None
        await asyncio.wait([self._draining, asyncio.ensure_future(child.wait())], timeout=0.5)
        said = redact(self._stderr.decode(errors="replace")).strip()[-300:]
        raise TargetError(
            "exited",
            f"{self._arguments[0]} stopped without answering (status {child.returncode})."
            + (f" Its stderr ends: {said}" if said else ""),
            outage=True,
        )

    async def _start(self) -> asyncio.subprocess.Process:
        pipe = asyncio.subprocess.PIPE
        try:
            self._child = await asyncio.create_subprocess_exec(
                *self._arguments,
                cwd=self._folder,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                limit=MAX_REPLY_BYTES,
                start_new_session=sys.platform != "win32",  # so that its own children end with it
            )
        except OSError as error:
            raise InputError(f"{self._arguments[0]} could not be started: {error}.", "Check the command.") from None
        self._guard, self._stderr = _guard(self._child.pid), b""
        self._draining = asyncio.create_task(self._drain(self._child))
        return self._child

    async def _drain(self, child: asyncio.subprocess.Process) -> None:
        while child.stderr and (chunk := await child.stderr.read(1 << 16)):
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

    async def _close(self) -> None:
        if self._child and self._child.stdin:
            self._child.stdin.close()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._child.wait(), _GRACE_S)
        await self._kill()

    async def _kill(self) -> None:
        child, self._child = self._child, None
        if child is None:
            return
        if self._guard:
            with self._guard:
                self._guard.kill()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                child.kill()
            else:
                os.killpg(child.pid, signal.SIGKILL)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(child.wait(), _GRACE_S)


def _guard(group: int) -> subprocess.Popen[bytes] | None:
    """A shell that ends the group when its stdin closes, which happens even if we are killed outright."""
    if sys.platform == "win32" or not Path("/bin/sh").exists():
        return None
    waiting = ["/bin/sh", "-c", f"read never; kill -s KILL -- -{group}"]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)


def _split(command: str, folder: Path) -> list[str]:
    """The command as arguments. No shell is involved."""
    try:
        escaped = command.replace("\\", "\\\\") if sys.platform == "win32" else command
        program, *arguments = shlex.split(escaped.removeprefix("command:"))
    except ValueError:
        raise InputError(f'"{command}" is not a command.', "Write it like: node search.js --index books") from None
    found = shutil.which(str((folder / program).absolute()) if os.sep in program or "/" in program else program)
    if found is None:
        raise InputError(
            f'the program "{program}" was not found, or is not executable.', "Install it, or give its path."
        )
    return [found, *arguments]
