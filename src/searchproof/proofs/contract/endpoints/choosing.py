"""Chooses the endpoint for each suite: its own function or target, a deploy, or a port."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from searchproof.config.contract import ReplaySettings
from searchproof.config.environment import expand, remember_secrets
from searchproof.core.errors import InputError
from searchproof.core.imports import load_function
from searchproof.core.secrets import public_url
from searchproof.proofs.contract.endpoints.callers import Call, Caller, beside_a_control, function_call, port_call
from searchproof.proofs.contract.suites.suite import Suite
from searchproof.runner.sessions import open_session
from searchproof.targets.options import Limits, LocalOptions, within_all
from searchproof.targets.process import LineProcess
from searchproof.targets.spec import TargetSpec, control_spec, target_spec

_HTTP_KINDS = ("http", "serve")


class Endpoints:
    """Opens each endpoint when it is first needed, and keeps it open for the suites that follow."""

    def __init__(self, settings: ReplaySettings, stack: ExitStack) -> None:
        self._settings, self._stack = settings, stack
        self.control_name: str | None = None
        self._processes: dict[str, LineProcess] = {}

    def callers(self, suites: Sequence[Suite]) -> dict[str, Caller | None]:
        """Returns each suite's caller at the endpoint that the settings name, or None if it cannot run there."""
        settings = self._settings
        if settings.control:
            return {suite.name: self._beside_the_control(suite) for suite in suites}
        if settings.endpoint == "own":
            return {suite.name: self.own(suite) for suite in suites}
        if settings.endpoint == "command":
            return {suite.name: self._at_command(suite) for suite in suites}
        if settings.endpoint == "base":
            return {suite.name: self._at_base(suite) for suite in suites}
        callers = {suite.name: self._at_target(suite) for suite in suites}
        if settings.must_ask_target and not any(callers.values()):
            raise InputError(
                f"no suite can be put to the target {self._spec(settings.target).name}, so it would not be proved.",
                "A suite needs queries for that, or an http route and a target that is a plain URL. See also --base.",
            )
        return {suite.name: callers[suite.name] or self.own(suite) for suite in suites}

    def _beside_the_control(self, suite: Suite) -> Caller | None:
        """A suite that only calls a function or a port cannot be put to another target."""
        settings = self._settings
        name = settings.target if settings.endpoint == "target" else suite.target or settings.target
        target = self._spec(name)
        control = control_spec(target, settings)
        assert control
        self.control_name = control.name
        if suite.short:
            return self._search(suite, replace(target, control=control))
        can_be_asked = suite.route and target.kind in _HTTP_KINDS and control.kind in _HTTP_KINDS
        return self._deploy(suite, target, control) if can_be_asked else None

    def _at_command(self, suite: Suite) -> Caller | None:
        assert self._settings.command
        if suite.call or not (suite.route or suite.short):
            return self._port(suite, self._settings.command, self._settings.command_folder)
        return None

    def _at_base(self, suite: Suite) -> Caller | None:
        base = self._spec(self._settings.base)
        if suite.short:
            return self._search(suite, self._moved_to(base, suite))
        return self._deploy(suite, base) if suite.route else None

    def _at_target(self, suite: Suite) -> Caller | None:
        target = self._spec(self._settings.target)
        if suite.short:
            return self._search(suite, target)
        return self._deploy(suite, target) if suite.route and target.kind in _HTTP_KINDS else None

    def own(self, suite: Suite) -> Caller | None:
        """Returns the caller that the suite's own `call` or `target` names."""
        if suite.short:
            return self._search(suite, self._spec(suite.target or self._settings.target))
        if suite.call is None:
            return None
        if not callable(suite.call) and suite.call.startswith("command:"):
            return self._port(suite, suite.call, self._settings.root)
        function = load_function(suite.call, self._settings.root)
        return Caller("in-process", suite, (function_call(function, suite), self._local_limits(), 1))

    def _port(self, suite: Suite, command: str, folder: Path) -> Caller:
        command = command.removeprefix("command:")
        if command not in self._processes:
            self._processes[command] = self._stack.enter_context(LineProcess(expand(command), folder))
        call = port_call(self._processes[command], suite)
        return Caller(f"command:{public_url(command)}", suite, (call, self._local_limits(), 1))

    def _deploy(self, suite: Suite, spec: TargetSpec, control: TargetSpec | None = None) -> Caller:
        call, limits = self._http_call(suite, spec)
        if control:
            of_control, its_limits = self._http_call(suite, control)
            call, limits = beside_a_control(call, of_control), within_all([limits, its_limits])
        return Caller(spec.name, suite, (call, limits, 2 if control else 1))

    def _http_call(self, suite: Suite, spec: TargetSpec) -> tuple[Call, Limits]:
        # An in-process check should not wait for the HTTP client to load.
        from searchproof.proofs.contract.endpoints.http import connection_options, http_call
        from searchproof.targets.http.client import HttpClient

        assert suite.route
        if "url" not in spec.table:
            raise InputError(f"--base {spec.name} has no URL.", "Give a URL, or the name of a target that has one.")
        options = connection_options(spec)
        client = self._stack.enter_context(HttpClient(options))
        return http_call(client, suite.route, suite.http_select, ranked=suite.ranking is not None), options

    def _search(self, suite: Suite, spec: TargetSpec) -> Caller:
        session = self._stack.enter_context(open_session(spec))
        return Caller(session.target.name, suite, session, spec)

    def _spec(self, name: object) -> TargetSpec:
        assert name is None or isinstance(name, str) or callable(name)
        return self._with_flags(target_spec(name, self._settings))

    def _with_flags(self, spec: TargetSpec) -> TargetSpec:
        table = dict(spec.table)
        if self._settings.header and "url" in table:
            table["headers"] = {**table.get("headers", {}), **dict(self._settings.header)}
        if self._settings.timeout_s:
            table["timeout_s"] = self._settings.timeout_s
        return replace(spec, table=table)

    def _moved_to(self, base: TargetSpec, suite: Suite) -> TargetSpec:
        """Returns the suite's own target, moved to `base`, if that is a bare URL. Otherwise returns `base`.

        For example, http://localhost/search?q={query} with the base https://gateway/api becomes
        https://gateway/api/search?q={query}. The target keeps its headers and its other settings.
        """
        name = suite.target or self._settings.target
        if base.kind != "serve" or self._settings.base in self._settings.targets or name is None:
            return base
        own = self._spec(name)
        if "url" not in own.table:
            return base
        base_url = urlsplit(expand(base.table["url"]))
        own_url = urlsplit(expand(own.table["url"]))
        prefix = base_url.path.rstrip("/")
        path = "" if own.kind == "serve" else own_url.path
        if not f"{path}/".startswith(f"{prefix}/"):
            path = prefix + path
        url = urlunsplit((base_url.scheme, base_url.netloc, path, own_url.query, ""))
        return replace(own, name=base.name, table={**own.table, "url": url})

    def _local_limits(self) -> Limits:
        timeout_s = self._settings.timeout_s
        return LocalOptions(timeout_s=timeout_s) if timeout_s else LocalOptions()


@contextmanager
def open_endpoints(settings: ReplaySettings) -> Iterator[Endpoints]:
    # A function may read the same token from the environment, and repeat it in a result or an error.
    for table in ({"headers": dict(settings.header)}, *settings.targets.values()):
        remember_secrets(table)
    with ExitStack() as stack:
        yield Endpoints(settings, stack)
